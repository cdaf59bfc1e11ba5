"""The detection and recognition evaluators."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from baseline.data.protocol import ImageSet, Protocol
from baseline.data.scores import ScoreFile, Scores, read_scores
from baseline.errors import BaselineError, some
from baseline.evaluation.curves import Curve, count_events
from baseline.evaluation.matching import Events, detection_events, recognition_events

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Matched:
    """A score file against a set's labels. `events` refers to `rows` and to `images.labels`."""

    kind: str
    images: ImageSet
    rows: Scores
    events: Events
    rank: int

    def curve(self, label: str) -> Curve:
        counts = count_events(self.events.scores, self.events.correct)
        return Curve(
            label, self.kind, self.images.edition, len(self.images), len(self.events.counted), *counts, self.rank
        )


def evaluate(
    kind: str,
    data: str | Path | Protocol | ImageSet,
    files: str | Path | Sequence[str | Path],
    labels: Sequence[str] = (),
    *,
    which: str = "validation",
    rank: int = 1,
    overlap: float = 0.5,
    only_present: bool = False,
) -> list[Curve]:
    """One curve per score file. `kind` is "detection" or "recognition"; the layout of `data` decides the rules."""
    images = data if isinstance(data, ImageSet) else Protocol(data).load(which)
    paths = [Path(files)] if isinstance(files, str | Path) else [Path(file) for file in files]
    return [
        match(kind, images, read_scores(path, images.edition, rank + 1), rank, overlap, only_present).curve(label)
        for path, label in zip(paths, labels_for(paths, labels), strict=True)
    ]


def labels_for(paths: Sequence[Path], labels: Sequence[str] = ()) -> list[str]:
    """The given labels, or else the shortest part of the paths that tells them apart."""
    if labels and len(labels) != len(paths):
        raise BaselineError(f"{len(labels)} labels were given for {len(paths)} score files")
    choices = [path.stem for path in paths], [path.resolve().parent.name for path in paths]
    return list(labels) or next((names for names in choices if len(set(names)) == len(paths)), list(map(str, paths)))


def match(
    kind: str, images: ImageSet, scores: ScoreFile, rank: int = 1, overlap: float = 0.5, only_present: bool = False
) -> Matched:
    if kind not in ("detection", "recognition") or rank < 1 or not 0 < overlap <= 1:
        raise BaselineError("evaluate detection or recognition, with a rank from 1 and an overlap above 0 and up to 1")
    if images.labelled().landmarks is not None:
        raise BaselineError(f"the {images.name} set has no boxes to evaluate against")
    places = scores.places(images.files)
    if not len(places):
        raise BaselineError(f"{scores.path} has no rows")
    if (places < 0).all():
        raise BaselineError(
            f"no file name in {scores.path} is in the {images.name} set: it has {some(scores.files, 2)}, "
            f"and the protocol has {some(images.files, 2)}"
        )
    if strays := [name for name, place in zip(scores.files, places, strict=True) if place < 0]:
        left_out = (places[scores.rows.image] < 0).sum()
        log.warning(
            "%s: left out %d rows for files that the protocol lacks: %s", scores.path, left_out, some(strays, 3)
        )
    if only_present:
        images = images.only(np.isin(np.arange(len(images)), places))
    rows, labels = scores.on(images.files), images.labelled()
    if kind == "detection":
        events = detection_events(labels, rows, images.edition, overlap)
    elif np.isfinite(rows.similarities).any():
        events = recognition_events(labels, rows, images.edition, overlap, rank)
    else:
        raise BaselineError(f"{scores.path} has no recognition scores; is it a detection file?")
    if not len(events.counted):
        raise BaselineError(f"the {images.name} set has no {'known ' * (kind == 'recognition')}face to find")
    return Matched(kind, images, rows, events, rank)
