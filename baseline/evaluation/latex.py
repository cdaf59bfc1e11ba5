"""One booktabs table with a row per system, narrow enough for a column of a paper."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from baseline.evaluation.bootstrap import Interval
from baseline.evaluation.curves import ANY_NUMBER, Curve
from baseline.evaluation.differences import Rated
from baseline.evaluation.labels import for_latex
from baseline.evaluation.tables import footnote, past_every_end

COLUMN, NARROWEST = 229, 45  # in points: a paper's column, and the least that labels can wrap to


class Type(NamedTuple):
    """A size of type, with the widths in points of a letter, and of a column with and without intervals."""

    commands: str
    letter: float
    with_interval: int
    plain: int


USUAL = Type(r"\small\setlength{\tabcolsep}{3pt}", 4.6, 46, 32)
COMPACT = Type(r"\footnotesize\setlength{\tabcolsep}{2pt}", 4.2, 40, 28)


class Cell(NamedTuple):
    rate: float
    interval: Interval | None
    false: int | None = None  # at a given threshold, where a higher rate need not be better


def latex_table(curves: Sequence[Rated]) -> str:
    """The best of a column is bold, if all systems were rated on the same faces."""
    rows = [_cells(curve, curves) for curve in curves]
    names = list(rows[0])
    comparable = len(curves) > 1 and len({curve.counted for curve in curves}) == 1
    best = {name: max(_percent(row[name].rate) for row in rows) if comparable else None for name in names}
    size = USUAL if len(names) <= 3 else COMPACT
    room = COLUMN - sum(size.with_interval if any(row[name].interval for row in rows) else size.plain for name in names)
    letters = int(room / size.letter)
    wraps = room >= NARROWEST and max(len(curve.label) for curve in curves) > letters
    body = [
        [
            _wrapping(curve, letters) if wraps else for_latex(curve.label, curve.typeset),
            *(_typeset(row[name], best[name]) for name in names),
        ]
        for curve, row in zip(curves, rows, strict=True)
    ]
    lines = [
        f"% {curves[0].title}, in percent. Needs \\usepackage{{booktabs}}.",
        *(f"% {line}" for line in footnote(curves, "Raised and lowered: the reach of").splitlines()),
        "{" + size.commands + r"\renewcommand{\arraystretch}{1.3}%",
        r"\begin{tabular}{@{}" + (f"p{{{room}pt}}" if wraps else "l") + "c" * len(names) + "@{}}",
        r"\toprule",
        *_heading(curves[0], names),
        _row(["System", *map(for_latex, names)]),
        r"\midrule",
        *map(_row, body),
        r"\bottomrule",
        r"\end{tabular}}",
    ]
    return "\n".join(lines) + "\n"


def _wrapping(curve: Rated, letters: int) -> str:
    """A word that is longer than a line, such as a folder's name, may break after its underscores and commas."""
    text = for_latex(curve.label, curve.typeset)
    if max(map(len, curve.label.split()), default=0) > letters - 2:
        text = re.sub(r"\\_|(?<!\\),(?=\S)", r"\g<0>\\allowbreak ", text)
    return r"\raggedright\hangindent=1em " + text


def _cells(curve: Rated, among: Sequence[Rated]) -> dict[str, Cell]:
    """Unless the user chose the points, they are those of the plot's x axis."""
    if not isinstance(curve, Curve):
        return {point.name: Cell(point.rate, point.interval) for point in curve.points()}
    points = curve.operating_points()
    if not curve.chosen and not curve.has_ranking_sum:
        points = [point for point in points if not point.name.endswith("per image")]
        repeated = past_every_end([one for one in among if isinstance(one, Curve)])
        if any(point.name in repeated for point in points):
            points = [*(point for point in points if point.name not in repeated), curve.end()]
    cells = {_short(point.name, curve): Cell(point.rate, point.interval) for point in points}
    if curve.has_ranking_sum:
        cells["sum"] = Cell(curve.ranking_sum(), curve.ranking_interval())
    return cells | {point.name: Cell(point.rate, point.interval, point.false) for point in curve.given_points()}


def _short(name: str, curve: Curve) -> str:
    if all(other.endswith("per image") for other in curve.limits()):
        return name.removesuffix(" per image")
    return "any" if name == ANY_NUMBER else name.replace(" per image", "/image")


def _heading(curve: Rated, names: list[str]) -> list[str]:
    """The row that says what the points are."""
    if not isinstance(curve, Curve):
        return []
    per_image = all(name.endswith("per image") for name in curve.limits())
    text = "FPIR" if curve.strangers else curve.false_events.capitalize() + (" per image" if per_image else "")
    points = len(names) - len(curve.given) - int(curve.has_ranking_sum)
    cells = ["", rf"\multicolumn{{{points}}}{{c}}{{{text}}}"]
    if curve.given:
        cells += [""] if curve.has_ranking_sum else []
        cells.append(rf"\multicolumn{{{len(curve.given)}}}{{c}}{{Rate (false)}}")
    return [_row(cells), rf"\cmidrule(l){{2-{points + 1}}}"]


def _typeset(cell: Cell, best: float | None) -> str:
    rate = _percent(cell.rate)
    text = rf"\textbf{{{rate}}}" if rate == best and cell.false is None else str(rate)
    if cell.interval:
        low, high = map(_percent, cell.interval)
        text += f"$^{{+{high - rate:.1f}}}_{{-{rate - low:.1f}}}$"
    return text if cell.false is None else f"{text} ({cell.false})"


def _percent(rate: float) -> float:
    return round(100 * rate, 1)


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
