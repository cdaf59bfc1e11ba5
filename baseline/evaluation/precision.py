"""A detector's average precision, by COCO's rules and with no limit on the boxes per image."""

import numpy as np

from baseline.core.boxes import iou, one_to_one
from baseline.core.files import digest
from baseline.evaluation.matching import inside, touching
from baseline.evaluation.measures import Measure
from baseline.evaluation.points import Point
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import Scores

RECALLS = np.linspace(0, 1, 101)


def average_precision(label: str, images: ImageSet, rows: Scores, overlap: float, resamples: int, seed: int) -> Measure:
    labels, rows = images.labelled(), rows[np.lexsort((rows.image, -rows.scores))]
    face, row, shared = touching(labels, rows, iou)
    face, row, shared = (column[shared >= overlap] for column in (face, row, shared))
    # Each box in turn takes the free face that it overlaps most, and an excluded one only if there is no other.
    order = np.lexsort((-face, -shared, labels.excluded[face], row))
    taken = order[one_to_one(face[order], row[order], -np.arange(len(order)))]
    numbers = np.arange(len(rows))
    counts = ~np.isin(numbers, row[taken][labels.excluded[face[taken]]])
    counts[np.setdiff1d(inside(images.ignored, rows, overlap), row[taken])] = False
    correct, image = np.isin(numbers, row[taken])[counts], rows.image[counts]
    faces = np.bincount(labels.image[~labels.excluded], minlength=len(images))

    def precisions(weights: np.ndarray) -> np.ndarray:
        """The best precision at or beyond each recall."""
        hits, boxes = np.cumsum(weights[image] * correct), np.cumsum(weights[image])
        best = np.maximum.accumulate((hits / np.maximum(boxes, 1))[::-1])[::-1]
        return np.append(best, 0)[np.searchsorted(hits / max(weights @ faces, 1), RECALLS)]

    y, found = precisions(np.ones(len(images), int)), int(correct.sum())
    value = Point(f"AP at IoU {overlap:g}", None, found, len(correct) - found, float(y.mean()), None)
    title, axes = f"Precision and recall at IoU {overlap:g}", ("Recall", "Precision")
    counted = digest(images.files, labels.excluded, "ap")
    measure = Measure(label, "detection", title, axes, RECALLS, y, [value], len(images), int(faces.sum()), counted)
    return measure.resampled(lambda weights: precisions(weights).mean(), len(images), resamples, seed)
