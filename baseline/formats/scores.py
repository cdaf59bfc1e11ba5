"""Score files of both editions: reading and writing."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path
from typing import Self

import numpy as np

from baseline.core.editions import EDITIONS
from baseline.core.errors import BaselineError
from baseline.core.faces import Faces, Rows
from baseline.core.files import writing
from baseline.formats.coverage import WHOLE, Coverage
from baseline.formats.folders import composed
from baseline.formats.headers import check_commented_header, headed_subjects
from baseline.formats.rows import LANDMARKS, tidy_name
from baseline.formats.tables import Block, Table, repeats

BOX = ("BB_X", "BB_Y", "BB_WIDTH", "BB_HEIGHT")
PAIR_COLUMNS = "SUBJECT_ID_1,RECOGNITION_SCORE_1,SUBJECT_ID_2,RECOGNITION_SCORE_2,SUBJECT_ID_3,RECOGNITION_SCORE_3,..."
MAX_PAIRS = 5_000  # in one 2018 row; the challenge allows ten
NEEDS_QUOTES = re.compile(r'^[#\s]|[,"\n\r]')
NO_SUBJECT = np.iinfo(np.int64).min
# A name that starts with #, and five numbers. If it was a row that someone commented out, no set has that name.
HASHED_ROW = re.compile(r'\s*#(\S.{0,255}?|.{0,255}?\.[A-Za-z]\w+)([,;\t| ]+"?[-+]?\.?\d[-+.\deE]*"?){5}')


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

    def widened(self, width: int) -> Self:
        padding = (0, 0), (0, width - self.subjects.shape[1])
        subjects = np.pad(self.subjects, padding, constant_values=NO_SUBJECT)
        similarities = np.pad(self.similarities.astype(float, copy=False), padding, constant_values=-np.inf)
        return replace(self, subjects=subjects, similarities=similarities)


@dataclass(frozen=True)
class ScoreFile:
    """A score file as read. `rows.image` numbers `files`, and each row's pairs are sorted best first."""

    path: Path
    files: list[str]
    rows: Scores
    edition: int = 2018
    columns: tuple[int, ...] = ()  # the subjects of a file that has one column for each
    coverage: Coverage = WHOLE
    unread: tuple[str, ...] = ()  # the headings of such a file that are neither subjects nor landmarks

    def __repr__(self) -> str:
        return f"<ScoreFile {self.path}: {len(self.rows)} rows on {len(self.files)} images>"

    def places(self, files: Sequence[str]) -> np.ndarray:
        """For each of this file's names, its place in `files`, or -1."""
        numbers = dict(zip(files, range(len(files)), strict=True))
        places = np.array([numbers.get(name, -1) for name in self.files], int)
        if len(lacking := np.flatnonzero(places < 0)):
            suffix = EDITIONS[self.edition].dropped_suffix
            tidy = {composed(name.strip()): number for name, number in numbers.items()}
            tidy = {name.removesuffix(suffix): number for name, number in tidy.items()} | tidy
            places[lacking] = [tidy.get(composed(tidy_name(self.files[at])), -1) for at in lacking]
        return places

    def on(self, files: Sequence[str]) -> Scores:
        """The rows for `files`, with `image` numbering those."""
        rows = replace(self.rows, image=self.places(files)[self.rows.image])
        return rows if (rows.image >= 0).all() else rows[rows.image >= 0]


def read_scores(
    path: str | Path,
    edition: int = 2018,
    keep: int | None = 10,
    faults: list[str] | None = None,
    allow_repeats: bool = False,
) -> ScoreFile:
    """Reads a detection or recognition file. Of a 2024 row, which scores everyone, the `keep` best are kept.

    If `keep` is None, such a row stays whole, in the order of its columns.
    """
    columns = EDITIONS[edition].columns
    table = Table(path, columns, positional=True, faults=faults, is_row=HASHED_ROW.match)
    check_commented_header(table, columns)
    numbers: dict[str, int] = {}
    parts = []
    by_column = EDITIONS[edition].scores_everyone or any(name.isdigit() or name in LANDMARKS for name in table.names)
    headed = headed_subjects(table) if by_column else {}
    for block in table.blocks():
        image = np.array([numbers.setdefault(name, len(numbers)) for name in block.file_names()], int)
        boxes, scores = block.numbers(*BOX), block.numbers("DETECTION_SCORE")[:, 0]
        block.refuse((boxes[:, 2:] < 0).any(1), "a box's width or height is negative")
        landmarks = block.numbers(*LANDMARKS).reshape(-1, 5, 2) if set(LANDMARKS) <= set(table.names) else None
        pairs = _subject_columns(block, headed, keep) if by_column else _pairs(block)
        parts.append(Scores(image, boxes, scores, *pairs, landmarks, block.lines))
    if by_column and keep is None:  # one list of subjects serves all rows, which saves most of the memory
        rows = Scores.join([replace(part, subjects=part.subjects[:, :0]) for part in parts])
        rows = replace(rows, subjects=np.broadcast_to(np.array([*headed.values()], int), rows.similarities.shape))
    else:
        width = max(part.subjects.shape[1] for part in parts)
        rows = Scores.join([part.widened(width) for part in parts])
    rows = replace(rows, image=np.hstack([part.image for part in parts]))
    if not allow_repeats:
        _refuse_repeats(table, rows, list(numbers))
    coverage = Coverage.from_comments(line for _, line in table.title + table.comments)
    others = (name for at, name in enumerate(table.names) if by_column and at not in headed)
    unread = tuple(name for name in others if name and name not in (*columns, *LANDMARKS))
    return ScoreFile(Path(path), list(numbers), rows, edition, tuple(headed.values()), coverage, unread)


