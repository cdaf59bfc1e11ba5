"""Thresholds for tuned networks. Training shifts their scores, so the stock ones would slow the cascade down."""

from collections.abc import Sequence

import msgspec
import torch
from torch import nn

from baseline.core.config import DetectorConfig
from baseline.detection.mtcnn import Boxes, Mtcnn
from baseline.training.cache import Cache
from baseline.training.mtcnn.mining import PROPOSALS, REFINED


@torch.inference_mode()
def calibrated(
    networks: nn.ModuleDict, config: DetectorConfig, cache: Cache, sample: Sequence[int], effort: float
) -> Mtcnn:
    """A cascade whose P-Net and R-Net hand on `effort` times the usual boxes in the images `sample`.

    O-Net's threshold stays low, since the FROC sweeps it.
    """
    cascade, stock = Mtcnn(config, cache.device, networks, joint=True), config.thresholds
    proposed = [cascade.propose(frames) for frames in cache.batches(sample)]
    first = max(stock[0], _cut(proposed, effort * PROPOSALS * len(sample)))
    passed = [boxes.pick(boxes.scores >= first)[0] for boxes in proposed]
    refined = list(map(cascade.refine, cache.batches(sample), passed))
    second = max(stock[1], _cut(refined, effort * REFINED * len(sample)))
    config = msgspec.structs.replace(config, thresholds=(first, second, stock[2]))
    return Mtcnn(config, cache.device, networks, joint=True)


def _cut(batches: list[Boxes], count: float) -> float:
    """The score that `count` boxes reach, or zero if there are fewer."""
    scores = torch.cat([boxes.scores for boxes in batches]).sort(descending=True).values
    return round(scores[int(count)].item(), 4) if count < len(scores) else 0.0
