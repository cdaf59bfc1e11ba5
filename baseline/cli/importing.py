"""The commands that make a data folder from someone else's files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from baseline.cli import options
from baseline.cli.app import Many, main
from baseline.cli.options import PATH, take_system, together

if TYPE_CHECKING:
    from baseline.formats.protocol import Protocol

BOX_FORMATS = {
    "coco": "COCO's JSON files.",
    "wider": "WIDER FACE's text files.",
    "cvat": "CVAT's XML file for images.",
    "voc": "PASCAL VOC's XML files.",
    "yolo": "YOLO's text files.",
}
places = together(
    click.argument("source", type=PATH),
    click.option("-o", "--output", type=PATH, required=True, metavar="DATA", help="The data folder to make."),
)


@main.group("import")
def importing() -> None:
    """Make a data folder from folders of people, or from labelled boxes."""


@importing.command()
@together(places, options.config("light"), options.detection, options.computing)
def people(**given: Any) -> None:
    """One folder per person, split by the open-set LFW protocol."""
    from baseline.api.importing import import_people

    system = take_system(given)
    _summarise(import_people(system=system, **given))


def _add_format(format: str, description: str) -> None:
    @importing.command(format, help=description)
    @places
    @click.option("--images", type=PATH, metavar="FOLDER", help="Where the pictures are, if not beside the labels.")
    @click.option("--classes", cls=Many, metavar="NAME...", help="The classes that are faces.")
    @click.option("--identity", metavar="NAME", help="The attribute that names a face's person, or class, or none.")
    @click.option("--validation", type=click.FloatRange(0, 1), help="Draw this share of the pictures for validation.")
    @click.option("--seed", type=click.IntRange(0), default=0, help="For that draw.")
    def boxes(source: Path, **given: Any) -> None:
        from baseline.datasets.importing import import_boxes

        _summarise(import_boxes(format, source, **given))


def _summarise(protocol: "Protocol") -> None:
    from baseline.evaluation.tables import format_table

    rows: list[list[object]] = [["set", "pictures", "faces", "known faces", "subjects", "regions to ignore"]]
    for images in map(protocol.load, protocol.tables()):
        subjects = [] if images.labels is None else images.labels.subjects.tolist()
        known = [subject for subject in subjects if subject >= 0]
        regions = "all else" if images.main_faces_only else len(images.ignored)
        rows.append([images.name, len(images), len(subjects), len(known), len(set(known)), regions])
    click.echo(f"{format_table(rows)}\n\ndata: {protocol.directory}")


for name, text in BOX_FORMATS.items():
    _add_format(name, text)
