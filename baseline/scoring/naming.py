"""Deciding whether a face is one of the subjects or a stranger."""

import logging
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.faces import UNKNOWN, Faces
from baseline.scoring.calibration import Z, pair_rate
from baseline.scoring.learned import FEW_PEOPLE
from baseline.scoring.matcher import Matcher
from baseline.scoring.templates import Templates

log = logging.getLogger(__name__)
FALSE_RATE = 0.01


class Threshold(NamedTuple):
    value: float
    basis: str  # in words


@dataclass(frozen=True)
class Namer:
    """A face gets its best subject if that score reaches the threshold, and if its detection is confident."""

    scorer: Matcher
    templates: Templates
    threshold: Threshold
    confident: float

    @cached_property
    def names(self) -> dict[int, str]:
        return self.templates.names

    def __call__(self, faces: Faces) -> tuple[np.ndarray, np.ndarray]:
        return self.decide(faces, *self.scorer(self.templates.fitted, faces))

    def decide(self, faces: Faces, subjects: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each face's subject or -1, and its best score for a known subject."""
        known = np.where(subjects >= 0, scores, -np.inf)
        best = known.max(1)
        # A face that is more like the unknown or the background is not named either.
        is_named = (best >= self.threshold.value) & (best >= scores.max(1)) & (faces.scores >= self.confident)
        return np.where(is_named, subjects[known.argmax(1)], UNKNOWN), best


def check_rule(false_rate: float, threshold: float | None) -> None:
    if not 1e-9 <= false_rate < 1:
        raise BaselineError(f"the false rate is a share above 0 and below 1, such as 0.01 for 1 %, not {false_rate}")
    if threshold is not None and math.isnan(threshold):
        raise BaselineError("the threshold must be a number")


def choose_threshold(
    templates: Templates, scorer: Matcher, declared: tuple[float, int] | None, false_rate: float
) -> Threshold:
    """`declared` is the extractor's figure for strangers. A small gallery takes the stricter of that and its own."""
    calibration, subjects = templates.calibration, int((templates.subjects >= 0).sum())
    aim, choices = f"to name {100 * false_rate:g} % of strangers", []
    if calibration and calibration.is_usable:
        played = f"{len(calibration.best)} faces of {calibration.people} people"
        basis = f"calibrated {aim}, with {played} from the gallery playing them"
        choices.append(Threshold(calibration.threshold(false_rate, subjects), basis))
    is_small = not choices or (calibration and calibration.people <= FEW_PEOPLE)
    if is_small and declared and scorer.gives_cosines(templates.fitted):
        basis = f"set {aim} by the extractor's declared figure, since the gallery is too small to calibrate on"
        choices.append(Threshold(stranger_cosine(declared, pair_rate(false_rate, subjects)), basis))
    if choices:
        return max(choices)
    if calibration is None:
        log.warning("These templates are not calibrated, so nobody is named. Fit them again, or give a `threshold`")
        return Threshold(math.inf, "since the templates are not calibrated")
    raise BaselineError(
        "the gallery has too few people to learn how high strangers score, and these models declare no figure for "
        "that. Add people, or give the lowest score to name with --threshold (in Python, `Pipeline(threshold=...)`)"
    )


def stranger_cosine(declared: tuple[float, int], share: float) -> float:
    """The cosine that this share of pairs of strangers reaches, taking their cosines as normal around zero."""
    cosine, one_in = declared
    return cosine * Z(share) / Z(1 / one_in)
