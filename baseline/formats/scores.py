"""Score files of both editions: reading and writing."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Self

import numpy as np

from baseline.core.editions import EDITIONS
from baseline.core.errors import BaselineError
from baseline.core.faces import Faces, Rows
from baseline.core.files import writing
from baseline.formats.protocol import LANDMARKS, tidy_name
from baseline.formats.tables import Block, Table

BOX = ("BB_X", "BB_Y", "BB_WIDTH", "BB_HEIGHT")
PAIR_COLUMNS = "SUBJECT_ID_1,RECOGNITION_SCORE_1,SUBJECT_ID_2,RECOGNITION_SCORE_2,SUBJECT_ID_3,RECOGNITION_SCORE_3,..."
MAX_PAIRS = 5_000  # in one 2018 row; the challenge allows ten
NO_SUBJECT = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Scores(Rows):
    """Rows of a score file. Each row's pairs are padded with NO_SUBJECT and minus infinity."""

    boxes: np.ndarray
    scores: np.ndarray  # of the detection
    subjects: np.ndarray  # N x K
    similarities: np.ndarray  # N x K
    landmarks: np.ndarray | None = None
    lines: np.ndarray | None = None

    @classmethod
    def of(cls, faces: Faces) -> Self:
        """Detections alone, without pairs."""
        no_pairs = np.zeros((len(faces), 0), int)
        boxes, scores = faces.boxes.astype(float), faces.scores.astype(float)
        return cls(faces.image, boxes, scores, no_pairs, no_pairs, faces.landmarks)


@dataclass(frozen=True)
class ScoreFile:
    """A score file as read. `rows.image` numbers `files`, and each row's pairs are sorted best first."""

    path: Path
    files: list[str]
    rows: Scores
    edition: int = 2018
    columns: tuple[int, ...] = ()  # the subjects of a file that has one column for each

    def places(self, files: Sequence[str]) -> np.ndarray:
        """For each of this file's names, its place in `files`, or -1."""
        numbers = {name.strip(): number for number, name in enumerate(files)}
        if suffix := EDITIONS[self.edition].dropped_suffix:
            numbers = {name.removesuffix(suffix): number for name, number in numbers.items()} | numbers
        return np.array([numbers.get(name, numbers.get(tidy_name(name), -1)) for name in self.files], int)

    def on(self, files: Sequence[str]) -> Scores:
        """The rows for `files`, with `image` numbering those."""
        rows = replace(self.rows, image=self.places(files)[self.rows.image])
        return rows if (rows.image >= 0).all() else rows[rows.image >= 0]


def read_scores(path: str | Path, edition: int = 2018, keep: int = 10, faults: list[str] | None = None) -> ScoreFile:
    """Reads a detection or recognition file. Of a 2024 row, which scores everyone, the `keep` best are kept."""
    table = Table(path, EDITIONS[edition].columns, positional=True, faults=faults)
    numbers: dict[str, int] = {}
    parts = []
    by_column = EDITIONS[edition].scores_everyone or any(name.isdigit() or name in LANDMARKS for name in table.names)
    headed = _headed_subjects(table) if by_column else {}
    for block in table.blocks():
        image = np.array([numbers.setdefault(name, len(numbers)) for name in block.text("FILE")], int)
        boxes, scores = block.numbers(*BOX), block.numbers("DETECTION_SCORE")[:, 0]
        block.refuse((boxes[:, 2:] < 0).any(1), "a box's width or height is negative")
        landmarks = block.numbers(*LANDMARKS).reshape(-1, 5, 2) if set(LANDMARKS) <= set(table.names) else None
        pairs = _subject_columns(block, headed, keep) if by_column else _pairs(block)
        parts.append(Scores(image, boxes, scores, *pairs, landmarks, block.lines))
    width = max(part.subjects.shape[1] for part in parts)
    rows = replace(Scores.join([_widen(part, width) for part in parts]), image=np.hstack([p.image for p in parts]))
    return ScoreFile(Path(path), list(numbers), rows, edition, tuple(headed.values()))


