"""Putting results back in order."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile


def in_order(numbered: Iterable[tuple[int, str]], folder: Path) -> Iterator[str]:
    """Texts numbered from 0. The early ones wait in a nameless file, since a lost task comes back last of all."""
    waiting, due = {}, 0
    with TemporaryFile(dir=folder) as spool:
        for number, text in numbered:
            waiting[number] = spool.seek(0, os.SEEK_END), spool.write(text.encode())
            while due in waiting:
                start, size = waiting.pop(due)
                spool.seek(start)
                yield spool.read(size).decode()
                due += 1
            if not waiting:
                spool.truncate(0)
