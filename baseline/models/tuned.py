"""The file of any fine-tuned model: HDF5 with its weights, what they are for, and where they came from."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from baseline.core.errors import BaselineError
from baseline.formats.hdf5 import read_hdf5, read_kind, write_hdf5

log = logging.getLogger(__name__)
ROLES = {"tuned detector": "detector", "tuned extractor": "extractor"}  # by the file's kind


@dataclass(frozen=True)
class TunedModel:
    role: str  # "detector" or "extractor"
    model: str  # what to build, such as "mtcnn"
    weights: Mapping[str, Tensor]  # their names hold no "/"
    settings: Mapping[str, Any]  # the model's own, such as thresholds
    origin: Mapping[str, Any]

    def save(self, path: Path) -> None:
        arrays = {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in self.weights.items()}
        write_hdf5(path, f"tuned {self.role}", {**self.settings, "model": self.model, "origin": self.origin}, arrays)


def read_tuned(path: Path, role: str | None = None) -> TunedModel:
    """With `role`, a file that holds another is refused."""
    kind = read_kind(path, "tuned model")
    if kind not in ROLES:
        raise BaselineError(f"{path} is not a model from `baseline finetune`")
    if role not in (None, ROLES[kind]):
        raise BaselineError(f"{path} holds a {kind}; name it with --{ROLES[kind]}")
    settings, arrays = read_hdf5(path, kind)
    model, origin = settings.pop("model", "mtcnn"), settings.pop("origin")  # release 0.1.0 tuned nothing else
    if not origin["improved"]:
        log.warning("%s holds the stock %s, since fine-tuning did not beat it", path, ROLES[kind])
    weights = {name: torch.as_tensor(array) for name, array in arrays.items()}
    return TunedModel(ROLES[kind], model, weights, settings, origin)
