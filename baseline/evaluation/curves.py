"""Exact curves of correct against false events, and their operating points."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from baseline.core.editions import EDITIONS, Edition
from baseline.evaluation.bootstrap import CONFIDENCE, Interval, Resamples

ANY_NUMBER, RANKING_SUM = "any number", "ranking sum"


class Point(NamedTuple):
    """The best that a curve does with at most `allowed` false events, or what it does at a given threshold."""

    name: str
    allowed: int | None
    correct: int
    false: int
    rate: float
    threshold: float | None  # None where nothing is correct
    interval: Interval | None = None  # of the rate
    false_interval: Interval | None = None  # at a given threshold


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
    given: Mapping[str, float] = field(default_factory=dict)  # thresholds chosen elsewhere, by name
    counted: str = ""  # names the images and faces; curves that share it can be paired
    resamples: Resamples | None = None  # a column for each of `points`

    @property
    def rules(self) -> Edition:
        return EDITIONS[self.edition]

    @property
    def title(self) -> str:
        return self.rules.titles[self.kind] + (f" at rank {self.rank}" if self.kind == "recognition" else "")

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

    def above(self, threshold: float, name: str = "") -> Point:
        """The events scored at or above a threshold."""
        within = np.searchsorted(-self.thresholds, -threshold, "right")
        correct, false = (int(counts[within - 1]) if within else 0 for counts in (self.correct, self.false))
        return Point(name, None, correct, false, correct / self.total, threshold if math.isfinite(threshold) else None)

    def limits(self) -> dict[str, float]:
        """The false events that each operating point allows."""
        counts, rates = self.rules.false_counts, self.rules.false_rates
        return {f"{count:,}": count for count in counts} | {f"{rate:g} per image": rate * self.images for rate in rates}

    def points(self) -> list[Point]:
        """The operating points, the curve's end and the given thresholds, with intervals if it was resampled."""
        points = [self.at(allowed, name) for name, allowed in self.limits().items()]
        points += [self.above(-math.inf, ANY_NUMBER), *(self.above(value, name) for name, value in self.given.items())]
        if self.resamples is None:
            return points
        return [
            point._replace(
                interval=self.resamples.rate_interval(column, point.correct, self.total),
                false_interval=self.resamples.false_interval(column, point.false),
            )
            for column, point in enumerate(points)
        ]

    def operating_points(self) -> list[Point]:
        return self.points()[: len(self.limits())]

    def given_points(self) -> list[Point]:
        return self.points()[len(self.limits()) + 1 :]

    def end(self) -> Point:
        return self.points()[len(self.limits())]

    def ranking_sum(self) -> float:
        """What the 2024 challenge ranks entries by."""
        return sum(point.rate for point in self.operating_points())

    def ranking_interval(self) -> Interval | None:
        if self.resamples is None:
            return None
        return self.resamples.interval(self.resamples.rates[:, : len(self.limits())].sum(1), self.ranking_sum())

    def outline(self, steps: int) -> np.ndarray:
        """The places of at most about 3 x `steps` points that trace the curve. The operating points are among them."""
        count = len(self.thresholds)
        if count <= 3 * steps:
            return np.arange(count)
        by_false = np.searchsorted(self.false, np.geomspace(1, self.false[-1] + 1, steps) - 1, "right") - 1
        by_correct = np.searchsorted(self.correct, np.linspace(0, self.correct[-1], steps))
        by_score = np.searchsorted(-self.thresholds, -np.linspace(self.thresholds[0], self.thresholds[-1], steps))
        named = np.searchsorted(self.correct, [self.at(allowed).correct for allowed in self.limits().values()])
        return np.unique(np.concatenate([by_false, by_correct, by_score, named]).clip(0, count - 1))

    def as_json(self) -> dict[str, Any]:
        end, drawn = self.end(), self.resamples
        ranking = {"ranking_sum": self.ranking_sum(), "ranking_interval": self.ranking_interval()}
        return {
            "label": self.label,
            "kind": self.kind,
            "edition": self.edition,
            "rank": self.rank,
            "images": self.images,
            "total": self.total,
            "correct": end.correct,
            "false": end.false,
            "interval": end.interval,
            "operating_points": [point._asdict() for point in self.operating_points()],
            "given_thresholds": [point._asdict() for point in self.given_points()],
            **(ranking if self.rules.has_ranking_sum else {}),
            "bootstrap": drawn and {"resamples": len(drawn.rates), "seed": drawn.seed, "confidence": CONFIDENCE},
            "curve": {
                "threshold": self.thresholds.tolist(),
                "false": self.false.tolist(),
                "correct": self.correct.tolist(),
            },
        }
