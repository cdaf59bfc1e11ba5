"""An experiment's models, loaded on one device."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from baseline import __version__
from baseline.core.devices import describe, images_per_batch
from baseline.core.experiment import PARTS, UNIDENTIFIED, Experiment
from baseline.core.faces import Faces
from baseline.core.files import digest
from baseline.core.guard import is_among
from baseline.detection.catalog import load_detector
from baseline.detection.detector import Finder
from baseline.detection.trial import try_on_faces
from baseline.execution.executor import Executor, Profile, Setup
from baseline.extraction.catalog import load_extractor
from baseline.extraction.embedder import Embedder
from baseline.formats.protocol import Protocol
from baseline.imaging.decoder import choose_decoder
from baseline.imaging.frames import Frames
from baseline.models.plugins import Request
from baseline.scoring.catalog import load_scorer
from baseline.scoring.matcher import Matcher


class Engine:
    """Each model loads on first use."""

    def __init__(self, experiment: Experiment, device: torch.device) -> None:
        self.experiment, self.device = experiment, device
        self.batch_size = experiment.config.compute.images or images_per_batch(device)
        self.decoder = choose_decoder(device, experiment.config.exact)
        self.request = Request(experiment.config, device, own_thresholds=experiment.own_thresholds)

    @cached_property
    def detector(self) -> Finder:
        finder = load_detector(self.experiment.option("detector"), self.request)
        if not finder.origin.is_builtin and not finder.declared.listed:
            try_on_faces(finder)
        return finder

    @cached_property
    def extractor(self) -> Embedder:
        return load_extractor(self.experiment.option("extractor"), self.request)

    @cached_property
    def scorer(self) -> Matcher:
        wanted, template, similarity = map(self.experiment.option, ("scorer", "template", "similarity"))
        return load_scorer(wanted, self.request, template, similarity)

    @cached_property
    def profile(self) -> Profile:
        models: dict[str, Finder | Embedder] = {} if self.experiment.detects_only else {"extractor": self.extractor}
        models["detector"] = self.detector
        portable: dict[str, Any] = {"uccs-baseline": __version__, "exact": self.experiment.config.exact}
        for part, model in models.items():
            portable |= {f"{part} version": model.declared.version, f"{part} code": model.origin.code}
        return Profile(
            settings={"decoder": self.decoder} | {part: model.settings for part, model in models.items()},
            portable=portable,
            device=self.device.type,
            hardware=describe(self.device),
            cores=torch.get_num_threads(),
            batch_size=self.batch_size,
            thread_safe=all(model.declared.thread_safe for model in models.values()),
        )

    def analyse(self, frames: Frames, known: Sequence[Faces | None], given: Faces | None = None) -> Faces:
        """The faces of a batch, with their features. `known` holds the detections that need no redoing."""
        parts = [faces for faces in known if faces is not None]
        if len(parts) < len(frames):
            found = self.detector(frames, given).per_image(len(frames))
            parts = [new if old is None else old for new, old in zip(found, known, strict=True)]
        faces = Faces.join(parts)
        return faces if self.experiment.detects_only else self.extractor.with_features(frames, faces)


def setup_of(experiment: Experiment) -> Setup[Engine]:
    """Experiments that differ only in their data share an engine."""
    kept = ("config", "own_thresholds", "detects_only", "objects")
    models = Experiment(**{name: getattr(experiment, name) for name in kept})
    objects = {part: id(model) for part, model in experiment.objects.items()}
    return Setup(digest(models.record(), models.detects_only, objects), partial(Engine, models))


def engine_of(experiment: Experiment, executor: Executor) -> Engine:
    """This process's own."""
    return executor.state(setup_of(experiment))


def identified(experiment: Experiment, executor: Executor) -> Experiment:
    """With what each part turns out to be where the work is done. A faulty model fails here, before any work."""
    profile = executor.profile(setup_of(experiment))
    identities = dict(profile.settings)
    if not experiment.detects_only:
        engine = engine_of(experiment, executor)
        identities |= engine.scorer.settings
        if "extractor" in experiment.objects and engine.extractor.declared.fit:  # a version does not cover its `fit`
            identities["scorer"] = UNIDENTIFIED
    if executor.local is executor:
        return experiment.but(**identities, device=str(executor.device), hardware=profile.hardware)
    return experiment.but(**identities, device=profile.device, hardware=f"workers with {profile.hardware}")


def reads(experiment: Experiment, executor: Executor, path: Path) -> bool:
    """Whether an existing file is among the experiment's data, settings, code or weights."""
    named = [experiment.config_file, *map(experiment.option, (*PARTS, "weights"))]
    if is_among(path, (name for name in named if isinstance(name, str))):
        return True
    if experiment.data and Protocol(experiment.data).reads(path):
        return True
    engine = engine_of(experiment, executor)
    origins = [engine.detector.origin]
    if not experiment.detects_only:
        origins += [engine.extractor.origin, *engine.scorer.origins]
    return is_among(path, (file for origin in origins for file in origin.files))
