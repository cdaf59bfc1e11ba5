"""The learned scorer, and the scorers among the examples."""

from pathlib import Path

import numpy as np
import pytest

import baseline
from baseline.core.vectors import unit_length
from baseline.scoring.cosine import Cosine
from baseline.scoring.learned import Learned
from baseline.scoring.scorer import Gallery, LabelledFaces

EXAMPLES = Path(__file__).parents[1] / "examples"


def faces_of(people, subjects, rng):
    """A camera that pulls each face toward one spot, the more the worse the picture is."""
    count = len(people)
    spot = np.random.default_rng(0).normal(size=people.shape[1])
    features = people + rng.normal(size=people.shape) + rng.uniform(0, 2, (count, 1)) * spot
    blank = np.zeros(count, int), np.zeros((count, 4)), np.ones(count), np.zeros((count, 5, 2))
    return LabelledFaces(*blank, features=unit_length(features), subjects=subjects)


def watchlist(subjects):
    """A gallery, and probes of which half are strangers."""
    rng, ids = np.random.default_rng(1), np.arange(subjects).repeat(3)
    people = rng.normal(size=(subjects, 64))
    probes = np.vstack([people[ids], rng.normal(size=(len(ids), 64))])
    return faces_of(people[ids], ids, rng), faces_of(probes, np.append(ids, np.full(len(ids), -1)), rng)


def scores_of(scorer, gallery, probes):
    return scorer.score(scorer.fit(Gallery(lambda: [gallery[:7], gallery[7:]])), probes)


def test_it_discounts_what_the_camera_gives_every_face():
    gallery, probes = watchlist(100)

    def rate(scores):
        threshold = np.quantile(scores.max(1)[probes.subjects < 0], 0.95)
        return np.mean(((scores.argmax(1) == probes.subjects) & (scores.max(1) > threshold))[probes.subjects >= 0])

    assert rate(scores_of(Learned(), gallery, probes)) > rate(scores_of(Cosine(), gallery, probes)) + 0.2


def test_a_face_is_scored_alike_in_any_company():
    gallery, probes = watchlist(100)
    alone = scores_of(Learned(), gallery, probes[5:6])
    np.testing.assert_allclose(alone, scores_of(Learned(), gallery, probes)[5:6], atol=1e-6)


@pytest.mark.parametrize("subjects", [1, 2, 30])
def test_with_few_people_it_gives_plain_cosines(subjects):
    gallery, probes = watchlist(subjects)
    np.testing.assert_allclose(scores_of(Learned(), gallery, probes), scores_of(Cosine(), gallery, probes), atol=1e-6)


def test_it_works_behind_a_projection_and_is_fitted_again_by_forget(cli, data):
    options = "-d", data, "--extractor", "lbphs", "--scorer", "learned"
    cli("score", *options, "-w", "scores.txt")
    assert baseline.evaluate("recognition", data, "scores.txt")[0].at(100).rate > 0.9
    cli("enroll", *options, "-w", "fitted.h5")
    assert "Not made again" not in cli("forget", "-d", data, "-s", 3, "--yes").stdout
    assert baseline.load_templates("fitted.h5").subjects[-6:].tolist() == [1, 2, 4, 5, 6, 7]


@pytest.mark.parametrize(
    "scorer", ["objectosphere.py:Objectosphere,steps=60", "several_templates.py:SeveralTemplates,most=2"]
)
def test_an_example_scorer_names_the_subjects(cli, data, scorer):
    cli("score", "-d", data, "--extractor", "lbphs", "--scorer", EXAMPLES / scorer, "-w", "scores.txt")
    assert baseline.evaluate("recognition", data, "scores.txt")[0].at(100).rate > 0.8
