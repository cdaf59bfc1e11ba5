"""Stage 4: compare each face with the templates."""

from baseline.core.experiment import Experiment
from baseline.execution.executor import Executor
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import Layout
from baseline.scoring.templates import Templates
from baseline.stages.enroll import enroll
from baseline.stages.extract import extract
from baseline.stages.lines import score_lines
from baseline.stages.results import Results
from baseline.store.processed import Processed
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
    known, scoring = templates.subjects[templates.subjects >= 0], experiment.config.scoring
    layout = Layout(probes.edition, known.tolist(), (scoring.detection_decimals, scoring.recognition_decimals))
    coverage = results.coverage(probes, None if isinstance(gallery, Templates) else gallery)
    with results.output("scores", probes, coverage) as path:
        layout.write(path, score_lines(probes, found, templates.fitted, layout, experiment, executor), coverage)
    return found
