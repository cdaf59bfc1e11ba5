"""Geometry of the five landmarks."""

import numpy as np

# The 112 x 112 template of ArcFace and its successors.
TEMPLATE = ((38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041))
# The same made symmetric, so that a level face has an angle of exactly zero.
LEVEL = ((-17.62, 51.6), (17.62, 51.6), (0.0, 71.74), (-14.59, 92.28), (14.59, 92.28))


def as_complex(points: np.ndarray | tuple) -> np.ndarray:
    return np.asarray(points, float) @ np.array([1, 1j])


def fit_similarity(template: np.ndarray | tuple, landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Complex `turn` and `shift` per face, with landmarks = turn * template + shift.

    It inverts the least-squares fit from the landmarks to the template, which is the one that publishers use.
    """
    target, found = as_complex(template), as_complex(landmarks)
    centred = found - found.mean(1, keepdims=True)
    agreement = centred.conj() @ (target - target.mean())
    turn = np.divide((np.abs(centred) ** 2).sum(1), agreement, out=np.ones_like(agreement), where=agreement != 0)
    return turn, found.mean(1) - turn * target.mean()


def mirrored(landmarks: np.ndarray) -> np.ndarray:
    """The faces whose eyes or mouth corners are listed from the picture's right, however the face is turned."""
    eyes, mouth = _swapped_pairs(landmarks).T
    return eyes | mouth


def in_order(landmarks: np.ndarray) -> np.ndarray:
    """The same points, with each pair from the picture's left."""
    eyes, mouth = _swapped_pairs(landmarks).T
    swapped = np.column_stack([eyes, eyes, np.zeros_like(eyes), mouth, mouth])
    return np.where(swapped[..., None], landmarks[:, [1, 0, 2, 4, 3]], landmarks)


def _swapped_pairs(landmarks: np.ndarray) -> np.ndarray:
    """N x 2, for eyes and mouth. In profile a pair nearly coincides, and either order passes."""
    points = as_complex(landmarks)
    down = (points[:, 3:].mean(1) - points[:, :2].mean(1))[:, None]
    across = points[:, [1, 4]] - points[:, [0, 3]]
    return (down * across.conj()).imag < -0.15 * np.abs(down) ** 2


def roll(boxes: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Each face's angle in the picture's plane, in radians; zero where the landmarks are implausible."""
    return np.where(is_face_like(boxes, landmarks), np.angle(fit_similarity(LEVEL, landmarks)[0]), 0)


def is_face_like(boxes: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Whether each face's landmarks form a face of its box's size and place, turned by less than 60 degrees."""
    turn, shift = fit_similarity(LEVEL, landmarks)
    found, sizes = as_complex(landmarks), boxes[:, 2:].mean(1)
    misfit = np.abs((found - shift[:, None]) / turn[:, None] - as_complex(LEVEL))  # in template pixels
    eyes_apart = np.abs(turn) * 2 * LEVEL[1][0]
    off_centre = np.abs(found.mean(1) - as_complex(boxes[:, :2] + boxes[:, 2:] / 2))
    return (
        (np.sqrt((misfit**2).mean(1)) < 12)
        & (np.abs(np.angle(turn)) < np.radians(60))
        & (eyes_apart > 0.15 * sizes)
        & (eyes_apart < 0.8 * sizes)
        & (off_centre < 0.5 * sizes)
    )
