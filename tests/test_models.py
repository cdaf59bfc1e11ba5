"""The built-in models, their weight files and the worked examples."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from facenet_pytorch import InceptionResnetV1
from torch import nn
from torch.nn import functional

import baseline
from baseline import BaselineError, BoxCrop, Extractor, Pipeline, Pixels
from baseline.core.boxes import iou
from baseline.core.opencv import cv2
from baseline.samples import compose, portraits

EXAMPLES = Path(__file__).parents[1] / "examples"
DLIB = f"{EXAMPLES}/dlib_resnet.py:extractor"
RESNET = "resnet18.a1_in1k"
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def crops(count, size=112):
    return np.stack([cv2.resize(face, (size, size)) for face in portraits()[:count, 0]])


def planes(rgb):
    return torch.from_numpy(rgb).permute(0, 3, 1, 2).float()


def embed(pictures, **settings):
    return Pipeline(exact=True, **settings).extractor.embed(pictures)


def assert_close(ours, theirs):
    theirs = theirs.detach().numpy()
    assert np.abs(ours - theirs).max() < 1e-3 * np.abs(theirs - theirs.mean(0)).max()


def export(network, path, shape, dynamic=False):
    axes = {"images": {0: "batch"}} if dynamic else None
    torch.onnx.export(network.eval(), torch.zeros(shape), path, input_names=["images"], dynamic_axes=axes, dynamo=False)


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 4, 16, 16), nn.Flatten())


@pytest.fixture(scope="module")
def resnet():
    return timm.create_model(RESNET, pretrained=True, num_classes=0).eval()


def test_timm_gets_its_own_preprocessing(resnet):
    from PIL import Image
    from timm.data import create_transform, resolve_model_data_config

    prepare = create_transform(**resolve_model_data_config(resnet) | {"crop_pct": 1})
    expected = resnet(torch.stack([prepare(Image.fromarray(crop)) for crop in crops(2, 224)]))
    assert_close(embed(crops(2, 224), extractor=f"timm:{RESNET}"), expected)
    torch.save(resnet.state_dict() | {"fc.weight": torch.ones(9, 512), "fc.bias": torch.ones(9)}, "tuned.pth")
    assert_close(embed(crops(2, 224), extractor="timm:resnet18", weights="tuned.pth"), expected)


def test_timm_through_the_command(cli, data, resnet):
    cli("extract", "-d", data, "--limit", 1, "--extractor", f"timm:{RESNET}", "-w", "features.h5")
    features = baseline.load_features("features.h5").features
    assert features.shape[1] == 512
    assert np.allclose(np.linalg.norm(features, axis=1), 1, atol=1e-5)


def test_an_onnx_export_agrees_with_its_original(data, resnet):
    export(resnet, "resnet.onnx", (1, 3, 112, 112), dynamic=True)
    pictures = baseline.Protocol(data).validation.paths[:2]
    exported, original = (
        np.concatenate([faces.features for faces in Pipeline(extractor=model, preset="adaface").transform(pictures)])
        for model in ("resnet.onnx", resnet)
    )
    assert len(original) >= 8
    assert np.abs(exported - original).max() < 1e-5


@pytest.mark.parametrize(
    ("preset", "batch", "prepare"),
    [
        ("arcface", 1, lambda rgb: (rgb - 127.5) / 127.5),
        ("AdaFace", 3, lambda rgb: (rgb.flip(1) - 127.5) / 127.5),
        ("adaface-original", 3, lambda rgb: (rgb.flip(1) - 127.5) / 127.5),
        ("adaface-cvlface", 3, lambda rgb: (rgb - 127.5) / 127.5),
        ("magface", 16, lambda rgb: rgb.flip(1) / 255),
        ("sface", 2, lambda rgb: rgb),
    ],
)
def test_presets_and_fixed_batch_sizes(preset, batch, prepare):
    export(small_network(), "net.onnx", (batch, 3, 112, 112))
    assert_close(embed(crops(5), extractor="net.onnx", preset=preset), small_network()(prepare(planes(crops(5)))))


def test_onnx_with_channels_last_and_another_size():
    class ChannelsLast(nn.Module):
        def forward(self, images):
            return images[:, ::8, ::8].flatten(1)

    export(ChannelsLast(), "net.onnx", (1, 64, 64, 3))
    with pytest.raises(BaselineError, match=r"takes input of shape .* crops are 112 x 112"):
        embed(crops(1), extractor="net.onnx", preset="arcface")
    extractor = Extractor(baseline.OnnxModel("net.onnx"), BoxCrop(64), Pixels("RGB"))
    assert np.array_equal(embed(crops(3, 64), extractor=extractor), crops(3, 64)[:, ::8, ::8].reshape(3, -1))
    assert Pipeline(extractor=extractor).stores()[1].folder == Pipeline(extractor=extractor).stores()[1].folder


def test_weights_beside_an_onnx_file_count():
    onnx = pytest.importorskip("onnx")
    export(small_network(), "whole.onnx", (1, 3, 112, 112))
    onnx.save(onnx.load("whole.onnx"), "net.onnx", save_as_external_data=True, location="net.data")
    before = Pipeline(extractor="net.onnx", preset="sface").stores()[1].folder
    (np.fromfile("net.data", np.float32) * 2).tofile("net.data")
    assert Pipeline(extractor="net.onnx", preset="sface").stores()[1].folder != before


def test_pixels_are_not_scaled_twice():
    onnx = pytest.importorskip("onnx")
    export(small_network(), "net.onnx", (1, 3, 112, 112))
    model = onnx.load("net.onnx")
    model.graph.node[0].name, model.graph.node[1].name = "_minusscalar0", "_mulscalar0"
    onnx.save(model, "net.onnx")
    with pytest.raises(BaselineError, match="--preset arcface-mxnet"):
        embed(crops(1), extractor="net.onnx", preset="arcface")
    assert embed(crops(1), extractor="net.onnx", preset="arcface-mxnet").shape == (1, 196)


def test_onnx_faults_name_the_way_out(cli, data, monkeypatch):
    export(small_network(), "net.onnx", (1, 3, 112, 112))
    Path("cut.onnx").write_bytes(Path("net.onnx").read_bytes()[:5000])
    Path("page.onnx").write_text("<html>Sign in</html>")

    def fault(*options):
        return cli("extract", "-d", data, "--extractor", *options, status=1).stderr

    assert "arcface | arcface-mxnet | adaface-original | adaface-cvlface | magface | sface" in fault("net.onnx")
    assert "cut off" in fault("cut.onnx", "--preset", "sface")
    assert "web page" in fault("page.onnx", "--preset", "sface")
    assert "not YuNet" in fault("lbphs", "--detector", "net.onnx")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert 'pip install ".[onnx]"' in fault("net.onnx", "--preset", "sface")


def magface_by_the_paper(images):
    """iResNet-100 step by step. It makes up each weight as it goes, under the publisher's name for it."""
    state, generator = {}, torch.Generator().manual_seed(0)

    def weight(name, *shape, mean=0.0, spread=0.1):
        return state.setdefault(name, torch.rand(shape, generator=generator).sub_(0.5).mul_(2 * spread).add_(mean))

    def conv(name, maps, outputs, side, stride=1):
        shape = outputs, maps.shape[1], side, side
        kernel = weight(f"{name}.weight", *shape, spread=np.prod(shape[1:]) ** -0.5)
        return functional.conv2d(maps, kernel, None, stride, side // 2)

    def norm(name, maps):
        """Small variances, so that a wrong epsilon shows."""
        means = {"running_mean": 0, "running_var": 1e-4, "weight": 1e-2, "bias": 0}
        parts = [weight(f"{name}.{key}", maps.shape[1], mean=at, spread=at / 4 or 0.1) for key, at in means.items()]
        return functional.batch_norm(maps, *parts, eps=2e-5)

    def prelu(name, maps):
        return functional.prelu(maps, weight(f"{name}.weight", maps.shape[1], mean=0.25))

    maps = prelu("prelu", norm("bn1", conv("conv1", images, 64, 3)))
    for stage, blocks in enumerate((3, 13, 30, 3)):
        for block in range(blocks):
            at, width = f"layer{stage + 1}.{block}", 64 << stage
            hidden = prelu(f"{at}.prelu", norm(f"{at}.bn2", conv(f"{at}.conv1", norm(f"{at}.bn1", maps), width, 3)))
            if block == 0:
                maps = norm(f"{at}.downsample.1", conv(f"{at}.downsample.0", maps, width, 1, 2))
            maps = maps + norm(f"{at}.bn3", conv(f"{at}.conv2", hidden, width, 3, 1 if block else 2))
    flat = norm("bn2", maps).flatten(1)
    return norm("features", flat @ weight("fc.weight", 512, 25088).T + weight("fc.bias", 512)), state


def test_magface_loads_the_published_layout_strictly():
    expected, state = magface_by_the_paper(planes(crops(2)).flip(1) / 255)

    def save(prefix, tensors):
        named = {prefix + key: value for key, value in tensors.items()} | {"module.fc.weight": torch.ones(512, 9)}
        torch.save({"epoch": 25, "arch": "iresnet100", "state_dict": named}, "magface.pth")

    save("features.module.", state)
    assert_close(embed(crops(2), extractor="magface", weights="magface.pth"), expected)
    save("module.features.", {key: value for key, value in state.items() if value.ndim == 1})
    with pytest.raises(BaselineError, match=r"IResNet100; missing: conv1.weight, layer1.0.conv1.weight"):
        embed(crops(1), extractor="magface", weights="magface.pth")


def test_facenet_is_found_in_the_models_folder(cli):
    assert re.search("facenet +weights absent", cli("list").stdout)
    torch.manual_seed(0)
    network, inputs = InceptionResnetV1(classify=True, num_classes=5), (planes(crops(3, 160)) - 127.5) / 128
    for module in network.modules():
        module.momentum = 1
    with torch.no_grad():
        network(inputs)  # gives BatchNorm statistics, without which all faces look alike
    Path("models").mkdir()
    torch.save(network.state_dict(), "models/20180402-114759-vggface2.pt")
    assert re.search("facenet +weights present", cli("list").stdout)
    network.classify = False
    assert_close(embed(crops(3, 160), extractor="facenet"), network.eval()(inputs))


@pytest.fixture
def yunet(reference):
    return reference / "data/yunet/face_detection_yunet_2023mar.onnx"


def test_yunet_equals_opencv_on_a_small_picture(yunet):
    scene, _ = compose(list(portraits()[:3, 0]), (600, 280), (1.2, 1.8), np.random.default_rng(0))
    rows = cv2.FaceDetectorYN.create(str(yunet), "", (600, 280), 0.6).detect(scene[..., ::-1].copy())[1]
    Path("models").mkdir()
    shutil.copy(yunet, "models")
    faces = Pipeline(detector="yunet", thresholds=(0, 0, 0.6)).detect(scene)
    assert len(faces) == 3
    assert np.allclose(np.column_stack([faces.boxes, faces.landmarks.reshape(-1, 10), faces.scores]), rows, atol=1e-3)
    assert [len(faces) for faces in Pipeline(detector=yunet).detect([scene[:1, :1], scene[:12], scene * 0])] == [0] * 3


def test_yunet_finds_small_and_huge_faces_in_18_megapixels(yunet):
    frame, heads = np.full((3456, 5184, 3), 90, np.uint8), []
    for left, zoom in ((100, 2), (600, 7), (2000, 30)):
        head = cv2.resize(portraits()[zoom % 12, 0], None, fx=zoom, fy=zoom)
        frame[50 : 50 + len(head), left : left + head.shape[1]] = head
        heads.append((left, 50, head.shape[1], len(head)))
    faces = Pipeline(detector=yunet).detect(frame)
    assert (faces.scores > 0.7).sum() == 3
    assert iou(np.array(heads)[:, None], faces.boxes[:3]).max(1).min() > 0.45


def test_the_detector_example():
    scene, heads = compose(list(portraits()[:3, 0]), (640, 400), (1.2, 1.8), np.random.default_rng(1))
    faces = Pipeline(detector=f"{EXAMPLES}/facenet_mtcnn.py:detector").detect(scene)
    assert iou(heads[:, None], faces.boxes[:3]).max(1).min() > 0.4


def test_the_dlib_example_tells_people_apart():
    pytest.importorskip("dlib")
    faces = Pipeline(extractor=DLIB, max_faces=1).transform(list(portraits()[:3, :2].reshape(6, 112, 92, 3)))
    features = np.concatenate([one.features for one in faces])
    assert (features @ features.T - np.eye(6)).argmax(1).tolist() == [1, 0, 3, 2, 5, 4]


def test_the_dlib_example_on_real_photographs(reference):
    pytest.importorskip("dlib")
    people = reference / "data/people"
    scores = baseline.score(people, Pipeline(extractor=DLIB, max_faces=1), subjects=4).files["scores"]
    assert baseline.evaluate("recognition", people, scores, only_present=True)[0].at(2).rate >= 0.97
