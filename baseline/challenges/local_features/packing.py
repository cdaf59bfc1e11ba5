"""Packing feature files into the archive that the benchmark takes."""

import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from baseline.core.errors import BaselineError
from baseline.core.files import writing
from baseline.core.progress import progress

MAX_ARCHIVE = 5 * 10**9  # bytes; the benchmark's limit
LEVEL = 4  # level 6 is 7 % smaller and takes six times as long


def check_archive_name(path: Path) -> None:
    if not path.name.lower().endswith((".tar.gz", ".tgz", ".zip")):
        raise BaselineError(f"{path}: a submission's name must end in .tar.gz or .zip")


def packed_size(text: bytes) -> int:
    return len(zlib.compress(text, LEVEL))


def pack(files: Sequence[Path], path: Path) -> None:
    with writing(path, "wb") as stream, progress("packing", len(files), "file", iterable=files) as listed:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=LEVEL) as archive:
                for file in listed:
                    archive.write(file, file.name)
        else:
            with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=LEVEL) as tar:
                for file in listed:
                    entry = tarfile.TarInfo(file.name)  # without the owner's name
                    entry.size, entry.mtime = file.stat().st_size, int(file.stat().st_mtime)
                    with open(file, "rb") as content:
                        tar.addfile(entry, content)
        if stream.tell() > MAX_ARCHIVE:
            raise BaselineError(
                f"the archive would have {stream.tell():,} bytes, and the benchmark takes {MAX_ARCHIVE:,}; "
                f"lower --max-features, or evaluate the folder {files[0].parent}"
            )
