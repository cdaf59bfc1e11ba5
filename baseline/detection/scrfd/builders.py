"""SCRFD from its published files, from any other ONNX file, and from a tuned model."""

from pathlib import Path

import onnx

from baseline.core.files import digest
from baseline.detection.detector import Detector
from baseline.detection.scrfd.network import Network
from baseline.detection.scrfd.search import FACE_PIXELS, REVISION, Scrfd
from baseline.models.checkpoints import unusable
from baseline.models.graph import read_onnx
from baseline.models.insightface import from_pack
from baseline.models.plugins import Builder, Request


def scrfd_detector(model: onnx.ModelProto, path: Path, request: Request, face_pixels: float = FACE_PIXELS) -> Detector:
    """Of the config's thresholds, the last one applies."""
    try:
        network = Network(model)
    except (ValueError, TypeError, LookupError, RuntimeError) as error:
        raise unusable(path, f"it does not run as SCRFD: {error}") from None
    config = request.config.detector
    scrfd = Scrfd(network.to(request.device), config.min_face, config.thresholds[-1], face_pixels)
    settings = f"threshold={scrfd.threshold} min_face={scrfd.min_face} face_pixels={face_pixels}"
    version = f"scrfd {REVISION} {digest(network.trunk.SerializeToString())} {settings}"
    return Detector(batched=scrfd, thread_safe=True, version=version, confident=0.5)


def _published(model: str, pack: str, name: str) -> Builder:
    weights = from_pack(model, pack, name, option="--detector FILE.onnx")

    def build(request: Request) -> Detector:
        path = request.weights or weights.locate()
        return scrfd_detector(read_onnx(path), path, request)

    return Builder(build, weights)


small = _published("scrfd-500m", "buffalo_sc.zip", "det_500m.onnx")
medium = _published("scrfd-2.5g", "buffalo_m.zip", "det_2.5g.onnx")
large = _published("scrfd-10g", "buffalo_l.zip", "det_10g.onnx")
