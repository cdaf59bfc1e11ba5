"""The benchmark's annotations: CVAT-style tracks of persons and faces, and a mask of the area to ignore."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from baseline.core.errors import BaselineError, some
from baseline.core.faces import Rows
from baseline.imaging.reader import read_image

log = logging.getLogger(__name__)
HEIGHT, WIDTH, RATE = 1080, 1920, 30
NEW_IDENTITY_AFTER = 10 * RATE
MAX_BYTES = 1 << 31
ABSENT = -1
OLDEST = (18, 34, 65)  # of each age class but the last
CHOICES = {
    "occlusion": ("not_occluded", "partially_occluded", "fully_occluded"),
    "gender": ("male", "female"),
    "estimate_age": ("<18", "19-34", "35-65", ">65"),
}


@dataclass(frozen=True)
class Annotated(Rows):
    """One row for each person in each frame (`image`). A missing box is NaN, and another missing value is ABSENT."""

    identities: np.ndarray
    person: np.ndarray  # N x 4 corners
    face: np.ndarray
    person_occlusion: np.ndarray
    face_occlusion: np.ndarray
    ots: np.ndarray
    age_classes: np.ndarray
    genders: np.ndarray


class Mark(NamedTuple):
    """A box with its attributes."""

    corners: tuple[float, ...]
    occlusion: int
    name: str
    ots: bool
    age_class: int
    gender: int


NO_MARK = Mark((math.nan,) * 4, ABSENT, "", False, ABSENT, ABSENT)


def age_class(years: np.ndarray | float) -> np.ndarray:
    return np.searchsorted(OLDEST, years)


def read_mask(truth: Path) -> np.ndarray:
    """True where estimates are ignored."""
    path = truth.with_suffix(".jpg")
    if not path.is_file():
        raise BaselineError(f"the ignore mask {path} is missing; if the video has none, add --no-mask")
    mask = read_image(path).mean(2) >= 128
    if mask.shape != (HEIGHT, WIDTH):
        raise BaselineError(f"{path} is {mask.shape[1]} x {mask.shape[0]}; a mask must be {WIDTH} x {HEIGHT}")
    return mask


def read_annotations(path: Path) -> Annotated:
    """In the estimates' frames and pixels."""
    groups, height = _read_groups(path)
    if height not in (str(HEIGHT), str(2 * HEIGHT)):
        raise BaselineError(f"{path}: meta/task/original_size/height is {height or 'missing'}, not 1080 or 2160 (4K)")
    step = int(height) // HEIGHT
    rows = [row for group, parts in groups.items() for row in _people(group, parts["person"], parts["face"], step)]
    if not rows:
        raise BaselineError(f"{path} has no box in a track labelled person or face")
    frames, names, person, face, *attributes = map(np.array, zip(*rows, strict=True))
    return Annotated(frames, _identities(names, frames), person / step, face / step, *attributes)


def _read_groups(path: Path) -> tuple[dict[str, dict[str, dict[int, Mark]]], str]:
    """The marks by group, body part and frame, and the video's height."""
    if path.stat().st_size > MAX_BYTES:
        raise BaselineError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
    groups: dict[str, dict[str, dict[int, Mark]]] = defaultdict(lambda: {"person": {}, "face": {}})
    height, tracks, strange = "", 0, set[str]()
    try:
        for _, element in ElementTree.iterparse(path):
            if element.tag == "meta":
                height = element.findtext("task/original_size/height", "").strip()
            elif element.tag == "track":
                tracks += 1
                if (part := element.get("label", "").strip().lower()) in ("person", "face"):
                    marks = groups[element.get("group_id", "").strip() or f"track {tracks}"][part]
                    _add_track(path, element, f"track {tracks}", marks, strange)
                element.clear()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise BaselineError(f"{path} is not valid XML: {error}") from None
    if strange:
        log.warning("%s: these values count as absent: %s", path, some(sorted(strange)))
    return groups, height


def _add_track(path: Path, track: ElementTree.Element, name: str, marks: dict[int, Mark], strange: set[str]) -> None:
    for box in track.iterfind("box"):
        if box.get("outside") == "1":
            continue
        try:
            frame = int(box.attrib["frame"])
            if frame in marks or not 0 <= frame < 2**31:
                raise ValueError("its group has two such boxes in this frame, or the frame's number is out of range")
            marks[frame] = _mark(box, name, strange)
        except (KeyError, ValueError) as error:
            place = f"{track.get('label')} track {track.get('id', '')}, frame {box.get('frame')}"
            cause = f"no {error}" if isinstance(error, KeyError) else error
            raise BaselineError(f"{path}, {place}: {cause}") from None


def _mark(box: ElementTree.Element, track: str, strange: set[str]) -> Mark:
    x0, y0, x1, y1 = corners = tuple(float(box.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr"))
    if not (-1e9 < x0 <= x1 < 1e9 and -1e9 < y0 <= y1 < 1e9):
        raise ValueError("the box is inverted or not finite")
    name, ots, chosen = track, True, dict.fromkeys(CHOICES, ABSENT)
    for attribute in box:
        key, value = attribute.get("name", "").lower(), (attribute.text or "").strip().lower()
        if value in ("", "n/a"):
            continue
        if key == "id":
            name = str(int(digits)) if (digits := re.sub(r"\D", "", value)) else track
        elif key == "orientation":
            ots = value != "heading_opposite"
        elif key == "real_age" and re.fullmatch(r"\d+(\.\d*)?", value):
            chosen["estimate_age"] = int(age_class(math.floor(float(value))))
        elif value in CHOICES.get(key, ()):
            chosen[key] = CHOICES[key].index(value)
        elif key in CHOICES or key == "real_age":
            strange.add(f"{key}={value[:30]}")
    return Mark(corners, chosen["occlusion"], name, ots, chosen["estimate_age"], chosen["gender"])


def _people(group: str, persons: dict[int, Mark], faces: dict[int, Mark], step: int) -> Iterator[tuple]:
    """A group's rows. A face in a frame without its person's box takes the attributes of the nearest one."""
    seen = np.fromiter(persons, int)
    for frame in sorted(persons.keys() | faces.keys()):
        if frame % step:
            continue
        body, face = persons.get(frame, NO_MARK), faces.get(frame, NO_MARK)
        who = persons[seen[np.abs(seen - frame).argmin()]] if persons and body is NO_MARK else body
        occlusions = body.occlusion, who.occlusion if face.occlusion == ABSENT else face.occlusion
        name = who.name or f"group {group}"
        yield frame // step, name, body.corners, face.corners, *occlusions, who.ots, who.age_class, who.gender


def _identities(names: np.ndarray, frames: np.ndarray) -> np.ndarray:
    order = np.lexsort((frames, names))
    starts = (names[order][1:] != names[order][:-1]) | (np.diff(frames[order]) >= NEW_IDENTITY_AFTER)
    identities = np.zeros(len(names), int)
    identities[order[1:]] = starts.cumsum()
    return identities
