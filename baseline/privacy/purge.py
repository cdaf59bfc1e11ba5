"""Taking faces out of one file. Each function counts them, and changes the file only if told to `write`."""

import csv
import os
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from baseline.core.editions import EDITIONS
from baseline.core.files import writing
from baseline.formats.hdf5 import read_hdf5, write_hdf5
from baseline.formats.scores import read_scores
from baseline.formats.tables import Table
from baseline.store.forgotten import Forgotten, hidden

PER_IMAGE = ("paths", "sizes", "stamps", "contents")  # a shard's other arrays have one row per face


def shard_images(shard: Path) -> list[tuple[str, int, str]]:
    """The path, size and content of each."""
    index = read_hdf5(shard, shard.parents[1].name, "paths", "sizes", "contents")[1]
    return list(zip(index["paths"], index["sizes"].tolist(), index["contents"], strict=True))


def purge_shard(shard: Path, forgotten: Forgotten, write: bool) -> int:
    """Writes a new file, since HDF5 would leave deleted rows in the old one's free space."""
    kind, stat = shard.parents[1].name, shard.stat()
    settings, arrays = read_hdf5(shard, kind)
    covers = map(forgotten.cover, arrays["paths"], arrays["sizes"].tolist(), arrays["contents"])
    gone = hidden(covers, arrays["image"], arrays["boxes"])
    if write and gone.any():
        write_hdf5(
            shard, kind, settings, {key: all_ if key in PER_IMAGE else all_[~gone] for key, all_ in arrays.items()}
        )
        os.utime(shard, ns=(stat.st_atime_ns, stat.st_mtime_ns))  # which decides what supersedes what
    return int(gone.sum())


def purge_features(path: Path, directory: Path, forgotten: Forgotten, write: bool) -> int:
    settings, arrays = read_hdf5(path, "exported features")
    files = arrays.pop("files")
    names, image = np.unique(np.array(files, str), return_inverse=True)
    gone = hidden((forgotten.cover(directory / name) for name in names), image, arrays["boxes"])
    if write and gone.any():
        kept = {key: array[~gone] for key, array in arrays.items()}
        write_hdf5(path, "exported features", settings, kept | {"files": list(compress(files, ~gone))})
    return int(gone.sum())


def purge_scores(
    path: Path, edition: int, directory: Path, forgotten: Forgotten, subjects: Sequence[int], write: bool
) -> tuple[int, int]:
    """The rows that go, and the others that lose a subject. All else stays as it is written."""
    scores = read_scores(path, edition, keep=1, allow_repeats=True)
    rows, lines = scores.rows, np.asarray(scores.rows.lines)
    ends = dict.fromkeys(["", EDITIONS[edition].dropped_suffix])
    covers = (
        next(filter(None, (forgotten.cover(directory / f"{n}{end}") for end in ends)), None) for n in scores.files
    )
    gone = hidden(covers, rows.image, rows.boxes)
    headed = bool(set(scores.columns) & set(subjects))
    naming = (headed | np.isin(rows.subjects, subjects).any(1)) & ~gone
    if write and (headed or gone.any() or naming.any()):
        table = Table(path, EDITIONS[edition].columns, positional=True)
        dropped, edited, columns = set(lines[gone].tolist()), set(lines[naming].tolist()), []
        if headed:
            edited.add(table.header_line)
            columns = [at for at, name in enumerate(table.names) if _is_among(name.lstrip("X"), subjects)]
        private = not path.stat().st_mode & 0o077
        with writing(path, private=private) as target, open(path, encoding="utf-8-sig") as source:
            for number, line in enumerate(source, 1):
                if number not in dropped:
                    target.write(_without(line, table, subjects, columns) if number in edited else line)
    return int(gone.sum()), int(naming.sum())


def _without(line: str, table: Table, subjects: Sequence[int], columns: list[int]) -> str:
    """A line without these columns or, if there are none, without the subjects' pairs."""
    cells = line.rstrip("\n").split(table.separator)
    # Only the file name can hold the separator, so the cells after it are all shifted alike.
    shift = len(cells) - len(next(csv.reader([line], delimiter=table.separator))) if '"' in line else 0
    if not columns:
        ids = range(1 + max(map(table.names.index, EDITIONS[2018].columns)), len(cells) - shift, 2)
        columns = [place for at in ids if _is_among(cells[at + shift], subjects) for place in (at, at + 1)]
    for at in reversed(columns):
        del cells[at + shift]
    return table.separator.join(cells) + "\n"


def _is_among(cell: str, subjects: Sequence[int]) -> bool:
    try:
        return float(cell.strip('" ').replace(",", ".")) in subjects
    except ValueError:
        return False
