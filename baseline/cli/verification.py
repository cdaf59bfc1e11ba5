"""The commands of the still-image verification challenge."""

from pathlib import Path
from typing import Any

import click

from baseline.cli import options
from baseline.cli.app import Many, evaluate, main
from baseline.cli.evaluation import PLOT, default_plot
from baseline.cli.options import PATH, take_system, together
from baseline.cli.stages import summarise
from baseline.core.errors import BaselineError


def files_option(*names: str, help: str) -> options.Decorator:
    return click.option(*names, cls=Many, type=PATH, metavar="FILE...", help=help)


@main.command()
@options.data
@click.option("-e", "--experiment", help="frgc-4, gbu-good, gbu-bad, gbu-ugly, pasc-frontal or a file.")
@click.option("--target", type=PATH, help="The target sigset.")
@click.option("--query", type=PATH, help="The query sigset.")
@click.option("--mask", type=PATH, help="The mask; without one, an unofficial one from the subject names.")
@click.option("--use-eyes", is_flag=True, help="Take the experiment's eye coordinates instead of detecting.")
@files_option("--eyes", help="Take these eye coordinates instead of detecting.")
@click.option("--training", type=PATH, help="A sigset of other people, for an extractor that needs fitting.")
@click.option("--training-images", type=PATH, help="The folder of its images, if that is not the data folder.")
@click.option("-w", "--result-file", "output", type=PATH, help="The matrix. The other files are named after it.")
@click.option("--transposed", type=PATH, help="Another name for the scores with a row per target: CSV or NPY.")
@together(options.config(), options.detection, options.extraction, options.results, options.computing)
def verify(**given: Any) -> None:
    """Compare every query with every target (FRGC, GBU, PaSC)."""
    from baseline.challenges.verification.presenting import roc_table
    from baseline.challenges.verification.verify import verify

    system = take_system(given)
    outcome, roc = verify(system=system, **given)
    if roc:
        click.echo(f"\n{roc_table([roc])}\n")
    summarise(outcome)


@evaluate.command()
@options.score_files
@files_option("--mask", "masks", help="One mask for all matrices, or one for each.")
@files_option("--target", "targets", help="Target sigsets: to check the masks by, or to build unofficial ones.")
@files_option("--query", "queries", help="Query sigsets, likewise.")
@click.option("--far", "fars", cls=Many, type=float, metavar="RATE...", help="Rates besides 0.001, 0.01 and 0.1.")
@click.option("-w", "--plot-file", "plot", type=PATH, help=PLOT)
@files_option("--roc", "roc_files", help="Also write each matrix's ROC as CSV.")
@click.option("--all-points", is_flag=True, help="Keep every point of a ROC that has more than two million.")
@options.json_file
def verification(plot: Path | None, roc_files: tuple[Path, ...], json_file: Path | None, **given: Any) -> None:
    """The verification rate against the false accept rate (ROC)."""
    from baseline.challenges.verification.evaluate import evaluate
    from baseline.challenges.verification.presenting import plot_rocs, roc_table, write_roc
    from baseline.core.files import write_json
    from baseline.core.guard import check_outputs
    from baseline.evaluation.plots import check_plot_name

    if roc_files and len(roc_files) != len(given["files"]):
        raise BaselineError(f"--roc needs one file for each of the {len(given['files'])} matrices")
    inputs = [path for key in ("files", "masks", "targets", "queries") for path in given[key]]
    plot = plot or default_plot(tuple(inputs), "ROC", 1)
    check_plot_name(plot)
    check_outputs([plot, json_file, *roc_files], inputs)
    rocs = evaluate(**given)
    click.echo(roc_table(rocs))
    plot_rocs(rocs, plot)
    click.echo(f"\nplot: {plot}")
    for roc, path in zip(rocs, roc_files, strict=False):
        write_roc(roc, path)
    if json_file:
        write_json(json_file, {"format": 1, "results": [roc.as_json() for roc in rocs]})
