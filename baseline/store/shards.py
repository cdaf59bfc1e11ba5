"""Stores: one folder of shards per stage and settings, with validity kept per image."""

import logging
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from baseline.core.errors import BaselineError, ImageError
from baseline.core.faces import Faces
from baseline.core.files import PARTIAL, digest
from baseline.formats.hdf5 import read_hdf5, write_hdf5
from baseline.imaging.reader import read_bytes
from baseline.store.forgotten import Forgotten

log = logging.getLogger(__name__)
ABANDONED_AFTER = 3600  # seconds; a younger partial file may belong to another run


class Identity(NamedTuple):
    """What a stored result was made from."""

    path: str
    size: int
    stamp: str  # equal stamps mean an untouched file, so it need not be read
    content: str  # recognises a file that was only moved or touched


@dataclass(frozen=True)
class Source:
    """An image file, with the faces that come with it if they are not ours to find."""

    path: Path
    given: Faces | None = None

    def stamp(self) -> tuple[int, str]:
        try:
            stat = self.path.stat()
        except OSError as error:
            raise ImageError(error.strerror) from None
        times = [os.path.abspath(self.path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        return stat.st_size, digest(times, *self._given())

    def read(self) -> tuple[bytes, Identity]:
        size, stamp = self.stamp()  # first, so that a file that changes meanwhile is not taken for read
        data = read_bytes(self.path)
        return data, Identity(os.path.abspath(self.path), size, stamp, digest(data, *self._given()))

    def _given(self) -> list[np.ndarray]:
        return [] if self.given is None else [self.given.boxes, self.given.scores, self.given.landmarks]


class Entry(NamedTuple):
    """Where one image's faces are stored."""

    shard: Path
    position: int
    content: str


@dataclass(frozen=True)
class Store:
    """The detections or features made with one set of settings."""

    work: Path
    kind: str
    settings: dict[str, Any]

    @property
    def folder(self) -> Path:
        return self.work / self.kind / digest(self.settings)

    def add(self, identities: Sequence[Identity], faces: Faces) -> list[Entry]:
        """Writes one shard. `faces.image` numbers `identities`."""
        paths, sizes, stamps, contents = map(list, zip(*identities, strict=True))
        shard = self.folder / f"{digest(stamps)}.h5"
        images = {"paths": paths, "sizes": np.array(sizes), "stamps": stamps, "contents": contents}
        write_hdf5(shard, self.kind, self.settings, images | faces.columns())
        return [Entry(shard, position, content) for position, content in enumerate(contents)]

    def find(self, sources: Iterable[Source]) -> list[Entry | None]:
        """The entry of each source that has a valid one."""
        Forgotten.of(self.work)  # refuses while the shards may still hold forgotten faces
        entries: dict[str, Entry] = {}
        sizes = set()
        for shard in self._shards():
            try:
                _, index = read_hdf5(shard, self.kind, "sizes", "stamps", "contents")
            except BaselineError as error:
                log.warning("%s; its images will be done again", error)
                continue
            sizes.update(index["sizes"].tolist())
            for position, (stamp, content) in enumerate(zip(index["stamps"], index["contents"], strict=True)):
                entries[stamp] = entries[content] = Entry(shard, position, content)

        def look_up(source: Source) -> Entry | None:
            with suppress(ImageError):
                size, stamp = source.stamp()
                return entries.get(stamp) or (entries.get(source.read()[1].content) if size in sizes else None)
            return None

        return [look_up(source) for source in sources]

    def read(self, entries: Iterable[Entry | None]) -> Iterator[Faces]:
        """Each entry's faces, or none where there is no entry. Only a few shards are in memory at a time."""

        @lru_cache(maxsize=4)
        def load(shard: Path) -> Faces:
            names = ["image", "boxes", "scores", "landmarks", "framing"] + ["features"] * (self.kind == "features")
            return Faces(**read_hdf5(shard, self.kind, *names)[1])

        for entry in entries:
            faces = Faces.none() if entry is None else load(entry.shard)
            yield faces if entry is None else faces[faces.image == entry.position]

    def _shards(self) -> list[Path]:
        """Oldest first, so that the latest result for an image wins."""
        for partial in self.folder.glob(f".*{PARTIAL}"):
            with suppress(OSError):
                if time.time() - partial.stat().st_mtime > ABANDONED_AFTER:
                    partial.unlink()
        return sorted(self.folder.glob("[!.]*.h5"), key=lambda shard: (shard.stat().st_mtime_ns, shard.name))
