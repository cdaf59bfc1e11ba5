"""The organisers' eye coordinates, and the faces that they stand for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from baseline.challenges.verification.elements import Element, read_xml
from baseline.challenges.verification.names import pair_names
from baseline.core.errors import BaselineError
from baseline.core.faces import Faces
from baseline.core.landmarks import LEVEL, as_complex
from baseline.detection.outside import as_given
from baseline.formats.tables import NUMBER, Table
from baseline.imaging.reader import FORMATS, orientation

GBU = ("URI", "RIGHTEYEX", "RIGHTEYEY", "LEFTEYEX", "LEFTEYEY")
FRGC = ("FILENAME", "EYE1_X", "EYE1_Y", "EYE2_X", "EYE2_Y")
BY_POSITION = ("image", "first x", "first y", "second x", "second y")  # PaSC's order, under any header
XML_EYES = ("LeftEyeCenter", "RightEyeCenter")
LEAST_APART = 2  # pixels; files mark a face that was not found with equal points


class Eyes(NamedTuple):
    key: str  # a file name or a recording's id
    points: tuple[float, ...]  # x and y of the eye on the picture's left, then of the other
    place: str  # file and line


def read_eyes(path: Path) -> list[Eyes]:
    """A CSV file, or FRGC's metadata. Files disagree on which eye is the left one, so the eyes are ordered by x."""
    rows = _xml_rows(path) if ".xml" in map(str.lower, path.suffixes[-2:]) else _table_rows(path)
    return [
        Eyes(key, (x1, y1, x2, y2) if x1 <= x2 else (x2, y2, x1, y1), f"{path}, line {line}")
        for key, (x1, y1, x2, y2), line in rows
    ]


def supplied_faces(files: Sequence[Path], ids: Mapping[Path, str]) -> dict[Path, Faces]:
    """The face of each image that has usable eyes. `ids` holds the images' recording ids."""
    rows: dict[str, list[Eyes]] = {}
    for eyes in (eyes for file in files for eyes in read_eyes(file)):
        rows.setdefault(eyes.key, []).append(eyes)
    keys, faces = pair_names(map(str, ids), rows), {}
    for path, recording in ids.items():
        if found := rows.get(keys.get(str(path), recording)):
            if other := next((eyes for eyes in found if eyes.points != found[0].points), None):
                raise BaselineError(f"{other.place}: {other.key} already has other eyes in {found[0].place}")
            if _usable(found[0].points, path):
                faces[path] = face_between(found[0].points)
    return faces


def face_between(points: Sequence[float]) -> Faces:
    """The average face, moved so that its eyes lie on the points."""
    (left, right), level = as_complex(np.reshape(points, (2, 2))), as_complex(LEVEL)
    marks = left + (level - level[0]) * (right - left) / (level[1] - level[0])
    return as_given(np.full((1, 4), np.nan), np.ones(1, np.float32), np.column_stack([marks.real, marks.imag])[None])


def _usable(points: Sequence[float], path: Path) -> bool:
    size = (np.inf, np.inf)
    with suppress(Exception), Image.open(path, formats=FORMATS) as image:  # a bad file is reported when it is decoded
        size = image.size[::-1] if orientation(image) in (5, 6, 7, 8) else image.size
    inside = all(0 <= value <= most for value, most in zip(points, size * 2, strict=True))
    return inside and points[2] - points[0] >= LEAST_APART


def _table_rows(path: Path) -> Iterator[tuple[str, list[float], int]]:
    table, (name, *coordinates) = _table(path)
    first = min(map(table.names.index, coordinates))
    for block in table.blocks():
        block.refuse_extra_cells()
        marked = block.lengths > first  # a row may stop after the name
        points = block.numbers(*coordinates, wanted=np.repeat(marked[:, None], 4, 1))
        rows = zip(block.text(name), points.tolist(), block.lines.tolist(), strict=True)
        yield from (row for row, keep in zip(rows, marked, strict=True) if keep)


def _table(path: Path) -> tuple[Table, Sequence[str]]:
    for columns in (GBU, FRGC):
        with suppress(BaselineError):
            return Table(path, columns), columns
    table, header = Table(path, BY_POSITION, positional=True), []
    top = next(table.blocks())
    for line, cells in zip(top.lines, np.split(top.cells, np.cumsum(top.lengths)), strict=False):
        if any(NUMBER.fullmatch(cell) for cell in cells[1:]):
            break
        if len(cells) > 1:
            table.header_line, header = line, list(cells)
        elif not header:
            table.header_line = line
    axes = "".join(re.findall("[xy]", " ".join(header[1:]).lower().replace("eye", "")))
    if header and (len(header) != len(BY_POSITION) or axes not in ("xyxy", "")):
        raise BaselineError(
            f"{path}, line {table.header_line}: the columns must be the image, then x and y of each eye; or be named "
            f"{', '.join(FRGC).lower()}"
        )
    return table, BY_POSITION


def _xml_rows(path: Path) -> Iterator[tuple[str, list[float], int]]:
    recordings: list[tuple[Element, dict[str, Element]]] = []
    for element in read_xml(path):
        if element.name == "Recording":
            recordings.append((element, {}))
        elif element.name in XML_EYES and recordings:
            recordings[-1][1][element.name] = element
    for recording, eyes in recordings:
        if len(eyes) == 2:
            key = recording.attributes.get("recording_id")
            cells = [eye.attributes.get(axis, "") for eye in eyes.values() for axis in "xy"]
            if not key or not all(NUMBER.fullmatch(cell) and "," not in cell for cell in cells):
                raise BaselineError(f"{path}, line {recording.line}: needs a recording_id, and x and y for each eye")
            yield key, [float(cell) for cell in cells], recording.line
