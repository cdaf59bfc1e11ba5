"""What the learned scorer and a tuned extractor each add, on LFW under a simulated camera."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from baseline.api.finetuning import finetune
from baseline.api.pipeline import Pipeline
from baseline.api.stages import score
from baseline.benchmark.far_camera import make_watchlist
from baseline.core.errors import BaselineError, some
from baseline.evaluation.bootstrap import RESAMPLES
from baseline.evaluation.curves import Curve
from baseline.evaluation.evaluate import evaluate
from baseline.evaluation.tables import estimate

FALSE_IDENTIFICATIONS = (10, 100)


class Task(NamedTuple):
    column: str
    recipe: dict[str, Any]  # for make_watchlist
    tuned_on: str | None  # the task whose training set tunes its extractor


class Step(NamedTuple):
    name: str
    options: dict[str, Any]
    is_tuned: bool = False
    after: int | None = None  # the step that it is compared with


STEPS = (
    Step("cosine, known subjects only", {"scorer": "cosine", "unknown_templates": False}),
    Step("cosine", {"scorer": "cosine"}, after=0),
    Step("learned", {"scorer": "learned"}, after=1),
    Step("tuned extractor, cosine", {"scorer": "cosine"}, is_tuned=True, after=1),
    Step("tuned extractor, learned", {"scorer": "learned"}, is_tuned=True, after=2),
)


def tasks_for(seeds: int) -> dict[str, Task]:
    tasks = {f"far-{seed}": Task("same camera", {"seed": seed}, f"far-{seed}") for seed in range(seeds)}
    return tasks | {
        "sharp-gallery": Task("sharp gallery", {"sharp": ["training"]}, "sharp-gallery"),
        "sharp": Task("all sharp", {"sharp": ["training", "validation"]}, "far-0"),
        "one-picture": Task("one picture each", {"one_each": True}, None),
    }


def measure(
    lfw: Path, output: Path, tasks: Mapping[str, Task], tuned: Mapping[str, Path], tune: bool, **options: Any
) -> dict[str, list[dict[int, Curve]]]:
    """For each column of the table, the curves of each of its tasks, by step. `tuned` holds extractors by task."""
    tunable = [name for name, task in tasks.items() if task.tuned_on == name]
    if strays := tuned.keys() - tunable:
        raise BaselineError(f"no extractor is tuned on {some(sorted(strays))}; choose from {some(tunable)}")
    pipeline, models = partial(Pipeline, **options), dict(tuned)
    columns: dict[str, list[dict[int, Curve]]] = {}
    for name, task in tasks.items():
        make_watchlist(lfw, data := output / name, **task.recipe)
        if tune and name in tunable and name not in models:
            models[name] = output / f"{name}.h5"
            finetune(data, models[name], pipeline(), tune="extractor")
        model, curves = models.get(task.tuned_on or ""), {}
        for number, step in enumerate(STEPS):
            if model or not step.is_tuned:
                with pipeline(**step.options, extractor=model if step.is_tuned else None) as system:
                    curves[number] = _curve(data, system, output / "results")
        columns.setdefault(task.column, []).append(curves)
    return columns


def _curve(data: Path, system: Pipeline, results: Path) -> Curve:
    outcome = score(data, system, results=results)
    if outcome.failures:
        raise BaselineError(f"these images could not be processed: {some(outcome.failures)}")
    rules: dict[str, Any] = {"points": FALSE_IDENTIFICATIONS, "resamples": RESAMPLES, "work": system.work}
    return evaluate("recognition", data, outcome.files["scores"], **rules)[0]


def table(columns: Mapping[str, Sequence[Mapping[int, Curve]]]) -> str:
    rows = [["step", "gain over", *columns], ["---"] * (len(columns) + 2)]
    for number, step in enumerate(STEPS):
        cells = [_cell(tasks, number) for tasks in columns.values()]
        if any(cells):
            rows.append([f"{number + 1}. {step.name}", "" if step.after is None else str(step.after + 1), *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(tasks: Sequence[Mapping[int, Curve]], number: int) -> str:
    """The tasks of a column show the same people, so their intervals are averaged and not pooled."""
    if not all(number in curves for curves in tasks):
        return ""
    rate, after = np.mean([_rate(curves[number]) for curves in tasks]), STEPS[number].after
    if after is None:
        return f"{rate:.3f}"
    gain, low, high = np.mean([_gain(curves[number], curves[after]) for curves in tasks], axis=0)
    return f"{rate:.3f}, {estimate(gain, None if np.isnan(low) else (low, high), '+.3f')}"


def _rate(curve: Curve) -> float:
    return float(np.mean([point.rate for point in curve.operating_points()]))


def _gain(curve: Curve, reference: Curve) -> tuple[float, float, float]:
    """With the ends of its paired interval."""
    assert curve.resamples and reference.resamples
    gain = _rate(curve) - _rate(reference)
    points = len(FALSE_IDENTIFICATIONS)
    resampled = (curve.resamples.rates[:, :points] - reference.resamples.rates[:, :points]).mean(1)
    return gain, *(curve.resamples.interval(resampled, gain) or (np.nan, np.nan))
