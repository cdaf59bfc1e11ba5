"""The exact ROC of a masked matrix. Sorting the scores in place is all it takes; their order is never kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from baseline.challenges.verification.masks import MATCH, NON_MATCH, Mask
from baseline.challenges.verification.matrices import Matrix, row_blocks
from baseline.core.errors import BaselineError

FARS = (0.001, 0.01, 0.1)
MOST_POINTS = 2_000_000  # above GBU's number of pairs; a longer curve keeps only its corners


class Point(NamedTuple):
    vr: float
    far: float
    threshold: float | None  # None if no score is strict enough


@dataclass(frozen=True)
class Roc:
    label: str
    unofficial: bool  # the mask was built from subject names
    matches: int
    non_matches: int
    ignored: int
    points: int  # of the whole curve
    auc: float
    at_far: dict[float, Point]
    thresholds: np.ndarray  # falling from infinity
    far: np.ndarray
    vr: np.ndarray

    def as_json(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "unofficial_mask": self.unofficial,
            "matches": self.matches,
            "non_matches": self.non_matches,
            "ignored": self.ignored,
            "roc_points": self.points,
            "auc": self.auc,
            "at_far": {np.format_float_positional(far): point._asdict() for far, point in self.at_far.items()},
        }


def measure(scores: Matrix, mask: Mask, label: str, fars: Sequence[float] = (), all_points: bool = False) -> Roc:
    """The mask must fit the scores. `fars` adds to the usual false accept rates."""
    genuine, impostor = _sorted_scores(scores, mask)
    levels = genuine[_firsts(genuine)]
    firsts = _firsts(impostor)
    shared = impostor[np.searchsorted(impostor, levels).clip(max=len(impostor) - 1)] == levels
    points = 1 + int(np.count_nonzero(firsts)) + int(np.count_nonzero(~shared))
    allowed = {far: int(Fraction(str(far)) * len(impostor)) for far in sorted({*FARS, *fars})}
    if all_points or points <= MOST_POINTS:
        kept = impostor[firsts]
    else:  # between these, the curve is level
        cuts = impostor[[-1 - most for most in allowed.values() if most < len(impostor)]]
        above = np.searchsorted(impostor, np.append(levels, cuts), "right")
        kept = impostor[np.append(0, above[above < len(impostor)])]
    rising = np.unique(np.concatenate([levels, kept, np.array([np.inf], np.float32)]))
    correct, false = ((len(side) - np.searchsorted(side, rising))[::-1] for side in (genuine, impostor))
    thresholds, far, vr = rising[::-1], false / len(impostor), correct / len(genuine)
    twice_area = int((np.diff(false).astype(np.uint64) * (correct[1:] + correct[:-1]).astype(np.uint64)).sum())
    auc = twice_area / (2 * len(genuine) * len(impostor))
    last = {rate: np.searchsorted(false, most, "right") - 1 for rate, most in allowed.items()}
    at_far = {
        rate: Point(float(vr[at]), float(far[at]), float(thresholds[at]) if at else None) for rate, at in last.items()
    }
    ignored = mask.shape[0] * mask.shape[1] - len(genuine) - len(impostor)
    return Roc(label, mask.unofficial, len(genuine), len(impostor), ignored, points, auc, at_far, thresholds, far, vr)


def _sorted_scores(scores: Matrix, mask: Mask) -> list[np.ndarray]:
    """Those of the matches and those of the non-matches, rising."""
    counts = mask.count()
    if not all(counts):
        lacking = "non-matching" if counts[0] else "matching"
        raise BaselineError(f"{mask.name} has no {lacking} pair, so there is no ROC")
    sides, filled = [np.empty(count, np.float32) for count in counts], [0, 0]
    for rows, values, kinds in zip(row_blocks(mask.shape), scores.blocks(), mask.blocks(), strict=True):
        for side, kind in enumerate((MATCH, NON_MATCH)):
            chosen = values[kinds == kind]
            if not np.isfinite(chosen).all():
                row, column = np.argwhere((kinds == kind) & ~np.isfinite(values))[0]
                raise BaselineError(
                    f"{scores.path}, query {rows.start + row + 1}, target {column + 1}: the score is not a finite "
                    "number. Give pairs that could not be compared a score below all others"
                )
            sides[side][filled[side] : filled[side] + len(chosen)] = chosen
            filled[side] += len(chosen)
    for values in sides:
        values.sort()
    return sides


def _firsts(rising: np.ndarray) -> np.ndarray:
    """Marks the first of each run of equal values."""
    firsts = np.ones(len(rising), bool)
    np.not_equal(rising[1:], rising[:-1], out=firsts[1:])
    return firsts
