"""Resizing whole pictures so that every pixel counts, which averages noise away instead of aliasing it."""

import torch
from torch import Tensor
from torch.nn import functional


def antialiased(pixels: Tensor, height: int, width: int) -> Tensor:
    """From H x W x C bytes to height x width x C bytes."""
    if pixels.shape[:2] == (height, width):
        return pixels
    # A CPU is fastest on the bytes themselves, and CUDA has no kernel for them.
    planes = pixels[None].permute(0, 3, 1, 2).to(torch.float16 if pixels.is_cuda else torch.uint8)
    resized = functional.interpolate(planes, (height, width), mode="bilinear", antialias=True)
    return resized[0].permute(1, 2, 0).round().clamp(max=255).byte()  # float16 weights can add up to more than 1
