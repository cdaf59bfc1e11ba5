"""The benchmark's measures for one video, without the faults of its scripts that docs/audience.md lists."""

from typing import Any, NamedTuple

import numpy as np

from baseline.challenges.audience.annotations import CHOICES, HEIGHT, RATE, WIDTH, Annotated, age_class
from baseline.challenges.audience.estimates import Estimates, People, is_box
from baseline.challenges.video.corners import from_corners
from baseline.core.boxes import iou, one_to_one, same_image_pairs
from baseline.core.errors import BaselineError

LEAST_IOU = 1 / 3
AGE_CLASSES = ("0-18", "19-34", "35-65", "66+")
ACCEPTED_AGES = np.array([(0, 20), (16, 36), (32, 67), (63, np.inf)])
TCOE_SECONDS = (10, 20, 30, 60, 90, 120)
Result = dict[str, Any]


class Pairs(NamedTuple):
    """Matched rows."""

    truth: np.ndarray
    estimate: np.ndarray


def measure(truth: Annotated, estimates: Estimates, mask: np.ndarray | None) -> Result:
    """None stands for undefined."""
    people, frames = estimates.people, len(estimates.times)
    if frames <= (last := truth.image.max()):
        raise BaselineError(
            f"{estimates.path} has {frames:,} rows, but the annotations need {last + 1:,}; write a row for every frame"
        )
    pairs = {part: _match(truth, people, part) for part in ("person", "face")}
    localization = {part: _localization(truth, people, part, pairs[part], mask) for part in pairs}
    seen, guessed = truth[pairs["face"].truth], people[pairs["face"].estimate]
    low, high = ACCEPTED_AGES[seen.age_classes].T
    near = (low <= guessed.ages) & (guessed.ages <= high)
    ages = np.where(guessed.ages < 0, guessed.ages, np.where(near, seen.age_classes, age_class(guessed.ages)))
    attributes = {
        "age": (seen.age_classes, ages, AGE_CLASSES),
        "gender": (seen.genders, guessed.genders, CHOICES["gender"]),
    }
    return {
        "frames": frames,
        "localization": localization,
        "count": _count(truth, people, frames, localization["person"]["median_area"]),
        "time": {"mean": float(estimates.times.mean()), "std": float(estimates.times.std())},
        **{name: _classes(*given) for name, given in attributes.items()},
        "skipped": {name: int(((true >= 0) & (said < 0)).sum()) for name, (true, said, _) in attributes.items()},
    }


def per_frame(rows: Annotated | People, frames: int) -> np.ndarray:
    return np.bincount(rows.image, minlength=frames)


def _match(truth: Annotated, people: People, part: str) -> Pairs:
    marked, found = getattr(truth, part), getattr(people, part)
    ours, theirs = np.flatnonzero(~np.isnan(marked[:, 0])), np.flatnonzero(is_box(found))
    first, second = same_image_pairs(truth.image[ours], people.image[theirs])
    first, second = ours[first], theirs[second]
    inclusive = np.array([0, 0, 1, 1])  # the benchmark counts both edges of a box
    overlap = iou((from_corners(marked) + inclusive)[first], (from_corners(found) + inclusive)[second])
    first, second, overlap = (values[overlap >= LEAST_IOU] for values in (first, second, overlap))
    taken = one_to_one(first, second, overlap)
    return Pairs(first[taken], second[taken])


def _localization(truth: Annotated, people: People, part: str, pairs: Pairs, mask: np.ndarray | None) -> Result:
    areas, found = _areas(getattr(truth, part)), getattr(people, part)
    marked, matched = ~np.isnan(areas), np.isin(np.arange(len(truth)), pairs.truth)
    unmatched = found[is_box(found) & ~np.isin(np.arange(len(found)), pairs.estimate)]
    tp, fn = int(matched.sum()), int((marked & ~matched).sum())
    fp = len(unmatched) - (0 if mask is None else _ignored(unmatched, mask))
    median = float(np.median(areas[marked])) if marked.any() else np.nan
    groups = {"close": areas >= median, "far": areas < median}
    for level, name in enumerate(CHOICES["occlusion"]):
        groups[name] = marked & (getattr(truth, f"{part}_occlusion") == level)
    return {
        **_f1(tp, fp, fn),
        "precision": _ratio(tp, tp + fp),
        "recall": _ratio(tp, tp + fn),
        **{f"recall_{name}": _ratio(matched[group].sum(), group.sum()) for name, group in groups.items()},
        "median_area": median if marked.any() else None,
    }


