"""HOTA, CLEAR and identity measures, computed by TrackEval."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baseline.challenges.tracking.clips import Boxes, Clip
from baseline.challenges.tracking.distractors import without_distractors
from baseline.challenges.video.extra import library
from baseline.core.boxes import iou
from baseline.core.errors import BaselineError, some
from baseline.evaluation.tables import format_table

REPORTED = ("HOTA", "MOTA", "IDF1", "MOTP", "MT", "ML", "FP", "FN", "Recall", "Precision", "IDSW", "Frag")
RATES = ("HOTA", "DetA", "AssA", "LocA", "MOTA", "MOTP", "IDF1", "Recall", "Precision")
COUNTS = ("TP", "FP", "FN", "IDSW", "Frag", "MT", "PT", "ML")
THEIR_NAMES = {"Recall": "CLR_Re", "Precision": "CLR_Pr", "TP": "CLR_TP", "FP": "CLR_FP", "FN": "CLR_FN"}
MAX_ID_PAIRS = 20_000_000  # per clip; HOTA keeps 20 tables of this size
MAX_IDS = 20_000  # IDF1 keeps three tables of this size squared


def measure(clips: Sequence[Clip], tracks: Sequence[Boxes]) -> dict[str, Any]:
    """The combined measures, with each clip's under "clips"."""
    if unlabelled := [clip.name for clip in clips if clip.truth is None]:
        raise BaselineError(f"no labels for {some(unlabelled)}; `baseline check` validates a test submission")
    if not any(clip.truth for clip in clips):
        raise BaselineError(f"the truth of {some(clip.name for clip in clips)} has no box that counts")
    metrics = library("trackeval.metrics")
    families = [metrics.HOTA(), *(kind({"PRINT_CONFIG": False}) for kind in (metrics.CLEAR, metrics.Identity))]
    results: dict[str, dict[str, Any]] = {}
    for clip, found in zip(clips, tracks, strict=True):
        assert clip.truth is not None
        if clip.skipped:
            found = without_distractors(clip.name, clip.truth, clip.skipped, found)
        data = _sequence(clip.name, clip.truth, found)
        results[clip.name] = {key: value for family in families for key, value in family.eval_sequence(data).items()}
    combined = {key: value for family in families for key, value in family.combine_sequences(results).items()}
    return _ours(combined) | {"clips": {name: _ours(result) for name, result in results.items()}}


def measures_table(result: dict[str, Any]) -> str:
    rows = [
        [name, *(f"{values[key]:.4f}" if key in RATES else values[key] for key in REPORTED)]
        for name, values in [*result["clips"].items(), ("COMBINED", result)]
    ]
    return format_table([[result["label"], *REPORTED], *rows])


def _sequence(name: str, truth: Boxes, found: Boxes) -> dict[str, Any]:
    length = max(truth.length, found.length)
    (ours, our_ids), (theirs, their_ids) = (_renumbered(boxes, length) for boxes in (truth, found))
    if our_ids * their_ids > MAX_ID_PAIRS or our_ids + their_ids > MAX_IDS:
        raise BaselineError(f"{name}: {our_ids:,} true and {their_ids:,} tracked ids are too many; split the clip")
    return {
        "num_timesteps": length,
        "num_gt_ids": our_ids,
        "num_tracker_ids": their_ids,
        "num_gt_dets": len(truth),
        "num_tracker_dets": len(found),
        "gt_ids": [frame.ids for frame in ours],
        "tracker_ids": [frame.ids for frame in theirs],
        "similarity_scores": [iou(one.boxes[:, None], other.boxes) for one, other in zip(ours, theirs, strict=True)],
    }


def _renumbered(boxes: Boxes, length: int) -> tuple[list[Boxes], int]:
    distinct, ids = np.unique(boxes.ids, return_inverse=True)
    return Boxes(boxes.image, boxes.boxes, ids, boxes.scores).per_image(length), len(distinct)


def _ours(result: dict[str, Any]) -> dict[str, Any]:
    values = {key: np.mean(result[THEIR_NAMES.get(key, key)]) for key in RATES + COUNTS}  # HOTA's come per threshold
    return {key: float(value) if key in RATES else int(value) for key, value in values.items()}
