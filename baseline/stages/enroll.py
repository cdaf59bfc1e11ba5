"""Stage 3: build one template per subject. Labels enter here and nowhere earlier."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from baseline.core.boxes import lenient_overlap
from baseline.core.errors import BaselineError
from baseline.core.faces import BACKGROUND, UNKNOWN, Faces, Labels
from baseline.core.files import digest
from baseline.extraction.extractor import unit_length
from baseline.formats.protocol import ImageSet
from baseline.models.identity import fingerprint
from baseline.models.plugins import user_code
from baseline.scoring.templates import Templates, load_templates
from baseline.stages.experiment import Data, Experiment, Outcome
from baseline.stages.process import Processed
from baseline.stages.system import System

log = logging.getLogger(__name__)
LEAST_OVERLAP = 0.5
Labelled = tuple[np.ndarray, np.ndarray]  # features and their subjects


def enroll(
    data: Data, system: System | None = None, *, output: str | Path | None = None, subjects: int | None = None
) -> Outcome:
    """Builds the templates from the training set, in the work folder. `output` exports a copy."""
    experiment = Experiment(data, system, embed=True, subjects=subjects)
    training = experiment.training()
    path = experiment.output("exported templates", training, output) if output else None
    templates, _ = enrolled(experiment, training)
    if path:
        templates.save(path)
    return experiment.finish()


def enrolled(experiment: Experiment, training: ImageSet) -> tuple[Templates, Processed]:
    """The stored templates if they are still valid, else new ones; and the training features."""
    system, labels = experiment.system, training.labelled()
    if not (labels.subjects >= 0).any():
        raise BaselineError(f"the {training.name} set has no known subject to enrol; `baseline detect` needs none")
    found = experiment.process(training)
    fit, unknowns = system.extractor.extractor.fit, system.config.scoring.unknown_templates
    contents = [entry and entry.content for entry in found.entries]
    key = digest(found.store.settings, unknowns, contents, labels.image, labels.boxes, labels.subjects)
    path = system.work / "templates" / f"{key}.h5"
    templates = None
    # A user's own function can change in ways that no digest shows, so its result is never reused.
    if system.template or (fit and not system.extractor.extractor.version):
        path = path.with_stem(digest(key, fingerprint(system.template.plugin if system.template else fit)))
    elif not system.force:
        with suppress(BaselineError):
            templates = load_templates(path)
    experiment.note("templates", training, path)
    if templates is None:
        templates = build_templates(system, _training_features(found.faces(), labels.per_image(len(training))), labels)
        templates.save(path)
    if len(templates.missing):
        log.warning("No training face was detected for subjects %s", ", ".join(map(str, templates.missing)))
    for subject, meaning in ((UNKNOWN, "unknown"), (BACKGROUND, "background")):
        if unknowns and training.edition == 2018 and subject not in templates.subjects:
            log.info("The training set gave no %s features, so there is no %d template", meaning, subject)
    experiment.outcome.files["templates"] = path
    experiment.outcome.missing_subjects = templates.missing.tolist()
    return templates, found


def subjects_of(faces: Faces, labels: Labels) -> np.ndarray:
    """In one image, the subject of the labelled face that each detection overlaps most, or background."""
    if not len(faces) or not len(labels):
        return np.full(len(faces), BACKGROUND)
    if labels.landmarks is not None or np.array_equal(faces.boxes, labels.boxes.astype(np.float32)):
        return labels.subjects  # the faces are the labels
    overlap = lenient_overlap(labels.boxes, faces.boxes[:, None].astype(float))
    return np.where(overlap.max(1) >= LEAST_OVERLAP, labels.subjects[overlap.argmax(1)], BACKGROUND)


def _training_features(faces: Iterable[Faces], labels: Iterable[Labels]) -> Iterator[Labelled]:
    """A known subject gives its best detection in each image. Unknown and background give all."""
    for found, labelled in zip(faces, labels, strict=True):
        if found.features is not None and len(found):
            subjects = subjects_of(found, labelled)
            keep = subjects < 0
            keep[np.unique(subjects, return_index=True)[1]] = True
            yield found.features[keep], subjects[keep]


def build_templates(system: System, parts: Iterable[Labelled], labels: Labels) -> Templates:
    """Plain means are summed as the features stream past. A fit or a user's function needs them all at once."""
    fit, projection = system.extractor.extractor.fit, None
    if (fit or system.template) and (parts := list(parts)):
        features, subjects = (np.concatenate(column) for column in zip(*parts, strict=True))
        if fit and (subjects >= 0).any():
            projection = system.extractor.fit(features, subjects)
            with user_code(f"fitting {system.extractor.name}"):  # a projection of the wrong shape fails here
                features = projection(features)
        parts = [(features, subjects)]
    vectors: dict[int, np.ndarray] = {}
    for features, subjects in parts:
        for subject in np.unique(subjects).tolist():
            if subject < 0 and not system.config.scoring.unknown_templates:
                continue
            if system.template:
                with user_code(f"the template function {system.template.name}"):
                    vectors[subject] = np.asarray(system.template.plugin(features[subjects == subject]), np.float32)
            else:
                vectors[subject] = vectors.get(subject, 0) + features[subjects == subject].sum(0, dtype=float)
    if max(vectors, default=UNKNOWN) < 0:
        raise BaselineError("no face of any known subject was detected in the training set, so nobody can be enrolled")
    if len({vector.shape for vector in vectors.values()}) > 1 or not all(
        vector.ndim == 1 and np.isfinite(vector).all() for vector in vectors.values()
    ):
        raise BaselineError("each template must be one vector of finite numbers, and all of one length")
    ids = np.array(sorted(vectors))
    stacked = np.stack([vectors[subject] for subject in ids])
    missing = np.setdiff1d(labels.subjects[labels.subjects >= 0], ids)
    return Templates(
        ids, stacked if system.template else unit_length(stacked), missing, projection, system.features.settings
    )
