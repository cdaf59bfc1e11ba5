"""Tracking a set of clips and writing the submission."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from baseline.challenges.tracking import mot, seadronessee
from baseline.challenges.tracking.clips import Boxes, Clip
from baseline.challenges.tracking.declaration import declaration_for, declare, unreadable_frames
from baseline.challenges.tracking.sets import is_json, read_clips
from baseline.challenges.tracking.submission import outputs_for, write_submission
from baseline.challenges.video.drawing import drawing, drawn_files
from baseline.challenges.video.extra import library
from baseline.challenges.video.tracker import CONFIRMED_WITHIN, Assignment, Backdrop, Tracker, TrackerSettings
from baseline.core.ahead import ahead
from baseline.core.errors import BaselineError, ImageError
from baseline.core.files import write_json
from baseline.core.guard import check_outputs
from baseline.core.progress import progress
from baseline.imaging.reader import decode_rgbx, read_bytes, reading_threads

if TYPE_CHECKING:
    from baseline.detection.detector import Finder

log = logging.getLogger(__name__)
MOST_READERS = 6
Detect = Callable[[int, np.ndarray | None], Boxes]  # from a frame's number and pixels
Picture = tuple[np.ndarray | None, Backdrop | None]
Item = TypeVar("Item")


@dataclass
class Outcome:
    files: dict[str, Path]
    declaration: dict[str, Any] = field(default_factory=dict)
    failures: list[Path] = field(default_factory=list)


def track(
    data: Path,
    output: Path,
    settings: TrackerSettings,
    frames: Path | None = None,
    detections: Path | None = None,
    finder: "Finder | None" = None,
    videos: Path | None = None,
) -> Outcome:
    """Boxes come from `finder`, else from `detections`, else from each MOTChallenge folder's own file."""
    library("trackers")
    clips = read_clips(data, frames)
    _check_frames(clips, needed=bool(finder or videos), motion=settings.motion)
    public, sources = ([], []) if finder else _public(clips, detections, settings)
    files = outputs_for(clips, output)
    declaration = declaration_for(output, is_folder=files != [output])
    drawn = drawn_files(videos, [f"{number:02}-{clip.name}" for number, clip in enumerate(clips, 1)])
    check_outputs([*files, declaration, *drawn], [*sources, *(file for clip in clips for file in clip.sources)])
    outcome = Outcome({"submission": output, "declaration": declaration} | ({"videos": videos} if videos else {}))
    lengths = [clip.length or public[at].length for at, clip in enumerate(clips)]
    tolerated = unreadable_frames(declaration) if files[0].exists() else math.inf

    def followed(at: int) -> Iterator[Boxes]:
        detect = partial(_detect, finder) if finder else _listed(public[at], lengths[at])
        tracked = 0
        for tracks in _follow(clips[at], lengths[at], detect, settings, bool(finder), drawn[at], outcome.failures):
            if len(outcome.failures) > tolerated:
                raise BaselineError(
                    f"{outcome.failures[-1]} cannot be read, and {output} was made from more frames, so it stays. "
                    "Mend the frames, or name another output with -w"
                )
            yield tracks
            tracked += len(tracks)
            bar.update()
        if not tracked:
            log.warning("%s has no track; if it has objects, lower --start-score", clips[at].name)

    start = time.perf_counter()
    with progress("tracking", sum(lengths), "frame") as bar:
        write_submission(files, map(followed, range(len(clips))))
    seconds = time.perf_counter() - start
    outcome.declaration = declare(sum(lengths), seconds, settings, finder, sources) | {
        "includes_drawing": bool(videos),
        "clips_compensated": 0 if settings.motion == "none" else sum(bool(clip.files) for clip in clips),
        "unreadable_frames": len(outcome.failures),
    }
    write_json(declaration, outcome.declaration, indent=1)
    return outcome


