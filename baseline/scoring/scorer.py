"""What a scorer is, and what it is fitted on."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from baseline.core.faces import UNKNOWN, Faces
from baseline.core.vectors import Projection

Fitted = Mapping[str, np.ndarray]
BLOCK = 10_000  # faces


@dataclass(frozen=True)
class LabelledFaces(Faces):
    subjects: np.ndarray = field(kw_only=True)  # N: -1 is an unknown face and -2 background


@dataclass
class Gallery:
    """The faces to fit on, a row each. They are read on first use; `per_image` gives them without holding them all."""

    per_image: Callable[[], Iterable[LabelledFaces]]
    # The extractor's own fitted step, if it has one: from features and subjects.
    fit_projection: Callable[[np.ndarray, np.ndarray], Projection] | None = None
    # The same from blocks of them, if it need not hold them all.
    fit_in_blocks: Callable[[Iterable[tuple[np.ndarray, np.ndarray]]], Projection] | None = None

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Features and subjects, of about BLOCK faces at a time."""
        parts, count = list[tuple[np.ndarray, np.ndarray]](), 0
        for faces in self.per_image():
            if count >= BLOCK:
                yield _joined(parts)
                parts, count = [], 0
            parts.append((np.asarray(faces.features), faces.subjects))
            count += len(faces)
        yield _joined(parts)

    @cached_property
    def projection(self) -> Projection | None:
        """The extractor's own step, fitted on all the faces."""
        if self.fit_in_blocks:
            return self.fit_in_blocks(self.blocks())
        return self.fit_projection(self.features, self.subjects) if self.fit_projection else None

    @cached_property
    def faces(self) -> LabelledFaces:
        return LabelledFaces.join(list(self.per_image()))

    @property
    def features(self) -> np.ndarray:
        return np.asarray(self.faces.features)

    @property
    def lengths(self) -> np.ndarray:
        return np.asarray(self.faces.lengths)

    @property
    def subjects(self) -> np.ndarray:
        return self.faces.subjects

    @property
    def scores(self) -> np.ndarray:
        return self.faces.scores

    @property
    def boxes(self) -> np.ndarray:
        return self.faces.boxes


class Scorer(Protocol):
    """It keeps nothing between the two calls, since `score` may run in a later process."""

    def fit(self, gallery: Gallery) -> Mapping[str, Any]:
        """Plain arrays by name. `subjects` is among them: the rising ids that the columns of `score` stand for."""

    def score(self, fitted: Fitted, faces: Faces) -> np.ndarray:
        """Faces x subjects; higher is more alike. A face's row must not depend on the other faces."""


def people_among(owners: np.ndarray) -> int:
    """Each unknown face counts as a person."""
    return len(np.unique(owners[owners >= 0])) + int((owners == UNKNOWN).sum())


def _joined(parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    features, subjects = map(np.concatenate, zip(*parts, strict=True))
    return features, subjects
