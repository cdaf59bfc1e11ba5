"""Extractors by name."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from baseline.core.config import Config
from baseline.core.devices import faces_per_chunk
from baseline.core.errors import BaselineError
from baseline.extraction.embedder import Embedder
from baseline.extraction.extractor import Extractor, preset
from baseline.models.checkpoints import load_strictly, read_state
from baseline.models.plugins import Builder, Found, Request, find, user_code
from baseline.models.weights import existing

BUILTIN = {
    "se-vgg2": "baseline.extraction.se_vgg2:builder",
    "lbphs": "baseline.extraction.lbphs:builder",
    "magface": "baseline.extraction.magface:builder",
    "facenet": "baseline.extraction.facenet:builder",
    "timm": "baseline.extraction.timm:builder",
    ".onnx": "baseline.extraction.onnx:builder",
}
TAKE_NO_ARGUMENT = ("se-vgg2", "lbphs", "magface", "facenet")


def find_extractor(wanted: Any) -> Found:
    return find(wanted, "extractors", BUILTIN)


def load_extractor(found: Found, config: Config, device: torch.device) -> Embedder:
    model, named = found.plugin, config.extractor.weights
    with user_code(f"building the extractor {found.name}"):
        if isinstance(model, Builder):
            if found.argument and found.name.partition(":")[0] in TAKE_NO_ARGUMENT:
                raise BaselineError(f"{found.name}: this extractor takes nothing after the colon; use --weights FILE")
            weights = existing(named) if named and model.reads_weights else None
            weights = model.weights.locate(named) if model.weights else weights
            model, named = model.build(Request(config, device, found.argument, weights)), None if weights else named
        elif isinstance(model, type):
            model = model()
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
    chunk = config.compute.faces or faces_per_chunk(device)
    return Embedder(replace(model, name=found.name), device, config.exact, chunk, found.source)
