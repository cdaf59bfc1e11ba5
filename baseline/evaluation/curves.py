"""Exact curves of correct against false events, and their operating points."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from baseline.core.editions import EDITIONS, Edition
from baseline.evaluation.bootstrap import FEWEST, Interval, Resamples, Sample, resample
from baseline.evaluation.lacks import Lacks
from baseline.evaluation.points import FPIRS, Chosen, Point, count_limits, share_limits

ANY_NUMBER, RANKING_SUM = "any number", "ranking sum"
BAND_STEPS = 60


def count_events(scores: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score, falling, with the counts of false and of correct events at or above it."""
    order = np.argsort(-scores)
    last = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits = np.cumsum(correct[order])[last]
    return scores[order][last], last + 1 - hits, hits


@dataclass(frozen=True, repr=False)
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
    resamples: Resamples | None = None  # a column for each of `points`, and then one for each step of the band
    chosen: Chosen = ()  # operating points in place of the edition's
    strangers: int = 0  # if not 0, only false events on unknown faces count, as a share of this many
    typeset: bool = False  # the user gave the label, so it may hold a formula
    lacks: Lacks = field(default_factory=Lacks)

    def __repr__(self) -> str:
        end = self.above(-math.inf)
        return f"<Curve {self.label}: {self.title}, {end.correct} of {self.total} correct with {end.false} false>"

    @property
    def rules(self) -> Edition:
        return EDITIONS[self.edition]

    @property
    def title(self) -> str:
        name = "Open-set identification" if self.strangers else self.rules.titles[self.kind]
        return f"{name} at rank {self.rank}" if self.kind == "recognition" else name

    @property
    def has_ranking_sum(self) -> bool:
        """It is a sum over the edition's own points."""
        return self.rules.has_ranking_sum and not self.chosen and not self.strangers

    @property
    def false_axis(self) -> tuple[str, int]:
        """The name of the x axis, and what it divides the false events by."""
        if self.strangers:
            return "False positive identification rate", self.strangers
        name = self.false_events.capitalize()
        return (f"{name} per image", self.images) if self.rules.per_image else (name, 1)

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
        if self.strangers:
            return share_limits(self.chosen or FPIRS, self.strangers)
        usual: Chosen = [*self.rules.false_counts, *(f"{rate}/image" for rate in self.rules.false_rates)]
        return count_limits(self.chosen or usual, self.images)

    def resampled(self, sample: Sample, resamples: int, seed: int) -> Self:
        """The same curve with intervals."""
        limits = [self.at(limit).allowed for limit in self.limits().values()]
        allowed, thresholds = np.array([*limits, *self._band_steps()]), np.array([-np.inf, *self.given.values()])
        drawn = resample(sample, allowed, thresholds, resamples, seed)
        order = np.r_[: len(limits), len(allowed) : len(allowed) + len(thresholds), len(limits) : len(allowed)]
        units = min(self.images, int(np.count_nonzero(sample.faces)))
        return replace(self, resamples=Resamples(drawn[0][:, order], drawn[1][:, order], units, seed))

    def band(self) -> np.ndarray:
        """Rows of a number of false events and the ends of the rate's interval there. Empty without intervals."""
        rows = []
        for column, allowed in enumerate(self._band_steps(), len(self.limits()) + 1 + len(self.given)):
            if self.resamples and (ends := self.resamples.rate_interval(column, self.at(allowed).correct, self.total)):
                rows.append((allowed, *ends))
        return np.reshape(rows, (-1, 3))

    def _band_steps(self) -> list[int]:
        most = self.false.max(initial=0)
        return np.unique(np.geomspace(FEWEST, most, BAND_STEPS).round().astype(int)).tolist() if most > FEWEST else []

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
        end = self.end()
        ranking = {"ranking_sum": self.ranking_sum(), "ranking_interval": self.ranking_interval()}
        return {
            "label": self.label,
            "kind": self.kind,
            "edition": self.edition,
            "rank": self.rank,
            "images": self.images,
            **self.lacks.as_json(),
            "total": self.total,
            "correct": end.correct,
            "false": end.false,
            "interval": end.interval,
            "operating_points": [point._asdict() for point in self.operating_points()],
            "given_thresholds": [point._asdict() for point in self.given_points()],
            **(ranking if self.has_ranking_sum else {}),
            **({"unknown_faces": self.strangers} if self.strangers else {}),
            "bootstrap": self.resamples and self.resamples.as_json(),
            "curve": {
                "threshold": self.thresholds.tolist(),
                "false": self.false.tolist(),
                "correct": self.correct.tolist(),
            },
        }
