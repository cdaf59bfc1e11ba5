"""The command that validates inputs."""

from pathlib import Path

import click

from baseline.cli.app import Many, main
from baseline.cli.options import PATH
from baseline.core.errors import BaselineError


@main.command()
@click.option("-d", "--data-directory", "data", type=PATH, help="The data folder.")
@click.option("-y", "--which-set", "which", help="Only this set and the gallery; without it, every set.")
@click.option("-r", "--result-files", "files", cls=Many, type=PATH, metavar="FILE...", help="Submissions.")
@click.option("--images/--no-images", default=True, help="Decode every image.")
@click.option("--truth", type=PATH, help="For tracking submissions, in place of -d: the annotation file.")
def check(data: Path | None, which: str | None, files: tuple[Path, ...], images: bool, truth: Path | None) -> None:
    """List every fault of a data folder and of submissions."""
    passed = "No faults found."
    if data and not truth:
        from baseline.datasets.check import check
        from baseline.formats.protocol import Protocol

        faults = check(data, files, which=which, images=images)
        if Protocol(data).edition is None:
            passed = "Every image can be read. There is no protocol to check."
    elif truth and files and not data:
        from baseline.challenges.tracking.submission import check_submission

        faults = [fault for file in files for fault in check_submission(truth, file)]
    else:
        raise click.UsageError("give -d DATA, or --truth FILE with -r FILE")
    click.echo("\n".join(faults) or passed)
    if faults:
        raise BaselineError(f"{len(faults)} fault{'s' * (len(faults) > 1)} found")
