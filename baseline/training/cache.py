"""Training frames, decoded once, reduced, and kept on disk so that memory does not grow with their number."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import IO

import numpy as np
import torch
from torch import Tensor

from baseline.core.errors import ImageError
from baseline.core.faces import Faces, Labels, Regions
from baseline.core.files import digest
from baseline.core.progress import progress
from baseline.formats.protocol import ImageSet
from baseline.imaging.decoder import each_file
from baseline.imaging.frames import Frames
from baseline.imaging.reader import decode_rgbx, read_bytes

log = logging.getLogger(__name__)
BATCH_PIXELS = {"cpu": 1, "cuda": 16_000_000}
# From H x W x 4 bytes (RGB and a spare): h x w x 3 bytes, and how many times smaller they are.
Reduction = Callable[[np.ndarray], tuple[np.ndarray, float]]


class Cache:
    def __init__(self, images: ImageSet, reduce: Reduction, device: torch.device, file: IO[bytes]) -> None:
        self.images, self.reduce, self.device, self.file = images, reduce, device, file
        self.failures: dict[str, str] = {}
        self.content = ""  # a digest of all that was taken
        self._labels = images.labelled().per_image(len(images))
        self._ignored = images.ignored.per_image(len(images))
        self._places: dict[int, tuple[int, int, int]] = {}  # offset, height, width

    def fill(self, numbers: Sequence[int], most_pixels: int, name: str) -> list[int]:
        """Takes images in this order until there are enough pixels. Gives those that it took."""
        taken: list[int] = []
        pixels, step = 0, 16 if self.device.type == "cuda" else 1
        with progress(f"reading {name} frames", len(numbers)) as bar:
            for start in range(0, len(numbers), step):
                batch = numbers[start : start + step]
                for number, image in zip(batch, each_file(self._reduced, batch, self.device), strict=True):
                    if isinstance(image, ImageError):
                        self.failures[str(self.images.directory / self.images.files[number])] = str(image)
                        log.warning("%s: %s", self.images.files[number], image)
                    elif pixels < most_pixels:
                        self._places[number] = self.file.seek(0, 2), image.shape[0], image.shape[1]
                        self.file.write(image.data)
                        self.content = digest(self.content, image)
                        taken.append(number)
                        pixels += self.pixels(number)
                bar.update(len(batch))
                if pixels >= most_pixels:
                    bar.total = bar.n
                    break
        self.file.flush()
        return taken

    def pixels(self, number: int) -> int:
        return math.prod(self.size(number))

    def size(self, number: int) -> tuple[int, int]:
        return self._places[number][1:]

    def image(self, number: int) -> Tensor:
        """H x W x 3 bytes, of which only those that are used are read. Any thread may ask."""
        offset, height, width = self._places[number]
        return torch.from_numpy(np.memmap(self.file, np.uint8, "c", offset, (height, width, 3)))

    def frames(self, numbers: Sequence[int]) -> Frames:
        return Frames([self.image(number) for number in numbers], self.device)

    def labels(self, numbers: Sequence[int]) -> Labels:
        """In pixels of the reduced frames, with `image` numbering `numbers`."""
        return Labels.join([self._labels[number] for number in numbers])

    def ignored(self, numbers: Sequence[int]) -> Regions:
        """Likewise the regions that are no background."""
        return Regions.join([self._ignored[number] for number in numbers])

    def groups(self, numbers: Iterable[int], pixels: int) -> Iterator[list[int]]:
        """Consecutive images that together just reach `pixels`."""
        group: list[int] = []
        for number in numbers:
            group.append(number)
            if sum(map(self.pixels, group)) >= pixels:
                yield group
                group = []
        if group:
            yield group

    def batches(self, numbers: Iterable[int]) -> Iterator[Frames]:
        return map(self.frames, self.groups(numbers, BATCH_PIXELS[self.device.type]))

    def detect(self, detector: Callable[[Frames], Faces], numbers: Iterable[int]) -> list[Faces]:
        return [faces for frames in self.batches(numbers) for faces in detector(frames).per_image(len(frames))]

    def _reduced(self, number: int) -> np.ndarray:
        pixels, factor = self.reduce(decode_rgbx(read_bytes(self.images.directory / self.images.files[number])))
        self._labels[number] = replace(self._labels[number], boxes=self._labels[number].boxes / factor)
        self._ignored[number] = replace(self._ignored[number], boxes=self._ignored[number].boxes / factor)
        return np.ascontiguousarray(pixels)
