"""`baseline scrub`: a copy of a data set that tells nothing of when, or in which order, it was taken."""

import logging
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from baseline.core.boxes import intersection
from baseline.core.errors import BaselineError, ImageError, some
from baseline.core.faces import UNKNOWN, Labels
from baseline.core.files import digest, write_rows
from baseline.core.guard import check_outputs
from baseline.core.progress import progress
from baseline.core.signals import ending_cleanly
from baseline.formats.about import About
from baseline.formats.protocol import ImageSet, Protocol
from baseline.formats.rows import IGNORE, LABELLED, LANDMARKS, as_cells
from baseline.imaging.reader import read_bytes
from baseline.privacy.marking import image_sets
from baseline.privacy.metadata import bare_image
from baseline.store.forgotten import Forgotten, spellings
from baseline.store.ledger import note_output
from baseline.store.lists import add_to_data_list, forgotten_of

log = logging.getLogger(__name__)
TIME = 946_684_800  # the start of 2000, which every archive format can hold
THREADS = 4


def scrub(
    data: str | Path | Protocol,
    output: str | Path,
    *,
    which: Sequence[str] = (),
    key: str | Path | None = None,
    work: str | Path = "work",
) -> dict[Path, Path]:
    """Gives each image's place in the copy; `key` saves that list. The copy appears only once it is complete."""
    protocol, output, work = Protocol(data), Path(output).resolve(), Path(work)
    _check_places(protocol, output, key)
    sets = image_sets(protocol, which)
    forgotten = forgotten_of(*sets, work=work)
    places, prefix = dict[Path, Path](), f".scrubbing-{digest(output.name)}-"
    output.parent.mkdir(parents=True, exist_ok=True)
    for left in output.parent.glob(f"{prefix}*"):  # by a run that was killed
        shutil.rmtree(left)
    with ending_cleanly(), TemporaryDirectory(prefix=prefix, dir=output.parent) as scratch:
        copy, face_ids = Path(scratch, "copy"), count(1)
        copy.mkdir(0o700)
        for images in sets:
            folder = images.directory.relative_to(protocol.directory)
            names = _copy_images(images, copy / folder)
            places |= {path: folder / name for path, name in zip(images.paths, names, strict=True)}
            if protocol.edition:
                _write_protocol(copy, images, names, face_ids)
        About(main_faces_only=protocol.about.main_faces_only).save(protocol.rules.table_folder(copy))  # no names
        _carry_forgotten(forgotten, places, copy, protocol.directory)
        for path in (*copy.rglob("*"), copy):
            os.utime(path, (TIME, TIME))
        if key:
            rows = ((f"./{old.relative_to(protocol.directory)}", f"./{new}") for old, new in places.items())
            write_rows(Path(key), [("SOURCE", "COPY"), *rows], private=True)
        copy.replace(output)
    with suppress(BaselineError):  # the copy is complete, and `forget` also knows its images by their bytes
        note_output(work, output, "scrubbed copy", data=str(protocol.directory.resolve()))
    return {old: output / new for old, new in places.items()}


def _check_places(protocol: Protocol, output: Path, key: str | Path | None) -> None:
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise BaselineError(f"{output} already holds something; name a new folder")
    if output.is_relative_to(protocol.directory.resolve()):
        raise BaselineError(f"{output} lies inside the data folder; name a folder outside it")
    if key and (Path(key).resolve().is_relative_to(output) or Path(key).is_file()):
        raise BaselineError(f"{key}: the key must be a new file outside the copy, since it undoes the scrubbing")
    check_outputs([key])


def _copy_images(images: ImageSet, folder: Path) -> list[str]:
    """Names are random, with no seed to guess. Files are made in the new order, which inodes and birth times show."""
    if not images.directory.is_dir():
        raise BaselineError(f"{images.directory} is missing; name the sets that you have with -y")
    names, failures = [secrets.token_hex(10) for _ in images.files], []
    if (labels := images.labels) is not None and labels.landmarks is not None:
        subjects = dict(zip(labels.image.tolist(), labels.subjects.tolist(), strict=True))
        names = [f"{subjects[at]:04d}/{subjects[at]:04d}_{name}" for at, name in enumerate(names)]

    def copy(at: int) -> None:
        source = images.directory / images.files[at]
        try:
            content, suffix = bare_image(read_bytes(source))
        except ImageError as error:
            failures.append(f"{source} ({error})")
            return
        names[at] += suffix
        (folder / names[at]).parent.mkdir(parents=True, exist_ok=True)
        (folder / names[at]).write_bytes(content)

    order = sorted(range(len(names)), key=names.__getitem__)
    with ThreadPoolExecutor(THREADS) as pool, closing(pool.map(copy, order)) as done:  # type: ignore[type-var]
        list(progress(images.name, len(order), iterable=done, delay=2))
    if failures:
        raise BaselineError(f"no copy was made, since these images cannot be read: {some(sorted(failures))}")
    return names


def _write_protocol(copy: Path, images: ImageSet, names: list[str], face_ids: Iterator[int]) -> None:
    """Other columns are left out: they may hold times."""
    path = images.rules.table_folder(copy) / f"{images.name}.csv"
    if (labels := images.labels) is None:
        return write_rows(path, [("FILE",), *((name,) for name in sorted(names))])
    rows: list[Sequence[object]] = [LABELLED if labels.landmarks is None else ("FILE", "SUBJECT_ID", *LANDMARKS)]
    excluded = []
    ignored = images.ignored[:0] if images.main_faces_only else images.ignored
    parts = zip(names, labels.per_image(len(images)), ignored.per_image(len(images)), strict=True)
    for name, faces, regions in sorted(parts, key=lambda part: part[0]):
        for at in _order(faces):
            subject = int(faces.subjects[at])
            if faces.landmarks is not None:
                rows.append((name.removeprefix(f"{subject:04d}/"), subject, *as_cells(faces.landmarks[at])))
            else:
                rows.append((next(face_ids), name, subject, *as_cells(faces.boxes[at])))
                if faces.excluded[at]:
                    excluded.append(rows[-1][:1])
        rows += [(next(face_ids), name, UNKNOWN, *as_cells(box), 1) for box in regions.boxes]
        if not len(faces) and not len(regions):
            rows.append(("", name))
    header = (*rows[0], IGNORE) if len(ignored) else rows[0]
    write_rows(path, [header, *((*row, *[""] * (len(header) - len(row))) for row in rows[1:])])
    if excluded:
        write_rows(copy / f"exclude_gallery_{images.name}.txt", excluded)


def _order(faces: Labels) -> Sequence[int]:
    """From left to right, unless the evaluators' rules for ties make the order matter."""
    known = faces.subjects[faces.subjects >= 0]
    overlapping = (intersection(faces.boxes, faces.boxes[:, None]) > 0).sum() > len(faces)
    if overlapping or len(set(known.tolist())) < len(known):
        return range(len(faces))
    return np.lexsort((faces.subjects, faces.boxes[:, 1], faces.boxes[:, 0])).tolist()


def _carry_forgotten(forgotten: Forgotten, places: dict[Path, Path], copy: Path, source: Path) -> None:
    """The copy's files have other names and bytes, so it needs a list of its own."""
    marks = [
        msgspec.structs.replace(mark, paths=spellings(copy / new), former=(), size=-1, content="")
        for old, new in places.items()
        for mark in forgotten.marks_on(old)
    ]
    if marks:
        add_to_data_list(
            copy, sorted(copy / new for new in places.values()), Forgotten(tuple(marks)), forgotten.ids_in(source)
        )
        log.warning("The copy's images show forgotten faces, as their sources do. Its list keeps them out of all runs")
