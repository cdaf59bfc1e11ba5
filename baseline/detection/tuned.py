"""The file of a fine-tuned MTCNN: HDF5 with the three networks, their thresholds and their origin."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from baseline.detection.mtcnn import stock_networks
from baseline.formats.hdf5 import read_hdf5, write_hdf5
from baseline.models.checkpoints import load_strictly

log = logging.getLogger(__name__)
KIND = "tuned detector"


@dataclass(frozen=True)
class Tuned:
    networks: nn.ModuleDict
    thresholds: tuple[float, float, float]
    joint: bool  # see Mtcnn
    origin: dict[str, Any]

    def save(self, path: Path) -> None:
        arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in self.networks.state_dict().items()}
        write_hdf5(path, KIND, {"thresholds": self.thresholds, "joint": self.joint, "origin": self.origin}, arrays)


def load_tuned(path: Path) -> Tuned:
    settings, arrays = read_hdf5(path, KIND)
    if not settings["origin"]["improved"]:
        log.warning("%s holds the stock detector, since fine-tuning did not beat it", path)
    networks = stock_networks()
    load_strictly(networks, {name: torch.from_numpy(array) for name, array in arrays.items()}, path)
    return Tuned(networks, tuple(settings["thresholds"]), settings["joint"], settings["origin"])
