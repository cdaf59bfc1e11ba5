"""The cumulative match characteristic: how often a known face's subject is among the best few, at any score."""

import numpy as np

from baseline.core.faces import UNKNOWN
from baseline.core.files import digest
from baseline.evaluation.matching import NONE, Events
from baseline.evaluation.measures import Measure
from baseline.evaluation.points import Point
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import NO_SUBJECT, Scores

RANKS = (1, 5, 10)


def cmc(
    label: str, images: ImageSet, rows: Scores, events: Events, ranks: list[int], resamples: int, seed: int
) -> Measure:
    """The entry -1 does not compete. A tie goes against the true subject, and an undetected face is missed."""
    truth, taken = images.labelled().subjects[events.counted], events.taken[events.counted]
    found, detected = rows[taken], taken != NONE
    own = found.subjects == truth[:, None]
    others = ~own & ~np.isin(found.subjects, [UNKNOWN, NO_SUBJECT])
    score = np.where(own, found.similarities, -np.inf).max(1, keepdims=True)
    at_best = 1 + (others & (found.similarities >= score)).sum(1)
    rank = np.where(detected & own.any(1), at_best, np.inf)

    x = np.arange(1, ranks[-1] + 1)
    hits = np.searchsorted(np.sort(rank), x, "right").tolist()
    values = [Point(f"rank {one}", one, hits[one - 1], 0, hits[one - 1] / len(truth), None) for one in ranks]
    notes = []
    if short := np.count_nonzero(detected & ~own.any(1) & (at_best <= ranks[-1])):
        notes.append(
            f"{label}: the rates are lower bounds, since {short:,} known faces have rows that end before their subject "
            f"and before rank {ranks[-1]}. Score with -m {ranks[-1]} --no-unknown-templates for longer rows."
        )
    title, axes = "Cumulative match characteristic", ("Rank", "Identification rate")
    counted, y = digest(images.files, events.counted, "cmc"), np.divide(hits, len(truth))
    measure = Measure(label, "recognition", title, axes, x, y, values, len(images), len(truth), counted, notes)

    _, subject, faces = np.unique(truth, return_inverse=True, return_counts=True)
    within = np.column_stack([np.bincount(subject, rank <= one) for one in ranks])
    return measure.resampled(lambda weights: weights @ within / (weights @ faces), len(faces), resamples, seed)
