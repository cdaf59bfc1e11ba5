"""The table of operating points as CSV, Markdown or LaTeX. Labels stay text in each."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from baseline.core.errors import BaselineError
from baseline.core.files import writing
from baseline.evaluation.curves import RANKING_SUM, Curve
from baseline.evaluation.differences import differences
from baseline.evaluation.tables import Table, difference_rows, footnote, given_rows, rate_rows, threshold_rows

COLUMNS = (
    *("label", "point", "threshold", "correct", "total", "false", "images", "rate", "rate_low", "rate_high"),
    *("false_low", "false_high", "difference", "difference_low", "difference_high"),
)
LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
}


def check_table_name(path: str | Path) -> None:
    if Path(path).suffix.lower() not in WRITERS:
        raise BaselineError(f"{path}: a table's name must end in {', '.join(WRITERS)}")


def write_table(curves: Sequence[Curve], path: str | Path) -> None:
    check_table_name(path)
    with writing(path) as stream:
        WRITERS[Path(path).suffix.lower()](curves, stream)


def _csv(curves: Sequence[Curve], stream: IO[str]) -> None:
    """One row per score file and point, one number per cell."""
    writer = csv.DictWriter(stream, COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for curve in curves:
        gaps = {} if curve is curves[0] else {gap.name: gap for gap in differences(curve, curves[0])}
        label = re.sub(r"^(?=\s*[-=+@])", "'", curve.label)  # or a spreadsheet would run it
        for row in _records(curve):
            if gap := gaps.get(row["point"]):
                row |= {"difference": gap.difference, **_ends("difference", gap.interval)}
            writer.writerow(row | {"label": label, "total": curve.total, "images": curve.images})


def _records(curve: Curve) -> Iterator[dict[str, Any]]:
    for point in curve.points():
        ends = _ends("rate", point.interval) | _ends("false", point.false_interval)
        yield {"point": point.name, **point._asdict(), **ends}
    if curve.rules.has_ranking_sum:
        yield {"point": RANKING_SUM, "rate": curve.ranking_sum(), **_ends("rate", curve.ranking_interval())}


def _ends(name: str, interval: tuple[float, float] | None) -> dict[str, float]:
    return {f"{name}_low": interval[0], f"{name}_high": interval[1]} if interval else {}


def _markdown(curves: Sequence[Curve], stream: IO[str]) -> None:
    stream.write(f"**{curves[0].title}**\n\n")
    for rows in _tables(curves):
        cells = [[re.sub(r"[\\`*_<>|&~$]|\](?=[(\[])", r"\\\g<0>", cell) for cell in row] for row in rows]
        cells.insert(1, ["---", *["---:"] * (len(rows[0]) - 1)])
        stream.write("".join(f"| {' | '.join(row)} |\n" for row in cells) + "\n")
    stream.write(footnote(curves) + "\n")


def _latex(curves: Sequence[Curve], stream: IO[str]) -> None:
    stream.writelines(f"% {line}\n" for line in [curves[0].title, *footnote(curves).splitlines()])
    for rows in _tables(curves):
        header, *body = (" & ".join(map(_latex_cell, row)) + r" \\" for row in rows)
        opening = r"\begin{tabular}{l" + "r" * (len(rows[0]) - 1) + "}"
        stream.write("\n".join([opening, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"]) + "\n\n")


def _latex_cell(text: str) -> str:
    return re.sub(r"(?<![^\s\[])-(?=\d)", "$-$", text.translate(str.maketrans(LATEX)))


def _tables(curves: Sequence[Curve]) -> list[Table]:
    tables = (rows(curves) for rows in (rate_rows, threshold_rows, given_rows, difference_rows))
    return [[[" ".join(cell.split()) for cell in row] for row in rows] for rows in tables if len(rows) > 1]


WRITERS = {".csv": _csv, ".md": _markdown, ".tex": _latex}
