"""Extractors by name."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from torch import nn

from baseline.core.errors import BaselineError
from baseline.extraction.crops import WarpedCrop
from baseline.extraction.embedder import Embedder
from baseline.extraction.extractor import Extractor, preset
from baseline.models.checkpoints import load_strictly, read_state
from baseline.models.plugins import Builder, Request, find
from baseline.models.weights import existing

BUILTIN = {
    "se-vgg2": "baseline.extraction.se_vgg2:builder",
    "lbphs": "baseline.extraction.lbphs:builder",
    "edgeface-xxs": "baseline.extraction.edgeface:xxs",
    "edgeface-xs": "baseline.extraction.edgeface:xs",
    "edgeface-s": "baseline.extraction.edgeface:small",
    "edgeface-base": "baseline.extraction.edgeface:base",
    "arcface-r50": "baseline.extraction.published:arcface",
    "adaface-ir101": "baseline.extraction.published:adaface",
    "sface": "baseline.extraction.published:sface",
    "magface": "baseline.extraction.magface:builder",
    "facenet": "baseline.extraction.facenet:builder",
    "timm": "baseline.extraction.timm:builder",
    ".onnx": "baseline.extraction.onnx:builder",
}
TAKE_NO_ARGUMENT = BUILTIN.keys() - {"timm"}


def load_extractor(wanted: Any, request: Request) -> Embedder:
    found, config = find(wanted, "extractors", BUILTIN), request.config
    named = config.extractor.weights
    if isinstance(builder := found.plugin, Builder):
        if found.argument and found.name.partition(":")[0] in TAKE_NO_ARGUMENT:
            raise BaselineError(f"{found.name}: this extractor takes nothing after the colon; use --weights FILE")
        if builder.weights:
            request, named = replace(request, weights=builder.weights.locate(named)), None
        elif builder.reads_weights and named:
            request, named = replace(request, weights=existing(named)), None
    model = found.build(request, "extractor", "se_vgg2")
    if not isinstance(model, Extractor):
        if not callable(model):
            raise BaselineError(f"{found.name} is not a baseline.Extractor, a torch.nn.Module or a function")
        model = Extractor(model, *preset(config.extractor.preset, found.name))
    elif config.extractor.preset and (model.crop, model.pixels) != preset(config.extractor.preset, found.name):
        raise BaselineError(f"{found.name} declares its own input format; leave --preset out")
    if named is not None:
        if not isinstance(model.model, nn.Module) or model.version:
            raise BaselineError(f"{found.name} takes no weights file; leave --weights out")
        network, path = deepcopy(model.model), existing(named)  # the caller's network keeps its own weights
        load_strictly(network, read_state(path), path)
        model = replace(model, model=network)
    if config.extractor.antialias and isinstance(model.crop, WarpedCrop):
        model = replace(model, crop=replace(model.crop, antialias=True))
    return Embedder(replace(model, name=found.name), request.device, config, found.origin)
