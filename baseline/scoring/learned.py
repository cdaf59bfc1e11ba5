"""A scorer that learns from the training faces what everyone has in common, and discounts it."""

from dataclasses import dataclass

import numpy as np

from baseline.core.faces import BACKGROUND, UNKNOWN, Faces
from baseline.core.vectors import unit_length
from baseline.scoring.cosine import projection_of
from baseline.scoring.scorer import Fitted, Gallery, people_among

# With up to the first number of people, it equals the cosine scorer. From the second, the corrections apply in full.
FEW_PEOPLE, MANY_PEOPLE = 30, 80
SAMPLE = 2000  # faces of each kind (known, unknown, background) that are held in memory
RIDGE = 30.0  # whitening only shortens directions with about this many times the mean variance
WEIGHT = 0.5  # of a template's neighbours, and of a probe's rivals
NEIGHBOURS, RIVALS = 20, 5
FEW_FACES_BONUS = 0.05  # a mean of few faces is noisy, so its own subject reaches a lower cosine


@dataclass(frozen=True)
class Learned:
    """docs/scoring.md explains each step. Its settings were chosen on folds of training sets."""

    version = "learned 2"
    thread_safe = True

    def fit(self, gallery: Gallery) -> Fitted:
        fitted = {}
        if projection := gallery.projection:
            fitted = {"projection_mean": projection.mean, "projection_matrix": projection.matrix}
        owners = np.concatenate([subjects for _, subjects in gallery.blocks()])
        subjects, counts = np.unique(owners, return_counts=True)
        sampled = _sampled(owners)
        sums, sample = _read(gallery, fitted, subjects, sampled)
        strength = np.interp(people_among(owners), [FEW_PEOPLE, MANY_PEOPLE], [0, 1])

        sample_owners = owners[sampled]
        is_face = sample_owners != BACKGROUND
        centre = strength * sample[is_face].mean(0)
        sample = unit_length(sample - centre)
        vectors = _whitened(unit_length(sums / counts[:, None] - centre), sample[is_face], strength)
        to_others = np.where(subjects[:, None] == sample_owners[is_face], -1, vectors @ sample[is_face].T)
        offsets = FEW_FACES_BONUS * np.log1p(1 / counts) - WEIGHT * _best(to_others, NEIGHBOURS).mean(1)
        return fitted | {
            "subjects": subjects,
            "centre": centre.astype(np.float32),
            "vectors": vectors,
            "offsets": (strength * (offsets - offsets.mean())).astype(np.float32),
            "cohort": sample[sample_owners < 0],
            "rival_weight": np.float32(strength * WEIGHT),
        }

    def score(self, fitted: Fitted, faces: Faces) -> np.ndarray:
        probes = unit_length(_prepared(fitted, np.asarray(faces.features)) - fitted["centre"])
        scores = probes @ fitted["vectors"].T + fitted["offsets"]
        if weight := fitted["rival_weight"]:
            runners_up = _best(scores, RIVALS + 1)[:, 1:]
            rivals = _best(np.hstack([runners_up, probes @ fitted["cohort"].T]), RIVALS)
            scores -= weight * rivals.mean(1, keepdims=True)
        return scores

    def gives_cosines(self, fitted: Fitted) -> bool:
        return not fitted["rival_weight"]


def _prepared(fitted: Fitted, features: np.ndarray) -> np.ndarray:
    return (projection_of(fitted) or unit_length)(features)


def _sampled(owners: np.ndarray) -> np.ndarray:
    """A mask of evenly spread faces of each kind."""
    mask = np.zeros(len(owners), bool)
    for kind in (owners >= 0, owners == UNKNOWN, owners == BACKGROUND):
        rows = np.flatnonzero(kind)
        mask[rows[np.linspace(0, len(rows) - 1, min(len(rows), SAMPLE)).round().astype(int)]] = True
    return mask


def _read(gallery: Gallery, fitted: Fitted, subjects: np.ndarray, sampled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum of each subject's features, and the features of the sample. The others are never all in memory."""
    sums, sample, start = dict.fromkeys(subjects.tolist(), np.zeros(1)), [], 0
    for block, owners in gallery.blocks():
        features = _prepared(fitted, block)
        for subject in np.unique(owners).tolist():
            sums[subject] = sums[subject] + features[owners == subject].sum(0, dtype=float)
        sample.append(features[sampled[start : start + len(block)]])
        start += len(block)
    return np.stack(list(sums.values())), np.concatenate(sample)


def _whitened(templates: np.ndarray, faces: np.ndarray, strength: float) -> np.ndarray:
    """Shortens the templates along the directions in which many faces vary."""
    dimensions = faces.shape[1]
    covariance = faces.T @ faces * (dimensions / len(faces))
    return unit_length(np.linalg.solve(strength * covariance + RIDGE * np.eye(dimensions), templates.T).T)


def _best(scores: np.ndarray, most: int) -> np.ndarray:
    """The highest of each row, falling."""
    most = min(most, scores.shape[1])
    return -np.sort(np.partition(-scores, most - 1, axis=1)[:, :most], axis=1)
