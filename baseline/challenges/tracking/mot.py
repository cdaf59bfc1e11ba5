"""MOTChallenge's text files and folders."""

import configparser
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from baseline.challenges.tracking.clips import Boxes, Clip
from baseline.core.errors import BaselineError, some
from baseline.formats.folders import IMAGE_SUFFIXES
from baseline.formats.tables import Table

COLUMNS = ("FRAME", "ID", "LEFT", "TOP", "WIDTH", "HEIGHT")
MAX_FRAMES = 1_000_000  # per clip: nine hours at 30 per second
Role = Literal["truth", "detections", "tracks"]


def read_boxes(path: Path, role: Role, length: int | None = None, faults: list[str] | None = None) -> Boxes:
    """With `faults`, faulty rows are reported there and left out."""
    table = Table(path, COLUMNS, positional=True, faults=faults)
    conf = _conf_column(table)
    parts, lines = [], []
    for block in table.blocks():
        numbers, boxes = block.numbers(*COLUMNS[:2], whole=True), block.numbers(*COLUMNS[2:])
        scored = (block.lengths > conf) | (role == "detections")
        scores = np.where(scored, block.numbers(conf, wanted=scored[:, None])[:, 0], 1)
        last, skipped = length or MAX_FRAMES, (scores == 0) & (role == "truth")
        too_long = block.lengths > max(conf + 4, len(table.names))
        rules = {
            f"the frame must be from 1 to {last}": (numbers[:, 0] < 1) | (numbers[:, 0] > last),
            "the width or height is negative": (boxes[:, 2:] < 0).any(1),
            "more than 10 cells; with commas between cells, use decimal points": too_long,
            "the score must be from 0 to 1; rescale the scores": (role == "detections") & ((scores < 0) | (scores > 1)),
            "the id is negative, as in a file of detections": (role != "detections") & (numbers[:, 1] < 0) & ~skipped,
        }
        for message, broken in rules.items():
            block.refuse(broken, message)
        rows = np.column_stack([numbers - [1, 0], boxes, scores])
        kept = np.isfinite(rows).all(1) & ~np.any(list(rules.values()), 0) & ~skipped
        parts.append(rows[kept])
        lines.append(block.lines[kept])
    found = Boxes.of(np.concatenate(parts))
    for line in np.concatenate(lines)[found.repeats() & (role != "detections")]:
        table.fault(line, "this id already has a box in this frame")
    return found


def read_skipped(path: Path) -> Boxes:
    """The ground truth's rows with `conf` 0, where they end in a class and a visibility. The classes stand for ids."""
    table = Table(path, COLUMNS, positional=True)
    conf, parts = _conf_column(table), []
    for block in table.blocks():
        has_class = block.lengths == conf + 3  # in MOT15's ten columns, the one after `conf` is a coordinate
        values = block.numbers("FRAME", conf + 1, *COLUMNS[2:], conf, wanted=has_class[:, None].repeat(7, 1))
        parts.append(values[values[:, 6] == 0] - [1, 0, 0, 0, 0, 0, 0])
    return Boxes.of(np.concatenate(parts))


def _conf_column(table: Table) -> int:
    return table.names.index("CONF") if "CONF" in table.names else max(map(table.names.index, COLUMNS)) + 1


def format_frame(frame: int, tracks: Boxes) -> str:
    rows = zip(tracks.ids, tracks.boxes.tolist(), tracks.scores, strict=True)
    return "".join(
        f"{frame + 1},{n},{','.join(f'{side:.2f}' for side in box)},{score:.4f},-1,-1,-1\n" for n, box, score in rows
    )


def read_sequences(path: Path) -> list[Clip]:
    """A ground-truth file, a sequence's folder, or a folder of those."""
    if path.is_file():
        folder = path.absolute().parent
        folder = folder.parent if folder.name == "gt" else folder
        if path.name == "gt.txt":
            return [_sequence(folder, path)]
        return [Clip(path.stem, None, read_boxes(path, "truth"), sources=(path,), skipped=read_skipped(path))]
    folders = [path] if _is_sequence(path) else sorted(filter(_is_sequence, path.iterdir()))
    if not folders:
        raise BaselineError(f"{path} holds no MOTChallenge sequence: no img1, det/det.txt or gt/gt.txt")
    return [_sequence(folder, _part(folder, "gt")) for folder in folders]


def files_for(clips: Sequence[Clip], path: Path) -> list[Path]:
    """Each clip's text file: `path` itself for a single clip, else one in that folder."""
    if not path.is_dir():
        if len(clips) > 1:
            raise BaselineError(f"{path} is one file for {len(clips)} clips; give a folder with a NAME.txt for each")
        return [path]
    present = {file.name for file in path.iterdir()}  # by exact name, since clips differ in letter case alone
    chosen = {}
    for clip in clips:
        names = [f"{name}.txt" for name in (clip.name, clip.video_id) if name is not None]
        chosen[names[0]] = next((path / name for name in names if name in present), None)
    if missing := [name for name, file in chosen.items() if file is None]:
        raise BaselineError(f"{path} lacks {some(missing)}")
    return [file for file in chosen.values() if file]


def _is_sequence(folder: Path) -> bool:
    return (folder / "img1").is_dir() or any(_part(folder, kind) for kind in ("gt", "det"))


def _part(folder: Path, kind: str) -> Path | None:
    return next(filter(Path.is_file, (folder / kind / f"{kind}.txt", folder / f"{kind}.txt")), None)


def _sequence(folder: Path, truth: Path | None) -> Clip:
    info, parser = folder / "seqinfo.ini", configparser.ConfigParser(interpolation=None)
    try:
        parser.read(info, "utf-8-sig")
        length = parser.getint("Sequence", "seqLength", fallback=None)
        rate = parser.getfloat("Sequence", "frameRate", fallback=30.0)
    except (configparser.Error, ValueError) as error:
        raise BaselineError(f"{info}: {error}") from None
    pictures = folder / parser.get("Sequence", "imDir", fallback="img1")
    numbered = _numbered(pictures)
    length = max(numbered, default=None) if length is None else length
    if not 0 < rate <= 1000 or not (length is None or 0 < length <= MAX_FRAMES):
        raise BaselineError(f"{folder}: a sequence has 1 to {MAX_FRAMES:,} frames, at up to 1,000 per second")
    frames = range(1, length + 1) if numbered and length else ()
    files = tuple(numbered.get(frame, pictures / f"{frame:06}.jpg") for frame in frames)
    boxes = read_boxes(truth, "truth", length) if truth else None
    sources = tuple(filter(None, (truth, info)))
    name = Path(os.path.abspath(folder)).name  # a link's own name, since those of its targets may repeat
    skipped = read_skipped(truth) if truth else None
    return Clip(name, length, boxes, files, rate, detections=_part(folder, "det"), sources=sources, skipped=skipped)


def _numbered(folder: Path) -> dict[int, Path]:
    """Frames go by the number in their name, so that a missing one shifts no other."""
    numbered: dict[int, Path] = {}
    for file in sorted(folder.glob("[!.]*")):
        if file.suffix.lower() in IMAGE_SUFFIXES:
            number = int(digits[-1]) if (digits := re.findall(r"\d+", file.stem)) else 0
            if not number or numbered.setdefault(number, file) != file:
                raise BaselineError(f"{file}: each frame's name must end in its own number, counted from 1")
    return numbered
