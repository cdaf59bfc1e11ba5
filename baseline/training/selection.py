"""Judging detectors on the held-out images."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import torch
from torch import nn

from baseline.core.config import DetectorConfig
from baseline.core.faces import Faces
from baseline.detection.mtcnn import Boxes, Mtcnn
from baseline.evaluation.curves import Curve, count_events
from baseline.evaluation.matching import detection_events
from baseline.formats.scores import Scores
from baseline.training.cache import Cache
from baseline.training.mining import PROPOSALS, REFINED

# False alarms per image. The upper ones still tell detectors apart where unlabelled faces count as false.
RATES = (0, 0.1, 0.25, 0.5, 1, 2, 4, 8)
NOISE = 0.005  # merits this close are equal
SAMPLE = 16  # images that boxes are counted on
Thresholds = tuple[float, float, float]


def merit(curve: Curve) -> float:
    return float(np.mean([curve.at(rate * curve.images).rate for rate in RATES]))


@dataclass(frozen=True)
class HeldOut:
    cache: Cache
    numbers: Sequence[int]
    config: DetectorConfig

    def curve(self, label: str, cascade: Mtcnn) -> Curve:
        faces = Faces.join(self.cache.detect(cascade, self.numbers))
        rows, edition = Scores.of(faces.best(self.config.max_faces)), self.cache.images.edition
        events = detection_events(self.cache.labels(self.numbers), rows, edition)
        counts = count_events(events.scores, events.correct)
        return Curve(label, "detection", edition, len(self.numbers), len(events.counted), *counts)

    @torch.inference_mode()
    def calibrated(self, networks: nn.ModuleDict, efforts: Sequence[float] = (1,)) -> list[Mtcnn]:
        """For each effort, with the thresholds at which P-Net and R-Net hand on that many times the usual boxes.

        Training shifts their scores, so the stock thresholds would make the cascade several times slower.
        O-Net's stays low, since the FROC sweeps it.
        """
        sample, stock = self.numbers[:SAMPLE], self.config.thresholds
        cascade, options = self._cascade(networks, stock), []
        proposed = [cascade.propose(frames) for frames in self.cache.batches(sample)]
        for effort in efforts:
            first = max(stock[0], _cut(proposed, effort * PROPOSALS * len(sample)))
            passed = [boxes.pick(boxes.scores >= first)[0] for boxes in proposed]
            refined = list(map(cascade.refine, self.cache.batches(sample), passed))
            second = max(stock[1], _cut(refined, effort * REFINED * len(sample)))
            options.append(self._cascade(networks, (first, second, stock[2])))
        return options

    def choose(self, networks: nn.ModuleDict) -> tuple[Mtcnn, Curve]:
        """More effort only where it clearly pays."""
        options = self.calibrated(networks, (1, 2))
        curves = [self.curve("tuned", cascade) for cascade in options]
        best = int(merit(curves[1]) > merit(curves[0]) + NOISE)
        return options[best], curves[best]

    def _cascade(self, networks: nn.ModuleDict, thresholds: Thresholds) -> Mtcnn:
        return Mtcnn(
            msgspec.structs.replace(self.config, thresholds=thresholds), self.cache.device, networks, joint=True
        )


def _cut(batches: list[Boxes], count: float) -> float:
    """The score that `count` boxes reach, or zero if there are fewer."""
    scores = torch.cat([boxes.scores for boxes in batches]).sort(descending=True).values
    return round(scores[int(count)].item(), 4) if count < len(scores) else 0.0
