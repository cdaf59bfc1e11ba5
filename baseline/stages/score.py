"""Stage 4: compare each face with the templates."""

from pathlib import Path

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.faces import UNKNOWN, Faces, in_blocks
from baseline.core.progress import progress
from baseline.extraction.extractor import unit_length
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import NO_SUBJECT, Scores, best_first, write_scores
from baseline.models.plugins import user_code
from baseline.scoring.templates import Templates
from baseline.stages.enroll import enrolled
from baseline.stages.experiment import Data, Experiment, Outcome
from baseline.stages.extract import export_features
from baseline.stages.process import Processed
from baseline.stages.system import System


def score(
    data: Data,
    system: System | None = None,
    *,
    which: str = "validation",
    output: str | Path | None = None,
    limit: int | None = None,
    subjects: int | None = None,
    results: str | Path = "results",
    features_file: str | Path | None = None,
    models_file: str | Path | None = None,
    probes_file: str | Path | None = None,
) -> Outcome:
    """Writes the recognition score file. The three `_file`s export the training features, templates and probes."""
    experiment = Experiment(data, system, True, limit, subjects, results)
    images, training = experiment.images(which), experiment.training()
    path = experiment.output("scores", images, output, "scores.txt")
    features_path = features_file and experiment.output("exported training features", training, features_file)
    models_path = models_file and experiment.output("exported templates", training, models_file)
    probes_path = probes_file and experiment.output("exported features", images, probes_file)
    templates, enrolment = enrolled(experiment, training)
    probes = experiment.process(images)
    write_recognition(path, images, probes, templates, experiment.system)
    if features_path:
        export_features(features_path, training, enrolment)
    if models_path:
        templates.save(models_path)
    if probes_path:
        export_features(probes_path, images, probes)
    return experiment.finish(output)


def write_recognition(path: Path, images: ImageSet, probes: Processed, templates: Templates, system: System) -> None:
    """A 2018 row holds the best few subjects; a 2024 row holds all."""
    scoring, known = system.config.scoring, templates.subjects >= 0

    def rows(faces: Faces) -> Scores:
        similarities = compare(faces, templates, system)
        if images.edition == 2018:
            pairs = shortlist(templates.subjects, similarities, scoring.max_scores)
        else:
            pairs = np.broadcast_to(templates.subjects[known], (len(faces), known.sum())), similarities[:, known]
        return Scores(faces.image, faces.boxes, faces.scores, *pairs)

    with progress(f"{images.name} scores", len(images), iterable=probes.faces(), delay=2) as faces:
        blocks = ((names, rows(block)) for names, block in in_blocks(images.files, faces))
        decimals = scoring.detection_decimals, scoring.recognition_decimals
        write_scores(path, blocks, images.edition, templates.subjects[known].tolist(), decimals)


def compare(faces: Faces, templates: Templates, system: System) -> np.ndarray:
    """Faces x templates: the cosine, or the user's similarity."""
    if faces.features is None or not len(faces):
        return np.zeros((0, len(templates.subjects)), np.float32)
    features = faces.features if templates.projection is None else templates.projection(faces.features)
    if system.similarity is None:
        if features.shape[1] != templates.vectors.shape[1]:
            raise BaselineError("the templates are not as long as the features, so they need their own --similarity")
        return unit_length(features) @ unit_length(templates.vectors).T
    with user_code(f"the similarity function {system.similarity.name}"):
        similarities = np.asarray(system.similarity.plugin(features, templates.vectors.copy()), float)
    if similarities.shape != (len(faces), len(templates.subjects)) or not np.isfinite(similarities).all():
        raise BaselineError(f"{system.similarity.name} must give finite numbers, probes x templates")
    return similarities


def shortlist(subjects: np.ndarray, similarities: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The best entries, down to -1, which stands for the better of unknown and background."""
    if others := int((subjects < 0).sum()):
        similarities = np.column_stack([similarities[:, :others].max(1), similarities[:, others:]])
        subjects = np.array([UNKNOWN, *subjects[others:]])
    ids, best = best_first(np.broadcast_to(subjects, similarities.shape), similarities, most)
    below = (ids == UNKNOWN).cumsum(1) > (ids == UNKNOWN)
    return np.where(below, NO_SUBJECT, ids), np.where(below, -np.inf, best)
