"""Overlaps of boxes (left, top, width, height), and pairing boxes up. All functions broadcast."""

import numpy as np


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    width, height = (
        np.minimum(first[..., at] + first[..., at + 2], second[..., at] + second[..., at + 2])
        - np.maximum(first[..., at], second[..., at])
        for at in (0, 1)
    )
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = intersection(first, second)
    return _share(shared, _area(first) + _area(second) - shared)


def lenient_overlap(labelled: np.ndarray, detected: np.ndarray) -> np.ndarray:
    """The 2018 measure. Labelled boxes are generous, so a detection need only cover a quarter of one."""
    shared = intersection(labelled, detected)
    return _share(shared, np.maximum(_area(labelled) / 4, shared) + _area(detected) - shared)


def share_inside(regions: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    return _share(intersection(regions, boxes), _area(boxes))


def other_readings(boxes: np.ndarray) -> dict[str, np.ndarray]:
    """What N x 4 numbers would mean in each convention that others use, where they make boxes at all."""
    corner, size = boxes[:, :2], boxes[:, 2:]
    top, right, bottom, left = boxes.T
    readings = {
        "two corners": np.hstack([corner, size - corner]),
        "a centre and a size": np.hstack([corner - size / 2, size]),
        "y before x": boxes[:, [1, 0, 3, 2]],
        "two corners with y before x": np.hstack([corner, size - corner])[:, [1, 0, 3, 2]],
        "top, right, bottom and left": np.column_stack([left, top, right - left, bottom - top]),
    }
    return {how: read for how, read in readings.items() if (read[:, 2:] > 0).all()}


def same_image_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All (i, j) with first[i] == second[j], sorted by i and then j."""
    order = np.argsort(second, kind="stable")
    start, stop = (np.searchsorted(second[order], first, side) for side in ("left", "right"))
    counts = stop - start
    left = np.repeat(np.arange(len(first)), counts)
    return left, order[np.arange(len(left)) + (start - counts.cumsum() + counts)[left]]


def one_to_one(first: np.ndarray, second: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """Of candidate pairs, the positions of those that greedy matching by falling overlap takes."""
    order = np.argsort(-overlap, kind="stable")
    taken, used_first, used_second = [], set(), set()
    for at, one, other in zip(order.tolist(), first[order].tolist(), second[order].tolist(), strict=True):
        if one not in used_first and other not in used_second:
            used_first.add(one)
            used_second.add(other)
            taken.append(at)
    return np.array(taken, int)


def _area(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2] * boxes[..., 3]


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=whole > 0)
