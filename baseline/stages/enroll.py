"""Stage 3: fit the scorer on a labelled set."""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.experiment import Experiment, is_identified
from baseline.core.faces import BACKGROUND, UNKNOWN
from baseline.core.files import digest
from baseline.execution.executor import Executor
from baseline.formats.protocol import ImageSet
from baseline.scoring.labelling import gallery_faces
from baseline.scoring.scorer import Gallery
from baseline.scoring.templates import Templates, load_templates
from baseline.stages.engine import Engine, engine_of, identified
from baseline.stages.extract import extract
from baseline.stages.results import Results
from baseline.store.processed import Processed
from baseline.store.work import Work

log = logging.getLogger(__name__)


def enroll(images: ImageSet, experiment: Experiment, work: Work, executor: Executor, results: Results) -> Templates:
    """The stored templates if they are still valid, else new ones."""
    labels, engine = images.labelled(), engine_of(experiment, executor)
    if not (labels.subjects >= 0).any():
        raise BaselineError(f"the {images.name} set has no known subject to enrol; `baseline detect` needs none")
    experiment = identified(experiment, executor)
    found = extract(images, experiment, work, executor, results, "exported training features")
    key, templates = _key(experiment, engine, found, images), None
    if key and not work.force:
        with suppress(BaselineError):
            templates = load_templates(work.folder / "templates" / f"{key}.h5")
    is_new, templates = templates is None, templates or _fit(engine, found, images)
    path = results.outcome.files["templates"] = work.folder / "templates" / f"{key or templates.digest()}.h5"
    work.note(experiment, "templates", images, path)
    if is_new:
        templates.save(path)
    if "exported templates" in results.named:
        with results.output("exported templates", images) as exported:
            templates.save(exported)
    results.outcome.missing_subjects = templates.missing.tolist()
    _remark(templates, images, experiment.config.scoring.unknown_templates and not images.rules.has_gallery)
    return replace(templates, images=images)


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


def _fit(engine: Engine, found: Processed, images: ImageSet) -> Templates:
    extractor, labels = engine.extractor, images.labelled()
    fit = extractor.declared.fit
    gallery = Gallery(
        lambda: gallery_faces(found.faces(), labels.each_image(len(images)), images.ignored.each_image(len(images))),
        extractor.fit if fit else None,
        getattr(fit, "in_blocks", None),
    )
    if not any((faces.subjects >= 0).any() for faces in gallery.per_image()):
        raise BaselineError("no face of any known subject was detected in the training set, so nobody can be enrolled")
    fitted = engine.scorer.fit(gallery)
    if not np.isin(fitted["subjects"], [BACKGROUND, UNKNOWN, *np.unique(labels.subjects)]).all():
        raise BaselineError(f"`subjects` of {engine.scorer.name} holds ids that the gallery lacks")
    missing = np.setdiff1d(labels.subjects[labels.subjects >= 0], fitted["subjects"])
    return Templates(fitted, missing, found.store.settings | {"scorer": engine.scorer.name}, extractor.sample_features)


def _remark(templates: Templates, images: ImageSet, expects_unknown: bool) -> None:
    if len(templates.missing):
        names = (images.names.get(subject, str(subject)) for subject in templates.missing.tolist())
        log.warning("No training face was detected for subjects %s", ", ".join(names))
    for subject, meaning in ((UNKNOWN, "unknown"), (BACKGROUND, "background")):
        if expects_unknown and subject not in templates.subjects:
            log.info("There is no %d template, for %s faces", subject, meaning)
