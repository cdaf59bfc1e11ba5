"""Open-set face detection and recognition: the UCCS challenge's baseline."""

import os
from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# ONNX Runtime reports to its maker unless this is set before it is imported, by us or by a plug-in.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# Between operations, torch's threads spin 300,000 times before they sleep, which can triple the cost on a busy machine.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

# Imported on first use, so that the evaluators and `--help` start without torch.
_PUBLIC = {
    "BaselineError": "core.errors",
    "Protocol": "formats.protocol",
    "Faces": "core.faces",
    "read_image": "imaging.reader",
    "read_scores": "formats.scores",
    "make_scores": "formats.memory",
    "write_scores": "formats.memory",
    "Pipeline": "api.pipeline",
    "detect": "api.stages",
    "extract": "api.stages",
    "enroll": "api.stages",
    "score": "api.stages",
    "run": "api.stages",
    "identify": "api.identify",
    "finetune": "api.finetuning",
    "export": "api.exporting",
    "NetworkTrainer": "training.networks",
    "check": "datasets.check",
    "import_boxes": "datasets.importing",
    "import_people": "api.importing",
    "compare": "api.compare",
    "evaluate": "evaluation.evaluate",
    "experiments": "api.experiments",
    "to_dataframe": "api.dataframes",
    "plot_curves": "evaluation.plots",
    "write_table": "evaluation.export",
    "draw": "api.viewing",
    "Extractor": "extraction.extractor",
    "Pixels": "extraction.extractor",
    "Projection": "core.vectors",
    "OnnxModel": "extraction.onnx",
    "Detector": "detection.detector",
    "Builder": "models.plugins",
    "Weights": "models.weights",
    "load_features": "api.stages",
    "load_templates": "scoring.templates",
    "AlignedCrop": "extraction.crops",
    "BoxCrop": "extraction.crops",
    "UprightCrop": "extraction.crops",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'baseline' has no attribute {name!r}")
    return getattr(import_module(f"baseline.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
