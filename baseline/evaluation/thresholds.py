"""Thresholds that were chosen elsewhere: typed in, or taken from the evaluation of another set."""

import math
from collections.abc import Sequence
from pathlib import Path

import msgspec

from baseline.core.errors import BaselineError, some

Thresholds = Sequence[float] | str | Path


class Point(msgspec.Struct):
    name: str
    threshold: float | None


class Result(msgspec.Struct):
    label: str
    kind: str
    operating_points: list[Point]


class Evaluation(msgspec.Struct):
    results: list[Result]


def given_thresholds(thresholds: Thresholds, kind: str, labels: Sequence[str]) -> list[dict[str, float]]:
    """The thresholds of each score file, by name. Numbers serve every file."""
    if isinstance(thresholds, str | Path):
        return _chosen(Path(thresholds), kind, labels)
    if not all(map(math.isfinite, thresholds)):
        raise BaselineError("a threshold must be a finite number")
    return [{f"at {float(value)!r}": float(value) for value in thresholds}] * len(labels)


def _chosen(path: Path, kind: str, labels: Sequence[str]) -> list[dict[str, float]]:
    """A point at which nothing was correct has no threshold, so it lets nothing through."""
    try:
        results = msgspec.json.decode(path.read_text("utf-8-sig"), type=Evaluation).results
    except ValueError as error:
        raise BaselineError(f"{path} is not a file from `baseline evaluate {kind} --json`: {error}") from None
    if others := {result.kind for result in results} - {kind}:
        raise BaselineError(f"{path} holds thresholds for {some(others)}, not for {kind}")
    names = [result.label for result in results]
    # Score ranges differ from system to system, so several are never paired up by their order.
    if not len(results) == len(labels) == 1:
        if any(names.count(label) != 1 for label in labels):
            raise BaselineError(f"{path} has thresholds for {some(names) or 'nothing'}; use -l to name each file so")
        results = [results[names.index(label)] for label in labels]
    return [
        {
            f"chosen for {point.name}": math.inf if point.threshold is None else point.threshold
            for point in result.operating_points
        }
        for result in results
    ]
