"""The commands of the pipeline."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import baseline
from baseline.cli import options
from baseline.cli.app import main
from baseline.cli.options import PATH, take_system, together
from baseline.core.errors import BaselineError, some

if TYPE_CHECKING:
    from baseline.stages.results import Outcome

common = together(options.data, options.config(), options.detection)
recognition = together(
    common,
    options.which,
    click.option("-w", "--result-file", "output", type=PATH, help="The recognition score file."),
    options.extraction,
    options.enrolment,
    options.scoring,
    options.limit,
    options.subjects,
    options.results,
    options.name,
    options.computing,
)


def call(stage: str, given: dict[str, Any]) -> None:
    system = take_system(given)
    summarise(getattr(baseline, stage)(system=system, **given))


def summarise(outcome: "Outcome") -> None:
    """Tables and paths go to standard output. The exit status is 0 only if every image was processed."""
    from baseline.evaluation.tables import operating_table

    for curve in outcome.curves.values():
        click.echo(f"\n{operating_table([curve])}\n")
    if outcome.missing_subjects:
        click.echo(f"Subjects without a template: {', '.join(map(str, outcome.missing_subjects))}", err=True)
    for kind, path in outcome.files.items():
        click.echo(f"{kind}: {path}")
    if outcome.failures:
        raise BaselineError(
            f"the results lack {len(outcome.failures)} of the images, whose faces count as missed: "
            f"{some(sorted(outcome.failures), 3)}. Mend them and run the command again"
        )


@main.command()
@recognition
def run(**given: Any) -> None:
    """Run every stage, then evaluate if the set has labels."""
    call("run", given)


@main.command()
@common
@options.which
@click.option("-w", "--result-file", "output", type=PATH, help="The detection score file.")
@click.option("-x", "--display", is_flag=True, help="Also write pictures with the boxes drawn.")
@together(options.limit, options.results, options.name, options.computing)
def detect(**given: Any) -> None:
    """Find the faces of a set, or of a plain folder of images."""
    call("detect", given)


@main.command()
@common
@options.which
@click.option("-w", "--result-file", "output", type=PATH, help="Also export the features to this HDF5 file.")
@together(options.extraction, options.limit, options.subjects, options.computing)
def extract(**given: Any) -> None:
    """Crop the faces of a set and store their features."""
    call("extract", given)


@main.command()
@common
@click.option("-w", "--result-file", "output", type=PATH, help="Also export the templates to this HDF5 file.")
@together(options.extraction, options.enrolment, options.subjects, options.computing)
def enroll(**given: Any) -> None:
    """Build the templates from the training set."""
    call("enroll", given)


@main.command()
@recognition
def score(**given: Any) -> None:
    """Write the recognition score file."""
    call("score", given)


@main.command()
@click.option("-o", "--output", type=PATH, default="baseline-demo", help="The folder to make.")
@click.option("-c", "--config", help="Such as light, whose weights are downloaded. Without it, none are needed.")
def demo(output: Path, config: str | None) -> None:
    """Do the whole job on sample photographs."""
    from baseline.api.demo import demo

    summarise(demo(output, config))
