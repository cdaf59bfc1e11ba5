"""A batch of images of any sizes, in one buffer on one device."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor

from baseline.core.errors import ImageError


class Frames:
    """A single lookup samples any boxes of any of the images.

    The buffer keeps the order of bytes that the decoder gave: a word per pixel from libjpeg, and planes from nvJPEG.
    """

    def __init__(self, images: Sequence[Tensor], device: torch.device) -> None:
        """`images` are height x width x 3 (RGB) or x 4 (RGB and a spare) bytes."""
        self.device = device
        self.sizes = [(image.shape[0], image.shape[1]) for image in images]
        self._starts = [0, *accumulate(height * width for height, width in self.sizes)]
        self._pixels = _joined(images, self._starts, device)
        layout = [(start, width, height) for start, (height, width) in zip(self._starts, self.sizes, strict=False)]
        columns = torch.tensor(layout, device=device).view(-1, 3).T
        self.starts, self.widths, self.extents = columns[0], columns[1], columns[1:]  # an extent is (width, height)

    @classmethod
    def of(cls, arrays: Sequence[np.ndarray], device: torch.device) -> Self:
        return cls([as_pixels(array) for array in arrays], device)

    def __len__(self) -> int:
        return len(self.sizes)

    def image(self, number: int) -> Tensor:
        """One image as height x width x 3 RGB bytes, without a copy."""
        return self.rgbx(number)[..., :3]

    def take(self, places: Tensor) -> Tensor:
        """The pixels at `starts + y * widths + x`, with a last axis of four bytes."""
        if not self._pixels.is_contiguous():
            return self._pixels.index_select(0, places.reshape(-1)).view(*places.shape, 4)
        words = self._pixels.view(torch.int32).view(-1)
        return words.index_select(0, places.reshape(-1)).view(torch.uint8).view(*places.shape, 4)

    def rgbx(self, number: int) -> Tensor:
        """The same as `image` with each pixel's spare byte."""
        return self._pixels[self._starts[number] : self._starts[number + 1]].view(*self.sizes[number], 4)


def as_pixels(array: np.ndarray) -> Tensor:
    """From an RGB (height x width x 3) or grey (height x width) array of bytes."""
    array = np.asarray(array)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,)) or not array.size:
        raise ImageError(f"an image must be uint8, height x width x 3 (RGB), not {array.dtype} {array.shape}")
    return torch.from_numpy(np.atleast_3d(array).copy()).expand(-1, -1, 3)


def _joined(images: Sequence[Tensor], starts: list[int], device: torch.device) -> Tensor:
    """All pixels x 4 bytes."""
    if len(images) == 1 and images[0].shape[2] == 4:
        return images[0].to(device).reshape(-1, 4)
    if images and all(image.permute(2, 0, 1).is_contiguous() for image in images):
        planes = torch.empty(4, starts[-1], dtype=torch.uint8, device=device)
        for image, (start, stop) in zip(images, pairwise(starts), strict=True):
            for plane, values in zip(planes, image.unbind(2), strict=False):
                plane[start:stop] = values.flatten()
        return planes.T
    pixels = torch.empty(starts[-1], 4, dtype=torch.uint8, device=device)
    for image, (start, stop) in zip(images, pairwise(starts), strict=True):
        pixels[start:stop].view(*image.shape[:2], 4)[..., : image.shape[2]] = image
    return pixels
