"""The few errors that a page shows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from baseline.core.faces import UNKNOWN, label_boxes
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import NO_SUBJECT
from baseline.report.mistakes import Mistakes
from baseline.report.pictures import Pictures

WORST, SPREAD = 12, 6  # tiles per gallery: the worst errors, and some that come and go along the slider


def tiles(
    mistakes: Mistakes,
    missing: bool,
    images: ImageSet,
    training: ImageSet | None,
    pictures: Pictures,
    stop_of: Callable[[np.ndarray], np.ndarray],
) -> list[dict[str, Any]]:
    """`missing` faces are errors before their stop on the slider; all others are errors from that stop on."""
    start, last = max(WORST, np.isinf(mistakes.scores).sum()), len(mistakes) - 1
    # False events are spread like the curve's log axis.
    spread = (np.linspace if missing else np.geomspace)(start, max(start, last), SPREAD).round()
    shown = mistakes[np.intersect1d([*range(WORST), *spread], np.arange(len(mistakes))).astype(int)]
    return [
        {
            "picture": pictures.want(images.directory / images.files[shown.image[at]], shown.boxes[at]),
            "file": images.files[shown.image[at]],
            "box": shown.boxes[at].round().tolist(),
            "stop": int(stop),
            "score": float(shown.scores[at]) if np.isfinite(shown.scores[at]) else None,
            "truth": {NO_SUBJECT: "no labelled face", UNKNOWN: "unknown face"}.get(truth, f"subject {truth}"),
            "detected": bool(shown.detected[at]),
            "named": None if named == NO_SUBJECT else f"subject {named}",
            "portrait": None if named == NO_SUBJECT else _portrait(training, named, pictures),
        }
        for at, (stop, truth, named) in enumerate(
            zip(stop_of(shown.scores), shown.truth.tolist(), shown.named.tolist(), strict=True)
        )
    ]


def _portrait(training: ImageSet | None, subject: int, pictures: Pictures) -> int | None:
    """The subject's largest enrolled face."""
    if training is None or not len(faces := training.labelled()[training.labelled().subjects == subject]):
        return None
    boxes = label_boxes(faces)
    largest = boxes[:, 2:].prod(1).argmax()
    return pictures.want(training.directory / training.files[faces.image[largest]], boxes[largest])
