"""Extractors by name."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import msgspec
from torch import nn

from baseline.core.config import ExtractorConfig
from baseline.core.errors import BaselineError
from baseline.core.experiment import OBJECT, is_identified
from baseline.extraction.crops import WarpedCrop
from baseline.extraction.embedder import Embedder
from baseline.extraction.extractor import Extractor, preset
from baseline.extraction.tuned import with_tuned_weights
from baseline.models.checkpoints import load_strictly, read_state
from baseline.models.plugins import Builder, Request, find
from baseline.models.trust import is_trusted
from baseline.models.tuned import read_tuned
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
    ".": "baseline.extraction.catalog:from_file",
}
TAKE_NO_ARGUMENT = BUILTIN.keys() - {"timm"}


def load_extractor(wanted: Any, request: Request) -> Embedder:
    found, config = find(wanted, "extractors", BUILTIN), request.config
    named, tuned = config.extractor.weights, None
    if named and h5py.is_hdf5(named):
        tuned, named = Path(named), None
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
    if tuned:
        model = with_tuned_weights(model, read_tuned(tuned, "extractor"), tuned)
    if config.extractor.antialias and isinstance(model.crop, WarpedCrop):
        model = replace(model, crop=replace(model.crop, antialias=True))
    return Embedder(replace(model, name=found.name), request.device, config, found.origin)


def _from_file(request: Request) -> Extractor:
    """A model from `baseline finetune`. --weights says where the stock weights are now, if they are needed."""
    from baseline.extraction import edgeface  # timm is slow to import

    path = Path(request.argument)
    if not h5py.is_hdf5(path):
        raise BaselineError(f"{path} is not a tuned model or an ONNX file; name a network's weights with --weights")
    tuned = read_tuned(path, "extractor")
    if tuned.model in edgeface.NETWORKS:
        return with_tuned_weights(edgeface.from_state(tuned.model, tuned.weights, path, request.device), tuned, path)
    if tuned.model == OBJECT or not is_trusted(tuned.model):
        made_from = "a Python object" if tuned.model == OBJECT else f"the plug-in {tuned.model}, but not by you"
        raise BaselineError(f"{path} was tuned from {made_from}. Name that as the extractor, and {path} as the weights")
    weights = str(request.weights) if request.weights else tuned.settings["stock weights"]
    section = ExtractorConfig(tuned.model, False, False, weights, tuned.settings["preset"])
    config = msgspec.structs.replace(request.config, extractor=section)
    try:
        stock = load_extractor(tuned.model, Request(config, request.device))
    except BaselineError as error:
        raise BaselineError(f"{path} needs the extractor that it was tuned from: {error}") from None
    version = str(stock.settings["model"]) if is_identified(stock.settings) else None
    return with_tuned_weights(replace(stock.declared, version=version), tuned, path)


from_file = Builder(_from_file, reads_weights=True)
