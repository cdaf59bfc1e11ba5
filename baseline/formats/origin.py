"""Which set a score file was made for, where the sets of a data folder give the same names to other pictures."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from baseline.core.boxes import iou, same_image_pairs
from baseline.core.errors import BaselineError, some
from baseline.core.faces import Labels
from baseline.core.files import checksum
from baseline.formats.folders import RECORD, our_record
from baseline.formats.protocol import ImageSet, Protocol
from baseline.formats.scores import ScoreFile, Scores

SAMPLE = 200  # images that are looked at
CLEARLY = 1.25  # times the fit of any other set


def made_for(scores: ScoreFile, images: ImageSet) -> str | None:
    """The set's name, or None if nothing tells. It is that of `images` if no other set could be meant."""
    others = images.others()
    if all(set(other.files).isdisjoint(images.files) for other in others.values()):
        return images.name
    own = Protocol(images.directory.parent).load(images.name)  # `images` may be a part of it
    if not (rivals := [other for other in others.values() if _clash(scores, own, other)]):
        return images.name
    if (recorded := _recorded_set(scores.path)) in (own.name, *others):
        return recorded
    listed = np.array([scores.places(one.files) >= 0 for one in (own, *rivals)])
    holding_all = [one for one, row in zip((own, *rivals), listed, strict=True) if (row == listed.any(0)).all()]
    if not holding_all:
        raise BaselineError(
            f"{scores.path} has rows for the {images.name} and {some(other.name for other in rivals)} sets, which give "
            "the same names to other pictures; keep one file for each set"
        )
    return _best_fitting(scores, holding_all) or _best_filled(scores, holding_all)


def refuse_other_set(scores: ScoreFile, images: ImageSet) -> None:
    if (name := made_for(scores, images)) not in (None, images.name):
        raise BaselineError(
            f"{scores.path} was made for the {name} set, whose images only share their names with those of the "
            f"{images.name} set; use -y {name}, or make a file for the {images.name} set"
        )


def sample(scores: ScoreFile, images: ImageSet) -> tuple[Labels, Scores]:
    """The labels and the rows of the first images that have both."""
    labels, rows = images.labelled(), scores.on(images.files)
    chosen = np.intersect1d(labels.image, rows.image)[:SAMPLE]
    return labels[np.isin(labels.image, chosen)], rows[np.isin(rows.image, chosen)]


def nearest_rows(labels: Labels, rows: Scores) -> tuple[np.ndarray, np.ndarray]:
    """For each labelled face, the row that overlaps it most, and their intersection over union."""
    face, row = same_image_pairs(labels.image, rows.image)
    overlap = iou(labels.boxes[face], rows.boxes[row])
    order = np.argsort(overlap)  # the best is assigned last
    nearest, best = np.zeros(len(labels), int), np.zeros(len(labels))
    nearest[face[order]], best[face[order]] = row[order], overlap[order]
    return nearest, best


def fit(labels: Labels, rows: Scores) -> float:
    """How well the rows lie on the faces, from 0 to 1."""
    return float(nearest_rows(labels, rows)[1].sum() / max(len(labels), 1))


def _recorded_set(path: Path) -> str | None:
    """From the record beside a file that the user named, or from the name of one in a result folder."""
    if record := our_record(path.with_name(f"{path.name}.{RECORD}")):
        return record.get("set") if record.get("checksum") == checksum(path) else None
    named = re.fullmatch(r"(.+)-(detections|scores)(-partial)?\.txt", path.name)
    return named[1] if named and our_record(path.with_name(RECORD)) else None


def _clash(scores: ScoreFile, one: ImageSet, other: ImageSet) -> bool:
    """Whether the file names an image that is not the same in the two sets."""
    names = sorted(set(one.files) & set(other.files))
    names = [names[at] for at in scores.places(names) if at >= 0][:SAMPLE]
    with suppress(OSError):
        return any((one.directory / name).stat().st_size != (other.directory / name).stat().st_size for name in names)
    if one.labels is None or other.labels is None:
        return True
    first, second = (np.sort(its.only(np.isin(its.files, names)).labelled().boxes, axis=0) for its in (one, other))
    return not np.array_equal(first, second)


def _best_fitting(scores: ScoreFile, sets: list[ImageSet]) -> str | None:
    if len(sets) == 1:
        return sets[0].name
    fits = {one.name: fit(*sample(scores, one)) for one in sets if one.labels is not None}
    if not fits:
        return None
    best = max((one for one in sets if one.name in fits), key=lambda one: fits[one.name])
    others = [value for name, value in fits.items() if name != best.name]
    if len(fits) < len(sets):  # if the rows are for a set without labels, they fit any of these images as well
        labels, rows = sample(scores, best)
        numbers, place = np.unique(rows.image, return_inverse=True)
        others.append(fit(labels, replace(rows, image=np.roll(numbers, len(numbers) // 2)[place])))
    return best.name if fits[best.name] > CLEARLY * max(others) + 0.02 else None


def _best_filled(scores: ScoreFile, sets: list[ImageSet]) -> str | None:
    """The one set that has rows for nearly all of its images, where the others are clearly larger."""
    smallest, *others = sorted(sets, key=len)
    filled = (scores.places(smallest.files) >= 0).sum() >= 0.9 * len(smallest)
    return smallest.name if filled and len(others[0]) > CLEARLY * len(smallest) else None
