"""Options that several commands take."""

import gc
import inspect
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from baseline.cli.app import Many
from baseline.core.errors import BaselineError

if TYPE_CHECKING:
    from baseline.api.pipeline import Pipeline

Decorator = Callable[[Any], Any]
PATH = click.Path(path_type=Path)
COUNT = click.IntRange(1)


def together(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda wrapped, decorator: decorator(wrapped), reversed(decorators), command)


data = click.option("-d", "--data-directory", "data", type=PATH, required=True, help="The data folder.")
which = click.option("-y", "--which-set", "which", default="validation", help="The set to work on.")
limit = click.option("--limit", type=COUNT, metavar="N", help="Only the set's first N images.")
subjects = click.option("--subjects", type=COUNT, metavar="N", help="Only the images of subjects 1 to N.")
results = click.option("--results", type=PATH, default="results", help="Where result folders are made.")
name = click.option("--name", help="The experiment's folder among the results.")
work = click.option("--work", type=PATH, default="work", help="Where stages keep their results.")
earlier_work = click.option(
    "--work",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Faces that were forgotten in this folder count nowhere.  [default: work]",
)
json_file = click.option("--json", "json_file", type=PATH, help="Also write the numbers to this file.")


def config(default: str = "default") -> Decorator:
    return click.option("-c", "--config", default=default, help="light, modern, uccs-2018, uccs-2024 or a file.")


device = together(
    click.option("-g", "--gpus", cls=Many, type=click.IntRange(0), metavar="ID...", help="The GPUs to use."),
    click.option("--device", help="cpu or cuda; without it, a GPU if there is one."),
)
detector = click.option("--detector", help="mtcnn, scrfd-2.5g, labels, a model or score file; see `baseline list`.")
detector_settings = together(
    click.option("--thresholds", type=float, nargs=3, metavar="P R O", help="Of MTCNN's three networks."),
    click.option("--min-face", type=float, help="The smallest face: pixels, or a share of the short side."),
    click.option("--max-faces", type=int, metavar="N", help="The most boxes per image."),
)
detection = together(detector, detector_settings)
extraction = together(
    click.option("--extractor", help="A name from `baseline list`, a tuned model, an ONNX file or a plug-in."),
    click.option("--weights", type=PATH, help="The extractor's weights."),
    click.option("--preset", help="The input format of a model that declares none, such as arcface."),
)
scorer = click.option("--scorer", help="cosine, learned or a plug-in.")
template_settings = together(
    click.option("--template", metavar="FILE.py:NAME", help="Your own function from features to a template."),
    click.option("--unknown-templates/--no-unknown-templates", default=None, help="Use the -1 and -2 templates."),
)
enrolment = together(scorer, template_settings)
scoring = together(
    click.option("--similarity", metavar="FILE.py:NAME", help="Your own function to compare with."),
    click.option("-m", "--maximum-scores", "max_scores", type=COUNT, metavar="N", help="The most pairs in a row."),
)
computing = together(
    work,
    click.option("--exact", is_flag=True, default=None, help="libjpeg and float32, on any device."),
    device,
    click.option("-P", "--parallel", type=COUNT, metavar="N", help="The number of CPU workers."),
    click.option("--scheduler", "client", metavar="ADDRESS", help="Work on this running Dask cluster."),
    click.option("--batch-size", type=COUNT, metavar="N", help="Images per batch."),
    click.option("-F", "--force", is_flag=True, help="Redo what is stored."),
)
score_files = together(
    click.option(
        "-r", "--result-files", "files", cls=Many, type=PATH, required=True, metavar="FILE...", help="Score files."
    ),
    click.option("-l", "--labels", cls=Many, metavar="TEXT...", help="One name for each."),
)
overlap = click.option(
    "-t", "--overlap-threshold", "overlap", type=click.FloatRange(0, 1, min_open=True), default=0.5, help="For a match."
)
rank = click.option("-R", "--rank", type=COUNT, default=1, help="A face counts if its subject is within this rank.")


def take_system(options: dict[str, Any], **changes: Any) -> "Pipeline":
    """Builds the pipeline from the options that belong to it, and removes those from `options`."""
    pipeline_class = _import_pipeline()
    from baseline.core.experiment import KEYS

    spreads = "parallel" in options  # the command has the `computing` options
    if not spreads and len(options.get("gpus", ())) > 1:
        raise BaselineError("this command works on one device; give -g one GPU")
    names = [*inspect.signature(pipeline_class).parameters, *KEYS]
    settings = {name: options.pop(name) for name in names if name in options} | changes
    pipeline = pipeline_class(**settings)
    if pipeline.executor is pipeline.executor.local:
        return pipeline
    if spreads:
        context = click.get_current_context()
        pipeline.executor = context.meta.setdefault("baseline.executor", pipeline.executor)  # one cluster per command
        context.call_on_close(pipeline.close)
    elif settings.get("device"):
        from baseline.execution.choice import choose_executor

        pipeline.executor = choose_executor(pipeline.work, device=settings["device"])
    else:
        raise BaselineError("this command works on one device, not on the config's [cluster]; give -g or --device")
    return pipeline


def _import_pipeline() -> type["Pipeline"]:
    """torch brings many objects that last, which the collector would walk again and again."""
    gc.disable()
    try:
        from baseline.api.pipeline import Pipeline
    finally:
        # Into the oldest generation. Left frozen, they would keep a plug-in's files from being closed at exit.
        gc.freeze()
        gc.unfreeze()
        gc.enable()
    return Pipeline
