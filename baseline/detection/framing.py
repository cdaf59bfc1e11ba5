"""Where one kind of box lies within another. A framing is left, top, width and height, as shares of the given box."""

from dataclasses import replace

import numpy as np

from baseline.core.faces import Faces

# The median of MTCNN's box within SCRFD's, on faces of WIDER FACE and Caltech-101.
MTCNN_WITHIN_SCRFD = np.array([-0.02, -0.01, 0.98, 0.97], np.float32)


def framed(boxes: np.ndarray, framing: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2] + framing[:2] * boxes[:, 2:], framing[2:] * boxes[:, 2:]])


def with_framing(faces: Faces) -> Faces:
    """Adds the box that MTCNN would give each of SCRFD's faces, which spares running O-Net."""
    return replace(faces, framing=framed(faces.boxes, MTCNN_WITHIN_SCRFD))
