"""Submissions: SeaDronesSee's JSON file, or one MOTChallenge text file per clip."""

import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from baseline.challenges.tracking import mot
from baseline.challenges.tracking.clips import Boxes, Clip
from baseline.challenges.tracking.seadronessee import read_text
from baseline.challenges.tracking.sets import is_json, read_clips
from baseline.challenges.video.corners import to_corners
from baseline.core.errors import BaselineError
from baseline.core.files import writing


def check_submission(truth: Path, submission: Path) -> list[str]:
    """Every fault of a submission. `truth` need have no labels; a fault in that file raises."""
    clips, faults = read_clips(truth), list[str]()
    try:
        _read(clips, submission, faults)
    except (BaselineError, OSError) as error:
        faults.append(str(error))
    return faults


def read_submission(clips: Sequence[Clip], path: Path) -> list[Boxes]:
    faults: list[str] = []
    tracks = _read(clips, path, faults)
    if len(faults) > 1:
        raise BaselineError(f"{faults[0]}. `baseline check` lists all {len(faults)} faults")
    if faults:
        raise BaselineError(faults[0])
    return tracks


def outputs_for(clips: Sequence[Clip], path: Path) -> list[Path]:
    """The files of a submission called `path`."""
    if is_json(path) == (clips[0].video_id is None):
        raise BaselineError(f"{path}: an annotation file gives a .json file, and MOTChallenge folders give text files")
    if is_json(path) or (path.suffix.lower() == ".txt" and len(clips) == 1):
        return [path]
    if path.suffix.lower() == ".txt":
        raise BaselineError(f"{path} is one file for {len(clips)} clips; name a folder")
    return [path / f"{clip.name}.txt" for clip in clips]


def write_submission(files: Sequence[Path], clips: Iterable[Iterable[Boxes]]) -> None:
    """Writes each frame's tracks as they come. An earlier run's files stay until all new ones are whole."""
    if is_json(files[0]):
        with writing(files[0]) as stream:
            for number, tracks in enumerate(tracks for clip in clips for tracks in clip):
                rows = np.column_stack([tracks.ids, to_corners(tracks.boxes).round(2), tracks.scores.round(4)])
                stream.write((",\n" if number else "[") + json.dumps([rows.tolist()], separators=(",", ":")))
            stream.write("]\n")
    else:
        with ExitStack() as unfinished:
            for file, clip in zip(files, clips, strict=True):
                stream = unfinished.enter_context(writing(file))
                stream.writelines(mot.format_frame(frame, tracks) for frame, tracks in enumerate(clip))


def _read(clips: Sequence[Clip], path: Path, faults: list[str]) -> list[Boxes]:
    if not is_json(path):
        files = zip(clips, mot.files_for(clips, path), strict=True)
        return [mot.read_boxes(file, "tracks", clip.length, faults) for clip, file in files]
    if clips[0].video_id is None:
        raise BaselineError(f"{path}: a JSON submission needs the challenge's annotation file as its truth")
    try:
        entries = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise BaselineError(f"{path} is not JSON: {error}") from None
    if not isinstance(entries, list):
        raise BaselineError(f"{path} must be a list with one entry per frame")
    if len(entries) != (frames := sum(len(clip.image_ids) for clip in clips)):
        faults.append(f"{path} has {len(entries):,} entries, but the set has {frames:,} frames")
    numbered, tracks = enumerate(entries), []
    for name, length in [*((clip.name, clip.length) for clip in clips), ("the surplus", None)]:
        rows = []
        for frame, (number, entry) in enumerate(islice(numbered, length)):
            objects, causes = _objects(entry)
            faults += [f"{path}, entry {number} (frame {frame + 1} of {name}): {cause}" for cause in causes]
            rows += [(frame, n, x0, y0, x1 - x0, y1 - y0, score) for n, x0, y0, x1, y1, score in objects]
        tracks.append(Boxes.of(rows))
    return tracks[:-1]


def _objects(entry: Any) -> tuple[list[list[float]], list[str]]:
    """An entry's well-formed objects, and its faults."""
    if not (isinstance(entry, list) and len(entry) == 1 and isinstance(entry[0], list)):
        return [], ["must hold exactly one list of objects; a frame without any is [[]]"]
    objects, causes, seen = [], [], set()
    for at, one in enumerate(entry[0]):
        if not (isinstance(one, list) and len(one) == 6 and {int, float}.issuperset(map(type, one))):
            causes.append(f"object {at} must be six numbers: id, left, top, right, bottom, confidence")
        elif not all(abs(value) < 2**53 for value in one):
            causes.append(f"object {at} has NaN, infinity or a number too large")
        else:
            number, left, top, right, bottom, score = one
            if number % 1:
                causes.append(f"object {at} has the id {number}, which is not whole")
            if number in seen:
                causes.append(f"object {at} repeats the id {number:.0f}")
            if right < left or bottom < top:
                causes.append(f"object {at} has an inverted box; write corners, not width and height")
            if not 0 <= score <= 1:
                causes.append(f"object {at} has the confidence {score}, outside 0 to 1")
            seen.add(number)
            objects.append(one)
    return objects, causes
