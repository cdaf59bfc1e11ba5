"""The table that `baseline identify` writes: a row for each face, with its name or none."""

import csv
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from baseline.core.errors import BaselineError
from baseline.core.files import as_text, write_rows

COLUMNS = ("file", "x", "y", "width", "height", "detection_score", "name", "score")


class NamedFace(NamedTuple):
    file: str
    box: tuple[float, float, float, float]
    detection_score: float
    name: str  # empty for a stranger
    score: float


def write_names(path: Path, faces: Iterable[NamedFace]) -> None:
    write_rows(path, chain([COLUMNS], map(_cells, faces)), private=True)


def read_names(path: Path) -> list[NamedFace]:
    with open(path, encoding="utf-8", newline="") as stream:
        try:
            return [_face(*row) for row in list(csv.reader(stream))[1:]]
        except (ValueError, TypeError, csv.Error):
            raise BaselineError(f"{path} is not a table of names as `baseline identify` writes it") from None


def _cells(face: NamedFace) -> list[str]:
    box = (f"{value:.2f}" for value in face.box)
    return [as_text(face.file), *box, f"{face.detection_score:.4f}", as_text(face.name), f"{face.score:.6f}"]


def _face(file: str, x: str, y: str, width: str, height: str, detection_score: str, name: str, score: str) -> NamedFace:
    box = float(x), float(y), float(width), float(height)
    return NamedFace(_plain(file), box, float(detection_score), _plain(name), float(score))


def _plain(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if as_text(cell[1:]) == cell else cell
