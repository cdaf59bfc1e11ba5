"""Extractors by name."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from baseline.config import Config
from baseline.data.checkpoints import load_strictly, read_state
from baseline.devices import faces_per_chunk
from baseline.errors import BaselineError
from baseline.extraction.embedder import Embedder
from baseline.extraction.extractor import Extractor, preset
from baseline.plugins import Builder, Found, Request, find, user_code

BUILTIN = {
    "se-vgg2": "baseline.extraction.se_vgg2:builder",
    "lbphs": "baseline.extraction.lbphs:builder",
}


def find_extractor(wanted: Any) -> Found:
    return find(wanted, "extractors", BUILTIN)


def load_extractor(found: Found, config: Config, device: torch.device) -> Embedder:
    model, named = found.plugin, config.extractor.weights
    with user_code(f"building the extractor {found.name}"):
        if isinstance(model, Builder):
            weights = model.weights.locate(named) if model.weights else None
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
        if not Path(named).is_file():
            raise BaselineError(f"the weights file {named} does not exist")
        load_strictly(model.model, read_state(Path(named)), Path(named))
    chunk = config.compute.faces or faces_per_chunk(device)
    return Embedder(replace(model, name=found.name), device, config.exact, chunk, found.source)
