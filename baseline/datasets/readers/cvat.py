"""CVAT for images 1.1: one XML file. A box is two corners, and may be turned about its centre."""

import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from baseline.datasets.source import SETS, Box, Picture, Source, numbers

SHAPES = ("box", "polygon", "ellipse", "mask")  # points, lines and tags enclose nothing


def read(source: Source) -> Iterator[Picture]:
    for file in source.files(".xml"):
        with source.reading(file):
            root = ElementTree.parse(file).getroot()
            if root.find("track") is not None:
                raise ValueError("this is CVAT's format for video; export the task as 'CVAT for images'")
            for number, image in enumerate(root.findall("image"), 1):
                with source.reading(where := f"{file}, image {image.get('name', number)}"):
                    yield _picture(source, file, image, where)


def _picture(source: Source, file: Path, image: Element, where: str) -> Picture:
    boxes = []
    for number, shape in enumerate((shape for shape in image if shape.tag in SHAPES), 1):
        with source.reading(place := f"{where}, shape {number}"):
            attributes = {found.get("name", ""): found.text for found in shape.findall("attribute")}
            boxes.append(Box(place, _enclosing(shape), shape.get("label", "face"), attributes))
    part = SETS.get(image.get("subset", "").lower()) or source.part_of_labels(file)
    width, height = numbers(width=image.get("width", 0), height=image.get("height", 0))
    return Picture(where, source.find(file, image.get("name", ""), part=part), boxes, part, (width, height))


def _enclosing(shape: Element) -> tuple[float, ...]:
    def fields(*names: str) -> list[float]:
        return numbers(**{name: shape.get(name) for name in names})

    if shape.tag == "mask":
        return tuple(fields("left", "top", "width", "height"))
    if shape.tag == "polygon":
        points = (point.partition(",") for point in shape.get("points", "").split(";"))
        xs, ys = zip(*(numbers(x=x, y=y) for x, _, y in points), strict=True)
        return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    angle = math.radians(numbers(rotation=shape.get("rotation", 0))[0])
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    if shape.tag == "ellipse":
        x, y, rx, ry = fields("cx", "cy", "rx", "ry")
        width, height = 2 * math.hypot(rx * cos, ry * sin), 2 * math.hypot(rx * sin, ry * cos)
    else:
        left, top, right, bottom = fields("xtl", "ytl", "xbr", "ybr")
        x, y, across, down = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        width, height = across * cos + down * sin, across * sin + down * cos
    return x - width / 2, y - height / 2, width, height
