"""The trained extractors that have names, their downloads, and the configs that use them."""

import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from torch import nn

from baseline import AlignedCrop, BaselineError, BoxCrop, Extractor, Faces, OnnxModel, Pipeline, Pixels, UprightCrop
from baseline.core.files import checksum
from baseline.core.landmarks import TEMPLATE
from baseline.core.opencv import cv2
from baseline.extraction import edgeface, published
from baseline.imaging.frames import Frames
from baseline.samples import portraits

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
CROPS = np.stack([cv2.resize(face, (112, 112)) for face in portraits()[:3, 0]]) // np.uint8([1, 2, 3])
PLANES = torch.from_numpy(CROPS).permute(0, 3, 1, 2).float()


class LowRank(nn.Sequential):
    def __init__(self, layer):
        super().__init__()
        self.linear1 = nn.Linear(layer.in_features, 5, bias=False)
        self.linear2 = nn.Linear(5, layer.out_features)


class IResNet(nn.Module):
    """In small, with the layers of the three published networks and each one's way to end."""

    def __init__(self, name):
        super().__init__()
        self.name = name
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 4, 1), nn.BatchNorm2d(8), nn.PReLU(8))
        self.block = nn.Sequential(nn.BatchNorm2d(8), nn.Conv2d(8, 8, 3, 2, 1, groups=8), nn.PReLU(8))
        self.shortcut = nn.MaxPool2d(1, 2)
        self.head = nn.Sequential(nn.Dropout(), nn.Linear(8 * 14 * 14, 16), nn.BatchNorm1d(16))
        for weights in self.parameters():
            nn.init.normal_(weights, std=0.3)

    def features(self, x):
        x = self.stem((x - 127.5) * 0.0078125 if self.name == "sface" else x)
        x = self.block(x) + self.shortcut(x)
        return self.head(x.reshape(x.size(0), -1) if self.name == "adaface-ir101" else x.flatten(1))

    def forward(self, x):
        x = self.features(x)
        return x / x.norm(2, 1, True) if self.name == "adaface-ir101" else x


def export(network, path):
    axes = {"images": {0: "batch"}}
    torch.onnx.export(network.eval(), PLANES[:1], path, input_names=["images"], dynamic_axes=axes, dynamo=False)


def one_face(scale):
    landmarks = np.float32([TEMPLATE]) * scale
    return Faces(np.zeros(1, int), np.float32([[20, 20, 72, 72]]) * scale, np.ones(1, np.float32), landmarks)


@pytest.fixture
def server():
    """Serves ./served on this machine."""
    Path("served").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="served")) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


@pytest.mark.parametrize(("name", "network"), [("xs", "edgenext_x_small"), ("s", "edgenext_small")])
def test_edgeface_files_with_low_rank_layers(name, network):
    torch.manual_seed(0)
    theirs = nn.ModuleDict({"model": timm.create_model(network, num_classes=512, ls_init_value=1.0)}).eval()
    for path, layer in list(theirs.named_modules()):
        if isinstance(layer, nn.Linear) and "head" not in path:
            theirs.set_submodule(path, LowRank(layer))
    torch.save(theirs.state_dict(), "weights.pt")
    ours = Pipeline(extractor=f"edgeface-{name}", weights="weights.pt").extractor.embed(CROPS)
    assert ours == pytest.approx(theirs["model"](PLANES / 127.5 - 1).detach().numpy(), abs=1e-4)
    with pytest.raises(BaselineError, match="does not fit"):
        Pipeline(extractor="edgeface-xxs", weights="weights.pt").extractor.embed(CROPS)


@pytest.mark.parametrize(
    ("name", "inputs"),
    [("arcface-r50", PLANES / 127.5 - 1), ("adaface-ir101", PLANES.flip(1) / 127.5 - 1), ("sface", PLANES)],
)
def test_networks_published_as_onnx_get_their_input_and_keep_their_length(name, inputs):
    torch.manual_seed(0)
    network = IResNet(name)
    export(network, "net.onnx")
    ours = Pipeline(extractor=name, weights="net.onnx", exact=True).extractor.embed(CROPS)
    assert ours == pytest.approx(network.features(inputs).detach().numpy(), abs=1e-3)


