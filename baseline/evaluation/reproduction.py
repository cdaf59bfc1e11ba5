"""How closely one score file reproduces another."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from baseline.core.boxes import one_to_one, same_image_pairs
from baseline.core.editions import EDITIONS
from baseline.core.errors import BaselineError
from baseline.formats.scores import NO_SUBJECT, ScoreFile, Scores, read_scores
from baseline.formats.tables import Table

# How far a reproduced row may be off: box in pixels, detection score, recognition scores.
TOLERANCES = np.array([0.5, 0.011, 0.003])
SAME_BOX = 0.2  # of the box's longer side; rows farther apart are not compared
CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Difference:
    share: float  # of the longer file's rows, so that extra rows count too
    reproduced: int
    ours: int
    theirs: int
    worst: list[str]
    remarks: list[str]  # on files that are partial, and on images that have rows in only one


def diff(ours: str | Path, theirs: str | Path, worst: int = 10) -> Difference:
    """A row is reproduced when it is within TOLERANCES and names the same subjects. Each row serves once."""
    mine, reference = _read(ours), _read(theirs)
    if not len(mine.rows) + len(reference.rows):
        raise BaselineError("neither file has a row to compare")
    wanted, found = same_image_pairs(reference.rows.image, mine.places(reference.files)[mine.rows.image])
    shift = np.abs(reference.rows.boxes[wanted] - mine.rows.boxes[found]).max(1, initial=0)
    near = shift <= np.maximum(SAME_BOX * reference.rows.boxes[wanted, 2:].max(1, initial=0), 1)
    wanted, found = wanted[near], found[near]
    pieces = np.array_split(np.arange(len(wanted)), 1 + len(wanted) * mine.rows.subjects.shape[1] // CELLS_AT_ONCE)
    pair_gaps = np.concatenate([_pair_gaps(reference.rows[wanted[at]], mine.rows[found[at]]) for at in pieces])
    gaps = np.column_stack([shift[near], np.abs(reference.rows.scores[wanted] - mine.rows.scores[found]), pair_gaps])
    badness = (gaps / TOLERANCES).max(1, initial=0)
    taken = one_to_one(wanted, found, -badness)
    off = taken[badness[taken] > 1 + 1e-9][::-1]

    notes = [f"{_place(reference, row)} is not in {ours}" for row in _unmatched(reference, wanted[taken], worst)]
    notes += [f"{_place(mine, row)} is not in {theirs}" for row in _unmatched(mine, found[taken], worst)]
    differing = [f"{_place(reference, wanted[at])} has {_describe(gaps[at])}" for at in off[:worst]]
    shown = max(worst // 2, worst - len(differing))
    reproduced, sizes = len(taken) - len(off), (len(mine.rows), len(reference.rows))
    remarks = [*_remarks(mine, reference), *_remarks(reference, mine)]
    return Difference(reproduced / max(sizes), reproduced, *sizes, (notes[:shown] + differing)[:worst], remarks)


def _remarks(file: ScoreFile, other: ScoreFile) -> Iterator[str]:
    if file.coverage:
        yield f"{file.path} is partial: {file.coverage}."
    shared = max((file.places(other.files) >= 0).sum(), (other.places(file.files) >= 0).sum())
    if lacking := len(other.files) - shared:
        yield f"{file.path} has no row for {lacking} of the {len(other.files)} images in {other.path}."


def _read(path: str | Path) -> ScoreFile:
    """Without a data folder, the header tells the edition."""
    names = Table(path, ["FILE"], positional=True).names
    return read_scores(path, 2024 if tuple(names[:2]) == EDITIONS[2024].columns[:2] else 2018, keep=None)


def _pair_gaps(left: Scores, right: Scores) -> np.ndarray:
    """The largest difference in one subject's score; infinite where the subjects differ."""
    width = max(left.subjects.shape[1], right.subjects.shape[1])
    (subjects, scores), (others, other_scores) = (_by_subject(rows, width) for rows in (left, right))
    return np.where((subjects == others).all(1), np.abs(scores - other_scores).max(1, initial=0), np.inf)


def _by_subject(rows: Scores, width: int) -> tuple[np.ndarray, np.ndarray]:
    rows = rows.widened(width)
    order = np.argsort(rows.subjects)
    scores = np.where(rows.subjects == NO_SUBJECT, 0, rows.similarities)
    return np.take_along_axis(rows.subjects, order, 1), np.take_along_axis(scores, order, 1)


def _unmatched(file: ScoreFile, matched: np.ndarray, most: int) -> np.ndarray:
    rows = np.setdiff1d(np.arange(len(file.rows)), matched)
    return rows[np.argsort(-file.rows.scores[rows], kind="stable")[:most]]


def _place(file: ScoreFile, row: int) -> str:
    x, y = file.rows.boxes[row, :2]
    return f"{file.files[file.rows.image[row]]} at ({x:.0f}, {y:.0f}), scored {file.rows.scores[row]:.2f},"


def _describe(gaps: np.ndarray) -> str:
    subjects = "other subjects" if np.isinf(gaps[2]) else f"recognition scores off by {gaps[2]:.4f}"
    parts = f"box off by {gaps[0]:.2f} px", f"detection score off by {gaps[1]:.3f}", subjects
    return ", ".join(part for part, past in zip(parts, gaps > TOLERANCES, strict=True) if past)
