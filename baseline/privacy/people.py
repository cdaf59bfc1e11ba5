"""Forgetting for `baseline identify`: a gallery's people, and the faces that were given their names."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from baseline.core.errors import BaselineError, some
from baseline.formats.folders import list_images, person_id, person_of
from baseline.formats.names import read_names, write_names
from baseline.store.forgotten import Forgotten, Mark, mark_of, spellings
from baseline.store.ledger import Note, is_replaced


def people_marks(
    folder: Path, names: Sequence[str], stored: Iterable[str], notes: Sequence[Note], before: Forgotten
) -> tuple[list[int], list[Mark]]:
    """The ids and the whole pictures of these people. `stored` paths reveal pictures that are deleted by now."""
    inside = (Path(name) for path in stored for name in spellings(path) if Path(name).is_relative_to(folder))
    files = {path.relative_to(folder).as_posix() for path in inside}
    files.update(list_images(folder))
    people = set(map(person_of, files))
    absent = (name for name in sorted(set(names) - people) if person_id(name) not in before.ids_in(folder))
    if lacking := [name for name in absent if not any(named_marks(notes, folder, [name]))]:
        raise BaselineError(f"{folder} has no person called {some(lacking)}; the names are {some(sorted(people))}")
    marks = [replace(mark_of(folder / file), whole=True) for file in sorted(files) if person_of(file) in names]
    return sorted({*map(person_id, names)}), marks


def named_marks(notes: Iterable[Note], gallery: Path, names: Collection[str]) -> Iterator[Mark]:
    """The faces that bear one of the names in a table that was made with this gallery."""
    for note in notes:
        if note["kind"] != "names" or not is_of_gallery(note, gallery) or is_replaced(note):
            continue
        with suppress(BaselineError, OSError):  # which the plan reports
            for file, group in groupby(read_names(Path(note["path"])), lambda face: face.file):
                faces = list(group)
                if boxes := tuple(face.box for face in faces if face.name in names):
                    others = tuple(face.box for face in faces if face.name not in names)
                    yield replace(mark_of(Path(note["data"], file)), boxes=boxes, others=others)


def is_of_gallery(note: Note, gallery: Path) -> bool:
    """A gallery that is no longer where it was may be this one."""
    theirs = note["experiment"]["data"]
    return bool(theirs == str(gallery)) or not os.path.exists(theirs)


def purge_names(path: Path, directory: Path, forgotten: Forgotten, write: bool) -> int:
    """Counts the rows of forgotten faces, and removes them if told to `write`."""
    faces, kept = read_names(path), []
    for face in faces:
        cover = forgotten.cover(directory / face.file)
        if not cover or not cover.hides(np.array([face.box]))[0]:
            kept.append(face)
    if write:
        write_names(path, kept)
    return len(faces) - len(kept)
