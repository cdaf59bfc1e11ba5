"""The list of forgotten people belongs to the data set, and holds from anywhere."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import baseline
from baseline import Pipeline

LBPHS, WHO = ("--extractor", "lbphs"), 3


def named(data, work):
    outcome = baseline.score(data, Pipeline(extractor="lbphs", work=work), which="test")
    return set(baseline.load_templates(outcome.files["templates"]).subjects)


@pytest.mark.parametrize("read_only", [False, True])
def test_it_holds_from_another_folder_and_with_another_work_folder(cli, data, monkeypatch, read_only):
    cli("detect", "-d", data, "-w", "boxes.txt")
    unlisted, other = (
        shutil.copy("boxes.txt", data.with_name("unlisted.txt")),
        shutil.copytree("work", data.with_name("other")),
    )
    assert WHO in named(data, other)
    data.chmod(0o555 if read_only else 0o755)
    said = cli("forget", "-d", data, "-s", WHO, "--yes").stdout
    assert ("user-data/forgotten" if read_only else "data/forgotten.json") in said
    assert (data / "forgotten.json").exists() != read_only
    data.chmod(0o755)
    data = data.rename(data.with_name("moved"))
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert WHO not in named(data, other)
    assert WHO not in baseline.load_features(data, Pipeline(extractor="lbphs", work=other)).subjects
    assert (
        "4 labelled faces were forgotten"
        in cli("evaluate", "detection", "-d", data, "-r", unlisted, "--json", "n.json").stdout
    )
    [numbers] = json.loads(Path("n.json").read_text())["results"]
    assert (numbers["total"], numbers["forgotten_faces"]) == (44, 4)

    images = baseline.Protocol(data).validation
    path = images.paths[images.labels.image[images.labels.subjects == WHO][0]]
    assert len(Pipeline().detect(path)) < len(Pipeline().detect(baseline.read_image(path)))
    assert "remove" in cli("forget", "-d", data, "-s", WHO, "--work", other, "--yes").stdout


def test_people_can_be_forgotten_before_any_work(cli, data):
    Path("work").rename("kept")
    assert "run forget again with --work" in cli("forget", "-d", data, "-s", WHO, "--yes").stdout
    assert WHO not in named(data, "kept")


def test_a_list_in_a_work_folder_alone_is_adopted(cli, data):
    other = shutil.copytree("work", "other")
    cli("forget", "-d", data, "-s", WHO, "--yes")
    (data / "forgotten.json").unlink()
    assert WHO not in named(data, "work")
    assert WHO not in named(data, other)


@pytest.mark.parametrize("linked", ["validation", "validation/*"])
def test_it_holds_for_a_data_folder_of_links(cli, data, linked):
    other = shutil.copytree("work", "other")
    cli("forget", "-d", data, "-s", WHO, "--yes")
    shutil.copytree(data / "protocol", "links/protocol")
    for source in data.glob(linked):
        link = "links" / source.relative_to(data)
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(source)
    system = Pipeline(extractor="lbphs", work=other)
    assert WHO not in baseline.load_features("links", system).subjects
    [curve] = baseline.evaluate("detection", "links", baseline.detect("links", system).files["detections"], work=None)
    assert curve.total == 44


def test_templates_from_before_are_refused(cli, data):
    fitted = Pipeline(extractor="lbphs").fit(data)
    fitted.templates.save("copied.h5")
    cli("forget", "-d", data, "-s", WHO, "--yes")
    with pytest.raises(baseline.BaselineError, match="forgotten subject 3"):
        fitted.predict(data / "test/crowd.jpg")
    with pytest.raises(baseline.BaselineError, match="forgotten subject 3"):
        baseline.score(data, Pipeline(extractor="lbphs").load("copied.h5"))


def test_templates_are_refused_after_the_data_has_moved_or_one_picture_is_forgotten(cli, data):
    fitted = Pipeline(extractor="lbphs").fit(data)
    cli("forget", "-d", data, "-f", "training/training03.jpg", "--yes")
    with pytest.raises(baseline.BaselineError, match="forgotten since"):
        fitted.predict(data / "test/crowd.jpg")
    fitted.fit(data).templates.save("copied.h5")
    moved = data.rename("moved")
    Path("work").rename("elsewhere")
    cli("forget", "-d", moved, "-s", WHO, "--yes")
    with pytest.raises(baseline.BaselineError, match="forgotten subject 3"):
        baseline.score(moved, Pipeline(extractor="lbphs").load("copied.h5"))


def test_outputs_that_are_named_like_the_work_folder_stay(cli, data):
    names = "workshop/boxes.txt", "work/boxes.txt"
    for name in names:
        cli("detect", "-d", data, "-w", name)
    cli("forget", "-d", data, "-s", WHO, "--yes")
    assert all(len(baseline.read_scores(name).rows) for name in names)


@pytest.mark.parametrize("scrub_work", ["new", "another"])
def test_a_scrubbed_copy_is_cleared_too(cli, data, scrub_work):
    exif = Image.Exif()
    exif[306] = "2016:02:02 12:00:00"
    for path in data.glob("*/*.jpg"):
        Image.open(path).save(path, exif=exif)
    options = "--detector", "labels", *LBPHS, "--work", "new"
    cli("scrub", "-d", data, "-o", "copy", "-y", "training", "--work", scrub_work)
    cli("enroll", "-d", "copy", *options, "-w", "templates.h5")
    cli("forget", "-d", data, "-s", WHO, "--work", "new", "--yes")
    assert WHO not in baseline.load_templates("templates.h5").subjects


def test_a_later_copy_has_a_list_without_the_old_names(cli, data):
    cli("forget", "-d", data, "-s", WHO, "--yes")
    cli("scrub", "-d", data, "-o", "copy")
    assert "training0" not in Path("copy/forgotten.json").read_text()
    assert WHO not in named("copy", "fresh")


def test_a_terminated_scrub_leaves_no_face(data):
    script = """
import os, signal
from baseline.privacy import scrub
scrub._write_protocol = lambda *_: os.kill(os.getpid(), signal.SIGTERM)
scrub.scrub("data", "copy")"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 128 + signal.SIGTERM
    assert sorted(path.name for path in Path().iterdir()) == ["data", "work"]
