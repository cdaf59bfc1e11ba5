"""Tables as rows of text, and their layout on the terminal."""

from collections.abc import Sequence

from baseline.evaluation.bootstrap import CONFIDENCE, FEWEST, Interval
from baseline.evaluation.curves import ANY_NUMBER, RANKING_SUM, Curve
from baseline.evaluation.differences import Rated, differences

Table = list[list[str]]


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """The first row is the header. The first column is aligned left and the others right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in cells
    )


def operating_table(curves: Sequence[Rated]) -> str:
    """All tables that apply, for the terminal. A single curve has its thresholds beside its rates."""
    tables = all_tables(curves)
    if len(curves) == 1 and isinstance(curves[0], Curve):
        rates, thresholds, *others = tables
        beside = {rates[0][0]: "threshold"} | {row[0]: row[1] for row in thresholds[1:]}
        tables = [[[*row, beside.get(row[0], "")] for row in rates], *others]
    return f"{curves[0].title}\n" + "\n\n".join(filter(None, [*map(format_table, tables), footnote(curves)]))


def all_tables(rated: Sequence[Rated]) -> list[Table]:
    """A column per system. A point past the end of every curve would repeat the row "any number", and is left out."""
    curves = [curve for curve in rated if isinstance(curve, Curve)]
    if curves:
        tables = [rate_rows(curves), threshold_rows(curves), given_rows(curves), difference_rows(curves)]
    else:
        tables = [value_rows(rated), difference_rows(rated)]
    repeated = past_every_end(curves)
    return [[row for row in rows if row[0] not in repeated] for rows in tables if len(rows) > 1]


def past_every_end(curves: Sequence[Curve]) -> set[str]:
    """The points that allow each curve all of its false events, unless the user asked for them."""
    if not curves or curves[0].chosen:
        return set()
    reached = {name for one in curves for name, limit in one.limits().items() if limit < one.false.max(initial=0)}
    return set(curves[0].limits()) - reached


def value_rows(rated: Sequence[Rated]) -> Table:
    rows = [["", *(one.label for one in rated)]]
    for points in zip(*(one.points() for one in rated), strict=True):
        rows.append([points[0].name, *(estimate(point.rate, point.interval) for point in points)])
    return [*rows, ["faces", *(str(one.total) for one in rated)]]


def rate_rows(curves: Sequence[Curve]) -> Table:
    first, ends = curves[0], [curve.end() for curve in curves]
    heading = f"at most this many {first.false_events}"
    if first.strangers:
        heading = f"naming at most this share of {first.strangers:,} unknown faces"
    rows = [[heading, *(curve.label for curve in curves)]]
    for points in zip(*(curve.operating_points() for curve in curves), strict=True):
        rows.append([points[0].name, *(estimate(point.rate, point.interval) for point in points)])
    if first.has_ranking_sum:
        rows.append([RANKING_SUM, *(estimate(curve.ranking_sum(), curve.ranking_interval()) for curve in curves)])
    rows.append([ends[0].name, *(estimate(end.rate, end.interval) for end in ends)])
    rows.append(["correct / faces", *(f"{end.correct} / {one.total}" for end, one in zip(ends, curves, strict=True))])
    return [*rows, [first.false_events, *(str(end.false) for end in ends)]]


def threshold_rows(curves: Sequence[Curve]) -> Table:
    rows = [["threshold at", *(curve.label for curve in curves)]]
    for points in zip(*(curve.operating_points() for curve in curves), strict=True):
        rows.append([points[0].name, *(exact(point.threshold) for point in points)])
    return [*rows, [ANY_NUMBER, *(exact(curve.at(curve.false.max(initial=0)).threshold) for curve in curves)]]


def given_rows(curves: Sequence[Curve]) -> Table:
    rows = [["given threshold", "score file", "threshold", "rate", curves[0].false_events, "per image"]]
    for curve in curves:
        for point in curve.given_points():
            rate, false = estimate(point.rate, point.interval), estimate(point.false, point.false_interval, ".0f")
            rows.append(
                [point.name, curve.label, exact(point.threshold), rate, false, f"{point.false / curve.images:.4f}"]
            )
    return rows


def difference_rows(curves: Sequence[Rated]) -> Table:
    """Each further curve less the first, where both count the same faces."""
    paired = [(curve.label, gaps) for curve in curves[1:] if (gaps := differences(curve, curves[0]))]
    rows = [[f"difference from {curves[0].label}", *(label for label, _ in paired)]]
    for row in zip(*(gaps for _, gaps in paired), strict=True):
        rows.append([row[0].name, *(estimate(gap.difference, gap.interval, "+.4f") for gap in row)])
    return rows


def footnote(curves: Sequence[Rated], intervals: str = "In brackets:") -> str:
    """What the brackets hold, and why anything is left out."""
    first, notes = curves[0], []
    if first.resamples:
        how = "subjects and images" if isinstance(first, Curve) else "subjects"
        how = "images" if first.kind == "detection" else how
        count, seed = len(first.resamples.rates), first.resamples.seed
        notes.append(f"{intervals} {100 * CONFIDENCE:g} % intervals from {count:,} resamples of {how}, seed {seed}.")
        if any(point.interval is None for curve in curves for point in curve.points()):
            events = f", and as many allowed {first.false_events}" if isinstance(first, Curve) else ""
            notes.append(f"An interval needs at least {FEWEST} {how}{events}.")
    notes += [note for one in curves for note in one.lacks.notes(one.label)]
    notes += [note for one in curves if not isinstance(one, Curve) for note in one.notes]
    if any(not differences(curve, first) for curve in curves[1:]):
        notes.append("Score files that cover different images have no paired difference.")
    return "\n".join(notes)


def estimate(value: float, interval: Interval | None, form: str = ".4f") -> str:
    return f"{value:{form}}" + (f" [{interval[0]:{form}}, {interval[1]:{form}}]" if interval else "")


def exact(threshold: float | None) -> str:
    """With every digit, since a rounded threshold gives other counts."""
    return "none" if threshold is None else repr(threshold)
