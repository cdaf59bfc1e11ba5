"""Galleries and notebooks as hurried people use them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import baseline
from baseline import BaselineError, Pipeline
from baseline.samples import portraits

MODELS = {"extractor": "lbphs", "min_face": 50}


def people(folder, names):
    for name, faces in zip(names, portraits(), strict=False):
        Path(folder, name).mkdir(parents=True)
        for number in range(4):
            Image.fromarray(np.pad(faces[number], ((20, 20), (20, 20), (0, 0)))).save(f"{folder}/{name}/{number}.png")


@pytest.fixture
def folders(reference):
    """Of people in the wild, with the trained networks at hand."""
    Path("models").mkdir()
    Path("models/det_2.5g.onnx").symlink_to(reference / "data/models/scrfd_2.5g_kps.onnx")
    Path("models/edgeface_xxs.pt").symlink_to(reference / "data/models/edgeface_xxs.pt")
    return [folder for folder in sorted((reference / "data/lfw").glob("*/")) if len(list(folder.iterdir())) >= 5]


def test_a_person_under_two_names_does_not_keep_the_others_from_being_named(folders):
    Path("gallery").mkdir()
    for name, folder in zip("ABCDEFG", [*folders[:6], folders[5]], strict=True):
        shutil.copy(min(folder.iterdir()), f"gallery/{name}.jpg")
    faces = Pipeline("light").fit("gallery").predict(max(folders[0].iterdir()))
    assert [face.name for face in faces if face.name] == ["A"]


def test_a_folder_of_several_people_gives_nobody_its_name(cli, folders):
    for folder in ("Ann", "Empty", "party"):
        Path("gallery", folder).mkdir(parents=True)
    for number in range(4):
        shutil.copy(sorted(folders[0].iterdir())[number], "gallery/Ann")
        shutil.copy(min(folders[number + 1].iterdir()), "gallery/party")
    said = cli("identify", "--gallery", "gallery", "gallery/party").stderr
    assert "party shows several people" in said and "left out: Empty" in said
    assert "Enrolled 1 people from 4" in said and "Faces named: 0." in said


def test_templates_that_number_people_otherwise_are_not_rated():
    people("one", ["Ann", "Bob", "Cy"])
    people("other", ["Al", "Ann", "Bob"])
    for folder in ("one", "other"):
        baseline.import_people(folder, f"{folder}-data", Pipeline(**MODELS))
    for gallery in ("one", "other-data"):
        with pytest.raises(BaselineError, match="numbers its people"):
            baseline.score("one-data", Pipeline(threshold=0.5, **MODELS).fit(gallery))
    assert baseline.score("one-data", Pipeline(threshold=0.5, **MODELS).fit("one-data")).files["scores"].exists()


def test_an_import_does_not_bring_back_a_forgotten_name(cli):
    people("source", ["Ann", "Bob"])
    cli("forget", "-d", "source", "-s", "Ann", "--yes")
    assert baseline.import_people("source", "data", Pipeline(**MODELS)).names == {1: "Bob"}


def test_boxes_in_shares_are_not_taken_for_pixels():
    people("source", ["Ann"])
    images, boxes = [{"id": 1, "file_name": "Ann/0.png"}], [{"image_id": 1, "bbox": [0.2, 0.2, 0.6, 0.6]}]
    Path("source/labels.json").write_text(json.dumps({"images": images, "annotations": boxes}))
    with pytest.raises(BaselineError, match="must be in pixels"):
        baseline.import_boxes("coco", "source", "data")


def test_outcomes_go_into_tables_and_plots_as_they_are(caplog):
    pytest.importorskip("pandas")
    people("source", ["Ann", "Bob", "Cy"])
    system = Pipeline(threshold=0.5, **MODELS)
    baseline.import_people("source", "data", system)
    curves = baseline.compare("data", [system], ["mine"]).curves
    baseline.plot_curves(curves, "curves.png")
    baseline.write_table(curves, "rates.md")
    assert set(baseline.to_dataframe(curves).label) == {"mine"}
    assert baseline.experiments()[0]["detection"] is None and "has no detection rate" not in caplog.text
    with pytest.raises(BaselineError, match="read_scores"):
        baseline.to_dataframe(baseline.detect("data", system))
    named = baseline.to_dataframe(baseline.identify("source", "source/Bob/3.png", system))
    assert named[["file", "name"]].values.tolist() == [["3.png", "Bob"]]
