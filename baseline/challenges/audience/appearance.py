"""Features that need no weights: the directions of a face's edges. They suffice while light and pose stay alike."""

import torch
from torch import Tensor
from torch.nn import functional

from baseline.extraction.extractor import Extractor, Pixels, Strangers
from baseline.extraction.lbphs import CROP, OVERSAMPLING

DIRECTIONS, CELL = 12, 6


def edge_histograms(rgb: Tensor) -> Tensor:
    """The square roots of each cell's shares of the directions."""
    grey = functional.avg_pool2d(rgb.mean(1, keepdim=True), OVERSAMPLING)
    grey = functional.pad((grey + 10).log(), (1, 1, 1, 1), "replicate")  # in logs, brightness leaves edges alone
    across, down = grey[..., 1:-1, 2:] - grey[..., 1:-1, :-2], grey[..., 2:, 1:-1] - grey[..., :-2, 1:-1]
    angles = torch.arange(DIRECTIONS, device=rgb.device).view(-1, 1, 1) * 2 * torch.pi / DIRECTIONS
    strengths = (down.atan2(across) - angles).cos().clamp(min=0) ** 8 * across.hypot(down)
    cells = functional.avg_pool2d(strengths, CELL, CELL // 2)
    return (cells / (cells.sum(1, keepdim=True) + 1e-3)).sqrt().flatten(1)


EDGES = Extractor(
    edge_histograms,
    CROP,
    Pixels("RGB"),
    name="edges",
    thread_safe=True,
    version="edges 1",
    strangers=Strangers(0.9, 1000),
)
