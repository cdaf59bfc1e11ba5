"""The four scripts of the 2018 package: today's commands under the old flags and file names."""

from typing import Any

import click

from baseline.cli import options
from baseline.cli.app import Command
from baseline.cli.evaluation import as_whole, evaluate_files
from baseline.cli.options import COUNT, PATH, Decorator, together
from baseline.cli.stages import call


def stage_options(kind: str) -> Decorator:
    default = f"results/UCCS-v2-{kind}-baseline-%s.txt"
    result_file = click.option("-w", "--result-file", "output", default=default, help="%s stands for the set.")
    return together(
        options.data, options.which, result_file, options.config("uccs-2018"), options.detection, options.computing
    )


def evaluator_options(plot_flag: str, plot: str, counts_flag: str) -> Decorator:
    return together(
        options.data,
        options.which,
        options.score_files,
        options.overlap,
        click.option("-w", plot_flag, "plot", type=PATH, default=plot, help="The plot."),
        click.option("-x", "--only-present", is_flag=True, help="Ignore the images that a score file lacks."),
        as_whole,
        click.option("-p", counts_flag, "counts", is_flag=True, help="Plot numbers of faces, not rates."),
        click.option("-s", "--log-x", is_flag=True, help="Use a log axis for x."),
        options.json_file,
        options.earlier_work,
    )


@click.command(cls=Command)
@stage_options("detection")
@click.option("-x", "--display", is_flag=True, help="Also write pictures with the boxes drawn.")
@click.option("-q", "--debug", "limit", type=COUNT, metavar="N", help="Only the first N images.")
def baseline_detector(output: str, **given: Any) -> None:
    """Write the baseline's detection score file."""
    call("detect", given | {"output": output.replace("%s", given["which"])})


@click.command(cls=Command)
@stage_options("recognition")
@together(options.extraction, options.scoring)
@click.option("-q", "--debug", "subjects", type=COUNT, metavar="N", help="Only subjects 1 to N.")
@click.option("--features-file", type=PATH, help="Export the training features to this HDF5 file.")
@click.option("--models-file", type=PATH, help="Export the templates.")
@click.option("--probes-file", help="Export the probes' features; %s stands for the set.")
def baseline_recognizer(output: str, probes_file: str | None, **given: Any) -> None:
    """Write the baseline's recognition score file."""
    named = {"output": output, "probes_file": probes_file}
    call("score", given | {key: name and name.replace("%s", given["which"]) for key, name in named.items()})


@click.command(cls=Command)
@evaluator_options("--froc-file", "UCCS-v2-FROC.pdf", "--plot-detection-numbers")
def evaluate_detector(**given: Any) -> None:
    """Plot FROC curves."""
    evaluate_files("detection", **given)


@click.command(cls=Command)
@evaluator_options("--dir-file", "UCCS-v2-DIR.pdf", "--plot-recognition-numbers")
@options.rank
def evaluate_recognizer(**given: Any) -> None:
    """Plot DIR curves."""
    evaluate_files("recognition", **given)
