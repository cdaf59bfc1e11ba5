"""Faces that MTCNN did not find: from labels, a score file or another detector."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from baseline.core.errors import BaselineError
from baseline.core.faces import Faces
from baseline.core.landmarks import LEVEL, fit_similarity
from baseline.detection.mtcnn import Boxes, Mtcnn, as_faces, square
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import read_scores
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
    """None for a training set that the file has no row for."""
    rows = read_scores(path, images.edition).on(images.files)
    if not len(rows) and images.name == "training":
        log.info("%s has no row for the training set, so MTCNN finds those faces", path)
        return None
    if not len(rows):
        raise BaselineError(f"{path} has no row for any image of the {images.name} set")
    return [as_given(part.boxes, part.scores, part.landmarks).best(most) for part in rows.per_image(len(images))]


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
