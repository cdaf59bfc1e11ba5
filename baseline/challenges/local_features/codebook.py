"""Visual words: a sample of the training descriptors, its clusters, and the nearest cluster of each descriptor."""

import numpy as np
import torch
from sklearn.cluster import MiniBatchKMeans
from threadpoolctl import threadpool_limits

from baseline.core.errors import BaselineError
from baseline.execution.lanes import in_lanes

SAMPLE = 400_000  # descriptors; 100 for each of the benchmark's words
BLOCK = {"cpu": 1 << 20, "cuda": 1 << 25}  # distances at a time


class Sample:
    """An even random sample of a stream of descriptors. The order in which the images come does not change it.

    Each descriptor draws a lot, and the lowest lots stay. So only the rows that `pick` names need to be parsed.
    """

    def __init__(self, seed: int, size: int = SAMPLE) -> None:
        self.seed, self.lots = seed, np.full(size, np.inf)
        self.rows: np.ndarray | None = None
        self._places = np.zeros(0, int)

    def pick(self, image: str, count: int) -> np.ndarray:
        """Which of an image's descriptors enter the sample. Hand those to `add` before the next image."""
        lots = np.random.default_rng([self.seed, *image.encode()]).random(count)
        size = len(self.lots)
        losers = np.zeros(size + count, bool)
        losers[np.argpartition(np.append(self.lots, lots), size - 1)[size:]] = True
        picked, self._places = np.flatnonzero(~losers[size:]), np.flatnonzero(losers[:size])
        self.lots[self._places] = lots[picked]
        return picked

    def add(self, descriptors: np.ndarray) -> None:
        if self.rows is None:
            self.rows = np.zeros((len(self.lots), descriptors.shape[1]), np.float32)
        self.rows[self._places] = descriptors

    def descriptors(self) -> np.ndarray:
        filled = np.argsort(self.lots)[: np.isfinite(self.lots).sum()]
        return np.zeros((0, 0), np.float32) if self.rows is None else self.rows[filled]


def cluster(sample: np.ndarray, words: int, seed: int) -> np.ndarray:
    """The centres of `words` clusters. Changes the sample in place."""
    if len(sample) < words:
        raise BaselineError(f"the training images have {len(sample):,} descriptors, too few for {words:,} words")
    origin, unit = _frame(sample)
    sample -= origin
    sample /= unit
    means = MiniBatchKMeans(words, batch_size=max(words, 1024), n_init=1, compute_labels=False, random_state=seed)
    with threadpool_limits(1):  # the same words on any number of cores, and its small steps stall on shared ones
        return means.fit(sample).cluster_centers_.astype(float) * unit + origin


class Codebook:
    def __init__(self, centres: np.ndarray, device: torch.device) -> None:
        self.device = device
        self.origin, self.unit = _frame(centres)
        self.centres = self._placed(centres)
        self.offsets = self.centres.square().sum(1) / 2

    def assign(self, descriptors: np.ndarray) -> np.ndarray:
        """Each descriptor's nearest word, by Euclidean distance."""
        size = max(BLOCK[self.device.type] // len(self.centres), 1)
        blocks = [descriptors[start : start + size] for start in range(0, len(descriptors), size)]
        words = np.empty(len(descriptors), int)
        for at, nearest in in_lanes(self._nearest, blocks, self.device):
            words[at * size :][:size] = nearest
        return words

    def histogram(self, descriptors: np.ndarray) -> np.ndarray:
        """The share of the descriptors in each word; all zeros if there are none."""
        return np.bincount(self.assign(descriptors), minlength=len(self.centres)) / max(len(descriptors), 1)

    def _nearest(self, block: np.ndarray) -> np.ndarray:
        return torch.addmm(self.offsets, self._placed(block), self.centres.T, alpha=-1).min(1).indices.cpu().numpy()

    def _placed(self, values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor((values - self.origin) / self.unit, dtype=torch.float32, device=self.device)


def _frame(values: np.ndarray) -> tuple[np.ndarray, float]:
    """An origin and a unit that keep squared distances precise in float32, whatever the descriptor's range."""
    return values.mean(0, dtype=float).astype(np.float32), float(np.ptp(values, axis=0).max()) or 1.0
