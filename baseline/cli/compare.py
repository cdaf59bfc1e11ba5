"""The commands for ablations: running several systems, and listing those that were run."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from baseline.cli import evaluation, options
from baseline.cli.app import Many, main
from baseline.cli.options import PATH, take_system, together
from baseline.cli.stages import summarise
from baseline.core.errors import BaselineError

if TYPE_CHECKING:
    from baseline.api.pipeline import Pipeline

Settings = dict[str, Any]
BETWEEN_VALUES = r",(?![^\[]*\])(?!\s*\w+=)"  # a comma outside brackets that starts no parameter


def several(*flags: str, help: str) -> options.Decorator:
    return click.option(*flags, cls=Many, metavar="NAME...", help=help)


@main.command()
@together(options.data, options.which)
@several("-c", "--configs", "--config", help="The configs.  [default: default]")
@several("--detectors", "--detector", help="The detectors.")
@several("-e", "--extractors", "--extractor", help="The extractors. Each may end in ,weights=FILE and ,preset=NAME.")
@several("--scorers", "--scorer", help="The scorers.")
@click.option("--vary", cls=Many, metavar="KEY=A,B...", help="Values of any config key, as in detector.min_face=20,40.")
@click.option("-l", "--labels", cls=Many, metavar="TEXT...", help="One name for each combination.")
@click.option(
    "--measure",
    type=click.Choice(["dir", "fpir", "cmc", "froc", "ap"]),
    default="dir",
    help="As in `evaluate`. froc and ap run the detectors alone.",
)
@together(options.rank, evaluation.points, evaluation.tables, options.json_file)
@click.option("-w", "--dir-file", "plot", type=PATH, help="The plot: PDF, PNG or SVG. Without it, a PDF in results/.")
@click.option("--intervals", "bands", is_flag=True, help="Draw the 95 % intervals as bands.")
@together(evaluation.look, options.detector_settings, options.template_settings, options.scoring)
@together(options.limit, options.subjects, options.results, options.computing)
def compare(labels: tuple[str, ...], json_file: Path | None, **given: Any) -> None:
    """Run every combination of configs, models and settings, for one plot and one table."""
    from baseline.core.files import write_json
    from baseline.evaluation.export import as_json
    from baseline.evaluation.tables import operating_table
    from baseline.formats.protocol import Protocol

    variants = combinations(given)
    if labels and len(labels) != len(variants):
        raise BaselineError(f"{len(labels)} labels were given for {len(variants)} combinations")
    stage = ("data", "which", "measure", "points", "rank", "plot", "tables", "bands", "limit", "subjects", "results")
    call = {name: given.pop(name) for name in stage} | evaluation.take_look(given)
    protocol = Protocol(call["data"])
    outputs = [call["plot"], json_file, *call["tables"]]

    def systems() -> Iterator["Pipeline"]:
        return (take_system(dict(given), **variant) for variant in variants)

    check_systems(systems(), protocol.edition, outputs, detects_only=call["measure"] in ("froc", "ap"))
    from baseline.api.compare import compare, place_for

    outcome = compare(systems=systems(), labels=labels, **call)
    curves = list(outcome.curves.values())
    if json_file:
        write_json(place_for(json_file, outcome), as_json(curves))
    click.echo(f"\n{operating_table(curves)}\n")
    summarise(replace(outcome, curves={}))


def combinations(given: dict[str, Any]) -> list[Settings]:
    """Takes the options that vary out of `given`. The last of them changes fastest."""
    from baseline.core.experiment import KEYS
    from baseline.core.settings import options_of

    axes: dict[str, list[Settings]] = {
        "config": [{"config": name} for name in given.pop("configs")],
        "detector.name": [{"detector": name} for name in given.pop("detectors")],
        "extractor.name": list(map(options_of, given.pop("extractors"))),
        "scoring.scorer": [{"scorer": name} for name in given.pop("scorers")],
    }
    fixed = {key for keyword, key in KEYS.items() if given.get(keyword) is not None}
    for entry in given.pop("vary"):
        keyword, _, values = entry.partition("=")
        key = KEYS.get(keyword, keyword)
        if not values:
            raise BaselineError(f"--vary takes a key and its values, as in detector.min_face=20,40, not {entry}")
        if key in fixed or axes.get(key):
            raise BaselineError(f"{key} is given twice; put all of its values in one place")
        axes[key] = [{key: _value(key, text.strip())} for text in re.split(BETWEEN_VALUES, values)]
    for key, choices in axes.items():
        if any(choices.count(choice) > 1 for choice in choices):
            raise BaselineError(f"a value of {key} is given twice")
    return [{k: v for part in parts for k, v in part.items()} for parts in product(*filter(None, axes.values()))]


def _value(key: str, text: str) -> Any:
    """As in a config file, but text needs no quotes, even where it looks like a number."""
    from baseline.core.experiment import describe

    try:
        describe("default", **{key: text})
    except BaselineError as error:
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            raise error from None
    return text


def check_systems(
    systems: Iterator["Pipeline"], edition: int | None, outputs: list[Path | None], detects_only: bool
) -> None:
    """Loads each model once, so that a fault in the last system does not wait for the work of the others."""
    from baseline.core.guard import check_outputs
    from baseline.stages.engine import reads

    loaded = set()
    for system in systems:
        system.experiment.check_edition(edition)
        check_outputs(outputs, [partial(reads, system.experiment.but(detects_only=detects_only), system.executor)])
        config = system.config
        parts = {"detector": config.detector, "extractor": config.extractor, "scorer": config.scoring}
        for part in ["detector"] if detects_only else parts:
            if parts[part] not in loaded:
                getattr(system.engine, part)
                loaded.add(parts[part])


@main.command()
@together(options.results, options.which)
@click.option("--at", "point", default="0.1/image", metavar="POINT", help="The operating point of the rates.")
@together(options.json_file, options.earlier_work)
def experiments(json_file: Path | None, work: Path | None, **given: Any) -> None:
    """List the experiments in results/, with their settings and rates."""
    from baseline.api.experiments import experiments, experiments_table
    from baseline.core.files import write_json
    from baseline.core.guard import check_outputs

    check_outputs([json_file])
    found = experiments(work=work or "work", **given)
    if json_file:
        write_json(json_file, {"format": 1, "results": found})
    click.echo(experiments_table(found, given["which"], given["point"]))
