"""From submissions and VOC result files to their ratings. Only a submission needs torch."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from baseline.challenges.archives import members
from baseline.challenges.local_features.precision import Rating
from baseline.challenges.local_features.submission import Submission
from baseline.challenges.local_features.voc import RESULT_NAME, TRAINING, ImageSet, Voc, read_values
from baseline.core.errors import BaselineError, some

log = logging.getLogger(__name__)
Scores = dict[str, np.ndarray]


def evaluate(
    data: str | Path,
    sources: Sequence[str | Path],
    *,
    labels: Sequence[str] = (),
    which: str = "test",
    words: int = 4000,
    seed: int = 0,
    device: str | int | None = None,
) -> list[Rating]:
    """Two ratings for each submission, by SRKDA and by the SVM, and one for each folder of result files."""
    voc = Voc(data)
    test = voc.labelled(which)
    entries: dict[Path, Scores | None] = {}  # None for a submission
    for source in map(Path, sources):
        if not _add_results(entries, source, test):
            entries[source] = None
    if labels and len(labels) != len(entries):
        raise BaselineError(f"give one label for each of {some(entries)}")
    ratings = []
    for (path, scores), label in zip(entries.items(), labels or _names(list(entries)), strict=True):
        if scores is None:
            rated = _rate(path, voc, test, words, seed, device)
            ratings += [replace(rating, label=f"{label} {rating.label}") for rating in rated]
        else:
            ratings.append(Rating.of(label, scores, test))
    return ratings


def check(data: str | Path, source: str | Path, which: str = "test") -> None:
    """Raises every breach of the format. It needs no labels."""
    Submission(Path(source), Voc(data).both(which)).check()


def _rate(source: Path, voc: Voc, test: ImageSet, words: int, seed: int, device: str | int | None) -> list[Rating]:
    from baseline.challenges.local_features.classifier import classify
    from baseline.core.devices import choose_device

    submission, training = Submission(source, voc.both(test.name)), voc.labelled(TRAINING[test.name])
    scored = classify(submission, training, test, words, seed, choose_device(device))
    return [Rating.of(name, scores, test, classifier=name, words=words, seed=seed) for name, scores in scored.items()]


def _add_results(entries: dict[Path, Scores | None], source: Path, test: ImageSet) -> bool:
    """Adds the source's result files to the entry of their folder. False if it holds feature files."""
    images, found, others = set(test.images), {}, []
    for file in members(source):
        if file.path.name.partition(".")[0] in images or file.path.name.partition(".")[0].isdigit():
            return False
        match = RESULT_NAME.fullmatch(file.path.name)
        if not match or match["set"].lower() != test.name:
            others.append(file.path.name)
            continue
        if (name := match["name"].lower()) not in test.labels:
            raise BaselineError(f"{file.path}: there is no class {name}; the data has {some(test.labels, 20)}")
        found[file.path, name] = read_values(file, test)[0]
    if not found:
        raise BaselineError(
            f"{source} holds no feature file, such as {test.images[0]}.surrey, and no result file, such as "
            f"comp1_cls_{test.name}_car.txt. It has {some(others, 3) or 'nothing'}"
        )
    for (path, name), scores in found.items():
        entry = entries[path.parent] = entries.get(path.parent) or {}
        if entry.setdefault(name, scores) is not scores:
            raise BaselineError(f"{path} is the second result file for {name} from its folder")
        if lacking := np.isinf(scores).sum():
            log.warning("%s has no score for %d images, which rank last", path, lacking)
    return True


def _names(paths: list[Path]) -> list[str]:
    """Short names where they differ, and whole paths otherwise."""
    names = [path.resolve().name.removesuffix(".tar.gz").removesuffix(".zip") for path in paths]
    return names if len(set(names)) == len(names) else list(map(str, paths))
