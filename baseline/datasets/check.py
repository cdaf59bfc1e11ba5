"""Finding every fault of a data folder and a submission before hours are spent on them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from baseline.core.errors import BaselineError, ImageError, some
from baseline.core.faces import UNKNOWN
from baseline.core.progress import progress
from baseline.formats.protocol import ImageSet, Protocol, tidy_name
from baseline.formats.scores import NO_SUBJECT, read_scores
from baseline.formats.tables import Table
from baseline.imaging.reader import decode_rgbx, read_bytes, reading_threads

MOST_PAIRS = 10  # in a row of a 2018 submission


def check(
    data: str | Path | Protocol, files: Sequence[str | Path] = (), *, which: str | None = None, images: bool = True
) -> list[str]:
    """All faults, each with its file and line. Score files are checked against `which`, or the set that they fit best.

    Without `which`, every set is checked. With `images` off, no image is opened.
    """
    protocol, faults = Protocol(data), list[str]()
    if protocol.edition is None and not files:
        return _check_images(protocol.images(), "", None)[0]
    enrolled = protocol.rules.training
    names = dict.fromkeys([enrolled, which.lower()] if which else [enrolled, *protocol.tables()])
    sets: dict[str, ImageSet] = {}
    sizes: dict[str, np.ndarray] = {}
    for name in names:
        try:
            sets[name] = protocol.load(name, faults)
        except BaselineError as error:
            faults.append(str(error))
    gallery = sets[enrolled].labelled().subjects if enrolled in sets else None
    for name, found in sets.items():
        table, sizes[name] = protocol.tables()[name], np.full((len(found), 2), np.inf)
        if images:
            unreadable, sizes[name] = _check_images(found, table, _first_lines(found, table))
            faults += unreadable
        faults += _check_labels(found, table, sizes[name], gallery)
    candidates = [found for name, found in sets.items() if which is None or name == which.lower()]
    for file in files if candidates else ():
        try:
            _check_submission(Path(file), candidates, sizes, gallery, faults)
        except BaselineError as error:
            faults.append(str(error))
    return list(dict.fromkeys(faults))


def _check_images(images: ImageSet, table: str | Path, lines: Sequence[int] | None) -> tuple[list[str], np.ndarray]:
    """The faults, and each image's width and height: infinite where it cannot be read."""

    def size_of(path: Path) -> tuple[int, ...] | str:
        try:
            return decode_rgbx(read_bytes(path)).shape[1::-1]
        except ImageError as error:
            return f"{path}: {error}"

    faults, sizes = [], np.full((len(images), 2), np.inf)
    if not images.directory.is_dir():
        return [f"{table}: its images belong in {images.directory}, which is missing"], sizes
    with ThreadPoolExecutor(reading_threads()) as pool:
        for at, size in enumerate(progress(images.name, len(images), iterable=pool.map(size_of, images.paths))):
            if isinstance(size, str):
                faults.append(size if lines is None else f"{table}, line {lines[at]}: {size}")
            else:
                sizes[at] = size
    return faults, sizes


def _first_lines(images: ImageSet, table: Path) -> list[int]:
    if images.labels is not None:
        return images.labels.lines[np.unique(images.labels.image, return_index=True)[1]].tolist()
    blocks = Table(table, ["FILE"], faults=[]).blocks()
    rows = [row for block in blocks for row in zip(map(tidy_name, block.text("FILE")), block.lines, strict=True)]
    lines = dict(reversed(rows))
    return [lines[name] for name in images.files]


def _check_labels(images: ImageSet, table: Path, sizes: np.ndarray, gallery: np.ndarray | None) -> list[str]:
    if (labels := images.labels) is None:
        return []
    _, first, inverse = np.unique(labels.face_ids, return_index=True, return_inverse=True)
    earlier, faults = first[inverse], []
    for at in np.flatnonzero(earlier != np.arange(len(labels))):
        faults.append((at, f"FACE_ID {labels.face_ids[at]} is also on line {labels.lines[earlier[at]]}"))
    faults += [(at, "the box lies outside its image") for at in _outside(labels.boxes, sizes[labels.image])]
    if gallery is not None:
        strangers = np.flatnonzero((labels.subjects > UNKNOWN) & ~np.isin(labels.subjects, gallery))
        faults += [(at, f"subject {labels.subjects[at]} is not in the gallery") for at in strangers]
    return [f"{table}, line {labels.lines[at]}: {fault}" for at, fault in sorted(faults)]


def _check_submission(
    path: Path, sets: list[ImageSet], sizes: dict[str, np.ndarray], gallery: np.ndarray | None, faults: list[str]
) -> None:
    edition = sets[0].edition
    scores = read_scores(path, edition, faults=faults)
    rows, lines = scores.rows, np.asarray(scores.rows.lines)
    if not len(rows):
        raise BaselineError(f"{path} has no rows")
    images = max(reversed(sets), key=lambda candidate: (scores.places(candidate.files) >= 0).sum())
    image = scores.places(images.files)[rows.image]
    found = [
        (at, f"{scores.files[rows.image[at]]} is not in the {images.name} set") for at in np.flatnonzero(image < 0)
    ]
    outside = _outside(rows.boxes, sizes[images.name][image])
    found += [(at, "the box lies outside its image") for at in outside if image[at] >= 0]
    found += [(at, "the box has no area") for at in np.flatnonzero((rows.boxes[:, 2:] == 0).any(1))]
    named = rows.subjects != NO_SUBJECT
    if not images.rules.scores_everyone:
        found += [(at, f"more than {MOST_PAIRS} pairs") for at in np.flatnonzero(named.sum(1) > MOST_PAIRS)]
    if gallery is not None and scores.columns:
        known = set(gallery.tolist()) - {UNKNOWN}
        for subjects, fault in (
            (set(scores.columns) - known, "are not in the gallery"),
            (known - set(scores.columns), "have no column"),
        ):
            faults += [f"{path}, header: subjects {some(sorted(subjects))} {fault}"] * bool(subjects)
    elif gallery is not None:
        strangers = (rows.subjects > UNKNOWN) & ~np.isin(rows.subjects, gallery)
        found += [
            (at, f"not in the gallery: subject {some(rows.subjects[at, strangers[at]])}")
            for at in np.flatnonzero(strangers.any(1))
        ]
    faults += [f"{path}, line {lines[at]}: {fault}" for at, fault in sorted(found)]


def _outside(boxes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Boxes may reach past the border, but must hold some of the image."""
    return np.flatnonzero(((boxes[:, :2] >= sizes) | (boxes[:, :2] + np.abs(boxes[:, 2:]) <= 0)).any(1))
