"""Making stale outputs again from the stored features, by the stages that first made them."""

import shlex
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from baseline.core.errors import BaselineError, some
from baseline.core.files import checksum, digest, writing
from baseline.formats.protocol import Protocol
from baseline.privacy.recipes import OBJECT, named_options, system_of
from baseline.stages.enroll import enroll
from baseline.stages.run import run
from baseline.stages.score import score
from baseline.store.forgotten import Forgotten
from baseline.store.ledger import Note, drop_note, noted_outputs, save_note

STAGES = {"templates": "enroll", "exported templates": "enroll", "scores": "score"}  # `run` makes the other kinds


def rebuild(work: Path, notes: list[Note]) -> list[str]:
    """Says for each output that could not be made why not, and what restores it."""
    groups: dict[str, list[Note]] = {}
    for note in notes:
        call = [note.get(key) for key in ("recipe", "cwd", "data", "set", "limit", "subjects")]
        groups.setdefault(digest(call), []).append(note)
    left = []
    for group in groups.values():
        try:
            _remake(work, group)
        except (BaselineError, OSError) as error:
            for note in group:
                if note["kind"] == "templates" and Path(note["path"]).exists():
                    continue  # another group has made it
                state = "keeps scores from the old templates" if Path(note["path"]).exists() else "is deleted"
                left.append(f"{note['path']} {state}: {error}. To restore it: {_command(work, note)}")
                _settle(work, note, rebuilt=False)
    return left


def _remake(work: Path, notes: list[Note]) -> None:
    """Works in a scratch folder, since a stage also writes files that may be another experiment's by now."""
    first, stages = notes[0], {STAGES.get(note["kind"], "run") for note in notes}
    if not first.get("recipe"):
        raise BaselineError("there is no record of how it was made")
    if stages == {"enroll"}:
        training = Forgotten.of(work).without(Protocol(first["data"]).training.of_subjects(first["subjects"]))
        if training.name != first["set"] or len(training) > max(note["images"] for note in notes):
            raise BaselineError(f"it was fitted on other images than today's {training.name} set")
    with chdir(first["cwd"]), TemporaryDirectory(prefix=".rebuilding-", dir=work) as scratch:
        system, data, subjects = system_of(first["recipe"], work), first["data"], first["subjects"]
        if stages == {"enroll"}:
            outcome = enroll(data, system, subjects=subjects)
        else:
            stage = run if "run" in stages else score
            outcome = stage(data, system, which=first["set"], limit=first["limit"], subjects=subjects, results=scratch)
        if outcome.failures:
            raise BaselineError(f"these images cannot be read: {some(outcome.failures, 3)}")
        made = outcome.files | {"exported templates": outcome.files["templates"]}
        if lacking := [note["kind"] for note in notes if note["kind"] not in made]:
            raise BaselineError(f"too few faces are left for its {lacking[0]}")
        for note in notes:
            if note["kind"] != "templates":
                _replace(made[note["kind"]], Path(note["path"]))
            if note["path"] != str(made["templates"]):  # which has a fresh note
                _settle(work, note, rebuilt=True)


def clear_scratch(work: Path) -> None:
    for folder in work.glob(".rebuilding-*"):
        shutil.rmtree(folder)
    for note in noted_outputs(work):
        if note["path"].startswith(str(work / ".rebuilding-")):
            drop_note(work, note)


def _replace(source: Path, target: Path) -> None:
    private = any(not path.stat().st_mode & 0o077 for path in (source, target) if path.exists())
    with open(source, "rb") as made, writing(target, "wb", private) as stream:
        shutil.copyfileobj(made, stream)


def _settle(work: Path, note: Note, rebuilt: bool) -> None:
    if not Path(note["path"]).exists():
        drop_note(work, note)
    elif rebuilt:
        save_note(work, note | {"stale": False, "checksum": checksum(note["path"])})
    else:
        save_note(work, note | {"stale": False})


def _command(work: Path, note: Note) -> str:
    kind, path, stage = note["kind"], note["path"], STAGES.get(note["kind"], "run")
    if kind.startswith("verification"):
        return "repeat your `baseline verify`"
    if kind == "picture":
        return "nothing does; the demo drew it"
    words = ["-d", note["data"], "--work", str(work)] + ["-y", note["set"]] * (stage != "enroll")
    if kind == "report" and "cwd" not in note:
        return f"baseline report {shlex.join([*words, '-o', path])} -r FILE..."
    named = named_options(note["recipe"]) if note.get("recipe") else {}
    if OBJECT in named.values():
        return f"call baseline.{stage}({note['data']!r}, system) again with your system" + (
            ", or Pipeline.fit" if stage == "enroll" else ""
        )
    named |= {key: str(note[key]) for key in ("subjects", "limit") if note.get(key)}
    named = {key: value for key, value in named.items() if stage != "enroll" or key not in ("similarity", "limit")}
    words += [word for key, value in named.items() for word in (f"--{key}", value)]
    words += ["-w", path] * (kind in ("scores", "exported templates"))
    return f"baseline {stage} {shlex.join(words)}, with your config and other options"
