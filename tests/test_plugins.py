"""Users' own extractors, detectors and scoring functions."""

import json
import os
import subprocess
import sys
from copy import deepcopy
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import baseline
from baseline import AlignedCrop, BaselineError, Extractor, Pipeline, Pixels
from baseline.core.boxes import iou
from baseline.core.faces import Faces
from baseline.core.files import checksum
from baseline.core.landmarks import TEMPLATE
from baseline.core.opencv import cv2
from baseline.imaging.frames import Frames
from baseline.samples import portraits

PLUGIN = """
import numpy as np, torch
from pathlib import Path
from baseline import AlignedCrop, Extractor, Pixels
from parts.pooling import pool

weights = torch.from_numpy(np.load(Path(__file__).with_name("weights.npy")))
extractor = Extractor(lambda crops: pool(crops) @ weights, AlignedCrop(32), Pixels("RGB", 127.5, 127.5))
"""
POOLING = "def pool(crops):\n    return crops[:, :, ::{0}, ::{0}].flatten(1)[:, :192]\n"


def write_plugin(folder, step=4):
    """A plug-in with a weights file and a helper in a folder without __init__.py."""
    (folder / "parts").mkdir(parents=True)
    (folder / "model.py").write_text(PLUGIN)
    (folder / "parts/pooling.py").write_text(POOLING.format(step))
    np.save(folder / "weights.npy", np.random.default_rng(0).normal(size=(192, 16)).astype(np.float32))
    return f"{folder}/model.py:extractor"


def append(path, text):
    path.write_text(path.read_text() + text)


def thumbnail(crops):
    return crops[:, :, ::8, ::8].flatten(1)


def declared(model, **options):
    return Extractor(model, AlignedCrop(32), Pixels("RGB", 127.5, 127.5), **options)


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.BatchNorm2d(4), nn.Dropout(), nn.Flatten())


def test_edits_invalidate_features_and_nothing_else_does(cli, data, tmp_path):
    command = ["extract", "-d", "data", "--limit", "2", "--extractor", write_plugin(tmp_path / "mine")]
    other_process = [sys.executable, "-m", "baseline", *command]
    subprocess.run(other_process, check=True, env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "7"})
    assert "features of 2 reused" in cli(*command).stderr
    weights = tmp_path / "mine/weights.npy"
    for edit in (
        lambda: append(tmp_path / "mine/model.py", "SETTING = 1\n"),
        lambda: append(tmp_path / "mine/parts/pooling.py", "SETTING = 1\n"),
        lambda: np.save(weights, np.load(weights) + 1e-3),
    ):
        edit()
        assert "features of 0 reused" in cli(*command).stderr
        assert "features of 2 reused" in cli(*command).stderr


def test_plugins_named_alike_keep_their_own_helpers_and_results(cli, data, tmp_path):
    first, second = write_plugin(tmp_path / "v1"), write_plugin(tmp_path / "v2", step=2)
    cli("compare", "-d", data, "--limit", 3, "-e", first, second, "--json", "out.json")
    one, other = (path.read_text() for path in Path("results").glob("*/validation-scores.txt"))
    assert one != other
    assert [entry["label"] for entry in json.loads(Path("out.json").read_text())["results"]] == [first, second]


def test_a_users_network_is_left_as_it_was():
    network = small_network()
    before = deepcopy(network.state_dict())
    torch.save({f"module.{key}": value + 1 for key, value in before.items()}, "other.pt")
    own, other = (
        Pipeline(extractor=network, preset="arcface", weights=weights).transform(portraits()[0, 0]).features
        for weights in (None, "other.pt")
    )
    assert not np.allclose(own, other, atol=0.01)
    assert network.training
    assert all(torch.equal(value, before[key]) for key, value in network.state_dict().items())


