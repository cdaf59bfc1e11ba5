"""One curve as the page needs it. All is counted here, at a bounded number of stops; the page only looks it up."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from baseline.evaluation.curves import Curve
from baseline.evaluation.evaluate import Matched
from baseline.formats.protocol import ImageSet
from baseline.report.galleries import Galleries
from baseline.report.mistakes import Mistakes, confusions, face_scores, false_events, missed
from baseline.report.pictures import Pictures

STEPS = 500  # so the slider has at most about 1,500 stops
SIZE_GROUPS, BLUR_GROUPS, MOST_CONFUSED = 5, 3, 10


class View:
    """The slider's first stop accepts nothing and its last everything; those between are points of the curve."""

    def __init__(self, matched: Matched, curve: Curve, training: ImageSet | None, pictures: Pictures | None) -> None:
        """Without `pictures` there are no galleries."""
        self.curve, self._places = curve, curve.outline(STEPS)
        self._thresholds = np.array([np.inf, *curve.thresholds[self._places], -np.inf])
        self._faces, self._scores = matched.images.labelled()[matched.events.counted], face_scores(matched)
        errors = {"false": false_events(matched), "missed": missed(matched)}
        self._confused, self._names = None, matched.images.names
        if matched.kind == "recognition":
            errors["confused"] = wrong = confusions(matched)
            self._confused = {
                "count": self._accepted(wrong.scores),
                "pairs": self._most_frequent(wrong, np.column_stack([wrong.truth, wrong.named])),
                "named": self._most_frequent(errors["false"], errors["false"].named[:, None]),
            }
        self._galleries = None
        if pictures:
            galleries = Galleries(matched, training, pictures, self._stop_of)
            self._galleries = {name: galleries.tiles(found, name == "missed") for name, found in errors.items()}

    def as_json(self, sharpness: Mapping[int, float]) -> dict[str, Any]:
        curve, end = self.curve, self.curve.end()
        points = [np.inf if point.threshold is None else point.threshold for point in curve.operating_points()]
        stops = dict(zip(curve.limits(), self._stop_of(np.array(points)).tolist(), strict=True))
        sizes = np.sqrt(self._faces.boxes[:, 2:].prod(1)).round()
        measured = np.array([sharpness.get(line, np.nan) for line in self._faces.lines.tolist()])
        return {
            "label": curve.label,
            "images": curve.images,
            "total": curve.total,
            "counted": curve.counted,
            "thresholds": [None, *map(repr, self._thresholds[1:-1].tolist()), None],
            "false": [0, *curve.false[self._places].tolist(), end.false],
            "correct": [0, *curve.correct[self._places].tolist(), end.correct],
            "points": stops | {end.name: len(self._thresholds) - 1},
            "size": self._groups(sizes, SIZE_GROUPS),
            "blur": self._groups(measured, BLUR_GROUPS),
            "confused": self._confused,
            "galleries": self._galleries,
        }

    def _stop_of(self, scores: np.ndarray) -> np.ndarray:
        """The first stop that accepts each score. Minus infinity is accepted at none."""
        return np.searchsorted(-self._thresholds, -scores) + (scores == -np.inf)

    def _accepted(self, scores: np.ndarray) -> list[int]:
        """How many of the scores each stop accepts."""
        return np.bincount(self._stop_of(scores), minlength=len(self._thresholds) + 1)[:-1].cumsum().tolist()

    def _groups(self, values: np.ndarray, count: int) -> list[dict[str, Any]]:
        """The faces that have a value, in groups of about equal number by rising value."""
        values, scores = values[np.isfinite(values)], self._scores[np.isfinite(values)]
        if not len(values):
            return []
        group = np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
        return [
            {
                "low": float(values[members].min()),
                "high": float(values[members].max()),
                "total": int(members.sum()),
                "correct": self._accepted(scores[members]),
            }
            for members in (group == number for number in np.unique(group))
        ]

    def _most_frequent(self, mistakes: Mistakes, subjects: np.ndarray) -> list[dict[str, Any]]:
        keys, counts = np.unique(subjects, axis=0, return_counts=True)
        names = {subject: self._names.get(subject, str(subject)) for subject in np.unique(keys).tolist()}
        return [
            {
                "subjects": [names[one] for one in key],
                "count": self._accepted(mistakes.scores[(subjects == key).all(1)]),
            }
            for key in keys[np.argsort(-counts, kind="stable")[:MOST_CONFUSED]]
        ]
