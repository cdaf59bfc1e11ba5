"""Sigsets with their images on disk, and the rule that keeps a training set apart from them."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from baseline.challenges.verification.names import locate
from baseline.challenges.verification.sigsets import Sigset
from baseline.core.errors import BaselineError, some
from baseline.core.files import checksum

NOTRE_DAME = re.compile(r"nd\d+s(\d+)", re.IGNORECASE)  # nd1S02463 and nd2S02463 are one person


@dataclass(frozen=True)
class Listed:
    """A sigset whose images have been looked for."""

    sigset: Sigset
    paths: list[list[Path]]  # of each signature

    @property
    def images(self) -> dict[Path, str]:
        """Each image once, with its recording id."""
        paths = (path for group in self.paths for path in group)
        return {path: recording.id for path, recording in zip(paths, self.sigset.recordings, strict=True)}


def find_images(root: Path, sigsets: Sequence[Sigset]) -> list[Listed]:
    places = locate(root, (recording.file for sigset in sigsets for recording in sigset.recordings))
    lists = [
        Listed(sigset, [[places[recording.file] for recording in entry.recordings] for entry in sigset.signatures])
        for sigset in sigsets
    ]
    for listed in lists:
        if not any(map(os.path.isfile, listed.images)):
            raise BaselineError(
                f"no image of {listed.sigset.path} is in {root}, by its path or by a stem that only one file has; "
                f"the first is {listed.sigset.recordings[0].file}"
            )
    return lists


def check_separate(training: Listed, lists: Sequence[Listed]) -> None:
    """Refuses a training set that shares a subject or an image with the lists, even as a renamed copy."""
    for listed in lists:
        people = set(map(_person, listed.sigset.subjects))
        shared: dict[str, Sequence[object]] = {
            "subjects": [name for name in dict.fromkeys(training.sigset.subjects) if _person(name) in people],
            "images": _copies(list(training.images), list(listed.images)),
        }
        for kind, names in shared.items():
            if names:
                raise BaselineError(
                    f"the training set {training.sigset.path} shares {kind} with {listed.sigset.path}: "
                    f"{some(names, 3)}. It must hold other people"
                )


def _person(subject: str) -> str:
    found = NOTRE_DAME.fullmatch(subject)
    name = found[1] if found else subject.casefold()
    return name.lstrip("0") if name.isdigit() else name


def _copies(ours: Sequence[Path], theirs: Sequence[Path]) -> list[Path]:
    """Only files of equal size are read."""
    sizes = {}
    for path in (*ours, *theirs):
        with suppress(OSError):
            if path.is_file() and (size := path.stat().st_size):
                sizes[path] = size
    common = {sizes.get(path) for path in ours} & {sizes.get(path) for path in theirs} - {None}
    known = {checksum(path) for path in theirs if sizes.get(path) in common}
    return [path for path in ours if sizes.get(path) in common and checksum(path) in known]
