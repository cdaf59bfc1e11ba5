"""The chi-square kernel between histograms, in blocks, on any device."""

import math

import numpy as np
import torch

from baseline.core.errors import BaselineError
from baseline.execution.lanes import in_lanes

BLOCK = {"cpu": 1 << 18, "cuda": 1 << 25}  # terms at a time: what fits a core's cache, or keeps a GPU busy


def chi_square(rows: np.ndarray, columns: np.ndarray | None, device: torch.device) -> np.ndarray:
    """Half the sum of (x - y)² / (x + y) for each pair of histograms. Without `columns`, among the rows.

    A term equals x + y - 4 / (1/x + 1/y). That leaves one addition and one division per pair and word, and an
    empty bin, whose inverse is infinite, needs no test.
    """
    x = torch.as_tensor(rows, dtype=torch.float64, device=device)
    y = x if columns is None else torch.as_tensor(columns, dtype=torch.float64, device=device)
    side = max(int((BLOCK[device.type] / x.shape[1]) ** 0.5), 1)
    others, totals = y.reciprocal().split(side), y.sum(1)

    def strip(at: int) -> np.ndarray:
        some, first = x[at * side :][:side], at if columns is None else 0
        inverse, terms = some.reciprocal()[:, None], x.new_empty(len(some), side, x.shape[1])
        sums = [torch.add(inverse, other, out=terms[:, : len(other)]).reciprocal_().sum(2) for other in others[first:]]
        return ((some.sum(1)[:, None] + totals[first * side :]) / 2 - 2 * torch.cat(sums, 1)).clamp(min=0).cpu().numpy()

    distances = np.zeros((len(x), len(y)))
    for at, values in in_lanes(strip, range(math.ceil(len(x) / side)), device):
        distances[at * side :][:side, -values.shape[1] :] = values
    if columns is None:
        distances = np.triu(distances, 1)
        distances += distances.T
    return distances


def kernels(training: np.ndarray, test: np.ndarray, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
    """Among the training histograms, and from each test histogram to those. The mean training distance is the unit."""
    among = chi_square(training, None, device)
    if among.max() < 1e-12:
        raise BaselineError("all training images have the same histogram, so there is nothing to learn from")
    rho = len(among) * (len(among) - 1) / among.sum()
    return np.exp(-rho * among), np.exp(-rho * chi_square(test, training, device))
