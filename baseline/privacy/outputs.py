"""What forgetting means for each file in the ledger."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from baseline.core.editions import EDITIONS
from baseline.core.errors import BaselineError
from baseline.formats.protocol import Protocol
from baseline.imaging.drawing import drawn_images
from baseline.privacy.people import purge_names
from baseline.privacy.purge import purge_features, purge_scores
from baseline.store.forgotten import Forgotten
from baseline.store.ledger import Note

TRAINING = tuple(edition.training for edition in EDITIONS.values())
FROM_TEMPLATES = ("scores", "DIR", "report")  # kinds that change with the training set too
NAMED = ("names", "named pictures")  # from `identify`: `data` holds the pictures, and the experiment's is the gallery
THEIRS = ("tuned model", "scrubbed copy")  # listed, and never changed


@dataclass(frozen=True)
class Step:
    """One change, in words and as a function that is safe to repeat."""

    text: str
    act: Callable[[], object]


@dataclass
class Reach:
    """Which sets of which data folders show some of these faces."""

    faces: Forgotten
    _known: dict[tuple[str, str], bool] = field(default_factory=dict)

    def touches(self, note: Note) -> bool:
        if note["kind"] in NAMED:
            return self.shows(note["data"], "") or self.shows(note["experiment"]["data"], "")
        sets = [note.get("set", ""), *(TRAINING if note["kind"] in FROM_TEMPLATES else ())]
        return any(self.shows(note["data"], which) for which in sets)

    def outdates(self, note: Note) -> bool:
        """Without their rows, scores are right for as long as the templates are."""
        if note["kind"] in NAMED:
            return False
        if note["kind"] == "scores":
            return any(self.shows(note["data"], which) for which in TRAINING)
        return is_derived(note) and self.touches(note)

    def shows(self, data: str, which: str) -> bool:
        if (data, which) not in self._known:
            folders = tuple(os.path.join(image_folder(data, which, edition), "") for edition in EDITIONS)
            shown = any(path.startswith(folders) for mark in self.faces.marks for path in mark.paths + mark.former)
            with suppress(BaselineError):  # the folder or the set is gone, so the paths are all there is
                if self.faces and not shown and which:
                    shown = any(map(self.faces.marks_on, Protocol(data).images(which).paths))
            self._known[data, which] = shown
        return self._known[data, which]


def image_folder(data: str, which: str, edition: int) -> Path:
    return Path(data) if which in ("", "images") else EDITIONS[edition].image_folder(Path(data), which)


def is_derived(note: Note) -> bool:
    """Whether the file holds something computed from several faces, which no filter can take one out of."""
    return note["kind"] not in ("detections", "exported features", "exported training features", "pictures", *THEIRS)


def step_for(note: Note, forgotten: Forgotten, stale: bool) -> Step | None:
    """Reads the file to see what must change, if anything."""
    path, kind = Path(note["path"]), note["kind"]
    directory = image_folder(note["data"], note.get("set", ""), note.get("edition", 2018))
    if kind in ("scores", "detections"):
        subjects = forgotten.ids_in(note["data"])
        purge = partial(purge_scores, path, note["edition"], directory, forgotten, subjects)
        rows, naming = purge(False)
        text = f"{path}: remove {rows} rows"
        if naming:
            text += f", and the subjects' scores from {naming} others"
        return Step(text, partial(purge, True)) if rows or naming else None
    if kind.endswith("features"):
        faces = purge_features(path, directory, forgotten, False)
        act = partial(purge_features, path, directory, forgotten, True)
        return Step(f"{path}: remove {faces} faces", act) if faces else None
    if kind == "names":
        purge_rows = partial(purge_names, path, directory, forgotten)
        return Step(f"{path}: remove {rows} rows", partial(purge_rows, True)) if (rows := purge_rows(False)) else None
    if kind == "named pictures":  # no record tells which of them bear a name
        drawn = [file for file in path.rglob("*") if file.is_file()]
        is_touched = Reach(Forgotten(forgotten.pending)).touches(note)
        return deletion(f"{path}: delete {len(drawn)} pictures", drawn) if drawn and is_touched else None
    if kind == "pictures":
        shown = {file: drawn_images(str(file.relative_to(path))) for file in path.rglob("*") if file.is_file()}
        drawn = [file for file, names in shown.items() if any(forgotten.cover(directory / name) for name in names)]
        return deletion(f"{path}: delete {len(drawn)} pictures", drawn) if drawn else None
    return deletion(f"{path}: delete", [path]) if stale else None


def deletion(text: str, files: list[Path]) -> Step:
    def delete() -> None:
        for file in files:
            file.unlink(missing_ok=True)

    return Step(text, delete)
