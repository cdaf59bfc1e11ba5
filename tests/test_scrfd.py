"""SCRFD with trained weights: against ONNX Runtime on the same pixels, at all sizes of face, and in batches."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import helper, numpy_helper

from baseline import BaselineError, Pipeline
from baseline.benchmark import operations
from baseline.benchmark.peer import InsightFace
from baseline.core.boxes import intersection, iou
from baseline.detection.scrfd.network import Network
from baseline.imaging.frames import Frames, as_pixels
from baseline.samples import compose, portraits


@pytest.fixture
def scrfd(reference):
    return reference / "data/models/scrfd_2.5g_kps.onnx"


def scene(seed, size=(640, 640)):
    return compose(list(portraits()[seed : seed + 3, 0]), size, (1.0, 1.6), np.random.default_rng(seed))[0]


def in_publishers_layout(path):
    """No batch axis, and the heads permuted so that the pictures of a batch come out interleaved."""
    model = onnx.load(path)
    widths = iter([1, 4, 10] * 3)
    for node in model.graph.node:
        if node.op_type == "Transpose":
            node.attribute[0].ints[:] = [2, 3, 0, 1]
        if node.op_type == "Reshape":
            node.input[1] = f"{node.output[0]} shape"
            model.graph.initializer.append(numpy_helper.from_array(np.array([-1, next(widths)]), node.input[1]))
    for output in model.graph.output:
        del output.type.tensor_type.shape.dim[0]
    onnx.save(model, "publisher.onnx")
    return Path("publisher.onnx")


def by_the_contract(model, picture):
    """Rows of score, corners and landmarks for every anchor, from ONNX Runtime."""
    session = onnxruntime.InferenceSession(model)
    blob = (picture.transpose(2, 0, 1)[None].astype(np.float32) - 127.5) / 128
    outputs, rows = session.run(None, {session.get_inputs()[0].name: blob}), []
    for level, stride in enumerate((8, 16, 32)):
        scores, distances, points = (output.reshape(-1, output.shape[-1]) for output in outputs[level::3])
        y, x = np.mgrid[0 : picture.shape[0] : stride, 0 : picture.shape[1] : stride]
        anchors = np.column_stack([x.ravel(), y.ravel()]).repeat(2, 0)
        steps = np.hstack([distances * [-1, -1, 1, 1], points]) * stride
        rows.append(np.hstack([scores, np.tile(anchors, 7) + steps]))
    return np.vstack(rows)


@torch.no_grad()
def all_rows(network, pictures):
    anchors = network(torch.tensor(np.stack(pictures)).permute(0, 3, 1, 2).float())
    return torch.cat([anchors.logits.sigmoid()[..., None], anchors.corners, anchors.landmarks], 2).numpy()


def assert_among(faces, rows):
    corners = np.hstack([faces.boxes[:, :2], faces.boxes[:, :2] + faces.boxes[:, 2:]])
    ours = np.column_stack([faces.scores * 1000, corners, faces.landmarks.reshape(-1, 10)])
    assert (faces.scores > 0.6).sum() == 3
    assert np.abs(ours[:, None] - rows * [1000, *[1] * 14]).max(2).min(1).max() < 0.05


@pytest.mark.parametrize("name", ["scrfd_2.5g_kps", "scrfd_2.5g_fixed", "scrfd_500m_kps", "publisher"])
def test_every_export_gives_onnx_runtimes_faces_alone_and_in_a_batch(scrfd, name):
    path = in_publishers_layout(scrfd) if name == "publisher" else scrfd.with_name(f"{name}.onnx")
    pictures = [scene(0), scene(3)]
    expected = [by_the_contract(path, picture) for picture in pictures]
    assert_among(Pipeline(detector=path, min_face=16).detect(pictures[0]), expected[0])
    assert np.abs(all_rows(Network(onnx.load(path)), pictures) - expected).max() < 0.01


def test_an_export_with_group_normalisation_is_read_and_written_again(scrfd):
    model, rng = onnx.load(scrfd), np.random.default_rng(0)
    graph, first = model.graph, model.graph.node[0].output[0]
    constants = {"groups": np.array([0, 3, -1]), "scale": rng.random(3, np.float32), "bias": rng.random(3, np.float32)}
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    graph.node[1].input[0] = "normal"
    for node in reversed(
        [
            helper.make_node("Reshape", [first, "groups"], ["grouped"]),
            helper.make_node("InstanceNormalization", ["grouped", "scale", "bias"], ["flat"]),
            helper.make_node("Shape", [first], ["shape"]),
            helper.make_node("Reshape", ["flat", "shape"], ["normal"]),
        ]
    ):
        graph.node.insert(1, node)
    network, expected = Network(model), by_the_contract(model.SerializeToString(), scene(0))
    assert np.abs(all_rows(network, [scene(0)]) - expected).max() < 0.05
    assert np.abs(by_the_contract(network.as_onnx().SerializeToString(), scene(0)) - expected).max() < 0.05


def test_a_picture_gets_the_same_faces_among_others_of_any_size(scrfd):
    pictures = [scene(0, (460, 200)), scene(1, (640, 400)), np.zeros((1, 1, 3), np.uint8), scene(2, (470, 210))]
    pipeline = Pipeline(detector=scrfd, **{"compute.images": 4})
    together = pipeline.detect(pictures)
    assert [len(faces) > 0 for faces in together] == [True, True, False, True]
    for picture, faces in zip(pictures, together, strict=True):
        assert np.allclose(pipeline.detect(picture).landmarks, faces.landmarks, atol=0.01)


@pytest.mark.parametrize("count", [1, 3])
def test_a_batch_waits_for_its_device_twice(scrfd, count):
    frames = Frames([as_pixels(scene(seed)) for seed in range(count)], torch.device("cpu"))
    figures = operations.counts({"detector": scrfd, "extractor": "lbphs", "device": "cpu"}, frames)
    assert figures["faces"] >= count and figures["detector, waits per batch"] == 2


@pytest.mark.skipif(InsightFace.has_cuda(), reason="needs ONNX Runtime's CPU build")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_the_peer_is_not_timed_on_the_cpu_beside_a_gpu(scrfd):
    peer = InsightFace(torch.device("cuda", 0), scrfd, None, (640, 640), 0.5, mirror=False)
    with pytest.raises(BaselineError, match="cannot use cuda:0"):
        peer._session(scrfd, 1)


@pytest.mark.parametrize(("min_face", "zooms"), [(0.05, (2, 7, 30)), (60, (0.8, 2, 30))])
def test_small_and_huge_faces_are_each_found_once_in_18_megapixels(scrfd, min_face, zooms):
    frame, heads = np.full((3456, 5184, 3), 90, np.uint8), []
    for number, (left, zoom) in enumerate(zip((100, 600, 2000), zooms, strict=True)):
        head = cv2.resize(portraits()[number, 0], None, fx=zoom, fy=zoom)
        frame[50 : 50 + len(head), left : left + head.shape[1]] = head
        heads.append((left, 50, head.shape[1], len(head)))
    faces = Pipeline(detector=scrfd, min_face=min_face).detect(frame)
    assert iou(np.array(heads)[:, None], faces.boxes[faces.scores > 0.5]).max(1).min() > 0.45
    assert ((intersection(np.array(heads)[:, None], faces.boxes) > faces.boxes[:, 2:].prod(1) / 2).sum(1) == 1).all()


def test_crops_get_mtcnns_framing_without_mtcnn(scrfd, reference, monkeypatch):
    files = sorted((reference / "data/people/validation").glob("*.jpg"))[::30]
    wanted = np.array([faces.boxes[0] for faces in Pipeline().detect(files)])
    Path("models").mkdir()
    shutil.copy(scrfd, "models/det_2.5g.onnx")
    monkeypatch.setattr("baseline.detection.detector.Mtcnn", None)
    found = Pipeline(detector="scrfd-2.5g").detect(files)
    assert np.median(iou(wanted, np.array([faces.framing[0] for faces in found]))) > 0.89


def test_an_export_without_landmarks_gets_them_from_o_net(scrfd):
    model = onnx.load(scrfd)
    del model.graph.output[6:]
    onnx.save(model, "plain.onnx")
    plain, full = (Pipeline(detector=path).detect(scene(0))[:3] for path in ("plain.onnx", scrfd))
    assert np.allclose(plain.boxes, full.boxes)
    assert 0 < np.abs(plain.landmarks - full.landmarks).mean() < 5


def test_a_file_that_is_no_sound_scrfd_is_refused(scrfd):
    Path("cut.onnx").write_bytes(scrfd.read_bytes()[:100_000])
    model = onnx.load(scrfd)
    model.graph.node[1].CopyFrom(helper.make_node("Celu", model.graph.node[1].input, model.graph.node[1].output))
    onnx.save(model, "odd.onnx")
    model = onnx.load(scrfd)
    model.graph.output[0].name, model.graph.output[3].name = model.graph.output[3].name, model.graph.output[0].name
    onnx.save(model, "reordered.onnx")
    for name, message in {"cut": "cut off", "odd": "needs the operators Celu", "reordered": "outputs are not"}.items():
        with pytest.raises(BaselineError, match=message):
            Pipeline(detector=f"{name}.onnx").detect(scene(0))
