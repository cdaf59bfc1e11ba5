"""The detection and recognition evaluators."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from baseline.core.errors import BaselineError, some
from baseline.core.faces import UNKNOWN
from baseline.core.files import digest
from baseline.evaluation.bootstrap import Sample
from baseline.evaluation.cmc import RANKS, cmc
from baseline.evaluation.curves import Curve, count_events
from baseline.evaluation.differences import Rated
from baseline.evaluation.lacks import Lacks
from baseline.evaluation.matching import NONE, Events, detection_events, recognition_events
from baseline.evaluation.mixups import check_boxes, check_subjects
from baseline.evaluation.points import Chosen, count_limits, ranks, share_limits
from baseline.evaluation.precision import average_precision
from baseline.evaluation.thresholds import Thresholds, given_thresholds
from baseline.formats.memory import as_score_file, with_paths
from baseline.formats.protocol import ImageSet, Protocol
from baseline.formats.scores import ScoreFile, Scores
from baseline.store.lists import forgotten_of

log = logging.getLogger(__name__)
MEASURES = {"detection": ("froc", "ap"), "recognition": ("dir", "fpir", "cmc")}  # the first is the challenge's


@dataclass(frozen=True)
class Matched:
    """A score file against a set's labels. `events` refers to `rows` and to `images.labels`."""

    kind: str
    images: ImageSet
    rows: Scores
    events: Events
    rank: int
    lacks: Lacks
    strangers: np.ndarray | None = None  # each image's unknown faces, after `on_strangers`

    def curve(
        self,
        label: str,
        resamples: int = 0,
        seed: int = 0,
        given: Mapping[str, float] | None = None,
        points: Chosen = (),
    ) -> Curve:
        """With `resamples`, its points have intervals. `given` names thresholds to apply."""
        images, counts = self.images, count_events(self.events.scores, self.events.correct)
        total, counted = len(self.events.counted), digest(images.files, self.events.counted, self.kind)
        curve = Curve(label, self.kind, images.edition, len(images), total, *counts, self.rank, given or {}, counted)
        strangers = 0 if self.strangers is None else int(self.strangers.sum())
        curve = replace(curve, chosen=points, strangers=strangers, lacks=self.lacks)
        return curve.resampled(self._sample(), resamples, seed) if resamples else curve

    def on_strangers(self) -> "Matched":
        """Only the false identifications of unknown faces, for the false positive identification rate."""
        labels, events = self.images.labelled(), self.events
        unknown = (labels.subjects == UNKNOWN) & ~labels.excluded
        if not unknown.any():
            raise BaselineError(f"the {self.images.name} set has no unknown face, and so no false positive rate")
        kept = {name: getattr(events, name)[events.faces != NONE] for name in ("scores", "correct", "rows", "faces")}
        strangers = np.bincount(labels.image[unknown], minlength=len(self.images))
        return replace(self, events=replace(events, **kept), strangers=strangers)

    def _sample(self) -> Sample:
        """A person's faces succeed or fail together, so identification draws them by subject."""
        events, labels, by_subject = self.events, self.images.labelled(), self.kind == "recognition"
        subjects = np.unique(labels.subjects[events.counted])
        unit = np.searchsorted(subjects, labels.subjects) if by_subject else labels.image
        faces = np.bincount(unit[events.counted], minlength=len(subjects if by_subject else self.images))
        false = events.scores[~events.correct], self.rows.image[events.rows[~events.correct]]
        correct = events.scores[events.correct], unit[events.faces[events.correct]]
        return Sample(len(self.images), *false, faces, *correct, by_subject, self.strangers)


