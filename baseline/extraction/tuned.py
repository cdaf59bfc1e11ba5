"""A fine-tuned extractor: its network, and how its file is laid over the stock extractor."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from baseline.core.errors import BaselineError
from baseline.core.files import checksum
from baseline.extraction.extractor import Extractor, Pixels, Strangers
from baseline.models.checkpoints import load_strictly
from baseline.models.tuned import TunedModel

BRIGHTNESS, CONTRAST = 115.0, 50.0  # the mean and deviation of an ordinary photograph of a face
LEAST_CONTRAST = 1.0


class Levelled(nn.Module):
    """Brings each crop to an ordinary brightness and contrast before `network`. It takes the same input."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, pixels: Pixels) -> None:
        super().__init__()
        self.network = network
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(getattr(pixels, name)).view(-1, 1, 1), persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        pixels = inputs.float() * self.std + self.mean
        pixels = pixels - pixels.mean((1, 2, 3), keepdim=True)
        contrast = pixels.square().mean((1, 2, 3), keepdim=True).sqrt()
        pixels = pixels * (CONTRAST / (contrast + LEAST_CONTRAST)) + BRIGHTNESS
        output = self.network(((pixels - self.mean) / self.std).to(inputs.dtype))
        return output[0] if isinstance(output, tuple) else output


def with_tuned_weights(stock: Extractor, tuned: TunedModel, path: Path) -> Extractor:
    if not isinstance(stock.model, nn.Module):
        raise BaselineError(f"{path} holds the weights of a torch network, which this extractor is not")
    network = deepcopy(stock.model)  # the caller's keeps its own weights
    load_strictly(network, tuned.weights, path)
    strangers = tuned.settings["strangers"]
    return replace(
        stock,
        model=Levelled(network, stock.pixels) if tuned.settings["levelled"] else network,
        version=stock.version and f"{stock.version} tuned sha256:{checksum(path)}",
        strangers=strangers and Strangers(*strangers),
    )
