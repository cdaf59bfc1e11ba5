"""How often the 95 % intervals hold the truth, on simulated sets.

python -m baseline.benchmark.interval_coverage [--trials 1000] [--images 500] [--subjects 100]
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from baseline.core.faces import Labels
from baseline.evaluation.differences import differences
from baseline.evaluation.evaluate import Matched, match
from baseline.evaluation.tables import format_table
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import ScoreFile, Scores

POPULATION = 300_000  # images in the set whose numbers stand for the truth
THRESHOLD = 1.5


def simulate(kind: str, images: int, subjects: int, rng: np.random.Generator) -> list[Matched]:
    """Two related systems on one set. Some images and some subjects are harder, and false events come in bursts."""
    faces, clutter = rng.poisson(2, images), rng.negative_binomial(1, 0.4, images)
    image = np.concatenate([np.repeat(np.arange(images), count) for count in (faces, clutter)])
    count, is_face = len(image), np.arange(len(image)) < faces.sum()
    boxes = np.column_stack([100.0 * np.arange(count), np.zeros(count), np.full((count, 2), 50)])
    visits = rng.gamma(4, size=subjects)
    person = rng.choice(subjects, count, p=visits / visits.sum())
    known = is_face & (rng.random(count) < 0.5)
    numbers, truth = np.arange(count), np.where(known, person, -1)
    labels = Labels(image, boxes, truth, numbers, np.zeros(count, bool), numbers)[is_face]
    data = ImageSet("simulated", Path(), list(map(str, range(images))), labels)

    shared = rng.normal(0, 0.4, images)[image] + rng.normal(0, 0.6, count)
    if kind == "recognition":
        shared += known * rng.normal(0, 0.6, subjects)[person]
    matched = []
    for skill in (2.0, 2.3):
        scores = shared + rng.normal(0, 0.4, count) + skill * (known if kind == "recognition" else is_face)
        rows = Scores(image, boxes, scores, person[:, None], scores[:, None])[rng.random(count) < 0.9]
        matched.append(match(kind, data, ScoreFile(Path(), data.files, rows)))
    return matched


def coverage(kind: str, images: int, subjects: int, trials: int, resamples: int = 1000) -> dict[str, float]:
    """The share of trials in which each interval held the truth."""
    rng, given = np.random.default_rng(0), {"a given threshold": THRESHOLD}
    population = [system.curve("") for system in simulate(kind, POPULATION, POPULATION, rng)]
    held = defaultdict(list)
    for trial in range(trials):
        first, second = (system.curve("", resamples, trial, given) for system in simulate(kind, images, subjects, rng))
        for point, gap in zip(first.points(), differences(second, first), strict=True):
            if point.allowed is None:
                true = [curve.above(given.get(point.name, -np.inf)) for curve in population]
            else:
                true = [curve.at(point.allowed * POPULATION / images) for curve in population]
            checks = {"rate": (point.interval, true[0].rate), "difference": (gap.interval, true[1].rate - true[0].rate)}
            if point.name in given:
                checks["false events"] = point.false_interval, true[0].false * images / POPULATION
            for name, (interval, value) in checks.items():
                if interval:
                    held[f"{name} at {point.name}"].append(interval[0] <= value <= interval[1])
    return {name: float(np.mean(results)) for name, results in held.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in (("trials", 1000), ("images", 500), ("subjects", 100)):
        parser.add_argument(f"--{option}", type=int, default=default)
    found = {kind: coverage(kind, **vars(parser.parse_args())) for kind in ("detection", "recognition")}
    rows = [[name, *(f"{shares[name]:.1%}" for shares in found.values())] for name in found["detection"]]
    print(format_table([["interval of", *found], *rows]))
