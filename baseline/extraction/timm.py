"""Any backbone of timm, with the input size, mean and deviation that its weights declare."""

from typing import Any

import numpy as np
import timm

from baseline.core.errors import BaselineError
from baseline.extraction.crops import BoxCrop
from baseline.extraction.extractor import Extractor, Pixels
from baseline.models.checkpoints import load_strictly, read_state
from baseline.models.identity import weights_digest
from baseline.models.plugins import Builder, Request

MARGIN = 0.3  # as for SE-VGG2


def build(request: Request) -> Extractor:
    name = request.argument
    if not name:
        raise BaselineError("name one of timm's models, as in timm:resnet18.a1_in1k")
    network: Any = timm.create_model(name, pretrained=request.weights is None, num_classes=0)
    if request.weights:
        heads = tuple(f"{head}." for head in np.atleast_1d(network.pretrained_cfg.get("classifier") or ()))
        state = {key: value for key, value in read_state(request.weights).items() if not key.startswith(heads)}
        load_strictly(network, state, request.weights)
    wanted = timm.data.resolve_model_data_config(network)
    _, height, width = wanted["input_size"]
    pixels = Pixels("RGB", *(tuple(255 * value for value in wanted[key]) for key in ("mean", "std")))
    version = f"timm {name} {weights_digest(network)}"
    return Extractor(network, BoxCrop((width, height), MARGIN), pixels, half=True, thread_safe=True, version=version)


builder = Builder(build, reads_weights=True)
