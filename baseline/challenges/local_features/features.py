"""A keypoint detector and a descriptor, built in or plugged in, as one step from an image to its features."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from baseline.challenges.local_features import sift
from baseline.challenges.local_features.feature_file import MAX_DIMENSIONS
from baseline.core.errors import BaselineError
from baseline.core.opencv import cv2
from baseline.models.calling import user_code
from baseline.models.plugins import find

DETECTORS = {"sift": f"{sift.__name__}:blobs", "dense": f"{sift.__name__}:grid"}
DESCRIPTORS = {"sift": f"{sift.__name__}:sift", "rootsift": f"{sift.__name__}:root_sift"}
DEFAULTS = (0, 0, sift.SIZE, 0, 0)  # x, y, size, angle, strength
PARAMETERS = "x y radius orientation"


class Part:
    """A function, or an object with OpenCV's `method`. Only the built-in ones run in several threads at once."""

    def __init__(self, wanted: Any, role: str, builtin: dict[str, str], method: str) -> None:
        found = find(wanted, f"keypoint_{role}s", builtin)
        self.name, self.title = found.name, f"the {role} {found.name}"
        self.builtin = isinstance(wanted, str) and wanted in builtin
        plugin = found.made()
        self.source = found.name if self.builtin else found.origin.identity()
        self.opencv = hasattr(plugin, method)
        self.call: Callable[..., Any] = getattr(plugin, method, plugin)
        if not callable(self.call):
            raise BaselineError(f"{self.title} is not a function, and has no method `{method}`")

    def __call__(self, image: np.ndarray, *more: Any) -> Any:
        with user_code(self.title, thread_safe=self.builtin):
            return self.call(sift.grey(image) if self.opencv else image.copy(), *more)


class Features:
    def __init__(self, detector: Any, descriptor: Any, most: int) -> None:
        self.detector = Part(detector, "detector", DETECTORS, "detect")
        self.descriptor = Part(descriptor, "descriptor", DESCRIPTORS, "compute")
        self.most, self.builtin = most, self.detector.builtin and self.descriptor.builtin

    def __call__(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The parameters and the descriptors; None for those if the image has no features."""
        points = strongest(self._keypoints(self.detector(image), image), self.most)
        values = self.descriptor(image, points) if points else None
        with user_code(f"reading the result of {self.descriptor.title}"):
            if isinstance(values, tuple):  # as in OpenCV, whose descriptors drop keypoints near the border
                points, values = values
            parameters = np.array([(*point.pt, point.size / 2, np.radians(max(point.angle, 0))) for point in points])
            if not len(parameters):
                return np.zeros((0, 4)), None
            values = np.asarray(values, np.float32)
        if values.ndim != 2 or len(values) != len(points) or not 0 < values.shape[1] <= MAX_DIMENSIONS:
            raise BaselineError(
                f"{self.descriptor.title} must give one row of 1 to {MAX_DIMENSIONS} values for each of "
                f"{len(points)} keypoints, but gave the shape {values.shape}"
            )
        if not np.isfinite(values).all():
            raise BaselineError(f"{self.descriptor.title} gave a value that is not finite")
        return parameters[: self.most], values[: self.most]

    def _keypoints(self, found: Any, image: np.ndarray) -> Sequence[cv2.KeyPoint]:
        title, (height, width) = self.detector.title, image.shape[:2]
        with user_code(f"reading the result of {title}"):
            found = list(found)
            ready = all(isinstance(point, cv2.KeyPoint) for point in found)
            rows = np.asarray([(*p.pt, p.size, p.angle, p.response) for p in found] if ready else found, np.float32)
        if not len(rows):
            return []
        if rows.ndim != 2 or not 2 <= rows.shape[1] <= len(DEFAULTS):
            raise BaselineError(f"{title} must give rows of x, y[, size, angle, strength], not the shape {rows.shape}")
        rows = np.hstack([rows, np.tile(DEFAULTS[rows.shape[1] :], (len(rows), 1))])
        x, y, size = rows.T[:3]
        inside = (x > -size) & (x < width + size) & (y > -size) & (y < height + size)
        if not (good := inside & np.isfinite(rows).all(1) & (size >= 1) & (size <= 4 * max(height, width))).all():
            raise BaselineError(
                f"{title} gave x, y, size, angle, strength = {', '.join(f'{value:g}' for value in rows[~good][0])} "
                f"for an image {width} wide and {height} high; x comes first, and the size is a diameter in pixels"
            )
        rows[:, 3] %= 360
        return found if ready else [cv2.KeyPoint(*row) for row in rows.tolist()]


def strongest(points: Sequence[cv2.KeyPoint], most: int) -> Sequence[cv2.KeyPoint]:
    """In their own order. Among equally strong points, such as a grid's, the choice is spread evenly."""
    if len(points) <= most:
        return points
    strengths = np.array([point.response for point in points])
    weakest = np.sort(strengths)[-most]
    kept, tied = strengths > weakest, np.flatnonzero(strengths == weakest)
    room = most - kept.sum()
    kept[tied[(2 * np.arange(room) + 1) * len(tied) // (2 * room)]] = True
    return list(compress(points, kept))
