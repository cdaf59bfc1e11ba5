"""The 2017 challenge's features: histograms of local binary patterns, then PCA and LDA. They need no weights."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from baseline.extraction.crops import AlignedCrop
from baseline.extraction.extractor import Extractor, Pixels
from baseline.extraction.pca_lda import PcaLda
from baseline.models.plugins import Builder

WIDTH, HEIGHT, BLOCK = 64, 80, 16
OVERSAMPLING = 2  # crops are cut larger and averaged down, so that sensor noise does not become patterns
NEIGHBOURS = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))  # around a 3 x 3 square
UNIFORM = [code for code in range(256) if (code ^ (code >> 1 | code << 7 & 255)).bit_count() <= 2]
BIN_OF_CODE = torch.tensor([UNIFORM.index(code) if code in UNIFORM else len(UNIFORM) for code in range(256)])
BINS = len(UNIFORM) + 1


def histograms(rgb: Tensor) -> Tensor:
    """The square roots of each block's shares of the 59 uniform patterns."""
    grey = rgb[:, :1] * 0.299 + rgb[:, 1:2] * 0.587 + rgb[:, 2:] * 0.114
    # Whole grey levels, so that float rounding on another device seldom flips a comparison.
    grey = functional.pad(functional.avg_pool2d(grey, OVERSAMPLING).round(), (1, 1, 1, 1), "replicate")[:, 0]
    codes = torch.zeros(len(rgb), HEIGHT, WIDTH, dtype=torch.long, device=rgb.device)
    for bit, (y, x) in enumerate(NEIGHBOURS):
        codes += (grey[:, y : y + HEIGHT, x : x + WIDTH] >= grey[:, 1:-1, 1:-1]) * (1 << bit)
    blocks = BIN_OF_CODE.to(rgb.device)[codes].unfold(1, BLOCK, BLOCK).unfold(2, BLOCK, BLOCK).flatten(3)
    counts = rgb.new_zeros(*blocks.shape[:3], BINS).scatter_add_(3, blocks, rgb.new_ones(blocks.shape))
    return (counts / BLOCK**2).sqrt().flatten(1)


fit = PcaLda()
CROP = AlignedCrop((WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING))
LBPHS = Extractor(histograms, CROP, Pixels("RGB"), fit=fit, normalize=False, thread_safe=True)
# The version is added here, so that a user's changed copy of LBPHS does not inherit it.
builder = Builder(lambda request: replace(LBPHS, version="lbphs 1"))
