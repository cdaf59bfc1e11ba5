"""`baseline export`: a tuned model as an ONNX file, for use elsewhere."""

from collections.abc import Callable
from pathlib import Path

import onnx

from baseline.core.errors import BaselineError
from baseline.core.files import check_outputs, writing
from baseline.detection.scrfd.tuned import tuned_onnx
from baseline.models.tuned import TunedModel, read_tuned
from baseline.models.weights import existing


def export(model: str | Path, output: str | Path) -> str:
    """Writes the ONNX file, and gives a sentence on the input that it wants."""
    path = existing(model)
    check_outputs([output], [path])
    tuned = read_tuned(path)
    if tuned.model not in EXPORTERS:
        raise BaselineError(f"{path} holds a tuned {tuned.model} {tuned.role}, which cannot be written as ONNX")
    graph, advice = EXPORTERS[tuned.model](tuned, path)
    with writing(output, "wb", private=True) as stream:
        stream.write(graph.SerializeToString())
    return advice


def _scrfd(tuned: TunedModel, path: Path) -> tuple[onnx.ModelProto, str]:
    pixels = tuned.settings["face_pixels"]
    return tuned_onnx(tuned, path), f"Choose the input size so that the smallest face has {pixels:g} pixels."


EXPORTERS: dict[str, Callable[[TunedModel, Path], tuple[onnx.ModelProto, str]]] = {"scrfd": _scrfd}
