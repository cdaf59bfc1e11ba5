"""Plots, as PDF, PNG or SVG, or in the user's axes. They need neither a display nor LaTeX."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from baseline.core.errors import BaselineError
from baseline.core.files import writing
from baseline.evaluation.curves import Curve
from baseline.evaluation.differences import Curves, Rated, as_list
from baseline.evaluation.labels import for_plot
from baseline.evaluation.measures import Measure
from baseline.evaluation.style import line_style, styled

FORMATS = (".pdf", ".png", ".svg")
STEPS = 3000  # along each axis: finer than print
MOST_INSIDE = 3  # a longer legend would cover the curves, so it goes below them
LETTERS_PER_INCH = 15
Pair = tuple[float, float]


def check_plot_name(path: str | Path) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise BaselineError(f"{path}: a plot's name must end in {', '.join(FORMATS)}")


@contextmanager
def plotting(path: str | Path, title: str, xlabel: str, ylabel: str, legend: str = "lower right") -> Iterator[Axes]:
    """Wide axes to draw on. On leaving, every line with a label enters the legend, and the file is written."""
    check_plot_name(path)
    with styled():
        axes = Figure((5.5, 3.8), layout="constrained").add_subplot(title=title, xlabel=xlabel, ylabel=ylabel)
        axes.set_prop_cycle(**{key: [line_style(at)[key] for at in range(42)] for key in line_style(0)})
        yield axes
        if lines := _labelled(axes):
            axes.legend(lines, [line.get_label() for line in lines], loc=legend)  # type: ignore[call-overload]
        _save(axes, path)


def log_axis(axes: Axes, low: float, high: float) -> None:
    axes.set_xscale("log")
    axes.set_xlim(low, high)
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axes.xaxis.set_minor_locator(NullLocator())


def plot_curves(
    curves: Curves,
    target: str | Path | Axes,
    counts: bool = False,
    log_x: bool = True,
    *,
    bands: bool = False,
    note: bool = True,
    size: Pair | None = None,
    title: str | None = None,
    xlim: Pair | None = None,
    ylim: Pair | None = None,
    style: str | Path | None = None,
) -> Axes:
    """Draws into a file or into matplotlib axes. `counts` puts numbers of faces on y, and `bands` shows intervals.

    `size` is a file's width and height in inches, and `style` a matplotlib style. `note` says in a file's margin
    how many images have no row.
    """
    curves = as_list(curves)
    if len({(curve.kind, _x_name(curve)) for curve in curves}) != 1:
        raise BaselineError("a plot needs one or more curves, all of the same measure")
    check_look(log_x and isinstance(curves[0], Curve), size=size, xlim=xlim, ylim=ylim)
    with styled(style, only_lines=isinstance(target, Axes)):
        if isinstance(target, Axes):
            axes = target
        else:
            check_plot_name(target)
            axes = Figure(size, layout="constrained").add_subplot()
        if counted := [curve for curve in curves if isinstance(curve, Curve)]:
            _draw_curves(axes, counted, counts, log_x, bands)
        else:
            _draw_measures(axes, [curve for curve in curves if isinstance(curve, Measure)], bands)
        axes.set_title(for_plot(curves[0].title if title is None else title, True), parse_math=True)
        axes.set(xlim=xlim or axes.get_xlim(), ylim=ylim or axes.get_ylim())
        if isinstance(target, Axes):
            _legend(axes, axes)
        else:
            if note:
                _note_lacks(axes, curves)
            _place_legend(axes, len(curves), grow=size is None)
            _save(axes, target)
    return axes


def _x_name(curve: Rated) -> str:
    return curve.false_axis[0] if isinstance(curve, Curve) else curve.axes[0]


def check_look(
    log_x: bool,
    size: Pair | None = None,
    xlim: Pair | None = None,
    ylim: Pair | None = None,
    style: str | Path | None = None,
    title: str | None = None,
    bands: bool = False,
) -> None:
    """Refuses what `plot_curves` would, so that a command can do so before its work."""
    if size and not all(1 <= side <= 20 for side in size):
        raise BaselineError("a plot's width and height are in inches, from 1 to 20")
    if not all(-math.inf < low < high < math.inf for low, high in filter(None, (xlim, ylim))):
        raise BaselineError("an axis range is two finite numbers, the lower one first")
    if log_x and xlim and xlim[0] <= 0:
        raise BaselineError("the x axis is logarithmic, so its range must start above 0")
    with styled(style):
        pass


def _draw_curves(axes: Axes, curves: Sequence[Curve], counts: bool, log_x: bool, bands: bool) -> None:
    """Steps, since a curve has no value between its points."""
    first, is_empty = curves[0], not _labelled(axes)
    for curve in curves:
        shown, unit, top = curve.outline(STEPS), curve.false_axis[1], curve.total if counts else 1
        # A log axis has no zero: what is reached without a false event is drawn from the left edge.
        x = np.maximum(np.append(0, curve.false[shown]), 1e-6 if log_x else 0) / unit
        y = np.append(0, curve.correct[shown]) * top / curve.total
        colour = _line(axes, curve, x, y, drawstyle="steps-post", marker="o", markersize=3, markevery=[-1])
        if bands:
            false, low, high = curve.band().T
            axes.fill_between(false / unit, low * top, high * top, color=colour, alpha=0.15, linewidth=0)

    name, unit = first.false_axis
    most = first.strangers or 1.5 * max(10, *(curve.false.max(initial=0) for curve in curves))
    if is_empty and not first.strangers:
        even = np.geomspace(0.5, most, 200)
        y = even if counts else even / first.total
        axes.plot(even / unit, y, ":", color="grey", linewidth=0.7, label="as many false as correct", gid="guide")
    right = most / unit if is_empty else max(most / unit, axes.get_xlim()[1])
    if log_x:
        log_axis(axes, 0.7 / unit, right)
    else:
        axes.set_xlim(0, right)
    names = {
        "detection": ("Detection rate", "Correct detections"),
        "recognition": ("Detection and identification rate", "Correct identifications"),
    }
    top = max(curve.total for curve in curves) if counts else 1
    axes.set(xlabel=name, ylabel=names[first.kind][counts], ylim=(0, 1.02 * top))


def _draw_measures(axes: Axes, measures: Sequence[Measure], bands: bool) -> None:
    first = measures[0]
    for measure in measures:
        colour = _line(axes, measure, measure.x, measure.y, marker="o" if len(measure.x) <= 20 else "", markersize=3)
        if bands and len(band := measure.band()):
            axes.fill_between(*band.T, color=colour, alpha=0.15, linewidth=0)
    if first.kind == "recognition":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    else:
        axes.set_xlim(0, 1)
    axes.set(xlabel=first.axes[0], ylabel=first.axes[1], ylim=(0, 1.02))


def _line(axes: Axes, curve: Rated, x: np.ndarray, y: np.ndarray, **options: Any) -> Any:
    """Draws a line unlike those that the axes hold already, and gives its colour."""
    number = sum(line.get_gid() != "guide" for line in axes.lines)
    label = for_plot(curve.label, curve.typeset) + (" (partial)" if curve.lacks.partial else "")
    [line] = axes.plot(x, y, label=label, **options | line_style(number))
    return line.get_color()


def _note_lacks(axes: Axes, curves: Sequence[Rated]) -> None:
    """In small print along the right edge, in the legend's order."""
    if any(curve.lacks.without_rows for curve in curves):
        counts = ", ".join(f"{curve.lacks.without_rows:,}" for curve in curves)
        text = textwrap.fill(f"images with no row: {counts} of {curves[0].lacks.images:,}", 50)
        axes.text(1.01, 0, text, transform=axes.transAxes, rotation=90, va="bottom", fontsize="x-small", color="0.4")


