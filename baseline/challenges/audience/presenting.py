"""The table of measures and the plot of the count over time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from baseline.challenges.audience.annotations import RATE, Annotated
from baseline.challenges.audience.estimates import Estimates
from baseline.challenges.audience.measures import Result, per_frame
from baseline.evaluation.plots import plotting
from baseline.evaluation.tables import format_table


def measures_table(results: Sequence[Result]) -> str:
    """A column per result, and a dash where a measure is undefined."""
    columns = [_headlines(result) for result in results]
    rows = [[name, *(_cell(column[name]) for column in columns)] for name in columns[0]]
    return format_table([["", *(result["label"] for result in results)], *rows])


def plot_counts(path: Path, title: str, truth: Annotated, estimates: Mapping[str, Estimates]) -> None:
    frames = max(len(one.times) for one in estimates.values())
    with plotting(path, title, "Seconds", "People in the frame", "upper right") as axes:

        def steps(counts: np.ndarray, label: str, **style: Any) -> None:
            seconds = np.arange(len(counts) + 1) / RATE
            axes.plot(seconds, np.append(counts, counts[-1]), drawstyle="steps-post", label=label, **style)

        steps(per_frame(truth[truth.ots], frames), "annotated, with an opportunity to see", color="0.75", linewidth=4)
        steps(per_frame(truth, frames), "annotated, everyone", color="0.3", linestyle=":")
        for label, one in estimates.items():
            steps(per_frame(one.people, len(one.times)), label, linewidth=1)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlim=(0, frames / RATE), ylim=(0, 1.3 * axes.get_ylim()[1]))  # leaves room for the legend


def _headlines(result: Result) -> dict[str, Any]:
    rows = {"frames": result["frames"]}
    for part, values in result["localization"].items():
        rows |= {f"{part} {key}": values[key] for key in values if key.startswith(("precision", "recall", "f1"))}
    for key, value in result["count"].items():
        rows |= {f"tcoe {seconds} s": value[seconds] for seconds in value} if key == "tcoe" else {key: value}
    for name in ("age", "gender"):
        rows |= {f"{name} {key} f1": values["f1"] for key, values in result[name].items()}
        rows[f"faces with no {name} given"] = result["skipped"][name]
    rows |= {f"seconds per frame, {key}": value for key, value in result["time"].items()}
    return {name.replace("_", " "): value for name, value in rows.items()}


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)
