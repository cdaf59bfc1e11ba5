"""What release 0.1.0 stored. The archive is a small study of the sample faces, in which subject 2 was forgotten.

Its tuned detector has the stock weights, rounded so that they pack well.
"""

import tarfile
from pathlib import Path

import numpy as np
import pytest

import baseline
from baseline import Pipeline

STUDY, RESULTS = ("-d", "data", "-c", "mine.toml"), Path("results/mine_mtcnn_lbphs")


@pytest.fixture(autouse=True)
def study(own_folder):
    with tarfile.open(Path(__file__).with_name("release-0.1.0.tar.xz")) as archive:
        archive.extractall(filter="data")


def test_exported_features_open():
    faces = baseline.load_features("features.h5")
    assert faces.features.shape == (8, 1180) and set(faces.subjects) == {1, 3, 4, 5}


@pytest.mark.parametrize(
    ("extractor", "file"), [("lbphs", "templates.h5"), ("mine.py:extractor", "plugin-templates.h5")]
)
def test_templates_name_faces(extractor, file):
    faces = Pipeline("mine.toml", extractor=extractor).load(file).predict("data/training/training0.jpg")
    assert {face.subject for face in faces} == {-1}  # they are not calibrated, so only the ranking is given
    named = [next(iter(face.scores)) for face in sorted(faces, key=lambda face: face.box)]
    assert np.equal(named, [1, 3, 4, 5]).sum() >= 3  # the plug-in compares bare pixels


def test_templates_of_another_extractor_are_refused():
    with pytest.raises(baseline.BaselineError, match="another"):
        Pipeline(extractor="lbphs").load("plugin-templates.h5")


def test_a_tuned_detector_gives_its_boxes(cli):
    cli("detect", *STUDY, "--detector", "tuned.h5", "-F", "-w", "now.txt")
    cli("diff", "now.txt", "tuned-detections.txt", "--at-least", 1)


def test_the_work_folder_is_reused_and_its_forgotten_stay_out(cli):
    Path("then.txt").write_text((RESULTS / "validation-scores.txt").read_text())
    assert "features of 2 reused" in cli("run", *STUDY).stderr
    for options in ((), ("-F",)):
        cli("score", *STUDY, *options, "-w", "now.txt")
        cli("diff", "now.txt", "then.txt", "--at-least", 1)
    assert len(baseline.read_scores("now.txt").rows) == 8


def test_forget_finds_its_shards_and_outputs(cli):
    faces = baseline.load_features("features.h5")
    theirs = faces.features[faces.subjects == 3][0].tobytes()
    said = cli("forget", "-d", "data", "-s", 3, "--yes").stdout
    assert not [path for path in Path().rglob("*.h5") if theirs in path.read_bytes()]
    assert 3 not in baseline.read_scores(RESULTS / "validation-scores.txt").rows.subjects
    assert np.array_equal(baseline.load_templates("templates.h5").subjects, [1, 4, 5])
    assert (RESULTS / "validation-report.html").exists()
    assert "plugin-templates.h5 is deleted" in said and "--extractor mine.py:extractor" in said
