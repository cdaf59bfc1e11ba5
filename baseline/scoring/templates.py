"""Templates, and their file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from baseline.extraction.extractor import Projection
from baseline.formats.hdf5 import read_hdf5, write_hdf5


@dataclass(frozen=True)
class Templates:
    subjects: np.ndarray  # T, rising; -2 is background and -1 unknown
    vectors: np.ndarray  # T x E
    missing: np.ndarray  # known subjects without a detected training face
    projection: Projection | None  # to apply to features before comparing them
    settings: dict[str, Any]  # of the features that they were built from

    def save(self, path: str | Path) -> None:
        arrays = {"subjects": self.subjects, "vectors": self.vectors, "missing": self.missing}
        if self.projection is not None:
            arrays |= {"projection_mean": self.projection.mean, "projection_matrix": self.projection.matrix}
        write_hdf5(path, "templates", self.settings, arrays)


def load_templates(path: str | Path) -> Templates:
    settings, arrays = read_hdf5(path, "templates")
    fitted = "projection_mean" in arrays
    projection = Projection(arrays["projection_mean"], arrays["projection_matrix"]) if fitted else None
    return Templates(arrays["subjects"], arrays["vectors"], arrays["missing"], projection, settings)
