"""From a sigset to one vector per signature. Nothing here looks at one listed image while working on another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from baseline.challenges.verification.lists import Listed
from baseline.core.errors import BaselineError
from baseline.core.experiment import Experiment
from baseline.core.faces import Faces, main_face
from baseline.core.vectors import Projection, unit_length
from baseline.execution.executor import Executor
from baseline.stages.engine import engine_of
from baseline.stages.process import process_sources
from baseline.store.shards import Source
from baseline.store.work import Work

NO_FACE = -2.0  # below every cosine
NEARLY = 0.05  # of the best detection score


@dataclass
class Features:
    """The feature of each image's main face."""

    experiment: Experiment
    work: Work
    executor: Executor
    supplied: Mapping[Path, Faces]  # the images that need no detector
    vectors: dict[Path, np.ndarray] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    forgotten: set[Path] = field(default_factory=set)  # the images that show a forgotten face
    projection: Projection | None = None

    def fit(self, training: Listed) -> None:
        self._extract(training, "training")
        groups = zip(training.sigset.subjects, training.paths, strict=True)
        rows = {path: subject for subject, paths in groups for path in paths if path in self.vectors}
        subjects = np.unique(list(rows.values()), return_inverse=True)[1] + 1
        extractor = engine_of(self.experiment, self.executor).extractor
        self.projection = extractor.fit(np.stack([self.vectors[path] for path in rows]), subjects)

    def of(self, listed: Listed, name: str) -> np.ndarray:
        """The mean of each signature's faces, at unit length; NaN if it has none."""
        self._extract(listed, name)
        paths = [[path for path in group if path in self.vectors] for group in listed.paths]
        faces = np.stack([self.vectors[path] for group in paths for path in group])
        faces = unit_length(faces) if self.projection is None else self.projection(faces)
        sums = np.zeros((len(paths), faces.shape[1]), np.float32)
        np.add.at(sums, np.repeat(np.arange(len(paths)), [len(group) for group in paths]), faces)
        sums[[not group for group in paths]] = np.nan
        return unit_length(sums)

    def _extract(self, listed: Listed, name: str) -> None:
        for marked in (True, False):  # a batch has either given faces or none
            if paths := [path for path in listed.images if (path in self.supplied) == marked]:
                sources = [Source(path, self.supplied.get(path)) for path in paths]
                title = f"{name} with eyes" if marked else name
                done = process_sources(sources, title, self.experiment, self.work, self.executor)
                self.failures |= done.failures
                for path, faces, cover in zip(paths, done.faces(), done.covers, strict=True):
                    if cover:  # what is left in it is a bystander, or no face
                        self.forgotten.add(path)
                    elif faces.features is not None and len(faces):
                        self.vectors[path] = faces.features[main_face(faces, nearly=NEARLY)].copy()
        if not any(path in self.vectors for path in listed.images):
            raise BaselineError(f"no face was found in any image of {listed.sigset.path}")