def _labelled(axes: Axes) -> list[Any]:
    """Also those whose label starts with an underscore, which matplotlib would hide."""
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    return sorted(lines, key=lambda line: line.get_gid() == "guide")


def _legend(owner: Any, axes: Axes, letters: int = 1000, **options: Any) -> Any:
    lines = _labelled(axes)
    labels = [line.get_label() for line in lines]
    legend = owner.legend(lines, [text if "$" in text else textwrap.fill(text, letters) for text in labels], **options)
    for text in legend.get_texts():
        text.set_parse_math(True)
    return legend


def _place_legend(axes: Axes, curves: int, grow: bool) -> None:
    figure: Any = axes.figure
    letters = int((figure.get_figwidth() - 0.5) * LETTERS_PER_INCH * 8 / rcParams["font.size"])
    if curves <= MOST_INSIDE:
        _legend(axes, axes, letters).set_in_layout(False)
        return
    for columns in (3, 2, 1):
        legend = _legend(figure, axes, letters, loc="outside lower center", ncols=columns, frameon=False)
        width, height = legend.get_window_extent().size / figure.dpi
        if width < figure.get_figwidth() or columns == 1:
            break
        legend.remove()
    if grow:
        figure.set_figheight(figure.get_figheight() + height)


def _save(axes: Axes, path: str | Path) -> None:
    figure: Any = axes.figure
    with writing(path, "wb") as stream:
        figure.savefig(stream, format=Path(path).suffix[1:].lower())
