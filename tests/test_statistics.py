"""Intervals, paired differences, thresholds from another set, and exported tables."""

import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from score_files import lay_out, random_case, results, write_rows

import baseline
from baseline.benchmark.interval_coverage import coverage
from baseline.evaluation.bootstrap import Sample, resample
from baseline.evaluation.curves import Curve, count_events
from baseline.evaluation.differences import differences

BOX = (0, 0, 50, 50)


@pytest.fixture
def case():
    """A data folder, and the files of a weaker and a stronger system."""
    (faces, weak), (_, strong) = random_case(120, 0, 1.5), random_case(120, 1, 3)
    return lay_out(faces), write_rows("weak.txt", weak), write_rows("strong.txt", strong)


@pytest.mark.parametrize("kind", ["detection", "recognition"])
def test_intervals_hold_the_truth_95_times_in_100(kind):
    shares = coverage(kind, images=200, subjects=40, trials=200, resamples=200)
    assert len(shares) == 17
    assert min(shares.values()) >= 0.89
    assert 0.93 <= np.mean(list(shares.values())) <= 0.975


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(0, 5)), min_size=1, max_size=40))
def test_a_resample_is_the_curve_of_the_drawn_images(events):
    scores, correct, image = map(np.array, zip(*events, strict=True))
    faces = np.bincount(image[correct], minlength=6) + 1
    sample = Sample(6, scores[~correct], image[~correct], faces, scores[correct], image[correct], False)
    [rates], [false] = resample(sample, np.array([5, 9]), np.array([3]), 1, seed=len(events))

    drawn = np.random.default_rng(len(events)).integers(6, size=6)
    taken = np.concatenate([np.flatnonzero(image == one) for one in drawn])
    curve = Curve("", "detection", 2018, 6, faces[drawn].sum(), *count_events(scores[taken] * 1.0, correct[taken]))
    assert rates.tolist() == [curve.at(5).rate, curve.at(9).rate, curve.above(3).rate]
    assert false[2] == curve.above(3).false


def test_identification_is_resampled_by_subject():
    # Half of 400 faces are found and named: all those of five subjects, and none of the other five.
    faces = [(f"{number}.jpg", number % 10 + 1, BOX) for number in range(400)]
    rows = [(file, box, 1, {subject: 1}) for file, subject, box in faces if subject <= 5]
    data, file = lay_out(faces), write_rows("s.txt", rows)
    [found], [named] = (baseline.evaluate(kind, data, file, resamples=1000) for kind in ("detection", "recognition"))
    assert found.end().interval == pytest.approx((0.45, 0.55), abs=0.01)
    assert named.end().interval == pytest.approx((0.1, 0.9), abs=0.11)


def test_a_perfect_result_is_not_called_certain(cli):
    faces = [(f"{number}.jpg", 1, BOX) for number in range(20)]
    file = write_rows("s.txt", [(file, box, 1, {1: 1}) for file, _, box in faces])
    [result] = results(cli, "detection", lay_out(faces), file, "--intervals", "--threshold", 0)
    assert result["interval"] == pytest.approx([20 / (20 + 1.96**2), 1], abs=1e-4)
    assert result["given_thresholds"][0]["false_interval"] == pytest.approx([0, 1.96**2], abs=1e-3)
    assert [point["name"] for point in result["operating_points"] if not point["interval"]] == ["0.1 per image"]
    one_subject = cli("evaluate", "recognition", "-d", "made", "-r", file, "--intervals").stdout
    assert "[" not in one_subject
    assert "needs at least 5 subjects" in one_subject


def test_intervals_depend_on_the_seed_and_not_on_other_files(cli, case):
    data, weak, strong = case

    def intervals(*options):
        return [point["interval"] for point in results(cli, "recognition", data, *options)[-1]["operating_points"]]

    assert intervals(weak) == [None] * 6
    assert intervals(weak, "--intervals") == intervals(strong, weak, "--seed", 0) != intervals(weak, "--seed", 1)


@pytest.mark.parametrize("kind", ["detection", "recognition"])
def test_differences_are_paired(case, kind):
    data, weak, strong = case
    first, same, better = baseline.evaluate(kind, data, [weak, weak, strong], resamples=300)
    assert {(gap.difference, gap.interval) for gap in differences(same, first)} == {(0, (0, 0))}
    gap = differences(better, first)[0]
    assert gap.difference == better.at(10).rate - first.at(10).rate
    assert 0 < gap.interval[0] < gap.difference < gap.interval[1]


