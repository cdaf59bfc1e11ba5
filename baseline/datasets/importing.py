"""`baseline import`: a data folder from someone else's boxes."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from baseline.core.errors import BaselineError, some
from baseline.datasets.classes import as_faces
from baseline.datasets.linking import check_output, write_data
from baseline.datasets.measuring import measured
from baseline.datasets.source import Picture, Source, refuse_faults
from baseline.datasets.splits import split
from baseline.formats.protocol import Protocol

log = logging.getLogger(__name__)
FORMATS = ("coco", "wider", "cvat", "voc", "yolo")


def import_boxes(
    format: str,
    source: str | Path,
    output: str | Path,
    *,
    images: str | Path | None = None,
    classes: Sequence[str] = (),
    identity: str | None = None,
    validation: float | None = None,
    seed: int = 0,
) -> Protocol:
    """`source` is a label file or a folder of them, and `images` the pictures' folder if they lie elsewhere.

    `classes` are those that are faces. `identity` is the attribute that says whose they are, or "class" or "none".
    With a `validation` share, or where the source has no split, the sets are drawn by `seed`.
    """
    if format not in FORMATS or not 0 <= (validation or 0) <= 1:
        raise BaselineError(f"the format must be one of {some(FORMATS)}, and the validation share from 0 to 1")
    found = Source(Path(source), Path(images) if images else None)
    check_output(Path(output), Path(source), Path(images or source))
    pictures: list[Picture] = list(import_module(f"baseline.datasets.readers.{format}").read(found))
    with found.reading(source):
        pictures = as_faces(pictures, classes, identity)
    pictures = measured(pictures, found.faults)
    refuse_faults(found.faults)
    if not any(not box.ignored for picture in pictures for box in picture.boxes):
        raise BaselineError(f"{source} holds no labelled face in the {format} format")
    if Path(source).is_dir() and (unlisted := len(found.pictures) - len(pictures)) > 0:
        log.info("Left out %d pictures that the labels do not list", unlisted)
    pictures = split([_placed(picture, found) for picture in pictures], validation, seed)
    write_data(Path(output), pictures, _known(pictures))
    return Protocol(output)


def _placed(picture: Picture, source: Source) -> Picture:
    return replace(picture, part=picture.part or source.part_of(picture.path))


def _known(pictures: list[Picture]) -> set[str]:
    """Those who can be enrolled; everyone, if the source has no training set."""
    everyone = {box.person for picture in pictures for box in picture.boxes if box.person}
    if not (training := [picture for picture in pictures if picture.part == "training"]):
        return everyone
    known = {box.person for picture in training for box in picture.boxes if box.person}
    if strangers := sorted(everyone - known):
        log.info("These people have no face in the training set, so they are unknown: %s", some(strangers))
    return known
