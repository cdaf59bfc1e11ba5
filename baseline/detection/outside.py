"""Faces that MTCNN did not find: from labels, a score file or another detector."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.faces import Faces
from baseline.core.landmarks import in_order
from baseline.detection.completing import usual_box
from baseline.evaluation.mixups import check_box_order
from baseline.formats.origin import made_for, refuse_other_set
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import Scores, read_scores

log = logging.getLogger(__name__)


def as_given(boxes: np.ndarray, scores: np.ndarray, landmarks: np.ndarray | None = None) -> Faces:
    """One image's faces."""
    landmarks = np.full((len(boxes), 5, 2), np.nan) if landmarks is None else landmarks
    return Faces(np.zeros(len(boxes), int), boxes.astype(np.float32), scores, landmarks.astype(np.float32))


def labelled_faces(images: ImageSet) -> list[Faces]:
    parts = images.labelled().per_image(len(images))
    boxes = (part.boxes if part.landmarks is None else usual_box(part.landmarks.astype(np.float32)) for part in parts)
    return [
        as_given(own, np.ones(len(own), np.float32), part.landmarks) for own, part in zip(boxes, parts, strict=True)
    ]


def score_file_faces(path: Path, images: ImageSet, most: int) -> list[Faces] | None:
    """None for a training set that the file was not made for."""
    scores = read_scores(path, images.edition)
    rows = scores.on(images.files)
    if images.name == "training" and not (len(rows) and made_for(scores, images) == images.name):
        log.info("%s was not made for the training set, so MTCNN finds those faces", path)
        return None
    if not len(rows):
        raise BaselineError(f"{path} has no row for any image of the {images.name} set")
    refuse_other_set(scores, images)
    check_box_order(scores, images)
    with_rows = np.bincount(rows.image, minlength=len(images)) > 0
    if lacking := int((~scores.coverage.covers(images) & ~with_rows).sum()):
        raise BaselineError(
            f"{path} was made from part of the data ({scores.coverage}), so it has no boxes for {lacking} images of "
            f"the {images.name} set. Detect again on all of them, or delete its PARTIAL lines to take them as faceless"
        )
    if not with_rows.all():
        log.info("%s has no row for %d of the %d %s images", path, (~with_rows).sum(), len(images), images.name)
    rows = replace(rows, landmarks=_table_landmarks(path, rows))
    return [as_given(part.boxes, part.scores, part.landmarks).best(most) for part in rows.per_image(len(images))]


def _table_landmarks(path: Path, rows: Scores) -> np.ndarray | None:
    """In our order. Five equal points, such as zeros, only fill the columns."""
    if rows.landmarks is None:
        return None
    given = np.ptp(rows.landmarks, axis=1).max(1) > 0
    centres = rows.landmarks.mean(1) - rows.boxes[:, :2]
    inside = ((centres >= 0) & (centres <= rows.boxes[:, 2:])).all(1)
    if 2 * (given & ~inside).sum() > given.sum():
        raise BaselineError(f"{path}: most landmarks lie outside their boxes; write x and y in pixels of the image")
    return np.where(given[:, None, None], in_order(rows.landmarks), np.nan)
