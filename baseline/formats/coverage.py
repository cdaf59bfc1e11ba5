"""The part of a set that a score file was made from. A partial file says so in comments; a whole one has none."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote, unquote

import numpy as np

from baseline.core.errors import some
from baseline.formats.protocol import ImageSet
from baseline.formats.tables import MARK


@dataclass(frozen=True)
class Coverage:
    last_image: str | None = None  # in name order
    last_subject: int | None = None
    unreadable: tuple[str, ...] = ()
    unenrolled: int = 0  # training images that could not be read

    @classmethod
    def of(
        cls,
        listed: ImageSet,
        limit: int | None = None,
        subjects: int | None = None,
        failures: Collection[str] = (),
        training: ImageSet | None = None,
    ) -> Self:
        """`listed` and `training` are whole sets, the second only for a recognition file. `failures` are paths."""
        chosen = listed.of_subjects(subjects)
        fewer_enrolled = subjects and training is not None and (training.labelled().subjects > subjects).any()
        return cls(
            chosen.files[limit - 1] if limit and limit < len(chosen) else None,
            subjects if fewer_enrolled or len(chosen) < len(listed) else None,
            _among(listed, failures),
            0 if training is None else len(_among(training, failures)),
        )

    @classmethod
    def from_comments(cls, comments: Iterable[str]) -> Self:
        """Whatever separators and quotes a spreadsheet has added to them."""
        text = re.sub(r'[,;\t|" ]+', " ", "\n".join(comment for comment in comments if MARK.search(comment)))
        return cls(
            max(map(unquote, re.findall(r"images up to (\S+)", text)), default=None),
            max(map(int, re.findall(r"subjects up to (\d{1,15})", text)), default=None),
            tuple(map(unquote, re.findall(r"could not read the image (\S+)", text))),
            max(map(int, re.findall(r"enrolled without (\d{1,15})", text)), default=0),
        )

    def as_comments(self) -> str:
        """Names are percent-encoded, so that each line stays one cell of a spreadsheet."""
        lacks = self._lacks(quote(self.last_image or ""), [quote(name) for name in self.unreadable])
        return "".join(f"# PARTIAL: {lack}\n" for lack in lacks)

    def __str__(self) -> str:
        return "; ".join(self._lacks(self.last_image or "", [some(self.unreadable, 3)] if self.unreadable else []))

    def __bool__(self) -> bool:
        """True for a partial file."""
        return self != Coverage()

    @property
    def has_whole_gallery(self) -> bool:
        return self.last_subject is None and not self.unenrolled

    def exceeds(self, other: "Coverage") -> bool:
        """Whether fewer images were unreadable for this file than for another, under no narrower limits."""
        as_wide = self.last_image in (None, other.last_image) and self.last_subject in (None, other.last_subject)
        return as_wide and len(self.unreadable) + self.unenrolled < len(other.unreadable) + other.unenrolled

    def covers(self, images: ImageSet) -> np.ndarray:
        """Which of the images were searched for faces."""
        chosen = set(images.of_subjects(self.last_subject).files) - set(self.unreadable)
        return np.array([name in chosen and name <= (self.last_image or name) for name in images.files], bool)

    def part_of(self, images: ImageSet) -> ImageSet:
        """The images that were searched, in which subjects who were not enrolled are unknown."""
        return images.only(self.covers(images)).of_subjects(self.last_subject)

    def _lacks(self, last_image: str, unreadable: list[str]) -> list[str]:
        lacks = [f"could not read the image {name}" for name in unreadable]
        if self.last_subject is not None:
            lacks.insert(0, f"only the subjects up to {self.last_subject}")
        if last_image:
            lacks.insert(0, f"only the images up to {last_image}")
        if self.unenrolled:
            lacks.append(f"enrolled without {self.unenrolled} unreadable images")
        return lacks


WHOLE = Coverage()


def _among(images: ImageSet, paths: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in images.files if str(images.directory / name) in paths) if paths else ()
