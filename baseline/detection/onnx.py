"""A detector's ONNX file is SCRFD's or YuNet's, which differ in their number of outputs."""

from dataclasses import replace
from pathlib import Path

from baseline.detection import yunet
from baseline.detection.detector import Detector
from baseline.detection.scrfd.builders import scrfd_detector
from baseline.detection.scrfd.network import LAYOUTS
from baseline.models.graph import read_onnx
from baseline.models.plugins import Builder, Request


def build(request: Request) -> Detector:
    path = Path(request.argument)
    model = read_onnx(path)
    if len(model.graph.output) in LAYOUTS:
        return scrfd_detector(model, path, request)
    return yunet.build(replace(request, weights=path))


builder = Builder(build)
