"""Against what the published code gives."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import baseline
from baseline.cli import scripts_2018


def assert_reproduces(reference, ours, name, share):
    wanted = reference / "data/reference-scores" / name
    check = [sys.executable, reference / "tools/compare_scores.py", ours, wanted, "--at-least", str(share)]
    result = subprocess.run(check, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.split()[0]


@pytest.mark.parametrize("batch", [1, 5])
def test_wider_detections(cli, reference, batch):
    cli("detect", "-d", reference / "data/wider", "-c", "uccs-2018", "-w", "ours.txt", "--batch-size", batch)
    assert_reproduces(reference, "ours.txt", "wider-detection.txt", 0.99)


def test_18_mp_detections_through_the_2018_script(cli, reference, large_frames):
    cli("-d", large_frames, "--batch-size", 3, command=scripts_2018.baseline_detector)
    assert_reproduces(reference, "results/UCCS-v2-detection-baseline-validation.txt", "frames-detection.txt", 0.99)


def test_recognition_scores(cli, reference, seeded_weights):
    weights = seeded_weights / "senet50_ft_weight.pkl"
    cli("run", "-d", reference / "data/people", "-c", "uccs-2018", "--weights", weights, "-w", "ours.txt")
    share = assert_reproduces(reference, "ours.txt", "people-recognition.txt", 0.98)
    assert cli("diff", "ours.txt", reference / "data/reference-scores/people-recognition.txt").stdout.startswith(share)


@pytest.mark.parametrize("case", ["detection", "recognition_rank1", "recognition_rank5"])
def test_2018_evaluators(cli, reference, case):
    folder = reference / "data/evaluator-cases/2018"
    expected = json.loads((folder / "expected.json").read_text())[case]
    kind, _, rank = case.partition("_rank")
    cli("evaluate", kind, "-d", folder, "-r", folder / "scores.txt", "--json", "out.json", *(["-R", rank] * bool(rank)))
    [result] = json.loads(Path("out.json").read_text())["results"]
    false, correct = (np.array(result["curve"][key]) for key in ("false", "correct"))
    at_false = {n: correct[false <= int(n)].max(initial=0) for n in expected["correct_at_false"]}
    assert {key: result[key] for key in ("total", "correct", "false")} | {"correct_at_false": at_false} == expected


@pytest.mark.parametrize(("case", "file"), [("detection", "detections.txt"), ("recognition_rank1", "scores.txt")])
def test_2024_evaluators(reference, case, file):
    folder = reference / "data/evaluator-cases/2024"
    expected = json.loads((folder / "expected.json").read_text())[case]
    [curve] = baseline.evaluate(case.split("_")[0], folder, folder / file)
    assert (curve.total, curve.images) == (expected["total"], expected["images"])
    assert set(map(tuple, expected["points"])) <= {(0, 0), *zip(curve.false, curve.correct, strict=True)}


def test_lbphs_names_people_and_writes_a_submission(cli, reference):
    people = reference / "data/people"
    outcome = baseline.run(people, baseline.Pipeline(extractor="lbphs"))
    curve = outcome.curves["recognition"]
    assert curve.correct[-1] / curve.total >= 0.95
    assert curve.at(2).rate >= 0.88
    assert baseline.load_templates(outcome.files["templates"]).subjects.tolist() == [-2, -1, *range(1, 17)]

    cli("run", "-d", people, "--extractor", "lbphs", "-y", "test", "-w", "test.txt")
    submission = baseline.read_scores("test.txt")
    assert {name for name in baseline.Protocol(people).test.files if name.startswith("image")} <= set(submission.files)
    assert 1 <= submission.rows.subjects.shape[1] <= 10
