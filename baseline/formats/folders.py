"""Folders of pictures that have no protocol."""

import json
import logging
import os
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from baseline.core.errors import BaselineError, some
from baseline.core.files import digest

log = logging.getLogger(__name__)
# Formats that cannot be read are listed too, so that they are reported and not passed over.
IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm"),
    *(".jp2", ".avif", ".heic", ".heif"),
}
RECORD = "provenance.json"


def is_image_name(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES


def list_images(directory: Path) -> list[str]:
    return [name for name in list_files(directory) if is_image_name(name)]


def list_files(directory: Path) -> list[str]:
    """Passes over hidden files and folders, our result folders, and what archives and file servers add."""
    found, seen = [], set()
    for folder, below, names in os.walk(directory, followlinks=True):
        if RECORD in names and our_record(Path(folder, RECORD)):
            below.clear()
            continue
        seen.add(os.path.realpath(folder))
        shown = filter(_is_shown, sorted(below))
        below[:] = [name for name in shown if os.path.realpath(os.path.join(folder, name)) not in seen]
        above = "".join(f"{part}/" for part in Path(folder).relative_to(directory).parts)
        found += [above + name for name in names if name[0] != "."]
    garbled = [name for name in found if name != name.encode(errors="replace").decode()]
    if garbled := [ascii(name) for name in garbled if is_image_name(name)]:
        raise BaselineError(f"{directory}: rename these files, whose names are not UTF-8: {some(garbled)}")
    return sorted(found)


def _is_shown(folder: str) -> bool:
    return folder[0] != "." and folder not in ("__MACOSX", "@eaDir")


def list_people(directory: Path) -> dict[str, list[str]]:
    """Each person's pictures, by name. A person is a subfolder, or a picture that is named after them."""
    if not directory.is_dir():
        raise BaselineError(f"{directory} does not exist or is not a folder")
    people = defaultdict(list)
    for file in list_images(directory):
        people[person_of(file)].append(file)
    if not people:
        raise BaselineError(f"{directory} holds no pictures; it needs a subfolder or a picture for each person")
    folders = (path.name for path in directory.iterdir() if path.is_dir() and _is_shown(path.name))
    if empty := sorted(name for name in folders if composed(name) not in people):
        log.warning("These folders of %s hold no picture, and are left out: %s", directory, some(empty))
    return dict(sorted(people.items()))


def person_of(file: str) -> str:
    folder, _, below = file.partition("/")
    return composed(folder if below else PurePosixPath(file).stem)


def person_id(name: str) -> int:
    """A subject id that stays the same when other people come and go."""
    return int(digest(name)[:12], 16)


def composed(name: str) -> str:
    """macOS stores an accent apart from its letter, and keyboards type the two as one."""
    return unicodedata.normalize("NFC", name)


def our_record(path: Path) -> dict:
    """What a provenance file of ours holds. Other programs use that file name too, and theirs count as empty."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and {"format", "experiment", "runs"} <= record.keys() else {}
