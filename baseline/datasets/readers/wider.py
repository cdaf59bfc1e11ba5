"""WIDER FACE: a picture's name, its number of faces, and a line for each face."""

import re
from collections.abc import Iterator
from pathlib import Path

from baseline.datasets.source import Box, Picture, Source, numbers
from baseline.formats.folders import is_image_name

COLUMNS = ("x", "y", "width", "height", "blur", "expression", "illumination", "invalid", "occlusion", "pose")
Lines = list[tuple[str, str]]  # where each stands, and its text


def read(source: Source) -> Iterator[Picture]:
    for file in source.files(".txt"):
        with source.reading(file):
            numbered = enumerate(file.read_text("utf-8-sig").splitlines(), 1)
            lines = [(f"{file}, line {number}", line.strip()) for number, line in numbered if line.strip()]
            if len(lines) > 1 and is_image_name(lines[0][1]) and not is_image_name(lines[1][1]):  # no readme or list
                starts = [at for at, (_, line) in enumerate(lines) if is_image_name(line)]
                for start, end in zip(starts, [*starts[1:], None], strict=True):
                    with source.reading(lines[start][0]):
                        yield _picture(source, file, lines[start:end])


def _picture(source: Source, file: Path, lines: Lines) -> Picture:
    (where, name), *rows = lines
    count = rows.pop(0)[1] if rows else ""
    if not re.fullmatch(r"\d{1,9}", count):
        raise ValueError("the next line must hold the number of faces")
    if len(rows) != int(count) and (int(count), len(rows)) != (0, 1):  # a picture without a face has a line of zeros
        source.faults.append(f"{where}: {count} faces are announced, and {len(rows)} follow")
    boxes = []
    for place, row in rows:
        with source.reading(place):
            if len(cells := row.split()) not in (4, len(COLUMNS)):
                raise ValueError(f"a face needs {len(COLUMNS)} numbers, or only its box, but has {len(cells)}")
            values = numbers(**dict(zip(COLUMNS, cells, strict=False)))
            if min(values[2:4]) > 0:  # the published files have some boxes without area
                boxes.append(Box(place, tuple(values[:4]), ignored=len(values) > 4 and values[7] == 1))
    part = source.part_of_labels(file)
    return Picture(where, source.find(file, name, part=part), boxes, part)
