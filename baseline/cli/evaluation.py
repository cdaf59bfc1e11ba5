"""The commands that read score files."""

from pathlib import Path
from typing import Any

import click

from baseline.cli import options
from baseline.cli.app import Many, evaluate, main
from baseline.cli.options import PATH, together
from baseline.core.errors import BaselineError

resampling = together(
    click.option("--resamples", type=click.IntRange(100, 100_000), help="For the intervals.  [default: 1000]"),
    click.option("--seed", type=click.IntRange(0), help="For the intervals.  [default: 0]"),
)
as_whole = click.option("--as-whole", is_flag=True, help="Count what a partial score file lacks as missed.")
only_present = together(
    click.option("--only-present", is_flag=True, help="Ignore the images that a score file lacks."), as_whole
)
points = click.option(
    "--at", "points", cls=Many, metavar="POINT...", help="The operating points, such as 100 or 0.1/image."
)
tables = click.option(
    "--table", "tables", type=PATH, multiple=True, help="Export the table: .csv, .md or .tex. Repeatable."
)
look = together(
    click.option("--size", type=float, nargs=2, metavar="W H", help="The plot's size in inches.  [default: 3.4 2.7]"),
    click.option("--title", help="The plot's title; '' for none."),
    click.option("--xlim", type=float, nargs=2, metavar="LOW HIGH", help="The range of the x axis."),
    click.option("--ylim", type=float, nargs=2, metavar="LOW HIGH", help="The range of the y axis."),
    click.option("--style", metavar="FILE", help="A matplotlib style file, or the name of one of its styles."),
)
common = together(
    options.data,
    options.which,
    options.score_files,
    options.overlap,
    only_present,
    click.option("--counts", is_flag=True, help="Plot numbers of faces, not rates."),
    look,
    click.option("--note/--no-note", default=True, help="Say in the plot's margin how many images have no row."),
    points,
    click.option("--intervals", is_flag=True, help="Add 95 % bootstrap intervals to the tables and the plot."),
    resampling,
    click.option("--threshold", "thresholds", type=float, multiple=True, help="Also count at this score. Repeatable."),
    click.option("--thresholds-from", type=PATH, help="Apply the thresholds in another evaluation's --json file."),
    tables,
    options.json_file,
    options.earlier_work,
)
recognition_measure = click.option(
    "--measure",
    type=click.Choice(["dir", "fpir", "cmc"]),
    default="dir",
    help="fpir: against the share of unknown faces that are named. cmc: against the rank.",
)
PLOT = "The plot: PDF, PNG or SVG. Without it, a PDF in the score file's folder under results/."


def take_look(given: dict[str, Any]) -> dict[str, Any]:
    """Removes the options of `look`, and gives them as `plot_curves` takes them."""
    return {name: given.pop(name, None) for name in ("size", "title", "xlim", "ylim", "style")}


def evaluate_files(
    kind: str,
    data: Path,
    files: tuple[Path, ...],
    plot: Path | None,
    counts: bool,
    json_file: Path | None = None,
    log_x: bool = True,
    note: bool = True,
    tables: tuple[Path, ...] = (),
    intervals: bool = False,
    resamples: int | None = None,
    seed: int | None = None,
    thresholds: tuple[float, ...] = (),
    thresholds_from: Path | None = None,
    work: Path | None = None,
    **rules: Any,
) -> None:
    from baseline.core.files import write_json
    from baseline.core.guard import check_outputs
    from baseline.evaluation.bootstrap import RESAMPLES
    from baseline.evaluation.evaluate import MEASURES, evaluate
    from baseline.evaluation.export import as_json, check_table_name, write_table
    from baseline.evaluation.plots import check_plot_name, plot_curves
    from baseline.evaluation.tables import operating_table
    from baseline.formats.protocol import Protocol

    measure, look = rules.get("measure") or MEASURES[kind][0], take_look(rules)
    plot = plot or default_plot(files, measure.upper(), rules.get("rank", 1))
    check_plot_name(plot)
    for table in tables:
        check_table_name(table)
    if thresholds and thresholds_from:
        raise BaselineError("give either --threshold or --thresholds-from")
    inputs = [*files, *Protocol(data).tables().values(), *filter(None, [thresholds_from])]
    check_outputs([plot, json_file, *tables], inputs)
    resamples = resamples or (RESAMPLES if intervals or seed is not None else 0)
    rules |= {"thresholds": thresholds_from or thresholds, "work": work or "work"}
    curves = evaluate(kind, data, files, resamples=resamples, seed=seed or 0, **rules)
    click.echo(operating_table(curves))
    plot_curves(curves, plot, counts, log_x, bands=True, note=note, **look)
    click.echo(f"\nplot: {plot}")
    for table in tables:
        write_table(curves, table)
        click.echo(f"table: {table}")
    if json_file:
        write_json(json_file, as_json(curves))


def default_plot(files: tuple[Path, ...], name: str, rank: int) -> Path:
    """Named after its score files, so that one experiment's plot never replaces another's."""
    from baseline.store.folders import result_name

    first, name = files[0], name + (f"-rank{rank}" if rank > 1 else "")
    if len(files) == 1 and Path("results").resolve() in first.resolve().parents:
        return first.with_name(f"{first.stem}-{name}.pdf")
    return Path("results") / f"{result_name(first.stem, details=[str(file.resolve()) for file in files])}-{name}.pdf"


@evaluate.command()
@common
@click.option("--measure", type=click.Choice(["froc", "ap"]), default="froc", help="ap: average precision, as in COCO.")
@click.option("-w", "--froc-file", "plot", type=PATH, help=PLOT)
def detection(**given: Any) -> None:
    """The detection rate against false alarms (FROC)."""
    evaluate_files("detection", **given)


@evaluate.command()
@common
@options.rank
@recognition_measure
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
    from baseline.evaluation.reproduction import diff

    found = diff(ours, theirs)
    click.echo(
        f"{found.share:.2%} of rows reproduced ({found.reproduced}; the files have {found.ours} and {found.theirs})"
    )
    for remark in found.remarks:
        click.echo(remark)
    if found.worst:
        click.echo("\n  ".join(["The worst differences:", *found.worst]))
    if found.share < at_least:
        raise BaselineError(f"that is less than {at_least:.2%}")
