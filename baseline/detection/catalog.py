"""Detectors by name."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from torch import nn

from baseline.core.errors import BaselineError
from baseline.detection.detector import Detector, Finder
from baseline.detection.mtcnn import REVISION, Mtcnn
from baseline.detection.outside import labelled_faces, score_file_faces
from baseline.detection.tuned import load_tuned
from baseline.models.identity import weights_digest
from baseline.models.plugins import Builder, Request, find

BUILTIN = {
    "mtcnn": "baseline.detection.catalog:mtcnn",
    "scrfd-500m": "baseline.detection.scrfd.builders:small",
    "scrfd-2.5g": "baseline.detection.scrfd.builders:medium",
    "scrfd-10g": "baseline.detection.scrfd.builders:large",
    "yunet": "baseline.detection.yunet:builder",
    "labels": "baseline.detection.catalog:labels",
    ".onnx": "baseline.detection.onnx:builder",
    ".": "baseline.detection.catalog:from_file",
}


def load_detector(wanted: Any, request: Request) -> Finder:
    found = find(wanted, "detectors", BUILTIN)
    if found.plugin is mtcnn and found.argument:
        raise BaselineError("mtcnn takes nothing after the colon; name a tuned model as --detector FILE")
    if isinstance(found.plugin, Builder) and found.plugin.weights:
        request = replace(request, weights=found.plugin.weights.locate(found.argument or None))
    model = found.build(request, "detector")
    if not isinstance(model, Detector):
        if not callable(model):
            raise BaselineError(f"{found.name} is not a baseline.Detector or a function")
        model = Detector(model)
    # Copies, so that the caller's network keeps its mode and device.
    if isinstance(model.model, nn.Module):
        model = replace(model, model=deepcopy(model.model).eval())
    if isinstance(model.batched, nn.Module):
        model = replace(model, batched=deepcopy(model.batched).to(request.device).eval())
    return Finder(replace(model, name=found.name), request.config.detector, request.device, found.origin)


def cascade_detector(cascade: Mtcnn) -> Detector:
    config = cascade.config
    weights = weights_digest(cascade.networks)
    version = (
        f"mtcnn {REVISION} {weights} thresholds={config.thresholds} factor={config.factor} min_face={config.min_face}"
    )
    if cascade.joint:
        version += " joint"
    return Detector(batched=cascade, thread_safe=True, version=version, mtcnn_framing=True)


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
