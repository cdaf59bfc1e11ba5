"""Naming the faces in pictures that have no labels."""

import logging
from collections import Counter
from collections.abc import Iterator

import numpy as np

from baseline.core.experiment import Experiment
from baseline.execution.executor import Executor
from baseline.formats.names import NamedFace, write_names
from baseline.formats.protocol import ImageSet
from baseline.imaging.drawing import GREEN, draw_faces, picture_name
from baseline.scoring.naming import Namer
from baseline.stages.process import process
from baseline.stages.results import Results
from baseline.store.processed import Processed
from baseline.store.work import Work

log = logging.getLogger(__name__)
GREY = (200, 200, 200)


def identify(
    images: ImageSet,
    namer: Namer,
    display: bool,
    experiment: Experiment,
    work: Work,
    executor: Executor,
    results: Results,
) -> None:
    """Writes the table of names. `display` also draws them into the pictures."""
    found = process(images, experiment, work, executor)
    results.outcome.failures |= found.failures
    faces = list(_named(images, found, namer))
    with results.output("names", images) as path:
        write_names(path, faces)
    if display:
        _draw(images, found, faces, results)
    _summarise(images.files, found, faces, namer)


def _named(images: ImageSet, found: Processed, namer: Namer) -> Iterator[NamedFace]:
    """Weak detections are left out, since most of them are no faces."""
    for block, faces in found.in_blocks():
        files, faces = images.files[block], faces[faces.scores >= namer.confident]
        columns = (column.tolist() for column in (faces.image, faces.boxes, faces.scores, *namer(faces)))
        for image, box, detection_score, subject, score in zip(*columns, strict=True):
            name = "" if subject < 0 else namer.names.get(subject, f"subject {subject}")
            yield NamedFace(files[image], tuple(box), detection_score, name, score)


def _draw(images: ImageSet, found: Processed, faces: list[NamedFace], results: Results) -> None:
    """A picture that shows a forgotten face is not drawn."""
    shown: dict[str, list[NamedFace]] = {file: [] for file in images.files}
    for face in faces:
        shown[face.file].append(face)
    with results.output("named pictures", images) as folder:
        for (file, own), entry, cover in zip(shown.items(), found.entries, found.covers, strict=True):
            if entry and not cover:
                boxes, names = np.array([face.box for face in own]), [face.name for face in own]
                colours = [GREEN if name else GREY for name in names]
                draw_faces(images.directory / file, boxes, names, folder / picture_name(file, shown), colours)


def _summarise(files: list[str], found: Processed, faces: list[NamedFace], namer: Namer) -> None:
    counts = Counter(face.name for face in faces)
    strangers, read = counts.pop("", 0), [entry for entry in found.entries if entry]
    log.info("The threshold is %.4f, %s", *namer.threshold)
    log.info("Faces named: %d. People among them: %d. Strangers: %d", counts.total(), len(counts), strangers)
    shown = {face.file for face in faces}
    searched = zip(files, found.entries, found.covers, strict=True)
    if faceless := sum(1 for file, entry, cover in searched if entry and not cover and file not in shown):
        log.info("Pictures without a face: %d", faceless)
    if weak := sum(entry.faces for entry in read) - len(faces):
        log.info("Detections that are left out, since they score below %g: %d", namer.confident, weak)
