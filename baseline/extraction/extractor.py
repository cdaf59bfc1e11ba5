"""What an extractor declares: its model, its crop and its input format."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from baseline.core.errors import BaselineError
from baseline.core.vectors import Projection
from baseline.extraction.crops import AlignedCrop, Crop

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pixels:
    """The model gets (p - mean) / std for p from 0 to 255, with the channels, mean and std in this order."""

    channels: str
    mean: float | tuple[float, float, float] = 0.0
    std: float | tuple[float, float, float] = 1.0

    def __post_init__(self) -> None:
        if self.channels not in ("RGB", "BGR"):
            raise BaselineError(f'channels must be "RGB" or "BGR", not {self.channels!r}')
        for name in ("mean", "std"):  # as plain floats, since the `repr` is stored with the features
            values = np.asarray(getattr(self, name), float).ravel().tolist()
            if len(values) not in (1, 3):
                raise BaselineError(f"{name} must be one number, or one for each of the three channels")
            object.__setattr__(self, name, values[0] if len(values) == 1 else tuple(values))
        if 0 < np.max(self.mean) < 1 and np.max(self.std) < 1:
            raise BaselineError("mean and std refer to pixels from 0 to 255; multiply these by 255")

    def __call__(self, rgb: Tensor) -> Tensor:
        mean, std = (rgb.new_tensor(value).view(-1, 1, 1) for value in (self.mean, self.std))
        return ((rgb.flip(1) if self.channels == "BGR" else rgb) - mean).div_(std)


class Strangers(NamedTuple):
    """About one pair of different people in `one_in` reaches this cosine, with one picture of each."""

    cosine: float
    one_in: int = 1000


@dataclass(frozen=True)
class Extractor:
    """`model` maps an N x 3 x H x W float tensor to N x D features; of a tuple, the first item counts."""

    model: Callable[[Tensor], Any]
    crop: Crop
    pixels: Pixels
    name: str | None = None
    # From the training features and their subjects (-1 unknown, -2 background). Runs at enrolment.
    fit: Callable[[np.ndarray, np.ndarray], Projection] | None = None
    normalize: bool = True  # store features at unit length
    half: bool = False  # the network may run in half precision, if that passes a check on its weights
    thread_safe: bool = False  # several batches may be in the model at once
    version: str | None = None  # must change when the output does; without one, see models/identity.py
    strangers: Strangers | None = None  # for commands that must decide without a training set


PRESETS = {
    "arcface": (AlignedCrop(112), Pixels("RGB", 127.5, 127.5)),
    "arcface-mxnet": (AlignedCrop(112), Pixels("RGB")),  # old exports, which scale the pixels themselves
    "adaface-original": (AlignedCrop(112), Pixels("BGR", 127.5, 127.5)),
    "adaface-cvlface": (AlignedCrop(112), Pixels("RGB", 127.5, 127.5)),
    "magface": (AlignedCrop(112), Pixels("BGR", 0.0, 255.0)),
    "sface": (AlignedCrop(112), Pixels("RGB")),
}


def preset(name: str | None, model: str) -> tuple[Crop, Pixels]:
    """The input format of a family of models. It is never guessed."""
    name = name and name.lower()
    if name == "adaface":
        log.warning("The preset adaface means adaface-original (BGR). A model from CVLface needs adaface-cvlface (RGB)")
        name = "adaface-original"
    if name not in PRESETS:
        cause = f"{model} does not declare its input format" if name is None else f"there is no preset {name}"
        raise BaselineError(
            f"{cause}. Give --preset {' | '.join(PRESETS)}, or wrap the model in baseline.Extractor (docs/plugins.md)"
        )
    return PRESETS[name]
