"""Which trainer adapts which model."""

from collections.abc import Callable
from functools import partial
from typing import Any

from baseline.core.errors import BaselineError
from baseline.detection.detector import Detector
from baseline.detection.mtcnn import Mtcnn
from baseline.detection.scrfd.search import Scrfd
from baseline.training.mtcnn.trainer import MtcnnTrainer
from baseline.training.scrfd.trainer import ScrfdTrainer
from baseline.training.trainer import Job, Trainer

DETECTOR_TRAINERS: dict[type, Callable[[Any, Job], Trainer]] = {Mtcnn: MtcnnTrainer, Scrfd: ScrfdTrainer}


def detector_trainer(detector: Detector) -> Callable[[Job], Trainer]:
    """Ours are known by their class. The user's own model brings its trainer, as a method `trainer(job)`."""
    model: Any = None if detector.listed else detector.batched or detector.model
    if type(model) in DETECTOR_TRAINERS:
        return partial(DETECTOR_TRAINERS[type(model)], model)
    if hasattr(model, "trainer"):
        return model.trainer
    raise BaselineError(
        f"the detector {detector.name} cannot be fine-tuned; docs/finetuning.md says which can. Choose with --detector"
    )