def _refuse_repeats(table: Table, rows: Scores, files: list[str]) -> None:
    """A row that is there twice would count as a false alarm, and so would a second run's rows for an image."""
    lines, best = np.asarray(rows.lines), np.nan_to_num(rows.similarities[:, :1], neginf=0)
    twice = repeats(np.column_stack([rows.image, rows.boxes, rows.scores, best, rows.subjects[:, :1].clip(-2)]))
    for row, earlier in twice:
        table.fault(lines[row], f"repeats the row of line {lines[earlier]}; was a file joined to itself?")
    headers = [number for number, line in table.comments if "DETECTION_SCORE" in line]
    part = np.searchsorted(headers, lines)
    first = np.unique(rows.image, return_index=True)[1]
    if not twice and len(later := np.flatnonzero(part != part[first][rows.image])):
        again = f"{files[rows.image[later[0]]]} also has rows above the header of line {headers[part[later[0]] - 1]}"
        table.fault(lines[later[0]], f"{again}; join only files that are for different images")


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


def _subject_columns(block: Block, headed: dict[int, int], keep: int | None) -> tuple[np.ndarray, np.ndarray]:
    block.refuse_extra_cells()
    similarities = block.numbers(*headed)
    subjects = np.broadcast_to(np.array([*headed.values()], int), similarities.shape)
    return (subjects, similarities.astype(np.float32)) if keep is None else best_first(subjects, similarities, keep)


def best_first(subjects: np.ndarray, similarities: np.ndarray, keep: int) -> tuple[np.ndarray, np.ndarray]:
    """The `keep` best pairs of each row, by falling similarity."""
    if keep < similarities.shape[1]:
        best = np.sort(np.argpartition(-similarities, keep - 1, axis=1)[:, :keep])
        subjects, similarities = np.take_along_axis(subjects, best, 1), np.take_along_axis(similarities, best, 1)
    order = np.argsort(-similarities, axis=1, kind="stable")
    return np.take_along_axis(subjects, order, 1), np.take_along_axis(similarities, order, 1)


@dataclass(frozen=True)
class Layout:
    """How rows are written: as a recognition file if there is a `gallery` of subjects.

    `decimals` rounds the detection and recognition scores; None keeps all that float32 holds.
    """

    edition: int = 2018
    gallery: Sequence[int] | None = None
    decimals: tuple[int | None, int | None] = (None, None)

    def write(self, path: str | Path, texts: Iterable[str], coverage: Coverage = WHOLE) -> None:
        with writing(path) as stream:
            stream.write(self._header() + coverage.as_comments())
            stream.writelines(texts)

    def text(self, files: Sequence[str], rows: Scores) -> str:
        detection, recognition = (",%.9g" if places is None else f",%.{places}f" for places in self.decimals)
        rules = EDITIONS[self.edition]
        if not rules.scores_everyone:
            return "".join(_with_pairs(files, rows, detection, recognition))
        if self.gallery is None:
            landmarks = np.reshape(np.asarray(rows.landmarks), (-1, 10))
            return "".join(_with_columns(files, rows, landmarks, detection, ",%.2f"))
        names = [name.removesuffix(rules.dropped_suffix) for name in files]
        return "".join(_with_columns(names, rows, rows.similarities, detection, recognition))

    def _header(self) -> str:
        rules = EDITIONS[self.edition]
        header = ",".join(rules.columns)
        if not rules.scores_everyone:
            return f"# {header}\n" if self.gallery is None else f"# {header},{PAIR_COLUMNS}\n"
        extra = LANDMARKS if self.gallery is None else [f"{subject:04d}" for subject in self.gallery]
        return ",".join([header, *extra]) + "\n"


def write_scores(
    path: str | Path,
    blocks: Iterable[tuple[Sequence[str], Scores]],
    edition: int = 2018,
    gallery: Sequence[int] | None = None,
    decimals: tuple[int | None, int | None] = (None, None),
    coverage: Coverage = WHOLE,
) -> None:
    """Writes blocks of (file names, their rows)."""
    layout = Layout(edition, gallery, decimals)
    layout.write(path, starmap(layout.text, blocks), coverage)


def _with_pairs(files: Sequence[str], rows: Scores, detection: str, recognition: str) -> Iterator[str]:
    width = rows.subjects.shape[1]
    forms = [",%.2f" * 4 + detection + (",%d" + recognition) * count + "\n" for count in range(width + 1)]
    pairs = np.stack([rows.subjects, rows.similarities], 2).reshape(len(rows), 2 * width)
    values = np.column_stack([rows.boxes, rows.scores, pairs]).tolist()
    names, counts = [_quote(name) for name in files], (rows.subjects != NO_SUBJECT).sum(1).tolist()
    for image, count, row in zip(rows.image.tolist(), counts, values, strict=True):
        yield names[image] + forms[count] % tuple(row[: 5 + 2 * count])


def _with_columns(files: Sequence[str], rows: Scores, extra: np.ndarray, detection: str, cell: str) -> Iterator[str]:
    form, names = detection + ",%.2f" * 4 + cell * extra.shape[1] + "\n", [_quote(name) for name in files]
    for image, row in zip(rows.image, np.column_stack([rows.scores, rows.boxes, extra]), strict=True):
        yield names[image] + form % tuple(row.tolist())


def _quote(name: str) -> str:
    """CSV quoting, also for a name that would make its row a comment."""
    return '"' + name.replace('"', '""') + '"' if NEEDS_QUOTES.search(name) else name
