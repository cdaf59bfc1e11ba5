"""Fine-tuning an extractor: a small network of the user's, on the sample faces, and EdgeFace."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import baseline
from baseline import BaselineError, BoxCrop, Extractor, Pipeline, Pixels
from baseline.core.opencv import cv2
from baseline.core.vectors import unit_length
from baseline.models.tuned import read_tuned
from baseline.samples import portraits
from baseline.training.extractor import judging, trainer

PLUGIN = """
import torch
from torch import nn
from baseline import BoxCrop, Detector, Extractor, Pixels

face = [[6, 16, 80, 92]], [1], [[(28, 52), (64, 52), (46, 71), (31, 89), (61, 89)]]
detector = Detector(lambda picture: face, mtcnn_framing=True, version="1")
torch.manual_seed(0)
network = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.Tanh(), nn.Flatten(), nn.Linear(8 * 64, 64))
extractor = Extractor(network, BoxCrop(32), Pixels("RGB", 127.5, 127.5))
"""
OURS = {"detector": "mine.py:detector", "extractor": "mine.py:extractor"}
CROPS = np.stack([cv2.resize(face, (32, 32)) for face in portraits()[:3, 0]])


def lay_out(folder, fade):
    """Ten subjects and two strangers. `fade` is how much the exposure differs between pictures."""
    rng = np.random.default_rng(0)
    (folder / "protocol").mkdir(parents=True)
    for which, pictures in (("training", range(6)), ("validation", range(6, 10))):
        (folder / which).mkdir()
        rows = ["FACE_ID,FILE,SUBJECT_ID,FACE_X,FACE_Y,FACE_WIDTH,FACE_HEIGHT"]
        for person in range(12):
            for picture in pictures:
                face = portraits()[person, picture] * (1 - fade * rng.random()) + 255 * fade * rng.random()
                cv2.imwrite(str(folder / which / f"{person}-{picture}.png"), face.clip(0, 255).astype(np.uint8))
                rows.append(f"{len(rows)},{person}-{picture}.png,{person + 1 if person < 10 else -1},6,16,80,92")
        (folder / "protocol" / f"{which}.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def faded(tmp_path_factory):
    return lay_out(tmp_path_factory.mktemp("faded"), 0.6)


@pytest.fixture(autouse=True)
def plug_in(own_folder):
    Path("mine.py").write_text(PLUGIN)


@pytest.fixture
def tuned(cli, faded):
    options = "--detector", "mine.py:detector", "--extractor", "mine.py:extractor", "--rounds", 1, "--steps", 30
    assert "held-out subjects" in cli("finetune", "--tune", "extractor", "-d", faded, "-o", "tuned.h5", *options).stdout
    return Path("tuned.h5").resolve()


def embed(**settings):
    return Pipeline(**settings).extractor.embed(CROPS)


def test_the_users_network_learns_and_its_file_works_from_anywhere(faded, tuned, monkeypatch):
    def named(extractor):
        pipeline = Pipeline(detector=f"{tuned.parent}/mine.py:detector", extractor=extractor, unknown_templates=False)
        return baseline.evaluate("recognition", faded, [baseline.score(faded, pipeline).files["scores"]])[0].end().rate

    before, origin = named("mine.py:extractor"), read_tuned(tuned).origin
    assert origin["subjects"] == {"trained on": 8, "held out": 2} and origin["stock"]["name"] == "mine.py:extractor"
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert named(tuned) >= before + 0.2
    with pytest.raises(BaselineError, match="name it with --extractor"):
        Pipeline(detector=tuned).detect(CROPS[0])
    with pytest.raises(BaselineError, match="tuned already"):
        baseline.finetune(faded, "again.h5", Pipeline(extractor=tuned), tune="extractor")


def test_a_strangers_file_runs_no_plug_in(tuned):
    expected = embed(extractor=tuned)
    shutil.rmtree("cache")
    with pytest.raises(BaselineError, match="not by you"):
        embed(extractor=tuned)
    assert embed(extractor="mine.py:extractor", weights=tuned) == pytest.approx(expected)


def test_the_export_gives_the_same_features(cli, tuned):
    assert "BoxCrop(size=32" in cli("export", tuned, "-o", "tuned.onnx").stdout
    exported = Extractor(baseline.OnnxModel("tuned.onnx"), BoxCrop(32), Pixels("RGB", 127.5, 127.5))
    assert embed(extractor=exported) == pytest.approx(embed(extractor=tuned), abs=1e-4)
    assert str(Path.cwd()).encode() not in Path("tuned.onnx").read_bytes()


def test_the_export_never_replaces_the_stock_weights(cli, faded):
    Path("stock.bin").write_text("0")
    Path("mine.py").write_text(f"open('stock.bin').read(){PLUGIN}")
    baseline.finetune(faded, "tuned.h5", Pipeline(**OURS), tune="extractor", rounds=1, steps=1)
    assert "also an input" in cli("export", "tuned.h5", "-o", "stock.bin", status=1).stderr


def test_a_model_that_cannot_be_identified_is_not_resumed(faded, monkeypatch):
    train, rounds = trainer.ExtractorTrainer.train, []

    def stopping(self, number, rng):
        rounds.append(number)
        if number:
            raise KeyboardInterrupt
        return train(self, number, rng)

    monkeypatch.setattr(trainer.ExtractorTrainer, "train", stopping)
    Path("mine.py").write_text(f"{PLUGIN}import os\nnetwork[1].forward = lambda x: x * float(os.getenv('GAIN', 1))")
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            baseline.finetune(faded, "tuned.h5", Pipeline(**OURS), tune="extractor", rounds=2, steps=1)
    assert rounds == [0, 1, 0, 1]


def test_a_resumed_run_ends_like_an_undisturbed_one(faded, monkeypatch):
    train, rounds = trainer.ExtractorTrainer.train, []

    def stopping_once(self, number, rng):
        rounds.append(number)
        if len(rounds) == 4:
            raise KeyboardInterrupt
        return train(self, number, rng)

    def tune(name):
        baseline.finetune(faded, name, Pipeline(**OURS), tune="extractor", rounds=2, steps=4)
        return read_tuned(Path(name)).weights

    monkeypatch.setattr(trainer.ExtractorTrainer, "train", stopping_once)
    whole = tune("whole.h5")
    with pytest.raises(KeyboardInterrupt):
        tune("resumed.h5")
    torch.testing.assert_close(tune("resumed.h5"), whole, rtol=0, atol=0)
    assert rounds == [0, 1, 0, 1, 1] and not torch.equal(
        whole["0.weight"], Pipeline(**OURS).extractor.declared.model[0].weight
    )


def test_a_run_without_a_gradient_scaler_resumes_with_one_as_on_a_gpu(faded, monkeypatch):
    train, scaler, scaled = trainer.ExtractorTrainer.train, torch.amp.GradScaler, []

    def stopping_once(self, number, rng):
        scaled.append(self.parts()["scaler"].is_enabled())
        if len(scaled) == 2:
            raise KeyboardInterrupt
        return train(self, number, rng)

    monkeypatch.setattr(trainer.ExtractorTrainer, "train", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        baseline.finetune(faded, "tuned.h5", Pipeline(**OURS), tune="extractor", rounds=2, steps=1)
    monkeypatch.setattr(torch.amp, "GradScaler", lambda device, enabled: scaler(device))
    baseline.finetune(faded, "tuned.h5", Pipeline(**OURS), tune="extractor", rounds=2, steps=1)
    assert scaled == [False, False, True]


def test_a_network_that_diverges_is_an_error_and_not_a_rate_of_zero(faded, monkeypatch):
    monkeypatch.setattr("baseline.training.extractor.student.MATRIX_RATE", float("inf"))
    with pytest.raises(BaselineError, match="no longer finite"):
        baseline.finetune(faded, "tuned.h5", Pipeline(**OURS), tune="extractor", rounds=1, steps=1)
    assert not Path("tuned.h5").exists()


def test_a_network_that_learns_nothing_is_delivered_as_it_was(faded):
    class Levelling(nn.Module):
        """Exposure is nothing to it, and its weights cannot change a feature's direction."""

        def __init__(self):
            super().__init__()
            self.gains = nn.Parameter(torch.ones(2))

        def forward(self, crops):
            return (crops - crops.mean((1, 2, 3), keepdim=True)).flatten(1) * self.gains.sum()

    extractor = Extractor(Levelling(), BoxCrop(32), Pixels("RGB"))
    pipeline = Pipeline(detector="mine.py:detector", extractor=extractor)
    assert not baseline.finetune(faded, "same.h5", pipeline, tune="extractor", rounds=1, steps=1).improved
    assert np.array_equal(embed(extractor=extractor, weights="same.h5"), embed(extractor=extractor))
    with pytest.raises(BaselineError, match="a Python object"):
        embed(extractor="same.h5")


