"""The command that measures what each step of recognition adds."""

from pathlib import Path
from typing import Any

import click

from baseline.cli import options
from baseline.cli.app import main
from baseline.cli.options import COUNT, PATH


@main.command("benchmark-watchlist")
@click.argument("lfw", type=PATH)
@click.option("-o", "--output", type=PATH, default="watchlist", help="The folder for its data sets, models and scores.")
@options.config("light")
@click.option("--seeds", type=COUNT, default=3, help="How many simulated cameras the first column averages.")
@click.option("--tune/--no-tune", default=True, help="Tune the extractor on each task that is not given one.")
@click.option(
    "--tuned",
    type=(str, click.Path(exists=True, dir_okay=False, path_type=Path)),
    multiple=True,
    metavar="TASK MODEL",
    help="An extractor that was tuned on the task far-0, far-1, ... or sharp-gallery.",
)
@options.work
def benchmark_watchlist(seeds: int, tuned: tuple[tuple[str, Path], ...], **given: Any) -> None:
    """Print what the learned scorer and a tuned extractor add, on LFW under a simulated camera."""
    from baseline.benchmark.watchlist import measure, table, tasks_for

    click.echo(table(measure(tasks=tasks_for(seeds), tuned=dict(tuned), **given)))
