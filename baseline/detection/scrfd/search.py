"""Running SCRFD over frames: the scales, the batches, and the suppression of duplicates."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from baseline.core.errors import ImageError
from baseline.core.faces import Faces
from baseline.detection.framing import with_framing
from baseline.detection.nms import distinct
from baseline.detection.pyramid import MAX_LEVEL_PIXELS
from baseline.detection.scrfd.network import MULTIPLE, Network
from baseline.imaging.frames import Frames
from baseline.imaging.resizing import antialiased

REVISION = 1  # part of the stored settings: raise it with any change to the boxes
FACE_PIXELS = 16  # the size at which the stock networks see the smallest face: that of their smallest anchor
LARGEST = 384  # pixels: the largest face that a level is trusted with; at 640 the networks find none
LEVEL_STEP = 4
# Input pixels per call of the network: what fits a CPU's cache, and what keeps a GPU busy.
CHUNK_PIXELS = {"cpu": 200_000, "cuda": 10_000_000}


@dataclass(frozen=True)
class Level:
    """One frame at one scale."""

    image: int
    frame_size: tuple[int, int]
    pixels: Tensor  # H x W x 4 bytes
    least_side: float  # in these pixels; smaller faces are left to the level before, which sees them better


@dataclass(frozen=True)
class Scrfd:
    """Calling it gives the faces of a batch of frames. The network's shapes depend on the frames' sizes alone."""

    network: Network
    min_face: float
    threshold: float
    face_pixels: float = FACE_PIXELS

    @torch.inference_mode()
    def __call__(self, frames: Frames) -> Faces:
        by_shape = defaultdict(list)
        for number in range(len(frames)):
            for level in self._levels(frames, number):
                by_shape[_padded(level.pixels)].append(level)
        if not by_shape:
            return Faces.none()
        scanned = []
        for (height, width), levels in by_shape.items():
            count = max(CHUNK_PIXELS[frames.device.type] // (height * width), 1)
            scanned += [self._scan(levels[start : start + count]) for start in range(0, len(levels), count)]
        rows = torch.cat(scanned)
        # The only two waits for the device: for the number of rows that pass, and for their copy.
        passed = rows[rows[:, 1] > self.threshold].cpu().numpy()
        return with_framing(distinct(_as_faces(passed)))

    def scale(self, height: int, width: int) -> float:
        """Of the first level. A share of a small picture may be a few pixels, which is no reason to enlarge it."""
        smallest = max(self.min_face * min(height, width), FACE_PIXELS) if self.min_face < 1 else self.min_face
        return self.face_pixels / smallest

    def _levels(self, frames: Frames, number: int) -> list[Level]:
        height, width = frames.sizes[number]
        scale = self.scale(height, width)
        if height * width * scale**2 > MAX_LEVEL_PIXELS:
            raise ImageError(f"{width} x {height} is too large for SCRFD at this min_face; raise it")
        if min(height, width) * scale < self.face_pixels / 2:
            return []
        pixels = antialiased(frames.rgbx(number), round(height * scale), round(width * scale))
        levels = [Level(number, (height, width), pixels, 0)]
        while min(pixels.shape[:2]) > LARGEST:
            pixels = antialiased(pixels, pixels.shape[0] // LEVEL_STEP, pixels.shape[1] // LEVEL_STEP)
            levels.append(Level(number, (height, width), pixels, LARGEST / LEVEL_STEP / 2))
        return levels

    def _scan(self, levels: list[Level]) -> Tensor:
        """For levels of one padded shape, a row per anchor: image, score, and the points in pixels of the frame."""
        canvas = levels[0].pixels.new_zeros(len(levels), *_padded(levels[0].pixels), 3)
        for slot, level in zip(canvas, levels, strict=True):
            slot[: level.pixels.shape[0], : level.pixels.shape[1]] = level.pixels[..., :3]
        anchors = self.network(canvas.permute(0, 3, 1, 2).float())
        scores, sides = anchors.logits.sigmoid(), (anchors.corners[..., 2:] - anchors.corners[..., :2]).amax(2)
        rows = torch.cat([scores[..., None].expand(-1, -1, 2), anchors.corners, anchors.landmarks], 2)
        for row, side, level in zip(rows, sides, levels, strict=True):
            row[:, 0].fill_(level.image)
            row[:, 1] *= side >= level.least_side
            row[:, 2::2] *= level.frame_size[1] / level.pixels.shape[1]
            row[:, 3::2] *= level.frame_size[0] / level.pixels.shape[0]
        return rows.flatten(0, 1)


def _padded(pixels: Tensor) -> tuple[int, int]:
    height, width = (math.ceil(side / MULTIPLE) * MULTIPLE for side in pixels.shape[:2])
    return height, width


def _as_faces(rows: np.ndarray) -> Faces:
    boxes = np.hstack([rows[:, 2:4], rows[:, 4:6] - rows[:, 2:4]])
    landmarks = rows[:, 6:] if rows.shape[1] > 6 else np.full((len(rows), 10), np.nan, np.float32)
    return Faces(rows[:, 0].astype(int), boxes, rows[:, 1], landmarks.reshape(-1, 5, 2))[(boxes[:, 2:] > 0).all(1)]
