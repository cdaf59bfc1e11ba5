"""Detectors by name."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import nn

from baseline.core.config import Config
from baseline.core.errors import BaselineError
from baseline.detection.detector import Detector, Finder
from baseline.detection.mtcnn import REVISION, Mtcnn
from baseline.detection.outside import labelled_faces, score_file_faces
from baseline.detection.tuned import load_tuned
from baseline.models.identity import weights_digest
from baseline.models.plugins import Builder, Found, Request, find, user_code

BUILTIN = {
    "mtcnn": "baseline.detection.catalog:mtcnn",
    "yunet": "baseline.detection.yunet:builder",
    "labels": "baseline.detection.catalog:labels",
    ".onnx": "baseline.detection.yunet:builder",
    ".": "baseline.detection.catalog:from_file",
}


def find_detector(wanted: Any) -> Found:
    return find(wanted, "detectors", BUILTIN)


def load_detector(found: Found, config: Config, device: torch.device, own_thresholds: bool = False) -> Finder:
    model = found.plugin
    if model is mtcnn and found.argument:
        raise BaselineError("mtcnn takes nothing after the colon; name a tuned model as --detector FILE")
    with user_code(f"building the detector {found.name}"):
        if isinstance(model, Builder):
            weights = model.weights.locate(found.argument or None) if model.weights else None
            model = model.build(Request(config, device, found.argument, weights, own_thresholds))
        elif isinstance(model, type):
            model = model()
    if not isinstance(model, Detector):
        if not callable(model):
            raise BaselineError(f"{found.name} is not a baseline.Detector or a function")
        model = Detector(model)
    # Copies, so that the caller's network keeps its mode and device.
    if isinstance(model.model, nn.Module):
        model = replace(model, model=deepcopy(model.model).eval())
    if isinstance(model.batched, nn.Module):
        model = replace(model, batched=deepcopy(model.batched).to(device).eval())
    return Finder(replace(model, name=found.name), config.detector, device, found.source)


def cascade_detector(cascade: Mtcnn) -> Detector:
    config = cascade.config
    weights = weights_digest(cascade.networks)
    version = (
        f"mtcnn {REVISION} {weights} thresholds={config.thresholds} factor={config.factor} min_face={config.min_face}"
    )
    return Detector(batched=cascade, thread_safe=True, version=version + " joint" * cascade.joint, mtcnn_framing=True)


def _from_file(request: Request) -> Detector:
    """A tuned model, or else a score file."""
    path, config = Path(request.argument), request.config.detector
    with open(path, "rb") as stream:
        is_tuned = stream.read(4) == b"\x89HDF"
    if not is_tuned:
        return replace(mtcnn.build(request), listed=partial(score_file_faces, path, most=config.max_faces))
    tuned = load_tuned(path)
    config = config if request.own_thresholds else msgspec.structs.replace(config, thresholds=tuned.thresholds)
    return cascade_detector(Mtcnn(config, request.device, tuned.networks, tuned.joint))


mtcnn = Builder(lambda request: cascade_detector(Mtcnn(request.config.detector, request.device)))
# The listed faces are part of each image's identity, so a corrected box invalidates that image alone.
labels = Detector(listed=labelled_faces, thread_safe=True, version="listed")
from_file = Builder(_from_file)
