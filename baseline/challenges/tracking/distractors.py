"""MOT16 and later label what a tracker may well take for a pedestrian, and neither reward nor punish a box on it."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from baseline.challenges.tracking.clips import Boxes
from baseline.core.boxes import iou

CLASSES = (2, 7, 8, 12)  # a person on a vehicle, a static person, a distractor and a reflection
VEHICLE = 6  # without a motor; a distractor in MOT20 only
LEAST_IOU = 0.5 - np.finfo(float).eps


def without_distractors(name: str, truth: Boxes, skipped: Boxes, found: Boxes) -> Boxes:
    """Drops the boxes that match a distractor, when they are matched to all labels. `skipped.ids` are classes."""
    classes = [*CLASSES, VEHICLE] if name.upper().startswith("MOT20") else CLASSES
    length = max(truth.length, skipped.length, found.length)
    kept = []
    for counted, others, tracks in zip(*(boxes.per_image(length) for boxes in (truth, skipped, found)), strict=True):
        overlaps = iou(np.vstack([counted.boxes, others.boxes])[:, None], tracks.boxes)
        overlaps[overlaps < LEAST_IOU] = 0
        labels, rows = linear_sum_assignment(overlaps, maximize=True)
        is_distractor = np.append(np.zeros(len(counted), bool), np.isin(others.ids, classes))
        forgiven = rows[is_distractor[labels] & (overlaps[labels, rows] > 0)]
        kept.append(tracks[np.delete(np.arange(len(tracks)), forgiven)])
    return Boxes.join(kept)
