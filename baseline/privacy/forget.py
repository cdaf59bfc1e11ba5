"""`baseline forget`: first a plan, which changes nothing, then its steps."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from baseline.core.errors import BaselineError, some
from baseline.core.files import PARTIAL
from baseline.formats.about import NAME as ABOUT
from baseline.formats.folders import composed
from baseline.formats.protocol import ImageSet, Protocol
from baseline.privacy.marking import file_marks, image_sets, is_copy, scrubbed_mark, subject_marks, whom
from baseline.privacy.outputs import NAMED, THEIRS, Reach, Step, deletion, step_for
from baseline.privacy.people import named_marks, people_marks
from baseline.privacy.purge import purge_shard, shard_images
from baseline.store.forgotten import Forgotten, Mark, spellings
from baseline.store.ledger import Note, is_replaced, note_written, noted_outputs, save_note
from baseline.store.lists import add_to_data_list, forgotten_in, list_file, save_work_list, work_list

UNFINISHED = f".{'[0-9a-f]' * 16}{PARTIAL}"


@dataclass
class Plan:
    work: Path
    forgotten: Forgotten  # the work folder's list
    lists: list[Step] = field(default_factory=list)  # that keep the faces out of the data sets, wherever they are used
    steps: list[Step] = field(default_factory=list)
    stale: list[Note] = field(default_factory=list)  # outputs to make again
    edited: list[Note] = field(default_factory=list)  # outputs that only lose rows
    yours: list[str] = field(default_factory=list)  # what the user must deal with
    faults: list[str] = field(default_factory=list)  # outputs that cannot be read, and so cannot be cleared

    def carry_out(self) -> list[str]:
        """Gives what could not be made again. Stages refuse the folder while `pending` says that it is not clear."""
        if has_work := self.work.is_dir():
            save_work_list(self.work, self.forgotten)
        for note in (*self.stale, *self.edited):  # a file that we change must not look replaced if we are stopped
            save_note(self.work, note | {"checksum": None})
        for step in (*self.lists, *self.steps):
            step.act()
        for note in self.edited:
            note_written(self.work, Path(note["path"]))
        if has_work:
            save_work_list(self.work, replace(self.forgotten, pending=()))
        if not self.stale:
            return []
        from baseline.privacy.rebuild import clear_scratch, rebuild  # needs torch

        left = rebuild(self.work, self.stale)
        clear_scratch(self.work)
        return left


def plan_forgetting(
    data: str | Path | Protocol,
    subjects: Sequence[int | str] = (),
    files: Sequence[str] = (),
    work: str | Path | None = None,
) -> Plan:
    """Subjects lose their labelled faces in every set. Files lose all faces."""
    if not subjects and not files:
        raise BaselineError("say whom to forget, with -s ID, -s NAME or -f FILE")
    if work and not Path(work).is_dir():
        raise BaselineError(f"there is no work folder {work}; name yours with --work")
    protocol, work = Protocol(Protocol(data).directory.resolve()), Path(work or "work").resolve()
    before, listed = work_list(work), forgotten_in(protocol.directory)
    sets, notes, (shards, damaged) = image_sets(protocol), noted_outputs(work), _shards(work)
    already = Forgotten.join([before, listed])
    if protocol.edition:
        known, face_ids = whom(protocol, subjects)
        _check_subjects(protocol, sets, known, already)
        marks = [mark for images in sets for mark in subject_marks(images, known, face_ids)]
        names = list(map(sets[0].name_of, known))
    else:
        names, face_ids = [composed(str(name)) for name in subjects], []
        stored = (path for images in shards.values() for path, _, _ in images)
        known, marks = people_marks(protocol.directory, names, stored, notes, already)
    named = list(named_marks(notes, protocol.directory, names))
    marks += named
    marks += file_marks(sets, files, protocol.directory)
    # Those who were forgotten with another work folder leave this one too.
    earlier = [mark for mark in listed.marks if not before.holds(mark)]
    scrubbed = [copy for mark in (*marks, *earlier) if (copy := scrubbed_mark(mark))]
    asked = Forgotten(_with_stored_names([*marks, *earlier, *scrubbed], shards))
    ids = sorted({*known, *listed.ids_in(protocol.directory)})
    copies = [note["path"] for note in notes if _is_scrubbed_copy(note, protocol)]
    folders = {str(protocol.directory), *copies}
    others = {note["data"] for note in notes if note["kind"] not in NAMED}
    folders |= {folder for folder in others if is_copy(folder, protocol, ids, asked)}
    new = [mark for mark in asked.marks if mark not in before.marks]
    everyone = {*before.subjects, *((folder, subject) for folder in folders for subject in ids)}
    plan = Plan(work, Forgotten((*before.marks, *new), tuple(sorted(everyone)), (*before.pending, *new)))
    plan.lists.append(_listing(protocol, [Path(mark.paths[0]) for mark in marks], asked, ids))
    plan.lists += [_listing(Protocol(copy), [], asked, ids) for copy in copies]
    _plan_work_folder(plan, shards, damaged)
    plan.yours += _sources(protocol, sets, Forgotten(tuple(marks)), known if protocol.edition else [])
    plan.yours += [f"{mark.paths[0]}: a face that `identify` gave their name" for mark in named]
    if face_ids or any(subject in protocol.names for subject in known):
        plan.yours.append(f"{protocol.rules.table_folder(protocol.directory) / ABOUT}: their names")
    if not work.is_dir():
        plan.yours.append(f"{work}: not there. If you have a work folder, run forget again with --work to clear it")
    _plan_outputs(plan, notes, Reach(asked))
    return plan


def _listing(protocol: Protocol, named: list[Path], asked: Forgotten, subjects: list[int]) -> Step:
    paths = [path for images in image_sets(protocol) for path in images.paths if asked.marks_on(path)]
    inside = {name for path in paths for name in spellings(path)}
    outside = [path for path in named if str(path) not in inside]
    text = f"{list_file(protocol.directory)}: keep these faces, in {len(paths) + len(outside)} images, out of all runs"
    return Step(text, partial(add_to_data_list, protocol.directory, [*paths, *outside], asked, subjects))


def _check_subjects(protocol: Protocol, sets: list[ImageSet], subjects: Sequence[int], before: Forgotten) -> None:
    known = {subject for images in sets if images.labels is not None for subject in images.labels.subjects.tolist()}
    known.update(before.ids_in(protocol.directory))
    if lacking := [subject for subject in subjects if subject < 0 or subject not in known]:
        raise BaselineError(
            f"{protocol.directory} has no labelled face of subject {some(lacking)}. If you have deleted those rows, "
            "put them back for this command, or name the images with -f"
        )


def _is_scrubbed_copy(note: Note, protocol: Protocol) -> bool:
    """It keeps the subject ids, under other file names."""
    return note["kind"] == "scrubbed copy" and note["data"] == str(protocol.directory) and os.path.isdir(note["path"])


def _shards(work: Path) -> tuple[dict[Path, list[tuple[str, int, str]]], list[Path]]:
    """The images of every shard of every store, superseded ones too; and the shards that cannot be read."""
    shards, damaged = {}, []
    for shard in sorted(path for kind in ("detections", "features") for path in (work / kind).glob("*/*.h5")):
        try:
            shards[shard] = shard_images(shard)
        except BaselineError:
            damaged.append(shard)
    return shards, damaged


def _with_stored_names(marks: list[Mark], shards: dict[Path, list[tuple[str, int, str]]]) -> tuple[Mark, ...]:
    """Adds what only the stores know: an image's earlier paths, and the bytes of one that is deleted by now."""
    found, known = Forgotten(tuple(marks)), {mark: mark for mark in marks}
    for path, size, content in sorted({image for images in shards.values() for image in images}):
        for mark in found.marks_on(path, size, content):
            learnt = {} if mark.content else {"size": size, "content": content}
            former = tuple(sorted({*known[mark].former, *spellings(path)} - {*mark.paths}))
            known[mark] = msgspec.structs.replace(known[mark], former=former, **learnt)
    return tuple(known.values())


