"""An open-set task among the held-out faces."""

import numpy as np

from baseline.core.vectors import unit_length
from baseline.evaluation.curves import Curve, count_events
from baseline.extraction.extractor import Strangers

FALSE_SHARES = (0.01, 0.02, 0.05, 0.1)  # of the probes that play strangers


def open_set_curve(gallery: np.ndarray, probes: np.ndarray, subjects: np.ndarray, edition: int) -> Curve:
    """`gallery` is faces x D. `probes` is views x faces x D: the same faces, first as in the gallery.

    A probe's own face is left out of its subject's template. If it is the only one, just its other views are sought.
    Every probe also plays a stranger, with its subject's template taken away.
    """
    own = subjects[:, None] == np.unique(subjects[subjects >= 0])
    sums, known = own.T @ gallery, own.any(1)
    has_others = own @ own.sum(0) > 1
    templates = unit_length(own @ sums - gallery * has_others[:, None])
    sought = np.stack([has_others, *[known] * (len(probes) - 1)])
    genuine = (probes * templates).sum(-1)[sought]
    false = np.where(own, -1, probes @ unit_length(sums).T).max(-1)
    hits = genuine[genuine > false[sought]]
    scores = np.concatenate([hits, false.ravel()])
    counts = count_events(scores, np.arange(len(scores)) < len(hits))
    return Curve("", "recognition", edition, false.size, genuine.size, *counts)


def merit(curve: Curve) -> float:
    return float(np.mean([curve.at(share * curve.images).rate for share in FALSE_SHARES]))


def strangers_among(features: np.ndarray, subjects: np.ndarray) -> Strangers | None:
    """None if there are too few pairs to tell."""
    features, subjects = features[subjects >= 0], subjects[subjects >= 0]
    cosines = (features @ features.T)[subjects[:, None] < subjects]
    return Strangers(round(float(np.quantile(cosines, 1 - 1 / 1000)), 3), 1000) if len(cosines) >= 10_000 else None
