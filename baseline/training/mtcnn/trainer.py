"""MTCNN in the training loop. Each round takes fresh frames, and mines them with the cascade as it then is."""

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from torch import nn

from baseline.core.faces import Faces
from baseline.core.progress import progress
from baseline.detection.mtcnn import Mtcnn
from baseline.training.detectors import DetectorTrainer
from baseline.training.framing import learn_framing
from baseline.training.mtcnn.mining import mine
from baseline.training.mtcnn.student import Student
from baseline.training.mtcnn.thresholds import calibrated
from baseline.training.trainer import NOISE, Candidate, Job, State

SMALLEST_FACE = 40  # pixels after reduction; O-Net looks at 48
SAMPLE = 16  # images that boxes are counted on


class MtcnnTrainer(DetectorTrainer):
    model = "mtcnn"
    rounds = 14
    steps = 130  # of O-Net; the cheaper networks take three times as many

    def __init__(self, stock: Mtcnn, job: Job) -> None:
        super().__init__(job, partial(_reduced, min_face=stock.config.min_face))
        self._stock = stock
        numbers = progress("stock detector", len(self.training), iterable=self.training)
        self._found = dict(zip(self.training, self.cache.detect(stock, numbers), strict=True))
        self._framing = learn_framing(self.cache.labels(self.training), Faces.join(list(self._found.values())), 0.7)
        self._students = {
            name: Student(name, network, self.rounds, self.steps, job.device)
            for name, network in stock.networks.items()
        }
        averaged = nn.ModuleDict({name: student.averaged for name, student in self._students.items()})
        self._miner = Mtcnn(stock.config, job.device, averaged)

    def train(self, number: int, rng: np.random.Generator) -> dict[str, float]:
        group = self.groups[number]
        windows = mine(self._miner, self.cache, group, [self._found[image] for image in group], self._framing, rng)
        frames = self.cache.frames(group)
        return {
            f"{name} loss": student.train(frames, windows[name], number, rng)
            for name, student in self._students.items()
        }

    def parts(self) -> dict[str, Any]:
        kinds = "network", "averaged", "optimizer"
        return {f"{name} {kind}": getattr(student, kind) for name, student in self._students.items() for kind in kinds}

    def stock(self) -> Candidate:
        return self._candidate(self._stock)

    def weights(self) -> State:
        return nn.ModuleDict({name: student.tuned() for name, student in self._students.items()}).state_dict()

    def judge(self, weights: State, effort: float = 1) -> Candidate:
        networks = deepcopy(self._stock.networks)
        networks.load_state_dict(weights)
        return self._candidate(calibrated(networks, self._stock.config, self.cache, self.held_out[:SAMPLE], effort))

    def finish(self, weights: State) -> Candidate:
        """More effort only where it clearly pays."""
        usual, thorough = self.judge(weights), self.judge(weights, effort=2)
        return thorough if self.merit(thorough.curve) > self.merit(usual.curve) + NOISE else usual

    def _candidate(self, cascade: Mtcnn) -> Candidate:
        settings = {"thresholds": cascade.config.thresholds, "joint": cascade.joint}
        return Candidate(self.curve(cascade), cascade.networks.state_dict(), settings)


def _reduced(pixels: np.ndarray, min_face: float) -> tuple[np.ndarray, float]:
    """Picks single pixels: the cascade does not average either, so it sees the same noise at every scale."""
    step = max(min_face * min(pixels.shape[:2]) / SMALLEST_FACE, 1) if min_face < 1 else 1
    rows, columns = (np.arange(step / 2, size, step).astype(int) for size in pixels.shape[:2])
    return pixels[rows][:, columns, :3], step
