"""One folder per person, split by the open-set LFW protocol of Günther, Cruz, Rudd and Boult (2017)."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from baseline.core.errors import BaselineError, some
from baseline.core.faces import Faces, main_face
from baseline.datasets.source import SHARES, Box, Picture
from baseline.formats.folders import list_people

log = logging.getLogger(__name__)
ENROLLED = 3  # pictures of each person who has more


def split_people(folder: Path) -> tuple[list[Picture], set[str]]:
    """Every picture, labelled as a whole and in its set, and the people who are known."""
    people = list_people(folder)
    if not (known := {person for person, files in people.items() if len(files) > ENROLLED}):
        raise BaselineError(
            f"nobody in {folder} has the {ENROLLED + 1} pictures that it takes to enrol and test a person; "
            "it needs one subfolder per person. `baseline identify` works with fewer"
        )
    pictures = []
    for person, files in people.items():
        in_training = ENROLLED if person in known else min(len(files) - 1, 1)
        for number, file in enumerate(files):
            part = "training" if number < in_training else "validation"
            pictures.append(Picture(person, folder / file, [Box(file, (0, 0, 1, 1), person=person)], part, SHARES))
    return pictures, known


def on_main_faces(pictures: list[Picture], found: Iterable[Faces], confident: float) -> list[Picture]:
    """Moves each label to its picture's most prominent face.

    Without a `confident` one, a probe keeps the whole picture, so that it still counts, and any other loses its label.
    """
    labelled, faceless = [], []
    for picture, faces in zip(pictures, found, strict=True):
        if (faces.scores >= confident).any():
            box = faces.boxes[main_face(faces, picture.size)].astype(float).round(2)
            labelled.append(replace(picture, boxes=[replace(picture.boxes[0], box=tuple(box))]))
        else:
            faceless.append(picture.path)
            labelled.append(replace(picture, boxes=[]) if picture.part == "training" else picture)
    if faceless:
        log.warning("No face was found in %s. A probe among them is labelled as a whole", some(faceless))
    return labelled
