"""A system's errors, worst first."""

from dataclasses import dataclass

import numpy as np

from baseline.core.faces import UNKNOWN, Rows
from baseline.evaluation.evaluate import Matched
from baseline.evaluation.matching import NONE
from baseline.formats.scores import NO_SUBJECT, Scores


@dataclass(frozen=True)
class Mistakes(Rows):
    boxes: np.ndarray
    scores: np.ndarray  # minus infinity for a face that no threshold finds
    truth: np.ndarray  # the labelled subject; NO_SUBJECT on no face
    named: np.ndarray  # the subject that it was taken for; NO_SUBJECT if none
    detected: np.ndarray


def face_scores(matched: Matched) -> np.ndarray:
    """For each face that counts, the highest threshold at which it is correct."""
    events, scores = matched.events, np.full(len(matched.images.labelled()), -np.inf)
    scores[events.faces[events.correct]] = events.scores[events.correct]
    return scores[events.counted]


def missed(matched: Matched) -> Mistakes:
    """Every face, since some threshold misses it: the largest of those never found, then by rising score."""
    counted, scores = matched.events.counted, face_scores(matched)
    faces, detected = matched.images.labelled()[counted], matched.events.taken[counted] != NONE
    found = Mistakes(faces.image, faces.boxes, scores, faces.subjects, np.full(len(faces), NO_SUBJECT), detected)
    return found[np.lexsort((-faces.boxes[:, 2:].prod(1), scores))]


def false_events(matched: Matched) -> Mistakes:
    false = ~matched.events.correct
    rows, faces = matched.rows[matched.events.rows[false]], matched.events.faces[false]
    named = _best_except(rows, UNKNOWN)[0] if matched.kind == "recognition" else np.full(len(rows), NO_SUBJECT)
    return _falling(rows, matched.events.scores[false], np.where(faces == NONE, NO_SUBJECT, UNKNOWN), named)


def confusions(matched: Matched) -> Mistakes:
    """Known faces that are no hit and whose best other entry is a subject. The curve counts them as missed."""
    faces = matched.events.counted[np.isinf(face_scores(matched))]
    faces = faces[matched.events.taken[faces] != NONE]
    rows, truth = matched.rows[matched.events.taken[faces]], matched.images.labelled().subjects[faces]
    named, scores = _best_except(rows, truth[:, None])
    wrong = np.isfinite(scores) & (named != UNKNOWN)
    return _falling(rows[wrong], scores[wrong], truth[wrong], named[wrong])


def _best_except(rows: Scores, subject: int | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    others = np.where(rows.subjects == subject, -np.inf, rows.similarities)
    best = np.arange(len(rows)), others.argmax(1)
    return rows.subjects[best], others[best]


def _falling(rows: Scores, scores: np.ndarray, truth: np.ndarray, named: np.ndarray) -> Mistakes:
    found = Mistakes(rows.image, rows.boxes, scores, truth, named, np.ones(len(rows), bool))
    return found[np.argsort(-scores, kind="stable")]
