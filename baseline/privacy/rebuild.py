"""Making stale outputs again from the stored features, by the stages that first made them."""

import shlex
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from baseline.core.devices import choose_device
from baseline.core.errors import BaselineError, some
from baseline.core.experiment import OBJECT, PARTS, Experiment, is_identified
from baseline.core.files import checksum, digest, writing
from baseline.execution.threads import Threads
from baseline.stages.engine import identified
from baseline.stages.enroll import enroll
from baseline.stages.results import Results
from baseline.stages.run import run
from baseline.stages.score import score
from baseline.store.ledger import Note, drop_note, noted_outputs, save_note
from baseline.store.lists import forgotten_in
from baseline.store.work import Work

STAGES = {"templates": "enroll", "exported templates": "enroll", "scores": "score"}  # `run` makes the other kinds


def rebuild(work: Path, notes: list[Note]) -> list[str]:
    """Says for each output that could not be made why not, and what restores it."""
    groups: dict[str, list[Note]] = {}
    for note in notes:
        call = [note.get(key) for key in ("experiment", "models", "device", "cwd", "set")]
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
                _settle(work, note)
    return left


def _remake(work: Path, notes: list[Note]) -> None:
    """Works in a scratch folder, since a stage also writes files that may be another experiment's by now."""
    first, stages = notes[0], {STAGES.get(note["kind"], "run") for note in notes}
    recorded, store = _experiment_of(first), Work(work, forgotten_in(first["data"], work=work))
    gallery = store.gallery(recorded)
    if stages == {"enroll"} and (gallery.name != first["set"] or len(gallery) > max(note["images"] for note in notes)):
        raise BaselineError(f"it was fitted on other images than today's {gallery.name} set")
    with chdir(first["cwd"]), TemporaryDirectory(prefix=".rebuilding-", dir=work) as scratch:
        executor = Threads(choose_device(first["device"]))
        experiment = identified(recorded, executor)
        if not _is_unchanged(experiment, recorded, first):  # its results would pass for the old models'
            raise BaselineError("its models, their code or the device have changed since")
        results = Results(experiment, store, executor, scratch, {})
        if "enroll" in stages:
            is_exported = any(note["kind"] == "exported templates" for note in notes)
            enroll(gallery, experiment, store, executor, results, calibrated=is_exported)
        if stages != {"enroll"}:
            stage = run if "run" in stages else score
            stage(store.probes(experiment, first["set"]), gallery, experiment, store, executor, results)
        outcome = results.outcome
        if outcome.failures:
            raise BaselineError(f"these images cannot be read: {some(outcome.failures, 3)}")
        made = outcome.files | {"exported templates": outcome.files["templates"]}
        if lacking := [note["kind"] for note in notes if note["kind"] not in made]:
            raise BaselineError(f"too few faces are left for its {lacking[0]}")
        for note in notes:
            if note["kind"] != "templates":
                _replace(made[note["kind"]], Path(note["path"]))
            if note["path"] != str(made["templates"]):  # which has a fresh note
                _settle(work, note)


def _experiment_of(note: Note) -> Experiment:
    if not note.get("experiment"):
        raise BaselineError("there is no record of how it was made")
    experiment = Experiment.from_record(note["experiment"]).but(data=note["data"])
    if experiment.fitted or OBJECT in map(experiment.option, PARTS):
        raise BaselineError("a part of its system was a Python object")
    return experiment


def _is_unchanged(now: Experiment, recorded: Experiment, note: Note) -> bool:
    if "models" in note:  # format 1
        return note["models"] == digest(now.store_settings()["features"], [now.template, now.similarity])
    return now.record() == recorded.record() and is_identified(now.record())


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


def _settle(work: Path, note: Note) -> None:
    if not Path(note["path"]).exists():
        drop_note(work, note)
    else:
        save_note(work, note | {"stale": False, "checksum": checksum(note["path"])})


def _command(work: Path, note: Note) -> str:
    kind, path, stage = note["kind"], note["path"], STAGES.get(note["kind"], "run")
    if kind.startswith("verification"):
        return "repeat your `baseline verify`"
    if kind == "picture":
        return "nothing does; the demo drew it"
    words = ["-d", note["data"], "--work", str(work)]
    if stage != "enroll":
        words += ["-y", note["set"]]
    if kind == "report" and "cwd" not in note:
        return f"baseline report {shlex.join([*words, '-o', path])} -r FILE..."
    if note.get("experiment"):
        experiment = Experiment.from_record(note["experiment"])
        named = {key: experiment.option(key) for key in (*PARTS, "weights", "preset")}
        if experiment.fitted or OBJECT in named.values():
            instead = ", or Pipeline.fit" if stage == "enroll" else ""
            return f"call baseline.{stage}({note['data']!r}, system) again with your system{instead}"
        named |= {"subjects": experiment.subjects, "limit": experiment.limit}
        unused = ("similarity", "limit") if stage == "enroll" else ()
        words += [
            word for key, value in named.items() if value and key not in unused for word in (f"--{key}", str(value))
        ]
    if kind in ("scores", "exported templates"):
        words += ["-w", path]
    return f"baseline {stage} {shlex.join(words)}, with your config and other options"
