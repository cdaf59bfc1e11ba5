"""What users hold: an experiment's settings, where it works, and any templates that it was fitted with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from baseline.api.pictures import Picture, Pictures, analyse, is_one
from baseline.api.viewing import crops_of
from baseline.core.config import Config
from baseline.core.errors import BaselineError, some
from baseline.core.experiment import Experiment, describe
from baseline.core.faces import Faces
from baseline.detection.detector import Finder
from baseline.execution.choice import choose_executor
from baseline.execution.executor import Executor
from baseline.extraction.embedder import Embedder
from baseline.formats.protocol import ImageSet, Protocol
from baseline.formats.scores import NO_SUBJECT
from baseline.models.plugins import name_of
from baseline.scoring.matcher import shortlist
from baseline.scoring.naming import FALSE_RATE, Namer, Threshold, check_rule, choose_threshold
from baseline.scoring.templates import Templates, load_templates
from baseline.stages.engine import Engine, engine_of, identified, reads
from baseline.stages.enroll import enroll
from baseline.stages.gallery import enroll_people
from baseline.stages.results import Results
from baseline.store.forgotten import Forgotten
from baseline.store.lists import forgotten_in
from baseline.store.shards import Store
from baseline.store.work import Work

Data = str | Path | Protocol


class Call(NamedTuple):
    """What every stage takes after its image sets."""

    experiment: Experiment
    work: Work
    executor: Executor
    results: Results


@dataclass(frozen=True)
class Prediction:
    """One face. `subject` is the best of `scores` if that reaches the threshold, and -1 for a stranger."""

    box: tuple[float, ...]
    detection_score: float
    subject: int
    scores: dict[int, float]
    name: str | None = None  # of the subject, if the gallery has names


class Pipeline:
    """A config, with any of its values replaced by `options`: the commands' options, such as `extractor="lbphs"`.

    A model is a name, a file, `file.py:name` or an object, and loads on first use. The work is done on one `device`,
    or through Dask: on several `gpus`, on `parallel` CPU workers, on the cluster of `client` (a `distributed.Client`
    or a scheduler's address), or else on the config's job queue. `close` ends what it started.

    `predict` names a face from the score `threshold`, or else from the one that `false_rate` of strangers reach.
    Pictures are files, or RGB arrays of bytes. One picture gives one result; several give a list of results.
    """

    def __init__(
        self,
        config: str | Path = "default",
        *,
        work: str | Path = "work",
        force: bool = False,
        device: str | int | torch.device | None = None,
        gpus: Sequence[int] = (),
        parallel: int | None = None,
        client: Any = None,
        false_rate: float = FALSE_RATE,
        threshold: float | None = None,
        **options: Any,
    ) -> None:
        check_rule(false_rate, threshold)
        self.false_rate, self.threshold = false_rate, threshold
        self.experiment, self.work, self.force = describe(config, **options), Path(work), force
        self.executor = choose_executor(self.work, self.config.cluster, device, gpus, parallel, client)
        self.templates: Templates | None = None
        self._cleared = Forgotten()  # the list that the templates' images were last checked against

    def __repr__(self) -> str:
        models = ", ".join(name_of(self.experiment.option(part)) for part in ("detector", "extractor", "scorer"))
        return f"<Pipeline {self.experiment.config_name}: {models}{', fitted' if self.templates else ''}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.executor.close()

    @property
    def config(self) -> Config:
        return self.experiment.config

    @property
    def device(self) -> torch.device:
        """Of this process."""
        return self.executor.device

    @property
    def engine(self) -> Engine:
        return engine_of(self.experiment, self.executor)

    @property
    def detector(self) -> Finder:
        return self.engine.detector

    @property
    def extractor(self) -> Embedder:
        return self.engine.extractor

    def stores(self) -> list[Store]:
        """Where its detections and its features are kept."""
        return Work(self.work, Forgotten()).stores(identified(self.experiment, self.executor))

    def reads(self, path: Path) -> bool:
        """Whether an existing file is among its settings, code or weights."""
        return reads(self.experiment, self.executor, path)

    def on(
        self,
        data: Data,
        named: Mapping[str, Any] = {},
        results: str | Path = "results",
        name: str | None = None,
        **changes: Any,
    ) -> Call:
        """Sets up one call on a data folder. `named` holds the outputs that the user named, by kind."""
        protocol = Protocol(data)
        experiment = self.experiment.but(data=str(protocol.directory), **changes)
        experiment.check_edition(protocol.edition)
        work = Work.open(self.work, protocol.directory, self.force)
        return Call(experiment, work, self.executor, Results(experiment, work, self.executor, results, named, name))

    def fit(self, training: ImageSet | Data) -> Self:
        """Enrols a labelled set, the training set of a data folder, or a folder of named people.

        That folder has a subfolder or a picture for each person. Features are kept in the work folder.
        """
        if failures := self.enroll(training):
            raise BaselineError(f"the pipeline is fitted, but without these unreadable images: {some(failures)}")
        return self

    def enroll(self, training: ImageSet | Data) -> dict[str, str]:
        """As `fit`, but gives the unreadable images with their causes."""
        source = training if isinstance(training, ImageSet) else Protocol(training)
        call = self.on(source.data if isinstance(source, ImageSet) else source)
        calibrated = self.threshold is None
        if isinstance(source, Protocol) and not source.edition:
            self.templates = enroll_people(source.directory, *call, calibrated)
        else:
            images = source if isinstance(source, ImageSet) else source.training
            self.templates = enroll(call.work.forgotten_of(images).without(images), *call, calibrated)
        return call.results.outcome.failures

    def load(self, templates: str | Path) -> Self:
        """Takes stored templates instead of fitting. They must come from the same extractor and scorer."""
        loaded = load_templates(templates)
        loaded.check_origin(templates, self.extractor.settings, self.extractor.sample_features, self.engine.scorer.name)
        self.templates = loaded
        return self

    def detect(self, pictures: Pictures) -> Faces | list[Faces]:
        """The boxes, scores and landmarks of each picture."""
        faces = self._analyse(pictures, self.experiment.but(detects_only=True))
        return faces[0] if is_one(pictures) else faces

    def transform(self, pictures: Pictures) -> Faces | list[Faces]:
        """The same with the extractor's features, before any fitted projection."""
        faces = self._analyse(pictures, self.experiment)
        return faces[0] if is_one(pictures) else faces

    def crops(self, picture: Picture) -> np.ndarray:
        """What the extractor gets for each face of one picture, before its pixels are scaled: N x H x W x 3, in RGB."""
        if not isinstance(faces := self.detect(picture), Faces):
            raise BaselineError("crops takes one picture at a time")
        return crops_of(picture, faces, self.extractor)

    def predict(self, pictures: Pictures) -> list[Prediction] | list[list[Prediction]]:
        """Each picture's faces, most confident first, with the subjects that a score file would list."""
        namer = self.namer()
        named = [self._name(faces, namer) for faces in self._analyse(pictures, self.experiment)]
        return named[0] if is_one(pictures) else named

    def namer(self) -> Namer:
        """The rule by which faces are named, with its threshold."""
        templates, scorer = self.usable_templates(), self.engine.scorer
        if self.threshold is None:
            threshold = choose_threshold(templates, scorer, self.extractor.declared.strangers, self.false_rate)
        else:
            threshold = Threshold(self.threshold, "as given")
        return Namer(scorer, templates, threshold, self.detector.declared.confident)

    def usable_templates(self, *scored: Path) -> Templates:
        """Refuses those of a face that has been forgotten since, in their own data folder or in one that is scored."""
        if (templates := self.templates) is None:
            raise BaselineError("the pipeline has no templates yet; call fit(protocol.training) first")
        folders = [Path(templates.data), *scored] if templates.data else [*scored]
        forgotten = forgotten_in(*folders, work=self.work)
        ids = {subject for folder in folders for subject in forgotten.ids_in(folder)}
        if gone := sorted(ids.intersection(templates.subjects.tolist())):
            raise BaselineError(f"these templates hold the forgotten subject {some(gone)}; fit the pipeline again")
        if forgotten != self._cleared and templates.images and forgotten.lies_in(templates.images):
            raise BaselineError("these templates hold faces that were forgotten since; fit the pipeline again")
        self._cleared = forgotten
        return templates

    def _analyse(self, pictures: Pictures, experiment: Experiment) -> list[Faces]:
        return analyse(pictures, experiment, self.work, self.executor.local)

    def _name(self, faces: Faces, namer: Namer) -> list[Prediction]:
        columns, scores = namer.scorer(namer.templates.fitted, faces)
        ids, best = shortlist(columns, scores, self.config.scoring.max_scores)
        subjects, predictions = namer.decide(faces, columns, scores)[0].tolist(), []
        for at, subject in enumerate(subjects):
            ranking = dict(zip(ids[at][ids[at] != NO_SUBJECT].tolist(), best[at].tolist(), strict=False))
            box, name = tuple(faces.boxes[at].tolist()), namer.names.get(subject)
            predictions.append(Prediction(box, float(faces.scores[at]), subject, ranking, name))
        return predictions
