"""`baseline export`: a tuned model as an ONNX file, for use elsewhere."""

from pathlib import Path
from typing import Any

from baseline.api.pipeline import Pipeline
from baseline.core.errors import BaselineError
from baseline.core.files import writing
from baseline.core.guard import check_outputs
from baseline.detection.scrfd.tuned import tuned_onnx
from baseline.extraction.export import extractor_onnx
from baseline.models.tuned import read_tuned
from baseline.models.weights import existing


def export(model: str | Path, output: str | Path, *, extractor: Any = None) -> str:
    """Writes the ONNX file, and gives a sentence on the input that it wants.

    `extractor` is the one that the model was tuned from, where the file alone cannot bring it back.
    """
    path = existing(model)
    check_outputs([output], [path])
    tuned = read_tuned(path)
    if tuned.role == "extractor":
        named: dict[str, Any] = {"extractor": path} if extractor is None else {"extractor": extractor, "weights": path}
        pipeline = Pipeline(device="cpu", exact=True, **named)
        check_outputs([output], [pipeline.reads])  # the stock weights, which the tuned model needs
        graph, advice = extractor_onnx(pipeline.extractor)
    elif tuned.model == "scrfd":
        graph = tuned_onnx(tuned, path)
        advice = f"Choose the input size so that the smallest face has {tuned.settings['face_pixels']:g} pixels."
    else:
        raise BaselineError(f"{path} holds a tuned {tuned.model} {tuned.role}, which cannot be written as ONNX")
    with writing(output, "wb", private=True) as stream:
        stream.write(graph.SerializeToString())
    return advice
