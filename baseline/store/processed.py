"""The stored faces of a list of images, read a block of images at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from baseline.core.faces import Faces
from baseline.store.forgotten import Cover, hidden
from baseline.store.shards import Entry, Store

BLOCK = 2048  # faces that are read, compared and written at a time


@dataclass(frozen=True)
class Processed:
    """Where each image's faces are, and the cause for each path that has none."""

    store: Store
    entries: list[Entry | None]
    covers: list[Cover | None]
    failures: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, images: slice) -> "Processed":
        return Processed(self.store, self.entries[images], self.covers[images])

    def blocks(self) -> list[slice]:
        """Runs of images with about BLOCK faces. They do not depend on how the faces lie in shards."""
        blocks, start, faces = [], 0, 0
        for stop, entry in enumerate(self.entries, 1):
            faces += entry.faces if entry else 0
            if faces >= BLOCK or stop == len(self.entries):
                blocks.append(slice(start, stop))
                start, faces = stop, 0
        return blocks

    def in_blocks(self, features: bool = True) -> Iterator[tuple[slice, Faces]]:
        """`image` counts from the start of each block."""
        blocks = self.blocks()
        stored = self.store.read((self.entries[block] for block in blocks), features)
        for block, faces in zip(blocks, stored, strict=True):
            gone = hidden(self.covers[block], faces.image, faces.boxes)
            yield block, faces[~gone] if gone.any() else faces

    def faces(self) -> Iterator[Faces]:
        """One record per image, empty for a failed one."""
        for block, faces in self.in_blocks():
            yield from faces.each_image(block.stop - block.start)
