"""Changing how crops look, at random and on their device. Crops are N x 3 x side x side floats from 0 to 255."""

import math

import torch
from torch import Tensor
from torch.nn import functional


class Dice:
    """Random numbers, one per crop, on a device."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.device, self.generator = device, torch.Generator(device).manual_seed(seed)

    def between(self, low: float, high: float, count: int, channels: int = 1) -> Tensor:
        return torch.empty(count, channels, 1, 1, device=self.device).uniform_(low, high, generator=self.generator)

    def chance(self, share: float, count: int) -> Tensor:
        return self.between(0, 1, count) < share

    def noise(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self.device, generator=self.generator)


def degrade(crops: Tensor, dice: Dice) -> Tensor:
    """Blur, exposure, colour, occlusion and noise, each on a part of the crops."""
    count, _, side, _ = crops.shape
    crops = torch.where(dice.chance(0.2, count), _blurred(crops, dice), crops)
    mean = crops.mean((1, 2, 3), keepdim=True)
    grey = crops.mean(1, keepdim=True)
    crops = torch.lerp(grey, crops, dice.between(0.6, 1.3, count))
    gain = dice.between(-0.3, 0.3, count).exp()
    light = dice.between(-0.25, 0.25, count) + dice.between(-0.05, 0.05, count, 3)
    crops = (crops - mean) * gain + mean * light.exp()

    places = torch.linspace(0, 1, side, device=crops.device)
    across = (places - dice.between(0, 1, count)).abs() < dice.between(0.1, 0.3, count)
    down = (places[:, None] - dice.between(0, 1, count)).abs() < dice.between(0.1, 0.3, count)
    crops = torch.where(across & down & dice.chance(0.15, count), crops.roll(1, 0).mT, crops)
    grain = dice.between(-6, 5, count).clamp(min=0)
    return (crops + grain * dice.noise(*crops.shape)).clamp_(0, 255)


def restore(crops: Tensor, dice: Dice) -> Tensor:
    """A guess at the same crops from a good camera: denoised, sharpened, and at an ordinary contrast."""
    count = len(crops)
    smooth = _smoothed(crops)
    crops = torch.lerp(crops, smooth, dice.between(0, 1, count) * (crops.shape[2] / 48))
    crops = crops + dice.between(0, 1.5, count) * (smooth - _smoothed(_smoothed(smooth)))
    spread, mean = torch.std_mean(crops, (1, 2, 3), keepdim=True)
    gain = (dice.between(35, 70, count) / (spread + 1)).clamp(1, 3)
    return ((crops - mean) * gain + torch.lerp(mean, dice.between(80, 150, count), 0.6)).clamp_(0, 255)


def _smoothed(crops: Tensor) -> Tensor:
    padded = functional.pad(crops, (1, 1, 1, 1), "replicate")
    rows = padded[:, :, :-2] + 2 * padded[:, :, 1:-1] + padded[:, :, 2:]
    return (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16


def _blurred(crops: Tensor, dice: Dice) -> Tensor:
    """An oblong Gaussian at any angle, which spans both defocus and motion."""
    count, _, side, _ = crops.shape
    reach = max(side // 16, 1)
    x = torch.arange(-reach, reach + 1.0, device=crops.device)
    angle, length = dice.between(0, math.pi, count), dice.between(0.01, 0.05, count) * side
    along, across = x * angle.cos() + x[:, None] * angle.sin(), x[:, None] * angle.cos() - x * angle.sin()
    kernels = (-0.5 * ((along / length) ** 2 + (across / (length * dice.between(0.2, 1, count))) ** 2)).exp()
    padded = functional.pad(crops, (reach,) * 4, "replicate").transpose(0, 1)
    return functional.conv2d(padded, kernels / kernels.sum((2, 3), keepdim=True), groups=count).transpose(0, 1)
