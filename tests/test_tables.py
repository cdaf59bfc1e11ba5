"""Protocols and score files as people and their programs save them."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import baseline
from baseline.formats import tables
from baseline.formats.scores import NO_SUBJECT, Scores, write_scores

HEADER = "FACE_ID,FILE,SUBJECT_ID,FACE_X,FACE_Y,FACE_WIDTH,FACE_HEIGHT\n"
ROWS = "1,b.jpg,12,1.5,2,30,40\n2,a.jpg,-1,5,6.25,70,80\n"
SCORES = "b.jpg,1.5,2,30,40,0.9,12,0.5,-1,0.25\na.jpg,5,6,70,80,0.125\n"


def protocol(text):
    Path("protocol").mkdir(exist_ok=True)
    Path("protocol/validation.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return baseline.Protocol(".").validation


def scores(text):
    Path("scores.txt").write_text(text, newline="")
    return baseline.read_scores("scores.txt")


SAVED_AS = {
    "clean": lambda text: text,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n"),
    "padded": lambda text: text.replace("\n", ",,,\n"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "German": lambda text: text.replace(",", ";").replace(".", ",").replace(",jpg", ".jpg"),
    "quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "floats": lambda text: text.replace(",12,", ",1.2e+01,").replace(",-1,", ",-1.0,"),
    "comments": lambda text: "# by 1,2,3,4\n" + text + "# the end\n",
}


@pytest.mark.parametrize(
    "text",
    [
        *(save(HEADER + ROWS) for save in SAVED_AS.values()),
        "# " + HEADER.lower().replace("_", " ") + ROWS,
        "UCCS validation\nFile,exported 2018\n" + HEADER + ROWS,
        '"",' + HEADER + '"1",1,"b.jpg",12,1.5,2,30,40\n"2",2,"a.jpg",-1,5,6.25,70,80\n',
        (HEADER + '"1",1,"b.jpg",12,1.5,2,30,40\n"2",2,"a.jpg",-1,5,6.25,70,80\n').replace(",", " "),
        "FILE,note,FACE_ID,FACE_Y,FACE_X,FACE_HEIGHT,FACE_WIDTH,SUBJECT_ID\nb.jpg,,1,2,1.5,40,30,12\na.jpg,x,2,6.25,5,80,70,-1",
    ],
)
def test_protocol_forms(text):
    images = protocol(text)
    assert [images.files[number] for number in images.labels.image] == ["b.jpg", "a.jpg"]
    assert images.labels.subjects.tolist() == [12, -1]
    assert images.labels.boxes.tolist() == [[1.5, 2, 30, 40], [5, 6.25, 70, 80]]


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(
    "header",
    ["", "# FILE,BB_X,BB_Y,BB_WIDTH,BB_HEIGHT,DETECTION_SCORE,SUBJECT_ID_1,...\n", "V1,V2,V3\n", "# FILE,x,y\n"],
)
def test_score_file_forms(save, header):
    read = scores(save(header + SCORES))
    assert read.files == ["b.jpg", "a.jpg"]
    assert read.rows.boxes.tolist() == [[1.5, 2, 30, 40], [5, 6, 70, 80]]
    assert read.rows.scores.tolist() == [0.9, 0.125]
    assert read.rows.subjects.tolist() == [[12, -1], [NO_SUBJECT, NO_SUBJECT]]
    assert read.rows.similarities[0].tolist() == [0.5, 0.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "lists no images"),
        (HEADER.replace("FACE_X", "X") + ROWS, "no column FACE_X; its header has FACE_ID, FILE, SUBJECT_ID, X"),
        (HEADER + ROWS.replace("12", "12.5"), r"line 2: column 3 \(SUBJECT_ID\) needs a whole number"),
        (HEADER + ROWS.replace("-1", "-100"), "line 3: .*write -1"),
        (HEADER + ROWS.replace("6.25", "NA"), r"line 3: column 5 \(FACE_Y\) needs a number but has 'NA'"),
        (HEADER + ROWS.replace("6.25", "6_25"), "line 3: column 5"),
        (HEADER + ROWS.replace("6.25", "6,25"), "line 3: more cells than the header"),
        (HEADER + ROWS.replace(",80", ""), "line 3: column 7 .* has nothing"),
        (HEADER + ROWS.replace("70", "0"), "line 3: .*above zero"),
        (HEADER + ROWS.replace("b.jpg", '"b.jpg'), "line 2: a quote is never closed"),
        (HEADER + ROWS.replace("b.jpg", "../b.jpg"), "line 2: FILE must be a path inside"),
        (HEADER + ROWS + ROWS, "line 4: repeats the face of line 2"),
        ((HEADER + ROWS).replace(",", "\t").replace("70", "1,234"), "line 3: 1,234 is ambiguous"),
        ((HEADER + ROWS).replace(",", ";").replace("6.25", "6,25"), "line 3: 6,25 is ambiguous"),
        (HEADER + ROWS.replace("2,a", "#REF!,a"), "line 3: column 1 .*#REF!"),
        ((HEADER + ROWS).encode("utf-16"), "not UTF-8"),
        pytest.param(HEADER + "x" * 2_000_000, "line 2: longer than 1,000,000", id="long"),
    ],
)
def test_protocol_faults(text, message):
    with pytest.raises(baseline.BaselineError, match=message):
        protocol(text)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.jpg,1,2,3,4,0.5,7", "half a pair"),
        ("a.jpg,1,2,3,4,0.5,7,,8,0.1", "column 8 needs a number but has nothing"),
        ("a.jpg,1,2,3,4,Inf", "column 6 .*'Inf'"),
        ("a.jpg,1,2,3,4,0.5,7,NaN", "column 8 .*'NaN'"),
        ("a.jpg,1,2,3,4,0.5,7,0.1,7,0.2", "names one subject twice"),
        ("a.jpg,1,2,-3,4,0.5", "a box's width or height is negative"),
        ("a.jpg,1,2", "column 4"),
        ('"a.jpg",1\x1c,2,3,x,0.5', "column 5"),
    ],
)
def test_score_file_faults(row, message):
    with pytest.raises(baseline.BaselineError, match=f"line 3: {message}"):
        scores(SCORES + row)


def test_a_comment_header_keeps_its_commas_in_a_spreadsheet():
    read = scores("# FILE,BB_X,BB_Y,BB_WIDTH,BB_HEIGHT,DETECTION_SCORE;;;\n" + SAVED_AS["German"](SCORES))
    assert read.rows.scores.tolist() == [0.9, 0.125]


@pytest.mark.parametrize("title", ["# This file lists the test images\n", "File list\n\n"])
def test_a_title_that_mentions_files_is_no_header(title):
    Path("protocol").mkdir()
    Path("protocol/test.csv").write_text(title + "FILE\na b.jpg\n")
    assert baseline.Protocol(".").test.files == ["a b.jpg"]


def test_pairs_before_the_box_are_refused():
    with pytest.raises(baseline.BaselineError, match="must be the last columns"):
        scores("SUBJECT_ID_1,RECOGNITION_SCORE_1,FILE,BB_X,BB_Y,BB_WIDTH,BB_HEIGHT,DETECTION_SCORE\n3,1,a,1,1,9,9,1")


def test_a_fault_far_down_has_its_line():
    with pytest.raises(baseline.BaselineError, match="line 40002: column 6"):
        scores(SCORES * 20_000 + "\na.jpg,1,1,9,9,x\n")


names = st.text(st.sampled_from("aé顔 ,;\"'#=1.-"), min_size=1, max_size=6).map(lambda name: name + ".png")


@given(
    st.lists(names, min_size=1, max_size=4, unique_by=str.strip), st.integers(0, 2**32), st.sampled_from([2018, 2024])
)
def test_score_files_read_back_unchanged(tmp_path_factory, files, seed, edition):
    rng, count, path = np.random.default_rng(seed), 2 * len(files), tmp_path_factory.getbasetemp() / "round-trip.txt"
    similarities = np.sort(rng.normal(0, 100, (count, 3)).astype(np.float32))[:, ::-1]
    subjects = np.tile([3, 1, 20], (count, 1))
    rows = Scores(
        np.arange(count) // 2, rng.uniform(1, 5000, (count, 4)).round(2), similarities[:, 0] / 7, subjects, similarities
    )
    write_scores(path, [(files, rows)], edition, [3, 1, 20])
    read = baseline.read_scores(path, edition).on(files)
    for name, column in rows.columns().items():
        np.testing.assert_array_equal(getattr(read, name).astype(column.dtype), column)


@given(st.permutations(range(7)), st.integers(1, 200), st.sampled_from(["\n", "\r\n"]))
def test_neither_column_order_nor_block_size_matters(tmp_path_factory, order, size, end):
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    rows = [[line.split(",")[at] for at in order] for line in (HEADER + ROWS * 3).splitlines()]
    path.write_text(end.join(["A title", *map(",".join, rows)]), newline="")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "BLOCK_CHARACTERS", size)
        blocks = list(tables.Table(path, HEADER.strip().split(",")).blocks())
    assert [name for block in blocks for name in block.text("FILE")] == ["b.jpg", "a.jpg"] * 3
    assert np.vstack([block.numbers("FACE_Y", "SUBJECT_ID") for block in blocks]).tolist() == [[2, 12], [6.25, -1]] * 3
    assert np.hstack([block.lines for block in blocks]).tolist() == [3, 4, 5, 6, 7, 8]
