"""Comparing combinations of settings, and finding each experiment again."""

import json
import shutil
from pathlib import Path

import pytest

import baseline

LBPHS = "--extractor", "lbphs"
SCORER = """
import numpy as np

class Scaled:
    def __init__(self, by):
        self.by = by

    def fit(self, gallery):
        subjects = np.unique(gallery.subjects[gallery.subjects >= 0])
        return {"subjects": subjects, "firsts": [gallery.features[gallery.subjects == one][0] for one in subjects]}

    def score(self, fitted, faces):
        return -self.by * np.abs(faces.features[:, None, :99] - fitted["firsts"][:, :99]).sum(2)
"""


def rates(path):
    return {one["label"]: one for one in json.loads(Path(path).read_text())["results"]}


def test_every_combination_is_rated_and_shares_the_stored_work(cli, data):
    Path("mine.py").write_text(SCORER)
    varied = "--scorers", "cosine", "mine.py:Scaled,by=2", "--vary", "scoring.max_scores=1,5"
    stored = sorted(Path("work").glob("[df]e*/*/*"))
    cli("compare", "-d", data, *LBPHS, *varied, "--json", "all.json", "--table", "t.tex", "-R", 3, "--at", 50)
    found = rates("all.json")
    assert list(found) == [f"{one}, max_scores={n}" for one in ("cosine", "Scaled, by=2") for n in (1, 5)]
    assert sorted(Path("work").glob("[df]e*/*/*")) == stored
    assert Path("t.tex").read_text().count(r"max\_scores") == 4
    alone = baseline.score(data, baseline.Pipeline(extractor="lbphs", scorer="mine.py:Scaled,by=2", max_scores=5))
    [curve] = baseline.evaluate("recognition", data, alone.files["scores"], rank=3)
    assert found["Scaled, by=2, max_scores=5"]["curve"] == curve.as_json()["curve"]
    assert curve.end().correct > found["Scaled, by=2, max_scores=1"]["correct"]


def test_detectors_and_configs_are_compared_without_an_extractor(cli, data):
    Path("few.toml").write_text("[detector]\nmax_faces = 1")
    varied = "-c", "default", "few.toml", "--detectors", "mtcnn", "labels"
    cli("compare", "-d", data, *varied, "--measure", "froc", "--limit", 1, "--json", "all.json")
    found = {label: one["correct"] for label, one in rates("all.json").items()}
    assert list(found) == ["default, mtcnn", "default, labels", "few, mtcnn", "few, labels"]
    assert found["default, mtcnn"] == found["default, labels"] > found["few, mtcnn"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary detector.size=1,2", "unknown field `size`"),
        ("--vary detector.thresholds=[0.5,0.5,0.5],[1,2]", "length 3"),
        ("--vary min_face=20,40 --min-face 30", "given twice"),
        ("--vary detector.factor", "takes a key and its values"),
        ("--scorers cosine nothing", "none of the scorers"),
        ("--vary se_vgg2.crop=upright,2018 -l one", "for 2 combinations"),
        ("--xlim 0 1", "logarithmic"),
        ("--at 0.5", "no operating point"),
    ],
)
def test_a_faulty_ablation_is_refused_before_any_work(cli, data, options, message):
    assert message in cli("compare", "-d", data, *LBPHS, *options.split(), status=1).stderr
    assert not Path("results").exists()


def test_a_taken_folder_name_gains_what_differs(data):
    def folder(source=data, limit=2, **options):
        outcome = baseline.score(source, baseline.Pipeline(extractor="lbphs", **options), limit=limit)
        return outcome.files["scores"].parent.name.removeprefix("default_mtcnn_lbphs")

    assert folder(scorer="learned") == "_learned"
    assert [folder(), folder(max_scores=3, limit=1), folder()] == ["", "_limit-1_max_scores-3", ""]
    assert folder(shutil.copytree(data, "copy")) == "_data-copy"
    assert folder(shutil.copytree(data, "other/copy")) == folder("other/copy") != folder("copy") == "_data-copy"


def test_named_experiments_are_kept_apart_and_listed(cli, data):
    cli("score", "-d", data, *LBPHS, "--name", "first")
    cli("score", "-d", data, *LBPHS, "--name", "first")
    assert "differs in max_scores=1" in cli("score", "-d", data, *LBPHS, "--name", "first", "-m", 1, status=1).stderr
    assert "cannot name" in cli("detect", "-d", data, "--name", "../out", status=1).stderr
    cli("detect", "-d", data, "--limit", 2, "--name", "trial")

    shown = cli("experiments", "--at", 3, "--json", "listed.json").stdout
    first, trial = json.loads(Path("listed.json").read_text())["results"]
    [curve] = baseline.evaluate("recognition", data, "results/first/validation-scores.txt")
    assert (first["experiment"], first["extractor"], first["identification"]) == ("first", "lbphs", curve.at(3).rate)
    assert (trial["other settings"], trial["detection"], trial["identification"]) == ("limit=2", 1, None)
    assert f"{curve.at(3).rate:.4f}" in shown

    shutil.rmtree(data)
    assert "has no identification rate" in cli("experiments").stderr


def test_a_trial_on_few_subjects_says_that_it_drops_strangers(cli, data):
    labels = baseline.Protocol(data).validation.labels
    dropped = sum(
        subject == -1 and 1 not in labels.subjects[labels.image == image]
        for image, subject in zip(labels.image, labels.subjects, strict=True)
    )
    assert f"drops {dropped} of the 20 unknown faces" in cli("score", "-d", data, *LBPHS, "--subjects", 1).stderr
