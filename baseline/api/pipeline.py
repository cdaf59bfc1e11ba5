"""The notebook interface: fit on a training set, then apply to files or arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from baseline.core.devices import halving
from baseline.core.errors import BaselineError, ImageError, some
from baseline.core.faces import UNKNOWN, Faces
from baseline.execution.lanes import in_lanes
from baseline.formats.protocol import ImageSet, Protocol
from baseline.formats.scores import NO_SUBJECT
from baseline.imaging.decoder import decode, each_file
from baseline.imaging.frames import Frames
from baseline.imaging.reader import read_bytes, read_image
from baseline.scoring.templates import Templates, load_templates
from baseline.stages.enroll import enrolled
from baseline.stages.experiment import Data, Experiment
from baseline.stages.score import compare, shortlist
from baseline.stages.shards import analyse
from baseline.stages.system import System
from baseline.store.forgotten import Forgotten

Picture = str | Path | np.ndarray
Pictures = Picture | ImageSet | Iterable[Picture]


@dataclass(frozen=True)
class Prediction:
    """One face. `subject` is the best of `scores`; -1 means that it is most like the unknown or the background."""

    box: tuple[float, ...]
    detection_score: float
    subject: int
    scores: dict[int, float]


class Pipeline(System):
    """Pictures are files, or RGB arrays of bytes. One picture gives one result; several give a list of results."""

    templates: Templates | None = None

    def fit(self, training: ImageSet | Data) -> Self:
        """Enrols a labelled set, or the training set of a data folder. Features are kept in the work folder."""
        images = training if isinstance(training, ImageSet) else Protocol(training).training
        self.check_edition(images.edition)
        experiment = Experiment(images.directory.parent, self, embed=True)
        self.templates, found = enrolled(experiment, experiment.forgotten.without(images))
        if found.failures:
            raise BaselineError(f"the pipeline is fitted, but without these unreadable images: {some(found.failures)}")
        return self

    def load(self, templates: str | Path) -> Self:
        """Takes stored templates instead of fitting. They must come from the same extractor."""
        loaded = load_templates(templates)
        ours, theirs = self.extractor.settings, loaded.settings["extractor"]
        if differing := [key for key in ours if key != "precision" and ours[key] != theirs.get(key)]:
            raise BaselineError(f"{templates} was made by an extractor with another {' and '.join(differing)}")
        self.templates = loaded
        return self

    def detect(self, pictures: Pictures) -> Faces | list[Faces]:
        """The boxes, scores and landmarks of each picture."""
        faces = self._analyse(pictures, embed=False)
        return faces[0] if _is_one(pictures) else faces

    def transform(self, pictures: Pictures) -> Faces | list[Faces]:
        """The same with the extractor's features, before any fitted projection."""
        faces = self._analyse(pictures, embed=True)
        return faces[0] if _is_one(pictures) else faces

    def predict(self, pictures: Pictures) -> list[Prediction] | list[list[Prediction]]:
        """Each picture's faces, most confident first, with the subjects that a score file would list."""
        if self.templates is None:
            raise BaselineError("the pipeline has no templates yet; call fit(protocol.training) first")
        named = [self._name(faces, self.templates) for faces in self._analyse(pictures, embed=True)]
        return named[0] if _is_one(pictures) else named

    def _name(self, faces: Faces, templates: Templates) -> list[Prediction]:
        ids, best = shortlist(templates.subjects, compare(faces, templates, self), self.config.scoring.max_scores)
        predictions = []
        for box, score, subjects, values in zip(faces.boxes, faces.scores, ids, best, strict=True):
            scores = dict(zip(subjects[subjects != NO_SUBJECT].tolist(), values.tolist(), strict=False))
            predictions.append(Prediction(tuple(box.tolist()), float(score), next(iter(scores), UNKNOWN), scores))
        return predictions

    def _analyse(self, pictures: Pictures, embed: bool) -> list[Faces]:
        if self.detector.detector.listed:
            raise BaselineError(f"{self.detector.name} lists the faces of a data set; it cannot search new pictures")
        pictures = pictures.paths if isinstance(pictures, ImageSet) else pictures
        items: list[Picture] = [pictures] if _is_one(pictures) else list(pictures)  # type: ignore[list-item, arg-type]
        batches = [items[start : start + self.batch_size] for start in range(0, len(items), self.batch_size)]

        def work(batch: list[Picture]) -> list[Faces]:
            return analyse(self, self._frames(batch), [None] * len(batch), None, embed).per_image(len(batch))

        done = dict(in_lanes(partial(halving, work), batches, self.device, self.thread_safe(embed)))
        found, forgotten = (faces for number in range(len(batches)) for faces in done[number]), Forgotten.of(self.work)
        return [
            forgotten.cleared(item, faces) if isinstance(item, str | Path) else faces
            for item, faces in zip(items, found, strict=True)
        ]

    def _frames(self, batch: list[Picture]) -> Frames:
        if not all(isinstance(picture, str | Path) for picture in batch):
            arrays = [read_image(picture) if isinstance(picture, str | Path) else picture for picture in batch]
            return Frames.of(arrays, self.device)
        files = each_file(lambda path: read_bytes(str(path)), batch, self.device)
        errors = {at: file for at, file in enumerate(files) if isinstance(file, ImageError)}
        if not errors:
            frames, errors = decode([file for file in files if isinstance(file, bytes)], self.device, self.decoder)
        if errors:
            raise ImageError("; ".join(f"{batch[at]}: {error}" for at, error in errors.items()))
        return frames


def _is_one(pictures: Pictures) -> bool:
    if isinstance(pictures, np.ndarray):
        return pictures.ndim < 4 and pictures.dtype.kind not in "UO"
    return isinstance(pictures, str | Path) or not isinstance(pictures, Iterable | ImageSet)
