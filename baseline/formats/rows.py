"""The columns of a protocol file, and what its rows mean."""

import logging
import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from baseline.core.errors import BaselineError
from baseline.core.faces import UNKNOWN, Labels
from baseline.core.landmarks import LEVEL, fit_similarity, in_order, mirrored
from baseline.formats.folders import is_image_name
from baseline.formats.tables import Block, Table, repeats

log = logging.getLogger(__name__)
BOX = ("FACE_X", "FACE_Y", "FACE_WIDTH", "FACE_HEIGHT")
LABELLED = ("FACE_ID", "FILE", "SUBJECT_ID", *BOX)
LANDMARKS = tuple(f"{point}_{axis}" for point in ("REYE", "LEYE", "NOSE", "RMOUTH", "LMOUTH") for axis in "XY")
IGNORE = "IGNORE"  # an optional column: 1 for a box that is no face, and in which nothing counts


def as_cells(values: ArrayLike) -> list[str]:
    """Numbers for a protocol file, with every digit that they have."""
    return [repr(value).removesuffix(".0") for value in np.ravel(values).tolist()]


def tidy_name(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")


def starts_with_image(table: Path, directory: Path, line: str) -> bool:
    """Whether a # is part of an image's name, or takes that image's row out. The image folder tells."""
    name = re.split(r"[,;\t|]", line)[0].strip()
    if not is_image_name(name):
        return False
    if (directory / name).exists():
        return True
    if name.startswith("# ") or (directory / name[1:]).exists():
        return False
    raise BaselineError(f"{table}: {name} may be a comment or a file; quote the name, or put a space after the #")


def image_names(block: Block) -> list[str]:
    block.refuse_extra_cells()
    names = [tidy_name(name) for name in block.file_names()]
    outside = [name[:1] == "/" or "\0" in name or (".." in name and ".." in name.split("/")) for name in names]
    block.refuse(np.array(outside, bool), "FILE must be a path inside the set's image folder")
    return names


def faceless_rows(block: Block) -> np.ndarray:
    """A row with nothing but an image's name lists an image without a face."""
    if not set(LABELLED) <= set(block.table.names):
        return np.zeros(len(block), bool)
    empty = block.empty("FACE_ID", "SUBJECT_ID", *BOX)
    return empty & np.array(list(map(is_image_name, block.text("FILE"))), bool) if empty.any() else empty


def ignored_rows(block: Block) -> np.ndarray:
    if IGNORE not in block.table.names:
        return np.zeros(len(block), bool)
    flags = np.nan_to_num(block.numbers(IGNORE, wanted=~block.empty(IGNORE)[:, None])[:, 0])
    block.refuse(~np.isin(flags, (0, 1)), "IGNORE must be 1, 0 or empty")
    return flags == 1


def row_labels(block: Block) -> Labels:
    """One for each row, also for those that hold no face."""
    filled = ~faceless_rows(block)[:, None]
    subjects = block.numbers("SUBJECT_ID", wanted=filled, whole=True)[:, 0]
    block.refuse(subjects < UNKNOWN, "SUBJECT_ID is below -1; write -1 for an unknown face")
    if set(LABELLED) <= set(block.table.names):
        boxes, landmarks = block.numbers(*BOX, wanted=filled.repeat(4, 1)), None
        face_ids = block.numbers("FACE_ID", wanted=filled, whole=True)[:, 0]
        block.refuse((boxes[:, 2:] <= 0).any(1), "a face's width and height must be above zero")
    else:
        boxes, landmarks = np.full((len(block), 4), np.nan), block.numbers(*LANDMARKS).reshape(-1, 5, 2)
        face_ids = block.lines
        block.refuse(np.ptp(landmarks, axis=1).max(1) < 1, "the landmarks must be five points, in pixels")
    subjects = np.nan_to_num(subjects, nan=UNKNOWN).astype(int)
    face_ids = np.where(np.isnan(face_ids), -block.lines, face_ids).astype(int)
    blank = np.zeros(len(block), int)
    return Labels(blank, boxes, subjects, face_ids, blank.astype(bool), block.lines, landmarks)


def gallery_landmarks(table: Table, landmarks: np.ndarray) -> np.ndarray:
    if swapped := mirrored(landmarks).sum():
        log.debug("%s: %d rows have left and right swapped, and are read the right way round", table.path, swapped)
        landmarks = in_order(landmarks)
    if np.median(np.abs(np.angle(fit_similarity(LEVEL, np.nan_to_num(landmarks))[0]))) > np.radians(60):
        table.fault(table.header_line, "the landmarks show no upright faces; are x and y, or eyes and mouth, swapped?")
    return landmarks


def refuse_repeats(table: Table, rows: Labels, faceless: np.ndarray) -> None:
    """A row that was pasted twice would count as a missed face, and one that was cut short as no face."""
    for row, earlier in repeats(np.column_stack([rows.face_ids, rows.image, rows.boxes])):
        table.fault(rows.lines[row], f"repeats the face of line {rows.lines[earlier]}")
    for line in rows.lines[faceless & np.isin(rows.image, rows.image[~faceless])]:
        table.fault(line, "has no face, though other rows give this image some; complete the row or delete it")


def gallery_name(directory: Path, name: str, subject: int) -> str:
    """The 2024 gallery keeps each subject's images in a folder that FILE may leave out."""
    return name if "/" in name or (directory / name).exists() else f"{subject:04d}/{name}"
