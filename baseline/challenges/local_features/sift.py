"""The built-in keypoint detectors and descriptors. They follow the same contract as plug-ins."""

import math
from collections.abc import Sequence

import numpy as np

from baseline.core.opencv import cv2

STEP, MARGIN, SIZE = 6, 8, 4  # of the dense grid, in pixels
BASE_SIZE, LAYERS = 3.2, 3  # of OpenCV's scale space


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def blobs(image: np.ndarray) -> Sequence[cv2.KeyPoint]:
    """SIFT's own detector: extrema of the difference of Gaussians."""
    return cv2.SIFT.create().detect(grey(image))


def grid(image: np.ndarray) -> Sequence[cv2.KeyPoint]:
    rows, columns = (range(MARGIN, side - MARGIN, STEP) for side in image.shape[:2])
    return [cv2.KeyPoint(x, y, SIZE, 0) for y in rows for x in columns]


def sift(image: np.ndarray, keypoints: Sequence[cv2.KeyPoint]) -> np.ndarray:
    levels = LAYERS * max(int(math.log2(min(image.shape[:2]))) - 2, 0)
    return cv2.SIFT.create().compute(grey(image), [_in_scale_space(point, levels) for point in keypoints])[1]


def root_sift(image: np.ndarray, keypoints: Sequence[cv2.KeyPoint]) -> np.ndarray:
    """Scaled to SIFT's length of 512 and rounded like it, since fractions would not fit the archive's limit."""
    values = sift(image, keypoints)
    return (512 * np.sqrt(values / np.maximum(values.sum(1, keepdims=True), 1))).round()


def _in_scale_space(point: cv2.KeyPoint, levels: int) -> cv2.KeyPoint:
    """OpenCV takes the blur from `octave`, not from the size, and only its SIFT detector fills that in for it."""
    if point.octave >> 8:
        return point
    octave, layer = divmod(min(max(int(LAYERS * math.log2(point.size / BASE_SIZE)), 0), levels), LAYERS)
    angle = 0 if point.angle == -1 else point.angle % 360  # -1 is OpenCV's "none"
    return cv2.KeyPoint(point.pt[0], point.pt[1], point.size, angle, point.response, octave | layer << 8)
