"""The record of a measure that counts no false events, such as average precision."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from baseline.evaluation.bootstrap import Resamples, draw
from baseline.evaluation.lacks import Lacks
from baseline.evaluation.points import Point


@dataclass(frozen=True, repr=False)
class Measure:
    """A line of `y` against `x`, and the values that sum it up."""

    label: str
    kind: str
    title: str
    axes: tuple[str, str]
    x: np.ndarray
    y: np.ndarray
    values: list[Point]  # `allowed` is the x of one that lies on the line
    images: int
    total: int
    counted: str  # as in Curve
    notes: list[str] = field(default_factory=list)
    resamples: Resamples | None = None  # a column for each of `values`
    typeset: bool = False
    lacks: Lacks = field(default_factory=Lacks)

    def __repr__(self) -> str:
        return f"<Measure {self.label}: {', '.join(f'{point.name} {point.rate:.4f}' for point in self.values)}>"

    def points(self) -> list[Point]:
        if (drawn := self.resamples) is None:
            return self.values
        if self.kind == "recognition":
            intervals = [drawn.rate_interval(at, point.correct, self.total) for at, point in enumerate(self.values)]
        else:
            intervals = [drawn.interval(drawn.rates[:, at], point.rate) for at, point in enumerate(self.values)]
        return [point._replace(interval=interval) for point, interval in zip(self.values, intervals, strict=True)]

    def band(self) -> np.ndarray:
        """Rows of an x and the ends of the interval there."""
        placed = [point for point in self.points() if point.allowed is not None]
        return np.reshape([(point.allowed, *point.interval) for point in placed if point.interval], (-1, 3))

    def resampled(self, rates: Callable[[np.ndarray], Any], units: int, resamples: int, seed: int) -> Self:
        """`rates` gives the values for a weight per unit."""
        if not resamples:
            return self
        rng = np.random.default_rng(seed)
        drawn = np.array([rates(draw(rng, units)) for _ in range(resamples)]).reshape(resamples, -1)
        return replace(self, resamples=Resamples(drawn, np.full_like(drawn, np.nan), units, seed))

    def as_json(self) -> dict[str, Any]:
        return {
            **{key: getattr(self, key) for key in ("label", "kind", "images", "total", "notes")},
            **self.lacks.as_json(),
            "values": [{"name": point.name, "rate": point.rate, "interval": point.interval} for point in self.points()],
            "bootstrap": self.resamples and self.resamples.as_json(),
            "curve": {self.axes[0].lower(): self.x.tolist(), self.axes[1].lower(): self.y.tolist()},
        }