def evaluate(
    kind: str,
    data: str | Path | Protocol | ImageSet,
    files: Any,
    labels: Sequence[str] = (),
    *,
    which: str = "validation",
    measure: str | None = None,
    points: Chosen = (),
    rank: int = 1,
    overlap: float = 0.5,
    only_present: bool = False,
    as_whole: bool = False,
    resamples: int = 0,
    seed: int = 0,
    thresholds: Thresholds = (),
    work: str | Path | None = "work",
) -> list[Any]:
    """One curve per score file. `kind` is "detection" or "recognition"; the layout of `data` decides the rules.

    In place of a file, it takes what `read_scores`, `make_scores` or `to_dataframe` gives.
    The `measure` "fpir" gives a curve too, and "cmc" and "ap" a `Measure`. `points` are the operating points or ranks.
    A file that we wrote for part of a set needs `only_present`, to rate that part, or `as_whole`.
    `resamples` adds intervals. `thresholds` are applied as they are: numbers, or the JSON file of another evaluation.
    Forgotten faces count nowhere: those of the data set's own list, and those of the list in the folder `work`.
    """
    check_measure(kind, measure, points, rank, thresholds)
    typeset, depth = bool(labels), ranks(points or RANKS) if measure == "cmc" else [rank]
    listed = data if isinstance(data, ImageSet) else Protocol(data).load(which)
    forgotten = forgotten_of(listed, work=work)
    images = forgotten.without(listed)
    sources = with_paths(files)
    labels, curves = labels_for([path for _, path in sources], labels), list[Any]()
    for (source, _), label, given in zip(sources, labels, given_thresholds(thresholds, kind, labels), strict=True):
        scores = forgotten.without_rows(as_score_file(source, images.edition, depth[-1] + 2), listed)
        check_boxes(scores, images)
        matched = match(kind, images, scores, rank, overlap, only_present, as_whole)
        if kind == "recognition":
            check_subjects(scores, images, forgotten)
        if measure == "ap":
            rated: Rated = average_precision(label, matched.images, matched.rows, overlap, resamples, seed)
        elif measure == "cmc":
            rated = cmc(label, matched.images, matched.rows, matched.events, depth, resamples, seed)
        else:
            matched = matched.on_strangers() if measure == "fpir" else matched
            rated = matched.curve(label, resamples, seed, given, points)
        curves.append(replace(rated, typeset=typeset, lacks=matched.lacks))
    return curves


def check_measure(kind: str, measure: str | None, points: Chosen, rank: int = 1, thresholds: Thresholds = ()) -> None:
    """Refuses what the measure would otherwise pass over."""
    if measure and measure not in MEASURES.get(kind, ()):
        raise BaselineError(f"{kind} has the measures {some(MEASURES.get(kind, ()))}, not {measure}")
    if isinstance(points, str):
        raise BaselineError(f"give the operating points as a list: [{points!r}]")
    if measure in ("ap", "cmc") and thresholds:
        raise BaselineError(f"{measure} accepts every score, so it takes no threshold")
    if measure == "ap" and points:
        raise BaselineError("average precision has no operating points; -t sets its overlap")
    if measure == "cmc" and rank > 1:
        raise BaselineError(f"cmc shows several ranks; choose them with --at, as in --at 1 {rank}")
    if measure == "cmc":
        ranks(points)
    else:
        (share_limits if measure == "fpir" else count_limits)(points, 1)


def labels_for(paths: Sequence[Path], labels: Sequence[str] = ()) -> list[str]:
    """The given labels, or else the shortest part of the paths that tells them apart."""
    if labels and len(labels) != len(paths):
        raise BaselineError(f"{len(labels)} labels were given for {len(paths)} score files")
    choices = [path.stem for path in paths], [path.resolve().parent.name for path in paths]
    return list(labels) or next((names for names in choices if len(set(names)) == len(paths)), list(map(str, paths)))


def match(
    kind: str,
    images: ImageSet,
    scores: ScoreFile,
    rank: int = 1,
    overlap: float = 0.5,
    only_present: bool = False,
    as_whole: bool = False,
) -> Matched:
    if kind not in ("detection", "recognition") or rank < 1 or not 0 < overlap <= 1:
        raise BaselineError("evaluate detection or recognition, with a rank from 1 and an overlap above 0 and up to 1")
    if (images.fully_labelled() if kind == "detection" else images.labelled()).landmarks is not None:
        raise BaselineError(f"the {images.name} set has no boxes to evaluate against")
    places = scores.places(images.files)
    if not len(places):
        raise BaselineError(f"{scores.path} has no rows")
    if (places < 0).all():
        raise BaselineError(
            f"no file name in {scores.path} is in the {images.name} set: it has {some(scores.files, 2)}, "
            f"and the protocol has {some(images.files, 2)}"
        )
    lacks = Lacks.of(kind, images, scores, only_present, as_whole)
    if only_present and scores.coverage:
        images = scores.coverage.part_of(images)
    elif only_present:
        images = images.only(np.isin(np.arange(len(images)), places))
    rows, labels = scores.on(images.files), images.labelled()
    if kind == "detection":
        events = detection_events(labels, images.ignored, rows, images.edition, overlap)
    elif np.isfinite(rows.similarities).any():
        events = recognition_events(labels, images.ignored, rows, images.edition, overlap, rank)
    elif scores.unread:
        headings = some(scores.unread, 3)
        raise BaselineError(f"{scores.path}: the columns {headings} name no subject; head each with its SUBJECT_ID")
    else:
        raise BaselineError(f"{scores.path} has no recognition scores; is it a detection file?")
    if not len(events.counted):
        wanted = "known face" if kind == "recognition" else "face"
        raise BaselineError(f"the {images.name} set has no {wanted} to find")
    return Matched(kind, images, rows, events, rank, lacks)
