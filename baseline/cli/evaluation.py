"""The commands that read score files."""

from pathlib import Path
from typing import Any

import click

from baseline.cli import options
from baseline.cli.app import evaluate, main
from baseline.cli.options import PATH, together
from baseline.errors import BaselineError

common = together(
    options.data,
    options.which,
    options.score_files,
    options.overlap,
    click.option("--only-present", is_flag=True, help="Ignore the images that a score file lacks."),
    click.option("--counts", is_flag=True, help="Plot numbers of faces, not rates."),
    options.json_file,
)
PLOT = "The plot: PDF, PNG or SVG. Without it, a PDF in the score file's folder under results/."


def evaluate_files(
    kind: str,
    data: Path,
    files: tuple[Path, ...],
    plot: Path | None,
    counts: bool,
    json_file: Path | None = None,
    log_x: bool = True,
    **rules: Any,
) -> None:
    from baseline.data.files import check_outputs, write_json
    from baseline.data.protocol import Protocol
    from baseline.evaluation.evaluate import evaluate
    from baseline.evaluation.plots import check_plot_name, plot_curves
    from baseline.evaluation.tables import operating_table

    plot = plot or default_plot(files, "FROC" if kind == "detection" else "DIR", rules.get("rank", 1))
    check_plot_name(plot)
    check_outputs([plot, json_file], [*files, *Protocol(data).tables().values()])
    curves = evaluate(kind, data, files, **rules)
    click.echo(operating_table(curves))
    plot_curves(curves, plot, counts, log_x)
    click.echo(f"\nplot: {plot}")
    if json_file:
        write_json(json_file, {"results": [curve.as_json() for curve in curves]})


def default_plot(files: tuple[Path, ...], name: str, rank: int) -> Path:
    """Named after its score files, so that one experiment's plot never replaces another's."""
    from baseline.data.files import digest

    first, name = files[0], name + (f"-rank{rank}" if rank > 1 else "")
    if len(files) == 1 and Path("results").resolve() in first.resolve().parents:
        return first.with_name(f"{first.stem}-{name}.pdf")
    return Path("results") / f"{first.stem}-{digest([str(file.resolve()) for file in files])[:6]}-{name}.pdf"


@evaluate.command()
@common
@click.option("-w", "--froc-file", "plot", type=PATH, help=PLOT)
def detection(**given: Any) -> None:
    """The detection rate against false alarms (FROC)."""
    evaluate_files("detection", **given)


@evaluate.command()
@common
@options.rank
@click.option("-w", "--dir-file", "plot", type=PATH, help=PLOT)
def recognition(**given: Any) -> None:
    """The identification rate against false identifications (DIR)."""
    evaluate_files("recognition", **given)


@main.command()
@click.argument("ours", type=PATH)
@click.argument("theirs", type=PATH)
@click.option("--at-least", type=click.FloatRange(0, 1), default=0.0, help="Fail if the share is lower.")
def diff(ours: Path, theirs: Path, at_least: float) -> None:
    """Say how much of one score file another reproduces."""
    from baseline.evaluation.diff import diff

    found = diff(ours, theirs)
    click.echo(
        f"{found.share:.2%} of rows reproduced ({found.reproduced}; the files have {found.ours} and {found.theirs})"
    )
    if found.worst:
        click.echo("\n  ".join(["The worst differences:", *found.worst]))
    if found.share < at_least:
        raise BaselineError(f"that is less than {at_least:.2%}")
