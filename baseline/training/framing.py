"""Labels may hold the whole head, but a tuned detector must frame a face as the stock one does."""

import numpy as np

from baseline.core.boxes import lenient_overlap, one_to_one, same_image_pairs
from baseline.core.errors import BaselineError
from baseline.core.faces import Faces, Labels

LEAST_MATCHES = 3


def learn_framing(labels: Labels, found: Faces, least_score: float) -> np.ndarray:
    """Where the stock detector's box lies within a labelled one, which may hold the whole head: shares of its size."""
    found = found[found.scores > least_score]
    face, row = matches(labels, found)
    if len(face) < LEAST_MATCHES:
        raise BaselineError(
            f"the stock detector finds only {len(face)} of the labelled faces, too few to learn their framing from; "
            "check that the boxes belong to these images, and --min-face"
        )
    labelled, boxes = labels.boxes[face], found.boxes[row]
    centre = np.median((boxes[:, :2] + boxes[:, 2:] / 2 - labelled[:, :2]) / labelled[:, 2:], 0)
    size = np.median(boxes[:, 2:] / labelled[:, 2:], 0)
    return np.concatenate([centre - size / 2, size])


def matches(labels: Labels, found: Faces) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the labels that have a detection, and of each one's best."""
    face, row = same_image_pairs(labels.image, found.image)
    close = lenient_overlap(labels.boxes[face], found.boxes[row]) >= 0.5
    face, row = face[close], row[close]
    taken = one_to_one(face, row, found.scores[row])
    return face[taken], row[taken]
