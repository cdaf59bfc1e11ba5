"""The matching rules, worked by hand and against loops written from the organisers' description."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from score_files import lay_out, results, write_rows

import baseline
from baseline.cli import scripts_2018
from baseline.core.faces import Labels
from baseline.evaluation.curves import Curve, count_events
from baseline.evaluation.evaluate import match
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import NO_SUBJECT, ScoreFile, Scores, best_first

A, B, C, FAR = (0, 0, 100, 100), (200, 0, 100, 100), (400, 0, 100, 100), (900, 900, 50, 50)
# a.jpg: subject 1 at A, an unknown face at B.    b.jpg: subject 2 at A, subject 3 at B.    c.jpg: subject 1 at A.
FACES = [("a.jpg", 1, A), ("a.jpg", -1, B), ("b.jpg", 2, A), ("b.jpg", 3, B), ("c.jpg", 1, A)]
ROWS = [
    ("a.jpg", (25, 25, 50, 50), 0.9, {1: 0.8, 2: 0.1}),  # a quarter of the box is enough; a hit
    ("a.jpg", B, 0.8, {-1: 0.9, 3: 0.6}),  # found, and falsely named 3
    ("a.jpg", FAR, 0.7, {2: 0.3}),  # false in both
    ("b.jpg", A, 0.6, {3: 0.7, 2: 0.5}),  # found; a hit at rank 2 only
    ("b.jpg", (10, 10, 100, 100), 0.95, {1: 0.99}),  # a second box: a false alarm, but no false identification
    ("b.jpg", FAR, 0.6, {-1: 0.9}),  # a false alarm that names nobody
]


def points(result):
    return list(zip(*(result["curve"][key] for key in ("threshold", "false", "correct")), strict=True))


def test_2018_detection_by_hand(cli):
    [result] = results(cli, "detection", lay_out(FACES), write_rows("s.txt", ROWS))
    assert (result["images"], result["total"], result["correct"], result["false"]) == (3, 5, 3, 3)
    assert points(result) == [(0.95, 1, 0), (0.9, 1, 1), (0.8, 1, 2), (0.7, 2, 2), (0.6, 3, 3)]
    at = {point["name"]: (point["rate"], point["threshold"]) for point in result["operating_points"]}
    assert (at["0.1 per image"], at["1 per image"]) == ((0, None), (0.6, 0.6))


@pytest.mark.parametrize(
    ("rank", "expected"),
    [(1, [(0.8, 0, 1), (0.6, 1, 1), (0.3, 2, 1)]), (2, [(0.8, 0, 1), (0.6, 1, 1), (0.5, 1, 2), (0.3, 2, 2)])],
)
def test_2018_recognition_by_hand(cli, rank, expected):
    [result] = results(cli, "recognition", lay_out(FACES), write_rows("s.txt", ROWS), "-R", rank)
    assert (result["total"], points(result)) == (4, expected)


def test_2024_by_hand(cli):
    data = lay_out([("a.jpg", 1, A), ("a.jpg", -1, B), ("a.jpg", 2, C), ("b.jpg", 2, A)], 2024, excluded=[2])
    rows = [
        ("a", A, 0.9, {1: 0.8, 2: 0.1}),
        ("a", (5, 5, 100, 100), 0.8, {1: 0.7, 2: 0.1}),  # a second box is false in both
        ("a", B, 0.7, {1: 0.2, 2: 0.4}),
        ("a", C, 0.6, {1: 0.9, 2: 0.1}),  # on the excluded face
        ("b", (25, 25, 50, 50), 0.5, {1: 0.1, 2: 0.3}),  # a quarter is not enough
    ]
    [found], [named] = (results(cli, kind, data, write_rows("s.txt", rows, 2024)) for kind in KINDS)
    assert (found["total"], points(found)) == (3, [(0.9, 0, 1), (0.8, 1, 1), (0.7, 1, 2), (0.5, 2, 2)])
    assert (named["total"], points(named)) == (2, [(0.8, 0, 1), (0.7, 1, 1), (0.4, 2, 1), (0.3, 3, 1)])
    assert found["ranking_sum"] == pytest.approx(1 / 3 + 1 / 3 + 1 / 3 + 2 / 3)


def overlap(face, box, edition):
    width, height = (max(min(face[i] + face[i + 2], box[i] + box[i + 2]) - max(face[i], box[i]), 0) for i in (0, 1))
    shared, area = width * height, face[2] * face[3]
    return shared / ((max(area / 4, shared) if edition == 2018 else area) + box[2] * box[3] - shared)


def named(pairs):
    return [(score, False) for score in sorted((s for subject, s in pairs.items() if subject != -1), reverse=True)[:1]]


def hit(subject, candidates, rank):
    own = [pairs[subject] for pairs in candidates if subject in pairs][:1]
    others = [score for pairs in candidates for other, score in pairs.items() if other != subject]
    return [(score, True) for score in own if sum(other >= score for other in others) < rank]


def one_image_2018(kind, faces, rows, rank):
    """The events, as (score, correct), and the total."""
    table = [[overlap(face, box, 2018) for box, _, _ in rows] for _, face, _ in faces]
    if kind == "detection":
        events = []
        for row, (_, score, _) in enumerate(rows):
            best = max(table, key=lambda line: line[row], default=None)
            wins = best and best[row] >= 0.5 and row == max(range(len(rows)), key=lambda other: (best[other], other))
            events.append((score, bool(wins)))
        return events, len(faces)
    events, people = [], {subject: [] for subject, _, _ in faces if subject != -1}
    for (subject, _, _), line in zip(faces, table, strict=True):
        if max(line, default=0) > 0:
            pairs = rows[line.index(max(line))][2]
            events += named(pairs) if subject == -1 else []
            people.get(subject, []).append(pairs)
    events += [event for subject, candidates in people.items() for event in hit(subject, candidates, rank)]
    for row, (_, _, pairs) in enumerate(rows):
        events += named(pairs) if all(line[row] < 0.5 for line in table) else []
    return events, len(people)


def one_image_2024(kind, faces, rows, rank):
    left = [(overlap(face[1], row[0], 2024), f, r) for f, face in enumerate(faces) for r, row in enumerate(rows)]
    face_of = {}
    while left := [pair for pair in left if pair[0] >= 0.5]:
        _, face, row = max(left, key=lambda pair: pair[0])
        face_of[row] = faces[face]
        left = [pair for pair in left if pair[1] != face and pair[2] != row]
    events = []
    for row, (_, score, pairs) in enumerate(rows):
        subject, _, excluded = face_of.get(row, (-1, None, False))
        if excluded:
            continue
        if kind == "detection":
            events.append((score, row in face_of))
        else:
            events += named(pairs) if subject == -1 else hit(subject, [pairs], rank)
    return events, sum(not excluded and (kind == "detection" or subject != -1) for subject, _, excluded in faces)


KINDS = "detection", "recognition"
# Coarse values, so that boxes touch and scores and overlaps tie.
BOXES = st.tuples(*[st.sampled_from([0, 2, 4])] * 2, *[st.sampled_from([4, 6, 8])] * 2)
SCORES, SUBJECTS = st.integers(-2, 3).map(float), st.sampled_from([-1, 1, 2, 3])
IMAGE = st.tuples(
    st.lists(st.tuples(SUBJECTS, BOXES, st.sampled_from([False, False, True])), max_size=4),
    st.lists(st.tuples(BOXES, SCORES, st.dictionaries(SUBJECTS, SCORES, max_size=4)), max_size=5),
)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("edition", [2018, 2024])
@settings(max_examples=150)
@given(images=st.lists(IMAGE, min_size=1, max_size=3), rank=st.integers(1, 3))
@example(images=[([(1, A, False), (1, B, False)], [(A, 1, {1: 2}), (B, 1, {1: 4, 2: 3})])], rank=1)
def test_matching_equals_brute_force(kind, edition, images, rank):
    expected = [(one_image_2018 if edition == 2018 else one_image_2024)(kind, *image, rank) for image in images]
    events, total = [event for found, _ in expected for event in found], sum(count for _, count in expected)
    faces = [(at, *face) for at, image in enumerate(images) for face in image[0]]
    rows = [(at, *row) for at, image in enumerate(images) for row in image[1]]
    assume(total and any(row[3] for row in rows))

    image, subjects, boxes, excluded = map(np.array, zip(*faces, strict=True))
    numbers, files = np.arange(len(faces)), list("abc"[: len(images)])
    labels = Labels(image, boxes * 1.0, subjects, numbers, excluded & (edition == 2024), numbers)
    image, boxes, scores, pairs = zip(*rows, strict=True)
    ids = np.array([[*row, *[NO_SUBJECT] * 4][:4] for row in pairs])
    values = np.array([[*row.values(), *[-np.inf] * 4][:4] for row in pairs])
    found = Scores(np.array(image), np.array(boxes, float), np.array(scores, float), *best_first(ids, values, 4))
    data = ImageSet("set", Path(), files, labels, edition)
    curve = match(kind, data, ScoreFile(Path(), files, found), rank).curve("")

    assert curve.total == total
    assert points(curve.as_json()) == [
        (least, *(sum(score >= least and correct == side for score, correct in events) for side in (False, True)))
        for least in sorted({score for score, _ in events}, reverse=True)
    ]


def curve_of(scores, correct):
    return Curve("", "detection", 2018, 37, len(scores), *count_events(np.array(scores), np.array(correct)))


@given(st.lists(st.tuples(SCORES, st.booleans()), min_size=1, max_size=30), st.integers(0, 12))
def test_an_operating_point_is_the_best_threshold_within_its_limit(events, allowed):
    def counts(least):
        return [sum(score >= least and correct == side for score, correct in events) for side in (False, True)]

    point = curve_of(*zip(*events, strict=True)).at(allowed)
    within = [(counts(score)[1], score) for score, _ in events if counts(score)[0] <= allowed and counts(score)[1]]
    assert (point.correct, point.threshold) == max(within, default=(0, None))


def test_an_outline_is_short_and_keeps_the_ends_and_operating_points():
    rng = np.random.default_rng(0)
    correct = rng.random(50_000) < 0.4
    curve = curve_of(rng.normal(2 * correct), correct)
    kept = set(curve.thresholds[curve.outline(100)])
    assert len(kept) <= 306
    assert {*curve.thresholds[[0, -1]], *(point.threshold for point in curve.operating_points())} - {None} <= kept


def test_only_present_and_rows_for_other_files(cli):
    data, file = lay_out(FACES), write_rows("s.txt", [*ROWS, ("z.jpg", A, 1, {})])
    [result] = results(cli, "detection", data, file, "--only-present")
    assert (result["images"], result["total"], result["false"]) == (2, 4, 3)
    assert "left out 1 rows" in cli("evaluate", "detection", "-d", data, "-r", file).stderr


@pytest.mark.parametrize(
    ("kind", "rows", "options", "message"),
    [
        ("detection", [("z.jpg", A, 1, {})], [], "no file name in s.txt"),
        ("recognition", [("a.jpg", A, 1, {})], [], "is it a detection file?"),
        ("detection", ROWS, ["-l", "one", "two"], "2 labels were given for 1"),
        ("detection", ROWS, ["-w", "plot.doc"], "must end in .pdf"),
        ("detection", ROWS, ["--json", "s.txt"], "also an input"),
    ],
)
def test_refusals(cli, kind, rows, options, message):
    command = "evaluate", kind, "-d", lay_out(FACES), "-r", write_rows("s.txt", rows), *options
    assert message in cli(*command, status=1).stderr


@pytest.mark.parametrize(
    ("script", "plot", "counts"),
    [
        (scripts_2018.evaluate_detector, "UCCS-v2-FROC.pdf", (2, 4, 3)),
        (scripts_2018.evaluate_recognizer, "UCCS-v2-DIR.pdf", (2, 3, 1)),
    ],
)
def test_2018_scripts(cli, script, plot, counts):
    files = write_rows("one.txt", ROWS), write_rows("two.txt", ROWS[:1])
    flags = "-l", "$first", "_second", "-x", "-p", "-s", "-t", 0.5, "--json", "out.json"
    assert "_second" in cli("-d", lay_out(FACES), "-r", *files, *flags, command=script).stdout
    assert Path(plot).read_bytes().startswith(b"%PDF")
    first, second = json.loads(Path("out.json").read_text())["results"]
    assert (first["images"], first["total"], first["correct"]) == counts
    assert (second["images"], second["differences"]) == (1, [])  # other images, so nothing to pair


def test_evaluators_and_the_report_start_without_torch():
    common = ["-d", str(lay_out(FACES)), "-r", str(write_rows("s.txt", ROWS))]
    commands = [["evaluate", kind, *common, "--intervals"] for kind in KINDS]
    commands += [["report", *common, "-o", "page.html"], ["diff", "s.txt", "s.txt"]]
    code = f"""
