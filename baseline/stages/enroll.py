"""Stage 3: fit the scorer on a labelled set."""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np

from baseline.core.errors import BaselineError, some
from baseline.core.experiment import Experiment, is_identified
from baseline.core.faces import BACKGROUND, UNKNOWN
from baseline.core.files import digest
from baseline.execution.executor import Executor
from baseline.formats.protocol import ImageSet
from baseline.scoring.labelling import gallery_faces, too_small_for
from baseline.scoring.templates import Templates, load_templates
from baseline.stages.engine import Engine, engine_of, identified
from baseline.stages.extract import extract
from baseline.stages.fitting import fit_templates, gallery_of
from baseline.stages.results import Results
from baseline.store.processed import Processed
from baseline.store.work import Work

log = logging.getLogger(__name__)


def enroll(
    images: ImageSet, experiment: Experiment, work: Work, executor: Executor, results: Results, calibrated: bool = False
) -> Templates:
    """The stored templates if they are still valid, else new ones. Exported ones are always calibrated."""
    calibrated |= "exported templates" in results.named
    labels, engine = images.labelled(), engine_of(experiment, executor)
    if not (labels.subjects >= 0).any():
        raise BaselineError(f"the {images.name} set has no known subject to enrol; `baseline detect` needs none")
    experiment = identified(experiment, executor)
    found = extract(images, experiment, work, executor, results, "exported training features")
    key, stored = _key(experiment, engine, found, images), None
    if key and not work.force:
        with suppress(BaselineError):
            stored = load_templates(work.folder / "templates" / f"{key}.h5")
    if stored and calibrated and not stored.calibration:
        stored = None
    templates = replace(stored or _fit(engine, found, images, calibrated), images=images)
    path = results.outcome.files["templates"] = work.folder / "templates" / f"{key or templates.digest()}.h5"
    work.note(experiment, "templates", images, path)
    if not stored:
        templates.save(path)
    if "exported templates" in results.named:
        with results.output("exported templates", images) as exported:
            templates.save(exported)
    results.outcome.missing_subjects = templates.missing.tolist()
    if len(templates.missing):
        log.warning("%s", _why_missing(templates.missing.tolist(), found, images))
    expects_unknown = experiment.config.scoring.unknown_templates and not images.rules.has_gallery
    for subject, meaning in ((UNKNOWN, "unknown"), (BACKGROUND, "background")):
        if expects_unknown and subject not in templates.subjects:
            log.info("There is no %d template, for %s faces", subject, meaning)
    return templates


def _key(experiment: Experiment, engine: Engine, found: Processed, images: ImageSet) -> str | None:
    """The name of the templates, or None if the user's code has a part in them that declares no version."""
    extractor, models = engine.extractor.declared, [found.store.settings, experiment.scorer]
    if not engine.scorer.version or (extractor.fit and not extractor.version) or not is_identified(models):
        return None
    faces = [entry and (entry.content, entry.geometry) for entry in found.entries]
    hidden = [cover.boxes for cover in found.covers if cover]
    labels, ignored = images.labelled(), images.ignored.columns().values() if len(images.ignored) else ()
    settings = [bool(extractor.fit), experiment.config.scoring.unknown_templates]
    return digest(models, settings, faces, labels.image, labels.boxes, labels.subjects, *hidden, *ignored)


def _fit(engine: Engine, found: Processed, images: ImageSet, calibrated: bool) -> Templates:
    labels, ignored, count = images.labelled(), images.ignored, len(images)
    gallery = gallery_of(
        engine, lambda: gallery_faces(found.faces(), labels.each_image(count), ignored.each_image(count))
    )
    if not any((faces.subjects >= 0).any() for faces in gallery.per_image()):
        known = np.unique(labels.subjects[labels.subjects >= 0]).tolist()
        raise BaselineError(f"nobody can be enrolled. {_why_missing(known, found, images)}")
    return fit_templates(engine, gallery, labels.subjects, found.store.settings, calibrated)


def _why_missing(subjects: list[int], found: Processed, images: ImageSet) -> str:
    pairs = zip(found.faces(), images.labelled().each_image(len(images)), strict=True)
    loose = {subject for faces, labels in pairs for subject in labels.subjects[too_small_for(faces, labels).any(0)]}
    names = {subject: images.names.get(subject, subject) for subject in subjects}
    causes = []
    if undetected := [name for subject, name in names.items() if subject not in loose]:
        causes.append(f"No training face was detected for subjects {some(undetected, 50)}.")
    if too_small := [name for subject, name in names.items() if subject in loose]:
        causes.append(
            f"What was found in the boxes of subjects {some(too_small, 50)} does not overlap them enough: a face "
            "must fill an eighth of its labelled box. Label the faces more closely, or use `baseline import people`."
        )
    return " ".join(causes)
