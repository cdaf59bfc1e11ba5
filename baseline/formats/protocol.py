"""A data folder: which images each set has, and their labels."""

import os
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

import numpy as np

from baseline.core.editions import EDITIONS, Edition
from baseline.core.errors import BaselineError, some
from baseline.core.faces import UNKNOWN, Labels
from baseline.formats.tables import Block, Table

BOX = ("FACE_X", "FACE_Y", "FACE_WIDTH", "FACE_HEIGHT")
LABELLED = ("FACE_ID", "FILE", "SUBJECT_ID", *BOX)
LANDMARKS = tuple(f"{point}_{axis}" for point in ("REYE", "LEYE", "NOSE", "RMOUTH", "LMOUTH") for axis in "XY")
# Formats that cannot be read are listed too, so that they are reported and not passed over.
IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm"),
    *(".jp2", ".avif", ".heic", ".heif"),
}


@dataclass(frozen=True)
class ImageSet:
    """One set of a protocol. `files` are in name order, and `labels.image` numbers them."""

    name: str
    directory: Path
    files: list[str]
    labels: Labels | None = None
    edition: int = 2018

    def __len__(self) -> int:
        return len(self.files)

    def __repr__(self) -> str:
        return f"<ImageSet {self.name}: {len(self)} images in {self.directory}>"

    @property
    def rules(self) -> Edition:
        return EDITIONS[self.edition]

    @property
    def paths(self) -> list[Path]:
        return [self.directory / name for name in self.files]

    def labelled(self) -> Labels:
        if self.labels is None:
            raise BaselineError(f"the {self.name} set has no labels; this needs a set that has")
        return self.labels

    def only(self, keep: np.ndarray) -> Self:
        """The images that the mask `keep` marks, with their labels."""
        labels = None if self.labels is None else self.labels[keep[self.labels.image]]
        if labels is not None:
            labels = replace(labels, image=(np.cumsum(keep) - 1)[labels.image])
        return replace(self, files=[name for name, kept in zip(self.files, keep, strict=True) if kept], labels=labels)

    def first(self, count: int | None) -> Self:
        return self if count is None else self.only(np.arange(len(self)) < count)

    def of_subjects(self, last: int | None) -> Self:
        """The images that show one of the subjects 1 to `last`. Everyone else becomes unknown."""
        if last is None or self.labels is None:
            return self
        labels = replace(self.labels, subjects=np.where(self.labels.subjects > last, UNKNOWN, self.labels.subjects))
        return replace(self, labels=labels).only(np.isin(np.arange(len(self)), labels.image[labels.subjects >= 0]))


class Protocol:
    """A UCCS data folder of either edition, or a plain folder of images (`edition` None)."""

    def __init__(self, directory: "str | Path | Protocol") -> None:
        self.directory: Path = directory.directory if isinstance(directory, Protocol) else Path(directory)
        if not self.directory.is_dir():
            raise BaselineError(f"the data folder {self.directory} does not exist or is not a folder")
        self.edition = None
        if (self.directory / "protocol").is_dir():
            self.edition = 2018
        elif any((self.directory / f"{name}.csv").is_file() for name in ("gallery", "validation", "test")):
            self.edition = 2024

    def __repr__(self) -> str:
        return f"Protocol({str(self.directory)!r})"

    @property
    def rules(self) -> Edition:
        """A plain folder gets the score files of 2018."""
        return EDITIONS[self.edition or 2018]

    @property
    def training(self) -> ImageSet:
        """The set that templates are built from: the gallery in 2024."""
        return self.load(self.rules.training)

    @property
    def validation(self) -> ImageSet:
        return self.load("validation")

    @property
    def test(self) -> ImageSet:
        return self.load("test")

    def tables(self) -> dict[str, Path]:
        """The protocol file of each set."""
        folder = self.rules.table_folder(self.directory)
        found = sorted(folder.glob("[!.]*.[cC][sS][vV]")) if self.edition else []
        return {path.stem.lower(): path for path in found}

    def images(self, which: str = "validation") -> ImageSet:
        """The set called `which` or, in a plain folder, every image in and below it."""
        if self.edition:
            return self.load(which)
        if not (files := _list_images(self.directory)):
            raise BaselineError(f"{self.directory} holds neither a protocol nor images")
        return ImageSet("images", self.directory, files)

    def load(self, which: str, faults: list[str] | None = None) -> ImageSet:
        """Reads one set's protocol file. Faulty rows raise, unless `faults` collects them."""
        if not self.edition:
            raise BaselineError(f"{self.directory} has no protocol/{which}.csv (2018) and no {which}.csv (2024)")
        tables, which = self.tables(), which.lower()
        if which not in tables:
            raise BaselineError(f"{self.directory} has no {which}.csv; its sets are: {some(tables) or 'none'}")
        table = Table(tables[which], ["FILE"], faults=faults)
        if which == self.rules.training and self.rules.has_gallery:
            table = Table(table.path, ("FILE", "SUBJECT_ID", *LANDMARKS), faults=faults)
        elif which in ("training", "validation") or set(table.names) & set(LABELLED[2:]):
            table = Table(table.path, LABELLED, faults=faults)
        blocks = list(table.blocks())
        names = [name for block in blocks for name in _file_names(block)]
        if not names:
            raise BaselineError(f"{table.path} lists no images")
        directory = self.rules.image_folder(self.directory, which)
        labels = Labels.join([_labels(block) for block in blocks]) if "SUBJECT_ID" in table.names else None
        if labels is not None and labels.landmarks is not None:
            names = [_gallery_name(directory, *row) for row in zip(names, labels.subjects, strict=True)]
        numbers = {name: number for number, name in enumerate(sorted(set(names)))}
        if labels is not None:
            image = np.array([numbers[name] for name in names])
            labels = replace(labels, image=image, excluded=np.isin(labels.face_ids, self._excluded(which, faults)))
            _refuse_repeats(table, labels)
        return ImageSet(which, directory, list(numbers), labels, self.edition)

    def _excluded(self, which: str, faults: list[str] | None) -> np.ndarray:
        path = self.directory / f"exclude_gallery_{which}.txt"
        if not self.rules.has_gallery or not path.exists():
            return np.zeros(0)
        blocks = list(Table(path, ["FACE_ID"], positional=True, faults=faults).blocks())
        for block in blocks:
            block.refuse_extra_cells()
        return np.concatenate([block.numbers("FACE_ID", whole=True) for block in blocks])


