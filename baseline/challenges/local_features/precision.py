"""Average precision as the VOC development kit defines it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from baseline.challenges.local_features.voc import ImageSet

MEASURES = {"ap_11point": "11-point", "ap_all_points": "all-point"}


@dataclass(frozen=True)
class Ranking:
    """One class's precision at each of its positives, from the best score down."""

    precision: np.ndarray
    unscored: int = 0

    @property
    def recall(self) -> np.ndarray:
        return np.arange(1, len(self.precision) + 1) / len(self.precision)

    @property
    def envelope(self) -> np.ndarray:
        """The highest precision at each recall or beyond."""
        return np.maximum.accumulate(self.precision[::-1])[::-1]

    @property
    def ap_11point(self) -> float:
        return float(self.envelope[np.searchsorted(self.recall, np.arange(11) / 10)].mean())

    @property
    def ap_all_points(self) -> float:
        return float(self.envelope.mean())


def rank(scores: np.ndarray, labels: np.ndarray) -> Ranking:
    """Ties keep their order, so the core's curves, which take tied events together, would give other values."""
    ranked = labels[np.argsort(-scores, kind="stable")]
    places = np.flatnonzero(ranked[ranked != 0] == 1) + 1
    return Ranking(np.arange(1, len(places) + 1) / places, int(np.isinf(scores).sum()))


@dataclass(frozen=True)
class Rating:
    """One set of scores. `classes` has every class with positives; None stands for one that was not scored."""

    label: str
    classes: dict[str, Ranking | None]
    without_positives: list[str]
    scores: Mapping[str, np.ndarray]
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, label: str, scores: Mapping[str, np.ndarray], test: ImageSet, **settings: Any) -> "Rating":
        classes = {
            name: rank(scores[name][order], test.labels[name][order]) if name in scores else None
            for name, order in test.orders.items()
            if (test.labels[name] == 1).any()
        }
        return cls(label, classes, [name for name in test.labels if name not in classes], scores, settings)

    def ap(self, name: str, measure: str = "ap_11point") -> float | None:
        return getattr(self.classes.get(name), measure, None)

    def mean(self, measure: str = "ap_11point") -> float | None:
        """None unless every class with positives was scored: a mean over some classes is not the mAP."""
        values = [value for name in self.classes if (value := self.ap(name, measure)) is not None]
        return sum(values) / len(values) if len(values) == len(self.classes) else None

    def as_json(self) -> dict[str, Any]:
        scored = {name: ranking for name, ranking in self.classes.items() if ranking}
        return {
            "label": self.label,
            **{name: {key: self.ap(name, key) for key in MEASURES} for name in [*scored, *self.without_positives]},
            "mean": {key: self.mean(key) for key in MEASURES},
            "settings": self.settings,
            "unscored": {name: ranking.unscored for name, ranking in scored.items()},
            "curves": {
                name: {"recall": ranking.recall.tolist(), "precision": ranking.precision.tolist()}
                for name, ranking in scored.items()
            },
        }
