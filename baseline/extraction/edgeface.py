"""Idiap's EdgeFace, in four sizes: timm's EdgeNeXt with 512 outputs."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from baseline.core.files import checksum
from baseline.extraction.extractor import PRESETS, Extractor, Strangers
from baseline.models.checkpoints import load_strictly, read_state
from baseline.models.plugins import Builder, Request
from baseline.models.weights import Weights

NETWORKS = {
    "edgeface-xxs": "edgenext_xx_small",
    "edgeface-xs": "edgenext_x_small",
    "edgeface-s": "edgenext_small",
    "edgeface-base": "edgenext_base",
}
STRANGERS = {"edgeface-xxs": Strangers(0.29, 1000)}  # of 424,676 pairs in LFW


class QuickLinear(nn.Linear):
    """On a CPU, a large batch goes through the library for convolutions, which is faster than MKL on AMD cores."""

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cuda or len(x) < 8 or not torch.is_inference_mode_enabled():
            return super().forward(x)
        rows = x.reshape(len(x), -1, 1, self.in_features).permute(0, 3, 1, 2)
        return functional.conv2d(rows, self.weight[..., None, None], self.bias).movedim(1, 3).reshape(*x.shape[:-1], -1)


def from_state(name: str, state: Mapping[str, Tensor], path: Path, device: torch.device) -> Extractor:
    with torch.device("meta"):  # random weights would only be overwritten
        network = timm.create_model(NETWORKS[name], num_classes=512)
    load_strictly(network.to_empty(device="cpu").eval(), state, path)
    for layer in network.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = QuickLinear
    network.to(memory_format=torch.channels_last)
    version, strangers = f"{name} sha256:{checksum(path)}", STRANGERS.get(name)
    half = device.type == "cuda"  # a CPU's bfloat16 is too coarse for it
    return Extractor(network, *PRESETS["arcface"], half=half, thread_safe=True, version=version, strangers=strangers)


def _build(name: str, request: Request) -> Extractor:
    assert request.weights
    return from_state(name, _plain(read_state(request.weights)), request.weights, request.device)


def _plain(published: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """timm's names. The two middle sizes store each linear layer as two thin ones, which are multiplied out."""
    state = {key.removeprefix("model."): value for key, value in published.items()}
    for layer in [key.removesuffix(".linear1.weight") for key in state if key.endswith(".linear1.weight")]:
        state[f"{layer}.weight"] = state.pop(f"{layer}.linear2.weight") @ state.pop(f"{layer}.linear1.weight")
    return {key.replace(".linear2.bias", ".bias"): value for key, value in state.items()}


def _builder(name: str, repository: str, commit: str, file: str, sha256: str) -> Builder:
    publisher = f"https://huggingface.co/Idiap/{repository}"
    terms = "CC BY-NC-SA 4.0, so not for commercial use. Cite George et al., EdgeFace, IEEE T-BIOM 2024"
    weights = Weights(name, (file,), publisher, f"{publisher}/resolve/{commit}/{file}", sha256, terms=terms)
    return Builder(partial(_build, name), weights)


xxs = _builder(
    "edgeface-xxs",
    "EdgeFace-XXS",
    "e710f4647ac4dde011c13f82224539d24800ab92",
    "edgeface_xxs.pt",
    "5b6bac48ea660aca185be8a8ac934db2093b51259461721da53c468230bc24c9",
)
xs = _builder(
    "edgeface-xs",
    "EdgeFace-XS-GAMMA",
    "735c1b59bdc798260e56f12533fddfe8a8c4c568",
    "edgeface_xs_gamma_06.pt",
    "5ae7504cd9aee0a5d52c2115fd2eb66b0985dd1730f40134b5854e0cb658ce16",
)
small = _builder(
    "edgeface-s",
    "EdgeFace-S-GAMMA",
    "a1c171036159e94bd4c766088370a37d0899d31f",
    "edgeface_s_gamma_05.pt",
    "dc59abda2e8580399fd115a1eeb07e1f21156196db604b884407bcf0f17efb07",
)
base = _builder(
    "edgeface-base",
    "EdgeFace-Base",
    "2944a63d6a73efb3754c553e119b57fe7e54a179",
    "edgeface_base.pt",
    "95861c09b22810136f43ec98845e7f09bfc3c43f5a804984a7bd2eac20abc30c",
)
