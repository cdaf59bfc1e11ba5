"""Labels may hold the whole head, but a tuned detector must frame a face as the stock one does."""

import numpy as np

from baseline.core.boxes import lenient_overlap, one_to_one, same_image_pairs
from baseline.core.errors import BaselineError
from baseline.core.faces import Faces, Labels

LEAST_MATCHES = 3


def learn_framing(labels: Labels, found: Faces, least_score: float) -> np.ndarray:
    """Where the stock detector's box lies within a labelled one, which may hold the whole head: shares of its size."""
    found = found[found.scores > least_score]
    face, row = same_image_pairs(labels.image, found.image)
    close = lenient_overlap(labels.boxes[face], found.boxes[row]) >= 0.5
    face, row = face[close], row[close]
    taken = one_to_one(face, row, found.scores[row])
    if len(taken) < LEAST_MATCHES:
        raise BaselineError(
            f"the stock detector finds only {len(taken)} of the labelled faces, too few to learn their framing from; "
            "check that the boxes belong to these images, and --min-face"
        )
    labelled, boxes = labels.boxes[face[taken]], found.boxes[row[taken]]
    centre = np.median((boxes[:, :2] + boxes[:, 2:] / 2 - labelled[:, :2]) / labelled[:, 2:], 0)
    size = np.median(boxes[:, 2:] / labelled[:, 2:], 0)
    return np.concatenate([centre - size / 2, size])


def framed(labelled: np.ndarray, framing: np.ndarray) -> np.ndarray:
    """The boxes that the stock detector would give these labelled ones."""
    return np.hstack([labelled[:, :2] + framing[:2] * labelled[:, 2:], framing[2:] * labelled[:, 2:]])
