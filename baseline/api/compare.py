"""Several systems on one set, in one plot."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from baseline.api.pipeline import Data, Pipeline
from baseline.api.stages import score
from baseline.core.errors import BaselineError
from baseline.core.files import check_outputs
from baseline.evaluation.bootstrap import RESAMPLES
from baseline.evaluation.evaluate import evaluate, labels_for
from baseline.evaluation.plots import check_plot_name, plot_curves
from baseline.formats.protocol import Protocol
from baseline.stages.results import Outcome
from baseline.store.folders import result_name
from baseline.store.forgotten import Forgotten


def compare(
    data: Data,
    systems: Iterable[Pipeline],
    labels: Sequence[str] = (),
    *,
    which: str = "validation",
    plot: str | Path | None = None,
    rank: int = 1,
    limit: int | None = None,
    subjects: int | None = None,
    results: str | Path = "results",
) -> Outcome:
    """Scores a labelled set with each system. `curves` and the score files are keyed by label.

    Systems with the same detector and work folder share their detections. From a generator, one is loaded at a time.
    """
    protocol = Protocol(data)
    images = protocol.load(which).of_subjects(subjects).first(limit)
    images.labelled()
    if len(set(labels)) < len(labels):
        raise BaselineError("two labels are the same")
    if plot:
        check_plot_name(plot)
        check_outputs([plot])
    outcome, files, names = Outcome(), [], []
    for system in systems:
        scored = score(protocol, system, which=which, limit=limit, subjects=subjects, results=results)
        if scored.files["scores"] in files:
            raise BaselineError(f"{system.extractor.name} is given twice with the same settings")
        images = Forgotten.of(system.work).without(images)
        files.append(scored.files["scores"])
        names.append(system.extractor.name)
        outcome.failures |= scored.failures
        outcome.missing_subjects = sorted({*outcome.missing_subjects, *scored.missing_subjects})
    if not files:
        raise BaselineError("there is nothing to compare")
    labels = labels_for(files, labels or (names if len(set(names)) == len(names) else ()))
    curves = evaluate("recognition", images, files, labels, rank=rank, as_whole=True, resamples=RESAMPLES, work=None)
    name = result_name(images.name, "comparison", details=[[str(file.resolve()) for file in files], rank]) + ".pdf"
    outcome.curves = dict(zip(labels, curves, strict=True))
    outcome.files = {f"scores of {label}": file for label, file in zip(labels, files, strict=True)}
    outcome.files["plot"] = Path(plot or Path(results) / name)
    plot_curves(curves, outcome.files["plot"])
    return outcome


def options_of(entry: str) -> dict[str, Any]:
    """The pipeline's options for one extractor, written as NAME[,weights=FILE][,preset=NAME]."""
    name, *settings = re.split(r",(?=weights=|preset=)", entry)
    return {"extractor": name} | dict(setting.split("=", 1) for setting in settings)
