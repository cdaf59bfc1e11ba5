"""The commands that list and compare models."""

from dataclasses import replace
from importlib.metadata import EntryPoint
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from baseline.cli import options
from baseline.cli.app import Many, main
from baseline.cli.options import PATH, take_system, together
from baseline.cli.stages import summarise
from baseline.core.errors import BaselineError

if TYPE_CHECKING:
    from baseline.api.pipeline import Pipeline

# Names that stand for a family, with the module that it needs, our extra for that, and where its weights are.
FAMILIES = {
    "timm:MODEL": ("timm", "timm", "fetched by timm on first use, or --weights FILE"),
    "FILE.onnx": ("onnxruntime", "onnx", "in the file; needs --preset"),
}


@main.command("list")
def list_models() -> None:
    """Show the models and configs, and whether their weights are present."""
    from baseline.core.config import load_config, named_configs
    from baseline.detection.catalog import BUILTIN as DETECTORS
    from baseline.extraction.catalog import BUILTIN as EXTRACTORS
    from baseline.extraction.extractor import PRESETS
    from baseline.models.plugins import registered
    from baseline.scoring.catalog import BUILTIN as SCORERS

    extractors, detectors, scorers = (
        {name: _weights(point, builtin) for name, point in registered(group, builtin).items() if name != "timm"}
        for group, builtin in (("extractors", EXTRACTORS), ("detectors", DETECTORS), ("scorers", SCORERS))
    )
    configs = {}
    for name in named_configs():
        config = load_config(name)
        edition = f"the {config.edition} edition" if config.edition else "either edition"
        configs[name] = f"{config.detector.name} and {config.extractor.name}, for {edition}"
    families = {
        name: where if find_spec(module) else f'needs {module}: pip install ".[{extra}]"'
        for name, (module, extra, where) in FAMILIES.items()
    }
    plugin = {"FILE.py:NAME": "your own; see docs/plugins.md"}
    sections = {
        "Extractors (--extractor)": extractors | families | plugin,
        "Presets (--preset)": {
            name: f"aligned 112 x 112, {pixels.channels}, (p - {pixels.mean:g}) / {pixels.std:g}"
            for name, (_, pixels) in PRESETS.items()
        },
        "Detectors (--detector)": detectors | {"FILE": "a tuned model, a score file or YuNet's ONNX file"} | plugin,
        "Scorers (--scorer)": scorers | plugin,
        "Configs (-c)": configs,
    }
    width = max(len(name) for rows in sections.values() for name in rows)
    blocks = (
        [title, *(f"  {name:{width}}  {text}" for name, text in rows.items())] for title, rows in sections.items()
    )
    click.echo("\n\n".join(map("\n".join, blocks)))


def _weights(point: EntryPoint, builtin: dict[str, str]) -> str:
    from baseline.models.plugins import Builder, find

    origin = f"from {point.dist.name}; " if point.dist else ""
    try:
        plugin = find(point.name, point.group.removeprefix("baseline."), builtin).plugin
    except BaselineError as error:
        return f"{origin}{error}"
    weights = plugin.weights if isinstance(plugin, Builder) else None
    if weights is None:
        return f"{origin}ready"
    if path := weights.present():
        return f"{origin}weights present: {path}"
    how = "downloaded on first use" if weights.url else f"put {weights.names[0]} in ./models"
    return f"{origin}weights absent; {how}"


@main.command()
@together(options.data, options.config(), options.which)
@click.option(
    "-e",
    "--extractors",
    "--extractor",
    cls=Many,
    required=True,
    metavar="NAME...",
    help="The extractors. Each may end in ,weights=FILE and ,preset=NAME.",
)
@click.option("-l", "--labels", cls=Many, metavar="TEXT...", help="One name for each.")
@click.option("-w", "--dir-file", "plot", type=PATH, help="The plot: PDF, PNG or SVG. Without it, a PDF in results/.")
@together(options.json_file, options.rank, options.detection, options.enrolment, options.scoring)
@together(options.limit, options.subjects, options.results, options.computing)
def compare(extractors: tuple[str, ...], labels: tuple[str, ...], json_file: Path | None, **given: Any) -> None:
    """Run several extractors over the same detections, for one plot and one table."""
    from baseline.api.compare import compare
    from baseline.core.files import check_outputs, write_json
    from baseline.evaluation.tables import operating_table
    from baseline.formats.protocol import Protocol

    if len(set(extractors)) < len(extractors):
        raise BaselineError("an extractor is given twice")
    if labels and len(labels) != len(extractors):
        raise BaselineError(f"{len(labels)} labels were given for {len(extractors)} extractors")
    stage = {name: given.pop(name) for name in ("data", "which", "plot", "rank", "limit", "subjects", "results")}
    check_outputs([stage["plot"], json_file], Protocol(stage["data"]).tables().values())
    # Each is loaded once beforehand, so that a fault in the last one does not wait for the work of the others.
    names = [system_for(entry, given).extractor.name for entry in extractors]
    labels = labels or (tuple(names) if len(set(names)) == len(names) else extractors)
    outcome = compare(systems=(system_for(entry, given) for entry in extractors), labels=labels, **stage)
    curves = list(outcome.curves.values())
    click.echo(f"\n{operating_table(curves)}\n")
    if json_file:
        write_json(json_file, {"format": 1, "results": [curve.as_json() for curve in curves]})
    summarise(replace(outcome, curves={}))


def system_for(entry: str, given: dict[str, Any]) -> "Pipeline":
    from baseline.api.compare import options_of

    return take_system(given | options_of(entry))
