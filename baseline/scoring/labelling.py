"""Giving detected faces the subjects of labelled ones. Labels enter here and nowhere earlier."""

from collections.abc import Iterable, Iterator

import numpy as np

from baseline.core.boxes import intersection, lenient_overlap
from baseline.core.faces import BACKGROUND, Faces, Labels, Regions
from baseline.scoring.scorer import LabelledFaces

LEAST_OVERLAP = 0.5
WITHIN = 0.8  # of a detection's area


def subjects_of(faces: Faces, labels: Labels) -> np.ndarray:
    """In one image, the subject of the labelled face that each detection overlaps most, or background."""
    if not len(faces) or not len(labels):
        return np.full(len(faces), BACKGROUND)
    if labels.landmarks is not None or np.array_equal(faces.boxes, labels.boxes.astype(np.float32)):
        return labels.subjects  # the faces are the labels
    overlap = lenient_overlap(labels.boxes, faces.boxes[:, None].astype(float))
    return np.where(overlap.max(1) >= LEAST_OVERLAP, labels.subjects[overlap.argmax(1)], BACKGROUND)


def gallery_faces(
    found: Iterable[Faces], labels: Iterable[Labels], ignored: Iterable[Regions]
) -> Iterator[LabelledFaces]:
    """A known subject gives its best detection in each image. Unknown and background give all, unless ignored."""
    for faces, labelled, regions in zip(found, labels, ignored, strict=True):
        if len(faces):
            subjects = subjects_of(faces, labelled)
            keep = subjects < 0
            keep[np.unique(subjects, return_index=True)[1]] = True
            may_be_face = regions.cover(faces.boxes) | too_small_for(faces, labelled).any(1)
            keep[(subjects == BACKGROUND) & may_be_face] = False
            yield LabelledFaces(**vars(faces), subjects=subjects)[keep]


def too_small_for(faces: Faces, labels: Labels) -> np.ndarray:
    """Faces x labels: a detection lies within a labelled box that none overlaps enough. It may well be that face."""
    boxes = faces.boxes[:, None].astype(float)
    is_within = intersection(labels.boxes, boxes) >= WITHIN * boxes[..., 2:].prod(2)
    return is_within & ~(lenient_overlap(labels.boxes, boxes) >= LEAST_OVERLAP).any(0)
