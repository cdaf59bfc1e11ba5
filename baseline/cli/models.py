"""The command that lists the models."""

from importlib.metadata import EntryPoint
from importlib.util import find_spec

import click

from baseline.cli.app import main
from baseline.core.errors import BaselineError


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
        "timm:MODEL": "fetched by timm on first use, or --weights FILE",
        "FILE.onnx": "needs --preset" if find_spec("onnxruntime") else 'needs onnxruntime: pip install ".[onnx]"',
    }
    plugin = {"FILE.py:NAME": "your own; see docs/plugins.md"}
    sections = {
        "Extractors (--extractor)": extractors | families | plugin,
        "Presets (--preset)": {
            name: f"aligned 112 x 112, {pixels.channels}, (p - {pixels.mean:g}) / {pixels.std:g}"
            for name, (_, pixels) in PRESETS.items()
        },
        "Detectors (--detector)": detectors | {"FILE": "a tuned model, scores, or SCRFD or YuNet as ONNX"} | plugin,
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