def _plan_work_folder(plan: Plan, shards: dict[Path, list[tuple[str, int, str]]], damaged: list[Path]) -> None:
    work, forgotten = plan.work, plan.forgotten
    stores: dict[Path, dict[Path, int]] = {}
    for shard, images in shards.items():
        try:
            if any(forgotten.marks_on(*image) for image in images) and (faces := purge_shard(shard, forgotten, False)):
                stores.setdefault(shard.parent, {})[shard] = faces
        except BaselineError:
            damaged.append(shard)
    for store, counts in stores.items():
        plan.steps.append(Step(f"{store}: remove {sum(counts.values())} faces", partial(_purge, [*counts], forgotten)))
    doomed = {"unfinished or damaged files": [*work.rglob(UNFINISHED), *damaged]}
    if forgotten.pending:  # their names do not tell what went into them
        doomed["template files, with their fitted projections"] = list(work.glob("templates/*.h5"))
        doomed["fine-tuning checkpoints"] = list(work.glob("finetuning/*.pt"))
    plan.steps += [deletion(f"{work}: delete {len(files)} {name}", files) for name, files in doomed.items() if files]


def _purge(shards: list[Path], forgotten: Forgotten) -> None:
    for shard in shards:
        purge_shard(shard, forgotten, True)


def _plan_outputs(plan: Plan, notes: list[Note], asked: Reach) -> None:
    pending, unfinished = Reach(Forgotten(plan.forgotten.pending)), set[Path]()
    for note in notes:
        path, kind = Path(note["path"]), note["kind"]
        if kind == "templates":
            if note.get("stale") or (plan.forgotten.pending and path.exists()):
                plan.stale.append(note | {"stale": True})
            continue
        if note["path"].startswith(str(plan.work / ".rebuilding-")):  # left by an interrupted rebuild
            if path.exists():
                plan.steps.append(deletion(f"{path}: delete", [path]))
            continue
        if asked.touches(note):
            unfinished |= {*path.parent.glob(UNFINISHED), *path.rglob(UNFINISHED)}
        if is_replaced(note):
            if asked.touches(note):
                plan.yours.append(f"{path}: has changed since we wrote it, so it is left alone. It may hold the faces")
        elif path.is_file() or (kind.endswith("pictures") and path.is_dir()):
            _plan_output(plan, note, pending.outdates(note))
        elif note.get("stale"):
            plan.stale.append(note)
        plan.yours += _remarks(note, asked)
    if files := [file for file in unfinished if not file.is_relative_to(plan.work)]:
        plan.steps.append(deletion(f"delete {len(files)} unfinished files beside the outputs", files))
    plan.yours = list(dict.fromkeys(plan.yours))


