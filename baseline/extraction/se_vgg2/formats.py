"""The three published weight files, read without running code from them."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from baseline.core.errors import BaselineError
from baseline.extraction.se_vgg2.network import STAGES, SeResNet50
from baseline.formats.protobuf import fields, varint
from baseline.models.checkpoints import load_strictly, read_state, unusable

# A block's convolutions: Caffe's name, ours, and our name of its BatchNorm.
BLOCK = (
    ("1x1_reduce", "conv1", "bn1"),
    ("3x3", "conv2", "bn2"),
    ("1x1_increase", "conv3", "bn3"),
    ("1x1_down", "conv4", None),
    ("1x1_up", "conv5", None),
    ("1x1_proj", "downsample.0", "downsample.1"),
)
LAYERS = [("conv1/7x7_s2", "conv1", "bn1")] + [
    (f"conv{stage + 1}_{block + 1}_{caffe}", f"layer{stage}.{block}.{conv}", norm and f"layer{stage}.{block}.{norm}")
    for stage, (_, blocks) in enumerate(STAGES, 1)
    for block in range(blocks)
    for caffe, conv, norm in BLOCK
]


def read_network(path: Path) -> SeResNet50:
    readers = {".pkl": _read_pkl, ".pth": _read_pth, ".pt": _read_pth, ".caffemodel": _read_caffemodel}
    if path.suffix.lower() not in readers:
        raise BaselineError(f"{path}: se-vgg2 reads {', '.join(readers)} files; see models/README.md")
    try:
        state = readers[path.suffix.lower()](path)
    except BaselineError:
        raise
    except Exception as error:  # a damaged pickle or protobuf can raise anything
        raise unusable(path, f"it is cut off, damaged or of another kind ({error})") from None
    with torch.device("meta"):  # there are never any random weights to fall back on
        network = SeResNet50()
    state = {key: value for key, value in state.items() if not key.startswith(("fc.", "classifier."))}
    load_strictly(network.to_empty(device="cpu"), state, path)
    return network


class _ArrayUnpickler(pickle.Unpickler):
    ALLOWED = (
        "numpy._core.multiarray._reconstruct",
        "numpy.ndarray",
        "numpy.dtype",
        "collections.OrderedDict",
        "_codecs.encode",
    )

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        if f"{module}.{name}" not in self.ALLOWED:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, and loading that could run code")
        return super().find_class(module, name)


def _read_pkl(path: Path) -> dict[str, Tensor]:
    with open(path, "rb") as stream:
        arrays = _ArrayUnpickler(stream, encoding="latin1").load()
    return {key.removeprefix("module."): torch.tensor(array) for key, array in arrays.items()}


def _read_pth(path: Path) -> dict[str, Tensor]:
    """Albanie's conversion, or a state dict with our own names."""
    state = read_state(path)
    if "conv1_7x7_s2.weight" not in state:
        return state
    state["conv1_7x7_s2.weight"] = state["conv1_7x7_s2.weight"].flip(1)  # that network takes RGB
    names: dict[str, str | None] = {}
    for caffe, conv, norm in LAYERS:
        names |= {caffe.replace("/", "_"): conv, caffe.replace("/", "_") + "_bn": norm}
    parts = ((*key.rpartition("."), value) for key, value in state.items())
    return {f"{names.get(layer) or layer}.{kind}": value for layer, _, kind, value in parts}


def _read_caffemodel(path: Path) -> dict[str, Tensor]:
    layers = {
        str(next(fields(layer, 1)), "utf-8"): [_blob(blob) for blob in fields(layer, 7)]
        for layer in fields(memoryview(path.read_bytes()), 100)
    }
    state: dict[str, Tensor] = {}
    for caffe, conv, norm in LAYERS:
        state |= dict(zip((f"{conv}.weight", f"{conv}.bias"), layers.get(caffe, ()), strict=False))
        if f"{caffe}/bn" in layers:
            mean, variance, factor = layers[f"{caffe}/bn"]
            state |= {f"{norm}.running_mean": mean / factor, f"{norm}.running_var": variance / factor}
            state[f"{norm}.weight"], state[f"{norm}.bias"] = layers[f"{caffe}/bn/scale"]
    return state


def _blob(message: memoryview) -> Tensor:
    packed, shape, at = next(fields(next(fields(message, 7)), 1)), [], 0
    while at < len(packed):
        size, at = varint(packed, at)
        shape.append(size)
    return torch.tensor(np.frombuffer(next(fields(message, 5)), "<f4").reshape(shape))
