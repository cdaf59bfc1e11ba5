"""Finding every fault of a data folder and a submission before hours are spent on them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from baseline.core.boxes import iou, same_image_pairs
from baseline.core.editions import EDITIONS
from baseline.core.errors import BaselineError, ImageError, some
from baseline.core.faces import UNKNOWN, Labels, label_boxes
from baseline.core.progress import progress
from baseline.evaluation.mixups import check_box_order, check_shift
from baseline.formats.origin import made_for, refuse_other_set
from baseline.formats.protocol import LAYOUT, ImageSet, Protocol
from baseline.formats.rows import tidy_name
from baseline.formats.scores import NO_SUBJECT, ScoreFile, read_scores
from baseline.formats.tables import Table
from baseline.imaging.reader import decode_rgbx, read_bytes, reading_threads
from baseline.imaging.verdicts import note_intact

log = logging.getLogger(__name__)
MOST_PAIRS = 10  # in a row of a 2018 submission
SAME_FACE = 0.9  # intersection over union


def check(
    data: str | Path | Protocol, files: Sequence[str | Path] = (), *, which: str | None = None, images: bool = True
) -> list[str]:
    """All faults, each with its file and line. Score files are checked against `which`, or the set that they fit best.

    Without `which`, every set is checked. With `images` off, no image is opened.
    """
    protocol, faults = Protocol(data), list[str]()
    if protocol.edition is None:
        return _check_plain_folder(protocol, files, images)
    enrolled = protocol.rules.training
    names = dict.fromkeys([*protocol.tables().keys() & {enrolled}, *([which.lower()] if which else protocol.tables())])
    sets: dict[str, ImageSet] = {}
    sizes: dict[str, np.ndarray] = {}
    for name in names:
        try:
            sets[name] = protocol.load(name, faults)
        except BaselineError as error:
            faults.append(str(error))
    if enrolled not in names and not _is_for_detection(sets.values()):
        faults.append(f"{protocol.directory} has no {enrolled}.csv, so nobody can be enrolled. {LAYOUT}")
    gallery = sets[enrolled].labelled().subjects if enrolled in sets else None
    for name, found in sets.items():
        table, sizes[name] = protocol.tables()[name], np.full((len(found), 2), np.inf)
        if images:
            unreadable, sizes[name] = _check_images(found, table, _first_lines(found, table))
            faults += unreadable
        faults += _check_labels(found, table, sizes[name], gallery)
        opened = "" if images else ", but no image was opened"
        labelled = "" if found.labels is None else f" and {len(found.labels)} faces"
        log.info("Checked the %s set: %d images%s%s", name, len(found), labelled, opened)
    candidates = [found for name, found in sets.items() if which is None or name == which.lower()]
    for file in files if candidates else ():
        try:
            _check_submission(Path(file), candidates, sizes, gallery, faults)
        except BaselineError as error:
            faults.append(str(error))
    return list(dict.fromkeys(faults))


def _is_for_detection(sets: Iterable[ImageSet]) -> bool:
    """Whether there are labelled faces, and all of them unknown."""
    labelled = [images.labels.subjects for images in sets if images.labels is not None]
    return bool(labelled) and bool((np.concatenate(labelled) == UNKNOWN).all())


def _check_plain_folder(protocol: Protocol, files: Sequence[str | Path], images: bool) -> list[str]:
    """It serves for `detect`. One that was meant for more has a fault."""
    directory, found = protocol.directory, protocol.images()
    faults = _check_images(found, "", None)[0] if images else []
    log.info("Checked only the %d images of %s, since it has no protocol. %s", len(found) * images, directory, LAYOUT)
    sets = ("training", "validation", "gallery")
    folders = [edition.image_folder(directory, name) for edition in EDITIONS.values() for name in sets]
    if files or not images or any(folder.is_dir() for folder in folders):
        faults.append(f"{directory} has no protocol. {LAYOUT}")
    return faults


def _check_images(images: ImageSet, table: str | Path, lines: Sequence[int] | None) -> tuple[list[str], np.ndarray]:
    """The faults, and each image's width and height: infinite where it cannot be read."""

    def size_of(path: Path) -> tuple[int, ...] | str:
        try:
            data = read_bytes(path)
            size = decode_rgbx(data).shape[1::-1]
        except ImageError as error:
            return f"{path}: {error}"
        note_intact(data)
        return size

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
    if images.labels is not None and images.labels.landmarks is not None:  # the gallery's FILE may lack its folder
        return images.labels.lines[np.unique(images.labels.image, return_index=True)[1]].tolist()
    blocks = Table(table, ["FILE"], faults=[], is_row=lambda line: True).blocks()
    rows = [row for block in blocks for row in zip(map(tidy_name, block.text("FILE")), block.lines, strict=True)]
    lines = dict(reversed(rows))
    return [lines[name] for name in images.files]


