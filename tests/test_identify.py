"""Naming faces from a folder of people, and leaving strangers unnamed."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import baseline
from baseline import BaselineError, Pipeline
from baseline.core.vectors import unit_length
from baseline.samples import portraits
from baseline.scoring.calibration import calibrate
from baseline.scoring.cosine import Cosine
from baseline.scoring.scorer import Gallery, LabelledFaces

NAMES = ["Ann Lee", "=Bob, Jr", "Zoë 李", "Dan", "Eve", "Fay"]
MODELS = {"extractor": "lbphs", "min_face": 50}
OPTIONS = "--gallery", "gallery", "-c", "default", "--extractor", "lbphs", "--min-face", 50


def save(path, *pictures):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.hstack([np.pad(one, ((20, 20), (20, 20), (0, 0))) for one in pictures])).save(path)


def table(path="names.csv"):
    with open(path, encoding="utf-8") as stream:
        return sorted(csv.DictReader(stream), key=lambda row: (row["file"], float(row["x"])))


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    """A gallery, a party with three of its people and a stranger, and a work folder that holds their features."""
    folder, faces = tmp_path_factory.mktemp("photographs"), portraits()
    for person, name in enumerate(NAMES):
        for number in range(5):
            save(folder / f"gallery/{name}/{number}.png", faces[person, number])
    save(folder / "pictures/party.png", faces[0, 6], faces[1, 5], faces[2, 6], faces[10, 6])
    baseline.identify(
        folder / "gallery", folder / "pictures", Pipeline(work=folder / "work", **MODELS), output=folder / "first.csv"
    )
    return folder


@pytest.fixture
def home(photographs, tmp_path):
    shutil.copytree(photographs, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("outputs", "first*"))


def test_people_are_named_and_a_stranger_is_not(cli, home):
    said = cli("identify", "pictures", *OPTIONS, "-w", "names.csv").stderr
    assert "calibrated to name 1 % of strangers" in said
    assert [row["name"] for row in table()] == ["Ann Lee", "'=Bob, Jr", "Zoë 李", ""]
    assert ",".join(table()[0]) == "file,x,y,width,height,detection_score,name,score"

    Pipeline(**MODELS).fit("gallery").templates.save("saved.h5")
    faces = sorted(Pipeline(**MODELS).load("saved.h5").predict("pictures/party.png"), key=lambda face: face.box)
    assert [face.name for face in faces[:4]] == [*NAMES[:3], None]
    assert faces[3].subject == -1 and len(faces[3].scores) == len(NAMES)

    cli("identify", "pictures/party.png", *OPTIONS, "--threshold", -1, "-w", "names.csv")
    assert all(row["name"] for row in table())


def test_a_small_gallery_needs_a_threshold_and_bad_input_gets_a_message(cli, home):
    for name in NAMES[3:]:
        shutil.rmtree(f"gallery/{name}")
    assert "--threshold" in cli("identify", "pictures", *OPTIONS, status=1).stderr
    assert "no picture or folder gone" in cli("identify", "gone", *OPTIONS, status=1).stderr
    assert "such as 0.01" in cli("identify", "pictures", *OPTIONS, "--false-rate", 5, status=1).stderr
    assert "also an input" in cli("identify", "pictures", *OPTIONS, "-w", "pictures/party.png", status=1).stderr
    Path("gallery/Dan.jpg").write_text("no picture")
    said = cli("identify", "pictures", *OPTIONS, "--threshold", 0.9, "-w", "names.csv", status=1).stderr
    assert "cannot be named: Dan" in said and len(table()) == 4


def test_a_person_is_forgotten_by_name(cli, home):
    drawn = Path(cli("identify", "pictures", *OPTIONS, "-x", "-w", "names.csv").stdout.split()[-1], "party.png.jpg")
    fitted = Pipeline(threshold=0.5, **MODELS).fit("gallery")
    assert drawn.exists()
    assert "the names are" in cli("forget", "-d", "gallery", "-s", "Ann", "--yes", status=1).stderr
    cli("forget", "-d", "gallery", "-s", "=Bob, Jr", "--yes")
    assert [row["name"] for row in table()] == ["Ann Lee", "Zoë 李", ""] and not drawn.exists()
    with pytest.raises(BaselineError, match="forgotten"):
        fitted.predict("pictures/party.png")
    said = cli("identify", "pictures", *OPTIONS, "--threshold", -1, "-w", "names.csv").stderr
    assert "Enrolled 5 people" in said and len(table()) == 3
    save("gallery/=Bob, Jr/new.png", portraits()[1, 9])
    assert "was forgotten" in cli("identify", "pictures", *OPTIONS, status=1).stderr
    shutil.rmtree("gallery/Ann Lee")
    cli("forget", "-d", "gallery", "-s", "Ann Lee", "--yes")
    assert "Ann Lee" not in Path("names.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(("people", "rate"), [(60, 0.01), (60, 0.1), (1000, 0.01)])
def test_about_the_wanted_share_of_strangers_passes_the_threshold(people, rate):
    rng, owners = np.random.default_rng(0), np.arange(people).repeat(3)
    features = unit_length(rng.normal(size=(people, 128))[owners] + rng.normal(size=(len(owners), 128)))
    blank = np.zeros(len(owners), int), np.zeros((len(owners), 4)), np.ones(len(owners)), np.zeros((len(owners), 5, 2))
    gallery = Gallery(lambda: [LabelledFaces(*blank, features=features, subjects=owners)])
    calibration = calibrate(gallery, lambda rest, faces: Cosine().score(Cosine().fit(rest), faces))
    best = (unit_length(rng.normal(size=(5000, 128))) @ Cosine().fit(gallery)["vectors"].T).max(1)
    assert rate / 10 < np.mean(best >= calibration.threshold(rate, people)) < rate * 1.5


def test_a_trained_network_copes_with_a_small_untidy_gallery(cli, reference):
    Path("models").mkdir()
    Path("models/det_2.5g.onnx").symlink_to(reference / "data/models/scrfd_2.5g_kps.onnx")
    Path("models/edgeface_xxs.pt").symlink_to(reference / "data/models/edgeface_xxs.pt")
    folders = [folder for folder in sorted((reference / "data/lfw").glob("*/")) if len(list(folder.iterdir())) >= 5]
    ann, bob, stranger = ([baseline.read_image(file) for file in sorted(one.iterdir())] for one in folders[:3])
    save("gallery/Ann/1.png", ann[0])
    save("gallery/Ann/2.png", ann[1], stranger[0], ann[1] * 0)  # the stranger is in the middle
    save("gallery/Ann/wall.png", ann[0] * 0)
    save("gallery/Bob.png", bob[0])
    save("pictures/all.png", ann[3], bob[3], stranger[3])
    said = cli("identify", "--gallery", "gallery", "pictures", "-w", "names.csv").stderr
    assert "declared figure" in said and "Ann/wall.png" in said and "look like" not in said
    assert [row["name"] for row in table() if row["name"]] == ["Ann", "Bob"]
    save("gallery/Ann/3.png", bob[1])
    said = cli("identify", "--gallery", "gallery", "pictures").stderr
    assert "Ann/3.png (like Bob)" in said and "features of 4 reused" in said
