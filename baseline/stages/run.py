"""All four stages, then the evaluation."""

import logging
from pathlib import Path

from baseline.core.errors import BaselineError
from baseline.evaluation.evaluate import match
from baseline.evaluation.plots import plot_curves
from baseline.formats.scores import read_scores
from baseline.report.page import Page
from baseline.stages.detect import write_detections
from baseline.stages.enroll import enrolled
from baseline.stages.experiment import Data, Experiment, Outcome
from baseline.stages.score import write_recognition
from baseline.stages.system import System

log = logging.getLogger(__name__)
BLUR_IMAGES = 64  # the report decodes these again, so they are few


def run(
    data: Data,
    system: System | None = None,
    *,
    which: str = "validation",
    output: str | Path | None = None,
    limit: int | None = None,
    subjects: int | None = None,
    results: str | Path = "results",
) -> Outcome:
    """Writes both score files and, if the set has labels, curves and report. `output` names the recognition file."""
    experiment = Experiment(data, system, True, limit, subjects, results)
    system, images, training = experiment.system, experiment.images(which), experiment.training()
    scores = experiment.output("scores", images, output, "scores.txt")
    detections = experiment.output("detections", images, None, "detections.txt")
    templates, _ = enrolled(experiment, training)
    probes = experiment.process(images)
    write_detections(detections, images, probes, system)
    write_recognition(scores, images, probes, templates, system)
    if images.labels is not None:
        page = Page(images, training)
        # From the files as written, so that the numbers are those that `baseline evaluate` gives.
        for kind, path, plot, label in (
            ("detection", detections, "FROC", system.found_detector.name),
            ("recognition", scores, "DIR", system.found_extractor.name),
        ):
            try:
                curve = page.add(match(kind, images, read_scores(path, images.edition)), label)
            except BaselineError as error:
                log.warning("There is no %s curve: %s", kind, error)
                continue
            experiment.outcome.curves[kind] = curve
            plot_curves([curve], experiment.output(plot, images, None, f"{plot}.pdf"))
        if page.views:
            page.write(experiment.output("report", images, None, "report.html"), BLUR_IMAGES)
    return experiment.finish(output)
