"""Templates, which are whatever a scorer has fitted, and their file."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.experiment import UNIDENTIFIED
from baseline.core.files import digest
from baseline.core.vectors import Projection
from baseline.formats.hdf5 import read_hdf5, write_hdf5
from baseline.formats.protocol import ImageSet
from baseline.scoring.calibration import Calibration
from baseline.scoring.cosine import projection_of
from baseline.scoring.scorer import Fitted

log = logging.getLogger(__name__)
RESERVED = ("missing", "sample_features", "calibration")  # the file's other arrays
OF_ONE_MACHINE = re.compile(rf"[0-9a-f]{{24}}|{UNIDENTIFIED}")  # settings that may differ for the very same extractor
DRIFT = 0.02  # of a feature's length: more than another machine's rounding gives, and less than any other weights


@dataclass(frozen=True)
class Templates:
    fitted: Fitted
    missing: np.ndarray  # known subjects without a detected training face
    settings: dict[str, Any]  # of the features that they were built from, and the scorer's name
    sample_features: np.ndarray | None = None  # the extractor's, which tell it from others; format 1 has none
    calibration: Calibration | None = None  # only for templates that are to name faces
    images: ImageSet | None = None  # what they were fitted on; the file does not keep it

    def __repr__(self) -> str:
        return f"<Templates of {np.count_nonzero(self.subjects >= 0)} subjects: {', '.join(self.fitted)}>"

    @property
    def subjects(self) -> np.ndarray:
        """Rising; -2 is background and -1 unknown."""
        return self.fitted["subjects"]

    @property
    def vectors(self) -> np.ndarray:
        return self.fitted["vectors"]

    @property
    def projection(self) -> Projection | None:
        """To apply to features before comparing them with the vectors."""
        return projection_of(self.fitted)

    @property
    def data(self) -> str | None:
        """The data folder that the subjects' ids belong to. Format 1 does not say."""
        return str(self.images.data.resolve()) if self.images else self.settings.get("data")

    @property
    def names(self) -> dict[int, str]:
        """Of the subjects, where they have any."""
        names = self.images.names if self.images else dict(self.settings.get("names", ()))
        return {subject: names[subject] for subject in self.subjects.tolist() if subject in names}

    def digest(self) -> str:
        settings = self.settings | {"data": None}
        settings.pop("names", None)
        return digest(settings, *(self.fitted[name] for name in sorted(self.fitted)))

    def save(self, path: str | Path) -> None:
        arrays = {**self.fitted, "missing": self.missing}
        if self.sample_features is not None:
            arrays["sample_features"] = self.sample_features
        if self.calibration:
            arrays["calibration"] = self.calibration.as_array()
        write_hdf5(path, "templates", self.settings | {"data": self.data, "names": list(self.names.items())}, arrays)

    def check_origin(self, path: str | Path, extractor: dict[str, Any], samples: np.ndarray, scorer: str) -> None:
        """Refuses templates that this extractor and this scorer did not make."""
        if (theirs := self.settings.get("scorer", "cosine")) != scorer:
            raise BaselineError(f"{path} was fitted by the scorer {theirs}, not by {scorer}")
        stored = self.settings["extractor"]
        if self.sample_features is None and extractor["model"].rpartition(" ")[0] == stored["model"]:
            extractor = extractor | {"model": stored["model"]}  # format 1 lacks a plug-in's name within its file
        differing = [key for key in extractor if key != "precision" and extractor[key] != stored.get(key)]
        unsure = [key for key in differing if OF_ONE_MACHINE.fullmatch(str(stored.get(key)))]
        differing = [key for key in differing if key not in unsure]
        if self.sample_features is not None and not _alike(samples, self.sample_features):
            differing = differing or ["model"]
        if differing:
            raise BaselineError(f"{path} was made by an extractor with another {' and '.join(differing)}")
        if unsure and self.sample_features is None:
            log.warning(
                "%s does not record enough to confirm that this plug-in made it; if in doubt, enrol again", path
            )


def load_templates(path: str | Path) -> Templates:
    settings, arrays = read_hdf5(path, "templates")
    missing, sample_features = arrays.pop("missing"), arrays.pop("sample_features", None)
    calibration = Calibration.from_array(arrays.pop("calibration")) if "calibration" in arrays else None
    return Templates(arrays, missing, settings, sample_features, calibration)


def _alike(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return ours.shape == theirs.shape and bool(np.linalg.norm(ours - theirs) <= DRIFT * np.linalg.norm(theirs))
