"""Stage 2: crop the faces and store their features."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from baseline.core.errors import BaselineError, some
from baseline.core.faces import Faces
from baseline.formats.hdf5 import read_hdf5, write_hdf5
from baseline.formats.protocol import ImageSet
from baseline.stages.enroll import subjects_of
from baseline.stages.experiment import Data, Experiment, Outcome
from baseline.stages.process import Processed
from baseline.stages.system import System


@dataclass(frozen=True)
class Features:
    """One row per detected face. `subjects` holds -1 for unknown and -2 for background, or is None."""

    files: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    landmarks: np.ndarray
    features: np.ndarray  # before any fitted projection
    subjects: np.ndarray | None = None


def extract(
    data: Data,
    system: System | None = None,
    *,
    which: str = "validation",
    output: str | Path | None = None,
    limit: int | None = None,
    subjects: int | None = None,
) -> Outcome:
    """Stores the features of one set in the work folder. `output` exports them as one HDF5 file."""
    experiment = Experiment(data, system, embed=True, limit=limit, subjects=subjects)
    images = experiment.images(which)
    path = experiment.output("exported features", images, output) if output else None
    found = experiment.process(images)
    if path:
        export_features(path, images, found)
    experiment.outcome.files["features"] = found.store.folder
    return experiment.outcome


def load_features(source: Data, system: System | None = None, *, which: str = "validation") -> Features:
    """The features in an exported file, or those of one set of a data folder, which are extracted if need be."""
    if isinstance(source, str | Path) and Path(source).is_file():
        arrays = read_hdf5(source, "exported features")[1]
        return Features(**arrays | {"files": np.array(arrays["files"], str)})
    experiment = Experiment(source, system, embed=True)
    images = experiment.images(which)
    found = experiment.process(images)
    if found.failures:
        raise BaselineError(f"these images could not be processed: {some(found.failures)}")
    return _gather(images, found)


def export_features(path: Path, images: ImageSet, found: Processed) -> None:
    features = _gather(images, found)
    arrays = {name: array for name, array in vars(features).items() if array is not None}
    write_hdf5(path, "exported features", found.store.settings, arrays | {"files": features.files.tolist()})


def _gather(images: ImageSet, found: Processed) -> Features:
    parts = list(found.faces())
    faces, subjects = Faces.join(parts), None
    if images.labels is not None:
        subjects = np.concatenate(list(map(subjects_of, parts, images.labels.per_image(len(images)))))
    features = np.zeros((0, 0), np.float32) if faces.features is None else faces.features
    return Features(np.array(images.files)[faces.image], faces.boxes, faces.scores, faces.landmarks, features, subjects)