def _check_labels(images: ImageSet, table: Path, sizes: np.ndarray, gallery: np.ndarray | None) -> list[str]:
    if (labels := images.labels) is None:
        return []
    _, first, inverse = np.unique(labels.face_ids, return_index=True, return_inverse=True)
    earlier, faults = first[inverse], list[tuple[Any, str]]()
    for at in np.flatnonzero(earlier != np.arange(len(labels))):
        faults.append((at, f"FACE_ID {labels.face_ids[at]} is also on line {labels.lines[earlier[at]]}"))
    faults += [(at, f"the same face is also on line {labels.lines[other]}") for at, other in _twice(labels)]
    outside = _outside(label_boxes(labels), sizes[labels.image])
    faults += [(at, "the face lies outside its image") for at in outside]
    if gallery is not None:
        strangers = np.flatnonzero((labels.subjects > UNKNOWN) & ~np.isin(labels.subjects, gallery))
        faults += [(at, f"subject {labels.subjects[at]} is not in the gallery") for at in strangers]
    return [f"{table}, line {labels.lines[at]}: {fault}" for at, fault in sorted(faults)]


def _twice(labels: Labels) -> list[tuple[int, int]]:
    """Faces that lie on an earlier one with another FACE_ID."""
    boxes, (later, earlier) = label_boxes(labels), same_image_pairs(labels.image, labels.image)
    same = (later > earlier) & (labels.face_ids[later] != labels.face_ids[earlier])
    same[same] = iou(boxes[later[same]], boxes[earlier[same]]) >= SAME_FACE
    return list(zip(later[same].tolist(), earlier[same].tolist(), strict=True))


def _check_submission(
    path: Path, sets: list[ImageSet], sizes: dict[str, np.ndarray], gallery: np.ndarray | None, faults: list[str]
) -> None:
    edition = sets[0].edition
    scores = read_scores(path, edition, faults=faults)
    rows, lines = scores.rows, np.asarray(scores.rows.lines)
    if not len(rows):
        raise BaselineError(f"{path} has no rows")
    images = max(reversed(sets), key=lambda candidate: (scores.places(candidate.files) >= 0).sum())
    meant = made_for(scores, images)
    images = next((candidate for candidate in sets if candidate.name == meant), images)
    image = scores.places(images.files)[rows.image]
    without_rows = len(images) - len(np.unique(image[image >= 0]))
    log.info("Checked %s against the %s set: %d of %d images have no row", path, images.name, without_rows, len(images))
    if scores.coverage:
        faults.append(f"{path} was made from part of the data ({scores.coverage}); make it again from all of it")
    found = [
        (at, f"{scores.files[rows.image[at]]} is not in the {images.name} set") for at in np.flatnonzero(image < 0)
    ]
    outside = _outside(rows.boxes, sizes[images.name][image])
    found += [(at, "the box lies outside its image") for at in outside if image[at] >= 0]
    found += [(at, "the box has no area") for at in np.flatnonzero((rows.boxes[:, 2:] == 0).any(1))]
    named = rows.subjects != NO_SUBJECT
    if not images.rules.scores_everyone:
        found += [(at, f"more than {MOST_PAIRS} pairs") for at in np.flatnonzero(named.sum(1) > MOST_PAIRS)]
    if scores.columns or scores.unread:
        faults += [f"{path}, header: {fault}" for fault in _check_columns(scores, gallery)]
    elif gallery is not None:
        strangers = (rows.subjects > UNKNOWN) & ~np.isin(rows.subjects, gallery)
        found += [
            (at, f"not in the gallery: subject {some(rows.subjects[at, strangers[at]])}")
            for at in np.flatnonzero(strangers.any(1))
        ]
    faults += [f"{path}, line {lines[at]}: {fault}" for at, fault in sorted(found)]
    refuse_other_set(scores, images)
    check_box_order(scores, images)
    check_shift(scores, images)


def _check_columns(scores: ScoreFile, gallery: np.ndarray | None) -> Iterator[str]:
    """The organisers read the subjects' columns by position."""
    if scores.unread:
        yield f"the columns {some(scores.unread)} name no subject"
    if list(scores.columns) != sorted(scores.columns):
        yield "the subjects' columns must be in rising order"
    if gallery is not None and scores.columns:
        known = set(gallery.tolist()) - {UNKNOWN}
        if strangers := set(scores.columns) - known:
            yield f"subjects {some(sorted(strangers))} are not in the gallery"
        if missing := known - set(scores.columns):
            yield f"subjects {some(sorted(missing))} have no column"


def _outside(boxes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Boxes may reach past the border, but must hold some of the image."""
    return np.flatnonzero(((boxes[:, :2] >= sizes) | (boxes[:, :2] + np.abs(boxes[:, 2:]) <= 0)).any(1))
