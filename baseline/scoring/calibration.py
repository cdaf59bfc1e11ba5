"""How high strangers score against a gallery, learnt by letting each of its people play one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.faces import BACKGROUND, UNKNOWN
from baseline.scoring.scorer import Gallery, LabelledFaces, people_among

FOLDS = 10
ENOUGH_FACES = 3000  # no further fold is fitted once so many have played strangers
HELD_FACES = 20_000  # a larger gallery is read again for each fold, of which it needs few
FEWEST_PEOPLE = 5
COUNTABLE = 20  # faces above a threshold, from which on it is read off and not extrapolated
UPPER = 0.02  # the share of all scores that lies above `upper`
HEAVY_TAIL = 1.15  # strangers' scores reach this much farther than a normal distribution's
Z = NormalDist().inv_cdf


@dataclass(frozen=True)
class Calibration:
    best: np.ndarray  # the highest score of each face that has played a stranger
    people: int = 0
    median: float = 0.0  # of those faces' scores for every subject
    upper: float = 0.0

    def as_array(self) -> np.ndarray:
        return np.array([self.people, self.median, self.upper, *self.best])

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        return cls(array[3:], int(array[0]), float(array[1]), float(array[2]))

    @property
    def is_usable(self) -> bool:
        return self.people >= FEWEST_PEOPLE and self.upper > self.median

    def threshold(self, rate: float, subjects: int) -> float:
        """The score that this share of strangers reaches with any of the subjects."""
        countable = min(COUNTABLE / len(self.best), 0.5)
        counted = float(np.quantile(self.best, 1 - max(rate, countable)))
        if rate >= countable:
            return counted
        caution = HEAVY_TAIL + 2 / self.people  # few people are less varied than the strangers will be
        reach = caution * (Z(pair_rate(rate, subjects)) / Z(UPPER) - 1)
        if self.median > -1 and self.upper < 1 and self.best.max() <= 1.001:
            # Cosines cannot pass 1. It is their Fisher transform that is about normal.
            median, upper = np.arctanh([self.median, self.upper])
            return max(counted, float(np.tanh(upper + reach * (upper - median))))
        return max(counted, self.upper + reach * (self.upper - self.median))


NOBODY = Calibration(np.zeros(0))  # has played a stranger


def pair_rate(rate: float, subjects: int) -> float:
    """How often a stranger may pass for one given subject, if they may pass for any at this `rate`."""
    return float(-np.expm1(np.log1p(-rate) / subjects))


def calibrate(gallery: Gallery, scores_against: Callable[[Gallery, LabelledFaces], np.ndarray]) -> Calibration:
    """`scores_against` fits on a gallery, and gives the faces' scores for its known subjects."""
    subjects = np.concatenate([part for _, part in gallery.blocks()])
    if len(subjects) <= HELD_FACES:
        gallery = replace(gallery, per_image=list(gallery.per_image()).copy)
    folds, scores, owners = _folds(subjects), list[np.ndarray](), [np.zeros(0, int)]
    for fold in range(FOLDS):
        rest, playing = folds != fold, np.flatnonzero(folds == fold)
        if len(playing) and (subjects[rest] >= 0).any() and sum(map(len, scores)) < ENOUGH_FACES:
            chosen = np.isin(np.arange(len(folds)), playing[:: len(playing) // ENOUGH_FACES + 1])
            strangers = _with_only(gallery, chosen).faces
            try:
                scores.append(scores_against(_with_only(gallery, rest), strangers))
            except BaselineError:  # too few are left to fit on
                continue
            owners.append(strangers.subjects)
    if not scores:
        return NOBODY
    median, upper = np.quantile(np.concatenate(scores, axis=None), [0.5, 1 - UPPER]).tolist()
    best = np.sort(np.concatenate([part.max(1) for part in scores]))
    return Calibration(best, people_among(np.concatenate(owners)), median, upper)


def _folds(owners: np.ndarray) -> np.ndarray:
    """A subject's faces share a fold, unknown faces are dealt out singly, and the background is in none."""
    folds = np.searchsorted(np.unique(owners[owners >= 0]), owners) % FOLDS
    folds[owners == UNKNOWN] = np.arange((owners == UNKNOWN).sum()) % FOLDS
    return np.where(owners == BACKGROUND, -1, folds)


def _with_only(gallery: Gallery, keep: np.ndarray) -> Gallery:
    """`keep` marks faces in the gallery's order."""
    marks = keep.tolist()

    def per_image() -> Iterator[LabelledFaces]:
        start = 0
        for faces in gallery.per_image():
            kept = marks[start : (start := start + len(faces))]
            if any(kept):
                yield faces if all(kept) else faces[np.array(kept)]

    return replace(gallery, per_image=per_image)
