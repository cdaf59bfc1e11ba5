"""Reading PyTorch checkpoints without running code from them, and loading them strictly."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from baseline.core.errors import BaselineError, some
from baseline.models.old_checkpoints import is_old_checkpoint, read_old_checkpoint


def unusable(path: Path, cause: object) -> BaselineError:
    with open(path, "rb") as stream:
        start = stream.read(200).lstrip()
    if start.startswith(b"<"):
        cause = "it is a web page"
    elif start.startswith(b"version https://git-lfs"):
        cause = "it is a Git LFS pointer"
    return BaselineError(f"{path} holds no usable weights: {cause}. Replace it with a complete copy of the weights")


def read_checkpoint(path: Path) -> Any:
    try:
        if is_old_checkpoint(path):
            return read_old_checkpoint(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise anything
        code = "GLOBAL" in str(error)
        cause = "it holds Python objects, and loading those could run code" if code else "it is cut off or damaged"
        cause = "it is a TorchScript program, not a state dict" if "TorchScript" in str(error) else cause
        raise unusable(path, cause) from None


def read_state(path: Path) -> dict[str, Tensor]:
    """A state dict, also from under "state_dict", without the `module.` that parallel training puts before keys."""
    state = read_checkpoint(path)
    state = state.get("state_dict", state) if isinstance(state, Mapping) else state
    if not isinstance(state, Mapping):
        raise unusable(path, "it is not a state dict")
    return {str(key).removeprefix("module."): value for key, value in state.items() if isinstance(value, Tensor)}


def load_strictly(network: nn.Module, state: Mapping[str, Tensor], path: Path) -> None:
    """Every weight must be there, in shape and finite, and nothing else may be. BatchNorm's counters are optional."""
    wanted = {key: value for key, value in network.state_dict().items() if not key.endswith("num_batches_tracked")}
    state = {key: value for key, value in state.items() if not key.endswith("num_batches_tracked")}
    faults = {
        "missing": [key for key in wanted if key not in state],
        "unexpected": [key for key in state if key not in wanted],
        "misshapen": [key for key in wanted if key in state and state[key].shape != wanted[key].shape],
        "not finite": [key for key, value in state.items() if not value.isfinite().all()],
    }
    if listed := [f"{fault}: {some(keys, 3)}" for fault, keys in faults.items() if keys]:
        raise BaselineError(f"{path} does not fit {type(network).__name__}; {'; '.join(listed)}")
    network.load_state_dict(state, strict=False)
