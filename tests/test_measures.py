"""Average precision against pycocotools; FPIR and CMC against scikit-learn; operating points of the user's choice."""

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from score_files import lay_out, random_case, results, write_rows
from sklearn.metrics import roc_curve, top_k_accuracy_score

import baseline

BOX = (0, 0, 50, 50)


def coco(images, annotations):
    made = COCO()
    listed = [{"id": at, "category_id": 1, "area": 1, "iscrowd": 0, **one} for at, one in enumerate(annotations, 1)]
    made.dataset = {"images": [{"id": at} for at in range(images)], "categories": [{"id": 1}], "annotations": listed}
    made.createIndex()
    return made


@pytest.mark.parametrize(("seed", "overlap"), [(0, 0.5), (1, 0.5), (2, 0.75)])
def test_average_precision_equals_cocos(seed, overlap):
    # Crowded boxes and coarse scores, so that faces are contested and scores tie.
    rng = np.random.default_rng(seed)
    faces = [(at % 12, [*rng.uniform(0, 40, 2).round(2), 30, 30]) for at in range(60)]
    rows = [(at, [*(box[:2] + rng.normal(0, 4, 2)).round(2), 30, 30], rng.random()) for at, box in faces[10:] * 2]
    rows = [(at, box, round(score, 1)) for at, box, score in rows]
    data = lay_out([(f"{at:02d}.jpg", -1, box) for at, box in faces])
    file = write_rows("s.txt", [(f"{at:02d}.jpg", box, score, {}) for at, box, score in rows])
    [ours] = baseline.evaluate("detection", data, file, measure="ap", overlap=overlap, resamples=100)

    truth = coco(12, [{"image_id": at, "bbox": box} for at, box in faces])
    theirs = COCOeval(truth, coco(12, [{"image_id": at, "bbox": box, "score": s} for at, box, s in rows]), "bbox")
    theirs.params.iouThrs = [overlap]
    theirs.evaluate()
    theirs.accumulate()
    precision, [point] = theirs.eval["precision"][0, :, 0, 0, -1], ours.points()
    assert ours.y == pytest.approx(precision)
    assert 0 < point.interval[0] < point.rate == pytest.approx(precision.mean())


@pytest.fixture
def searches():
    """400 faces, half of them unknown, scored against 12 subjects; and false alarms that outscore them all."""
    rng = np.random.default_rng(0)
    truth = np.where(np.arange(400) % 2, -1, rng.integers(1, 13, 400))
    scores = rng.normal(size=(400, 12)) + 1.5 * (truth[:, None] == np.arange(1, 13))
    rows = [(f"{at}.jpg", BOX, 1, dict(enumerate(row, 1))) for at, row in enumerate(scores)]
    rows += [(f"{at}.jpg", (200, 0, 50, 50), 1, {1: 9}) for at in range(30)]
    return [(f"{at}.jpg", subject, BOX) for at, subject in enumerate(truth)], rows, truth, scores


@pytest.mark.parametrize("edition", [2018, 2024])
def test_identification_against_fpir_equals_scikit_learns(cli, searches, edition):
    faces, rows, truth, scores = searches
    options = write_rows("s.txt", rows, edition), "--measure", "fpir", "--at", 0.01, 0.1, 1, "--resamples", 100
    [result] = results(cli, "recognition", lay_out(faces, edition), *options)
    found = np.where((truth == -1) | (scores.argmax(1) + 1 == truth), scores.max(1), -99)
    fpir, rate, _ = (column[:-1] for column in roc_curve(truth > 0, found, drop_intermediate=False))
    assert np.divide(result["curve"]["false"], result["unknown_faces"]) == pytest.approx(fpir[1:])
    assert np.divide(result["curve"]["correct"], result["total"]) == pytest.approx(rate[1:])
    points = result["operating_points"]
    assert [point["rate"] for point in points] == [rate[fpir <= most].max() for most in (0.01, 0.1, 1)]
    assert points[2]["interval"] == pytest.approx(result["interval"])
    assert "ranking_sum" not in result


@pytest.mark.parametrize("edition", [2018, 2024])
def test_cmc_equals_scikit_learns(cli, searches, edition):
    faces, rows, truth, scores = searches
    options = write_rows("s.txt", rows, edition), "--measure", "cmc", "--at", 1, 11, "--resamples", 100
    [result] = results(cli, "recognition", lay_out(faces, edition), *options)
    expected = [top_k_accuracy_score(truth[truth > 0], scores[truth > 0], k=rank) for rank in range(1, 12)]
    assert result["curve"]["identification rate"] == pytest.approx(expected)
    assert [value["rate"] for value in result["values"]] == pytest.approx([expected[0], expected[10]])
    assert result["notes"] == []


def test_cmc_says_when_rows_are_too_short_for_it(cli):
    faces = [(f"{at}.jpg", 1, BOX) for at in range(4)]
    pairs = {-1: 0.9, 1: 0.5}, {2: 0.5, 1: 0.5}, {2: 0.5, -1: 0.4}  # a hit, a tie, a short row; one is not detected
    file = write_rows("s.txt", [(f"{at}.jpg", BOX, 1, row) for at, row in enumerate(pairs)])
    [result] = results(cli, "recognition", lay_out(faces), file, "--measure", "cmc", "--at", 1, 2)
    assert [value["rate"] for value in result["values"]] == [0.25, 0.5]
    assert "lower bounds, since 1 known faces" in result["notes"][0]


def test_chosen_points_are_shown_and_others_not_repeated(cli):
    faces, rows = random_case(60)
    data, file = lay_out(faces), write_rows("s.txt", rows)

    def shown(*options):
        lines = cli("evaluate", "detection", "-d", data, "-r", file, "-w", "p.svg", *options).stdout.splitlines()
        return [line.split("  ")[0] for line in lines[3:-4]]

    assert shown() == ["10", "0.1 per image", "any number"]
    assert shown("--at", 0, 5000, "0.25/image") == ["0", "5,000", "0.25 per image", "any number"]
    [curve] = baseline.evaluate("detection", data, file, points=[7, "0.25/image"])
    assert [point.rate for point in curve.operating_points()] == [curve.at(7).rate, curve.at(15).rate]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("detection --at 0.1", "0.1/image"),
        ("detection --at inf", "no operating point"),
        ("detection --measure ap --at 10", "no operating points"),
        ("recognition --measure fpir --at 10", "from 0 to 1"),
        ("recognition --measure fpir", "no unknown face"),
        ("recognition --measure cmc -R 5", "--at 1 5"),
        ("recognition --measure cmc --threshold 1", "takes no threshold"),
    ],
)
def test_refusals(cli, command, message):
    data, file = lay_out([("a.jpg", 1, BOX)]), write_rows("s.txt", [("a.jpg", BOX, 1, {1: 1})])
    assert message in cli("evaluate", *command.split(), "-d", data, "-r", file, status=1).stderr
