"""A tuned extractor as an ONNX file."""

import warnings

import onnx
import torch
from torch import nn

from baseline.core.errors import require
from baseline.extraction.embedder import Embedder
from baseline.extraction.extractor import PRESETS
from baseline.models.calling import user_code
from baseline.samples import portraits


def extractor_onnx(embedder: Embedder) -> tuple[onnx.ModelProto, str]:
    """A graph that takes batches of any size, and a sentence on the input that it needs."""
    require("onnxscript", "onnx")
    declared = embedder.declared
    assert isinstance(declared.model, nn.Module)
    example = declared.pixels(embedder.sample_crops(portraits()[:2, 0]).cpu()).contiguous()
    with user_code(f"exporting {embedder.name}"), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            declared.model.cpu().eval(),
            (example,),
            input_names=["images"],
            output_names=["features"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program
    model = program.model_proto
    for part in (*model.graph.node, *model.graph.value_info, *model.graph.initializer, model.graph):
        del part.metadata_props[:]  # stack traces, with this machine's paths
    presets = [name for name, wanted in PRESETS.items() if wanted == (declared.crop, declared.pixels)]
    known_as = f", which is --preset {presets[0]}" if presets else ""
    model.doc_string = f"Its input is {declared.crop!r} with {declared.pixels!r}{known_as}."
    return model, model.doc_string
