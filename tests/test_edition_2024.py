"""The 2024 layout, from the gallery to the ranking sum."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import baseline
from baseline.formats.rows import LABELLED, LANDMARKS


def write_rows(path, rows):
    with open(path, "w", newline="") as stream:
        csv.writer(stream).writerows(rows)


def copy_as_2024(source, target):
    """The known training faces become gallery pictures with landmarks, and the probes get tight boxes."""
    protocol, pipeline = baseline.Protocol(source), baseline.Pipeline(extractor="lbphs")
    gallery, probes = [("FILE", "SUBJECT_ID", *LANDMARKS)], [LABELLED]
    for which in ("training", "validation"):
        faces = baseline.load_features(protocol, pipeline, which=which)
        for at in np.flatnonzero((faces.subjects > -2) & (faces.scores > 0.9)):
            name, subject, box = faces.files[at], faces.subjects[at], faces.boxes[at]
            if which == "validation":
                probes.append((len(probes), name, subject, *box + 1))
            elif subject > 0:
                path = target / f"gallery_images/{subject:04d}/{subject:04d}_{at}.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                corner = (box[:2] - box[2:] / 3).round()
                picture = Image.open(source / which / name).crop((*corner, *corner + (box[2:] * 5 / 3).round()))
                picture.save(path, compress_level=1)
                gallery.append((path.name, subject, *(faces.landmarks[at] - corner).ravel()))
    shutil.copytree(source / "validation", target / "validation_images")
    shutil.copytree(source / "test", target / "test_images")
    shutil.copy(source / "protocol/test.csv", target)
    write_rows(target / "gallery.csv", gallery)
    write_rows(target / "validation.csv", probes)
    write_rows(target / "exclude_gallery_validation.txt", [[1], [2]])
    return len(probes) - 1


def test_run_writes_both_formats(cli, data, tmp_path):
    faces = copy_as_2024(data, tmp_path / "watchlist")
    shown = cli("run", "-d", "watchlist", "--extractor", "lbphs").stdout
    assert all(word in shown for word in ("F-ROC", "O-ROC", "ranking sum"))
    detections, scores = (next(Path("results").glob(f"*/validation-{kind}.txt")) for kind in ("detections", "scores"))
    start = "FILE,DETECTION_SCORE,BB_X,BB_Y,BB_WIDTH,BB_HEIGHT,"
    assert detections.read_text().startswith(f"{start}{','.join(LANDMARKS)}\nvalidation00.jpg,")
    assert scores.read_text().startswith(f"{start}0001,0002,0003,0004,0005,0006,0007\nvalidation00,")
    cli("evaluate", "detection", "-d", "watchlist", "-r", detections, "--json", "found.json")
    (found,) = json.loads(Path("found.json").read_text())["results"]
    assert found["correct"] == found["total"] == faces - 2
    assert baseline.evaluate("recognition", "watchlist", scores)[0].at(12).rate > 0.8

    cli("score", "-d", "watchlist", "--extractor", "lbphs", "--detector", detections, "-w", "again.txt")
    first, again = (baseline.read_scores(path, 2024).rows for path in (scores, "again.txt"))
    assert np.allclose(first.similarities, again.similarities, atol=0.05)


def test_the_config(cli, data, tmp_path):
    copy_as_2024(data, tmp_path / "watchlist")
    assert "put it in ./models" in cli("run", "-d", "watchlist", "-c", "uccs-2024", status=1).stderr
    assert "for the 2024 edition" in cli("run", "-d", data, "-c", "uccs-2024", status=1).stderr
    assert "for the 2018 edition" in cli("run", "-d", "watchlist", "-c", "uccs-2018", status=1).stderr
    cli("run", "-d", "watchlist", "-c", "uccs-2024", "--extractor", "lbphs", "-y", "test", "-w", "entry.txt")
    entry = baseline.read_scores("entry.txt", 2024)
    assert entry.files[0] == "crowd"
    assert {1, 4} <= set(entry.rows.subjects[:3, 0].tolist())


def test_real_photographs(reference, tmp_path):
    copy_as_2024(reference / "data/people", tmp_path / "watchlist")
    curves = baseline.run("watchlist", baseline.Pipeline(extractor="lbphs")).curves
    assert curves["detection"].at(20).rate == pytest.approx(1, abs=0.01)
    assert curves["recognition"].at(20).rate > 0.85
