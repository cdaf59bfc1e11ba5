"""Detectors by name."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from torch import nn

from baseline.core.errors import BaselineError
from baseline.core.experiment import OBJECT, is_identified
from baseline.core.files import checksum
from baseline.detection.detector import Detector, Finder
from baseline.detection.mtcnn import REVISION, Mtcnn
from baseline.detection.outside import labelled_faces, score_file_faces
from baseline.detection.stock import stock_networks
from baseline.models.checkpoints import load_strictly
from baseline.models.identity import identify, weights_digest
from baseline.models.plugins import Builder, Request, find
from baseline.models.trust import is_trusted
from baseline.models.tuned import TunedModel, read_tuned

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


def _from_file(request: Request, plugin: str | None = None) -> Detector:
    """A tuned model, or else a score file. `plugin` names the user's own detector that the model was tuned from."""
    path, config = Path(request.argument), request.config.detector
    with open(path, "rb") as stream:
        is_tuned = stream.read(4) == b"\x89HDF"
    if not is_tuned:
        return replace(mtcnn.build(request), listed=partial(score_file_faces, path, most=config.max_faces))
    tuned = read_tuned(path, "detector")
    if tuned.model == "mtcnn":
        return _tuned_mtcnn(tuned, path, request)
    if tuned.model == "scrfd":  # imported late, since `onnx` is slow to import
        from baseline.detection.scrfd.builders import scrfd_detector
        from baseline.detection.scrfd.tuned import tuned_onnx

        return scrfd_detector(tuned_onnx(tuned, path), path, request, tuned.settings["face_pixels"])
    if plugin is None and (tuned.model == OBJECT or not is_trusted(tuned.model) or Path(tuned.model).is_file()):
        raise BaselineError(f"{path} was tuned from a plug-in ({tuned.model}); name it as {path},plugin=FILE.py:NAME")
    return _tuned_plugin(plugin or tuned.model, tuned, path, request)


def _tuned_mtcnn(tuned: TunedModel, path: Path, request: Request) -> Detector:
    config, networks = request.config.detector, stock_networks()
    load_strictly(networks, tuned.weights, path)
    if not request.own_thresholds:
        config = msgspec.structs.replace(config, thresholds=tuple(tuned.settings["thresholds"]))
    return cascade_detector(Mtcnn(config, request.device, networks, tuned.settings["joint"]))


def _tuned_plugin(plugin: str, tuned: TunedModel, path: Path, request: Request) -> Detector:
    try:
        stock = load_detector(plugin, request)
    except BaselineError as error:
        raise BaselineError(f"{path} needs the detector that it was tuned from: {error}") from None
    if not isinstance(network := stock.declared.batched, nn.Module):
        raise BaselineError(f"{path} holds the weights of a batched torch network, which {plugin} is not")
    load_strictly(network, tuned.weights, path)
    identity = identify(network, stock.declared.version, stock.origin)
    version = f"{identity} tuned sha256:{checksum(path)}" if is_identified(identity) else None
    return replace(stock.declared, version=version)


mtcnn = Builder(lambda request: cascade_detector(Mtcnn(request.config.detector, request.device)))
# The listed faces are part of each image's identity, so a corrected box invalidates that image alone.
labels = Detector(listed=labelled_faces, thread_safe=True, version="listed")
from_file = Builder(_from_file)
