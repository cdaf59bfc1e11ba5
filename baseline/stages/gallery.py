"""Enrolling a folder of named people. Their features are stored, and the templates are fitted from those each time."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from baseline.core.errors import BaselineError, some
from baseline.core.experiment import Experiment
from baseline.core.faces import Faces, main_face
from baseline.execution.executor import Executor
from baseline.formats.folders import list_people, person_id, person_of
from baseline.formats.protocol import ImageSet
from baseline.imaging.reader import TURNS, open_header, orientation, read_bytes
from baseline.scoring.calibration import NOBODY, calibrate
from baseline.scoring.naming import stranger_cosine
from baseline.scoring.portraits import agreeing, is_crowd, lookalikes
from baseline.scoring.scorer import LabelledFaces
from baseline.scoring.templates import Templates
from baseline.stages.engine import Engine, engine_of
from baseline.stages.fitting import fit_templates, gallery_of
from baseline.stages.process import process_sources
from baseline.stages.results import Results
from baseline.store.shards import Source
from baseline.store.work import Work

log = logging.getLogger(__name__)
CHANCE_AGREEMENT = 0.01  # the share of strangers' faces that may agree with a person's pictures
CHANCE_LOOKALIKES = 0.01  # how many pictures of a sound gallery may look like another person


def enroll_people(
    folder: Path, experiment: Experiment, work: Work, executor: Executor, results: Results, calibrated: bool
) -> Templates:
    images, engine = _pictures(folder, work), engine_of(experiment, executor)
    engine.detector.check_searches()
    found = process_sources(list(map(Source, images.paths)), "gallery", experiment, work, executor)
    results.outcome.failures |= found.failures
    confident = (faces[faces.scores >= engine.detector.declared.confident] for faces in found.faces())
    seen = {file: faces for file, faces, entry in zip(images.files, confident, found.entries, strict=True) if entry}
    if faceless := [file for file, faces in seen.items() if not len(faces)]:
        log.warning("No face was found in these pictures of the gallery: %s", _all(faceless))
    portraits = _portraits(folder, {file: faces for file, faces in seen.items() if len(faces)}, engine)
    if not portraits:
        raise BaselineError(f"nobody in {folder} can be enrolled; it needs a subfolder or a picture for each person")
    gallery = gallery_of(engine, portraits.values)
    alike = _lookalikes(list(portraits), gallery.faces, images, engine)
    templates = fit_templates(engine, gallery, np.array(list(images.names)), found.store.settings, calibrated=False)
    if calibrated:  # someone who is filed under two names would pass for a stranger with a perfect score
        sound = [face for file, face in portraits.items() if file not in alike]
        calibration = calibrate(gallery_of(engine, sound.copy), engine.scorer.known_scores) if sound else NOBODY
        templates = replace(templates, calibration=calibration)
    if len(templates.missing):
        log.warning("These people cannot be named: %s", _all(map(images.name_of, templates.missing.tolist())))
    log.info("Enrolled %d people from %d pictures", (templates.subjects >= 0).sum(), len(portraits))
    return replace(templates, images=images)


def _pictures(folder: Path, work: Work) -> ImageSet:
    """Less the forgotten."""
    files = sorted(file for own in list_people(folder).values() for file in own)
    images = work.forgotten.without_files(ImageSet("images", folder, files))
    if not images.files:
        raise BaselineError(f"every picture in {folder} has been forgotten, so nobody can be enrolled")
    names = {person_id(name): name for name in sorted(set(map(person_of, images.files)))}
    if back := [names[subject] for subject in work.forgotten.ids_in(folder) if subject in names]:
        raise BaselineError(
            f"{folder} has new pictures of {some(back)}, who was forgotten; delete them, or run `baseline forget` again"
        )
    return replace(images, names=names)


def _portraits(folder: Path, pictures: dict[str, Faces], engine: Engine) -> dict[str, LabelledFaces]:
    """The one face of each picture that is taken for its person's. Whoever is in a mixed folder would get its name."""
    least, portraits = stranger_cosine(engine.extractor.strangers, CHANCE_AGREEMENT), dict[str, LabelledFaces]()
    for name, group in groupby(sorted(pictures, key=person_of), person_of):
        files, own = list(group), {}
        for file, faces in zip(files, agreeing([pictures[file] for file in files], least), strict=True):
            face = faces[[main_face(faces, _upright_size(folder / file))]] if len(faces) > 1 else faces
            own[file] = LabelledFaces(**vars(face), subjects=np.array([person_id(name)]))
        features = np.concatenate([np.asarray(face.features) for face in own.values()])
        if engine.extractor.declared.strangers and is_crowd(features, least):  # a guessed figure is too rough for this
            log.warning("%s shows several people, so it is left out. Give each person a folder", folder / name)
        else:
            portraits |= own
    return portraits


def _lookalikes(files: list[str], faces: LabelledFaces, images: ImageSet, engine: Engine) -> set[str]:
    """The pictures that seem to be another person's. A warning names them."""
    least = stranger_cosine(engine.extractor.strangers, CHANCE_LOOKALIKES / (len(files) * len(images.names)))
    if alike := lookalikes(np.asarray(faces.features), faces.subjects, least):
        pairs = (f"{files[row]} (like {images.name_of(subject)})" for row, subject in alike.items())
        log.warning("These pictures of the gallery look like another of its people: %s", _all(pairs))
    return {files[row] for row in alike}


def _upright_size(path: Path) -> tuple[int, int]:
    image = open_header(read_bytes(path))
    return image.size[::-1] if TURNS.get(orientation(image), (False, 0))[1] % 2 else image.size


def _all(texts: Iterable[str]) -> str:
    return ", ".join(sorted(texts))
