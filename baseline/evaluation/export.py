"""The table of operating points as CSV, Markdown or LaTeX. Labels stay text in each."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from baseline.core.errors import BaselineError
from baseline.core.files import as_text, writing
from baseline.evaluation.curves import RANKING_SUM, Curve
from baseline.evaluation.differences import Curves, Rated, as_list, differences
from baseline.evaluation.latex import latex_table
from baseline.evaluation.tables import all_tables, footnote

COLUMNS = (
    *("label", "point", "threshold", "correct", "total", "false", "images", "rate", "rate_low", "rate_high"),
    *("false_low", "false_high", "difference", "difference_low", "difference_high"),
    *("images_without_rows", "partial"),
)


def check_table_name(path: str | Path) -> None:
    if Path(path).suffix.lower() not in WRITERS:
        raise BaselineError(f"{path}: a table's name must end in {', '.join(WRITERS)}")


def write_table(curves: Curves, path: str | Path) -> None:
    """The ending picks the format: .csv, .md or .tex."""
    check_table_name(path)
    curves = as_list(curves)
    if len({(curve.title, *(point.name for point in curve.points())) for curve in curves}) != 1:
        raise BaselineError("a table needs one or more curves, all of the same measure, rank and operating points")
    with writing(path) as stream:
        WRITERS[Path(path).suffix.lower()](curves, stream)


def as_json(curves: Sequence[Rated]) -> dict[str, Any]:
    paired = [[gap._asdict() for gap in differences(curve, curves[0])] for curve in curves[1:]]
    results = [curve.as_json() | {"differences": gaps} for curve, gaps in zip(curves, [[], *paired], strict=True)]
    return {"format": 1, "results": results}


def records(curves: Sequence[Rated]) -> Iterator[dict[str, Any]]:
    """One row per score file and point, one number per cell."""
    for at, curve in enumerate(curves):
        gaps = {gap.name: gap for gap in differences(curve, curves[0])} if at else {}
        for row in _records(curve):
            if gap := gaps.get(row["point"]):
                row |= {"difference": gap.difference, **_ends("difference", gap.interval)}
            yield row | {"label": curve.label, "total": curve.total, "images": curve.images} | curve.lacks.as_json()


def _csv(curves: Sequence[Rated], stream: IO[str]) -> None:
    writer = csv.DictWriter(stream, COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for row in records(curves):
        writer.writerow(row | {"label": as_text(row["label"])})


def _records(curve: Rated) -> Iterator[dict[str, Any]]:
    for point in curve.points():
        ends = _ends("rate", point.interval) | _ends("false", point.false_interval)
        yield {"point": point.name, **point._asdict(), **ends}
    if isinstance(curve, Curve) and curve.has_ranking_sum:
        yield {"point": RANKING_SUM, "rate": curve.ranking_sum(), **_ends("rate", curve.ranking_interval())}


def _ends(name: str, interval: tuple[float, float] | None) -> dict[str, float]:
    return {f"{name}_low": interval[0], f"{name}_high": interval[1]} if interval else {}


def _markdown(curves: Sequence[Rated], stream: IO[str]) -> None:
    stream.write(f"**{curves[0].title}**\n\n")
    for rows in all_tables(curves):
        cells = [[_markdown_text(cell) for cell in row] for row in rows]
        cells.insert(1, ["---", *["---:"] * (len(rows[0]) - 1)])
        stream.write("".join(f"| {' | '.join(row)} |\n" for row in cells) + "\n")
    stream.writelines(f"{_markdown_text(line)}\n" for line in footnote(curves).splitlines())


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_<>|&~$]|\](?=[(\[])", r"\\\g<0>", " ".join(text.split()))


def _latex(curves: Sequence[Rated], stream: IO[str]) -> None:
    stream.write(latex_table(curves))


WRITERS = {".csv": _csv, ".md": _markdown, ".tex": _latex}
