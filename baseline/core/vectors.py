"""Feature vectors."""

from typing import NamedTuple

import numpy as np


class Projection(NamedTuple):
    """An extractor's fitted step. It is plain numbers, so that it can be stored with the templates."""

    mean: np.ndarray  # D
    matrix: np.ndarray  # D x E

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return unit_length((features - self.mean) @ self.matrix)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Zero vectors stay zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors, dtype=float))[..., None]
    return (vectors / np.where(lengths > 0, lengths, 1).astype(np.float32)).astype(np.float32, copy=False)
