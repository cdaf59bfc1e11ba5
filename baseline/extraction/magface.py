"""MagFace, the 2024 baseline's extractor: an iResNet-100 under the key names of the published checkpoint."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from baseline.core.files import checksum
from baseline.extraction.extractor import PRESETS, Extractor
from baseline.models.checkpoints import load_strictly, read_state
from baseline.models.plugins import Builder, Request
from baseline.models.weights import Weights

EPSILON = 2e-5
STAGES = ((64, 3), (128, 13), (256, 30), (512, 3))  # channels and blocks; each stage halves the size
WEIGHTS = Weights(
    "magface",
    ("magface_epoch_00025.pth",),
    publisher="https://drive.google.com/uc?id=1Bd87admxOZvbIOAyTkGEntsEz3fyMt7H",
)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.bn1 = nn.BatchNorm2d(inputs, EPSILON)
        self.conv1 = nn.Conv2d(inputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs, EPSILON)
        self.prelu = nn.PReLU(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, stride, 1, bias=False)
        self.bn3 = nn.BatchNorm2d(outputs, EPSILON)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(outputs, EPSILON))

    def forward(self, maps: Tensor) -> Tensor:
        hidden = self.prelu(self.bn2(self.conv1(self.bn1(maps))))
        return self.bn3(self.conv2(hidden)).add_(self.downsample(maps))


class IResNet100(nn.Sequential):
    """From 112 x 112 crops to 512 values, whose length MagFace trains to grow with the face's quality."""

    def __init__(self) -> None:
        super().__init__()
        channels = STAGES[0][0]
        self.conv1 = nn.Conv2d(3, channels, 3, 1, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(channels, EPSILON)
        self.prelu = nn.PReLU(channels)
        for number, (outputs, blocks) in enumerate(STAGES, 1):
            rest = (Block(outputs, outputs, 1) for _ in range(blocks - 1))
            self.add_module(f"layer{number}", nn.Sequential(Block(channels, outputs, 2), *rest))
            channels = outputs
        self.bn2 = nn.BatchNorm2d(channels, EPSILON)
        self.flatten = nn.Flatten()
        self.fc = nn.Linear(channels * 7 * 7, 512)
        self.features = nn.BatchNorm1d(512, EPSILON)


def read_network(path: Path) -> nn.Module:
    """Training wraps the network as `features`, beside a classifier that is of no use here."""
    state = read_state(path)
    own = {key.split(".", 1)[1].removeprefix("module."): state[key] for key in state if key.startswith("features.")}
    with torch.device("meta"):  # random weights would only be overwritten
        network: Any = IResNet100()
    load_strictly(network.to_empty(device="cpu").eval(), own, path)
    for block in [module for module in network.modules() if isinstance(module, Block)]:
        parts: Any = block
        parts.conv1, parts.bn2 = fuse_conv_bn_eval(block.conv1, block.bn2), nn.Identity()
        parts.conv2, parts.bn3 = fuse_conv_bn_eval(block.conv2, block.bn3), nn.Identity()
    return network.to(memory_format=torch.channels_last)


def build(request: Request) -> Extractor:
    path = request.weights or WEIGHTS.locate()
    # Features keep their length, so that better faces weigh more in a template, as in the 2024 baseline.
    options: dict[str, Any] = {"normalize": False, "half": True, "thread_safe": True}
    return Extractor(read_network(path), *PRESETS["magface"], version=f"magface sha256:{checksum(path)}", **options)


builder = Builder(build, WEIGHTS)