def test_training_a_network_further_invalidates_its_features():
    network = small_network()
    before = Pipeline(extractor=declared(network)).stores()[1].folder
    assert Pipeline(extractor=declared(network.eval())).stores()[1].folder == before
    network[0].bias.data += 1e-4
    assert Pipeline(extractor=declared(network)).stores()[1].folder != before


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (declared(lambda crops: crops), "must be faces x values"),
        (declared(lambda crops: thumbnail(crops)[:1]), "must be faces x values"),
        (declared(lambda crops: {"features": thumbnail(crops)}), "gave dict"),
        (declared(lambda crops: thumbnail(crops) / 0), "NaN or infinite"),
        (declared(lambda crops: crops.missing), r"AttributeError.*test_plugins.py, line \d+"),
        (declared(lambda crops: nn.functional.dropout(thumbnail(crops))), r"call .eval\(\)"),
        (thumbnail, r"does not declare its input format.*arcface.*sface"),
        (3, "is not a baseline.Extractor"),
        ("nothing.py:model", "Choose from: se-vgg2"),
        ("magface:weights.pth", "use --weights"),
    ],
)
def test_a_faulty_extractor_fails_before_any_image(model, message):
    with pytest.raises(BaselineError, match=message):
        Pipeline(extractor=model).extractor  # noqa: B018


def test_means_for_another_range_are_refused():
    with pytest.raises(BaselineError, match="multiply these by 255"):
        Pixels("RGB", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (np.ones((2, 5)), "it must give"),
        ((np.ones((2, 4)), np.ones(3)), "it must give"),
        ((np.ones((1, 4)), [np.nan]), "NaN"),
        (([[5, 5, -1, 9]], [1]), "without width"),
    ],
)
def test_a_faulty_detector_fails_before_any_image(output, message):
    with pytest.raises(BaselineError, match=message):
        Pipeline(detector=lambda image: output).detector  # noqa: B018


