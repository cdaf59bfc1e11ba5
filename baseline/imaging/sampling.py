"""Bilinear sampling that reads only the pixels it needs. Results are N x 3 x H x W floats from 0 to 255."""

from typing import NamedTuple

import torch
from torch import Tensor

from baseline.imaging.frames import Frames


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
    position = ((outputs.double() + 0.5) * step[..., None] - 0.5).float()
    left = position.floor()
    fraction = position - left
    index = torch.stack([left, left + 1]).long().clamp_(min=0).minimum(length[..., None] - 1)
    return Taps(index + start[..., None], torch.stack([1 - fraction, fraction]))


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


def warp(frames: Frames, image: Tensor, maps: Tensor, width: int, height: int) -> Tensor:
    """Samples through N x 2 x 3 affine maps from output to image pixels. Outside the image is black."""
    across, down = (torch.arange(size, device=frames.device, dtype=torch.float32) for size in (width, height))
    maps = maps.float()[..., None, None]
    axes = []
    for row, limits in zip(maps.unbind(1), (frames.widths, frames.heights), strict=True):
        position = row[:, 0] * across + (row[:, 1] * down[:, None] + row[:, 2])
        left = position.floor()
        fraction = position - left
        axis = Taps(torch.stack([left, left + 1]).long(), torch.stack([1 - fraction, fraction]))
        axes.append(_blacken(axis, limits[image, None, None]))
    columns, rows = axes
    lines = frames.starts[image, None, None] + rows.index * frames.widths[image, None, None]
    pixels = frames.take(lines[:, None] + columns.index).movedim(-1, 3)[:, :, :, :3]
    weights = (rows.weight[:, None] * columns.weight)[:, :, :, None]
    return pixels.to(torch.float32, memory_format=torch.contiguous_format).mul_(weights).sum((0, 1))


def _blacken(axis: Taps, limit: Tensor) -> Taps:
    inside = axis.index.clamp(min=0).minimum(limit - 1)
    return Taps(inside, axis.weight * (inside == axis.index))


def _corners(frames: Frames, image: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """2 (row) x 2 (column) x N x H x 4W bytes. Whole lines lie together, which is what lets a CPU vectorise."""
    lines = frames.starts[image, None] + rows * frames.widths[image, None]
    return frames.take(lines[:, None, :, :, None] + columns[:, :, None]).flatten(-2)


def _planes(lines: Tensor) -> Tensor:
    return lines.unflatten(-1, (-1, 4))[..., :3].contiguous().float().permute(0, 3, 1, 2)
