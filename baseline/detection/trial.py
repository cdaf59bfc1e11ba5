"""Trying a user's face detector on the sample faces, to catch other conventions for its boxes and landmarks."""

import numpy as np

from baseline.core.boxes import lenient_overlap, other_readings
from baseline.core.errors import BaselineError
from baseline.core.landmarks import is_face_like, mirrored
from baseline.detection.detector import Finder

ZOOMS = (1, 3)  # the second is for detectors of large faces
LEAST_HITS = 2  # of the scene's three faces; one may be chance
ORDER = "(x, y) of the eyes, the nose and the mouth corners, each pair from the picture's left, in pixels of the image"


def try_on_faces(finder: Finder) -> None:
    """Finding nothing is no fault."""
    for zoom in ZOOMS:
        faces, heads = finder.on_sample_scene(zoom)
        if len(faces):
            _check_boxes(finder.name, faces.boxes.astype(float), heads)
            on_a_head = _overlaps(heads, faces.boxes).any(1) & np.isfinite(faces.landmarks).all((1, 2))
            _check_landmarks(finder.name, faces.boxes[on_a_head], faces.landmarks[on_a_head])
            return


def _check_boxes(name: str, boxes: np.ndarray, heads: np.ndarray) -> None:
    wanted = "it must give left, top, width and height, in pixels"
    if np.abs(boxes).max() <= 2:
        raise BaselineError(f"{name} seems to give boxes as shares of the image; {wanted}")
    hits = {how: _overlaps(heads, read).any(0).sum() for how, read in other_readings(boxes).items()}
    if hits and max(hits.values()) >= max(LEAST_HITS, _overlaps(heads, boxes).any(0).sum() + 1):
        how = max(hits, key=hits.__getitem__)
        raise BaselineError(f"the boxes of {name} lie on the sample faces when read as {how}; {wanted}")


def _check_landmarks(name: str, boxes: np.ndarray, landmarks: np.ndarray) -> None:
    if 2 * mirrored(landmarks).sum() > len(landmarks):
        raise BaselineError(f"{name} gives its landmarks with left and right swapped; it must give {ORDER}")
    if len(landmarks) and not is_face_like(boxes, landmarks).any():
        raise BaselineError(f"the landmarks of {name} do not form a face inside their box; it must give {ORDER}")


def _overlaps(heads: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Boxes x heads."""
    return lenient_overlap(heads, boxes[:, None]) >= 0.5
