"""The image pyramid that P-Net scans."""

import math
from functools import lru_cache
from typing import NamedTuple

import torch

from baseline.errors import ImageError
from baseline.imaging.sampling import Taps, fixed_point, taps

SMALLEST = 15  # pixels: the size of the smallest face on the first level, and the least side of any level
MAX_LEVEL_PIXELS = 40_000_000


class Level(NamedTuple):
    scale: float
    rows: Taps
    columns: Taps


@lru_cache(maxsize=64)
def pyramid(height: int, width: int, min_face: float, factor: float, device: torch.device) -> list[Level]:
    """The levels for images of one size; none if that is too small to hold a face."""
    short = min(height, width)
    scale = SMALLEST / (min_face * short if min_face < 1 else min_face)
    if short < SMALLEST:
        return []
    if height * width * scale**2 > MAX_LEVEL_PIXELS:
        raise ImageError(f"the pyramid of {width} x {height} passes {MAX_LEVEL_PIXELS:,} pixels; raise min_face")
    levels = []
    while short * scale >= SMALLEST:
        axes = fixed_point(*(_axis(size, math.ceil(size * scale)) for size in (height, width)))
        levels.append(Level(scale, *(Taps(axis.index.to(device), axis.weight.to(device)) for axis in axes)))
        scale *= factor
    return levels


def _axis(source: int, target: int) -> Taps:
    step = torch.tensor([1 / (target / source)], dtype=torch.float64)
    return taps(torch.tensor([0]), torch.tensor([source]), step, torch.arange(target))
