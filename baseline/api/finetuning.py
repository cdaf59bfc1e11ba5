"""`baseline finetune`, from the data folder to the model file."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from baseline.api.pipeline import Data, Pipeline
from baseline.core.errors import BaselineError
from baseline.core.guard import check_outputs
from baseline.formats.protocol import ImageSet, Protocol
from baseline.stages.engine import reads
from baseline.stages.process import process
from baseline.store.ledger import note_output
from baseline.store.lists import forgotten_of
from baseline.training import loop
from baseline.training.catalog import detector_trainer
from baseline.training.extractor.trainer import ExtractorTrainer, check_tunable
from baseline.training.loop import Stock, Tuning

log = logging.getLogger(__name__)
CURVES = {"detector": "FROC", "extractor": "DIR"}


def finetune(
    data: Data,
    output: str | Path,
    system: Pipeline | None = None,
    *,
    tune: str = "detector",
    which: str | None = None,
    **settings: Any,
) -> Tuning:
    """Adapts the "detector" or the "extractor" to the labelled set `which`, by default the training set.

    The settings are `seed`, `rounds` and `steps`.
    """
    if tune not in CURVES:
        raise BaselineError(f'tune must be "detector" or "extractor", not {tune!r}')
    system, protocol, output = system or Pipeline(), Protocol(data), Path(output)
    system.experiment.check_edition(protocol.edition)
    if which is None and tune == "detector" and protocol.rules.has_gallery:
        raise BaselineError("the 2024 edition has no training set; name a set with labelled boxes, with -y")
    images = _labelled_set(protocol, which or protocol.rules.training, system.work)
    plot = output.with_name(f"{output.name}-{CURVES[tune]}.pdf")
    experiment = system.experiment.but(data=str(protocol.directory), detects_only=tune == "detector")
    check_outputs([output, plot], [partial(reads, experiment, system.executor)])
    stock, failures = (_detector(system), {}) if tune == "detector" else _extractor(system, protocol, images)
    folder, force = system.work / "finetuning", system.force
    tuning = loop.tune(stock, images, system.config, system.device, folder, output, plot, force=force, **settings)
    note_output(system.work, output, "tuned model", data=str(protocol.directory.resolve()), set=images.name)
    return replace(tuning, failures=failures | tuning.failures)


def _detector(system: Pipeline) -> Stock:
    return Stock(detector_trainer(system.detector.declared), system.config.detector.name, system.detector.settings)


def _extractor(system: Pipeline, protocol: Protocol, images: ImageSet) -> tuple[Stock, dict[str, str]]:
    """It learns from the faces as the detector frames them. Also gives the images that could not be read."""
    extractor = system.extractor
    check_tunable(extractor.declared)
    images.labelled()  # refuses a set without labels before the long work
    call = system.on(protocol, detects_only=True)
    found = process(images, call.experiment, call.work, call.executor)
    trainer = partial(ExtractorTrainer, extractor, found.faces())
    return Stock(trainer, system.config.extractor.name, extractor.settings), found.failures


def _labelled_set(protocol: Protocol, which: str, work: Path) -> ImageSet:
    images = protocol.load(which)
    if forgotten := forgotten_of(images, work=work):
        # Whole frames go, or the faces would be mined as background.
        images = forgotten.without_faces(images)
        images = images.only(np.array([not forgotten.cover(path) for path in images.paths]))
    if images.name == "validation":
        log.warning("A model tuned on the validation set must not be rated on it")
    return images