def test_2024_ranking_sum_has_an_interval_and_a_difference(cli):
    faces, rows = random_case(5000, subjects=5)
    files = write_rows("all.txt", rows, 2024), write_rows("half.txt", rows[::2], 2024)
    whole, half = results(cli, "detection", lay_out(faces, 2024), *files, "--resamples", 100)
    assert whole["ranking_interval"][0] < whole["ranking_sum"] < whole["ranking_interval"][1]
    gap = half["differences"][-1]
    assert (gap["name"], gap["difference"]) == (
        "ranking sum",
        pytest.approx(half["ranking_sum"] - whole["ranking_sum"]),
    )
    assert gap["interval"][1] < 0


def test_a_printed_threshold_gives_the_printed_rate(cli, case):
    data, weak, _ = case
    printed = cli("evaluate", "detection", "-d", data, "-r", weak).stdout.splitlines()
    _, rate, threshold = next(line.split() for line in printed if line.startswith("100 "))
    assert float(threshold) < 0
    [point] = results(cli, "detection", data, weak, "--threshold", threshold)[0]["given_thresholds"]
    assert f"{point['rate']:.4f}" == rate


def test_thresholds_of_one_set_are_applied_to_another_by_label(cli, case):
    chosen = {result["label"]: result["operating_points"] for result in results(cli, "detection", *case)}
    Path("out.json").rename("chosen.json")
    faces, rows = random_case(50, seed=2)
    other = lay_out(faces, folder="other"), write_rows("a.txt", rows), write_rows("b.txt", rows)
    for result in results(cli, "detection", *other, "-l", "strong", "weak", "--thresholds-from", "chosen.json"):
        for point, source in zip(result["given_thresholds"], chosen[result["label"]], strict=True):
            on_face = [box[0] < 200 for _, box, score, _ in rows if score >= source["threshold"]]
            assert (point["correct"], point["false"]) == (on_face.count(True), on_face.count(False))

    for kind, options, message in [
        ("detection", ["--thresholds-from", "chosen.json"], "has thresholds for weak, strong; use -l"),
        ("recognition", ["--thresholds-from", "chosen.json"], "for detection, not for recognition"),
        ("detection", ["--thresholds-from", "weak.txt"], "weak.txt is not a file from"),
        ("detection", ["--thresholds-from", "chosen.json", "--json", "chosen.json"], "also an input"),
        ("detection", ["--threshold", "nan"], "finite"),
        ("detection", ["--table", "table.xlsx"], "must end in .csv, .md, .tex"),
    ]:
        assert message in cli("evaluate", kind, "-d", other[0], "-r", *other[1:], *options, status=1).stderr


def test_exported_tables_hold_the_numbers_and_keep_labels_text(cli, case):
    labels = "=1+1", r"a|b_<i>50% \x [c](d)"
    tables = "--table", "t.csv", "--table", "t.md", "--table", "t.TEX"
    _, second = results(cli, "recognition", *case, "-l", *labels, "--intervals", *tables)
    point, gap = second["operating_points"][0], second["differences"][0]

    rows = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert {row["label"] for row in rows} == {"'=1+1", labels[1]}
    row = next(row for row in rows if (row["label"], row["point"]) == (labels[1], "10"))
    numbers = [float(row[key]) for key in ("threshold", "rate", "rate_low", "rate_high", "difference_high")]
    assert numbers == [point["threshold"], point["rate"], *point["interval"], gap["interval"][1]]

    cell = "{:.4f} [{:.4f}, {:.4f}]".format(point["rate"], *point["interval"])
    markdown, latex = Path("t.md").read_text(), Path("t.TEX").read_text()
    assert f"| {cell} |\n" in markdown
    assert r"| a\|b\_\<i\>50% \\x [c\](d) |" in markdown
    rate, low, high = (round(100 * number, 1) for number in (point["rate"], *point["interval"]))
    label = r"a\textbar{}b\_\textless{}i\textgreater{}50\% \textbackslash{}x [c](d)"
    assert rf"{label} & \textbf{{{rate}}}$^{{+{high - rate:.1f}}}_{{-{rate - low:.1f}}}$ &" in latex
