"""The command that writes a tuned model as ONNX."""

from pathlib import Path

import click

from baseline.cli.app import main
from baseline.cli.options import PATH


@main.command()
@click.argument("model", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The ONNX file.")
@click.option("--extractor", help="The plug-in that MODEL was tuned from, if someone else tuned it.")
def export(model: Path, output: Path, extractor: str | None) -> None:
    """Write a MODEL from finetune as an ONNX file, for use elsewhere."""
    from baseline.api.exporting import export

    advice = export(model, output, extractor=extractor)
    click.echo(f"model: {output}\n{advice}")
