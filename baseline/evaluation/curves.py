"""Exact curves of correct against false events, and their operating points."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

TITLES = {
    ("detection", 2018): "FROC",
    ("recognition", 2018): "DIR",
    ("detection", 2024): "F-ROC",
    ("recognition", 2024): "O-ROC",
}


class Point(NamedTuple):
    """The best that a curve does with at most `allowed` false events. With nothing correct, it has no threshold."""

    name: str
    allowed: int
    correct: int
    false: int
    rate: float
    threshold: float | None


def count_events(scores: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score, falling, with the counts of false and of correct events at or above it."""
    order = np.argsort(-scores)
    last = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.cumsum(correct[order])[last]
    return scores[order][last], last + 1 - hits, hits


@dataclass(frozen=True)
class Curve:
    label: str
    kind: str  # "detection" or "recognition"
    edition: int
    images: int
    total: int  # the faces that could be correct
    thresholds: np.ndarray
    false: np.ndarray
    correct: np.ndarray
    rank: int = 1

    @property
    def title(self) -> str:
        return TITLES[self.kind, self.edition] + (f" at rank {self.rank}" if self.kind == "recognition" else "")

    @property
    def false_events(self) -> str:
        return "false alarms" if self.kind == "detection" else "false identifications"

    def at(self, allowed: float, name: str = "") -> Point:
        """Not interpolated. The threshold is the strictest that reaches the rate."""
        most = math.floor(allowed + 1e-9)
        within = np.searchsorted(self.false, most, "right")
        correct = int(self.correct[within - 1]) if within else 0
        if not correct:
            return Point(name, most, 0, 0, 0.0, None)
        at = np.searchsorted(self.correct, correct)
        return Point(name, most, correct, int(self.false[at]), correct / self.total, float(self.thresholds[at]))

    def operating_points(self) -> list[Point]:
        counts, rates = ((), (0.001, 0.01, 0.1, 1)) if self.edition == 2024 else ((10, 100, 1000, 10000), (0.1, 1))
        points = [self.at(count, f"{count:,}") for count in counts]
        return points + [self.at(rate * self.images, f"{rate:g} per image") for rate in rates]

    def ranking_sum(self) -> float:
        """What the 2024 challenge ranks entries by."""
        return sum(point.rate for point in self.operating_points())

    def as_json(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "images": self.images,
            "total": self.total,
            "correct": int(self.correct.max(initial=0)),
            "false": int(self.false.max(initial=0)),
            "operating_points": [point._asdict() for point in self.operating_points()],
            **({"ranking_sum": self.ranking_sum()} if self.edition == 2024 else {}),
            "curve": {
                "threshold": self.thresholds.tolist(),
                "false": self.false.tolist(),
                "correct": self.correct.tolist(),
            },
        }
