"""Tables as rows of text, and their layout on the terminal."""

from collections.abc import Sequence
from itertools import zip_longest

from baseline.evaluation.bootstrap import CONFIDENCE, FEWEST, Interval
from baseline.evaluation.curves import RANKING_SUM, Curve
from baseline.evaluation.differences import differences

Table = list[list[str]]


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """The first row is the header. The first column is aligned left and the others right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in cells
    )


def operating_table(curves: Sequence[Curve]) -> str:
    """The rates with a column per curve, the thresholds, and whichever of the other tables apply."""
    rates, thresholds = rate_rows(curves), threshold_rows(curves)
    if len(curves) == 1:
        beside = ["threshold", *(row[1] for row in thresholds[1:])]
        rates, thresholds = [[*row, cell] for row, cell in zip_longest(rates, beside, fillvalue="")], []
    tables = rates, thresholds, given_rows(curves), difference_rows(curves)
    parts = [format_table(rows) for rows in tables if len(rows) > 1]
    return f"{curves[0].title}\n" + "\n\n".join(filter(None, [*parts, footnote(curves)]))


def rate_rows(curves: Sequence[Curve]) -> Table:
    first, ends = curves[0], [curve.end() for curve in curves]
    rows = [[f"at most this many {first.false_events}", *(curve.label for curve in curves)]]
    for points in zip(*(curve.operating_points() for curve in curves), strict=True):
        rows.append([points[0].name, *(estimate(point.rate, point.interval) for point in points)])
    if first.rules.has_ranking_sum:
        rows.append([RANKING_SUM, *(estimate(curve.ranking_sum(), curve.ranking_interval()) for curve in curves)])
    rows.append([ends[0].name, *(estimate(end.rate, end.interval) for end in ends)])
    rows.append(["correct / faces", *(f"{end.correct} / {one.total}" for end, one in zip(ends, curves, strict=True))])
    return [*rows, [first.false_events, *(str(end.false) for end in ends)]]


def threshold_rows(curves: Sequence[Curve]) -> Table:
    rows = [["threshold at", *(curve.label for curve in curves)]]
    for points in zip(*(curve.operating_points() for curve in curves), strict=True):
        rows.append([points[0].name, *(exact(point.threshold) for point in points)])
    return rows


def given_rows(curves: Sequence[Curve]) -> Table:
    rows = [["given threshold", "score file", "threshold", "rate", curves[0].false_events, "per image"]]
    for curve in curves:
        for point in curve.given_points():
            rate, false = estimate(point.rate, point.interval), estimate(point.false, point.false_interval, ".0f")
            rows.append(
                [point.name, curve.label, exact(point.threshold), rate, false, f"{point.false / curve.images:.4f}"]
            )
    return rows


def difference_rows(curves: Sequence[Curve]) -> Table:
    """Each further curve less the first, where both count the same faces."""
    paired = [(curve.label, gaps) for curve in curves[1:] if (gaps := differences(curve, curves[0]))]
    rows = [[f"difference from {curves[0].label}", *(label for label, _ in paired)]]
    for row in zip(*(gaps for _, gaps in paired), strict=True):
        rows.append([row[0].name, *(estimate(gap.difference, gap.interval, "+.4f") for gap in row)])
    return rows


def footnote(curves: Sequence[Curve]) -> str:
    """What the brackets hold, and why anything is left out."""
    first, notes = curves[0], []
    if first.resamples:
        how = "images" if first.kind == "detection" else "subjects and images"
        count, seed = len(first.resamples.rates), first.resamples.seed
        notes.append(f"In brackets: {100 * CONFIDENCE:g} % intervals from {count:,} resamples of {how}, seed {seed}.")
        if any(point.interval is None for curve in curves for point in curve.points()):
            notes.append(f"An interval needs at least {FEWEST} {how}, and as many allowed {first.false_events}.")
    if any(not differences(curve, first) for curve in curves[1:]):
        notes.append("Score files that cover different images have no paired difference.")
    return "\n".join(notes)


def estimate(value: float, interval: Interval | None, form: str = ".4f") -> str:
    return f"{value:{form}}" + (f" [{interval[0]:{form}}, {interval[1]:{form}}]" if interval else "")


def exact(threshold: float | None) -> str:
    """With every digit, since a rounded threshold gives other counts."""
    return "none" if threshold is None else repr(threshold)
