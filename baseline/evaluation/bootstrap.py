"""How far a curve's numbers would move on another set like this one."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

RESAMPLES, CONFIDENCE = 1000, 0.95
FEWEST = 5  # images, subjects or allowed false events; resampling fewer says nothing reliable
NORMAL = NormalDist()
Z = NORMAL.inv_cdf((1 + CONFIDENCE) / 2)
Interval = tuple[float, float]


class Sample(NamedTuple):
    """A set as units to draw. False events belong to images; faces belong to images or to subjects."""

    images: int
    false_scores: np.ndarray
    false_images: np.ndarray
    faces: np.ndarray  # how many each unit has
    correct_scores: np.ndarray
    correct_units: np.ndarray
    by_subject: bool
    strangers: np.ndarray | None = None  # each image's unknown faces, if false events are a share of those


@dataclass(frozen=True)
class Resamples:
    """A row per resample, and a column per point of a curve. A column of NaN has no interval."""

    rates: np.ndarray
    false: np.ndarray
    units: int
    seed: int

    def as_json(self) -> dict[str, float]:
        return {"resamples": len(self.rates), "seed": self.seed, "confidence": CONFIDENCE}

    def interval(self, values: np.ndarray, *including: float) -> Interval | None:
        """The percentile interval, expanded by Student's t since it is too narrow for few units."""
        if self.units < FEWEST or np.isnan(values).any():
            return None
        t = Z + (Z**3 + Z) / (4 * (self.units - 1))
        tail = NORMAL.cdf(-t * (self.units / (self.units - 1)) ** 0.5)
        ends = [*np.quantile(values, [tail, 1 - tail]).tolist(), *including]
        return min(ends), max(ends)

    def rate_interval(self, column: int, correct: int, total: int) -> Interval | None:
        """At least Wilson's interval: where every face is correct all resamples agree, but that is no certainty."""
        reach = Z * (correct * (1 - correct / total) + Z**2 / 4) ** 0.5
        wilson = np.clip((correct + Z**2 / 2 + np.array([-reach, reach])) / (total + Z**2), 0, 1).round(12)
        return self.interval(self.rates[:, column], *wilson.tolist())

    def false_interval(self, column: int, false: int) -> Interval | None:
        """Likewise reaches at least the upper score bound of a Poisson count."""
        return self.interval(self.false[:, column], false, false + Z**2 / 2 + Z * (false + Z**2 / 4) ** 0.5)


def resample(
    sample: Sample, allowed: np.ndarray, thresholds: np.ndarray, resamples: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rates and false counts: first within each number of `allowed` false events, then at each threshold.

    A resample is a weight for each unit, so the events are sorted once. It finds its own threshold for each `allowed`.
    The weights depend on the seed and the set alone, which is what pairs the resamples of two systems.
    """
    false_order, correct_order = np.argsort(-sample.false_scores), np.argsort(-sample.correct_scores)
    false_falling, correct_falling = -sample.false_scores[false_order], -sample.correct_scores[correct_order]
    false_images, correct_units = sample.false_images[false_order], sample.correct_units[correct_order]
    correct_above = np.append(np.searchsorted(correct_falling, false_falling), len(correct_units))
    false_at, correct_at = (np.searchsorted(side, -thresholds, "right") for side in (false_falling, correct_falling))

    rng = np.random.default_rng(seed)
    rates, counts = np.full((2, resamples, len(allowed) + len(thresholds)), np.nan)
    false, correct = np.zeros(len(false_images) + 1, int), np.zeros(len(correct_units) + 1, int)
    for number in range(resamples):
        weights = draw(rng, sample.images)
        scale = 1 if sample.strangers is None else weights @ sample.strangers / sample.strangers.sum()
        np.cumsum(weights.take(false_images), out=false[1:])
        if sample.by_subject:
            weights = draw(rng, len(sample.faces))
        np.cumsum(weights.take(correct_units), out=correct[1:])
        first_too_many = np.searchsorted(false[1:], allowed * scale, "right")
        rates[number] = correct[np.append(correct_above[first_too_many], correct_at)] / max(weights @ sample.faces, 1)
        counts[number, len(allowed) :] = false[false_at]
    rates[:, np.flatnonzero(allowed < FEWEST)] = np.nan
    return rates, counts


def draw(rng: np.random.Generator, units: int) -> np.ndarray:
    return np.bincount(rng.integers(units, size=units), minlength=units)
