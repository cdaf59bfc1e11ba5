"""`baseline finetune`, from the data folder to the model file."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from baseline.api.pipeline import Data, Pipeline
from baseline.core.errors import BaselineError
from baseline.core.files import check_outputs
from baseline.formats.protocol import ImageSet, Protocol
from baseline.store.ledger import note_output
from baseline.store.lists import forgotten_in
from baseline.training.catalog import detector_trainer
from baseline.training.loop import Stock, Tuning, tune

log = logging.getLogger(__name__)


def finetune(
    data: Data, output: str | Path, system: Pipeline | None = None, *, which: str | None = None, **settings: Any
) -> Tuning:
    """Trains on the labelled set `which`, by default the training set. The settings are `seed`, `rounds`, `steps`."""
    system, protocol, output = system or Pipeline(), Protocol(data), Path(output)
    system.experiment.check_edition(protocol.edition)
    images, plot = _labelled_set(protocol, which, system.work), output.with_name(f"{output.name}-FROC.pdf")
    check_outputs([output, plot], [protocol.reads])
    finder = system.detector
    stock = Stock(detector_trainer(finder.declared), system.config.detector.name, finder.settings)
    folder = system.work / "finetuning"
    tuning = tune(stock, images, system.config, system.device, folder, output, plot, force=system.force, **settings)
    note_output(system.work, output, "tuned model", data=str(protocol.directory.resolve()), set=images.name)
    return tuning


def _labelled_set(protocol: Protocol, which: str | None, work: Path) -> ImageSet:
    if which is None and protocol.rules.has_gallery:
        raise BaselineError("the 2024 edition has no training set; name a set with labelled boxes, with -y")
    images = protocol.load(which or "training")
    if forgotten := forgotten_in(
        images.directory, work=work
    ):  # whole frames, or the faces would be mined as background
        images = forgotten.without_faces(images)
        images = images.only(np.array([not forgotten.cover(path) for path in images.paths]))
    if images.name == "validation":
        log.warning("A model tuned on the validation set must not be rated on it")
    return images
