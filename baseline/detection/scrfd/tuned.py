"""A fine-tuned SCRFD is stored as the ONNX file that `baseline export` writes, with the scale that it chose."""

from pathlib import Path
from typing import Any

import onnx
import torch
from google.protobuf.message import DecodeError
from torch import Tensor

from baseline.detection.scrfd.search import Scrfd
from baseline.models.checkpoints import unusable
from baseline.models.tuned import TunedModel


def stored(scrfd: Scrfd) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The weights and the settings of a TunedModel."""
    content = bytearray(scrfd.network.as_onnx().SerializeToString())
    return {"onnx": torch.frombuffer(content, dtype=torch.uint8)}, {"face_pixels": scrfd.face_pixels}


def tuned_onnx(tuned: TunedModel, path: Path) -> onnx.ModelProto:
    try:
        return onnx.load_from_string(tuned.weights["onnx"].numpy().tobytes())
    except (KeyError, DecodeError):
        raise unusable(path, "it is damaged") from None
