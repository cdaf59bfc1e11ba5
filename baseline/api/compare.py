"""Several systems on one set, in one plot and one table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from baseline.api.pipeline import Data, Pipeline
from baseline.api.stages import detect, score
from baseline.core.errors import BaselineError
from baseline.core.experiment import KEYS, PARTS, Experiment
from baseline.core.files import partial_name
from baseline.core.guard import check_outputs
from baseline.core.settings import MODELS, in_words, settings_of
from baseline.evaluation.bootstrap import RESAMPLES
from baseline.evaluation.evaluate import MEASURES, check_measure, evaluate, labels_for
from baseline.evaluation.export import check_table_name, write_table
from baseline.evaluation.plots import check_look, check_plot_name, plot_curves
from baseline.evaluation.points import Chosen
from baseline.formats.protocol import Protocol
from baseline.models.plugins import name_of
from baseline.stages.results import Outcome
from baseline.store.folders import result_name
from baseline.store.lists import forgotten_of

OF_THE_EXTRACTOR = ("extractor.weights", "extractor.preset")


def compare(
    data: Data,
    systems: Iterable[Pipeline],
    labels: Sequence[str] = (),
    *,
    which: str = "validation",
    measure: str = "dir",
    points: Chosen = (),
    rank: int = 1,
    plot: str | Path | None = None,
    tables: Sequence[str | Path] = (),
    limit: int | None = None,
    subjects: int | None = None,
    results: str | Path = "results",
    **look: Any,
) -> Outcome:
    """Rates each system on a labelled set. `curves` is keyed by label, which by default says what sets a system apart.

    Systems with one work folder share the detections and features that they have in common. From a generator, one is
    loaded at a time. A measure of detection runs the detectors alone. `look` is passed on to `plot_curves`.
    """
    protocol, kind = Protocol(data), "detection" if measure in MEASURES["detection"] else "recognition"
    images = protocol.load(which).of_subjects(subjects).first(limit)
    images.labelled()
    if kind == "detection":
        images.fully_labelled()
    check_measure(kind, measure, points, rank)
    if len(set(labels)) < len(labels):
        raise BaselineError("two labels are the same")
    if kind == "detection" and subjects:
        raise BaselineError(f"{measure} rates detectors, which know no subjects; use --limit for a quick trial")
    check_plot_name(plot or "plot.pdf")
    check_look(measure not in ("ap", "cmc"), **look)
    for table in tables:
        check_table_name(table)
    check_outputs([plot, *tables], [protocol.reads])

    outcome, files, settings, records = Outcome(), list[Path](), [], []
    for system in systems:
        if kind == "detection":
            done = detect(protocol, system, which=which, limit=limit, results=results)
        else:
            done = score(protocol, system, which=which, limit=limit, subjects=subjects, results=results)
        file = done.files["detections" if kind == "detection" else "scores"]
        if file in files:
            raise BaselineError(
                f"system {len(files) + 1} is system {files.index(file) + 1} again, as far as {kind} goes"
            )
        images = forgotten_of(images, work=system.work).without(images)
        files.append(file)
        settings.append(_named_settings(system.experiment))
        records.append(system.experiment.record())
        outcome.failures |= done.failures
        outcome.missing_subjects = sorted({*outcome.missing_subjects, *done.missing_subjects})
    if not files:
        raise BaselineError("there is nothing to compare")

    rules: dict[str, Any] = {"measure": measure, "points": points, "rank": rank}
    curves = evaluate(kind, images, files, labels, as_whole=True, resamples=RESAMPLES, work=None, **rules)
    if not labels:
        key = "detector.name" if kind == "detection" else "extractor.name"
        short, as_given = _labels(settings, key), [settings_of(record)[key] for record in records]
        names = next((names for names in (short, as_given) if len(set(names)) == len(files)), labels_for(files))
        curves = [replace(curve, label=name) for curve, name in zip(curves, names, strict=True)]
    outcome.curves = {curve.label: curve for curve in curves}
    outcome.files = {f"scores of {label}": file for label, file in zip(outcome.curves, files, strict=True)}
    name = result_name(images.name, "comparison", details=[[str(file.resolve()) for file in files], rank, measure])
    outcome.files["plot"] = place_for(plot or Path(results) / f"{name}.pdf", outcome)
    plot_curves(curves, outcome.files["plot"], note=False, **look)  # an image without a row was searched too
    for table in (place_for(table, outcome) for table in tables):
        write_table(curves, table)
        outcome.files[f"{table.suffix[1:]} table"] = table
    return outcome


def place_for(output: str | Path, outcome: Outcome) -> Path:
    """Beside an earlier output, if the score files went beside more complete ones."""
    aside = any(file.name.endswith("-partial.txt") for file in outcome.files.values())
    return partial_name(Path(output)) if aside and Path(output).is_file() else Path(output)


def _named_settings(experiment: Experiment) -> dict[str, Any]:
    """With the models first, and by their names, which those that were given as objects have too."""
    names = {KEYS[part]: _short_name(experiment.option(part)) for part in PARTS if experiment.option(part) is not None}
    return {"config": experiment.config_name} | dict.fromkeys(MODELS) | settings_of(experiment.record()) | names


def _short_name(model: Any) -> str:
    """A class in a file is known by its own name and parameters."""
    if isinstance(model, str) and (named := re.search(r"\.py:([A-Z].*)", model)):
        return re.sub(r",\s*(?=\w+=)", ", ", named[1])
    return name_of(model)


def _labels(systems: list[dict[str, Any]], otherwise: str) -> list[str]:
    """Each names its config, if there are several, and the settings that vary within a config."""

    def varies(key: str, *within: str) -> bool:
        return any(a[key] != b[key] and all(a[k] == b[k] for k in within) for a in systems for b in systems)

    def words(system: Mapping[str, Any]) -> list[str]:
        return [system[key] if key == "config" else in_words(key, system[key]) for key in keys]

    keys = ["config"] if varies("config") else []
    for key in systems[0]:
        if varies(key, "config", *(["extractor.name"] if key in OF_THE_EXTRACTOR else [])):
            keys.append(key)
    keys = keys or [otherwise]
    return [", ".join(words(system)) for system in systems]
