"""A scorer at work: checks of what it gives, and the entries that a score file lists."""

from dataclasses import dataclass

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.faces import UNKNOWN, Faces
from baseline.formats.scores import NO_SUBJECT, best_first
from baseline.models.calling import user_code
from baseline.models.identity import Origin
from baseline.scoring.cosine import projection_of
from baseline.scoring.scorer import Fitted, Gallery, Scorer
from baseline.scoring.templates import RESERVED


@dataclass(frozen=True)
class Matcher:
    declared: Scorer
    name: str
    settings: dict[str, str]  # the identity of the scorer, and of any template and similarity function
    origins: list[Origin]  # of the same
    unknown_templates: bool

    @property
    def version(self) -> str | None:
        """Without one, it is fitted anew every time."""
        return getattr(self.declared, "version", None)

    def fit(self, gallery: Gallery) -> Fitted:
        with user_code(f"fitting the scorer {self.name}"):
            given = self.declared.fit(gallery)
            if not isinstance(given, dict) or "subjects" not in given:
                raise BaselineError(f"`fit` of {self.name} must give a dict of arrays, with `subjects` among them")
            fitted = {name: np.asarray(array) for name, array in given.items()}
        for name, array in fitted.items():
            if array.dtype.kind not in "biuf" or not isinstance(name, str) or "/" in name or name in RESERVED:
                raise BaselineError(f"{self.name} fitted {name!r}; it must give arrays of numbers, under plain names")
        ids = fitted["subjects"]
        if ids.dtype.kind not in "iu" or ids.ndim != 1 or not len(ids) or (ids[1:] <= ids[:-1]).any():
            raise BaselineError(f"`subjects` of {self.name} must hold each id once, rising, as numpy.unique gives them")
        return fitted

    def __call__(self, fitted: Fitted, faces: Faces) -> tuple[np.ndarray, np.ndarray]:
        """The subjects, and each face's score for each."""
        subjects = fitted["subjects"]
        scores = np.zeros((0, len(subjects)), np.float32)
        if len(faces):
            with user_code(f"the scorer {self.name}"):
                scores = np.asarray(self.declared.score(fitted, faces))
            if scores.shape != (len(faces), len(subjects)) or not np.isfinite(scores).all():
                raise BaselineError(f"the scorer {self.name} must give finite numbers, probes x templates")
        scores = scores if scores.dtype.kind == "f" else scores.astype(float)
        return (subjects, scores) if self.unknown_templates else (subjects[subjects >= 0], scores[:, subjects >= 0])

    def known_scores(self, gallery: Gallery, faces: Faces) -> np.ndarray:
        """The faces' scores for the known subjects of a gallery."""
        subjects, scores = self(self.fit(gallery), faces)
        return scores[:, subjects >= 0]

    def gives_cosines(self, fitted: Fitted) -> bool:
        """Whether its scores are plain cosines of the extractor's features."""
        gives = getattr(self.declared, "gives_cosines", None)
        return bool(gives and gives(fitted)) and projection_of(fitted) is None


def shortlist(subjects: np.ndarray, similarities: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The best entries, down to -1, which stands for the better of unknown and background."""
    if others := int((subjects < 0).sum()):
        similarities = np.column_stack([similarities[:, :others].max(1), similarities[:, others:]])
        subjects = np.array([UNKNOWN, *subjects[others:]])
    ids, best = best_first(np.broadcast_to(subjects, similarities.shape), similarities, most)
    below = (ids == UNKNOWN).cumsum(1) > (ids == UNKNOWN)
    return np.where(below, NO_SUBJECT, ids), np.where(below, -np.inf, best)