def _ignored(corners: np.ndarray, mask: np.ndarray) -> int:
    regions = (mask[y0:y1, x0:x1] for x0, y0, x1, y1 in corners.clip(0, [WIDTH, HEIGHT] * 2).astype(int))
    return sum(bool(region.size and region.all()) for region in regions)


def _count(truth: Annotated, people: People, frames: int, median: float | None) -> Result:
    def error(true: Annotated, estimated: People) -> float:
        return float(np.abs(per_frame(true, frames) - per_frame(estimated, frames)).mean())

    ots, named, bodies = truth[truth.ots], people[people.ids >= 0], people[is_box(people.person)]
    has_ids, has_bodies = len(named) or not len(people), len(bodies) or not len(people)
    by_size = dict[str, float | None].fromkeys(["moe_close", "moe_far"])
    if median is not None and has_bodies:
        for name, within in zip(by_size, (np.greater_equal, np.less), strict=True):
            by_size[name] = error(
                ots[within(_areas(ots.person), median)], bodies[within(_areas(bodies.person), median)]
            )
    with_ots, everyone, estimated = (len(np.unique(ids)) for ids in (ots.identities, truth.identities, named.ids))
    tcoe = dict[str, float | None].fromkeys(map(str, TCOE_SECONDS))
    for seconds in TCOE_SECONDS:
        if has_ids and (window := seconds * RATE) <= frames:
            true = _distinct(ots.image, ots.identities, window, frames)
            tcoe[str(seconds)] = float(np.abs(_distinct(named.image, named.ids, window, frames) - true).mean())
    return {
        "moe": error(ots, people),
        **by_size,
        "mpe": error(truth, people),
        "coe": abs(estimated - with_ots) / max(with_ots, 1) if has_ids else None,
        "cpe": abs(estimated - everyone) / max(everyone, 1) if has_ids else None,
        "tcoe": tcoe,
        "ids_ots": with_ots,
        "ids_all": everyone,
        "ids_estimated": estimated,
    }


def _distinct(image: np.ndarray, ids: np.ndarray, window: int, frames: int) -> np.ndarray:
    """The number of distinct ids in every run of `window` frames."""
    order = np.lexsort((image, ids))
    image, ids = image[order], ids[order]
    until = image + window  # a sighting counts until it leaves the window or the next one takes over
    until[:-1] = np.where(ids[1:] == ids[:-1], np.minimum(until[:-1], image[1:]), until[:-1])
    changes = np.bincount(image, minlength=frames + window) - np.bincount(until, minlength=frames + window)
    return changes.cumsum()[window - 1 : frames]


def _classes(true: np.ndarray, said: np.ndarray, names: tuple[str, ...]) -> Result:
    scored = (true >= 0) & (said >= 0)
    table = np.bincount(true[scored] * len(names) + said[scored], minlength=len(names) ** 2).reshape(len(names), -1)
    right = table.diagonal()
    counts = np.column_stack([right, table.sum(0) - right, table.sum(1) - right]).tolist()
    return {name: _f1(*row) for name, row in zip(names, counts, strict=True)}


def _areas(corners: np.ndarray) -> np.ndarray:
    return from_corners(corners)[:, 2:].prod(1)


def _f1(tp: int, fp: int, fn: int) -> Result:
    return {"tp": tp, "fp": fp, "fn": fn, "f1": _ratio(2 * tp, 2 * tp + fp + fn)}


def _ratio(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
