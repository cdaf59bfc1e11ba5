"""SCRFD in the training loop. Labels say where faces are; the stock network says how to frame and mark them."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from torch import Tensor

from baseline.core.faces import Faces, Labels
from baseline.core.progress import progress
from baseline.detection.framing import framed
from baseline.detection.scrfd.network import Network
from baseline.detection.scrfd.search import Scrfd
from baseline.detection.scrfd.tuned import stored
from baseline.training.framing import learn_framing, matches
from baseline.training.networks import NetworkTrainer
from baseline.training.scenes import Scenes, Truth
from baseline.training.scrfd.loss import losses
from baseline.training.trainer import NOISE, Candidate, Job, State

SURE = 0.5  # from this score on, the stock network's box and landmarks are trusted, and may be a face without a label
FACE_PIXELS = (14, 20)  # the scales that are tried beside the stock one


class ScrfdTrainer(NetworkTrainer):
    rate = 2e-3  # as a share of each weight's usual size
    stock_share = 0.25  # gives back most of what clean pictures lose
    rescales = True

    def __init__(self, stock: Scrfd, job: Job) -> None:
        self._stock = stock
        super().__init__(stock.network, job)

    def built_from(self, name: str) -> str:
        return "scrfd"

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Batch normalisation is folded into the weights, whose sizes therefore differ widely between layers."""
        return [
            {"params": [weight], "lr": self.rate * weight.detach().square().mean().sqrt().item()}
            for weight in self.network.parameters()
        ]

    def truths(self) -> list[Truth]:
        numbers = progress("stock detector", len(self.training), iterable=self.training)
        found = self.cache.detect(replace(self._stock, min_face=self.min_face), numbers)
        framing = learn_framing(self.cache.labels(self.training), Faces.join(found), 0)
        return [
            _as_stock_sees(truth, self.cache.labels([number]), faces[faces.scores > SURE], framing)
            for number, truth, faces in zip(self.training, super().truths(), found, strict=True)
        ]

    def losses(self, scenes: Scenes) -> dict[str, Tensor]:
        return losses(cast(Network, self.network), scenes)

    def candidate(self, network: Any, face_pixels: float | None = None) -> Candidate:
        scrfd = Scrfd(network, self.min_face, self._stock.threshold, face_pixels or self._stock.face_pixels)
        return Candidate(self.curve(scrfd), *stored(scrfd))

    def finish(self, weights: State) -> Candidate:
        """Another scale only where it clearly pays, since it also holds for pictures unlike these."""
        network = self.with_weights(weights)
        usual = self.candidate(network)
        other = max((self.candidate(network, pixels) for pixels in FACE_PIXELS), key=lambda one: self.merit(one.curve))
        return other if self.merit(other.curve) > self.merit(usual.curve) + 3 * NOISE else usual


def _as_stock_sees(truth: Truth, labels: Labels, sure: Faces, framing: np.ndarray) -> Truth:
    boxes, landmarks = framed(truth.boxes, framing), truth.landmarks.copy()
    face, row = matches(labels, Faces.join([sure]))
    boxes[face], landmarks[face] = sure.boxes[row], sure.landmarks[row]
    return Truth(boxes, landmarks, np.vstack([truth.doubtful, np.delete(sure.boxes, row, 0)]))
