"""`baseline import people`, and where the names of subjects go."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from test_import import SOURCES, lay_out

import baseline
from baseline.core.faces import BACKGROUND, Faces, main_face
from baseline.samples import portraits

SCRIPT, FORMULA = "<img src=x onerror=alert(1)>", "=1+1"
PICTURES = {SCRIPT: 5, FORMULA: 4, "Zoë Ng": 4, "Dee": 3, "Eve": 2, "Fay": 1}
SYSTEM = "-c", "default", "--min-face", 40


@pytest.fixture(scope="module")
def imported(cli, tmp_path_factory):
    """Each picture has its person in the middle, and a larger bystander at the edge."""
    folder, faces = tmp_path_factory.mktemp("people"), portraits()[..., 0]
    for number, (name, count) in enumerate(PICTURES.items()):
        (folder / "source" / name).mkdir(parents=True)
        for shot in range(count):
            picture = Image.new("L", (340, 160), 90)
            picture.paste(Image.fromarray(faces[number, shot]), (124, 24))
            picture.paste(Image.fromarray(faces[9, shot]).resize((110, 134)), (0, 10))
            picture.save(folder / "source" / name / f"{shot}.png")
    Image.new("L", (340, 160), 90).save(folder / "source" / SCRIPT / "4.png")
    said = cli("import", "people", folder / "source", "-o", folder / "data", "--work", folder / "work", *SYSTEM)
    assert "No face was found in" in said.stderr
    return folder


@pytest.fixture
def people(imported):
    shutil.copytree(imported / "work", "work")
    return baseline.Protocol(shutil.copytree(imported / "data", "data", symlinks=True))


def test_the_open_set_protocol(people):
    training, validation = people.training, people.validation
    assert people.names == {1: SCRIPT, 2: FORMULA, 3: "Zoë Ng"}
    assert sorted(training.labels.subjects) == [-1, -1, 1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert sorted(validation.labels.subjects) == [-1, -1, -1, -1, 1, 1, 2, 3]
    assert [name for name in training.files if name.startswith(("Dee", "Eve", "Fay"))] == ["Dee/0.png", "Eve/0.png"]
    assert np.abs(training.labels.boxes[:, 0] + training.labels.boxes[:, 2] / 2 - 170).max() < 20
    assert not any(name.startswith("=") for name in training.files)
    assert baseline.check(people) == []


def test_bystanders_count_nowhere_and_names_stay_text(cli, people):
    pipeline = baseline.Pipeline(extractor="lbphs", min_face=40)
    outcome = baseline.run(people, pipeline)
    assert list(outcome.curves) == ["recognition"]
    assert outcome.curves["recognition"].end().false <= 4 < len(baseline.read_scores(outcome.files["scores"]).rows) - 8
    assert BACKGROUND not in baseline.load_templates(outcome.files["templates"]).subjects
    assert BACKGROUND not in baseline.load_features(people, pipeline, which="training").subjects
    page = outcome.files["report"].read_text("utf-8")
    assert SCRIPT not in page
    assert f'"truth":{json.dumps(SCRIPT)}' in page.replace("\\u003c", "<")
    for command in (("evaluate", "detection", "-r", outcome.files["scores"]), ("finetune", "-o", "model")):
        assert "only the main face" in cli(*command, "-d", people.directory, status=1).stderr


def test_people_are_forgotten_by_name(cli, people):
    assert "no subject called Zoe" in cli("forget", "-d", "data", "-s", "Zoe", "--yes", status=1).stderr
    cli("forget", "-d", "data", "-s", "Zoe\u0308 Ng", "Dee", "--yes")
    cli("detect", "-d", "data", *SYSTEM, "-w", "left.txt")
    left = baseline.read_scores("left.txt")
    central = {left.files[image].split("/")[0] for image in left.rows.image[left.rows.boxes[:, 0] > 110]}
    assert central == {SCRIPT, f"_{FORMULA}", "Eve", "Fay"}


def test_a_scrubbed_copy_has_no_names_and_the_same_rules(cli, people):
    cli("scrub", "-d", "data", "-o", "copy")
    texts = [
        f"{path} {path.read_bytes() if path.suffix in ('.csv', '.json') else ''}" for path in Path("copy").rglob("*")
    ]
    assert not re.search("onerror|Dee|Zo", "".join(texts))
    assert baseline.Protocol("copy").validation.main_faces_only

    cli("import", "coco", lay_out(SOURCES["coco"]), "-o", "boxes")
    cli("scrub", "-d", "boxes", "-o", "bare")
    images = baseline.Protocol("bare").validation
    assert (len(images), len(images.labels), images.ignored.boxes.tolist()) == (2, 1, [[100, 0, 100, 80]])


def test_a_weak_detection_is_not_the_main_face():
    boxes = np.array([[0, 0, 100, 100], [40, 40, 20, 20], [45, 45, 10, 10]])
    assert main_face(Faces(np.zeros(3, int), boxes, np.array([0.3, 0.8, 0.9]), np.zeros((3, 5, 2))), (100, 100)) == 1
