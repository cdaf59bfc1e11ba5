"""What the training loop asks of whatever it trains."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from baseline.core.config import Config
from baseline.evaluation.curves import Curve
from baseline.formats.protocol import ImageSet

HELD_OUT = 0.2
NOISE = 0.005  # merits this close are equal
State = Mapping[str, Tensor]


@dataclass(frozen=True)
class Job:
    """What a trainer is told. `scratch` is a file without a name, so no face stays on disk, however the run ends."""

    images: ImageSet
    config: Config
    device: torch.device
    scratch: IO[bytes]
    name: str  # by which the stock model was asked for
    seed: int = 0
    rounds: int | None = None  # None leaves it to the trainer, as for `steps`
    steps: int | None = None  # in each round

    def hold_out(self, count: int) -> tuple[list[int], list[int]]:
        """Shuffles `count` images or subjects, and splits them into those that only judge and those that teach."""
        order = np.random.default_rng(self.seed).permutation(count).tolist()
        split = round(HELD_OUT * count)
        return order[:split], order[split:]


class Candidate(NamedTuple):
    """A model that could be delivered, and how it does on the held-out part."""

    curve: Curve
    weights: State
    settings: Mapping[str, Any] = {}  # what else is needed to build it again, as JSON values


@dataclass(frozen=True)
class Material:
    """What a trainer has read."""

    digest: str  # a checkpoint is resumed only if this is the same
    unit: str  # what is held out: "images" or "subjects"
    trained_on: int
    held_out: int
    failures: dict[str, str] = field(default_factory=dict)  # the cause, by path


class Trainer(ABC):
    """It is made from a Job, and reads its data then. The loop does the rest."""

    role: str  # "detector" or "extractor"
    model: str  # tells the reader of the tuned file what to build
    rounds: int
    steps: int
    material: Material

    @abstractmethod
    def train(self, number: int, rng: np.random.Generator) -> dict[str, float]:
        """One round. Gives the losses to show. `rng` and torch's own generator are seeded anew for every round."""

    @abstractmethod
    def parts(self) -> Mapping[str, Any]:
        """All that training changes, such as networks and optimisers: things with a `state_dict`, by name."""

    @abstractmethod
    def stock(self) -> Candidate:
        """The model as it was given."""

    @abstractmethod
    def weights(self) -> State:
        """As they would be delivered now."""

    @abstractmethod
    def judge(self, weights: State) -> Candidate:
        """The model with these weights. Training must go on as if this had not been called."""

    @abstractmethod
    def merit(self, curve: Curve) -> float:
        """A rate from 0 to 1 by which candidates are compared."""

    def finish(self, weights: State) -> Candidate:
        """What is delivered for the best weights. A costly last choice, such as of a scale, belongs here."""
        return self.judge(weights)
