"""Tables for the terminal."""

from collections.abc import Sequence

from baseline.evaluation.curves import Curve


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """The first row is the header. The first column is aligned left and the others right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in cells
    )


def operating_table(curves: Sequence[Curve]) -> str:
    """A row per operating point and a column per curve."""
    first = curves[0]
    rows: list[list[object]] = [[f"at most this many {first.false_events}", *(curve.label for curve in curves)]]
    for points in zip(*(curve.operating_points() for curve in curves), strict=True):
        rows.append([points[0].name, *(f"{point.rate:.4f}" for point in points)])
    if first.edition == 2024:
        rows.append(["ranking sum", *(f"{curve.ranking_sum():.4f}" for curve in curves)])
    rows.append(["any number", *(f"{curve.correct.max(initial=0) / curve.total:.4f}" for curve in curves)])
    rows.append(["correct / faces", *(f"{curve.correct.max(initial=0)} / {curve.total}" for curve in curves)])
    rows.append([first.false_events, *(curve.false.max(initial=0) for curve in curves)])
    return f"{first.title}\n{format_table(rows)}"
