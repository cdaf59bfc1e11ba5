"""The record of faces that passes between the stages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from baseline.core.boxes import share_inside

UNKNOWN, BACKGROUND = -1, -2
BOX_PER_LANDMARK_SPAN = 2.4
EVERYWHERE = (-1e6, -1e6, 2e6, 2e6)


@dataclass(frozen=True)
class Rows:
    """Arrays with one row each per face. `image` numbers the face's image in whatever list comes with them."""

    image: np.ndarray

    def __init_subclass__(cls) -> None:
        cls.__repr__ = Rows.__repr__  # type: ignore[method-assign]  # or `dataclass` writes one that prints every array

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)} rows of {', '.join(self.columns())}>"

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, which: Any) -> Self:
        return replace(self, **{name: column[which] for name, column in self.columns().items()})

    def columns(self) -> dict[str, np.ndarray]:
        return {name: column for name, column in vars(self).items() if column is not None}

    def per_image(self, images: int) -> list[Self]:
        return list(self.each_image(images))

    def each_image(self, images: int) -> Iterator[Self]:
        """Splits the rows by image, keeping their order."""
        order = np.argsort(self.image, kind="stable")
        edges = np.searchsorted(self.image[order], np.arange(images + 1))
        return (self[order[start:stop]] for start, stop in pairwise(edges))

    def of_images(self, keep: np.ndarray) -> Self:
        """The rows of the images that the mask `keep` marks, numbered among those."""
        rows = self[keep[self.image]]
        return replace(rows, image=(np.cumsum(keep) - 1)[rows.image])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Joins one part per image, and numbers the images in that order."""
        filled = [part for part in parts if len(part)] or parts[:1]
        columns = {name: np.concatenate([getattr(part, name) for part in filled]) for name in filled[0].columns()}
        return cls(**columns | {"image": np.repeat(np.arange(len(parts)), [len(part) for part in parts])})


@dataclass(frozen=True)
class Faces(Rows):
    """Detected faces, in pixels of the upright image."""

    boxes: np.ndarray  # N x 4: left, top, width, height
    scores: np.ndarray  # N: higher is more confident
    landmarks: np.ndarray  # N x 5 x 2: eyes, nose, mouth corners, each pair from the picture's left
    framing: np.ndarray | None = None  # N x 4: the box that crops are cut from; O-Net's, for boxes from elsewhere
    features: np.ndarray | None = None  # N x D
    lengths: np.ndarray | None = None  # N: of the features as the network gave them, which often tells their quality

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(0, int), *(np.zeros((0, *shape), np.float32) for shape in ((4,), (), (5, 2), (4,))))

    def framed(self) -> Self:
        """With the boxes that crops are cut from."""
        return self if self.framing is None else replace(self, boxes=self.framing)

    def best(self, most: int = 0) -> Self:
        """Sorts by image and falling score, and keeps at most `most` per image (0 keeps all)."""
        faces = self[np.lexsort((-self.scores, self.image))]
        return faces[np.arange(len(faces)) - np.searchsorted(faces.image, faces.image) < most] if most else faces


@dataclass(frozen=True)
class Labels(Rows):
    """Labelled faces, in the protocol's order."""

    boxes: np.ndarray  # N x 4, as in Faces; NaN in the 2024 gallery, which has landmarks instead
    subjects: np.ndarray
    face_ids: np.ndarray
    excluded: np.ndarray  # faces that the 2024 evaluation counts nowhere
    lines: np.ndarray  # where each stands in the protocol file
    landmarks: np.ndarray | None = None


@dataclass(frozen=True)
class Regions(Rows):
    """Parts of images that may hold faces without a label, such as a crowd."""

    boxes: np.ndarray

    @classmethod
    def none(cls) -> Self:
        return cls.all_of(0)

    @classmethod
    def all_of(cls, images: int) -> Self:
        return cls(np.arange(images), np.tile(EVERYWHERE, (images, 1)))

    def cover(self, boxes: np.ndarray, share: float = 0.5) -> np.ndarray:
        """In one image, the boxes that have at least this share of their area inside one region."""
        return share_inside(self.boxes, boxes[:, None].astype(float)).max(1, initial=0) >= share


def main_face(faces: Faces, size: Sequence[float] | None = None, nearly: float = 0.25) -> int:
    """The most prominent of one image's faces: the largest of those that score `nearly` as high as the best.

    Given the image's width and height, a face counts for less the farther it is from the middle.
    """
    best, prominence = faces.scores.max(), faces.boxes[:, 2:].prod(1)
    if size is not None:
        centres = faces.boxes[:, :2] + faces.boxes[:, 2:] / 2
        prominence = prominence / (1 + (8 * np.linalg.norm(centres / size - 0.5, axis=1)) ** 2)
    return int(np.argmax(prominence * (faces.scores >= best - nearly * abs(best))))


def label_boxes(labels: Labels) -> np.ndarray:
    """The 2024 gallery has landmarks, and gets squares around them."""
    if labels.landmarks is None:
        return labels.boxes
    sides = BOX_PER_LANDMARK_SPAN * np.ptp(labels.landmarks, axis=1).max(1, keepdims=True)
    return np.hstack([labels.landmarks.mean(1) - sides / 2, sides, sides])
