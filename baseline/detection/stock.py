"""facenet-pytorch's MTCNN networks with its weights, which its own loader cannot read under recent torch."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

import facenet_pytorch
from facenet_pytorch import MTCNN, ONet, PNet, RNet
from torch import nn

from baseline.models.checkpoints import read_state


def stock_networks() -> nn.ModuleDict:
    networks = nn.ModuleDict({kind.__name__.lower(): kind(pretrained=False) for kind in (PNet, RNet, ONet)})
    for name, network in networks.items():
        network.load_state_dict(read_state(Path(facenet_pytorch.__file__).with_name("data") / f"{name}.pt"))
    return networks


def facenet_cascade(**settings: Any) -> MTCNN:
    """`facenet_pytorch.MTCNN(**settings)`, which has no argument for its networks."""
    ready = stock_networks()
    with patch.multiple(MTCNN.__module__, PNet=lambda: ready.pnet, RNet=lambda: ready.rnet, ONet=lambda: ready.onet):
        return MTCNN(**settings)
