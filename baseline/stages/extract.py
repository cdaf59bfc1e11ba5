"""Stage 2: crop the faces and store their features."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from baseline.core.experiment import Experiment
from baseline.core.faces import BACKGROUND, UNKNOWN, Faces
from baseline.execution.executor import Executor
from baseline.formats.hdf5 import read_hdf5, write_hdf5
from baseline.formats.protocol import ImageSet
from baseline.scoring.labelling import subjects_of
from baseline.stages.process import process
from baseline.stages.results import Results
from baseline.store.processed import Processed
from baseline.store.work import Work

EXPORT = "exported features"


@dataclass(frozen=True)
class Features:
    """One row per detected face. `subjects` holds -1 for unknown and -2 for background, or is None."""

    files: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    landmarks: np.ndarray
    features: np.ndarray  # before any fitted projection
    subjects: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"<Features: {len(self.files)} faces of {self.features.shape[1]} values>"


def extract(
    images: ImageSet, experiment: Experiment, work: Work, executor: Executor, results: Results, export: str = EXPORT
) -> Processed:
    """The features are also exported, if the user has named a file of the kind `export`."""
    found = process(images, experiment, work, executor)
    results.outcome.failures |= found.failures
    if export in results.named:
        features = gather(images, found)
        arrays = {name: array for name, array in vars(features).items() if array is not None}
        with results.output(export, images) as path:
            write_hdf5(path, EXPORT, found.store.settings, arrays | {"files": features.files.tolist()})
    return found


def gather(images: ImageSet, found: Processed) -> Features:
    parts = list(found.faces())
    faces, subjects = Faces.join(parts), None
    if images.labels is not None:
        subjects = np.concatenate(list(map(subjects_of, parts, images.labels.per_image(len(images)))))
        regions = zip(images.ignored.per_image(len(images)), parts, strict=True)
        ignored = np.concatenate([region.cover(part.boxes) for region, part in regions])
        subjects[ignored & (subjects == BACKGROUND)] = UNKNOWN  # it may be a bystander
    features = np.zeros((0, 0), np.float32) if faces.features is None else faces.features
    return Features(np.array(images.files)[faces.image], faces.boxes, faces.scores, faces.landmarks, features, subjects)


def read_export(path: str | Path) -> Features:
    arrays = read_hdf5(path, EXPORT)[1]
    return Features(**arrays | {"files": np.array(arrays["files"], str)})
