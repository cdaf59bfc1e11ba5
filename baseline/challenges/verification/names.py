"""Pairing listed file names with those on disk or in a table, whose folders and extensions often differ."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

from baseline.core.errors import BaselineError
from baseline.formats.folders import IMAGE_SUFFIXES

log = logging.getLogger(__name__)
DEEPEST = 6  # folders that are compared


def bare_name(path: str | Path) -> str:
    """A sigset's or config's name, without folders and extensions."""
    return re.sub(r"(?i)(\.xml|\.toml)?(\.gz)?$", "", PureWindowsPath(str(path).strip()).name)


def pair_names(wanted: Iterable[str], offered: Iterable[str]) -> dict[str, str]:
    """Each wanted name's partner, by the longest ending that is unique on both sides, down to the stem alone."""
    ours, theirs = ({name: _parts(name) for name in names} for names in (wanted, offered))
    pairs = {name: name for name in ours if name in theirs}
    for length in range(DEEPEST + 1, 0, -1):
        partners = _unique_endings(theirs, length)
        for ending, name in _unique_endings(ours, length).items():
            if ending in partners:
                pairs.setdefault(name, partners[ending])
    return pairs


def locate(root: Path, files: Iterable[str]) -> dict[str, Path]:
    """Where each listed image is. One that cannot be found keeps its listed path, and fails when it is read."""
    if not root.is_dir():
        raise BaselineError(f"the image folder {root} does not exist")
    paths = {file: root / file for file in files}
    if lost := {file for file, path in paths.items() if not os.path.isfile(path)}:
        pairs = pair_names(paths, _images_under(root))
        if moved := {file: root / pairs[file] for file in sorted(lost & pairs.keys())}:
            log.info("%d images were found by their stem, such as %s in %s", len(moved), *next(iter(moved.items())))
        paths |= moved
    return paths


def _parts(name: str) -> tuple[str, ...]:
    name = name.replace("\\", "/").casefold()
    stem, suffix = os.path.splitext(name)
    return tuple((stem if suffix in IMAGE_SUFFIXES else name).split("/"))


def _unique_endings(names: dict[str, tuple[str, ...]], length: int) -> dict[tuple[str, ...], str]:
    groups: dict[tuple[str, ...], list[str]] = {}
    for name, parts in names.items():
        groups.setdefault(parts[-length:], []).append(name)
    return {ending: group[0] for ending, group in groups.items() if len(group) == 1}


def _images_under(root: Path) -> Iterator[str]:
    seen = set()
    for folder, below, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # links may form a loop
            below.clear()
            continue
        seen.add(real)
        prefix = os.path.relpath(folder, root)
        images = (file for file in files if os.path.splitext(file)[1].lower() in IMAGE_SUFFIXES)
        yield from (os.path.normpath(os.path.join(prefix, file)) for file in images)
