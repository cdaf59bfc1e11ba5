"""Stage 1: find the faces."""

from baseline.core.experiment import Experiment
from baseline.execution.executor import Executor
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import Scores, write_scores
from baseline.imaging.drawing import draw_faces, picture_name
from baseline.stages.process import process
from baseline.stages.results import Results
from baseline.store.processed import Processed
from baseline.store.work import Work


def detect(images: ImageSet, experiment: Experiment, work: Work, executor: Executor, results: Results) -> Processed:
    found = process(images, experiment, work, executor)
    results.outcome.failures |= found.failures
    write_detections(images, found, experiment, results)
    return found


def write_detections(images: ImageSet, found: Processed, experiment: Experiment, results: Results) -> None:
    blocks = ((images.files[block], Scores.of(faces)) for block, faces in found.in_blocks(features=False))
    coverage, decimals = results.coverage(images), (experiment.config.scoring.detection_decimals, None)
    with results.output("detections", images, coverage) as path:
        write_scores(path, blocks, images.edition, None, decimals, coverage)


def draw_detections(images: ImageSet, found: Processed, results: Results) -> None:
    """A frame that shows a forgotten face gets no picture."""
    names = set(images.files)
    with results.output("pictures", images) as folder:
        for name, entry, cover, faces in zip(images.files, found.entries, found.covers, found.faces(), strict=True):
            if entry and not cover:
                captions = [f"{score:.2f}" for score in faces.scores]
                draw_faces(
                    images.directory / name,
                    faces.boxes,
                    captions,
                    folder / picture_name(name, names),
                    scores=faces.scores,
                )
