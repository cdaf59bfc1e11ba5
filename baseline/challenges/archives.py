"""Folders, zip files and tar files as one stream of files. Nothing is unpacked to disk."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from baseline.core.errors import BaselineError

MAX_FILE = 1 << 27  # the largest feature file, with 25 characters to a number, has half of that
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


class Member(NamedTuple):
    """`path` is for messages: in an archive, it continues the archive's. `read` is valid until the next member."""

    path: Path
    size: int
    load: Callable[[], bytes]

    def read(self) -> bytes:
        if self.size > MAX_FILE:
            raise BaselineError(f"{self.path}: larger than the limit of {MAX_FILE:,} bytes")
        try:
            return self.load()
        except DAMAGE as error:
            raise BaselineError(f"cannot read {self.path}: {error}") from None


def members(source: Path) -> Generator[Member, None, None]:
    """All files at any depth, but for hidden ones. A plain file is its own only member."""
    if not source.exists():
        raise BaselineError(f"{source} does not exist")
    try:
        yield from (member for member in _members(source) if not member.path.name.startswith("."))
    except DAMAGE as error:
        raise BaselineError(f"cannot read {source}, which may be damaged or cut off: {error}") from None


def _members(source: Path) -> Iterator[Member]:
    if source.is_dir() or source.suffix.lower() == ".txt":
        for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
            if path.is_file():
                yield Member(path, path.stat().st_size, path.read_bytes)
    elif tarfile.is_tarfile(source):
        with tarfile.open(source) as tar:
            for entry in tar:
                if entry.isfile() and (stream := tar.extractfile(entry)):
                    yield Member(source / entry.name.lstrip("/"), entry.size, stream.read)
            while tar.fileobj.read(1 << 20):  # gzip compares its checksum only at the very end
                pass
    elif zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            for info in archive.infolist():
                if not info.is_dir():
                    yield Member(source / info.filename.lstrip("/"), info.file_size, partial(archive.read, info))
    else:
        raise BaselineError(f"{source} is not a folder, a whole tar.gz or zip file, or a text file (.txt)")
