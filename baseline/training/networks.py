"""The trainer of any detector that is one network over whole pictures: SCRFD, or the user's own."""

import math
from collections import defaultdict
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from torch import Tensor, nn

from baseline.core.ahead import ahead
from baseline.core.devices import half_precision
from baseline.core.errors import BaselineError
from baseline.detection.pyramid import smallest_face
from baseline.imaging.resizing import antialiased
from baseline.models.trust import vouch_for
from baseline.models.tuned import read_tuned
from baseline.training.detectors import DetectorTrainer
from baseline.training.scenes import Cutter, Scenes, Truth
from baseline.training.trainer import Candidate, Job, State

KEPT_FACE = 40  # pixels of the smallest face in the cache: twice what a network sees of it
WARM_UP = 30  # steps
LONGEST_GRADIENT = 5.0
CUTTING_THREADS = {"cpu": 1, "cuda": 4}


class NetworkTrainer(DetectorTrainer):
    """Calling `network` gives the Faces of Frames, and `network.losses(scenes)` gives its losses by name."""

    rounds = 8
    steps = 300
    rate = 1e-3
    stock_share = 0.0  # of the delivered weights
    rescales = False  # whether `candidate` applies `self.min_face`, which holds for the cache's frames

    def __init__(self, network: nn.Module, job: Job) -> None:
        min_face = job.config.detector.min_face
        # Reducing a frame changes a size in pixels, but not a share.
        self.min_face = min(min_face, KEPT_FACE) if self.rescales else min_face
        super().__init__(job, partial(_reduced, min_face=min_face, kept=max(self.min_face, KEPT_FACE)))
        self.model = self.built_from(job.name)
        self.given = deepcopy(network).to(job.device).eval()
        self.network = deepcopy(self.given).train()
        self.optimizer = torch.optim.Adam(self.parameter_groups(), self.rate, (0.9, 0.99), fused=True)
        self._rates = [group["lr"] for group in self.optimizer.param_groups]
        self._half = half_precision(job.device) if not job.config.exact else None
        self._scaler = torch.GradScaler(job.device.type, enabled=self._half == torch.float16)
        smallest = {number: smallest_face(self.min_face, min(self.cache.size(number))) for number in self.training}
        self._cutter = Cutter(self.cache, dict(zip(self.training, self.truths(), strict=True)), smallest)

    def built_from(self, name: str) -> str:
        """What the tuned file's reader must build: the plug-in, also where a model tuned from it is tuned again."""
        return read_tuned(Path(name)).model if h5py.is_hdf5(name) else vouch_for(name)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [weight for weight in self.network.parameters() if weight.requires_grad]}]

    def truths(self) -> list[Truth]:
        """For each training image."""
        boxes = [self.cache.labels([number]).boxes for number in self.training]
        ignored = [self.cache.ignored([number]).boxes for number in self.training]
        return [Truth(one, np.full((len(one), 5, 2), np.nan), other) for one, other in zip(boxes, ignored, strict=True)]

    def losses(self, scenes: Scenes) -> dict[str, Tensor]:
        return self.network.losses(scenes)  # type: ignore[operator]

    def candidate(self, network: nn.Module) -> Candidate:
        with torch.inference_mode():
            return Candidate(self.curve(network), network.state_dict())

    def train(self, number: int, rng: np.random.Generator) -> dict[str, float]:
        device, totals = self.job.device, defaultdict[str, Any](float)
        for step, scenes in enumerate(ahead(self._cutter, rng.spawn(self.steps), CUTTING_THREADS[device.type])):
            with torch.autocast(device.type, self._half, enabled=self._half is not None):
                losses = self.losses(scenes.to(device))
            self._step(torch.stack(list(losses.values())).sum(), number * self.steps + step)
            for name, loss in losses.items():
                totals[name] += loss.detach()
        means = {name: float(total) / self.steps for name, total in totals.items()}
        if not math.isfinite(sum(means.values())):
            raise BaselineError(f"training {self.job.name} diverged in round {number + 1}: its losses are {means}")
        return means

    def parts(self) -> dict[str, Any]:
        return {"network": self.network, "optimizer": self.optimizer, "scaler": self._scaler}

    def stock(self) -> Candidate:
        return self.candidate(self.given)

    def weights(self) -> State:
        stock = self.given.state_dict()
        return {
            name: value.lerp(stock[name], self.stock_share) if value.is_floating_point() else value
            for name, value in self.network.state_dict().items()
        }

    def judge(self, weights: State) -> Candidate:
        return self.candidate(self.with_weights(weights))

    def with_weights(self, weights: State) -> nn.Module:
        network = deepcopy(self.given)
        network.load_state_dict(weights)
        return network

    def _step(self, loss: Tensor, step: int) -> None:
        share = min((step + 1) / WARM_UP, 1) * (1 + math.cos(math.pi * step / (self.rounds * self.steps))) / 2
        for group, rate in zip(self.optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * share
        self.optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.network.parameters(), LONGEST_GRADIENT)
        self._scaler.step(self.optimizer)
        self._scaler.update()


def _reduced(pixels: np.ndarray, min_face: float, kept: float) -> tuple[np.ndarray, float]:
    factor = max(smallest_face(min_face, min(pixels.shape[:2])) / kept, 1)
    height, width = (max(round(side / factor), 1) for side in pixels.shape[:2])
    return antialiased(torch.from_numpy(pixels), height, width)[..., :3].numpy(), factor
