"""From subject ids and file names to places in images."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from baseline.core.errors import BaselineError, ImageError, some
from baseline.core.faces import label_boxes
from baseline.core.files import digest
from baseline.formats.folders import composed
from baseline.formats.protocol import ImageSet, Protocol
from baseline.formats.rows import tidy_name
from baseline.imaging.reader import read_bytes
from baseline.privacy.metadata import bare_image
from baseline.store.forgotten import Forgotten, Mark, mark_of


def image_sets(protocol: Protocol, names: Sequence[str] = ()) -> list[ImageSet]:
    """The named sets, or all; a plain folder is one."""
    if not protocol.edition:
        return [protocol.images()]
    if not (names := list(dict.fromkeys(name.lower() for name in names or protocol.tables()))):
        raise BaselineError(f"{protocol.directory} has no protocol files")
    return [protocol.load(name) for name in names]


def whom(protocol: Protocol, given: Sequence[int | str]) -> tuple[list[int], list[int]]:
    """The ids of these subjects, and the FACE_IDs of those who have a name but are labelled as unknown."""
    strangers = protocol.about.strangers
    names = [composed(person) if isinstance(person, str) else person for person in given]
    face_ids = [face_id for name in names for face_id in strangers.get(str(name), ())]
    return [protocol.subject(name) for name in names if name not in strangers], face_ids


def subject_marks(images: ImageSet, subjects: Sequence[int], face_ids: Sequence[int] = ()) -> Iterator[Mark]:
    """A gallery picture that shows nobody else is forgotten whole."""
    if (labels := images.labels) is None:
        return
    wanted = np.isin(labels.subjects, subjects) | np.isin(labels.face_ids, face_ids)
    for number in np.unique(labels.image[wanted]):
        faces = labels[labels.image == number]
        boxes, gone = label_boxes(faces), wanted[labels.image == number]
        ours, others = (tuple(map(tuple, boxes[which].tolist())) for which in (gone, ~gone))
        whole = faces.landmarks is not None and not others
        yield replace(mark_of(images.directory / images.files[number]), whole=whole, boxes=ours, others=others)


def file_marks(sets: Iterable[ImageSet], names: Sequence[str], data: Path) -> Iterator[Mark]:
    """A name is a path, or as a protocol or a score file has it."""
    places: dict[str, set[str]] = {}
    for images in sets if names else ():
        for name, path in zip(images.files, map(str, images.paths), strict=True):
            for key in (name, os.path.basename(name), name.removesuffix(".jpg"), f"{images.directory.name}/{name}"):
                places.setdefault(key, set()).add(path)
    for name in names:
        found = places.get(tidy_name(name)) or {path for path in (name, str(data / name)) if os.path.isfile(path)}
        if not found:
            raise BaselineError(f"{name} is no image of {data}; give its name as the protocol has it, or its path")
        if len({os.path.realpath(path) for path in found}) > 1:
            raise BaselineError(f"{name} may be any of {some(sorted(found), 4)}; give the path")
        yield replace(mark_of(min(found)), whole=True)


def scrubbed_mark(mark: Mark) -> Mark | None:
    """The same faces in the image as `scrub` copies it, which has another name and other bytes."""
    with suppress(ImageError, IndexError):
        bare = bare_image(read_bytes(mark.paths[0]))[0]
        if digest(bare) != mark.content:
            return replace(mark, paths=(), former=(), size=len(bare), content=digest(bare))
    return None


def is_copy(folder: str, protocol: Protocol, subjects: Sequence[int], asked: Forgotten) -> bool:
    """Subject ids are taken to mean the same people in a data folder that has their images."""
    with suppress(BaselineError):
        theirs = (mark for images in image_sets(Protocol(folder)) for mark in subject_marks(images, subjects))
        return any(asked.marks_on(mark.paths[0]) for mark in theirs)
    # The folder is gone, so only the names are left.
    ours = (Path(path) for mark in asked.marks for path in mark.paths)
    names = (path.relative_to(protocol.directory) for path in ours if path.is_relative_to(protocol.directory))
    return any(asked.marks_on(folder / name) for name in names)
