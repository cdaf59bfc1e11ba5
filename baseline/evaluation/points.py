"""Operating points: which there are, and what a system reaches at each."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from baseline.core.errors import BaselineError
from baseline.evaluation.bootstrap import Interval

Chosen = Sequence[str | float]
FPIRS = (0.001, 0.01, 0.1)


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


def count_limits(chosen: Chosen, images: int) -> dict[str, float]:
    """The false events that each point allows, by name. A point is a count, such as 100, or a rate: 0.1/image."""
    limits = {}
    for point in chosen:
        text, per_image = re.subn(r"\s*(/|per )image$", "", str(point))
        value = _number(text)
        if per_image and value >= 0:
            limits[f"{value:g} per image"] = value * images
        elif value >= 0 and value.is_integer():
            limits[f"{int(value):,}"] = value
        else:
            raise BaselineError(f"{point} is no operating point; give a count, such as 100, or a rate: 0.1/image")
    return limits


def share_limits(chosen: Chosen, strangers: int) -> dict[str, float]:
    """The same for shares of the unknown faces."""
    shares = [_number(point) for point in chosen]
    if not all(0 <= share <= 1 for share in shares):
        raise BaselineError("a false positive identification rate is a number from 0 to 1, such as 0.01")
    return {f"{share:g}": share * strangers for share in shares}


def ranks(chosen: Chosen) -> list[int]:
    values = [_number(point) for point in chosen]
    if not all(1 <= value <= 5000 and value.is_integer() for value in values):
        raise BaselineError("a rank is a whole number from 1 to 5000")
    return sorted({int(value) for value in values})


def _number(text: str | float) -> float:
    """NaN, which fails every comparison, for anything but a plausible number."""
    try:
        value = float(text)
    except ValueError:
        return math.nan
    return value if value < 1e12 else math.nan