def test_what_cannot_be_tuned_is_refused(cli, faded):
    few = shutil.copytree(faded, "few")
    rows = (faded / "protocol/training.csv").read_text().splitlines()
    Path("few/protocol/training.csv").write_text("\n".join(rows[:20]))
    command = "finetune", "--tune", "extractor", "-o", "model.h5", "--detector", "mine.py:detector", "--extractor"
    assert "cannot be fine-tuned" in cli(*command, "lbphs", "-d", faded, status=1).stderr
    assert "at least 8 known subjects" in cli(*command, "mine.py:extractor", "-d", few, status=1).stderr
    assert "mine.py" in cli(*command, "mine.py:extractor", "-d", faded, "-o", "mine.py", status=1).stderr
    assert "--tune extractor" in cli("finetune", "-d", faded, "-o", "model.h5", "--extractor", "lbphs", status=1).stderr


def test_a_tuned_edgeface_needs_no_other_file(faded, reference):
    shutil.copy(reference / "data/models/edgeface_xxs.pt", "stock.pt")
    pipeline = Pipeline("light", detector="mine.py:detector", weights="stock.pt")
    baseline.finetune(faded, "tuned.h5", pipeline, tune="extractor", rounds=1, steps=1)
    Path("stock.pt").unlink()
    crops = np.stack([cv2.resize(face, (112, 112)) for face in portraits()[:3, 0]])
    ours, stock = (one.extractor.embed(crops) for one in (Pipeline(extractor="tuned.h5"), pipeline))
    assert torch.cosine_similarity(torch.tensor(ours), torch.tensor(stock)).min() > 0.95


def test_a_held_out_face_is_never_compared_with_itself():
    # Subject 1's faces are at right angles, so neither finds the other. Subject 2's agree. The stranger is like them.
    features = np.float32([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1], [0.6, 0, 0.8]])
    curve = judging.open_set_curve(features, features[None], np.array([1, 1, 2, 2, -1]), 2018)
    assert (curve.total, curve.end().correct, curve.end().false) == (4, 2, 5)
    assert curve.at(0).threshold == 1 and curve.above(0.5).false == 1


def test_a_subjects_only_picture_is_no_free_hit():
    plain, worse = unit_length(np.random.default_rng(0).normal(size=(400, 64))).reshape(2, 200, 64)
    assert judging.merit(judging.open_set_curve(plain, np.stack([plain, worse]), np.arange(200), 2018)) < 0.02
    curve = judging.open_set_curve(plain, np.stack([plain, plain]), np.arange(200), 2018)
    assert (curve.total, judging.merit(curve)) == (200, 1)