import sys
from baseline.cli import main
for command in {commands}:
    main(command, standalone_mode=False)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_python_interface():
    [curve] = baseline.evaluate("recognition", lay_out(FACES), write_rows("s.txt", ROWS), rank=2)
    assert (curve.label, curve.at(1).rate, curve.above(0.55).correct) == ("s", 0.5, 1)


def test_diff_allows_rounding_and_any_order(cli):
    nudged = [(file, (x + 0.4, *rest), score + 0.01, pairs) for file, (x, *rest), score, pairs in ROWS]
    files = write_rows("ours.txt", nudged[::-1]), write_rows("theirs.txt", ROWS)
    assert cli("diff", *files, "--at-least", 1).stdout.startswith("100.00%")


@pytest.mark.parametrize(
    ("first", "note"),
    [
        ([], "is not in ours.txt"),
        ([("a.jpg", (27, 25, 50, 50), 0.9, {1: 0.8, 2: 0.1})], "box off by 2.00 px"),
        ([("a.jpg", (25, 25, 50, 50), 0.8, {1: 0.8, 2: 0.1})], "detection score off by 0.100"),
        ([("a.jpg", (25, 25, 50, 50), 0.9, {1: 0.81, 2: 0.1})], "recognition scores off by 0.0100"),
        ([("a.jpg", (25, 25, 50, 50), 0.9, {1: 0.8, 3: 0.1})], "other subjects"),
    ],
)
def test_diff_names_what_differs(cli, first, note):
    files = write_rows("ours.txt", [*first, *ROWS[1:]]), write_rows("theirs.txt", ROWS)
    output = cli("diff", *files, "--at-least", 0.9, status=1).stdout
    assert output.startswith("83.33%")
    assert "a.jpg at (25, 25)" in output
    assert note in output


def test_diff_counts_extra_rows(cli):
    output = cli("diff", write_rows("ours.txt", ROWS), write_rows("theirs.txt", ROWS[:3])).stdout
    assert output.startswith("50.00%")
