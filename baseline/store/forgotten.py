"""The faces that must stay out of all results. They are kept as places in images, which holds for any detector."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from baseline.core.boxes import intersection, iou, lenient_overlap
from baseline.core.errors import BaselineError, ImageError, some
from baseline.core.faces import Faces, label_boxes
from baseline.core.files import digest
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import ScoreFile
from baseline.imaging.reader import read_bytes

TOUCHING = 0.25  # of the smaller box, so that a box on one eye counts, and one around the whole head
MATCHING = 0.5  # the lenient overlap at which enrolment gives a detection to a label
SAME = 0.9  # IoU
Box = tuple[float, float, float, float]


class Mark(msgspec.Struct, frozen=True):
    """One image, known by any of its paths or by its bytes."""

    paths: tuple[str, ...]
    size: int = -1
    content: str = ""
    whole: bool = False
    boxes: tuple[Box, ...] = ()
    others: tuple[Box, ...] = ()  # the labelled faces that stay
    former: tuple[str, ...] = ()  # where the stores saw it; another image may lie there by now


@dataclass(frozen=True)
class Cover:
    """What is forgotten of one image."""

    whole: bool
    boxes: np.ndarray
    others: np.ndarray

    @classmethod
    def of(cls, marks: Sequence[Mark]) -> Self:
        boxes = np.array([box for mark in marks for box in mark.boxes]).reshape(-1, 4)
        others = np.array([box for mark in marks for box in mark.others]).reshape(-1, 4)
        return cls(any(mark.whole for mark in marks), boxes, others[~_same(others, boxes)])

    def hides(self, detected: np.ndarray) -> np.ndarray:
        """Which boxes touch a forgotten face, without belonging to a labelled neighbour."""
        boxes = detected.astype(float)[:, None]
        smaller = np.minimum(self.boxes[:, 2:].prod(1), boxes[..., 2:].prod(2))
        touching = (intersection(self.boxes, boxes) > TOUCHING * smaller).any(1)
        ours, theirs = (lenient_overlap(faces, boxes).max(1, initial=0) for faces in (self.boxes, self.others))
        neighbours = ((theirs >= MATCHING) & (theirs > ours)) | _same(detected, self.others)
        return self.whole | (touching & ~neighbours)


@dataclass(frozen=True)
class Forgotten:
    """Empty, and then free to ask, until `baseline forget` has been used."""

    marks: tuple[Mark, ...] = ()
    subjects: tuple[tuple[str, int], ...] = ()  # data folder and id
    pending: tuple[Mark, ...] = ()  # those of `marks` that an interrupted `forget` has yet to remove
    folder: str = ""  # the read-only data set that the list is for, if it lies elsewhere

    @classmethod
    def join(cls, lists: Sequence["Forgotten"]) -> Self:
        marks = dict.fromkeys(mark for one in lists for mark in one.marks)
        return cls(tuple(marks), tuple(sorted({subject for one in lists for subject in one.subjects})))

    def holds(self, mark: Mark) -> bool:
        """Whether it has the same faces of the same picture, under whatever name."""
        alike = (
            own for own in self.marks if (own.content, own.whole, own.boxes) == (mark.content, mark.whole, mark.boxes)
        )
        return any(mark.content or set(own.paths) & set(mark.paths) for own in alike)

    def ids_in(self, data: str | Path) -> list[int]:
        return [subject for folder, subject in self.subjects if folder == os.path.realpath(data)]

    def __bool__(self) -> bool:
        return bool(self.marks)

    @property
    def images(self) -> int:
        return len({mark.content or mark.paths for mark in self.marks if mark.paths})

    def marks_on(self, path: str | Path, size: int | None = None, content: str = "") -> list[Mark]:
        """`size` and `content` are those of a stored result, whose file may be gone."""
        if not self:
            return []
        by_path, by_former, by_size = self._index
        found = [mark for name in spellings(path) for mark in by_path.get(name, ())]
        if not os.path.exists(path):
            found += [mark for name in spellings(path) for mark in by_former.get(name, ())]
        with suppress(OSError):
            alike = by_size.get(os.stat(path).st_size if size is None else size, [])
            if alike := [mark for mark in alike if mark not in found]:
                now = mark_of(path).content
                # A result for given faces has a digest of its own, so a file that is gone is known by size and name.
                name = () if now else _short(path)
                found += [mark for mark in alike if mark.content in (content, now) or name in map(_short, mark.paths)]
        return found

    def cover(self, path: str | Path, size: int | None = None, content: str = "") -> Cover | None:
        marks = self.marks_on(path, size, content)
        return Cover.of(marks) if marks else None

    def without_faces(self, images: ImageSet) -> ImageSet:
        """The same images, less the labels of forgotten faces."""
        if not self or (labels := images.labels) is None:
            return images
        boxes, gone = label_boxes(labels), np.zeros(len(labels), bool)
        for number, cover in enumerate(map(self.cover, images.paths)):
            if cover and not cover.whole:
                gone[labels.image == number] = _same(boxes[labels.image == number], cover.boxes)
        data = images.directory.parent
        here = os.path.realpath(data)
        # In a copy of the data folder, the ids show themselves by lying on forgotten faces.
        ids = [subject for folder, subject in self.subjects if folder == here or subject in labels.subjects[gone]]
        suspects = np.flatnonzero(np.isin(labels.subjects, ids) & ~gone)
        if new := [at for at in suspects if not self.is_gone(images.directory / images.files[labels.image[at]])]:
            raise BaselineError(
                f"the {images.name} set has new faces of a forgotten subject, on lines {some(labels.lines[new])} of "
                f"its protocol; delete those images, or run `baseline forget -d {data} -s {labels.subjects[new[0]]}`"
            )
        return replace(images, labels=labels[~gone], forgotten=images.forgotten + int(gone.sum()))

    def without_files(self, images: ImageSet) -> ImageSet:
        if not self:
            return images
        kept = images.only(~np.array(list(map(self.is_gone, images.paths)), bool))
        return replace(kept, forgotten=images.forgotten + len(images.labels or ()) - len(kept.labels or ()))

    def without(self, images: ImageSet) -> ImageSet:
        return self.without_files(self.without_faces(images))

    def lies_in(self, images: ImageSet) -> bool:
        """Whether any of the set's images or labelled faces is forgotten."""
        kept = self.without(images)
        return len(kept) < len(images) or kept.forgotten > images.forgotten

    def without_rows(self, scores: ScoreFile, images: ImageSet) -> ScoreFile:
        """A score file for `images`, less the rows on forgotten faces."""
        if not self:
            return scores
        paths = images.paths
        covers = (self.cover(paths[at]) if at >= 0 else None for at in scores.places(images.files))
        return replace(scores, rows=scores.rows[~hidden(covers, scores.rows.image, scores.rows.boxes)])

    def is_gone(self, path: Path) -> bool:
        return any(mark.whole for mark in self.marks_on(path))

    @cached_property
    def _index(self) -> tuple[dict[str, list[Mark]], dict[str, list[Mark]], dict[int, list[Mark]]]:
        by_path, by_former, by_size = defaultdict(list), defaultdict(list), defaultdict(list)
        for mark in self.marks:
            by_size[mark.size].append(mark)
            for path in mark.paths:
                by_path[path].append(mark)
            for path in mark.former:
                by_former[path].append(mark)
        return by_path, by_former, by_size


def uncovered(faces: Faces, cover: Cover | None) -> Faces:
    """One image's faces, less the forgotten."""
    return faces[~cover.hides(faces.boxes)] if cover else faces


def hidden(covers: Iterable[Cover | None], image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Which detections must go. `image` numbers `covers`."""
    gone = np.zeros(len(image), bool)
    for number, cover in enumerate(covers):
        if cover:
            gone[image == number] = cover.hides(boxes[image == number])
    return gone


def mark_of(path: str | Path) -> Mark:
    """A file that cannot be read is known by its path alone."""
    try:
        data = read_bytes(path)
    except ImageError:
        return Mark(spellings(path))
    return Mark(spellings(path), len(data), digest(data))


def spellings(path: str | Path) -> tuple[str, ...]:
    return tuple(sorted({os.path.abspath(path), os.path.realpath(path)}))


def _short(path: str | Path) -> tuple[str, ...]:
    return Path(path).parts[-2:]


def _same(boxes: np.ndarray, among: np.ndarray) -> np.ndarray:
    return iou(among, boxes.astype(float)[:, None]).max(1, initial=0) >= SAME
