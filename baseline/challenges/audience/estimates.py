"""The CSV file of estimates: a row per frame, with its time and eleven fields for each person."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.faces import Rows
from baseline.formats.tables import Table

UNKNOWN, NOT_PROVIDED = -1, -2
MALE, FEMALE = 0, 1
FIELDS = 11
MAX_PEOPLE = 1000  # in one frame


@dataclass(frozen=True)
class People(Rows):
    """People with an opportunity to see. `image` is the frame. Negative ids, ages and genders are placeholders."""

    person: np.ndarray  # N x 4 corners, or four equal placeholders
    face: np.ndarray
    ids: np.ndarray
    ages: np.ndarray
    genders: np.ndarray


@dataclass(frozen=True)
class Estimates:
    path: Path
    times: np.ndarray
    people: People


def is_box(corners: np.ndarray) -> np.ndarray:
    return ~((corners == UNKNOWN).all(1) | (corners == NOT_PROVIDED).all(1))


def format_row(seconds: float, people: People) -> str:
    cells = [_plain(seconds)]
    boxes, numbers = np.hstack([people.person, people.face]), np.column_stack([people.ids, people.ages, people.genders])
    for corners, whole in zip(boxes, numbers, strict=True):
        cells += [*map(_plain, corners), *map(str, whole)]
    return ",".join(cells) + "\n"


def read_estimates(path: Path) -> Estimates:
    table = Table(path, ["TIME"], positional=True)
    first, frames = table.names.index("TIME"), 0
    times, groups = [], [np.zeros((0, FIELDS + 1))]
    for block in table.blocks():
        counts, rest = np.divmod(block.lengths - first - 1, FIELDS)
        block.refuse(rest != 0, f"a row is the time, then {FIELDS} fields for each person")
        block.refuse(counts > MAX_PEOPLE, f"more than the limit of {MAX_PEOPLE:,} people in a frame")
        times.append(block.numbers(first)[:, 0])
        block.refuse(times[-1] < 0, "the time is negative")
        for place in range(counts.max(initial=0)):
            start, has = first + 1 + place * FIELDS, counts > place
            boxes = block.numbers(*range(start, start + 8), wanted=has[:, None].repeat(8, 1))
            whole = block.numbers(*range(start + 8, start + FIELDS), wanted=has[:, None].repeat(3, 1), whole=True)
            corners = boxes.reshape(-1, 2, 2, 2)
            block.refuse((corners[:, :, 1] < corners[:, :, 0]).any((1, 2)), "a box is inverted; write its two corners")
            block.refuse((whole < NOT_PROVIDED).any(1), "an id, age or gender is below -2")
            block.refuse(whole[:, 2] > FEMALE, "a gender must be 0 (male), 1 (female), -1 or -2")
            groups.append(np.column_stack([frames + np.arange(len(block)), boxes, whole])[has])
        frames += len(block)
    _refuse_comments(table)
    if not frames:
        raise BaselineError(f"{path} is empty; it needs a row for every frame")
    rows = np.concatenate(groups)
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    people = People(rows[:, 0].astype(int), rows[:, 1:5], rows[:, 5:9], *rows[:, 9:].astype(int).T)
    return Estimates(path, np.concatenate(times), people)


def _refuse_comments(table: Table) -> None:
    """Rows are frames by their position, so one that passes for a comment would shift all later ones."""
    with open(table.path, encoding="utf-8-sig") as stream:
        for number, line in enumerate(stream, 1):
            if number > table.header_line and line.lstrip().startswith("#"):
                table.fault(number, "a row must start with the frame's time, not with #")


def _plain(value: float) -> str:
    return np.format_float_positional(value, trim="-")
