"""Fine-tuning SCRFD and a user's own network, on a dim copy of the demo's photographs, and exporting the result."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from test_scrfd import assert_among, by_the_contract, scene

import baseline
from baseline.core.boxes import iou
from baseline.models.tuned import read_tuned
from baseline.training.networks import NetworkTrainer

EXAMPLE = Path(__file__).parent.parent / "examples/train_detector.py"
MIN_FACE = 0.15


@pytest.fixture(scope="module")
def dim(finished_demo, tmp_path_factory):
    """Its labels hold whole heads, and some of its pictures hold no face."""
    folder, rng = tmp_path_factory.mktemp("dim") / "data", np.random.default_rng(0)
    shutil.copytree(finished_demo / "data", folder)
    for number in range(3):
        cv2.imwrite(str(folder / f"training/empty{number}.jpg"), np.full((200, 300, 3), 60 * number, np.uint8))
        with open(folder / "protocol/training.csv", "a") as protocol:
            protocol.write(f",empty{number}.jpg,,,,,\n")
    for path in sorted(folder.glob("*/*.jpg")):
        blurred = cv2.blur(cv2.imread(str(path)).astype(np.float32), (35, 9))
        cv2.imwrite(str(path), (blurred * 0.06 + 20 + rng.normal(0, 8, blurred.shape)).clip(0, 255).astype(np.uint8))
    return folder


@pytest.fixture(scope="module")
def stock(reference):
    return reference / "data/models/scrfd_500m_kps.onnx"


@pytest.fixture(scope="module")
def tuned(cli, dim, stock):
    model, options = dim.with_name("tuned.h5"), ("--rounds", 1, "--steps", 60, "--min-face", MIN_FACE)
    cli("finetune", "-d", dim, "--detector", stock, "-o", model, "--work", dim.with_name("work"), *options)
    return model


def system(detector):
    return baseline.Pipeline(detector=detector, min_face=MIN_FACE)


def rate(data, detector):
    (curve,) = baseline.evaluate("detection", data, [baseline.detect(data, system(detector)).files["detections"]])
    return curve.at(curve.images).rate


def test_scrfd_learns_the_camera(dim, stock, tuned):
    assert rate(dim, tuned) >= rate(dim, stock) + 0.2


def test_boxes_and_landmarks_stay_where_they_were(finished_demo, stock, tuned):
    paths = baseline.Protocol(finished_demo / "data").validation.paths
    overlaps, shifts = [], []
    for before, after in zip(system(stock).detect(paths), system(tuned).detect(paths), strict=True):
        before = before[before.scores > 0.5]
        after = after[iou(before.boxes[:, None], after.boxes).argmax(1)]
        overlaps += iou(before.boxes, after.boxes).tolist()
        shifts += (np.linalg.norm(after.landmarks - before.landmarks, axis=2) / before.boxes[:, 2:3]).tolist()
    assert np.median(overlaps) >= 0.85 and np.median(shifts) <= 0.05


def test_the_exported_file_gives_our_faces_at_any_size(cli, tuned):
    cli("export", tuned, "-o", "tuned.onnx")
    picture, unscaled = scene(0, (512, 256)), read_tuned(tuned).settings["face_pixels"]
    faces = baseline.Pipeline(detector=tuned, min_face=unscaled).detect(picture)
    assert_among(faces, by_the_contract("tuned.onnx", picture))
    assert "also an input" in cli("export", tuned, "-o", tuned, status=1).output
    assert "cannot read" in cli("export", "tuned.onnx", "-o", "again.onnx", status=1).output


def test_a_resumed_run_ends_like_an_undisturbed_one(dim, stock, monkeypatch):
    train, ends = NetworkTrainer.train, []

    def watched(self, number, rng):
        if number == 1 and len(ends) == 1 and not Path("stopped").exists():
            Path("stopped").touch()
            raise KeyboardInterrupt
        losses = train(self, number, rng)
        if number == 1:
            ends.append(np.concatenate([weight.numpy().ravel() for weight in self.weights().values()]))
        return losses

    monkeypatch.setattr(NetworkTrainer, "train", watched)
    baseline.finetune(dim, "whole.h5", system(stock), rounds=2, steps=2)
    with pytest.raises(KeyboardInterrupt):
        baseline.finetune(dim, "resumed.h5", system(stock), rounds=2, steps=2)
    baseline.finetune(dim, "resumed.h5", system(stock), rounds=2, steps=2)
    assert np.array_equal(*ends)


def test_the_users_own_network_is_trained_and_found_again(cli, finished_demo):
    data, plugin = finished_demo / "data", f"{EXAMPLE}:detector,backbone=test_resnet,pretrained=false"
    baseline.finetune(data, "mine.h5", system(plugin), rounds=1, steps=80)
    assert rate(data, "mine.h5") > 0.5
    assert "cannot be written as ONNX" in cli("export", "mine.h5", "-o", "mine.onnx", status=1).output

    shutil.rmtree("cache")  # as for somebody who was sent the file: it must not run the code that it names
    with pytest.raises(baseline.BaselineError, match="name it as"):
        system("mine.h5").detect(scene(0))
    shutil.copy(EXAMPLE, "own.py")
    with open("own.py", "a") as source:
        source.write("small = baseline.Builder(lambda request: build(request, 'test_resnet', False))")
    assert len(system("mine.h5,plugin=own.py:small").detect(scene(0)))
