"""The command that names faces."""

from typing import Any

import click

from baseline.cli import options
from baseline.cli.app import main
from baseline.cli.options import PATH, together
from baseline.cli.stages import call


@main.command()
@click.argument("pictures", type=PATH, nargs=-1, required=True)
@click.option("--gallery", type=PATH, required=True, help="A folder with a subfolder or a picture for each person.")
@click.option("-w", "--result-file", "output", type=PATH, help="The CSV file of names.")
@click.option("-x", "--display", is_flag=True, help="Also write pictures with the names drawn.")
@click.option("--false-rate", type=float, default=0.01, help="The share of strangers that may be named.")
@click.option("--threshold", type=float, help="The lowest score to name, in place of --false-rate.")
@together(options.config("light"), options.detection, options.extraction, options.scorer)
@together(options.results, options.computing)
def identify(**given: Any) -> None:
    """Name the faces in PICTURES, which are files or folders. Strangers stay unnamed."""
    call("identify", given)
