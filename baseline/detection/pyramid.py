"""The image pyramid that P-Net scans."""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from baseline.core.errors import ImageError
from baseline.imaging.sampling import Taps, fixed_point, taps

SMALLEST = 15  # pixels: the size of the smallest face on the first level, and the least side of any level
MAX_LEVEL_PIXELS = 40_000_000


class Pyramid(NamedTuple):
    levels: list[tuple[Taps, Taps]]  # rows and columns
    cells: Tensor  # for each of P-Net's outputs, level after level: the level's number and the box's corners


def smallest_face(min_face: float, short_side: int) -> float:
    """In pixels. Below 1, `min_face` is a share of the short side."""
    return min_face * short_side if min_face < 1 else min_face


@lru_cache(maxsize=16)
def pyramid(height: int, width: int, min_face: float, factor: float, device: torch.device) -> Pyramid:
    """For images of one size. It has no level if that is too small to hold a face."""
    short = min(height, width)
    scale = SMALLEST / smallest_face(min_face, short)
    levels, cells = list[tuple[Taps, Taps]](), [torch.zeros(0, 5, dtype=torch.int32)]
    if short >= SMALLEST and height * width * scale**2 > MAX_LEVEL_PIXELS:
        raise ImageError(f"the pyramid of {width} x {height} passes {MAX_LEVEL_PIXELS:,} pixels; raise min_face")
    while min(short, short * scale) >= SMALLEST:
        sides = [math.ceil(size * scale) for size in (height, width)]
        (top, bottom), (left, right) = (_edges(side, scale) for side in sides)
        parts = torch.tensor(len(levels), dtype=torch.int32), left, top[:, None], right, bottom[:, None]
        cells.append(torch.stack(torch.broadcast_tensors(*parts), 2).view(-1, 5))
        axes = fixed_point(_axis(height, sides[0]), _axis(width, sides[1]))
        rows, columns = (Taps(axis.index.to(device), axis.weight.to(device)) for axis in axes)
        levels.append((rows, columns))
        scale *= factor
    return Pyramid(levels, torch.cat(cells).to(device))


def _edges(side: int, scale: float) -> tuple[Tensor, Tensor]:
    """Along one axis, where each of P-Net's 12-pixel cells starts and ends in the image."""
    starts = 2 * torch.arange((side - 1) // 2 - 4, dtype=torch.float64)
    return (starts / scale).int(), ((starts + 12) / scale).round().int()


def _axis(source: int, target: int) -> Taps:
    step = torch.tensor([1 / (target / source)], dtype=torch.float64)
    return taps(torch.tensor([0]), torch.tensor([source]), step, torch.arange(target))
