"""MTCNN's three networks, with the weights that come with facenet-pytorch.

Importing that package takes a second, for torchvision, and its own loader cannot read its weights under recent torch.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from baseline.models.checkpoints import read_state


class Network(nn.Module):
    """Gives box offsets, then any landmarks, then the two classes. The layers have facenet-pytorch's names.

    A convolution is its channels, its side, and that of any pooling after it. `dense` is inputs and outputs.
    """

    def __init__(self, convolutions: list[tuple[int, ...]], dense: tuple[int, int] | None, heads: list[int]) -> None:
        super().__init__()
        self.pools, self.is_dense, width = [pool for *_, pool in convolutions], dense is not None, 3
        for number, (channels, side, _) in enumerate(convolutions, 1):
            self.add_module(f"conv{number}", nn.Conv2d(width, channels, side))
            self.add_module(f"prelu{number}", nn.PReLU(width := channels))
        if dense:
            self.add_module(f"dense{(number := number + 1)}", nn.Linear(*dense))
            self.add_module(f"prelu{number}", nn.PReLU(width := dense[1]))
        for head, size in enumerate(heads, 1):
            layer = nn.Linear(width, size) if dense else nn.Conv2d(width, size, 1)
            self.add_module(f"{'dense' if dense else 'conv'}{number + 1}_{head}", layer)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        layers = self.children()
        for pool in self.pools:
            convolution, activation = next(layers), next(layers)
            x = activation(convolution(x))
            x = functional.max_pool2d(x, pool, 2, ceil_mode=True) if pool else x
        if self.is_dense:
            dense, activation = next(layers), next(layers)
            x = activation(dense(x.permute(0, 3, 2, 1).flatten(1)))
        classes, *others = (head(x) for head in layers)
        return *others, classes.softmax(1)


def stock_networks() -> nn.ModuleDict:
    networks = {
        "pnet": Network([(10, 3, 2), (16, 3, 0), (32, 3, 0)], None, [2, 4]),
        "rnet": Network([(28, 3, 3), (48, 3, 3), (64, 2, 0)], (576, 128), [2, 4]),
        "onet": Network([(32, 3, 3), (64, 3, 3), (64, 3, 2), (128, 2, 0)], (1152, 256), [2, 4, 10]),
    }
    package = find_spec("facenet_pytorch")
    assert package and package.origin
    for name, network in networks.items():
        network.load_state_dict(read_state(Path(package.origin).with_name("data") / f"{name}.pt"))
    return nn.ModuleDict(networks)


def facenet_cascade(**settings: Any) -> Any:
    """`facenet_pytorch.MTCNN(**settings)`, which has no argument for its networks."""
    from unittest.mock import patch

    from facenet_pytorch import MTCNN

    ready = stock_networks()
    with patch.multiple(MTCNN.__module__, PNet=lambda: ready.pnet, RNet=lambda: ready.rnet, ONet=lambda: ready.onet):
        return MTCNN(**settings)
