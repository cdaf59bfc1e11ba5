"""facenet-pytorch's MTCNN networks with its weights, which its own loader cannot read under recent torch.

It is imported late, since it brings in torchvision, which the users of other detectors need not wait for.
"""

from pathlib import Path
from typing import Any
from unittest.mock import patch

from torch import nn

from baseline.models.checkpoints import read_state


def stock_networks() -> nn.ModuleDict:
    import facenet_pytorch

    kinds = facenet_pytorch.PNet, facenet_pytorch.RNet, facenet_pytorch.ONet
    networks = nn.ModuleDict({kind.__name__.lower(): kind(pretrained=False) for kind in kinds})
    for name, network in networks.items():
        network.load_state_dict(read_state(Path(facenet_pytorch.__file__).with_name("data") / f"{name}.pt"))
    return networks


def facenet_cascade(**settings: Any) -> Any:
    """`facenet_pytorch.MTCNN(**settings)`, which has no argument for its networks."""
    from facenet_pytorch import MTCNN

    ready = stock_networks()
    with patch.multiple(MTCNN.__module__, PNet=lambda: ready.pnet, RNet=lambda: ready.rnet, ONet=lambda: ready.onet):
        return MTCNN(**settings)
