"""The evaluator: from matrices and their masks or sigsets to ROCs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from baseline.challenges.verification.by_target import open_scores
from baseline.challenges.verification.masks import check_fit, choose_mask, read_mask
from baseline.challenges.verification.roc import Roc, measure
from baseline.challenges.verification.sigsets import read_sigset
from baseline.core.errors import BaselineError
from baseline.evaluation.evaluate import labels_for

Paths = Sequence[str | Path]


def evaluate(
    files: Paths,
    masks: Paths = (),
    targets: Paths = (),
    queries: Paths = (),
    labels: Sequence[str] = (),
    fars: Sequence[float] = (),
    all_points: bool = False,
) -> list[Roc]:
    """One ROC per matrix. `masks`, `targets` and `queries` each hold one file for all matrices, or one for each."""
    if bool(targets) != bool(queries) or not (masks or targets):
        raise BaselineError("give --mask, or --target and --query for an unofficial mask from the subject names")
    if not all(0 < far < 1 for far in fars):
        raise BaselineError("a false accept rate must lie between 0 and 1")
    names = labels_for([Path(file) for file in files], labels)
    given = {"--mask": masks, "--target": targets, "--query": queries}
    jobs = []
    for file, mask, target, query in zip(files, *(_each(*item, len(files)) for item in given.items()), strict=True):
        chosen = choose_mask(mask, read_sigset(target), read_sigset(query)) if target else read_mask(mask)
        jobs.append((open_scores(file), chosen))
    for scores, mask in jobs:
        check_fit(scores.path, scores.shape, scores.lists, mask, [other for _, other in jobs])
    return [measure(*job, name, fars, all_points) for job, name in zip(jobs, names, strict=True)]


def _each(option: str, paths: Paths, count: int) -> list[Any]:
    if len(paths) not in (0, 1, count):
        raise BaselineError(f"{option} needs one file, or one for each of the {count} matrices, not {len(paths)}")
    return list(paths) if len(paths) == count else [paths[0] if paths else None] * count
