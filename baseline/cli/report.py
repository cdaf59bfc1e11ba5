"""The page of curves and errors."""

from typing import Any

import click

from baseline.cli import options
from baseline.cli.app import main
from baseline.cli.evaluation import only_present, resampling
from baseline.cli.options import PATH, together


@main.command()
@together(options.data, options.which, options.score_files)
@click.option("-o", "--output", type=PATH, required=True, metavar="PAGE.html", help="The page to write.")
@together(options.overlap, options.rank, only_present, resampling)
@click.option("--images/--no-images", "with_images", default=True, help="Without them, the page holds no face.")
@click.option("--blur-images", type=click.IntRange(0), default=256, metavar="N", help="Images to sample for blur.")
@options.work
def report(**given: Any) -> None:
    """Write one HTML page of curves, tables and the worst errors."""
    from baseline.report.report import report

    click.echo(f"report: {report(**{name: value for name, value in given.items() if value is not None})}")
