"""A work folder's list of the files about faces that were made with it."""

import json
import os
from pathlib import Path
from typing import Any

from baseline.core.errors import BaselineError
from baseline.core.files import checksum, digest, write_json

FORMAT = 2
Note = dict[str, Any]


def note_output(work: Path, path: Path, kind: str, **details: Any) -> None:
    """One small file per output, so that runs which share the work folder never write to the same one."""
    save_note(work, {"path": str(path.resolve()), "kind": kind, **details})


def note_written(work: Path, path: Path) -> None:
    """Adds the checksum by which `forget` knows that the file is still ours."""
    place = _place(work, {"path": str(path.resolve())})
    if path.is_file() and place.is_file():
        save_note(work, _read(place) | {"checksum": checksum(path)})


def is_replaced(note: Note) -> bool:
    """Whether another file now has the name of the one that we wrote."""
    return bool(note.get("checksum")) and os.path.isfile(note["path"]) and note["checksum"] != checksum(note["path"])


def save_note(work: Path, note: Note) -> None:
    write_json(_place(work, note), note | {"format": FORMAT, "work": str(work.resolve())})


def drop_note(work: Path, note: Note) -> None:
    _place(work, note).unlink(missing_ok=True)


def noted_outputs(work: Path) -> list[Note]:
    """One note per output: the latest, if the work folder was moved and has an older one under the old path."""
    files = sorted((work / "outputs").glob("[!.]*.json"), key=lambda file: file.stat().st_mtime_ns)
    notes = {note["path"]: note for note in (_followed(work.resolve(), _read(file)) for file in files)}
    return [notes[path] for path in sorted(notes)]


def _place(work: Path, note: Note) -> Path:
    return work / "outputs" / f"{digest(note['path'])}.json"


def _read(file: Path) -> Note:
    try:
        note = json.loads(file.read_bytes())
        if note["format"] > FORMAT:
            raise BaselineError(f"{file} has format {note['format']}; upgrade uccs-baseline to read it")
    except (ValueError, KeyError, TypeError):
        raise BaselineError(f"{file} is damaged; delete it, and look after the output that it named yourself") from None
    return _from_format_1(note) if note["format"] == 1 else note


def _from_format_1(note: Note) -> Note:
    """It had the experiment's settings as a recipe, and only a digest of what its models were."""
    if recipe := note.pop("recipe", None):
        asked = {key: recipe[key] for key in ("config", "config_name", "own_thresholds")}
        asked |= {key: note[key] for key in ("data", "limit", "subjects")}
        note |= {"experiment": asked, "device": recipe["device"], "models": recipe["models"]}
    return note


def _followed(work: Path, note: Note) -> Note:
    """Follows the paths that were moved or copied along with the work folder."""
    if (old := note.get("work", str(work))) == str(work):
        return note
    moved = {key: (work / os.path.relpath(note[key], old)).resolve() for key in ("path", "data", "cwd") if key in note}
    return note | {key: str(path) for key, path in moved.items() if path.exists() or path.is_relative_to(work)}
