"""What a score file lacks of the set that it is rated on. Every output says so."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from baseline.core.errors import BaselineError
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import ScoreFile


@dataclass(frozen=True)
class Lacks:
    images: int = 0  # of the set, before any was left out
    without_rows: int = 0
    partial: str = ""  # what the file says of itself
    unsearched: frozenset[str] = frozenset()  # the images that it was not made from
    left_out: bool = False  # or else the faces of such images count as missed
    forgotten: int = 0  # labelled faces that count nowhere

    @classmethod
    def of(cls, kind: str, images: ImageSet, scores: ScoreFile, only_present: bool, as_whole: bool) -> Self:
        """Refuses a partial file, unless the caller has said how to count what it lacks."""
        if only_present and as_whole:
            raise BaselineError("give either --only-present or --as-whole")
        coverage = scores.coverage
        unsearched = frozenset(images.only(~coverage.covers(images)).files if coverage else ())
        is_partial = unsearched or (kind == "recognition" and not coverage.has_whole_gallery)
        if is_partial and not (only_present or as_whole):
            raise BaselineError(
                f"{scores.path} is partial ({coverage}). Make it again from all of the data, or add --only-present "
                "to rate its part, or --as-whole to count what it lacks as missed"
            )
        places = scores.places(images.files)
        without_rows = len(images) - len(np.unique(places[places >= 0]))
        return cls(len(images), without_rows, str(coverage), unsearched, only_present, images.forgotten)

    def notes(self, label: str) -> list[str]:
        notes, counted = [], "are left out" if self.left_out else "count, with their faces missed"
        if self.partial:
            notes.append(f"{label} is partial: {self.partial}.")
        if self.without_rows:
            which = f" The {len(self.unsearched):,} that were never searched" if self.partial else " They"
            how = f"{which} {counted}." if self.unsearched or not self.partial else ""
            notes.append(f"{label}: {self.without_rows:,} of {self.images:,} images have no row.{how}")
        if self.forgotten:
            notes.append(f"{label}: {self.forgotten:,} labelled faces were forgotten, and count nowhere.")
        return notes

    def as_json(self) -> dict[str, Any]:
        return {
            "images_without_rows": self.without_rows,
            "partial": self.partial or None,
            "forgotten_faces": self.forgotten,
        }
