"""The ways to cut a face out of its frame. Each gives N x 3 x H x W RGB floats from 0 to 255, on the frames' device."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from baseline.core.errors import BaselineError
from baseline.core.faces import Faces
from baseline.core.landmarks import TEMPLATE, fit_similarity, roll
from baseline.imaging.frames import Frames
from baseline.imaging.sampling import fixed_point, resize_8bit, taps, warp

REVISION = 1  # part of the stored settings: raise it with any change to the pixels that a crop gives


class Crop(Protocol):
    """Its `repr`, if it has one of its own, must show its settings, since it is stored with the features."""

    def __call__(self, frames: Frames, faces: Faces) -> Tensor: ...


@dataclass(frozen=True)
class WarpedCrop:
    """With `antialias`, a face that is much larger than the crop is averaged down, not sampled."""

    antialias: bool = field(default=False, kw_only=True, repr=False)


@dataclass(frozen=True)
class AlignedCrop(WarpedCrop):
    """Moves the five landmarks onto `template`, given in pixels of the crop. `size` is a side or (width, height).

    Without a template, ArcFace's is scaled to the crop's height and centred.
    """

    size: int | tuple[int, int] = 112
    template: tuple[tuple[float, float], ...] | None = None

    def __post_init__(self) -> None:
        if self.template is not None:
            if np.shape(self.template) != (5, 2):
                raise BaselineError(f"a template is five (x, y) points, not an array of {np.shape(self.template)}")
            object.__setattr__(self, "template", tuple(map(tuple, np.asarray(self.template, float).tolist())))

    def __call__(self, frames: Frames, faces: Faces) -> Tensor:
        width, height = _sides(self.size)
        template = self.template or np.array(TEMPLATE) * height / 112 + [(width - height) / 2, 0]
        turn, shift = fit_similarity(template, faces.landmarks)
        return warp(frames, faces.image, (turn, turn * 1j, shift), width, height, self.antialias)


@dataclass(frozen=True)
class BoxCrop(WarpedCrop):
    """The box, grown by `margin` times its size and resized. With `stretch` off, it is widened to the crop's shape."""

    size: int | tuple[int, int] = 224
    margin: float = 0.0
    stretch: bool = False

    def __call__(self, frames: Frames, faces: Faces) -> Tensor:
        sides, boxes = np.array(_sides(self.size)), faces.boxes.astype(float)
        steps = boxes[:, 2:] * (1 + self.margin) / sides
        steps = steps if self.stretch else steps.max(1, keepdims=True).repeat(2, 1)
        origin = boxes[:, :2] + boxes[:, 2:] / 2 - 0.5 - steps * (sides - 1) / 2
        maps = steps[:, 0], steps[:, 1] * 1j, origin @ [1, 1j]
        return warp(frames, faces.image, maps, *_sides(self.size), self.antialias)


@dataclass(frozen=True)
class Crop2018:
    """The published package's 224 x 224 crop, bit for bit: unturned, and clipped at the border."""

    def __call__(self, frames: Frames, faces: Faces) -> Tensor:
        limits = np.array(frames.sizes)[faces.image, ::-1]
        low, high = _enlarged(faces.boxes)
        low = np.clip(low, 0, limits - 1).round()
        size = np.maximum(np.minimum(high, limits).round() - low, 1)
        step, skipped = _central_224(size)
        start, length, steps, first, image = (
            torch.as_tensor(values.T, device=frames.device)
            for values in (low.astype(int), size.astype(int), step, skipped, faces.image)
        )
        outputs = first[..., None] + torch.arange(224, device=frames.device)
        return resize_8bit(frames, image, *fixed_point(*taps(start, length, steps, outputs).axes()))


@dataclass(frozen=True)
class UprightCrop(WarpedCrop):
    """The 2018 framing, turned upright by the landmarks and padded with black at the border."""

    size: int = 224

    def __call__(self, frames: Frames, faces: Faces) -> Tensor:
        low, high = (edge.round() for edge in _enlarged(faces.boxes))
        step, skipped = _central_224(np.maximum(high - low, 1))
        centre = (low + (skipped + 112) * step - 0.5) @ [1, 1j]
        across = step[:, 0] * 224 / self.size * np.exp(1j * roll(faces.boxes, faces.landmarks))
        origin = centre - across * (1 + 1j) * (self.size - 1) / 2
        return warp(frames, faces.image, (across, across * 1j, origin), self.size, self.size, self.antialias)


def is_our_crop(crop: Crop) -> bool:
    return type(crop).__module__ == __name__


def _enlarged(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the boxes grown by 0.3, with narrow ones widened to 224 : 256."""
    corner, size = np.split(boxes.astype(float), 2, axis=1)
    whole = size.round()
    grown = np.ceil(whole * 1.3)
    narrow = whole < whole.max(1, keepdims=True) * 224 / 256
    grown = np.where(narrow, np.ceil(grown.max(1, keepdims=True) * 224 / 256), grown)
    return corner - (grown - whole) / 2, corner + size + (grown - whole) / 2


def _central_224(size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the short side resized to 256: source pixels per pixel, and the pixels before the central 224."""
    factor = 256 / size.min(1, keepdims=True)
    return 1 / factor, (((size * factor).round() - 224) / 2).round()


def _sides(size: int | tuple[int, int]) -> tuple[int, int]:
    width, height = np.broadcast_to(size, 2).tolist()
    return width, height