def _follow(
    clip: Clip,
    length: int,
    detect: Detect,
    settings: TrackerSettings,
    detects: bool,
    video: Path | None,
    failures: list[Path],
) -> Iterator[Boxes]:
    """Each frame's tracks, from a track's first box on. An unreadable frame keeps its place."""
    tracker, compensates = Tracker(settings, clip.rate), settings.motion != "none"

    def read(file: Path | None) -> Picture:
        try:
            pixels = decode_rgbx(read_bytes(file)) if file else None
        except ImageError as error:
            log.warning("%s: %s", file, error)
            failures.append(Path(str(file)))
            pixels = None
        return pixels, Backdrop.of(pixels) if compensates and pixels is not None else None

    def assign(frame: int, picture: Picture) -> tuple[int, Boxes, Assignment, np.ndarray | None]:
        pixels, backdrop = picture
        found = detect(frame, pixels)
        return frame, found, tracker(found.boxes, found.scores, backdrop), pixels if video else None

    reads = clip.files and (compensates or detects or video)
    with (
        closing(ahead(read, clip.files if reads else (), reading_threads(MOST_READERS))) as pictures,
        drawing(video, clip.rate) if video else nullcontext() as draw,
    ):
        frames = enumerate(pictures if reads else repeat((None, None), length))
        for frame, found, assignment, pixels in _held_back(starmap(assign, frames), CONFIRMED_WITHIN):
            ids = assignment.in_hindsight()
            tracks = Boxes(found.image, found.boxes, ids, found.scores)[ids > 0]
            if draw and pixels is not None:
                draw(frame / clip.rate, pixels, tracks.boxes, tracks.ids, [str(number) for number in tracks.ids])
            yield tracks


def _held_back(items: Iterable[Item], count: int) -> Iterator[Item]:
    """Gives each item only once `count` more have been made, or there are no more."""
    held: deque[Item] = deque()
    for item in items:
        held.append(item)
        if len(held) > count:
            yield held.popleft()
    yield from held


def _check_frames(clips: Sequence[Clip], needed: bool, motion: str) -> None:
    for clip in clips:
        if clip.files and not any(map(Path.is_file, clip.files)):
            raise BaselineError(f"no frame of {clip.name} is there, such as {clip.files[0]}")
    if without := [clip.name for clip in clips if not clip.files]:
        where = "in img1" if clips[0].video_id is None else "named with --frames"
        if needed:
            raise BaselineError(f"a detector or a drawn video needs frames, and {without[0]} has none {where}")
        if motion != "none":
            log.warning("%d clips have no frames %s, so their camera motion is not compensated", len(without), where)


def _public(clips: Sequence[Clip], path: Path | None, settings: TrackerSettings) -> tuple[list[Boxes], list[Path]]:
    """Each clip's detections, and the files that they came from."""
    if path and is_json(path):
        found, files = seadronessee.read_detections(path, clips), [path]
    else:
        files = mot.files_for(clips, path) if path else [clip.detections for clip in clips if clip.detections]
        if len(files) < len(clips):
            raise BaselineError("not every clip has a det/det.txt; give --detections FILE or --detector NAME")
        found = [mot.read_boxes(file, "detections", clip.length) for clip, file in zip(clips, files, strict=True)]
    if 0 < (best := max(boxes.scores.max(initial=0) for boxes in found)) < settings.start_score:
        raise BaselineError(f"no track would start, since the best detection scores {best:.3g}; lower --start-score")
    return [boxes[(boxes.boxes[:, 2:] > 0).all(1)] for boxes in found], files


def _listed(boxes: Boxes, length: int) -> Detect:
    frames = boxes.per_image(length)
    return lambda frame, pixels: frames[frame]


def _detect(finder: "Finder", frame: int, pixels: np.ndarray | None) -> Boxes:
    from baseline.challenges.video.detections import on_device, scored_boxes

    if pixels is None:
        return Boxes.of([])
    found = scored_boxes(finder, on_device(pixels, finder.device))
    return Boxes(found.image + frame, found.boxes.astype(float), found.image, found.scores.astype(float))
