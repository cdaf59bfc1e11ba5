"""The network against Caffe's output, its weight formats, and the download."""

import csv
import os
import pickle
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import torch

import baseline
from baseline.benchmark.inputs import make_weights
from baseline.core.files import checksum
from baseline.extraction import se_vgg2
from baseline.extraction.se_vgg2.formats import read_network


def error_against_caffe(reference, weights, **settings):
    folder = reference / "data/se-vgg2"
    [vector] = baseline.Pipeline(weights=weights, **settings).extractor.embed(
        baseline.read_image(folder / "input.png")[None]
    )
    expected = np.load(folder / "expected.npy")
    return np.linalg.norm(vector - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("name", ["senet50_ft_weight.pkl", "senet50_ft.caffemodel"])
def test_reference_vector(reference, seeded_weights, name):
    assert error_against_caffe(reference, seeded_weights / name, exact=True) < 1e-3


def test_reference_vector_at_the_default_precision(reference, seeded_weights):
    assert error_against_caffe(reference, seeded_weights / "senet50_ft_weight.pkl") < 1e-2


def test_albanies_conversion(reference, seeded_weights):
    state = read_network(seeded_weights / "senet50_ft_weight.pkl").state_dict()
    state["conv1.weight"] = state["conv1.weight"].flip(1)
    with open(reference / "data/se-vgg2/keys-dag.tsv") as keys:
        rows = list(csv.reader(keys, delimiter="\t"))[2:]
    torch.save({f"module.{theirs}": state.get(ours, torch.zeros(3)) for theirs, _, ours in rows}, "dag.pth")
    assert error_against_caffe(reference, "dag.pth", exact=True) < 1e-3


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    return make_weights(tmp_path_factory.mktemp("served") / "senet50_ft_dag.pth")


def test_weights_that_overflow_half_precision_run_in_float32(untrained, monkeypatch):
    monkeypatch.setattr("baseline.extraction.embedder.half_precision", lambda device: torch.float16)
    state = torch.load(untrained)
    state["bn1.weight"] *= 1e6
    torch.save(state, "large.pth")
    assert baseline.Pipeline(weights="large.pth").extractor.settings["precision"] == "float32"


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.pkl", lambda path, _: path.write_bytes(pickle.dumps(MakesAFolder())), "could run code"),
        ("a.pth", lambda path, _: torch.save(MakesAFolder(), path), "could run code"),
        ("a.pkl", lambda path, _: path.write_text("<!DOCTYPE html><p>Sign in"), "web page"),
        ("a.caffemodel", lambda path, _: path.write_text("<html>"), "web page"),
        ("a.pth", lambda path, good: path.write_bytes(good.read_bytes()[:5000]), "cut off"),
        ("a.pth", lambda path, _: torch.save({"conv1.weight": torch.zeros(1)}, path), "missing: bn1.weight.*misshapen"),
        ("a.h5", lambda path, _: path.write_text(""), "reads .pkl"),
    ],
)
def test_bad_weights_are_refused(untrained, name, write, message):
    write(Path(name), untrained)
    with pytest.raises(baseline.BaselineError, match=message):
        _ = baseline.Pipeline(weights=name).extractor
    assert not Path("ran").exists()


@pytest.fixture
def serve(untrained, monkeypatch):
    """Points the download at a local server."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=untrained.parent))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def point_at(name, sha256):
        url = f"http://127.0.0.1:{server.server_port}/{name}"
        weights = replace(se_vgg2.WEIGHTS, names=(untrained.name,), url=url, sha256=sha256)
        monkeypatch.setattr(se_vgg2, "builder", replace(se_vgg2.builder, weights=weights))

    yield point_at
    server.shutdown()
    server.server_close()


def test_download_is_checked_and_kept(serve, untrained):
    serve(untrained.name, checksum(untrained))
    assert checksum(untrained) in baseline.Pipeline().extractor.settings["model"]
    serve("gone", checksum(untrained))
    assert baseline.Pipeline().extractor.dimensions == 2048


@pytest.mark.parametrize(("served", "message"), [(True, "checksum is not"), (False, "failed")])
def test_a_failed_download_stops_the_run_before_any_detection(cli, serve, untrained, finished_demo, served, message):
    serve(untrained.name if served else "gone", "0" * 64)
    result = cli("run", "-d", finished_demo / "data", status=1)
    assert message in result.stderr and "--weights" in result.stderr
    assert not list(Path("cache").glob("*")) and not Path("work/detections").exists()
