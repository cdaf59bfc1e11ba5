"""Paired differences between two systems on one set."""

from typing import NamedTuple

import numpy as np

from baseline.evaluation.bootstrap import Interval
from baseline.evaluation.curves import RANKING_SUM, Curve


class Gap(NamedTuple):
    name: str
    difference: float
    interval: Interval | None


def differences(curve: Curve, reference: Curve) -> list[Gap]:
    """`curve` less `reference` at each of their points. Empty unless both count the same images and faces."""
    if curve.counted != reference.counted or list(curve.given) != list(reference.given):
        return []
    ours, theirs = curve.resamples, reference.resamples
    points = list(zip(curve.points(), reference.points(), strict=True))
    gaps = np.array([point.rate - other.rate for point, other in points])
    columns = {point.name: [at] for at, (point, _) in enumerate(points)}
    if curve.rules.has_ranking_sum:
        columns[RANKING_SUM] = list(range(len(curve.limits())))

    def gap(name: str, at: list[int]) -> Gap:
        value = float(gaps[at].sum())
        if not (ours and theirs and (ours.seed, len(ours.rates)) == (theirs.seed, len(theirs.rates))):
            return Gap(name, value, None)
        return Gap(name, value, ours.interval((ours.rates - theirs.rates)[:, at].sum(1), value))

    return [gap(name, at) for name, at in columns.items()]