def test_a_download_shows_its_terms_once_and_is_checked(server, monkeypatch, caplog):
    export(IResNet("sface"), "served/net.onnx")
    local = replace(published.sface.weights, url=f"{server}/net.onnx")
    monkeypatch.setattr(published, "sface", replace(published.sface, weights=local))
    with pytest.raises(BaselineError, match="checksum is not 0ba9fbfa"):
        Pipeline(extractor="sface").extractor.embed(CROPS)
    assert local.present() is None

    local = replace(local, sha256=checksum("served/net.onnx"))
    monkeypatch.setattr(published, "sface", replace(published.sface, weights=local))
    caplog.clear()
    for _ in range(2):
        assert Pipeline(extractor="sface").extractor.embed(CROPS).shape == (3, 16)
    assert caplog.text.count("Apache-2.0") == 1


def test_a_face_and_its_mirror_image_get_one_feature():
    extractor = Extractor(lambda crops: crops[:, 0, 56], BoxCrop(112), Pixels("RGB"), version="1")
    frames = [Frames.of([picture], torch.device("cpu")) for picture in (CROPS[0], CROPS[0, :, ::-1])]
    plain, light = (Pipeline(config, extractor=extractor).extractor for config in ("default", "light"))
    assert light(frames[0], one_face(1)) == pytest.approx(light(frames[1], one_face(1)), abs=1e-5)
    assert plain(frames[0], one_face(1)) != pytest.approx(plain(frames[1], one_face(1)), abs=1e-2)
    assert plain.settings["crop"] == "BoxCrop(size=112, margin=0.0, stretch=False)" != light.settings["crop"]
    assert light.settings.keys() - plain.settings.keys() == {"mirror"}


@pytest.mark.parametrize("crop", [AlignedCrop(112), BoxCrop(64), UprightCrop(64)])
def test_antialiasing_averages_the_noise_of_large_faces_and_leaves_small_ones(crop):
    large = cv2.resize(portraits()[0, 0], (700, 700), interpolation=cv2.INTER_CUBIC) // 2 + 64
    noisy = (large + np.random.default_rng(0).integers(-60, 61, large.shape)).astype(np.uint8)
    clean, noisy = (Frames.of([picture], torch.device("cpu")) for picture in (large, noisy))
    smooth, truth = replace(crop, antialias=True), crop(clean, one_face(6))
    assert (smooth(noisy, one_face(6)) - truth).std() < (crop(noisy, one_face(6)) - truth).std() / 3
    assert torch.equal(smooth(noisy, one_face(0.9)), crop(noisy, one_face(0.9)))


def test_an_onnx_file_that_stays_on_the_cpu_says_so_and_takes_all_cores(monkeypatch, caplog):
    export(IResNet("sface"), "net.onnx")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    session = OnnxModel("net.onnx").session(torch.device("cuda", 0))
    assert session.get_session_options().intra_op_num_threads == 3 and "[onnx-gpu]" in caplog.text


@pytest.fixture
def light_weights(reference):
    Path("models").mkdir()
    shutil.copy(reference / "data/models/edgeface_xxs.pt", "models")
    shutil.copy(reference / "data/models/scrfd_2.5g_kps.onnx", "models/det_2.5g.onnx")


def test_audience_knows_people_again_with_the_light_models(cli, light_weights):
    av = pytest.importorskip("av")
    faces = [
        np.pad(portraits()[who, picture], ((24, 24), (34, 34), (0, 0))) for who, picture in ((0, 0), (1, 0), (0, 4))
    ]
    with av.open("v.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 4, width=160, height=160)
        for picture in (shown for face in faces for shown in [face] * 4 + [face * 0] * 4):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    assert "2 people" in cli("audience", "v.mp4", "--detector", "scrfd-2.5g", "--extractor", "edgeface-xxs").stdout


def test_the_light_demo_names_everyone(cli, light_weights):
    assert "28 / 28" in cli("demo", "-c", "light").stdout
    undeclared = replace(Pipeline("light").extractor.declared, strangers=None)
    guess = Pipeline("light", extractor=undeclared).extractor.strangers
    assert guess.cosine == pytest.approx(edgeface.STRANGERS["edgeface-xxs"].cosine, abs=0.06)
