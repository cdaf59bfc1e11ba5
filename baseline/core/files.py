"""Writing files whole, and naming things by their content."""

import csv
import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from baseline.core.errors import BaselineError

PARTIAL = ".partial"


@contextmanager
def writing(path: str | Path, mode: str = "w", private: bool = False, exclusive: bool = False) -> Iterator[IO[Any]]:
    """Opens a file that gets its name only once it is complete. A private one is for its owner's eyes only.

    An exclusive one raises FileExistsError rather than replace another.
    """
    path = Path(path)
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    if is_stream(path):
        number = _descriptor(path)
        with open(path if number is None else os.dup(number), mode, **text) as stream:
            yield stream
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL}")
    try:
        descriptor = os.open(partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o666)
        with open(descriptor, mode, **text) as stream:
            yield stream
            stream.flush()
            os.fsync(descriptor)
        if exclusive:
            with suppress(PermissionError, NotImplementedError):  # a file system without hard links
                path.hardlink_to(partial)
                return
        partial.replace(path)
    except OSError as error:
        if exclusive and path.exists():
            raise FileExistsError(path) from None
        raise BaselineError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: str | Path, content: Any, indent: int | None = None) -> None:
    with writing(path) as stream:
        stream.write(json.dumps(content, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def write_rows(path: str | Path, rows: Iterable[Sequence[object]], private: bool = False) -> None:
    with writing(path, private=private) as stream:
        csv.writer(stream, lineterminator="\n").writerows(rows)


def partial_name(path: Path) -> Path:
    """Where a run that could not read every image writes, so that a more complete file stays."""
    return path.with_stem(f"{path.stem}-partial")


def as_text(cell: str) -> str:
    """A user's text for a CSV file, in a form that no spreadsheet runs as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def is_stream(path: str | Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, such as /dev/stdout. Those cannot be read back."""
    path = Path(path)
    return _descriptor(path) is not None or (path.exists() and not path.is_file() and not path.is_dir())


def _descriptor(path: Path) -> int | None:
    """Opening /dev/stdout anew would empty a file that the shell has opened for appending."""
    while path.is_symlink() and not path.name.isdigit() and path.exists():
        path = path.parent / path.readlink()
    is_ours = path.name.isdigit() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd")
    return int(path.name) if is_ours else None


def digest(*parts: Any) -> str:
    """A short, stable name for bytes, arrays and JSON values."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part.tobytes() if hasattr(part, "tobytes") else part
        data = data if isinstance(data, bytes) else json.dumps(data, sort_keys=True).encode()
        hasher.update(b"%d:" % len(data))
        hasher.update(data)
    return hasher.hexdigest()[:24]


def checksum(path: str | Path) -> str:
    """A file's SHA-256."""
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
