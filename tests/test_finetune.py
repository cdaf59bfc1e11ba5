"""Fine-tuning, on a hazy copy of the demo's photographs with labels that are not the detector's framing."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import baseline
from baseline.core.boxes import iou
from baseline.models.tuned import read_tuned
from baseline.training import loop
from baseline.training.mtcnn import trainer
from baseline.training.mtcnn.student import PRelu

SHORT = ("--rounds", 2, "--steps", 40, "--min-face", 0.15)
TINY = {"rounds": 2, "steps": 2}


@pytest.fixture(scope="module")
def hazy(finished_demo, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("hazy") / "data", np.random.default_rng(0)
    shutil.copytree(finished_demo / "data", folder)
    for path in sorted(folder.glob("*/*.jpg")):
        blurred = cv2.blur(cv2.imread(str(path)).astype(np.float32), (25, 5))
        cv2.imwrite(str(path), (blurred * 0.2 + 90 + rng.normal(0, 8, blurred.shape)).clip(0, 255).astype(np.uint8))
    return folder


@pytest.fixture(scope="module")
def tuned(cli, hazy):
    without_validation = shutil.copytree(hazy, hazy.with_name("training-only"), ignore=shutil.ignore_patterns("valid*"))
    model = hazy.with_name("tuned.h5")
    result = cli("finetune", "-d", without_validation, "-o", model, "--work", hazy.with_name("work"), *SHORT)
    assert "stock" in result.stdout and model.with_name("tuned.h5-FROC.pdf").exists()
    return model


def system(**settings):
    return baseline.Pipeline(min_face=0.15, **settings)


def test_it_learns_the_camera(hazy, tuned):
    files = [baseline.detect(hazy, system(detector=name)).files["detections"] for name in ("mtcnn", tuned)]
    before, after = (curve.at(curve.images).rate for curve in baseline.evaluate("detection", hazy, files))
    assert after >= before + 0.2
    assert tuned.stat().st_size < 3_000_000


def test_boxes_and_landmarks_stay_where_they_were(finished_demo, tuned):
    paths = baseline.Protocol(finished_demo / "data").validation.paths
    overlaps, shifts = [], []
    for stock, ours in zip(system().detect(paths), system(detector=tuned).detect(paths), strict=True):
        ours = ours[iou(stock.boxes[:4, None], ours.boxes).argmax(1)]
        overlaps += iou(stock.boxes[:4], ours.boxes).tolist()
        shifts += (np.linalg.norm(ours.landmarks - stock.landmarks[:4], axis=2) / stock.boxes[:4, 2:3]).tolist()
    assert np.median(overlaps) >= 0.85 and np.median(shifts) <= 0.05


def test_the_command_line_beats_the_models_thresholds_which_beat_the_configs(tuned):
    Path("strict.toml").write_text("[detector]\nthresholds = [0.9, 0.9, 0.9]")
    own = tuple(read_tuned(tuned).settings["thresholds"])
    assert str(own) in system(config="strict.toml", detector=tuned).detector.settings["model"]
    assert "(0.5, 0.6, 0.7)" in system(detector=tuned, thresholds=(0.5, 0.6, 0.7)).detector.settings["model"]


def test_a_resumed_run_ends_like_an_undisturbed_one(hazy, monkeypatch):
    train, reached, mine, rounds = loop._train, [], trainer.mine, []

    def stopping_once(*args):
        rounds.append(None)
        if len(rounds) == 4:
            raise KeyboardInterrupt
        return mine(*args)

    monkeypatch.setattr(loop, "_train", lambda *args: reached.append(train(*args)) or reached[-1])
    monkeypatch.setattr(trainer, "mine", stopping_once)
    baseline.finetune(hazy, "whole.h5", system(), **TINY)
    with pytest.raises(KeyboardInterrupt):
        baseline.finetune(hazy, "resumed.h5", system(), **TINY)
    baseline.finetune(hazy, "resumed.h5", system(), **TINY)
    assert len(rounds) == 5
    torch.testing.assert_close(*reached, rtol=0, atol=0)


def test_a_model_that_is_no_better_is_not_presented(cli, finished_demo):
    arguments = "finetune", "-d", finished_demo / "data", "-o", "model.h5", "--rounds", 1, "--steps", 1, *SHORT[-2:]
    assert "Nothing beat the stock detector" in cli(*arguments).stdout
    assert system(detector="model.h5").detector.settings == system().detector.settings
    assert "left as it was" in cli(*arguments, status=1).stderr


def test_a_detector_that_cannot_be_tuned_is_refused(cli, hazy):
    Path("labels.toml").write_text('[detector]\nname = "labels"')
    assert "cannot be fine-tuned" in cli("finetune", "-d", hazy, "-o", "m.h5", "-c", "labels.toml", status=1).stderr
    with pytest.raises(baseline.BaselineError, match="cannot be fine-tuned"):
        baseline.finetune(hazy, "m.h5", system(detector=lambda picture: None))


def test_a_cut_off_model_gets_a_message(cli, hazy, tuned):
    Path("cut.h5").write_bytes(tuned.read_bytes()[:100_000])
    assert "cannot read cut.h5" in cli("detect", "-d", hazy, "--detector", "cut.h5", status=1).stderr


@pytest.mark.parametrize("shape", [(3, 4), (2, 4, 3, 5)])
def test_the_quick_prelu_has_the_right_gradient(shape):
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(PRelu.apply, [torch.randn(size).double().requires_grad_() for size in (shape, 4)])
