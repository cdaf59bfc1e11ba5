"""Bilinear sampling that reads only the pixels it needs. Results are N x 3 x H x W floats from 0 to 255."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from baseline.imaging.frames import Frames

SAMPLE_SPACING = 1.5  # in source pixels: bilinear samples this far apart leave none of them out
MOST_SAMPLES = 6  # along a side of a crop pixel
SAMPLES_AT_ONCE = {"cpu": 4, "cuda": 256}  # per crop pixel, over all faces of a call


class Taps(NamedTuple):
    """Along one axis, the two source pixels of each output pixel, and their weights: both 2 x N x size."""

    index: Tensor  # type: ignore[assignment]
    weight: Tensor

    def axes(self) -> tuple["Taps", "Taps"]:
        """Rows and columns, from taps that were worked out for (x, y) together: 2 x 2 x N x size."""
        columns, rows = map(Taps, self.index.unbind(1), self.weight.unbind(1))
        return rows, columns


def taps(start: Tensor, length: Tensor, step: Tensor, outputs: Tensor) -> Taps:
    """OpenCV's rule for windows of `length` pixels from `start`: half-pixel centres, clamped at the window's edge."""
    index, weight = _either_side(((outputs.double() + 0.5) * step[..., None] - 0.5).float())
    return Taps(index.clamp_(min=0).minimum(length[..., None] - 1) + start[..., None], weight)


def fixed_point(rows: Taps, columns: Taps) -> tuple[Taps, Taps]:
    """The integer weights of OpenCV's 8-bit resize."""
    vertical, horizontal = ((axis.weight * 2048).round().int() for axis in (rows, columns))
    return Taps(rows.index, vertical), Taps(columns.index, horizontal)


def resize_8bit(frames: Frames, image: Tensor, rows: Taps, columns: Taps) -> Tensor:
    """Equals `cv2.resize` of 8-bit pixels bit for bit, given `fixed_point` taps that stay inside the image."""
    pixels = _corners(frames, image, rows.index, columns.index).int()
    pixels *= columns.weight.repeat_interleave(4, 2)[:, :, None]
    lines = (pixels[:, 0] + pixels[:, 1]).bitwise_right_shift_(4)
    lines = lines.mul_(rows.weight[..., None]).bitwise_right_shift_(16)
    return _planes((lines[0] + lines[1]).add_(2).bitwise_right_shift_(2))


def resize_windows(frames: Frames, image: Tensor, windows: Tensor, size: int) -> Tensor:
    """Resizes integer windows (left, top, width, height) to size x size. Outside the image is black."""
    outputs = torch.arange(size, device=frames.device)
    start, length = windows.T.split(2)
    both = taps(start, length, length.double() / size, outputs)
    rows, columns = _blacken(both, frames.extents[:, image, None]).axes()
    pixels = _corners(frames, image, rows.index, columns.index).float()
    across = columns.weight.repeat_interleave(4, 2)[:, :, None]
    lines = (pixels[:, 0] * across[0]).addcmul_(pixels[:, 1], across[1])
    return _planes((lines[0] * rows.weight[0, ..., None]).addcmul_(lines[1], rows.weight[1, ..., None]))


def warp(
    frames: Frames, image: np.ndarray, steps: Sequence[np.ndarray], width: int, height: int, antialias: bool = False
) -> Tensor:
    """Crop pixel (x, y) comes from x * steps[0] + y * steps[1] + steps[2], as complex numbers. Outside is black.

    With `antialias`, a crop pixel that spans several source pixels is the mean of a grid of samples within it.
    """
    if not antialias:
        return _warp(frames, image, steps, width, height)
    across, down, origin = steps
    sides = np.ceil(np.maximum(abs(across), abs(down)) / SAMPLE_SPACING).clip(1, MOST_SAMPLES).astype(int)
    samples = [(face, x, y) for face, side in enumerate(sides) for x, y in np.ndindex(side, side)]
    face, x, y = np.array(samples, int).reshape(-1, 3).T
    origins = (
        origin[face] + ((x + 0.5) / sides[face] - 0.5) * across[face] + ((y + 0.5) / sides[face] - 0.5) * down[face]
    )
    # A product takes the means, since a GPU's `index_add` sums in an order of its own each time.
    shares = (np.arange(len(image))[:, None] == face) / sides[face] ** 2
    weights = torch.as_tensor(shares, dtype=torch.float32, device=frames.device)
    crops, step = weights.new_zeros(len(image), 3 * height * width), SAMPLES_AT_ONCE[frames.device.type]
    for start in range(0, len(face), step):
        at = slice(start, start + step)
        sampled = _warp(frames, image[face[at]], (across[face[at]], down[face[at]], origins[at]), width, height)
        crops.addmm_(weights[:, at], sampled.flatten(1))
    return crops.view(-1, 3, height, width)


def _warp(frames: Frames, image: np.ndarray, steps: Sequence[np.ndarray], width: int, height: int) -> Tensor:
    maps = torch.view_as_real(torch.as_tensor(np.stack(steps).astype(np.complex64), device=frames.device))
    per_column, per_row, origin = maps.mT.contiguous()[..., None, None]
    numbers = torch.as_tensor(image, device=frames.device)
    across, down = (torch.arange(size, device=frames.device, dtype=torch.float32) for size in (width, height))
    position = per_column * across + (per_row * down[:, None] + origin)
    rows, columns = _blacken(_either_side(position), frames.extents[:, numbers, None, None]).axes()
    lines = frames.starts[numbers, None, None] + rows.index * frames.widths[numbers, None, None]
    pixels = frames.take(lines[:, None] + columns.index).movedim(-1, 3)[:, :, :, :3]
    weights = (rows.weight[:, None] * columns.weight)[:, :, :, None]
    return pixels.to(torch.float32, memory_format=torch.contiguous_format).mul_(weights).sum((0, 1))


def _either_side(position: Tensor) -> Taps:
    left = position.floor()
    fraction = position - left
    return Taps(torch.stack([left, left + 1]).long(), torch.stack([1 - fraction, fraction]))


def _blacken(axis: Taps, limit: Tensor) -> Taps:
    inside = axis.index.clamp(min=0).minimum(limit - 1)
    return Taps(inside, axis.weight * (inside == axis.index))


def _corners(frames: Frames, image: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """2 (row) x 2 (column) x N x H x 4W bytes. Whole lines lie together, which is what lets a CPU vectorise."""
    lines = frames.starts[image, None] + rows * frames.widths[image, None]
    return frames.take(lines[:, None, :, :, None] + columns[:, :, None]).flatten(-2)


def _planes(lines: Tensor) -> Tensor:
    return lines.unflatten(-1, (-1, 4))[..., :3].contiguous().float().permute(0, 3, 1, 2)
