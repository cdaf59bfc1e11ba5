"""Paired differences between two systems on one set."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from baseline.evaluation.bootstrap import Interval
from baseline.evaluation.curves import RANKING_SUM, Curve
from baseline.evaluation.measures import Measure

Rated = Curve | Measure
Curves = Rated | Iterable[Rated] | Mapping[str, Rated]


def as_list(curves: Curves) -> list[Rated]:
    """From one curve, several, or the `curves` of an outcome."""
    if isinstance(curves, Rated):
        return [curves]
    return list(curves.values() if isinstance(curves, Mapping) else curves)


class Gap(NamedTuple):
    name: str
    difference: float
    interval: Interval | None

    @property
    def significant(self) -> bool | None:
        """At the 5 % level, for this point alone. None without an interval."""
        return None if self.interval is None else not self.interval[0] <= 0 <= self.interval[1]


def differences(curve: Rated, reference: Rated) -> list[Gap]:
    """`curve` less `reference` at each of their points. Empty unless both count the same images and faces."""
    own, others = curve.points(), reference.points()
    if curve.counted != reference.counted or [point.name for point in own] != [point.name for point in others]:
        return []
    ours, theirs, points = curve.resamples, reference.resamples, list(zip(own, others, strict=True))
    gaps = np.array([point.rate - other.rate for point, other in points])
    columns = {point.name: [at] for at, (point, _) in enumerate(points)}
    if isinstance(curve, Curve) and curve.has_ranking_sum:
        columns[RANKING_SUM] = list(range(len(curve.limits())))

    def gap(name: str, at: list[int]) -> Gap:
        value = float(gaps[at].sum())
        if not (ours and theirs and (ours.seed, len(ours.rates)) == (theirs.seed, len(theirs.rates))):
            return Gap(name, value, None)
        return Gap(name, value, ours.interval((ours.rates[:, at] - theirs.rates[:, at]).sum(1), value))

    return [gap(name, at) for name, at in columns.items()]
