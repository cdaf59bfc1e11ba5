"""Cutting windows out with random geometry, on the device."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from baseline.imaging.frames import Frames
from baseline.imaging.sampling import warp
from baseline.training.mtcnn.mining import FACE, NO_FACE, PART, Windows

SHARES = {FACE: 0.27, PART: 0.1, NO_FACE: 0.63}


class Examples(NamedTuple):
    crops: Tensor
    kind: Tensor
    offsets: Tensor  # from the window's corners to the face's, as shares of its side


def draw(frames: Frames, windows: Windows, count: int, side: int, rng: np.random.Generator) -> Examples:
    """Faces, parts and background in fixed shares, each mirrored, turned and shifted at random."""
    chances = np.zeros(len(windows.kind))
    for kind, share in SHARES.items():
        weight = windows.weight * (windows.kind == kind)
        chances += share * weight / max(weight.sum(), 1e-9)
    at = rng.choice(len(chances), count, p=chances / chances.sum())
    boxes, targets = windows.boxes[at], windows.targets[at]
    size = boxes[:, 2] * np.exp(rng.normal(0, 0.04, count))
    centre = (boxes[:, :2] + boxes[:, 2:] / 2) @ [1, 1j] + size * (rng.normal(0, 0.02, (count, 2)) @ [1, 1j])
    turn = np.exp(1j * rng.normal(0, 0.15, count))
    mirror, stretch = rng.choice([-1, 1], count), np.exp(rng.normal(0, 0.05, count))
    across, down = turn * size / side * mirror / stretch, turn * size / side * 1j * stretch
    origin = centre - (0.5 + 0.5j) - (across + down) * (side - 1) / 2
    crops = warp(frames, windows.image[at], (across, down, origin), side, side)

    middle = ((targets[:, :2] + targets[:, 2:] / 2) @ [1, 1j] - centre) / (turn * size)
    scale = np.column_stack([stretch, 1 / stretch])
    middle, half = (
        np.column_stack([middle.real * mirror, middle.imag]) * scale,
        targets[:, 2:] * scale / size[:, None] / 2,
    )
    offsets = np.hstack([middle - half + 0.5, middle + half - 0.5]).astype(np.float32)
    return Examples(crops, *(torch.as_tensor(array, device=frames.device) for array in (windows.kind[at], offsets)))
