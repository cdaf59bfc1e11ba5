"""YOLO: one text file per picture. A box is its centre and its size, as shares of the picture's."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import yaml

from baseline.datasets.source import SETS, SHARES, Box, Picture, Source, numbers
from baseline.formats.folders import is_image_name, list_images
from baseline.formats.rows import tidy_name

LENGTHS = (5, 6, 15, 20)  # a box; with a score or track; with five landmarks, and with their visibility
CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "labels/classes.txt")


class Description(msgspec.Struct):
    """The YAML file of Ultralytics."""

    path: str | None = None
    train: str | list[str] | None = None
    val: str | list[str] | None = None
    test: str | list[str] | None = None
    names: list[Any] | dict[int, Any] = []
    kpt_shape: list[int] | None = None


def read(source: Source) -> Iterator[Picture]:
    described = _description(source)
    kinds, parts = _classes(source, described), _parts(source, described)
    used = set()
    for path, part in parts:
        file = _label_file(source, path)
        used.add(file)
        boxes = []
        with source.reading(file):
            for number, line in enumerate(file.read_text("utf-8-sig").splitlines() if file.exists() else [], 1):
                with source.reading(where := f"{file}, line {number}"):
                    if line.strip():
                        boxes.append(_box(where, line.split(), kinds, bool(described.kpt_shape)))
        yield Picture(str(file), path, boxes, part, SHARES)
    used |= {_label_file(source, path) for path in source.pictures}
    for folder in sorted({file.parent for file in used if "labels" in file.parts}):
        strays = sorted(set(folder.glob("[!.]*.txt")) - used - {folder / "classes.txt"})
        source.faults += [f"{file}: there is no picture of this name" for file in strays]


def _box(where: str, cells: list[str], kinds: dict[int, str], has_points: bool) -> Box:
    if len(cells) < 5 or not (len(cells) in LENGTHS or has_points):
        raise ValueError(f"a box needs a class, a centre and a size, but this has {len(cells)} numbers")
    kind, x, y, width, height = numbers(**dict(zip(("class", "x", "y", "width", "height"), cells, strict=False)))
    if max(x, y, width, height) > 2:
        raise ValueError("a box must be given in shares of the picture's width and height, not in pixels")
    if kinds and kind not in kinds:
        raise ValueError(f"there is no class {kind:g}")
    return Box(where, (x - width / 2, y - height / 2, width, height), kinds.get(int(kind), f"{kind:g}"))


def _description(source: Source) -> Description:
    for file in [source.path] if source.path.is_file() else sorted(source.root.glob("*.y*ml")):
        with source.reading(file):
            try:
                content = yaml.safe_load(file.read_text("utf-8-sig"))
            except yaml.YAMLError as error:
                raise ValueError(" ".join(str(error).split())) from None
            if file == source.path or (isinstance(content, dict) and content.keys() & {"names", "train", "val"}):
                return msgspec.convert(content, Description)
    return Description()


def _classes(source: Source, described: Description) -> dict[int, str]:
    names = described.names
    for file in (source.root / name for name in CLASS_LISTS):
        if not names and file.is_file():
            with source.reading(file):
                names = file.read_text("utf-8-sig").strip().splitlines()
    return {
        number: str(name).strip() for number, name in (names.items() if isinstance(names, dict) else enumerate(names))
    }


def _parts(source: Source, described: Description) -> list[tuple[Path, str | None]]:
    """Each picture with its set: from the YAML file, from lists such as train.txt, or from its folders."""
    places = {name: given for name in ("train", "val", "test") if (given := getattr(described, name))}
    places = places or {name: f"{name}.txt" for name in SETS if (source.root / f"{name}.txt").is_file()}
    if not places:
        return [(path, source.part_of(path)) for path in source.pictures]
    if places.get("train") == places.get("val"):  # the way to say that there is no split
        places.pop("val", None)
    parts: list[tuple[Path, str | None]] = []
    for name, given in places.items():
        for place in [given] if isinstance(given, str) else given:
            with source.reading(source.path):
                parts += [(path, SETS[name]) for path in _pictures_at(source, described, place, SETS[name])]
    return parts


def _pictures_at(source: Source, described: Description, place: str, part: str) -> Iterator[Path]:
    """Paths are often those of the machine that the set was made on, so their ends are tried within the source."""
    steps = Path(tidy_name(described.path or ""), tidy_name(place)).parts
    tried = [source.root.joinpath(*steps[start:]) for start in range(max(len(steps), 1))]
    tried.sort(key=lambda path: not Path(os.path.abspath(path)).is_relative_to(os.path.abspath(source.root)))
    if (found := next(filter(Path.exists, tried), None)) is None:
        if part == "test":  # exports name a test set whether they have one or not
            return
        raise ValueError(f"{place}, which should hold the {part} set, does not exist")
    if found.is_dir():
        yield from (found / name for name in list_images(found))
        return
    for number, line in enumerate(found.read_text("utf-8-sig").splitlines(), 1):
        with source.reading(f"{found}, line {number}"):
            if is_image_name(line.strip()):
                yield source.find(found, line.strip(), part=part)


def _label_file(source: Source, picture: Path) -> Path:
    """In labels/ where the picture is in images/, or else beside it. With --images, in the folder that was named."""
    file, folders = picture.with_suffix(".txt"), list(picture.parent.parts)
    places = [file]
    if "images" in folders:
        folders[len(folders) - 1 - folders[::-1].index("images")] = "labels"
        places.insert(0, Path(*folders, file.name))
    if file.is_relative_to(source.images):
        places += [folder / file.relative_to(source.images) for folder in (source.path, source.root / "labels")]
    return next((place for place in places if place.is_file()), places[0])