def _plan_output(plan: Plan, note: Note, touched: bool) -> None:
    if note["kind"] in THEIRS:
        return
    try:
        step = step_for(note, plan.forgotten, touched)
    except (BaselineError, OSError) as error:
        plan.faults.append(str(error))
        return
    if step:
        plan.steps.append(step)
    if note.get("stale"):
        plan.stale.append(note)
    elif touched:
        plan.stale.append(note | {"stale": True})
    elif step:
        plan.edited.append(note)


def _remarks(note: Note, asked: Reach) -> list[str]:
    path, data = note["path"], note["data"]
    if not asked.touches(note):
        if asked.shows(data, "") or note["kind"] in THEIRS:
            return []
        return [f"{data}: another data folder, whose outputs stay. If it shows these people, run forget with it too"]
    if not os.path.lexists(path) and not note.get("stale"):
        return [f"{path}: not there. If you moved it, move it back and run forget again"]
    if note["kind"] == "scrubbed copy":
        return [f"{path}: a scrubbed copy, whose images still show the faces"]
    return (
        [f"{path}: a tuned model. Delete it and its exports, and tune again"] if note["kind"] == "tuned model" else []
    )


def _sources(protocol: Protocol, sets: list[ImageSet], asked: Forgotten, subjects: Sequence[int]) -> list[str]:
    listed = []
    for images in sets:
        covers = [asked.cover(path) for path in images.paths]
        for path, cover in zip(images.paths, covers, strict=True):
            if cover and path.exists():
                boxes = "; ".join(dict.fromkeys(",".join(f"{value:.0f}" for value in box) for box in cover.boxes))
                place = f"{path}, a link to {path.resolve()}" if path.is_symlink() else path
                listed.append(f"{place}: " + ("the whole image" if cover.whole else f"the face at {boxes}"))
        table, whole = protocol.tables().get(images.name), np.array([bool(cover and cover.whole) for cover in covers])
        if (labels := images.labels) is not None:
            if len(lines := labels.lines[np.isin(labels.subjects, subjects) | whole[labels.image]]):
                listed.append(f"{table}: lines {some(lines, len(lines))}")
        elif table and whole.any():
            listed.append(f"{table}: the rows of {some(np.array(images.files)[whole], len(images))}")
        if subjects and labels is None:
            listed.append(
                f"{images.directory}: has no labels, so the subjects' faces cannot be found. Name any with -f"
            )
    return listed
