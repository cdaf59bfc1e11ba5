"""MTCNN's framing and landmarks for boxes from elsewhere, so that tight and loose boxes give like crops."""

from dataclasses import replace

import numpy as np
import torch

from baseline.core.boxes import iou, lenient_overlap
from baseline.core.faces import Faces
from baseline.core.landmarks import LEVEL, fit_similarity
from baseline.detection.mtcnn import Boxes, Mtcnn, as_faces, square
from baseline.imaging.frames import Frames

FRAMING_REVISION = 2  # part of the stored settings: raise it with any change to what `complete` gives
SURE = 0.7  # the score at which MTCNN's authors accept O-Net's answer
# MTCNN's usual box, in the coordinates of LEVEL.
USUAL_CENTRE, USUAL_SIZE = 63.5j, np.array([78.0, 106.0])
# Squares tried within an outside box: side and downward shift, as shares of its longer side. It may hold a whole head.
TRIES = ((1.0, 0.0), (0.75, 0.08), (0.58, 0.1), (1.3, 0.0))
FARTHEST = 1e6  # pixels; keeps absurd boxes within what integers hold


@torch.inference_mode()
def complete(mtcnn: Mtcnn, frames: Frames, faces: Faces) -> Faces:
    """Adds `framing`, the box that MTCNN would give each face, and O-Net's landmarks where there are none.

    Where O-Net is unsure, the given box is the framing.
    """
    if not len(faces):
        return Faces.none()
    marked = np.isfinite(faces.landmarks).all((1, 2))
    boxes = np.where(np.isnan(faces.boxes), usual_box(faces.landmarks), faces.boxes).astype(np.float32)
    centre, side = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:].max(1, keepdims=True)
    tried = [_measure(mtcnn, frames, faces.image, centre + side * [0, down], side * share) for share, down in TRIES]
    best = Faces.join(tried)[np.argmax([one.scores for one in tried], 0) * len(faces) + np.arange(len(faces))]
    # A second look, from a box like those that O-Net is used to.
    centre, side = best.boxes[:, :2] + best.boxes[:, 2:] / 2, best.boxes[:, 2:].max(1, keepdims=True)
    found = _measure(mtcnn, frames, faces.image, centre, side)
    # O-Net always answers, also with a neighbour's face or a patch of a blurred one.
    with_box = np.maximum(lenient_overlap(boxes, found.boxes), lenient_overlap(found.boxes, boxes))
    is_in_place = np.where(marked, iou(usual_box(faces.landmarks), found.boxes), with_box) >= 0.5
    guessed = np.where(is_in_place[:, None, None], found.landmarks, _usual_landmarks(boxes))
    landmarks = np.where(marked[:, None, None], faces.landmarks, guessed).astype(np.float32)
    framing = np.where((is_in_place & (found.scores >= SURE))[:, None], found.boxes, boxes)
    return replace(faces, boxes=boxes, landmarks=landmarks, framing=framing)


def _measure(mtcnn: Mtcnn, frames: Frames, image: np.ndarray, centre: np.ndarray, side: np.ndarray) -> Faces:
    centre, side = centre.clip(-FARTHEST, FARTHEST), side.clip(4, FARTHEST)
    corners = torch.tensor(np.hstack([centre - side / 2, centre + side / 2]), dtype=torch.float64, device=frames.device)
    squares = square(Boxes(torch.tensor(image, device=frames.device), corners, corners[:, 0]))
    return as_faces(*mtcnn.measure(frames, squares))


def usual_box(landmarks: np.ndarray) -> np.ndarray:
    turn, shift = fit_similarity(LEVEL, np.nan_to_num(landmarks))
    centre, size = turn * USUAL_CENTRE + shift, np.abs(turn)[:, None] * USUAL_SIZE
    return np.hstack([np.column_stack([centre.real, centre.imag]) - size / 2, size])


def _usual_landmarks(boxes: np.ndarray) -> np.ndarray:
    """Of a level face that fills its box."""
    centre, scale = boxes[:, :2] + boxes[:, 2:] / 2, np.sqrt(boxes[:, 2:].prod(1) / USUAL_SIZE.prod())
    return centre[:, None] + scale[:, None, None] * (np.array(LEVEL) - [USUAL_CENTRE.real, USUAL_CENTRE.imag])
