"""The command that adapts a model to the user's data."""

from typing import Any

import click

from baseline.cli import options
from baseline.cli.app import main
from baseline.cli.options import COUNT, PATH, take_system
from baseline.core.errors import BaselineError, some


@main.command()
@options.data
@click.option("-o", "--output", type=PATH, required=True, help="The model file, for --detector or --extractor.")
@click.option("-y", "--which-set", "which", help="The labelled set to learn from, if not the training set.")
@options.config()
@click.option("--tune", type=click.Choice(["detector", "extractor"]), default="detector", help="Which model to adapt.")
@click.option("--detector", help="The detector to adapt, or the one that finds the extractor's faces.")
@options.extraction
@click.option("--min-face", type=float, help="The smallest face: pixels, or a share of the short side.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the split and all sampling.")
@click.option("--rounds", type=COUNT, help="Each ends with a checkpoint. The default depends on the model.")
@click.option("--steps", type=COUNT, help="In each round. The default depends on the model.")
@options.work
@options.device
@click.option("-F", "--force", is_flag=True, help="Start over instead of resuming.")
def finetune(**given: Any) -> None:
    """Adapt the detector or the extractor to the training set."""
    from baseline.api.finetuning import finetune
    from baseline.evaluation.tables import all_tables, format_table

    role = given["tune"]
    if role == "detector" and (given["extractor"] or given["weights"] or given["preset"]):
        raise BaselineError("--extractor, --weights and --preset need --tune extractor")
    system = take_system(given)
    tuning = finetune(system=system, **given)
    click.echo(f"\nOn the {tuning.held_out}, which also chose the model:")
    if role == "extractor":
        click.echo("Each face counts as it is and in a degraded copy, both as its subject and as a stranger.")
    click.echo(format_table(all_tables(tuning.curves)[0]) + "\n")
    if not tuning.improved:
        click.echo(f"Nothing beat the stock {role}. The model file holds the stock {role}, not the tuned one.")
    for kind, path in tuning.files.items():
        click.echo(f"{kind}: {path}")
    if tuning.failures:
        raise BaselineError(f"{len(tuning.failures)} images could not be read: {some(tuning.failures, 3)}")
