"""Real faces that ship with the package, for the demo, the benchmark and checks on loaded models."""

from functools import cache
from pathlib import Path

import numpy as np

from baseline.core.opencv import cv2
from baseline.imaging.reader import read_image

PEOPLE, PICTURES, HEIGHT, WIDTH = 12, 10, 112, 92


@cache
def portraits() -> np.ndarray:
    """People x pictures x height x width x RGB. The photographs are grey; they are tinted to tell channels apart."""
    sheet = read_image(Path(__file__).with_name("att-faces.png")) * np.array([1.0, 0.9, 0.8])
    return sheet.astype(np.uint8).reshape(PEOPLE, HEIGHT, PICTURES, WIDTH, 3).swapaxes(1, 2)


def compose(
    faces: list[np.ndarray], size: tuple[int, int], zoom: tuple[float, float], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A scene of `size` (width, height) with the portraits side by side on a mottled ground, and their boxes."""
    width, height = size
    blotches = rng.integers(40, 170, (9, 13, 1)) + rng.integers(0, 30, (9, 13, 3))
    scene = cv2.resize(blotches.astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)
    boxes = []
    for place, face in enumerate(faces):
        scale, column = rng.uniform(*zoom), width // len(faces)
        patch = cv2.resize(face, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        left = place * column + rng.integers(column - patch.shape[1])
        top = rng.integers(height - patch.shape[0])
        scene[top : top + patch.shape[0], left : left + patch.shape[1]] = patch
        boxes.append((left, top, patch.shape[1], patch.shape[0]))
    return scene, np.array(boxes, int).reshape(-1, 4)
