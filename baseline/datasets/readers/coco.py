"""COCO: one JSON file per set. A box is its top left corner and its size."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from baseline.datasets.source import Box, Picture, Source


class Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: float = 0
    height: float = 0


class Annotation(msgspec.Struct):
    image_id: int | str
    bbox: tuple[float, float, float, float]
    category_id: int | str | None = None
    iscrowd: int | bool | None = 0
    ignore: int | bool | None = 0
    attributes: dict[str, Any] | list | None = None


class Category(msgspec.Struct):
    id: int | str
    name: str


class Labels(msgspec.Struct):
    images: list[Any]  # converted one by one, so that each fault is reported
    annotations: list[Any] = []
    categories: list[Category] = []


def read(source: Source) -> Iterator[Picture]:
    for file in source.files(".json"):
        with source.reading(file):
            content = json.loads(file.read_text("utf-8-sig"))
            if file == source.path or (isinstance(content, dict) and "images" in content):
                yield from _pictures(source, file, msgspec.convert(content, Labels, strict=False))


def _pictures(source: Source, file: Path, labels: Labels) -> Iterator[Picture]:
    kinds = {str(category.id): category.name for category in labels.categories}
    boxes = defaultdict(list)
    for number, entry in enumerate(labels.annotations, 1):
        with source.reading(where := f"{file}, annotation {number}"):
            found = msgspec.convert(entry, Annotation, strict=False)
            if kinds and str(found.category_id) not in kinds:
                raise ValueError(f"there is no category {found.category_id}")
            attributes = entry | (found.attributes if isinstance(found.attributes, dict) else {})
            kind, ignored = kinds.get(str(found.category_id), "face"), bool(found.iscrowd or found.ignore)
            boxes[str(found.image_id)].append(Box(where, found.bbox, kind, attributes, ignored))
    seen, part = set(), source.part_of_labels(file)
    for number, entry in enumerate(labels.images, 1):
        with source.reading(where := f"{file}, image {number}"):
            image = msgspec.convert(entry, Image, strict=False)
            if str(image.id) in seen:
                raise ValueError(f"another image has the id {image.id} too")
            seen.add(str(image.id))
            path = source.find(file, image.file_name, part=part)
            yield Picture(where, path, boxes[str(image.id)], part, (image.width, image.height))
    source.faults += [f"{box.where}: there is no image {key}" for key in boxes if key not in seen for box in boxes[key]]
