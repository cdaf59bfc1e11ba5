"""Squares of the training frames with the faces in them, for a detector that sees whole pictures."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from baseline.imaging.resizing import antialiased
from baseline.training.cache import Cache
from baseline.training.exposure import cleaned, varied

SIDE, COUNT = 160, 8  # of a square, and of the squares in a batch
SMALLEST_FACES = (11, 21)  # pixels: the sizes that `min_face` is seen at
LEAST_FACE = 16  # pixels: how small a larger face may be made
# Shares of the squares. Those not at a face lie anywhere, also in pictures without one.
AT_A_FACE, SHRUNK, CLEANED = 0.8, 0.3, 0.15
MIRRORED = [1, 0, 2, 4, 3]  # the order of the landmarks in a mirror image
NOWHERE = -1000.0  # fills the rows that hold no box


class Truth(NamedTuple):
    """What is known of one frame. Boxes are left, top, width and height."""

    boxes: np.ndarray
    landmarks: np.ndarray  # F x 5 x 2; NaN where they are not known
    doubtful: np.ndarray  # boxes that may hold faces without a label


class Scenes(NamedTuple):
    """A batch of N squares. Each has F rows for faces, and those that it does not need lie far outside it."""

    pixels: Tensor  # N x 3 x SIDE x SIDE, RGB from 0 to 255
    corners: Tensor  # N x F x 4: left, top, right and bottom of the faces whose centre is in the square
    landmarks: Tensor  # N x F x 5 x 2; NaN where they are not known
    doubtful: Tensor  # N x D x 4: the corners of what is neither face nor background, such as a face cut off

    def to(self, device: torch.device) -> Self:
        return type(self)(*(part.to(device, non_blocking=True) for part in self))

    def is_doubtful(self, points: Tensor) -> Tensor:
        """From P x 2 points, the N x P mask of those that are not known to be background."""
        return within(points, self.doubtful[:, :, None]).any(1)


def within(points: Tensor, corners: Tensor) -> Tensor:
    return ((points > corners[..., :2]) & (points < corners[..., 2:])).all(-1)


@dataclass(frozen=True)
class Cutter:
    """Calling it gives a random batch, on the host."""

    cache: Cache
    truths: Mapping[int, Truth]  # by the number of the image
    smallest: Mapping[int, float]  # likewise `min_face`, in the pixels of the cache

    def __call__(self, rng: np.random.Generator) -> Scenes:
        pixels, *parts = zip(*(self._scene(rng) for _ in range(COUNT)), strict=True)
        return Scenes(torch.stack(pixels).permute(0, 3, 1, 2), *map(_stacked, parts))

    @cached_property
    def _faces(self) -> list[tuple[int, np.ndarray]]:
        return [(number, box) for number, truth in self.truths.items() for box in truth.boxes]

    def _scene(self, rng: np.random.Generator) -> tuple[Tensor, np.ndarray, np.ndarray, np.ndarray]:
        # Shrinking averages the noise away, so a shrunk face is the best guess at one from a better camera.
        is_cleaned = rng.random() < CLEANED
        number, centre, scale = self._aim(rng, shrink=is_cleaned or rng.random() < SHRUNK)
        frame = self.cache.image(number)
        limits = np.array([frame.shape[1], frame.shape[0]])
        scales = scale * np.exp(rng.normal(0, 0.08) * np.array([1, -1]))
        size = np.clip(np.round(SIDE / scales), 1, limits).astype(int)
        left, top = origin = np.clip(centre + size * (rng.uniform(-0.4, 0.4, 2) - 0.5), 0, limits - size).astype(int)
        width, height = np.clip(np.round(size * scales), 1, SIDE).astype(int).tolist()
        pixels = antialiased(frame[top : top + size[1], left : left + size[0]], height, width).float()
        pixels = cleaned(pixels, rng) if is_cleaned else varied(pixels, self._anywhere(height, width, rng), rng)

        truth, factors = self.truths[number], np.array([width, height]) / size
        points = [_corners(truth.boxes), truth.landmarks, _corners(truth.doubtful)]
        corners, landmarks, doubtful = ((part - origin) * factors for part in points)
        if rng.random() < 0.5:
            pixels, landmarks = pixels.flip(1), landmarks[:, MIRRORED]
            corners, landmarks, doubtful = (part * [-1, 1] + [width, 0] for part in (corners, landmarks, doubtful))
        corners, doubtful = np.sort(corners, 1), np.sort(doubtful, 1)
        inside = ((corners.mean(1) > 0) & (corners.mean(1) < [width, height])).all(1)
        doubtful = np.concatenate([doubtful, corners[~inside]])
        doubtful = doubtful[((doubtful[:, 1] > 0) & (doubtful[:, 0] < [width, height])).all(1)]
        pixels = functional.pad(pixels, (0, 0, 0, SIDE - width, 0, SIDE - height))
        return pixels, corners[inside].reshape(-1, 4), landmarks[inside], doubtful.reshape(-1, 4)

    def _aim(self, rng: np.random.Generator, shrink: bool) -> tuple[int, np.ndarray, float]:
        """An image, a point in it, and the scale to see that at."""
        seen_at = _log_uniform(*SMALLEST_FACES, rng)
        if rng.random() > AT_A_FACE:
            number = rng.choice(list(self.truths))
            return number, rng.random(2) * self.cache.size(number)[::-1], seen_at / self.smallest[number]
        number, box = self._faces[rng.integers(len(self._faces))]
        scale, side = seen_at / self.smallest[number], box[2:].max()
        if shrink and side * scale > LEAST_FACE:
            scale = _log_uniform(LEAST_FACE, side * scale, rng) / side
        return number, box[:2] + box[2:] / 2, scale

    def _anywhere(self, height: int, width: int, rng: np.random.Generator) -> Tensor:
        """A part of any frame, at about the scale that the network sees."""
        number = rng.choice(list(self.truths))
        frame, step = self.cache.image(number), self.smallest[number] / _log_uniform(*SMALLEST_FACES, rng)
        rows, columns = np.clip([height * step, width * step], 1, frame.shape[:2]).astype(int)
        top, left = rng.integers(frame.shape[0] - rows + 1), rng.integers(frame.shape[1] - columns + 1)
        return antialiased(frame[top : top + rows, left : left + columns], height, width).float()


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return low * (high / low) ** rng.random()


def _corners(boxes: np.ndarray) -> np.ndarray:
    """F x 2 x 2."""
    return np.stack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1)


def _stacked(parts: tuple[np.ndarray, ...]) -> Tensor:
    """With at least one row each."""
    rows = [torch.tensor(part, dtype=torch.float32) for part in (np.zeros((1, *parts[0].shape[1:])), *parts)]
    return pad_sequence(rows, batch_first=True, padding_value=NOWHERE)[1:]
