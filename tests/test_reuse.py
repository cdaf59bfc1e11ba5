"""Stored work is reused for the very same experiment, and for no other."""

import sys
import types
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import baseline
from baseline import AlignedCrop, BoxCrop, Detector, Extractor, Pipeline, Pixels, Projection, UprightCrop
from baseline.core.faces import Faces
from baseline.detection.completing import FRAMING_REVISION
from baseline.extraction import crops
from baseline.extraction.embedder import SAMPLE_BOX, SAMPLE_LANDMARKS
from baseline.extraction.lbphs import LBPHS
from baseline.imaging.frames import Frames
from baseline.samples import portraits
from baseline.scoring.cosine import Cosine
from baseline.store.shards import Source

# Finds one box, whose width shows the setting only in pictures that are wider than the sample scene.
FIND = "def find(image):\n    return [[1, 1, WIDTH if image.shape[1] > 900 else 50, 50]], [1.0]\n"


def box_width(data, system):
    return baseline.read_scores(baseline.detect(data, system, limit=1).files["detections"]).rows.boxes[0, 2]


def wide_box(width, image):
    return [[1, 1, width if image.shape[1] > 900 else 50, 50]], [1.0]


@pytest.mark.parametrize("version", [None, "lbphs 1"])
def test_another_fitted_step_gives_other_templates(data, version):
    def first_values(features, subjects):
        return Projection(features.mean(0), np.eye(features.shape[1], 5))

    outcomes = [
        baseline.score(data, Pipeline(extractor=replace(LBPHS, fit=fit, version=version)), subjects=3, limit=1)
        for fit in (LBPHS.fit, first_values, None)
    ]
    lengths = [baseline.load_templates(outcome.files["templates"]).vectors.shape[1] for outcome in outcomes]
    assert lengths == [4, 5, 1180]
    assert len({outcome.files["scores"] for outcome in outcomes}) == 3


def test_a_changed_copy_of_a_built_in_extractor_is_not_taken_for_it(data):
    changed = replace(LBPHS, model=lambda rgb: LBPHS.model(rgb)[:, :100])
    path = baseline.extract(data, Pipeline(extractor=changed), limit=1, output="features.h5").files["exported features"]
    assert baseline.load_features(path).features.shape[1] == 100


@dataclass(slots=True)
class Slotted:
    width: int = 0


@pytest.mark.parametrize("settings", [Slotted(), types.ModuleType("settings")])
def test_a_setting_that_the_sample_scene_does_not_show_still_counts(data, settings):
    system = Pipeline(detector=lambda image: wide_box(settings.width, image))
    for settings.width in (60, 70):
        assert box_width(data, system) == settings.width


def test_a_declared_version_is_trusted(data):
    widths = [box_width(data, Pipeline(detector=Detector(partial(wide_box, n), version="1"))) for n in (60, 70)]
    assert widths == [60, 60]


def set_in_file(width, monkeypatch):
    Path("width.txt").write_text(str(width))


def set_in_module(width, monkeypatch):
    Path("elsewhere").mkdir(exist_ok=True)
    Path("elsewhere/mysettings.py").write_text("WIDTH = 0")
    monkeypatch.syspath_prepend(Path("elsewhere").resolve())
    monkeypatch.setitem(sys.modules, "mysettings", types.SimpleNamespace(WIDTH=width))


@pytest.mark.parametrize(
    ("reading", "setting"),
    [
        ("WIDTH = int(open('%s.txt' % 'width').read())", set_in_file),
        ("import os\nWIDTH = int(os.environ['WIDTH'])", lambda width, patch: patch.setenv("WIDTH", str(width))),
        ("from mysettings import WIDTH", set_in_module),
    ],
)
def test_whatever_a_plug_in_file_reads_counts(data, monkeypatch, reading, setting):
    Path("plugin").mkdir()
    Path("plugin/mine.py").write_text(f"{reading}\n{FIND}")
    for width in (60, 70):
        setting(width, monkeypatch)
        assert box_width(data, Pipeline(detector="plugin/mine.py:find")) == width


def test_parameters_and_the_config_count(data):
    Path("mine.py").write_text(
        f"import baseline\n{FIND.replace('(image)', '(image, WIDTH)')}"
        "built = baseline.Builder(lambda request: lambda image: find(image, request.config.detector.min_face))"
    )
    for width in (60, 70):
        assert box_width(data, Pipeline(detector=f"mine.py:find,WIDTH={width}")) == width
        assert box_width(data, Pipeline(detector="mine.py:built", min_face=width + 1)) == width + 1


@pytest.mark.parametrize(
    "code", ["W = np.load('w.npy')\nf = lambda p, t: W * p @ t.T", "f = lambda p, t: np.load('w.npy') * p @ t.T"]
)
def test_a_retrained_similarity_gets_a_folder_of_its_own(data, code):
    Path("mine.py").write_text(f"import numpy as np\n{code}")
    files = []
    for weight in (1.0, 1.0, 2.0):
        np.save("w.npy", weight)
        files.append(baseline.score(data, Pipeline(extractor="lbphs", similarity="mine.py:f"), limit=1).files["scores"])
    assert files[0] == files[1] != files[2]


