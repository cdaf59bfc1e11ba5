"""Stage 4: compare each face with the templates."""

import numpy as np

from baseline.core.experiment import Experiment
from baseline.core.faces import Faces, in_blocks
from baseline.core.progress import progress
from baseline.execution.executor import Executor
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import Scores, write_scores
from baseline.scoring.matcher import shortlist
from baseline.scoring.templates import Templates
from baseline.stages.engine import engine_of
from baseline.stages.enroll import enroll
from baseline.stages.extract import extract
from baseline.stages.process import Processed
from baseline.stages.results import Results
from baseline.store.work import Work


def score(
    probes: ImageSet,
    gallery: ImageSet | Templates,
    experiment: Experiment,
    work: Work,
    executor: Executor,
    results: Results,
) -> Processed:
    """Writes the recognition score file of any probes against any gallery, which may be fitted already."""
    templates = gallery if isinstance(gallery, Templates) else enroll(gallery, experiment, work, executor, results)
    results.outcome.missing_subjects = templates.missing.tolist()
    found = extract(probes, experiment, work, executor, results)
    scorer, scoring = engine_of(experiment, executor).scorer, experiment.config.scoring
    known = templates.subjects[templates.subjects >= 0]

    def rows(faces: Faces) -> Scores:
        subjects, similarities = scorer(templates.fitted, faces)
        if probes.rules.scores_everyone:
            pairs = np.broadcast_to(known, (len(faces), len(known))), similarities[:, subjects >= 0]
        else:
            pairs = shortlist(subjects, similarities, scoring.max_scores)
        return Scores(faces.image, faces.boxes, faces.scores, *pairs)

    coverage = results.coverage(probes, None if isinstance(gallery, Templates) else gallery)
    with (
        results.output("scores", probes, coverage) as path,
        progress(f"{probes.name} scores", len(probes), iterable=found.faces(), delay=2) as faces,
    ):
        blocks = ((names, rows(block)) for names, block in in_blocks(probes.files, faces))
        decimals = scoring.detection_decimals, scoring.recognition_decimals
        write_scores(path, blocks, probes.edition, known.tolist(), decimals, coverage)
    return found
