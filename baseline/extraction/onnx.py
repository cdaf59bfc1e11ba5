"""Networks in ONNX files, on ONNX Runtime."""

import logging
import threading
from itertools import islice
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import joblib
import numpy as np
import torch
from torch import Tensor

from baseline.core.errors import BaselineError, require
from baseline.core.files import checksum
from baseline.extraction.extractor import Extractor, preset
from baseline.formats.protobuf import fields
from baseline.models.checkpoints import unusable
from baseline.models.plugins import Builder, Request
from baseline.models.weights import existing

log = logging.getLogger(__name__)
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}
# Field numbers of onnx.proto.
GRAPH, NODE, NODE_NAME, INITIALIZER, EXTERNAL_DATA, KEY, VALUE = 7, 1, 3, 5, 13, 1, 2
# Kept apart from the models, which can then be copied and digested.
_sessions: "WeakKeyDictionary[OnnxModel, tuple[Any, Any]]" = WeakKeyDictionary()
_opening = threading.Lock()


class OnnxModel:
    """A model for `Extractor`, from a file with one image input. Its first output holds the features."""

    def __init__(self, path: str | Path) -> None:
        self.path = existing(path)
        try:
            (graph,) = fields(memoryview(self.path.read_bytes()), GRAPH)
            names = [bytes(name) for node in islice(fields(graph, NODE), 8) for name in fields(node, NODE_NAME)]
            beside = sorted(_external_files(graph))
        except (ValueError, LookupError, EOFError):
            raise unusable(self.path, "it is cut off, or not an ONNX file") from None
        files = [self.path, *(existing(self.path.parent / name) for name in beside)]
        self.version = " ".join(["onnx", *(f"sha256:{checksum(file)}" for file in files)])
        # InsightFace's own test for its exports from MXNet.
        starts = (b"Sub", b"_minus"), (b"Mul", b"_mul")
        self.scales_pixels = all(any(name.startswith(start) for name in names) for start in starts)

    def __call__(self, batch: Tensor) -> np.ndarray:
        session = self.session(batch.device)
        wanted, output = session.get_inputs()[0], session.get_outputs()[0].name
        sizes = [size if isinstance(size, int) and size > 0 else None for size in wanted.shape or [None] * 4]
        images = batch.cpu().numpy().astype(TYPES.get(wanted.type, np.float32), copy=False)
        images = images.transpose(0, 2, 3, 1) if sizes[-1] == 3 else images
        if len(sizes) != 4 or any(size not in (None, ours) for size, ours in zip(sizes[1:], images.shape[1:])):  # noqa: B905
            raise BaselineError(
                f"{self.path} takes input of shape {wanted.shape}, but its crops are {batch.shape[3]} x "
                f"{batch.shape[2]}. Declare its crop with baseline.Extractor and baseline.OnnxModel (docs/plugins.md)"
            )
        # A fixed batch size is filled up with the first faces again.
        size = sizes[0] or len(images)
        filled = images.take(range(len(images) + -len(images) % size), 0, mode="wrap")
        parts = [session.run([output], {wanted.name: part})[0] for part in np.split(filled, len(filled) // size)]
        features = np.concatenate(parts)
        return features[: len(images)] if len(features) == len(filled) else features

    def session(self, device: torch.device) -> Any:
        """A session uses as many threads as torch may in the calling lane, so that lanes do not fight for cores."""
        needs = device, torch.get_num_threads()
        with _opening:
            if _sessions.get(self, [None])[0] != needs:
                _sessions[self] = needs, self._open(*needs)
            return _sessions[self][1]

    def _open(self, device: torch.device, threads: int) -> Any:
        runtime = require("onnxruntime", "onnx")
        on_gpu = device.type == "cuda" and CUDA in runtime.get_available_providers()
        if device.type == "cuda" and not on_gpu:  # a GPU's lanes get few threads, and leave the cores idle
            threads = joblib.cpu_count()
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4  # errors are raised as well
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = [(CUDA, {"device_id": device.index, "use_tf32": 0}), CPU] if on_gpu else [CPU]
        session = runtime.InferenceSession(self.path, options, providers)
        if device.type == "cuda" and CUDA not in session.get_providers() and self not in _sessions:
            log.warning('%s runs on the CPU. For the GPU, uninstall onnxruntime and install ".[onnx-gpu]"', self.path)
        if len(session.get_inputs()) != 1:
            raise BaselineError(f"{self.path} has {len(session.get_inputs())} inputs; an extractor takes only images")
        return session


def _external_files(graph: memoryview) -> set[str]:
    """The files beside a model that hold its weights."""
    entries = (entry for tensor in fields(graph, INITIALIZER) for entry in fields(tensor, EXTERNAL_DATA))
    return {
        str(name, "utf-8")
        for entry in entries
        if b"location" in map(bytes, fields(entry, KEY))
        for name in fields(entry, VALUE)
    }


def build(request: Request) -> Extractor:
    crop, pixels = preset(request.config.extractor.preset, request.argument)
    model = OnnxModel(request.argument)
    if model.scales_pixels and pixels.std != 1:
        raise BaselineError(
            f"{model.path} begins by scaling its pixels, which this preset does too. Give --preset arcface-mxnet, "
            "or declare its input with baseline.Extractor and baseline.OnnxModel (docs/plugins.md)"
        )
    return Extractor(model, crop, pixels, thread_safe=True, version=model.version)


builder = Builder(build)
