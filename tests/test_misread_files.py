"""Tables that could be read as something that they are not give the right numbers or a refusal."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from score_files import lay_out, write_csv, write_rows

import baseline
from baseline.core.landmarks import TEMPLATE, in_order, mirrored
from baseline.detection.outside import score_file_faces
from baseline.evaluation.reproduction import diff
from baseline.formats.rows import LABELLED, LANDMARKS

SUBJECTS = range(1, 13)
FACES = [(f"{subject:04d}.jpg", subject, (100 + 40 * subject, 300 - 10 * subject, 60, 80)) for subject in SUBJECTS]
ROWS = [
    (file, box, 0.9, {one: 0.8 if one == subject else one / 100 for one in SUBJECTS}) for file, subject, box in FACES
]
BOXES = [(*row[:3], {}) for row in ROWS]
SWAPPED = [1, 0, 2, 4, 3]


def data_set(edition=2018, gallery=True, training=None, landmarks=TEMPLATE):
    data = lay_out(FACES, edition)
    if gallery and edition == 2018:
        training = training or [(f"t{file}", subject, box) for file, subject, box in FACES]
        rows = [(number, file, subject, *box) for number, (file, subject, box) in enumerate(training)]
        write_csv(data / "protocol/training.csv", [LABELLED, *rows])
    elif gallery:
        rows = [(f"{subject}.png", subject, *np.ravel(landmarks)) for subject in SUBJECTS]
        write_csv(data / "gallery.csv", [("FILE", "SUBJECT_ID", *LANDMARKS), *rows])
    return data


def counts(kind, data, file, **options):
    end = baseline.evaluate(kind, data, file, **options)[0].end()
    return end.correct, end.false


def refused(message):
    return pytest.raises(baseline.BaselineError, match=message)


def edited(path, change):
    path.write_text(change(path.read_text()))
    return path


@pytest.mark.parametrize(
    "header",
    [
        "# file,x1,y1,x2,y2,score",
        "# image,score,x,y,w,h",
        "#file x1 y1 x2 y2 score",
        "# columns: name, y, x, h, w, confidence",
        "# file;cx;cy;w;h;conf",
        "# bild,wert,links,oben,breite,hoehe",
    ],
)
def test_a_comment_that_names_other_columns_is_refused(header):
    with refused("line 1: no column .*its header has"):
        baseline.read_scores(edited(write_rows("s.txt", ROWS), lambda text: f"{header}\n{text}"))


@pytest.mark.parametrize(
    "comment",
    [
        "# image, x, y, w, h, confidence",
        "# x and y are the top left corner, then come width and height",
        "# authors: Ann, Bob, Carl, Dee, Eve, Fay",
        "# thresholds,0.1,0.2,0.2",
    ],
)
def test_other_comments_change_nothing(comment):
    file = edited(write_rows("s.txt", ROWS), lambda text: f"{comment}\n{text}")
    assert counts("recognition", data_set(), file) == (12, 0)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (lambda x, y, w, h, score: (x, y, x + w, y + h, score), "two corners"),
        (lambda x, y, w, h, score: (x + w / 2, y + h / 2, w, h, score), "a centre"),
        (lambda x, y, w, h, score: (y, x, h, w, score), "y before x"),
        (lambda x, y, w, h, score: (y, x + w, y + h, x, score), "top, right, bottom and left"),
        (lambda x, y, w, h, score: (score, x, y, w, h), "score first"),
        (lambda x, y, w, h, score: (x / 900, y / 600, w / 900, h / 600, score), "shares of the image"),
    ],
)
def test_boxes_in_another_convention_are_refused_without_a_header(written, message):
    data, file = data_set(), write_csv("s.txt", [(file, *written(*box, score)) for file, box, score, _ in ROWS])
    with refused(message):
        baseline.evaluate("detection", data, file)
    with refused(message):
        score_file_faces(file, baseline.Protocol(data).validation, 0)
    assert message in baseline.check(data, [file], images=False)[-1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text * 2, "line 15: repeats the row of line 2"),
        (lambda text: text + text.replace(",0.9,", ",0.7,"), "line 15: 0001.jpg also has rows above the header"),
        (lambda text: text + "Total,4320,2820,720,960,10.8\n", "line 14: this row holds totals"),
    ],
)
def test_joined_files_and_totals_are_refused(change, message):
    header = "# FILE,BB_X,BB_Y,BB_WIDTH,BB_HEIGHT,DETECTION_SCORE\n"
    data, file = data_set(), edited(write_rows("s.txt", ROWS), lambda text: change(header + text))
    with refused(message):
        baseline.evaluate("detection", data, file)
    assert message in baseline.check(data, [file], images=False)[0]


@pytest.mark.parametrize("name", ["#1.jpg", "# 1.jpg"])
def test_a_name_that_starts_with_a_hash_is_read(name):
    data = lay_out([(name, *FACES[0][1:]), *FACES[1:]])
    file = write_rows("s.txt", [(name, *ROWS[0][1:]), *ROWS[1:], ("#0002.jpg", (0, 0, 5, 5), 1, {})])
    assert counts("detection", data, file) == (12, 0)


@pytest.mark.parametrize("name", ["0001.JPG", "1"])
def test_a_name_that_is_only_spelt_otherwise_is_refused(name):
    with refused("where the protocol has 0001.jpg"):
        baseline.evaluate("detection", data_set(), write_rows("s.txt", [(name, *ROWS[0][1:]), *ROWS[1:]]))


def test_the_image_folder_tells_a_hash_in_a_name_from_a_comment():
    write_csv("data/protocol/test.csv", [["FILE"], ["#1.jpg"], ["#2.jpg"], ["3.jpg"]])
    with refused("#1.jpg may be a comment or a file"):
        baseline.Protocol("data").load("test")
    write_csv("data/test/#1.jpg", []), write_csv("data/test/2.jpg", [])
    assert baseline.Protocol("data").test.files == ["#1.jpg", "3.jpg"]


@pytest.mark.parametrize("edition", [2018, 2024])
@pytest.mark.parametrize(("gallery", "message"), [(True, "the gallery lacks: 0"), (False, "too low by one")])
def test_ids_that_start_at_zero_are_refused(cli, edition, gallery, message):
    rows = [(*row[:3], {subject - 1: score for subject, score in row[3].items()}) for row in ROWS]
    data, file = data_set(edition, gallery), write_rows("s.txt", rows, edition)
    with refused(message):
        baseline.evaluate("recognition", data, file)
    assert message in cli("report", "-d", data, "-r", file, "-o", "page.html", status=1).stderr
    assert counts("detection", data, file) == (12, 0)


def test_an_id_that_the_gallery_lacks_is_named(caplog):
    file = write_rows("s.txt", [(*ROWS[0][:3], {77: 0.9}), *ROWS[1:]])
    assert counts("recognition", data_set(), file) == (11, 0)
    assert "the gallery lacks: 77" in caplog.text


def test_the_subject_columns_of_2024():
    data, file = data_set(2024), write_rows("s.txt", ROWS, 2024)
    assert counts("recognition", data, edited(file, lambda text: text.replace(",00", ",ID_00"))) == (12, 0)
    with refused("the columns PERSON_0001, .* name no subject"):
        baseline.evaluate("recognition", data, edited(file, lambda text: text.replace(",ID_", ",person ")))
    file = write_rows("s.txt", [(*row[:3], {one: row[3][one] for one in SUBJECTS if one != 5}) for row in ROWS], 2024)
    with refused("no column for subject 5"):
        baseline.evaluate("recognition", data, file)
    edited(write_rows(file, ROWS, 2024), lambda text: text.replace(",0011,0012", ",0012,0011"))
    assert "rising order" in baseline.check(data, [file], images=False)[0]


def test_diff_compares_every_column_of_2024():
    changed = [(*row[:3], row[3] | {1: -0.5}) for row in ROWS[6:]]
    found = diff(write_rows("ours.txt", [*ROWS[:6], *changed], 2024), write_rows("theirs.txt", ROWS, 2024))
    assert found.share == 0.5
    assert "recognition scores off by 0.5100" in found.worst[0]


def test_every_output_counts_the_images_without_a_row(cli):
    data, file = data_set(), write_rows("s.txt", BOXES[:9])
    outputs = "--json", "out.json", "--table", "t.csv", "--table", "t.md", "--table", "t.tex", "-w", "plot.pdf"
    said = "3 of 12 images have no row"
    assert said in cli("evaluate", "detection", "-d", data, "-r", file, *outputs).stdout
    assert said in cli("check", "-d", data, "-r", file, "--no-images").stderr
    assert "no row for 3 of the 12 images" in cli("diff", file, write_rows("all.txt", BOXES)).stdout
    cli("report", "-d", data, "-r", file, "-o", "page.html")
    assert all(said in Path(name).read_text() for name in ("t.md", "t.tex", "page.html"))
    assert json.loads(Path("out.json").read_text())["results"][0]["images_without_rows"] == 3
    assert Path("t.csv").read_text().splitlines()[1].endswith(",3,")


def test_the_boxes_tell_the_set_where_two_sets_share_their_names():
    data = data_set(training=[(file, subject, (x + 25, y + 20, w, h)) for file, subject, (x, y, w, h) in FACES])
    protocol, file = baseline.Protocol(data), write_rows("s.txt", BOXES)
    assert counts("detection", data, file) == (12, 0)
    assert baseline.check(data, [file], images=False) == []
    with refused("was made for the validation set"):
        baseline.evaluate("detection", data, file, which="training")
    assert score_file_faces(file, protocol.training, 0) is None
    write_csv(data / "protocol/test.csv", [["FILE"], *([file] for file, _, _ in FACES)])
    with refused("was made for the validation set"):
        score_file_faces(file, protocol.test, 0)


def test_the_names_tell_a_smaller_set_without_labels():
    data = data_set()
    write_csv(data / "protocol/test.csv", [["FILE"], *([file] for file, _, _ in FACES[:6])])
    with refused("was made for the test set"):
        baseline.evaluate(
            "detection", data, write_rows("s.txt", [(file, (0, 0, 9, 9), 1, {}) for file, *_ in ROWS[:6]])
        )
    assert counts("detection", data, write_rows("s.txt", BOXES[:6])) == (6, 0)


def test_a_set_that_is_part_of_another_takes_its_files():
    data = data_set()
    lines = (data / "protocol/validation.csv").read_text().splitlines()
    (data / "protocol/sample.csv").write_text("\n".join(lines[:5]))
    assert counts("detection", data, write_rows("s.txt", ROWS), which="sample") == (4, 0)


def test_check_names_a_face_under_two_ids():
    data = data_set()
    edited(data / "protocol/validation.csv", lambda text: text + "99,0001.jpg,1,141,290,60,80\n")
    [fault] = baseline.check(data, images=False)
    assert "line 14: the same face is also on line 2" in fault


def test_a_folder_without_a_protocol(cli, finished_demo):
    shutil.copytree(finished_demo / "data/test", "folder/mine")
    Path("folder/mine/provenance.json").write_text('{"camera": "ours"}')
    said = cli("check", "-d", "folder")
    assert "no protocol" in said.stdout
    assert f"only the {len(baseline.Protocol(finished_demo / 'data').test)} images" in said.stderr
    assert "needs protocol/training.csv" in cli("run", "-d", "folder", "--extractor", "lbphs", status=1).stderr
    Path("folder/mine").rename("folder/validation")
    assert "has no protocol" in cli("check", "-d", "folder", status=1).stdout


@given(st.floats(-np.pi, np.pi), st.floats(0.1, 20))
def test_swapped_landmarks_are_seen_at_any_angle(angle, scale):
    face = scale * np.array(TEMPLATE) @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    faces = np.stack([face, face[SWAPPED], face[[1, 0, 2, 3, 4]]])
    assert mirrored(faces).tolist() == [False, True, True]
    assert (in_order(faces) == face).all()


def test_the_landmarks_of_a_gallery():
    gallery = baseline.Protocol(data_set(2024, landmarks=np.array(TEMPLATE)[SWAPPED])).training
    assert (gallery.labels.landmarks == TEMPLATE).all()
    for landmarks, message in ((np.array(TEMPLATE)[:, ::-1], "no upright faces"), (np.divide(TEMPLATE, 112), "pixels")):
        with refused(message):
            baseline.Protocol(data_set(2024, landmarks=landmarks)).load("gallery")


def test_the_landmarks_of_a_detection_file():
    images = replace(baseline.Protocol(data_set(2024)).validation, labels=None)

    def read(landmarks):
        header = "FILE", "DETECTION_SCORE", "BB_X", "BB_Y", "BB_WIDTH", "BB_HEIGHT", *LANDMARKS
        file = write_csv("d.txt", [header, ("0001.jpg", 1, 500, 500, 112, 112, *np.ravel(landmarks))])
        return score_file_faces(file, images, 0)[0].landmarks[0]

    np.testing.assert_allclose(read(np.add(TEMPLATE, 500)[SWAPPED]), np.add(TEMPLATE, 500))
    assert np.isnan(read(np.zeros(10))).all()
    with refused("outside their boxes"):
        read(TEMPLATE)


def test_ignored_regions_and_images_without_a_face():
    rows = [(1, "a.jpg", 1, 0, 0, 50, 50, ""), (2, "a.jpg", -1, 0, 0, 300, 100, 1), ("", "b.jpg")]
    write_csv("data/protocol/validation.csv", [(*LABELLED, "IGNORE"), *rows])
    places = ("a.jpg", 0), ("a.jpg", 100), ("a.jpg", 200), ("a.jpg", 290), ("b.jpg", 100)
    file = write_rows("s.txt", [(name, (x, 0, 50, 50), 1 - x / 1000, {1: 0.5}) for name, x in places])
    assert counts("detection", "data", file) == counts("recognition", "data", file) == (1, 2)
    assert baseline.evaluate("detection", "data", file, measure="ap")[0].values[0].false == 2
    write_csv("data/protocol/validation.csv", [(*LABELLED, "IGNORE"), *rows, ("", "a.jpg")])
    with refused("line 5: has no face, though other rows"):
        baseline.Protocol("data").load("validation")
