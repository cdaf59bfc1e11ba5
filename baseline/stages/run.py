"""All four stages, then the evaluation."""

import logging

from baseline.core.errors import BaselineError
from baseline.core.experiment import Experiment
from baseline.core.files import is_stream
from baseline.evaluation.evaluate import match
from baseline.evaluation.plots import plot_curves
from baseline.execution.executor import Executor
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import read_scores
from baseline.models.plugins import name_of
from baseline.report.page import Page
from baseline.scoring.templates import Templates
from baseline.stages.detect import write_detections
from baseline.stages.results import Results
from baseline.stages.score import score
from baseline.store.work import Work

log = logging.getLogger(__name__)
BLUR_IMAGES = 64  # the report decodes these again, so they are few
# Each curve, with the kinds of its score file and its plot, and the part that it is named after.
CURVES = (("detection", "detections", "FROC", "detector"), ("recognition", "scores", "DIR", "extractor"))


def run(
    probes: ImageSet,
    gallery: ImageSet | Templates,
    experiment: Experiment,
    work: Work,
    executor: Executor,
    results: Results,
) -> None:
    """Writes both score files and, if the probes have labels, the curves and the report."""
    if probes.labels is not None and any(map(is_stream, results.named.values())):
        raise BaselineError("`run` reads its score file again to rate it; name a file, or use `baseline score`")
    found = score(probes, gallery, experiment, work, executor, results)
    write_detections(probes, found, experiment, results)
    if probes.labels is not None:
        enrolled = gallery.images if isinstance(gallery, Templates) else gallery
        _evaluate(Page(probes, enrolled, forgotten=work.forgotten_of(probes, enrolled)), probes, experiment, results)


def _evaluate(page: Page, probes: ImageSet, experiment: Experiment, results: Results) -> None:
    """From the files as written, so that the numbers are those that `baseline evaluate` gives."""
    results.discard(probes, "FROC", "DIR", "report")
    for kind, file, plot, part in CURVES[1:] if probes.main_faces_only else CURVES:
        try:
            matched = match(kind, probes, read_scores(results.outcome.files[file], probes.edition), as_whole=True)
        except BaselineError as error:
            log.warning("There is no %s curve: %s", kind, error)
            continue
        curve = results.outcome.curves[kind] = page.add(matched, name_of(experiment.option(part)))
        with results.output(plot, probes) as path:
            plot_curves([curve], path)
    if page.views:
        with results.output("report", probes) as path:
            page.write(path, BLUR_IMAGES)
