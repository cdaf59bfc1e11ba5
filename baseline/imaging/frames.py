"""A batch of images of any sizes, in one buffer on one device."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Self

import numpy as np
import torch
from torch import Tensor

from baseline.core.errors import ImageError


class Frames:
    """Each pixel is one 32-bit word, so that a single lookup samples any boxes of any of the images."""

    def __init__(self, images: Sequence[Tensor], device: torch.device) -> None:
        """`images` are height x width x 3 (RGB) or x 4 (RGB and a spare) bytes."""
        self.device = device
        self.sizes = [(image.shape[0], image.shape[1]) for image in images]
        self._starts = [0, *accumulate(height * width for height, width in self.sizes)]
        if len(images) == 1 and images[0].shape[2] == 4:
            self._pixels = images[0].to(device).reshape(-1, 4)
        else:
            self._pixels = torch.empty(self._starts[-1], 4, dtype=torch.uint8, device=device)
            for number, image in enumerate(images):
                self.rgbx(number)[..., : image.shape[2]] = image
        self._words = self._pixels.view(torch.int32).view(-1)
        layout = [(start, width, height) for start, (height, width) in zip(self._starts, self.sizes, strict=False)]
        columns = torch.tensor(layout, device=device).view(-1, 3).T
        self.starts, self.widths, self.extents = columns[0], columns[1], columns[1:]  # an extent is (width, height)

    @classmethod
    def of(cls, arrays: Sequence[np.ndarray], device: torch.device) -> Self:
        """From RGB (height x width x 3) or grey (height x width) arrays of bytes."""
        images = []
        for array in map(np.asarray, arrays):
            if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,)) or not array.size:
                raise ImageError(f"an image must be uint8, height x width x 3 (RGB), not {array.dtype} {array.shape}")
            images.append(torch.from_numpy(np.atleast_3d(array).copy()).expand(-1, -1, 3))
        return cls(images, device)

    def __len__(self) -> int:
        return len(self.sizes)

    def image(self, number: int) -> Tensor:
        """One image as height x width x 3 RGB bytes, without a copy."""
        return self.rgbx(number)[..., :3]

    def take(self, places: Tensor) -> Tensor:
        """The pixels at `starts + y * widths + x`, with a last axis of four bytes."""
        return self._words.index_select(0, places.reshape(-1)).view(torch.uint8).view(*places.shape, 4)

    def rgbx(self, number: int) -> Tensor:
        """The same as `image` with each pixel's spare byte, which makes it contiguous."""
        return self._pixels[self._starts[number] : self._starts[number + 1]].view(*self.sizes[number], 4)
