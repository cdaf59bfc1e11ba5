"""The tensor operations against OpenCV and brute force, and the crops."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import baseline
from baseline.core.boxes import iou, lenient_overlap
from baseline.core.faces import Faces
from baseline.core.landmarks import LEVEL, TEMPLATE
from baseline.detection.nms import nms
from baseline.detection.pyramid import pyramid
from baseline.extraction.crops import AlignedCrop, BoxCrop, Crop2018, UprightCrop
from baseline.imaging.frames import Frames
from baseline.imaging.sampling import resize_8bit, resize_windows
from baseline.samples import portraits

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
seeds = st.integers(0, 2**32)
boxes = st.tuples(st.integers(-20, 20), st.integers(-20, 20), st.integers(1, 30), st.integers(1, 30))


def noise(rng, low=20, high=160):
    return rng.integers(0, 256, (*rng.integers(low, high, 2), 3), np.uint8)


def pictures(tensor):
    return tensor.permute(0, 2, 3, 1).cpu().numpy()


def face(box, landmarks=None):
    x, y, width, height = box
    level = (np.array(LEVEL) - [0, 63]) * width / 78 + [x + width / 2, y + height / 2]
    landmarks = level if landmarks is None else landmarks
    return Faces(np.zeros(1, int), np.array([box], np.float32), np.ones(1), np.array([landmarks], np.float32))


@given(seeds)
def test_pyramid_equals_opencv(seed):
    image = noise(np.random.default_rng(seed))
    frames = Frames.of([image[::-1], image], DEVICE)
    levels = pyramid(*image.shape[:2], 0.2, 0.6, DEVICE).levels
    assert len(levels) == 4
    scale = 15 / (0.2 * min(image.shape[:2]))
    for rows, columns in levels:
        wanted = cv2.resize(image, [int(np.ceil(side * scale)) for side in image.shape[1::-1]])
        ours = resize_8bit(frames, torch.tensor([1], device=DEVICE), rows, columns)
        np.testing.assert_array_equal(pictures(ours)[0], wanted)
        scale *= 0.6


@given(seeds, boxes)
def test_windows_equal_a_padded_opencv_resize(seed, box):
    rng = np.random.default_rng(seed)
    other, image = noise(rng), noise(rng, 5, 30)
    x, y, width, height = box
    padded = np.pad(image, ((60, 60), (60, 60), (0, 0))).astype(np.float32)
    wanted = cv2.resize(padded[y + 60 : y + 60 + height, x + 60 : x + 60 + width], (24, 24))
    rows = torch.tensor([[1, *box]], device=DEVICE)
    ours = resize_windows(Frames.of([other, image], DEVICE), rows[:, 0], rows[:, 1:], 24)
    np.testing.assert_allclose(pictures(ours)[0], wanted, atol=0.01)


@given(seeds, st.sampled_from([0.3, 0.5, 0.7]), st.booleans())
def test_nms_equals_the_greedy_loop(seed, limit, by_smaller):
    rng = np.random.default_rng(seed)
    count = rng.integers(0, 80)
    sized = np.hstack([rng.integers(-10, 15, (count, 2)), rng.integers(1, 16, (count, 2))]).astype(float)
    scores, groups, kept = rng.integers(0, 6, count) / 5, rng.integers(0, 2, count), []
    for at in np.argsort(-scores, kind="stable"):
        rivals = sized[[other for other in kept if groups[other] == groups[at]]]
        ends = np.minimum(rivals[:, :2] + rivals[:, 2:], sized[at, :2] + sized[at, 2:])
        shared = (ends - np.maximum(rivals[:, :2], sized[at, :2])).clip(0).prod(1)
        areas, area = rivals[:, 2:].prod(1), sized[at, 2:].prod()
        if not (shared / (np.minimum(areas, area) if by_smaller else areas + area - shared) > limit).any():
            kept.append(at)
    corners = np.hstack([sized[:, :2], sized[:, :2] + sized[:, 2:] - 1])
    alive = nms(*(torch.tensor(array, device=DEVICE) for array in (corners, scores, groups)), limit, by_smaller)
    assert alive.nonzero()[:, 0].tolist() == sorted(kept)


@given(boxes, boxes)
def test_overlaps_equal_pixel_counts(labelled, detected):
    first, second = ({(x + i, y + j) for i in range(w) for j in range(h)} for x, y, w, h in (labelled, detected))
    shared, arrays = len(first & second), (np.array(labelled, float), np.array(detected, float))
    assert iou(*arrays) == pytest.approx(shared / len(first | second))
    assert lenient_overlap(*arrays) == pytest.approx(shared / (max(len(first) / 4, shared) + len(second) - shared))


@given(seeds)
def test_2018_crop_equals_opencv(seed):
    rng = np.random.default_rng(seed)
    image = noise(rng, 100, 400)
    box = np.concatenate([rng.uniform(-10, 80, 2), rng.uniform(30, 300, 2)]).astype(np.float32).astype(float)
    whole = box[2:].round()
    grown = np.ceil(1.3 * whole)
    if whole.min() < 224 / 256 * whole.max():
        grown[whole.argmin()] = np.ceil(224 / 256 * grown.max())
    edges = np.array([box[:2] - (grown - whole) / 2, box[:2] + box[2:] + (grown - whole) / 2])
    (left, top), (right, bottom) = edges.clip(0, image.shape[1::-1]).round().astype(int)
    factor = 256 / min(right - left, bottom - top)
    resized = cv2.resize(image[top:bottom, left:right], None, fx=factor, fy=factor)
    y, x = (round((side - 224) / 2) for side in resized.shape[:2])
    ours = Crop2018()(Frames.of([image], DEVICE), face(box))
    np.testing.assert_array_equal(pictures(ours)[0], resized[y : y + 224, x : x + 224])


@given(seeds)
def test_alignment_moves_landmarks_onto_the_template(seed):
    rng = np.random.default_rng(seed)
    image = cv2.GaussianBlur(noise(rng, 200, 300), (0, 0), 2)
    to_image = cv2.getRotationMatrix2D((0, 0), rng.uniform(-60, 60), rng.uniform(0.5, 2))
    to_image[:, 2] = rng.uniform(0, 100, 2)
    landmarks = np.array(TEMPLATE) @ to_image[:, :2].T + to_image[:, 2]
    wanted = cv2.warpAffine(image, to_image, (112, 112), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    ours = AlignedCrop(112)(Frames.of([image], DEVICE), face((0, 0, 9, 9), landmarks))
    assert np.abs(pictures(ours)[0] - wanted).mean() < 0.5


@pytest.fixture(scope="module")
def scene():
    return np.pad(cv2.resize(portraits()[5, 0], None, fx=3, fy=3), ((150, 150), (150, 150), (0, 0)), "edge")


def test_a_level_face_gets_the_2018_framing(scene):
    frames, level = Frames.of([scene], DEVICE), face((180.3, 210.6, 210.4, 270.2))
    assert (UprightCrop()(frames, level) - Crop2018()(frames, level)).abs().max() < 1.5


def test_implausible_landmarks_give_an_unturned_crop(scene):
    frames, level = Frames.of([scene], DEVICE), face((180, 210, 210, 270))
    for landmarks in (level.landmarks[0, [3, 0, 4, 2, 1]], np.zeros((5, 2)), level.landmarks[0, ::-1]):
        assert (UprightCrop()(frames, face(level.boxes[0], landmarks)) - UprightCrop()(frames, level)).abs().max() < 0.1


@pytest.mark.parametrize("degrees", [-20, 20])
def test_a_turned_face_comes_out_upright(scene, degrees):
    pipeline = baseline.Pipeline(extractor="lbphs")

    def crop(image):
        return pictures(UprightCrop()(Frames.of([image], DEVICE), pipeline.detect(image)[:1]))[0, ..., 0]

    turned = cv2.warpAffine(scene, cv2.getRotationMatrix2D((288, 330), degrees, 1), scene.shape[1::-1], borderMode=1)
    _, motion = cv2.findTransformECC(crop(scene), crop(turned), np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE)
    assert abs(np.degrees(np.arctan2(motion[1, 0], motion[0, 0]))) < 5


@pytest.mark.parametrize("crop", [UprightCrop(), BoxCrop(224, 0.3), AlignedCrop(112)], ids=repr)
def test_a_face_at_the_border_is_padded(scene, crop):
    cut = scene.copy()
    cut[:, :250] = 0
    wanted = crop(Frames.of([cut], DEVICE), face((180, 210, 210, 270)))
    assert (crop(Frames.of([scene[:, 250:]], DEVICE), face((-70, 210, 210, 270))) - wanted).abs().max() < 0.1
