"""Age and gender from the user's ONNX models, through a preset for each known contract."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax

from baseline.core.errors import BaselineError
from baseline.core.faces import Faces
from baseline.extraction.crops import BoxCrop
from baseline.extraction.extractor import Pixels
from baseline.extraction.onnx import OnnxModel
from baseline.imaging.frames import Frames
from baseline.models.calling import user_code

OLDEST = 150
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Contract:
    side: int | None  # None takes it from the model
    pixels: Pixels
    outputs: tuple[tuple[int, ...], ...]  # for each file, the lengths of its outputs, rising
    read: Callable[..., tuple[float, float]]  # from those outputs: years, and female minus male
    margin: float = 0.0  # with one, the crop is a square around the box; without, the box is stretched


def _binned(ages: np.ndarray, gender: np.ndarray) -> tuple[float, float]:
    """An export may end before its softmax or after it."""
    shares = ages if ages.min() >= 0 and abs(ages.sum() - 1) < 0.01 else softmax(ages)
    return shares @ np.arange(len(shares)), gender[0] - gender[1]


def _insightface(output: np.ndarray) -> tuple[float, float]:
    return 100 * output[2], output[0] - output[1]


IMAGENET = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
CONTRACTS = {
    "facelib": Contract(112, Pixels("BGR", *IMAGENET), ((3,),), lambda output: (output[2], output[1] - output[0])),
    "dex": Contract(224, Pixels("BGR"), ((101,), (2,)), _binned),
    "deepface": Contract(224, Pixels("BGR", 0.0, 255.0), ((101,), (2,)), _binned),
    "openvino": Contract(62, Pixels("BGR"), ((1, 2),), lambda age, gender: (100 * age[0], gender[0] - gender[1])),
    "insightface": Contract(None, Pixels("RGB", 127.5, 128.0), ((3,),), _insightface, margin=0.5),
}


class AgeGender:
    """Calling it gives each face's age in years, and a score that is positive for female."""

    def __init__(self, files: Sequence[Path], preset: str | None) -> None:
        if preset not in CONTRACTS:
            raise BaselineError(
                f"a model's contract is never guessed; give --age-gender-preset {' | '.join(CONTRACTS)}"
            )
        self.preset, self.contract = preset, CONTRACTS[preset]
        if len(files) != len(self.contract.outputs):
            wanted = "one ONNX file" if len(self.contract.outputs) == 1 else "two ONNX files, for age and then gender,"
            raise BaselineError(f"the preset {preset} needs {wanted} after --age-gender")
        self.networks = [_Network(file) for file in files]
        side = self.contract.side or self.networks[0].side
        if side is None or any(network.side not in (None, side) for network in self.networks):
            raise BaselineError(f"the preset {preset} needs a model whose input has {side or 'a fixed number of'} rows")
        self.pixels = (
            Pixels("RGB") if preset == "insightface" and self.networks[0].scales_pixels else self.contract.pixels
        )
        self.crop = BoxCrop(side, self.contract.margin, stretch=not self.contract.margin)
        self._outputs(np.zeros((3, side, side), np.float32))  # a misfit shows before the first face does

    def __call__(self, frames: Frames, faces: Faces) -> np.ndarray:
        crops = self.pixels(self.crop(frames, faces)).cpu().numpy()
        values = np.array([self.contract.read(*self._outputs(crop)) for crop in crops], float)
        if not (np.abs(values) < [OLDEST, np.inf]).all():
            raise BaselineError(f"the model gave NaN or an age over {OLDEST}; is {self.preset} the right preset?")
        return values

    def _outputs(self, crop: np.ndarray) -> list[np.ndarray]:
        outputs = []
        for network, expected in zip(self.networks, self.contract.outputs, strict=True):
            own = sorted(network.outputs(crop), key=len)
            if (lengths := tuple(map(len, own))) != expected:
                raise BaselineError(
                    f"{network.path} gives {list(lengths)} values; the preset {self.preset} needs {list(expected)}"
                )
            outputs += own
        return outputs


class _Network(OnnxModel):
    """Gives all outputs, where an extractor has one, for a single face on the CPU."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        # InsightFace's age models may also scale their pixels in a batch normalisation of this name.
        self.scales_pixels = self.scales_pixels or b"bn_data" in path.read_bytes()
        with user_code(f"loading {path}"):
            self.input = self.session(CPU).get_inputs()[0]
            self.side = self.input.shape[2] if isinstance(self.input.shape[2], int) else None

    def outputs(self, crop: np.ndarray) -> list[np.ndarray]:
        crop = crop.transpose(1, 2, 0) if self.input.shape[-1] == 3 else crop  # Keras puts the channels last
        with user_code(f"running {self.path}"):
            return list(map(np.ravel, self.session(CPU).run(None, {self.input.name: crop[None].copy()})))