def tidy_name(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")


def _file_names(block: Block) -> list[str]:
    block.refuse_extra_cells()
    names = [tidy_name(name) for name in block.text("FILE")]
    outside = [name[:1] == "/" or "\0" in name or (".." in name and ".." in name.split("/")) for name in names]
    block.refuse(np.array(outside, bool), "FILE must be a path inside the set's image folder")
    return names


def _labels(block: Block) -> Labels:
    subjects = block.numbers("SUBJECT_ID", whole=True)[:, 0]
    block.refuse(subjects < UNKNOWN, "SUBJECT_ID is below -1; write -1 for an unknown face")
    if set(LABELLED) <= set(block.table.names):
        boxes, landmarks = block.numbers(*BOX), None
        face_ids = block.numbers("FACE_ID", whole=True)[:, 0]
        block.refuse((boxes[:, 2:] <= 0).any(1), "a face's width and height must be above zero")
    else:
        boxes, landmarks = np.full((len(block), 4), np.nan), block.numbers(*LANDMARKS).reshape(-1, 5, 2)
        face_ids = block.lines
    subjects = np.nan_to_num(subjects, nan=UNKNOWN).astype(int)
    face_ids = np.where(np.isnan(face_ids), -block.lines, face_ids).astype(int)
    blank = np.zeros(len(block), int)
    return Labels(blank, boxes, subjects, face_ids, blank.astype(bool), block.lines, landmarks)


def _refuse_repeats(table: Table, labels: Labels) -> None:
    """A row that was pasted twice would count as a missed face."""
    keys = np.column_stack([labels.face_ids, labels.image, labels.boxes])
    order = np.lexsort(keys.T)
    for at in np.flatnonzero((keys[order[1:]] == keys[order[:-1]]).all(1)):
        table.fault(labels.lines[order[at + 1]], f"repeats the face of line {labels.lines[order[at]]}")


def _gallery_name(directory: Path, name: str, subject: int) -> str:
    """The 2024 gallery keeps each subject's images in a folder that FILE may leave out."""
    return name if "/" in name or (directory / name).exists() else f"{subject:04d}/{name}"


def _list_images(directory: Path) -> list[str]:
    """Passes over hidden files and folders, and the side files that archives and file servers add."""
    found, seen = [], set()
    for folder, below, names in os.walk(directory, followlinks=True):
        if "provenance.json" in names:  # one of our result folders
            below.clear()
            continue
        seen.add(os.path.realpath(folder))
        shown = (name for name in sorted(below) if name[0] != "." and name not in ("__MACOSX", "@eaDir"))
        below[:] = [name for name in shown if os.path.realpath(os.path.join(folder, name)) not in seen]
        images = (name for name in names if name[0] != "." and PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES)
        found += [Path(folder, name).relative_to(directory).as_posix() for name in images]
    if garbled := [ascii(name) for name in found if name != name.encode(errors="replace").decode()]:
        raise BaselineError(f"{directory}: rename these files, whose names are not UTF-8: {some(garbled)}")
    return sorted(found)
