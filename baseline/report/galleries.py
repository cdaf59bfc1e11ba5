"""The few errors that a page shows, each with what a reader needs to judge it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from baseline.core.boxes import intersection, iou
from baseline.core.faces import UNKNOWN, label_boxes
from baseline.evaluation.evaluate import Matched
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import NO_SUBJECT
from baseline.report.mistakes import Mistakes
from baseline.report.pictures import PORTRAIT, SCENE, Pictures

WORST, SPREAD = 12, 6  # tiles per gallery: the worst errors, and some that come and go along the slider
MOST_NEARBY = 12  # labels, and detections, drawn around an error


@dataclass(frozen=True)
class Galleries:
    matched: Matched
    training: ImageSet | None
    pictures: Pictures
    stop_of: Callable[[np.ndarray], np.ndarray]

    def tiles(self, mistakes: Mistakes, missing: bool) -> list[dict[str, Any]]:
        """`missing` faces are errors before their stop on the slider; all others are errors from that stop on."""
        start, last = max(WORST, np.isinf(mistakes.scores).sum()), len(mistakes) - 1
        # False events are spread like the curve's log axis.
        spread = (np.linspace if missing else np.geomspace)(start, max(start, last), SPREAD).round()
        shown = mistakes[np.intersect1d([*range(WORST), *spread], np.arange(len(mistakes))).astype(int)]
        identifies = self.matched.kind == "recognition"
        return [
            {
                **self._scene(shown.image[at], shown.boxes[at]),
                "stop": int(self.stop_of(shown.scores[at])),
                "score": float(shown.scores[at]) if np.isfinite(shown.scores[at]) else None,
                "truth": self._who(truth),
                "detected": bool(shown.detected[at]),
                "searched": self.matched.images.files[shown.image[at]] not in self.matched.lacks.unsearched,
                "named": None if named == NO_SUBJECT else self._who(named),
                "namedFace": self._portrait(named),
                "trueFace": self._portrait(truth) if identifies else None,
            }
            for at, (truth, named) in enumerate(zip(shown.truth.tolist(), shown.named.tolist(), strict=True))
        ]

    def _who(self, subject: int) -> str:
        nobody = {NO_SUBJECT: "no labelled face", UNKNOWN: "unknown face"}
        return nobody.get(subject) or self.matched.images.name_of(subject)

    def _picture(self, images: ImageSet, image: int, box: np.ndarray, kind: tuple[int, float]) -> dict[str, Any]:
        number, window = self.pictures.want(images.directory / images.files[image], box, *kind)
        return {"picture": number, "file": images.files[image], "box": _listed(box), "window": _listed(window)}

    def _scene(self, image: int, box: np.ndarray) -> dict[str, Any]:
        """The error's surroundings, with the labels and the system's boxes in them."""
        images, rows = self.matched.images, self.matched.rows
        scene = self._picture(images, image, box, SCENE)
        window = np.array(scene["window"])
        labels, rows = images.labelled()[images.labelled().image == image], rows[rows.image == image]
        labels, rows = labels[_nearby(labels.boxes, box, window)], rows[_nearby(rows.boxes, box, window)]
        return scene | {
            "labels": [
                {"box": _listed(place), "who": self._who(subject), "counts": not excluded}
                for place, subject, excluded in zip(
                    labels.boxes, labels.subjects.tolist(), labels.excluded, strict=True
                )
            ],
            "detections": [
                {"box": _listed(place), "score": score}
                for place, score in zip(rows.boxes, rows.scores.tolist(), strict=True)
            ],
        }

    def _portrait(self, subject: int) -> dict[str, Any] | None:
        """The subject's largest enrolled face."""
        if self.training is None or subject < 0:
            return None
        if not len(faces := self.training.labelled()[self.training.labelled().subjects == subject]):
            return None
        boxes = label_boxes(faces)
        largest = boxes[:, 2:].prod(1).argmax()
        return self._picture(self.training, faces.image[largest], boxes[largest], PORTRAIT)


def _nearby(boxes: np.ndarray, box: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The places of the boxes that reach into the window, those that overlap `box` most first."""
    inside = np.flatnonzero(intersection(boxes, window) > 0)
    return inside[np.argsort(-iou(boxes[inside], box), kind="stable")][:MOST_NEARBY]


def _listed(box: np.ndarray) -> list[float]:
    return box.round(1).tolist()
