"""A score file that was made from part of a set says so, and is not taken for a whole one."""

import csv
import shutil
from pathlib import Path

import pytest

import baseline
from baseline.cli import scripts_2018

LBPHS = "--extractor", "lbphs"


def counts(curve):
    return curve.images, curve.total, curve.end().correct, curve.end().false


def test_a_whole_file_has_no_mark(cli, data):
    cli("score", "-d", data, *LBPHS, "--limit", 999, "--subjects", 999, "-w", "all.txt")
    cli("detect", "-d", data, "--limit", 999, "-w", "boxes.txt")
    assert [Path(name).read_text().count("#") for name in ("all.txt", "boxes.txt")] == [1, 1]


@pytest.mark.parametrize("limits", [{"limit": 3}, {"subjects": 2}])
def test_a_limited_file_is_rated_only_when_asked(cli, data, limits):
    curves = baseline.run(data, baseline.Pipeline(extractor="lbphs"), output="part.txt", **limits).curves
    given = "-d", data, "-r", "part.txt"
    for command in (("evaluate", "recognition"), ("report", "-o", "page.html"), ("check", "--no-images")):
        assert "up to" in cli(*command, *given, status=1).output
    assert "--only-present" in cli(*given, command=scripts_2018.evaluate_recognizer, status=1).stderr
    assert "part.txt is partial" in cli("diff", "part.txt", "part.txt").stdout

    [part] = baseline.evaluate("recognition", data, "part.txt", only_present=True)
    [whole] = baseline.evaluate("recognition", data, "part.txt", as_whole=True)
    assert counts(part) == counts(curves["recognition"])
    assert whole.total > part.total
    assert part.as_json()["partial"] == whole.as_json()["partial"] is not None


def test_the_mark_survives_a_spreadsheet_and_forgetting(cli, data):
    cli("detect", "-d", data, "--limit", 3, "-w", "part.txt")
    coverage = baseline.read_scores("part.txt").coverage
    assert coverage.last_image == baseline.Protocol(data).validation.files[2]
    header, *rows = csv.reader(Path("part.txt").read_text().splitlines())
    with open("sheet.csv", "w", newline="", encoding="utf-8-sig") as stream:
        padded = [header, *(row + [""] * (6 - len(row)) for row in sorted(rows, reverse=True))]
        csv.writer(stream, delimiter=";", quoting=csv.QUOTE_ALL).writerows(padded)
    assert baseline.read_scores("sheet.csv").coverage == coverage
    cli("forget", "-d", data, "-f", rows[1][0], "--yes")
    edited = baseline.read_scores("part.txt")
    assert (edited.coverage, rows[1][0] in edited.files) == (coverage, False)


def test_a_partial_file_is_no_detector_for_the_whole_set(cli, data):
    cli("detect", "-d", data, "--limit", 2, "-w", "part.txt")
    assert "has no boxes for" in cli("detect", "-d", data, "--detector", "part.txt", status=1).stderr
    cli("detect", "-d", data, "--detector", "part.txt", "--limit", 2)


def test_unreadable_images_count_as_missed_and_the_whole_results_stay(cli, data):
    pipeline, image = baseline.Pipeline(extractor="lbphs"), baseline.Protocol(data).validation.paths[0]
    whole = baseline.run(data, pipeline, output="scores.txt")
    before = {path: path.read_bytes() for kind, path in whole.files.items()}
    image.unlink()
    said = cli("run", "-d", data, *LBPHS, "-w", "scores.txt", status=1)
    assert "never searched count, with their faces missed" in said.stdout
    assert f"/ {whole.curves['recognition'].total}" in said.stdout
    assert {path: path.read_bytes() for path in before} == before
    assert '"searched":false' in next(Path("results").glob("*/validation-report-partial.html")).read_text()
    with pytest.raises(baseline.BaselineError, match=f"could not read the image {image.name}"):
        baseline.evaluate("recognition", data, ["scores.txt", "scores-partial.txt"])


def test_an_unreadable_training_image_marks_the_recognition_file(cli, data):
    baseline.Protocol(data).training.paths[0].unlink()
    cli("score", "-d", data, *LBPHS, "-w", "scores.txt", status=1)
    assert "enrolled without 1" in cli("evaluate", "recognition", "-d", data, "-r", "scores.txt", status=1).stderr
    baseline.evaluate("detection", data, "scores.txt")


def test_sets_that_share_their_names_keep_their_boxes_apart(cli, data):
    for which in ("training", "validation"):
        table = data / f"protocol/{which}.csv"
        text = table.read_text()
        for number, name in enumerate(baseline.Protocol(data).load(which).files):
            (data / which / name).rename(data / which / f"{number}.jpg")
            text = text.replace(name, f"{number}.jpg")
        table.write_text(text)
    cli("detect", "-d", data, "-w", "boxes.txt")
    shutil.copy("boxes.txt", "copy.txt")  # without the record beside it
    for file in ("boxes.txt", "copy.txt"):
        refusal = cli("evaluate", "detection", "-d", data, "-y", "training", "-r", file, status=1).stderr
        assert "made for the validation set" in refusal
    own, given = (
        baseline.enroll(data, baseline.Pipeline(extractor="lbphs", detector=detector)).files["templates"]
        for detector in ("mtcnn", "boxes.txt")
    )
    assert baseline.load_templates(given).vectors == pytest.approx(baseline.load_templates(own).vectors, abs=1e-3)
