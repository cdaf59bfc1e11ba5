"""Models and pictures in other conventions give the right result or a refusal, never a wrong number."""

import numpy as np
import pytest
import torch
from PIL import Image

import baseline
from baseline import AlignedCrop, BaselineError, Detector, Extractor, Pipeline, Pixels
from baseline.core.boxes import iou
from baseline.core.files import write_rows
from baseline.core.opencv import cv2
from baseline.formats.rows import LABELLED
from baseline.imaging.frames import Frames
from baseline.samples import compose, portraits


@pytest.fixture(scope="module")
def mtcnn():
    finder = Pipeline(min_face=60, thresholds=(0.6, 0.7, 0.9), device="cpu").detector
    return lambda image: finder(Frames.of([image], finder.device))


@pytest.fixture(scope="module")
def scene():
    return compose(list(portraits()[4:8, 2]), (900, 400), (1.3, 2), np.random.default_rng(1))[0]


def corners(boxes):
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


@pytest.mark.parametrize(
    ("convention", "message"),
    [
        (lambda f: (corners(f.boxes), f.scores), "read as two corners"),
        (lambda f: (corners(f.boxes)[:, [1, 2, 3, 0]], f.scores), "top, right, bottom and left"),
        (lambda f: (f.boxes + np.hstack([f.boxes[:, 2:] / 2, 0 * f.boxes[:, 2:]]), f.scores), "a centre and a size"),
        (lambda f: (f.boxes / 640, f.scores), "shares of the image"),
        (lambda f: (f.boxes, f.scores, f.landmarks[:, [1, 0, 2, 4, 3]]), "left and right swapped"),
        (lambda f: (f.boxes, f.scores, f.landmarks - f.boxes[:, None, :2]), "do not form a face"),
        (lambda f: (f.boxes, f.scores, f.landmarks[:, [2, 0, 1, 3, 4]]), "picture's left"),
    ],
)
def test_other_conventions_are_refused_before_any_image(mtcnn, convention, message):
    with pytest.raises(BaselineError, match=message):
        Pipeline(detector=Detector(lambda image: convention(mtcnn(image)), version="1"), max_faces=1).detector  # noqa: B018


def test_a_detector_of_large_faces_is_tried_too_and_finding_nothing_is_no_fault(mtcnn, scene):
    def large(image):
        faces = mtcnn(image)
        return corners(faces.boxes[faces.boxes[:, 3] > 250]), faces.scores[faces.boxes[:, 3] > 250]

    with pytest.raises(BaselineError, match="two corners"):
        Pipeline(detector=large).detect(scene)
    assert len(Pipeline(detector=lambda image: None).detect(scene)) == 0


@pytest.mark.parametrize(
    "model", [lambda crops: torch.ones(len(crops), 8), lambda crops: crops.mean((1, 2, 3))[:, None] * torch.ones(8)]
)
def test_features_that_do_not_vary_are_refused(model):
    with pytest.raises(BaselineError, match="the same features"):
        Pipeline(extractor=Extractor(model, AlignedCrop(32), Pixels("RGB"), version="1")).extractor  # noqa: B018


@pytest.mark.parametrize("with_landmarks", [True, False])
def test_the_framing_of_blurred_faces_follows_their_boxes(mtcnn, scene, with_landmarks):
    good = mtcnn(scene)
    given = (good.boxes, good.scores, good.landmarks if with_landmarks else None)
    pipeline = Pipeline(detector=lambda image: given if image.shape == scene.shape else None)
    for faces in pipeline.detect([cv2.GaussianBlur(scene, (0, 0), blur) for blur in (8, 14, 20, 30)]):
        assert len(faces) == 4 and (iou(faces.framing, faces.boxes) >= 0.5).all()
        assert (np.abs(faces.landmarks - good.landmarks).mean((1, 2)) < 0.3 * good.boxes[:, 2]).all()


def test_tensors_and_pillow_images_are_pictures(scene):
    pipeline, exif = Pipeline(min_face=60, thresholds=(0.6, 0.7, 0.9)), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(scene)).quantize().save("turned.png", exif=exif)
    tensor = torch.from_numpy(scene)
    for picture in (tensor, Image.open("turned.png")):
        assert len(pipeline.detect(picture)) == 4
    assert [len(faces) for faces in pipeline.detect(tensor[None])] == [4]
    for wrong in (tensor.permute(2, 0, 1), tensor / 255, list(scene)):
        with pytest.raises(BaselineError, match=r"must be uint8|one row"):
            pipeline.detect(wrong)


@pytest.mark.parametrize("whole", [(1,), (1, 2)])
def test_a_small_face_in_a_picture_that_is_labelled_whole_is_no_background(cli, tmp_path, whole):
    rows = [LABELLED]
    (tmp_path / "data/training").mkdir(parents=True)
    for subject in (1, 2):
        picture, [box] = compose([portraits()[subject, 0]], (640, 400), (1.2, 1.3), np.random.default_rng(subject))
        Image.fromarray(picture).save(f"data/training/{subject}.png")
        rows.append((subject, f"{subject}.png", subject, *((0, 0, 640, 400) if subject in whole else box)))
    write_rows("data/protocol/training.csv", rows)
    (tmp_path / "mine.py").write_text("def thumb(crops): return crops[:, 0, ::8, ::8].flatten(1)")
    options = "--extractor", "mine.py:thumb", "--preset", "sface", "--max-faces", 1, "-w", "templates.h5"
    assert "overlap" in cli("enroll", "-d", "data", *options, status=len(whole) - 1).stderr
    if len(whole) == 1:
        assert baseline.load_templates("templates.h5").subjects.tolist() == [2]
