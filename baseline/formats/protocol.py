"""A data folder: which images each set has, and their labels."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from baseline.core.editions import EDITIONS, Edition
from baseline.core.errors import BaselineError, some
from baseline.core.faces import UNKNOWN, Labels, Regions
from baseline.core.guard import is_among
from baseline.formats.about import NAME as ABOUT
from baseline.formats.about import About
from baseline.formats.folders import composed, is_image_name, list_images
from baseline.formats.rows import (
    LABELLED,
    LANDMARKS,
    faceless_rows,
    gallery_landmarks,
    gallery_name,
    ignored_rows,
    image_names,
    refuse_repeats,
    row_labels,
    starts_with_image,
)
from baseline.formats.tables import Table

LAYOUT = (
    "A data folder needs protocol/training.csv and protocol/validation.csv, with the images in training/ and "
    "validation/ (or, in the 2024 layout, gallery.csv and validation.csv); `baseline import` makes one"
)


@dataclass(frozen=True)
class ImageSet:
    """One set of a protocol. `files` are in name order, and `labels.image` numbers them.

    A labelled set may have images without a face. Boxes that match no label count nowhere if they lie in `ignored`.
    """

    name: str
    directory: Path
    files: list[str]
    labels: Labels | None = None
    edition: int = 2018
    ignored: Regions = field(default_factory=Regions.none)
    names: Mapping[int, str] = field(default_factory=dict)  # of the subjects, where the data folder has them
    main_faces_only: bool = False  # bystanders have no label, so all else in each image is ignored
    forgotten: int = 0  # labelled faces that were taken out, since they were forgotten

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

    def fully_labelled(self) -> Labels:
        """For rating or training a detector."""
        if self.main_faces_only:
            raise BaselineError(
                f"the {self.name} set labels only the main face of each picture, as a detector found it, so it can "
                "neither rate nor train a detector; that needs a set with a box on every face"
            )
        return self.labelled()

    def name_of(self, subject: int) -> str:
        return self.names.get(subject, f"subject {subject}")

    @property
    def data(self) -> Path:
        """The data folder. A plain folder is its own."""
        around = self.directory.parent
        is_set = self.name != "images" and self.rules.image_folder(around, self.name) == self.directory
        return around if is_set else self.directory

    def others(self) -> dict[str, "ImageSet"]:
        """The other sets of this set's data folder, as far as they can be read. A plain folder has none."""
        data, found = self.directory.parent, {}
        if data.is_dir() and self.rules.image_folder(data, self.name) == self.directory:
            protocol = Protocol(data)
            for name in sorted(protocol.tables().keys() - {self.name}) if self.name in protocol.tables() else ():
                with suppress(BaselineError):
                    found[name] = protocol.load(name)
        return found

    def only(self, keep: np.ndarray) -> Self:
        """The images that the mask `keep` marks, with their labels."""
        files = [name for name, kept in zip(self.files, keep, strict=True) if kept]
        labels = None if self.labels is None else self.labels.of_images(keep)
        return replace(self, files=files, labels=labels, ignored=self.ignored.of_images(keep))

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

    @property
    def about(self) -> About:
        return About.of(self.rules.table_folder(self.directory)) if self.edition else About()

    @property
    def names(self) -> dict[int, str]:
        return self.about.names

    def subject(self, given: str | int) -> int:
        """The id of a subject who is given by name or by id."""
        names = self.names
        by_name = [subject for subject, name in names.items() if composed(name) == composed(str(given))]
        by_id = [int(given)] if re.fullmatch(r"-?\d{1,15}", str(given)) else []
        if isinstance(given, int) or (by_id and not by_name):
            return int(given)
        if not by_name:
            known = f"the names are {some(names.values())}" if names else "its subjects have ids only"
            raise BaselineError(f"{self.directory} has no subject called {given}; {known}")
        if len(meant := {*by_name, *(subject for subject in by_id if subject in names)}) > 1:
            choices = some(f"{subject:015d} for {names[subject]}" for subject in sorted(meant))
            raise BaselineError(f"{given} could mean several subjects; write {choices}")
        return by_name[0]

    def reads(self, path: Path) -> bool:
        """Whether an existing file is one of its tables, lists or images."""
        lists = [*self.directory.glob("exclude_gallery_*.txt"), self.rules.table_folder(self.directory) / ABOUT]
        if is_among(path, [*self.tables().values(), *lists]):
            return True
        if not self.edition:
            return is_image_name(path.name) and is_among(
                path, (self.directory / n for n in list_images(self.directory))
            )
        for name in self.tables():
            if is_image_name(path.name) or path.is_relative_to(self.rules.image_folder(self.directory, name).resolve()):
                with suppress(BaselineError):  # the command reports a faulty table itself
                    if is_among(path, self.load(name).paths):
                        return True
        return False

    def tables(self) -> dict[str, Path]:
        """The protocol file of each set."""
        folder = self.rules.table_folder(self.directory)
        found = sorted(folder.glob("[!.]*.[cC][sS][vV]")) if self.edition else []
        return {path.stem.lower(): path for path in found}

    def images(self, which: str = "validation") -> ImageSet:
        """The set called `which` or, in a plain folder, every image in and below it."""
        if self.edition:
            return self.load(which)
        if not (files := list_images(self.directory)):
            raise BaselineError(f"{self.directory} holds neither a protocol nor images")
        return ImageSet("images", self.directory, files)

    def load(self, which: str, faults: list[str] | None = None) -> ImageSet:
        """Reads one set's protocol file. Faulty rows raise, unless `faults` collects them."""
        if not self.edition:
            raise BaselineError(f"{self.directory} has no protocol. {LAYOUT}")
        tables, which = self.tables(), which.lower()
        if which not in tables:
            missing = self.rules.table_folder(self.directory) / f"{which}.csv"
            raise BaselineError(
                f"{self.directory} has no {which} set ({missing}); its sets are: {some(tables) or 'none'}"
            )
        directory, about = self.rules.image_folder(self.directory, which), self.about
        read = partial(Table, tables[which], faults=faults, is_row=partial(starts_with_image, tables[which], directory))
        table = read(["FILE"])
        if which == self.rules.training and self.rules.has_gallery:
            table = read(("FILE", "SUBJECT_ID", *LANDMARKS))
        elif which in ("training", "validation") or set(table.names) & set(LABELLED[2:]):
            table = read(LABELLED)
        blocks = list(table.blocks())
        names = [name for block in blocks for name in image_names(block)]
        if not names:
            raise BaselineError(f"{table.path} lists no images")
        rows = Labels.join([row_labels(block) for block in blocks]) if "SUBJECT_ID" in table.names else None
        if rows is not None and rows.landmarks is not None:
            names = [gallery_name(directory, *row) for row in zip(names, rows.subjects, strict=True)]
            rows = replace(rows, landmarks=gallery_landmarks(table, rows.landmarks))
        numbers = {name: number for number, name in enumerate(sorted(set(names)))}
        images = ImageSet(which, directory, list(numbers), None, self.edition, names=about.names)
        if rows is None:
            return images
        image = np.array([numbers[name] for name in names])
        rows = replace(rows, image=image, excluded=np.isin(rows.face_ids, self._excluded(which, faults)))
        faceless, ignored = (
            np.concatenate([kind(block) for block in blocks]) for kind in (faceless_rows, ignored_rows)
        )
        refuse_repeats(table, rows, faceless)
        regions = Regions.all_of(len(images)) if about.main_faces_only else Regions(image, rows.boxes)[ignored]
        return replace(
            images, labels=rows[~faceless & ~ignored], ignored=regions, main_faces_only=about.main_faces_only
        )

    def _excluded(self, which: str, faults: list[str] | None) -> np.ndarray:
        path = self.directory / f"exclude_gallery_{which}.txt"
        if not self.rules.has_gallery or not path.exists():
            return np.zeros(0)
        blocks = list(Table(path, ["FACE_ID"], positional=True, faults=faults).blocks())
        for block in blocks:
            block.refuse_extra_cells()
        return np.concatenate([block.numbers("FACE_ID", whole=True) for block in blocks])
