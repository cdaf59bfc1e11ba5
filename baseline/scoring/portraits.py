"""Which face of a gallery picture is its person's, and which pictures seem to be somebody else's."""

from collections.abc import Sequence

import numpy as np

from baseline.core.faces import Faces
from baseline.core.vectors import unit_length

NEARLY = 0.6  # of the best agreement; a companion who is in every picture agrees as well as the person does
AS_ALIKE = 0.8  # of a picture's cosine to its own person's other pictures
FEWEST_IN_A_CROWD = 4  # faces; among fewer, one poor picture would tip the balance


def agreeing(pictures: Sequence[Faces], least: float) -> list[Faces]:
    """Of each of one person's pictures, the faces that recur in the others with a cosine of `least`, or else all."""
    if len(pictures) == 1:
        return list(pictures)
    features = unit_length(np.concatenate([np.asarray(faces.features) for faces in pictures]))
    starts, kept = np.cumsum([0, *map(len, pictures[:-1])]), []
    for number, (start, faces) in enumerate(zip(starts, pictures, strict=True)):
        nearest = np.maximum.reduceat(features[start : start + len(faces)] @ features.T, starts, axis=1)
        agreement = np.delete(nearest, number, axis=1).mean(1)
        kept.append(faces[agreement >= NEARLY * agreement.max()] if agreement.max() >= least else faces)
    return kept


def is_crowd(features: np.ndarray, least: float) -> bool:
    """Whether these faces are of several people: none has a cosine of `least` with half of the others."""
    features = unit_length(features)
    alike = ((features @ face >= least).sum() - 1 for face in features)
    return len(features) >= FEWEST_IN_A_CROWD and all(2 * count < len(features) - 1 for count in alike)


def lookalikes(features: np.ndarray, owners: np.ndarray, least: float) -> dict[int, int]:
    """By row, another subject with whom the face has a cosine of `least`, and about as high a one as with its own."""
    features, (subjects, places) = unit_length(features), np.unique(owners, return_inverse=True)
    sums = np.zeros((len(subjects), features.shape[1]), np.float32)
    np.add.at(sums, places, features)
    means, found = unit_length(sums), dict[int, int]()
    for place in range(len(subjects)):
        rows = np.flatnonzero(places == place)
        own = (features[rows] * unit_length(sums[place] - features[rows])).sum(1)
        others = np.where(np.arange(len(subjects)) == place, -np.inf, features[rows] @ means.T)
        is_alike = others.max(1) >= np.maximum(least, AS_ALIKE * own)
        found |= dict(zip(rows[is_alike].tolist(), subjects[others.argmax(1)[is_alike]].tolist(), strict=True))
    return found
