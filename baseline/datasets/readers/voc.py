"""PASCAL VOC: one XML file per picture. A box is its first and last pixel, counted from 1."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from baseline.datasets.source import SETS, Box, Picture, Source, numbers

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(source: Source) -> Iterator[Picture]:
    pictures, listed = [], cache(_listed)
    for file in source.files(".xml"):
        with source.reading(file):
            root = ElementTree.parse(file).getroot()
            if root.tag == "annotation":
                part = listed(file.parent.parent).get(file.stem) or source.part_of(file)
                pictures.append(_picture(source, file, root, part))
    # Many tools count from 0 and write the box's edges. A corner at 0 gives them away.
    if any(min(box.box[:2]) <= 0 for picture in pictures for box in picture.boxes):
        return iter(pictures)
    return (replace(picture, boxes=list(map(_from_one, picture.boxes))) for picture in pictures)


def _picture(source: Source, file: Path, root: Element, part: str | None) -> Picture:
    boxes = []
    for number, found in enumerate(root.findall("object"), 1):
        with source.reading(where := f"{file}, object {number}"):
            left, top, right, bottom = numbers(**{name: found.findtext(f"bndbox/{name}") for name in CORNERS})
            attributes = {child.tag: child.text for child in found if child.tag != "name"}
            attributes |= {one.findtext("name", ""): one.findtext("value") for one in found.iter("attribute")}
            box = left, top, right - left, bottom - top
            boxes.append(Box(where, box, found.findtext("name", "face").strip(), attributes))
    # The file's own name comes first, since `filename` stays behind when both files are renamed.
    named = root.findtext("filename", "").strip()
    names = [file.stem + suffix for suffix in (PurePosixPath(named).suffix or ".jpg", ".jpg", ".jpeg", ".png")]
    width, height = numbers(**{side: root.findtext(f"size/{side}") or 0 for side in ("width", "height")})
    return Picture(str(file), source.find(file, *names, named, part=part), boxes, part, (width, height))


def _from_one(box: Box) -> Box:
    left, top, width, height = box.box
    return replace(box, box=(left - 1, top - 1, width + 1, height + 1))


def _listed(folder: Path) -> dict[str, str]:
    """The set of each picture in ImageSets/Main. The later lists overrule trainval."""
    parts: dict[str, str] = {}
    for name in ("trainval", *(name for name in SETS if name != "trainval")):
        if (path := folder / "ImageSets" / "Main" / f"{name}.txt").is_file():
            parts |= {line.strip(): SETS[name] for line in path.read_text("utf-8-sig").splitlines()}
    return parts
