"""The records of a tracking job."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from baseline.core.faces import Rows


@dataclass(frozen=True)
class Boxes(Rows):
    """A clip's annotations, detections or tracks. `image` is the frame, from 0."""

    boxes: np.ndarray  # N x 4: left, top, width, height
    ids: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray | list) -> "Boxes":
        """From rows of frame, id, left, top, width, height and score."""
        table = np.asarray(rows, float).reshape(-1, 7)
        return cls(table[:, 0].astype(int), table[:, 2:6], table[:, 1].astype(int), table[:, 6])

    @property
    def length(self) -> int:
        """The frames up to the last one with a box."""
        return int(self.image.max(initial=-1)) + 1

    def repeats(self) -> np.ndarray:
        """A mask of the rows whose id an earlier row has in the same frame."""
        order = np.lexsort((self.ids, self.image))
        repeated = np.zeros(len(self), bool)
        repeated[order[1:]] = (np.diff(self.image[order]) == 0) & (np.diff(self.ids[order]) == 0)
        return repeated


@dataclass(frozen=True)
class Clip:
    name: str
    length: int | None  # None if nothing says where it ends
    truth: Boxes | None = None
    files: tuple[Path, ...] = ()  # one per frame, or none
    rate: float = 30.0
    image_ids: tuple[int, ...] = ()  # SeaDronesSee's, one per frame
    video_id: int | None = None
    detections: Path | None = None  # a MOTChallenge folder's own
    sources: tuple[Path, ...] = ()  # the files that describe it
    skipped: Boxes | None = None  # MOTChallenge's labels that do not count, with their classes for ids
