"""ArcFace, AdaFace and SFace. They are published as ONNX files, which we run in torch: on any device, and trainable."""

from functools import partial
from pathlib import Path

import torch
from onnx.helper import make_node
from torch import Tensor

from baseline.core.errors import BaselineError
from baseline.core.files import checksum
from baseline.extraction.extractor import PRESETS, Extractor
from baseline.models.graph import Graph, read_onnx
from baseline.models.insightface import from_pack
from baseline.models.plugins import Builder, Request
from baseline.models.weights import Weights


class Features(Graph):
    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x)[0].flatten(1)


def read_network(path: Path) -> Features:
    graph = read_onnx(path).graph
    makers = {node.output[0]: node for node in graph.node}
    del graph.output[1:]
    last = makers.get(graph.output[0].name)
    if last and last.op_type == "Div":  # scales to unit length, but the length shows a face's quality
        graph.output[0].name = last.input[0]
    for node in graph.node:  # exports flatten in many ways, and some fix the batch size there
        before = makers.get(node.input[0]) if node.op_type == "Gemm" else None
        if before and before.op_type == "Reshape":
            before.CopyFrom(make_node("Flatten", before.input[:1], before.output))
    try:
        return Features(graph).to(memory_format=torch.channels_last)
    except ValueError as error:
        raise BaselineError(f"cannot run {path}: {error}. Try it as --extractor FILE.onnx with a --preset") from None


def _build(name: str, preset: str, request: Request) -> Extractor:
    assert request.weights
    version = f"{name} sha256:{checksum(request.weights)}"
    return Extractor(read_network(request.weights), *PRESETS[preset], half=True, thread_safe=True, version=version)


def _builder(preset: str, weights: Weights) -> Builder:
    return Builder(partial(_build, weights.model, preset), weights)


arcface = _builder("arcface", from_pack("arcface-r50", "buffalo_l.zip", "w600k_r50.onnx"))
adaface = _builder(
    "adaface-original",
    Weights(
        "adaface-ir101",
        ("adaface_ir_101.onnx",),
        publisher="https://github.com/yakhyo/adaface-onnx",
        url="https://github.com/yakhyo/adaface-onnx/releases/download/weights/adaface_ir_101.onnx",
        sha256="f2eb07d03de0af560a82e1214df799fec5e09375d43521e2868f9dc387e5a43e",
        terms="not established. This is a third party's export of a network trained on WebFace12M; its code is MIT",
    ),
)
sface = _builder(
    "sface",
    Weights(
        "sface",
        ("face_recognition_sface_2021dec.onnx",),
        publisher="https://huggingface.co/opencv/face_recognition_sface",
        url="https://huggingface.co/opencv/face_recognition_sface/resolve/main/face_recognition_sface_2021dec.onnx",
        sha256="0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
        terms="Apache-2.0",
    ),
)
