"""Other views of a face crop, as a worse camera might give them. Crops are N x 3 x H x W floats from 0 to 255."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from baseline.training.looks import Dice

MOST_BLUR = 0.05  # a deviation, as a share of the crop's height
MOST_NOISE = 0.25  # as a share of the crop's contrast


def other_view(crops: Tensor, dice: Dice) -> Tensor:
    """Each crop gets its own severity, so some stay nearly as they are."""
    severity = dice.between(0, 1, len(crops))
    crops = _recoloured(_blurred(_moved(crops, dice), severity, dice), dice)
    return (crops + _grain(crops, dice) * severity.sqrt()).clamp(0, 255)


def clear_view(crops: Tensor, dice: Dice) -> Tensor:
    return _recoloured(_moved(crops, dice), dice).clamp(0, 255)


def _moved(crops: Tensor, dice: Dice) -> Tensor:
    """Mirrored, and misaligned by about the error of the landmarks."""
    angle, zoom, x, y = dice.noise(4, len(crops))
    turn = torch.polar((0.03 * zoom).exp(), 0.04 * angle)
    mirror = torch.where(dice.chance(0.5, len(crops)).flatten(), -1, 1)
    maps = torch.stack([turn.real * mirror, -turn.imag, 0.025 * x, turn.imag * mirror, turn.real, 0.025 * y], 1)
    grid = functional.affine_grid(maps.view(-1, 2, 3), list(crops.shape), align_corners=False)
    return functional.grid_sample(crops, grid, padding_mode="border", align_corners=False)


def _blurred(crops: Tensor, severity: Tensor, dice: Dice) -> Tensor:
    """An oblong low-pass filter at any angle, whose edge is softer or harder than a Gaussian's."""
    count, _, height, width = crops.shape
    down, right = (
        torch.fft.fftfreq(height, device=crops.device)[:, None],
        torch.fft.rfftfreq(width, device=crops.device),
    )
    angle, deviation = dice.between(0, math.pi, count), severity * dice.between(0, MOST_BLUR * height, count)
    along = right * angle.cos() + down * angle.sin()
    across = (down * angle.cos() - right * angle.sin()) * dice.between(0.4, 1, count)
    damping = (2 * (math.pi * deviation) ** 2 * (along**2 + across**2)) ** dice.between(0.8, 1.6, count)
    return torch.fft.irfft2(torch.fft.rfft2(crops) * (-damping).exp(), (height, width))


def _recoloured(crops: Tensor, dice: Dice) -> Tensor:
    count = len(crops)
    crops = torch.lerp(crops.mean(1, keepdim=True), crops, dice.between(0.5, 1.3, count))
    mean = crops.mean((1, 2, 3), keepdim=True)
    light = dice.between(-0.4, 0.25, count) + dice.between(-0.08, 0.08, count, 3)
    return (crops - mean) * dice.between(-0.7, 0.3, count).exp() + mean * light.exp()


def _grain(crops: Tensor, dice: Dice) -> Tensor:
    """Noise of one to two pixels' size, from grey to coloured."""
    count, _, height, width = crops.shape
    fine, coarse = dice.noise(count, 3, height, width), dice.noise(count, 3, height // 2, width // 2)
    coarse = functional.interpolate(coarse, (height, width), mode="bilinear")
    noise = torch.lerp(fine, coarse, dice.between(0, 1, count))
    noise = torch.lerp(noise[:, :1], noise, dice.between(0, 1, count))
    return noise * dice.between(0, MOST_NOISE, count) * crops.std((1, 2, 3), keepdim=True)
