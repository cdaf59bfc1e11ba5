"""A fine-tuned MTCNN, from its file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from baseline.core.errors import BaselineError
from baseline.detection.stock import stock_networks
from baseline.models.checkpoints import load_strictly
from baseline.models.tuned import read_tuned


@dataclass(frozen=True)
class Tuned:
    networks: nn.ModuleDict
    thresholds: tuple[float, float, float]
    joint: bool  # see Mtcnn
    origin: dict[str, Any]


def load_tuned(path: Path) -> Tuned:
    tuned, networks = read_tuned(path, "detector"), stock_networks()
    if tuned.model != "mtcnn":
        raise BaselineError(f"{path} holds a tuned {tuned.model}, not MTCNN")
    load_strictly(networks, tuned.weights, path)
    return Tuned(networks, tuple(tuned.settings["thresholds"]), tuned.settings["joint"], dict(tuned.origin))
