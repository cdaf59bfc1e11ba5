"""Stores: one folder of shards per stage and settings, with validity kept per image."""

import json
import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from baseline.core.boxes import same_image_pairs
from baseline.core.errors import BaselineError, ImageError
from baseline.core.experiment import is_identified
from baseline.core.faces import Faces
from baseline.core.files import PARTIAL, digest
from baseline.formats.hdf5 import read_hdf5, write_hdf5
from baseline.imaging.reader import read_bytes
from baseline.store.moved import Moved

log = logging.getLogger(__name__)
ABANDONED_AFTER = 3600  # seconds; a younger partial file may belong to another run
INDEX = ("sizes", "stamps", "contents", "image", "boxes", "landmarks")


class Identity(NamedTuple):
    """What a stored result was made from."""

    path: str
    size: int
    stamp: str  # equal stamps mean an untouched file, so it need not be read
    content: str  # recognises a file that was only moved or touched


class Source(NamedTuple):
    """An image file, with the faces that come with it if they are not ours to find."""

    path: str | Path  # text costs far less to make and to hold, which counts in a large set
    given: Faces | None = None

    def stamp(self) -> tuple[int, str]:
        try:
            stat = os.stat(self.path)
        except OSError as error:
            raise ImageError(error.strerror) from None
        # JSON, written out by hand, since this is most of what an image with a stored result costs.
        times = f"[{json.dumps(os.path.abspath(self.path))}, {stat.st_size}, {stat.st_mtime_ns}, {stat.st_ctime_ns}]"
        return stat.st_size, digest(times.encode(), *self._given())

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
    geometry: float  # a checksum of the boxes and landmarks, which ties features to their detections
    faces: int


@dataclass(frozen=True)
class Store:
    """The detections or features made with one set of settings."""

    work: Path
    kind: str
    settings: dict[str, Any]

    @cached_property
    def folder(self) -> Path:
        return self.work / self.kind / digest(self.settings)

    def add(self, identities: Sequence[Identity], faces: Faces) -> list[Entry]:
        """Writes one shard. `faces.image` numbers `identities`."""
        paths, sizes, stamps, contents = map(list, zip(*identities, strict=True))
        # Models that are not identified share a folder, so two of them must not write to the same name.
        name = digest(stamps) if is_identified(self.settings) else digest(stamps, *faces.columns().values())
        arrays = {"paths": paths, "sizes": np.array(sizes), "stamps": stamps, "contents": contents} | faces.columns()
        write_hdf5(self.folder / f"{name}.h5", self.kind, self.settings, arrays)
        return _entries(self.folder / f"{name}.h5", arrays)

    def find(self, sources: Sequence[Source], having: str = "boxes") -> list[Entry | None]:
        """The entry of each source that has a valid one. Shards without the array `having` do not count."""
        entries: dict[str, Entry] = {}
        sizes = set()
        for shard in self._shards() if is_identified(self.settings) else ():
            try:
                _, index = read_hdf5(shard, self.kind, *INDEX, having, "paths", "format")
                outdated = _misread_by_format_1(index["paths"]) if index["format"] == 1 else ()
            except BaselineError as error:
                log.warning("%s; its images will be done again", error)
                continue
            if {*INDEX, having} <= index.keys():
                sizes.update(index["sizes"].tolist())
                for stamp, entry in zip(index["stamps"], _entries(shard, index), strict=True):
                    if entry.position not in outdated:
                        entries[stamp] = entries[entry.content] = entry
        moved = Moved(self.work)

        def look_up(source: Source) -> Entry | None:
            try:
                size, stamp = source.stamp()
                if stamp in entries or size not in sizes:
                    return entries.get(stamp)
                if stamp not in moved.contents:
                    identity = source.read()[1]
                    moved.add(stamp := identity.stamp, identity.content)
                return entries.get(moved.contents[stamp])
            except ImageError:
                return None

        found = [look_up(source) for source in sources]
        moved.save()
        return found

    def read(self, blocks: Iterable[Sequence[Entry | None]], features: bool = True) -> Iterator[Faces]:
        """The faces of each block of entries, which `image` numbers. Only a few shards are in memory at a time."""
        names = [name for name in Faces.__dataclass_fields__ if features or name not in ("features", "lengths")]

        @lru_cache(maxsize=4)
        def load(shard: Path) -> Faces:
            faces = Faces(**read_hdf5(shard, self.kind, *names)[1])
            if faces.features is not None and faces.lengths is None:  # format 1 did not keep them
                return replace(faces, lengths=np.linalg.norm(faces.features, axis=1))
            return faces

        for entries in blocks:
            wanted = defaultdict(list)
            for number, entry in enumerate(entries):
                if entry:
                    wanted[entry.shard].append((number, entry.position))
            parts = [_of_positions(load(shard), *np.array(pairs).T) for shard, pairs in wanted.items()]
            faces = Faces.join(parts or [Faces.none()])
            image = np.concatenate([part.image for part in parts or [faces]])
            yield replace(faces, image=image)[np.argsort(image, kind="stable")]

    def _shards(self) -> list[Path]:
        """Oldest first, so that the latest result for an image wins."""
        for partial in self.folder.glob(f".*{PARTIAL}"):
            with suppress(OSError):
                if time.time() - partial.stat().st_mtime > ABANDONED_AFTER:
                    partial.unlink()
        return sorted(self.folder.glob("[!.]*.h5"), key=lambda shard: (shard.stat().st_mtime_ns, shard.name))


def _entries(shard: Path, arrays: dict[str, Any]) -> list[Entry]:
    points = np.hstack([arrays["boxes"], arrays["landmarks"].reshape(-1, 10)]).astype(np.float32)
    images = len(arrays["contents"])
    sums = np.bincount(arrays["image"], points.view(np.uint32).sum(1), images).tolist()
    counts = np.bincount(arrays["image"], minlength=images).tolist()
    return [Entry(shard, at, content, sums[at], counts[at]) for at, content in enumerate(arrays["contents"])]


def _misread_by_format_1(paths: list[str]) -> set[int]:
    """The places of the images that may have 10 to 14 bits, which release 0.1.0 saw as nearly black."""
    return {at for at, path in enumerate(paths) if not path.lower().endswith((".jpg", ".jpeg"))}


def _of_positions(faces: Faces, numbers: np.ndarray, positions: np.ndarray) -> Faces:
    """A shard's faces at these positions, which get these numbers. Copies of an image share a position."""
    which, rows = same_image_pairs(positions, faces.image)
    return replace(faces[rows], image=numbers[which])
