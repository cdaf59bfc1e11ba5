"""An open-set task of about UCCS's difficulty, made by showing LFW to a simulated distant camera."""

from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.faces import UNKNOWN
from baseline.core.files import writing
from baseline.formats.folders import list_people
from baseline.formats.rows import LABELLED
from baseline.imaging.reader import read_image

SIDE = 250
CROP = np.s_[25:225, 35:215]  # leaves out most of the bystanders, who have no label
BOX = "33,43,114,114"  # LFW centres each face in its picture
LEAST_PICTURES = 5  # of a known subject


def make_watchlist(lfw: Path, target: Path, seed: int = 0, sharp: Collection[str] = (), one_each: bool = False) -> None:
    """The sets named in `sharp` skip the camera. `one_each` trains on one picture per subject and no unknown face."""
    rng, face_id = np.random.RandomState(seed), 0
    for which, faces in _split(lfw).items():
        lines, seen = [",".join(LABELLED)], {UNKNOWN}
        for at in rng.permutation(len(faces)):
            (file, subject), face_id = faces[at], face_id + 1
            portrait = _portrait(file)
            distant = _from_afar(portrait, rng)  # also for a sharp set, so that the other set stays the same
            if one_each and which == "training" and subject in seen:
                continue
            seen.add(subject)
            with writing(target / which / f"{face_id:05}.jpg", "wb", private=True) as stream:
                stream.write(cv2.imencode(".jpg", portrait if which in sharp else distant)[1].tobytes())
            lines.append(f"{face_id},{face_id:05}.jpg,{subject},{BOX}")
        with writing(target / "protocol" / f"{which}.csv") as stream:
            stream.write("\n".join(lines) + "\n")


def _split(lfw: Path) -> dict[str, list[tuple[Path, int]]]:
    """A known subject gives the later half of their pictures to validation, and an unknown person the last one."""
    sets: dict[str, list[tuple[Path, int]]] = {"training": [], "validation": []}
    known = 0
    for files in list_people(lfw).values():
        subject, split = UNKNOWN, len(files) - 1
        if len(files) >= LEAST_PICTURES:
            known += 1
            subject, split = known, (len(files) + 1) // 2
        sets["training"] += [(lfw / file, subject) for file in files[:split]]
        sets["validation"] += [(lfw / file, subject) for file in files[split:]]
    if not known:
        raise BaselineError(f"nobody in {lfw} has {LEAST_PICTURES} pictures; it needs LFW's folder for each person")
    return sets


def _portrait(file: Path) -> np.ndarray:
    """In BGR."""
    image = read_image(file)
    if image.shape[:2] != (SIDE, SIDE):
        raise BaselineError(f"{file} is not one of LFW's pictures, which are {SIDE} pixels square")
    return cv2.cvtColor(image[CROP], cv2.COLOR_RGB2BGR)


def _from_afar(image: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Low resolution, motion, haze and noise."""
    size, factor = image.shape[1::-1], rng.uniform(3, 9)
    small = cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    image = cv2.resize(small, size, interpolation=cv2.INTER_CUBIC).astype(np.float32)
    line, reach = np.zeros((19, 19), np.float32), rng.randint(0, 10)
    line[9, 9 - reach : 10 + reach] = 1
    streak = cv2.warpAffine(line, cv2.getRotationMatrix2D((9, 9), rng.uniform(-25, 25), 1), (19, 19))
    image = cv2.filter2D(image, -1, streak / streak.sum())
    image = image * rng.uniform(0.4, 0.8) + rng.uniform(10, 50) * np.array([1.15, 1.0, 0.9], np.float32)
    return np.clip(image + rng.normal(0, rng.uniform(3, 8), image.shape), 0, 255).astype(np.uint8)
