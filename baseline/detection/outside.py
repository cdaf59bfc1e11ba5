"""Faces that MTCNN did not find: from labels, a score file or another detector."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from baseline.core.errors import BaselineError
from baseline.core.faces import Faces
from baseline.core.landmarks import LEVEL, fit_similarity, in_order
from baseline.detection.mtcnn import Boxes, Mtcnn, as_faces, square
from baseline.evaluation.mixups import check_box_order
from baseline.formats.origin import made_for, refuse_other_set
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import Scores, read_scores
from baseline.imaging.frames import Frames

log = logging.getLogger(__name__)
# MTCNN's usual box, in the coordinates of LEVEL.
USUAL_CENTRE, USUAL_SIZE = 63.5j, np.array([78.0, 106.0])
# Squares tried within an outside box: side and downward shift, as shares of its longer side. It may hold a whole head.
TRIES = ((1.0, 0.0), (0.75, 0.08), (0.58, 0.1), (1.3, 0.0))
FARTHEST = 1e6  # pixels; keeps absurd boxes within what integers hold


def as_given(boxes: np.ndarray, scores: np.ndarray, landmarks: np.ndarray | None = None) -> Faces:
    """One image's faces."""
    landmarks = np.full((len(boxes), 5, 2), np.nan) if landmarks is None else landmarks
    return Faces(np.zeros(len(boxes), int), boxes.astype(np.float32), scores, landmarks.astype(np.float32))


def labelled_faces(images: ImageSet) -> list[Faces]:
    parts = images.labelled().per_image(len(images))
    return [as_given(part.boxes, np.ones(len(part), np.float32), part.landmarks) for part in parts]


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


@torch.inference_mode()
def complete(mtcnn: Mtcnn, frames: Frames, faces: Faces) -> Faces:
    """Adds `framing`, the box that MTCNN would give each face, and O-Net's landmarks where there are none."""
    if not len(faces):
        return Faces.none()
    marked = np.isfinite(faces.landmarks).all((1, 2))
    boxes = np.where(np.isnan(faces.boxes), _usual_box(faces.landmarks), faces.boxes).astype(np.float32)
    centre, side = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:].max(1, keepdims=True)
    tried = [_measure(mtcnn, frames, faces.image, centre + side * [0, down], side * share) for share, down in TRIES]
    best = Faces.join(tried)[np.argmax([one.scores for one in tried], 0) * len(faces) + np.arange(len(faces))]
    # A second look, from a box like those that O-Net is used to.
    centre, side = best.boxes[:, :2] + best.boxes[:, 2:] / 2, best.boxes[:, 2:].max(1, keepdims=True)
    found = _measure(mtcnn, frames, faces.image, centre, side)
    landmarks = np.where(marked[:, None, None], faces.landmarks, found.landmarks)
    return replace(faces, boxes=boxes, landmarks=landmarks, framing=found.boxes)


def _measure(mtcnn: Mtcnn, frames: Frames, image: np.ndarray, centre: np.ndarray, side: np.ndarray) -> Faces:
    centre, side = centre.clip(-FARTHEST, FARTHEST), side.clip(4, FARTHEST)
    corners = torch.tensor(np.hstack([centre - side / 2, centre + side / 2]), dtype=torch.float64, device=frames.device)
    squares = square(Boxes(torch.tensor(image, device=frames.device), corners, corners[:, 0]))
    return as_faces(*mtcnn.measure(frames, squares))


def _usual_box(landmarks: np.ndarray) -> np.ndarray:
    turn, shift = fit_similarity(LEVEL, np.nan_to_num(landmarks))
    centre, size = turn * USUAL_CENTRE + shift, np.abs(turn)[:, None] * USUAL_SIZE
    return np.hstack([np.column_stack([centre.real, centre.imag]) - size / 2, size])
