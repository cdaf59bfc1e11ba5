"""Plots, as PDF, PNG or SVG. They need neither a display nor LaTeX."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from baseline.core.errors import BaselineError
from baseline.core.files import writing
from baseline.evaluation.curves import Curve

FORMATS = (".pdf", ".png", ".svg")
STEPS = 3000  # along each axis: finer than print
STYLE = {"text.usetex": False, "text.parse_math": False, "font.size": 10}  # labels stay text


def check_plot_name(path: str | Path) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise BaselineError(f"{path}: a plot's name must end in {', '.join(FORMATS)}")


@contextmanager
def plotting(path: str | Path, title: str, xlabel: str, ylabel: str, legend: str = "lower right") -> Iterator[Axes]:
    """Axes to draw on. On leaving, every line with a label enters the legend, and the file is written."""
    check_plot_name(path)
    with rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(7, 4.8))
        axes = figure.add_axes((0.11, 0.11, 0.85, 0.81), title=title, xlabel=xlabel, ylabel=ylabel)
        axes.grid(color="0.9")
        yield axes
        if lines := [line for line in axes.lines if not str(line.get_label()).startswith("_child")]:
            axes.legend(lines, [str(line.get_label()) for line in lines], loc=legend)  # type: ignore[call-overload]
        with writing(path, "wb") as stream:
            figure.savefig(stream, format=Path(path).suffix[1:].lower(), dpi=150)


def log_axis(axes: Axes, low: float, high: float) -> None:
    axes.set_xscale("log")
    axes.set_xlim(low, high)
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axes.xaxis.set_minor_locator(NullLocator())


def plot_curves(curves: Sequence[Curve], path: str | Path, counts: bool = False, log_x: bool = True) -> None:
    """Steps, since a curve has no value between its points. `counts` puts numbers of faces on y."""
    first = curves[0]
    per_image = first.rules.per_image
    xlabel = first.false_events.capitalize() + " per image" * per_image
    measure = "Detection" if first.kind == "detection" else "Detection and identification"
    ylabel = (
        f"Correct {'detections' if first.kind == 'detection' else 'identifications'}" if counts else f"{measure} rate"
    )
    most = 1.5 * max(10, *(curve.false.max(initial=0) for curve in curves))
    unit, top = 1 / first.images if per_image else 1, max(curve.total for curve in curves) if counts else 1
    at_one = np.mean([curve.at(3).rate for curve in curves])
    with plotting(path, first.title, xlabel, ylabel, "upper left" if at_one < 0.25 else "lower right") as axes:
        for curve in curves:
            # A log axis has no zero: what is reached without a false event is drawn from the left edge.
            shown = curve.outline(STEPS)
            x = np.maximum(np.append(0, curve.false[shown]), 0.1 * log_x) / (curve.images if per_image else 1)
            y = np.append(0, curve.correct[shown]) / (1 if counts else curve.total)
            axes.plot(x, y, drawstyle="steps-post", label=curve.label, marker="o", markersize=4, markevery=[-1])
        even = np.geomspace(0.5, most, 200)
        axes.plot(
            even * unit, even / (1 if counts else first.total), ":", color="grey", label="as many false as correct"
        )
        axes.set_ylim(0, 1.02 * top)
        if log_x:
            log_axis(axes, 0.7 * unit, most * unit)
        else:
            axes.set_xlim(0, most * unit / 1.4)
