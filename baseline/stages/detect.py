"""Stage 1: find the faces."""

from pathlib import Path

from baseline.core.faces import in_blocks
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import Scores, write_scores
from baseline.imaging.drawing import draw_faces
from baseline.stages.experiment import Data, Experiment, Outcome
from baseline.stages.process import Processed
from baseline.stages.system import System


def detect(
    data: Data,
    system: System | None = None,
    *,
    which: str = "validation",
    output: str | Path | None = None,
    limit: int | None = None,
    display: bool = False,
    results: str | Path = "results",
) -> Outcome:
    """Writes the detection score file of one set, or of a plain folder. `display` adds pictures of the boxes."""
    experiment = Experiment(data, system, embed=False, limit=limit, results=results)
    images = experiment.images(which)
    path = experiment.output("detections", images, output, "detections.txt")
    found = experiment.process(images)
    write_detections(path, images, found, experiment.system)
    if display:
        folder = experiment.output("pictures", images, None, "pictures")
        for name, entry, faces in zip(images.files, found.entries, found.faces(), strict=True):
            if entry is not None and not experiment.forgotten.cover(images.directory / name):
                captions = [f"{score:.2f}" for score in faces.scores]
                draw_faces(images.directory / name, faces.boxes, captions, folder / f"{name}.jpg")
    return experiment.finish(output)


def write_detections(path: Path, images: ImageSet, found: Processed, system: System) -> None:
    blocks = ((names, Scores.of(faces)) for names, faces in in_blocks(images.files, found.faces()))
    write_scores(path, blocks, images.edition, decimals=(system.config.scoring.detection_decimals, None))