def test_a_plugin_installed_as_a_package(cli, data, tmp_path, monkeypatch):
    source, site = tmp_path / "source", tmp_path / "site-packages"
    (source / "thumbs").mkdir(parents=True)
    (source / "pyproject.toml").write_text(
        '[project]\nname = "thumbs"\nversion = "1"\n'
        '[project.entry-points."baseline.extractors"]\nthumb = "thumbs:extractor"\n'
    )
    (source / "thumbs/pooling.py").write_text(POOLING.format(4))
    (source / "thumbs/__init__.py").write_text(
        "from baseline import *\nfrom .pooling import pool\nextractor = Extractor(pool, AlignedCrop(32), Pixels('BGR'))"
    )
    install = ["install", "-q", "--no-index", "--no-build-isolation", "--target", site, source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    monkeypatch.syspath_prepend(site)
    assert "from thumbs; ready" in cli("list").stdout
    command = "extract", "-d", data, "--limit", 2, "--extractor", "thumb"
    cli(*command, "-w", "features.h5")
    assert baseline.load_features("features.h5").features.shape[1] == 192
    assert "features of 2 reused" in cli(*command).stderr
    append(site / "thumbs/pooling.py", "SETTING = 1\n")
    assert "features of 0 reused" in cli(*command).stderr


def test_a_download_gets_its_name_only_with_the_right_checksum(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Path("served.pt").write_bytes(b"weights")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        weights = partial(
            baseline.Weights, "mine", ("mine.pt",), "me", f"http://127.0.0.1:{server.server_port}/served.pt"
        )
        with pytest.raises(BaselineError, match="checksum is not"):
            weights("0" * 64).locate()
        assert not list(Path("cache").iterdir())
        assert weights(checksum("served.pt")).locate().read_bytes() == b"weights"
        server.shutdown()
    assert weights(checksum("served.pt")).locate() == tmp_path / "cache/mine.pt"


@given(st.floats(-3, 3), st.floats(0.3, 2), st.integers(-20, 60), st.sampled_from([112, (40, 64)]))
def test_alignment_is_a_bilinear_warp_with_a_black_border(angle, zoom, shift, size):
    image = cv2.GaussianBlur(portraits()[0, 0], (0, 0), 1)
    width, height = (size, size) if size == 112 else size
    template = np.array(TEMPLATE) * [width / 112, height / 112]
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    back = np.array([[cos, -sin, shift], [sin, cos, 30]])
    landmarks = (template @ back[:, :2].T + back[:, 2])[None].astype(np.float32)
    faces = Faces(np.zeros(1, int), np.ones((1, 4)), np.ones(1), landmarks)
    ours = AlignedCrop(size, template)(Frames.of([image], torch.device("cpu")), faces)[0].permute(1, 2, 0).numpy()
    theirs = cv2.warpAffine(np.float32(image), back, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    assert np.abs(ours - theirs).mean() < 0.2


def test_labelled_heads_get_mtcnns_landmarks(data):
    ours = baseline.load_features(data, Pipeline(extractor="lbphs"))
    given = baseline.load_features(data, Pipeline(detector="labels", extractor=declared(thumbnail)))
    labels = baseline.Protocol(data).validation.labels
    assert np.array_equal(given.boxes, labels.boxes)
    assert np.array_equal(given.subjects, labels.subjects)
    overlap = iou(given.boxes[:, None], ours.boxes) * (given.files[:, None] == ours.files) * (ours.scores > 0.9)
    nearest = overlap.argmax(1)
    error = np.linalg.norm(given.landmarks - ours.landmarks[nearest], axis=2).mean(1) / ours.boxes[nearest, 2]
    assert np.quantile(error, 0.9) < 0.05


def test_anyones_boxes_feed_recognition(cli, data):
    images = baseline.Protocol(data).validation
    rows = [
        f"{images.files[image]},{','.join(map(str, box))},0.5\n"
        for image, box in zip(images.labels.image, images.labels.boxes + 2, strict=True)
    ]
    Path("theirs.csv").write_text("".join(rows))
    outcome = baseline.score(data, Pipeline(detector="theirs.csv", extractor="lbphs"))
    assert np.array_equal(baseline.read_scores(outcome.files["scores"]).rows.boxes, images.labels.boxes + 2)
    assert baseline.evaluate("recognition", data, outcome.files["scores"])[0].at(100).rate > 0.8
    assert (
        "no row for any image" in cli("detect", "-d", data, "-y", "test", "--detector", "theirs.csv", status=1).stderr
    )


def test_own_template_and_similarity(cli, data):
    Path("rules.py").write_text(
        "import numpy as np\n"
        "def median(features): return np.median(features, 0)\n"
        "def closeness(probes, templates): return -np.abs(probes[:, None] - templates).sum(2)\n"
        "def wrong(probes, templates): return probes[:, 0]\n"
    )
    common = "-d", data, "--extractor", "lbphs", "--template", "rules.py:median", "--no-unknown-templates"
    cli("enroll", *common, "-w", "templates.h5")
    cli("score", *common, "--similarity", "rules.py:closeness", "-w", "scores.txt")
    templates, system = baseline.load_templates("templates.h5"), Pipeline(extractor="lbphs")
    assert templates.subjects.tolist() == list(range(1, 8))
    probes = templates.projection(baseline.load_features(data, system).features)
    expected = -np.abs(probes[:, None] - templates.vectors).sum(2)
    rows = baseline.read_scores("scores.txt").rows
    assert np.allclose(rows.similarities[:, 0], expected.max(1), atol=1e-4)
    assert np.array_equal(rows.subjects[:, 0], templates.subjects[expected.argmax(1)])
    assert "probes x templates" in cli("score", *common, "--similarity", "rules.py:wrong", status=1).stderr


def test_compare_detects_once_and_agrees_with_the_evaluator(cli, data, tmp_path):
    extractors = "-e", "lbphs", write_plugin(tmp_path / "mine"), "-l", "old", "new"
    shown = cli("compare", "-d", data, *extractors, "-w", "plot.png", "--json", "compared.json").stdout
    assert "difference from old" in shown
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    assert len(list(Path("work/detections").iterdir())) == 1
    files = sorted(Path("results").glob("*/validation-scores.txt"))
    compared = json.loads(Path("compared.json").read_text())["results"]
    evaluated = baseline.evaluate("recognition", data, files)
    assert [entry["curve"] for entry in compared] == [curve.as_json()["curve"] for curve in evaluated]


def test_compare_refuses_a_faulty_extractor_before_any_work(cli, data):
    assert "magface_epoch_00025.pth" in cli("compare", "-d", data, "-e", "lbphs", "magface", status=1).stderr
    assert not Path("results").exists()


def test_a_file_that_a_plugin_leaves_open_is_complete_at_exit(data):
    Path("mine.py").write_text("LOG = open('log.txt', 'w')\ndef find(rgb): LOG.write('x')")
    command = "detect", "-d", data, "--limit", "1", "--detector", "mine.py:find"
    subprocess.run([sys.executable, "-m", "baseline", *command], check=True)
    assert Path("log.txt").read_text().startswith("x")
