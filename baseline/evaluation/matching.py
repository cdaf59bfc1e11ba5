"""The organisers' rules for what counts as correct and what as false."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from baseline.core.boxes import iou, lenient_overlap, one_to_one, same_image_pairs, share_inside
from baseline.core.editions import EDITIONS
from baseline.core.faces import UNKNOWN, Labels, Regions
from baseline.formats.scores import Scores

NONE = -1
PAIRS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Events:
    """One entry per correct or false event. `rows` number the detections and `faces` the labels."""

    scores: np.ndarray
    correct: np.ndarray
    rows: np.ndarray
    faces: np.ndarray  # NONE for a false event that lies on no face
    counted: np.ndarray  # the labels that make up the total
    taken: np.ndarray  # for each label, the row that was matched to it, or NONE


def detection_events(labels: Labels, ignored: Regions, rows: Scores, edition: int, threshold: float = 0.5) -> Events:
    if EDITIONS[edition].one_to_one:
        faces, found = _one_to_one(labels, rows, threshold)
    else:
        face, row, overlap = touching(labels, rows, lenient_overlap)
        # A detection is correct if its best face has no better detection; of equals, the last in the file wins.
        mutual = np.intersect1d(_best(row, overlap, face), _best(face, overlap, -row), assume_unique=True)
        mutual = mutual[overlap[mutual] >= threshold]
        faces, found = face[mutual], row[mutual]
    spared = np.setdiff1d(inside(ignored, rows, threshold), found)
    kept = _others(len(rows), np.concatenate([found[labels.excluded[faces]], spared]))
    matched, counted = _lookup(len(rows), found, faces)[kept], np.flatnonzero(~labels.excluded)
    return Events(rows.scores[kept], matched != NONE, kept, matched, counted, _lookup(len(labels), faces, found))


def recognition_events(
    labels: Labels, ignored: Regions, rows: Scores, edition: int, threshold: float = 0.5, rank: int = 1
) -> Events:
    if EDITIONS[edition].one_to_one:
        faces, found = _one_to_one(labels, rows, threshold)
        on_a_face, person = found, np.arange(len(labels))
    else:
        face, row, overlap = touching(labels, rows, lenient_overlap)
        best = _best(face, overlap, row)
        faces, found, on_a_face = face[best], row[best], row[overlap >= threshold]
        # A subject labelled twice in one image is one face: the first of them stands for both.
        keys = labels.image * len(labels) + np.unique(labels.subjects, return_inverse=True)[1]
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        person = first[inverse]
    known = (labels.subjects != UNKNOWN) & ~labels.excluded
    unknown = (labels.subjects == UNKNOWN) & ~labels.excluded
    hit_scores, hit_rows, hit_faces = _hits(labels, rows, faces[known[faces]], found[known[faces]], person, rank)

    stray = _others(len(rows), np.concatenate([on_a_face, inside(ignored, rows, threshold)]))
    false_rows = np.concatenate([found[unknown[faces]], stray])
    false_faces = np.concatenate([faces[unknown[faces]], np.full(len(stray), NONE)])
    top = np.where(rows.subjects == UNKNOWN, -np.inf, rows.similarities).max(1, initial=-np.inf)[false_rows]
    named = np.isfinite(top)
    return Events(
        np.concatenate([hit_scores, top[named]]),
        np.arange(len(hit_scores) + named.sum()) < len(hit_scores),
        np.concatenate([hit_rows, false_rows[named]]),
        np.concatenate([hit_faces, false_faces[named]]),
        np.flatnonzero(np.bincount(person[known])),
        _lookup(len(labels), faces, found),
    )


def _hits(
    labels: Labels, rows: Scores, faces: np.ndarray, found: np.ndarray, person: np.ndarray, rank: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Score, row and face of each person whose subject has fewer than `rank` other scores as high."""
    similarities, own = rows.similarities[found], rows.subjects[found] == labels.subjects[faces, None]
    naming = np.flatnonzero(own.any(1))
    first = naming[_best(person[faces[naming]], np.zeros(len(naming)), faces[naming])]
    people, score = person[faces[first]], np.full(len(labels), np.inf)
    score[people] = similarities[first][own[first]]
    as_high = ((similarities >= score[person[faces], None]) & ~own).sum(1)
    hit = np.bincount(person[faces], as_high, len(labels))[people] < rank
    return score[people[hit]], found[first[hit]], people[hit]


def _one_to_one(labels: Labels, rows: Scores, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    face, row, overlap = touching(labels, rows, iou)
    face, row, overlap = (column[overlap >= threshold] for column in (face, row, overlap))
    taken = one_to_one(face, row, overlap)
    return face[taken], row[taken]


def inside(regions: Regions, rows: Scores, threshold: float) -> np.ndarray:
    _, row, share = touching(regions, rows, share_inside)
    return row[share >= threshold]


def touching(labels: Labels | Regions, rows: Scores, measure: Callable[..., np.ndarray]) -> list[np.ndarray]:
    """Face, row and overlap of every pair that overlaps at all."""
    pairs = np.bincount(rows.image, minlength=labels.image.max(initial=0) + 1)[labels.image].cumsum()
    parts = []
    for faces in np.split(np.arange(len(labels)), np.flatnonzero(np.diff(pairs // PAIRS_AT_ONCE)) + 1):
        at, row = same_image_pairs(labels.image[faces], rows.image)
        overlap = measure(labels.boxes[faces[at]], rows.boxes[row])
        parts.append([column[overlap > 0] for column in (faces[at], row, overlap)])
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _others(count: int, these: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.bincount(these, minlength=count) == 0)


def _lookup(count: int, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    table = np.full(count, NONE)
    table[keys] = values
    return table


def _best(groups: np.ndarray, values: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """The position of each group's highest value; among equals, of the lowest `ties`."""
    order = np.lexsort((ties, -values, groups))
    return order[np.diff(groups[order], prepend=-1) != 0]
