"""Score files that can be read, but whose boxes or subject ids mean something else than the challenge's."""

import logging
import os
from dataclasses import replace

import numpy as np

from baseline.core.boxes import other_readings
from baseline.core.errors import BaselineError, some
from baseline.core.faces import UNKNOWN
from baseline.formats.origin import fit, nearest_rows, refuse_other_set, sample
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import ScoreFile
from baseline.store.forgotten import Forgotten

log = logging.getLogger(__name__)
LEAST = 3  # faces that it takes to suspect a file
CLEARLY = 1.5  # times the fit of the boxes as they are
USE_IDS = "write each subject's SUBJECT_ID from the protocol, not their place in a list"


def check_boxes(scores: ScoreFile, images: ImageSet) -> None:
    """Before a file is rated against `images`."""
    refuse_other_set(scores, images)
    check_box_order(scores, images)
    places = scores.places(images.files)
    if 0 < (left_out := (places[scores.rows.image] < 0).sum()) < len(scores.rows):
        strays = [name for name, place in zip(scores.files, places, strict=True) if place < 0]
        without_rows = {_loosely(name): name for name in images.only(~np.isin(np.arange(len(images)), places)).files}
        if misspelt := [name for name in strays if _loosely(name) in without_rows]:
            meant = some((without_rows[_loosely(name)] for name in misspelt), 3)
            raise BaselineError(f"{scores.path} has {some(misspelt, 3)} where the protocol has {meant}; write those")
        log.warning(
            "%s: left out %d rows for files that the protocol lacks: %s", scores.path, left_out, some(strays, 3)
        )


def _loosely(name: str) -> str:
    """Without case and extension, and without the leading zeros that a spreadsheet takes off a number."""
    return os.path.splitext(name)[0].lower().lstrip("0")


def check_box_order(scores: ScoreFile, images: ImageSet) -> None:
    """Refuses numbers that lie on the labelled faces only when they are read in another way."""
    if images.labels is None:
        return
    labels, rows = sample(scores, images)
    if len(labels) < LEAST:
        return
    if rows.boxes.max() <= 2 < labels.boxes.max():
        raise BaselineError(f"{scores.path} seems to give boxes as shares of the image; write them in pixels")
    readings = other_readings(rows.boxes) | {
        "the detection score first": np.column_stack([rows.boxes[:, 1:], rows.scores]),
        "the detection score last": np.column_stack([rows.scores, rows.boxes[:, :3]]),
    }
    fits = {how: fit(labels, replace(rows, boxes=boxes)) for how, boxes in readings.items() if (boxes[:, 2:] > 0).all()}
    if fits and max(fits.values()) > max(CLEARLY * fit(labels, rows), 0.25):
        raise BaselineError(
            f"the rows of {scores.path} lie on the labelled faces when read as {max(fits, key=fits.__getitem__)}; "
            f"write the columns {', '.join(images.rules.columns)}, with a box as its top left corner and its size"
        )


def check_subjects(scores: ScoreFile, images: ImageSet, forgotten: Forgotten) -> None:
    """Refuses ids that are not the gallery's, and a file with a column per subject that lacks one."""
    gallery = images.others().get(images.rules.training)
    named = np.array(scores.columns) if scores.columns else np.unique(scores.rows.subjects)
    named = named[named > UNKNOWN]
    strangers = named[:0] if gallery is None else np.setdiff1d(named, gallery.labelled().subjects)
    lacked = f"names subjects that the gallery lacks: {some(strangers)}"
    if 0 in strangers or 2 * len(strangers) > len(named):
        raise BaselineError(f"{scores.path} {lacked}; {USE_IDS}")
    check_shift(scores, images)
    if scores.columns and scores.coverage.has_whole_gallery:
        wanted = (images if gallery is None else forgotten.without(gallery)).labelled().subjects
        if len(missing := np.setdiff1d(wanted[wanted > UNKNOWN], named)):
            raise BaselineError(
                f"{scores.path} has no column for subject {some(missing)}; it needs one for each subject of the "
                f"gallery, headed by their SUBJECT_ID, and has {some(scores.columns)}"
            )
    if len(strangers):
        log.warning("%s %s. They count as wrong names", scores.path, lacked)


def check_shift(scores: ScoreFile, images: ImageSet) -> None:
    """Refuses a file whose best subject is mostly the labelled one's neighbour, and hardly ever that one."""
    if images.labels is None or not scores.rows.subjects.size:
        return
    labels, rows = sample(scores, images)
    nearest, overlap = nearest_rows(labels, rows)
    best = rows.subjects[nearest, 0]
    named = (overlap > 0.2) & (labels.subjects > UNKNOWN) & (best > UNKNOWN)
    subjects, gaps = labels.subjects[named], best[named] - labels.subjects[named]
    for gap, word in ((-1, "low"), (1, "high")):
        if len(set(subjects[gaps == gap])) >= LEAST and (gaps == gap).mean() > max(0.5, 5 * (gaps == 0).mean()):
            raise BaselineError(f"the subject ids in {scores.path} seem to be too {word} by one; {USE_IDS}")