def _pairs(block: Block) -> tuple[np.ndarray, np.ndarray]:
    first = 1 + max(block.table.names.index(name) for name in EDITIONS[2018].columns)
    if any(name.startswith(("SUBJECT_ID", "RECOGNITION_SCORE")) for name in block.table.names[:first]):
        raise BaselineError(f"{block.table.path}: the subject and score pairs must be the last columns")
    cells = np.maximum(block.lengths - first, 0)
    block.refuse(cells % 2 == 1, "half a pair: each SUBJECT_ID needs its RECOGNITION_SCORE")
    block.refuse(cells > 2 * MAX_PAIRS, f"more than {MAX_PAIRS:,} pairs")
    places = np.arange(min(cells.max(initial=0) // 2, MAX_PAIRS))
    wanted = places < cells[:, None] // 2
    ids = block.numbers(*first + 2 * places, wanted=wanted, whole=True)
    similarities = block.numbers(*first + 1 + 2 * places, wanted=wanted)
    ordered = np.sort(ids)
    block.refuse((ordered[:, 1:] == ordered[:, :-1]).any(1), "names one subject twice")
    block.refuse((ids < -1).any(1), "a SUBJECT_ID is below -1; write -1 for an unknown face")
    subjects = np.where(np.isnan(ids), NO_SUBJECT, np.nan_to_num(ids).astype(np.int64))
    return best_first(subjects, np.where(np.isnan(similarities), -np.inf, similarities), len(places))


def _headed_subjects(table: Table) -> dict[int, int]:
    """The subject of each column that has one. R and MATLAB put an X before a heading that starts with a digit."""
    headed = {at: int(name.lstrip("X")) for at, name in enumerate(table.names) if re.fullmatch(r"X?\d{1,15}", name)}
    if len(set(headed.values())) < len(headed):
        raise BaselineError(f"{table.path}, line {table.header_line}: two columns are for the same subject")
    return headed


def _subject_columns(block: Block, headed: dict[int, int], keep: int) -> tuple[np.ndarray, np.ndarray]:
    block.refuse_extra_cells()
    similarities = block.numbers(*headed)
    return best_first(np.broadcast_to(np.array([*headed.values()], int), similarities.shape), similarities, keep)


def best_first(subjects: np.ndarray, similarities: np.ndarray, keep: int) -> tuple[np.ndarray, np.ndarray]:
    """The `keep` best pairs of each row, by falling similarity."""
    if keep < similarities.shape[1]:
        best = np.sort(np.argpartition(-similarities, keep - 1, axis=1)[:, :keep])
        subjects, similarities = np.take_along_axis(subjects, best, 1), np.take_along_axis(similarities, best, 1)
    order = np.argsort(-similarities, axis=1, kind="stable")
    return np.take_along_axis(subjects, order, 1), np.take_along_axis(similarities, order, 1)


def _widen(rows: Scores, width: int) -> Scores:
    padding = (0, 0), (0, width - rows.subjects.shape[1])
    subjects = np.pad(rows.subjects, padding, constant_values=NO_SUBJECT)
    return replace(rows, subjects=subjects, similarities=np.pad(rows.similarities, padding, constant_values=-np.inf))


def write_scores(
    path: str | Path,
    blocks: Iterable[tuple[Sequence[str], Scores]],
    edition: int = 2018,
    gallery: Sequence[int] | None = None,
    decimals: tuple[int | None, int | None] = (None, None),
) -> None:
    """Writes blocks of (file names, their rows): a recognition file if there is a `gallery` of subjects.

    `decimals` rounds the detection and recognition scores; None keeps all that float32 holds.
    """
    detection, recognition = (",%.9g" if places is None else f",%.{places}f" for places in decimals)
    rules = EDITIONS[edition]
    header = ",".join(rules.columns)
    with writing(path) as stream:
        if not rules.scores_everyone:
            stream.write(f"# {header}\n" if gallery is None else f"# {header},{PAIR_COLUMNS}\n")
        else:
            extra = LANDMARKS if gallery is None else [f"{subject:04d}" for subject in gallery]
            stream.write(",".join([header, *extra]) + "\n")
        for files, rows in blocks:
            if not rules.scores_everyone:
                _write_pairs(stream, files, rows, detection, recognition)
            elif gallery is None:
                _write_columns(
                    stream, files, rows, np.reshape(np.asarray(rows.landmarks), (-1, 10)), detection, ",%.2f"
                )
            else:
                names = [name.removesuffix(rules.dropped_suffix) for name in files]
                _write_columns(stream, names, rows, rows.similarities, detection, recognition)


def _write_pairs(stream: IO[str], files: Sequence[str], rows: Scores, detection: str, recognition: str) -> None:
    width = rows.subjects.shape[1]
    forms = [",%.2f" * 4 + detection + (",%d" + recognition) * count + "\n" for count in range(width + 1)]
    pairs = np.stack([rows.subjects, rows.similarities], 2).reshape(len(rows), 2 * width)
    values = np.column_stack([rows.boxes, rows.scores, pairs]).tolist()
    names, counts = [_quote(name) for name in files], (rows.subjects != NO_SUBJECT).sum(1).tolist()
    for image, count, row in zip(rows.image.tolist(), counts, values, strict=True):
        stream.write(names[image] + forms[count] % tuple(row[: 5 + 2 * count]))


def _write_columns(
    stream: IO[str], files: Sequence[str], rows: Scores, extra: np.ndarray, detection: str, cell: str
) -> None:
    form, names = detection + ",%.2f" * 4 + cell * extra.shape[1] + "\n", [_quote(name) for name in files]
    for image, row in zip(rows.image, np.column_stack([rows.scores, rows.boxes, extra]), strict=True):
        stream.write(names[image] + form % tuple(row.tolist()))


def _quote(name: str) -> str:
    """CSV quoting, also for a name that would make its row a comment."""
    return '"' + name.replace('"', '""') + '"' if re.search(r'^[#\s]|[,"\n\r]', name) else name