@pytest.mark.parametrize("version", [None, "1"])
def test_two_models_of_one_file_are_told_apart(data, version):
    Path("mine.py").write_text(
        f"import baseline, functools\n{FIND.replace('(image)', '(WIDTH, image)')}"
        f"narrow, wide = (baseline.Detector(functools.partial(find, n), version={version!r}) for n in (60, 70))"
    )
    assert [box_width(data, Pipeline(detector=f"mine.py:{name}")) for name in ("narrow", "wide")] == [60, 70]


class Scaled(Cosine):
    factor = 1.0

    def fit(self, gallery):
        return super().fit(gallery) | {"factor": self.factor}


@dataclass(frozen=True)
class Versioned(Scaled):
    factor: float = 1.0
    version = "1"


def test_a_scorer_is_not_taken_for_its_base_class_or_for_another_of_its_class(data):
    def fitted(scorer):
        path = baseline.enroll(data, Pipeline(extractor="lbphs", scorer=scorer), subjects=2).files["templates"]
        return baseline.load_templates(path).fitted.get("factor")

    scorers = "cosine", Scaled(), Versioned(factor=2.0), Versioned(factor=3.0)
    assert list(map(fitted, scorers)) == [None, 1, 2, 3]


def test_features_follow_the_boxes_of_a_forced_detection(data):
    def system(width, **options):
        return Pipeline(detector=Detector(partial(wide_box, width), version="1"), extractor="lbphs", **options)

    baseline.extract(data, system(60), which="test")
    baseline.detect(data, system(70, force=True), which="test")
    assert set(baseline.load_features(data, system(80), which="test").boxes[:, 2]) == {70}


def test_a_fitted_pipeline_scores_with_its_own_templates(data):
    whole = baseline.score(data, Pipeline(extractor="lbphs")).files["scores"]
    pipeline = Pipeline(extractor="lbphs").fit(baseline.Protocol(data).training.of_subjects(3))
    for stage in (baseline.score, baseline.run):
        scores = stage(data, pipeline).files["scores"]
        assert baseline.read_scores(scores).rows.subjects.max() == 3
    assert baseline.read_scores(whole).rows.subjects.max() == 7


def test_moved_images_are_read_once(cli, data, monkeypatch):
    read, reads = Source.read, []
    monkeypatch.setattr(Source, "read", lambda source: reads.append(source) or read(source))
    for _ in range(3):
        assert "features of 12 reused" in cli("score", "-d", data, "--extractor", "lbphs").stderr
    assert len(reads) == 30


def test_templates_load_only_for_the_extractor_that_made_them(data):
    def system(step):
        return Pipeline(extractor=Extractor(lambda x: x[:, 0, step::4, ::4].flatten(1), AlignedCrop(32), Pixels("RGB")))

    system(0).fit(baseline.Protocol(data).training.first(2)).templates.save("mine.h5")
    assert system(0).load("mine.h5").predict(data / "test/crowd.jpg")
    with pytest.raises(baseline.BaselineError, match="another model"):
        system(2).load("mine.h5")


# After a change to the crops, raise their REVISION, so that users' features are made again, and store these anew.
STORED_CROPS = Path(__file__).with_name(f"crops-revision-{crops.REVISION}.npy")


def sample_crops():
    boxes, landmarks = (np.array([shape], np.float32) for shape in (SAMPLE_BOX, SAMPLE_LANDMARKS))
    landmarks[0, 1::3, 1] += 6  # a tilted face
    frames, faces = (
        Frames.of([portraits()[0, 0]], torch.device("cpu")),
        Faces(np.zeros(1, int), boxes, np.ones(1), landmarks),
    )
    kinds = AlignedCrop(224), BoxCrop(224, 0.3), BoxCrop(224, stretch=True), UprightCrop(), crops.Crop2018()
    return torch.cat([crop(frames, faces) for crop in kinds])[..., 3::16, 3::16].numpy().astype(np.float16)


def test_the_crops_have_not_changed_within_their_revision():
    assert np.abs(sample_crops() - np.load(STORED_CROPS)).max() <= 0.25


def test_the_framing_of_outside_boxes_has_not_changed_within_its_revision():
    """Likewise: raise FRAMING_REVISION with any change."""
    boxes = [[0, 0, 92, 112], [20, 45, 52, 55], [60, 0, 30, 30]]
    faces = Pipeline(detector=lambda image: (boxes, [3, 2, 1])).detect(portraits()[0, 0])
    stored = np.load(Path(__file__).with_name(f"framing-revision-{FRAMING_REVISION}.npy"))
    assert np.abs(np.hstack([faces.framing, faces.landmarks.reshape(-1, 10)]) - stored).max() < 0.05
