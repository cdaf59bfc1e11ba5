"""Changing how one H x W x 3 picture of floats from 0 to 255 looks, knowing nothing of the camera but its pictures."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

GRAINY = 0.7  # the share of the pictures that get more grain


def varied(pixels: Tensor, other: Tensor, rng: np.random.Generator) -> Tensor:
    """Another exposure and colour, and the fine grain of `other`, so that no picture's own noise is learnt by heart."""
    mean = pixels.mean((0, 1))
    pixels = (pixels - mean) * _gains(0.2, 0.05, rng) + mean * _gains(0.15, 0.04, rng)
    if rng.random() < GRAINY:
        pixels += rng.random() * _grain(other)
    return pixels.clamp_(0, 255)


def cleaned(pixels: Tensor, rng: np.random.Generator) -> Tensor:
    """At an ordinary brightness, contrast and colour, so that pictures from a good camera are not forgotten."""
    gain = min(rng.uniform(35, 75) / (float(pixels.std(correction=0)) + 1), 6)
    light = torch.tensor(rng.uniform(80, 140) + rng.normal(0, 8, 3), dtype=torch.float32)
    return ((pixels - pixels.mean((0, 1))) * gain + light).clamp_(0, 255)


def _gains(common: float, each: float, rng: np.random.Generator) -> Tensor:
    return torch.tensor(rng.normal(0, common) + rng.normal(0, each, 3), dtype=torch.float32).exp()


def _grain(pixels: Tensor) -> Tensor:
    planes = pixels[None].permute(0, 3, 1, 2)
    coarse = functional.avg_pool2d(planes, 4, ceil_mode=True)
    return pixels - functional.interpolate(coarse, pixels.shape[:2], mode="bilinear")[0].permute(1, 2, 0)
