"""The local-feature benchmark: VOC's average precision, the feature format, the classifier and both commands."""

import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel

from baseline import BaselineError, read_image
from baseline.challenges.local_features.classifier import srkda
from baseline.challenges.local_features.codebook import Codebook, Sample, cluster
from baseline.challenges.local_features.evaluate import evaluate
from baseline.challenges.local_features.feature_file import format_features, parse_features
from baseline.challenges.local_features.features import Features, strongest
from baseline.challenges.local_features.kernel import chi_square, kernels
from baseline.challenges.local_features.precision import rank
from baseline.challenges.local_features.submit import submit
from baseline.samples import portraits

DEVICES = [torch.device(name) for name in ["cpu", *["cuda"] * torch.cuda.is_available()]]
RATE = ("evaluate", "local-features", "-d", "VOC2007")
MAKE = ("local-features", "-d", "VOC2007", "-o", "made")
LISTS = Path("VOC2007/ImageSets/Main")
FIRST = Path("made/000000.baseline")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Ten portraits each of three people, who are the classes, and their dense features. Odd ids are the test set."""
    folder = tmp_path_factory.mktemp("voc")
    (folder / LISTS).mkdir(parents=True)
    (folder / "VOC2007/JPEGImages").mkdir()
    for number in range(30):
        Image.fromarray(portraits()[divmod(number, 10)]).save(folder / f"VOC2007/JPEGImages/{number:06}.jpg")
    for which, numbers in (("trainval", range(0, 30, 2)), ("test", range(1, 30, 2))):
        (folder / LISTS / f"{which}.txt").write_text("".join(f"{number:06}\n" for number in numbers))
        for person, name in enumerate(["bus", "car", "train"]):
            rows = (f"{number:06} {1 if number // 10 == person else -1:2}\n" for number in numbers)
            (folder / LISTS / f"{name}_{which}.txt").write_text("".join(rows))
    submit(folder / "VOC2007", "dense", folder=folder / "made", max_features=100)
    return folder


@pytest.fixture
def voc(original, tmp_path):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)


def rated(cli, *args):
    cli(*RATE, *args, "--json", "out.json", "--plot-format", "svg")
    return json.loads(Path("out.json").read_text())["results"]


def edit(path, line, change):
    lines = Path(path).read_text().splitlines()
    lines[line - 1] = change(lines[line - 1])
    Path(path).write_text("\n".join(lines) + "\n")


def car_scores(text="000011 0.9\n000001 0.8\n000013 0.5\n"):
    Path("comp1_cls_test_car.txt").write_text(text, newline="")
    return "comp1_cls_test_car.txt"


def test_average_precision_by_hand():
    # Without the difficult image the order is + - + - +, so precision is 1, 2/3 and 3/5.
    ranking = rank(np.array([9, 5, 5, 5, 1, -np.inf]), np.array([0, 1, -1, 1, -1, 1]))
    assert ranking.ap_all_points == pytest.approx((1 + 2 / 3 + 3 / 5) / 3)
    assert ranking.ap_11point == pytest.approx((4 + 3 * 2 / 3 + 4 * 3 / 5) / 11)


@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([-1, 0, 1])), max_size=60))
def test_eleven_points_follow_the_definition(rows):
    rows = [*rows, (2, 1)]
    hits = [label == 1 for _, label in sorted(rows, key=lambda row: -row[0]) if label]
    points = [(Fraction(sum(hits[:n]), sum(hits)), sum(hits[:n]) / n) for n in range(1, len(hits) + 1)]
    wanted = np.mean([max(p for recall, p in points if recall >= Fraction(i, 10)) for i in range(11)])
    assert rank(*np.array(rows).T).ap_11point == pytest.approx(wanted)


@pytest.mark.parametrize(("folder", "key"), [("results", "results"), ("ap-edge", "ap_edge")])
def test_the_development_kits_values(cli, reference, folder, key):
    data = reference / "data/local-features"
    shutil.copytree(data / "VOC2007/ImageSets", "VOC2007/ImageSets")
    (result,) = rated(cli, "-r", data / folder)
    for name, wanted in json.loads((data / "expected.json").read_text())[key].items():
        assert result[name] == pytest.approx(wanted, abs=1e-6)


def test_the_example_file(reference):
    data = reference / "data/local-features"
    wanted = json.loads((data / "expected.json").read_text())["feature_file"]
    values = parse_features(Path(), (data / wanted["name"]).read_bytes())
    assert (*values.shape, values.sum()) == (wanted["m"], wanted["n"], wanted["descriptor_sum"])


def test_dense_sift_on_real_photographs(reference):
    data = reference / "data/local-features/VOC2007"
    ratings = evaluate(data, [submit(data, "dense")["submission"]], words=256)
    assert [rating.mean() >= 0.55 for rating in ratings] == [True, True]


def test_result_files_need_no_torch(voc):
    code = "import sys; from baseline.cli import main; main(standalone_mode=False); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, *RATE, "-r", car_scores()], check=True)


def test_some_classes_make_no_mean_and_one_without_positives_is_left_out(cli, voc):
    (result,) = rated(cli, "-r", car_scores())
    assert result["mean"]["ap_11point"] is None
    assert result["unscored"] == {"car": 12}
    for name in ("bus", "train"):
        path = LISTS / f"{name}_test.txt"
        path.write_text(path.read_text().replace("  1", " -1"))
    (result,) = rated(cli, "-r", car_scores())
    assert result["mean"] == result["car"] != result["bus"] == {"ap_11point": None, "ap_all_points": None}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff000011\t0.9\r\n\r\n000001\t0.8\r\n000013\t0.5",
        "000011;0,9\n000001;0,8\n000013;0,5\n",
        'My scores\nid,confidence\n"000011",0.9\n"000001",0.8\n"000013",0.5\n',
        "000011   9.125 \n000001   8.125 \n000013  -5.125 \n",
    ],
)
def test_result_files_as_people_save_them(voc, text):
    (rating,) = evaluate("VOC2007", [car_scores(text)])
    # 11, 1 and 13 come first, then the unscored in the labels' order: 3, 5, 7, 9 and the positives 15, 17, 19.
    assert rating.classes["car"].precision == pytest.approx([1, 2 / 3, 3 / 8, 4 / 9, 5 / 10])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("000011 1\n11 2\n", "line 2: 11 is not in the test set"),
        ("000011 1\n000011 2\n", "line 2: 000011 is already on line 1"),
        ("000011 1\n000013 NaN\n", "line 2: column 2"),
        ("000011 0.5 10 10 40 40\n", "line 1: a line must have an image id and a confidence"),
        ("", "lists no images"),
    ],
)
def test_faulty_result_files(cli, voc, text, message):
    assert message in cli(*RATE, "-r", car_scores(text), status=1).stderr


def test_faulty_labels(cli, voc):
    edit(LISTS / "car_test.txt", 2, lambda _: "000003 2")
    assert "car_test.txt, line 2: the label is 2" in cli(*RATE, "-r", "made", status=1).stderr
    edit(LISTS / "car_test.txt", 2, lambda _: "")
    assert "car_test.txt has no label for 000003" in cli(*RATE, "-r", "made", status=1).stderr
    (LISTS / "car_test.txt").unlink()
    assert "car_test.txt does not exist" in cli(*RATE, "-r", "made", status=1).stderr


@given(
    arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e6, 1e6, width=32))
    | arrays(np.uint8, array_shapes(min_dims=2, max_dims=2)),
    st.integers(0, 10),
)
def test_features_read_back(descriptors, k):
    text = format_features("any", np.ones((len(descriptors), k)), descriptors)
    for saved in (text, b"\xef\xbb\xbf" + text.replace(b"\n", b" \r\n").replace(b" ", b"\t") + b"\r\n\r\n"):
        np.testing.assert_allclose(parse_features(Path(), saved), descriptors, rtol=2e-7)


def test_every_breach_is_reported_with_file_and_line(cli, voc):
    edit("made/000001.baseline", 1, lambda _: "no comment")
    edit("made/000002.baseline", 2, lambda _: "11")
    edit("made/000003.baseline", 4, lambda _: "5001")
    for line, cell in ((6, "nan"), (7, "1e99"), (50, "0,5")):
        edit("made/000004.baseline", line, lambda row, cell=cell: f"{row.rpartition(' ')[0]} {cell}")
    edit("made/000004.baseline", 9, lambda row: row + " 1")
    edit("made/000004.baseline", 10, lambda _: "")
    FIRST.write_text("#\n0\n2\n1\n1 2\n")
    Path("made/000005.baseline").unlink()
    Path("made/000006.baseline").rename("made/000006.jpg.baseline")
    shutil.copy("made/000007.baseline", "made/000007.other")
    Path("made/000011.baseline").rename("made/000011.other")
    Path("made/000008.baseline").write_text("1\n1\n3 4 0.1 0 0.1 7\n")
    Path("made/000009.baseline").write_text("#\n0\n501\n0\n")
    Path("made/000010.baseline").write_text("#\n4\n")
    for mode in (["--check"], []):
        said = cli(*RATE, "-r", "made", *mode, status=1).stderr
        for breach in (
            "000000.baseline, line 3: n is 2, but 128 in most files",
            "000001.baseline, line 1: needs a comment",
            "000002.baseline, line 2: k, the parameters per feature, is 11; the limit is 10",
            "000002.baseline, lines 5-104: 132 values",
            "000003.baseline, line 4: m, the number of features, is 5001",
            "000003.baseline, line 4: m is 5001, but 100 rows follow",
            "000004.baseline, lines 6-7, 50: a value is not a finite number, such as 'nan'",
            "000004.baseline, lines 9-10: 0 or 133 values",
            "no file for 1 of the images: 000005",
            "000006.jpg.baseline: the name must be",
            "000007.other: image 000007 also has",
            "a submission has one institution",
            "Oxford",
            "000009.baseline, line 3: n, the descriptor's dimensions, is 501",
            "000010.baseline, line 3: n, the descriptor's dimensions, needs a whole number",
        ):
            assert breach in said


def test_a_breach_that_sampling_skips_is_still_found(cli, voc):
    edit("made/000029.baseline", 104, lambda row: row + "x")
    assert "000029.baseline, line 104" in cli(*RATE, "-r", "made", "--words", 8, status=1).stderr


def test_damaged_archives(cli, voc):
    whole = Path("made.tar.gz").read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:-8] + bytes(8), b"<html>"):
        Path("bad.tar.gz").write_bytes(damaged)
        assert "bad.tar.gz" in cli(*RATE, "-r", "bad.tar.gz", "--check", status=1).stderr


def test_folder_and_archives_in_any_order_rate_alike(cli, voc):
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("__MACOSX/._000000.baseline", "not ours")
        archive.writestr("README", "not ours")
        for path in sorted(Path("made").iterdir(), reverse=True):
            archive.write(path)
    results = rated(cli, "-r", "made", "made.tar.gz", "other.zip", "-l", "a", "b", "c", "--words", 32, "-o", "out")
    assert [result["label"] for result in results[:3]] == ["a srkda", "a svm", "b srkda"]
    assert min(result["mean"]["ap_11point"] for result in results) > 0.9
    assert len({path.read_text() for path in Path("out").glob("svm-?/*car.txt")}) == 1
    assert len(list(Path("out").glob("PR-*.svg"))) == 3
    assert json.loads(Path("out.json").read_text())["format"] == 1
    again = rated(cli, "-r", shutil.make_archive("scores", "gztar", "out/srkda-1"))
    assert again[0]["curves"] == results[0]["curves"]


def test_test_images_and_difficult_ones_teach_nothing(voc):
    def scores():
        return evaluate("VOC2007", ["made"], words=16)[0].scores

    before = scores()
    Path("made/000001.baseline").write_text("#\n0\n128\n0\n")
    edit(LISTS / "bus_trainval.txt", 1, lambda _: "000000 0")
    difficult = scores()
    np.testing.assert_allclose(difficult["car"][1:], before["car"][1:])
    edit(LISTS / "bus_trainval.txt", 1, lambda _: "000000 -1")
    for other in (before, scores()):
        assert not np.allclose(difficult["bus"][1:], other["bus"][1:])


def test_outputs_never_replace_inputs(cli, voc):
    assert "also an input" in cli(*RATE, "-r", "made", "--json", FIRST, status=1).stderr


@pytest.mark.parametrize("device", DEVICES)
@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 7, 4000]), st.integers(0, 9))
def test_chi_square_equals_scikit_learns(device, rows, columns, words, seed):
    counts = np.random.default_rng(seed).poisson(0.5, (rows + columns, words))
    x, y = np.split(counts / np.maximum(counts.sum(1, keepdims=True), 1), [rows])
    for other in (None, y):
        np.testing.assert_allclose(chi_square(x, other, device), -0.5 * additive_chi2_kernel(x, other), atol=1e-13)


def test_kernel_and_srkda_by_hand():
    # The one training pair has distance 1, and the even histogram is 1/3 from both.
    among, across = kernels(np.eye(2), np.array([[0.5, 0.5], [1, 0]]), DEVICES[0])
    np.testing.assert_allclose(np.log(across), [[-1 / 3, -1 / 3], [0, -1]], atol=1e-12)
    gap = 1 - np.exp(-1)
    np.testing.assert_allclose(srkda(among, np.array([1, -1]), across), [0, gap / (gap + 0.01)], atol=1e-12)
    with pytest.raises(BaselineError, match="nothing to learn"):
        kernels(np.full((3, 2), 0.5), np.eye(2), DEVICES[0])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-25, 0), (1e25, 0), (1, 1e4)])
def test_words_are_the_nearest_for_any_range_of_values(device, scale, offset):
    values = (np.random.default_rng(0).random((6000, 8)) * scale + offset).astype(np.float32)
    centres = cluster(values.copy(), 200, 0)
    words = Codebook(centres, device).assign(values)
    assert len(set(words)) == 200
    assert (words == cdist(values, centres).argmin(1)).mean() > 0.999


def test_the_sample_is_even_and_independent_of_order():
    def sampled(counts):
        sample = Sample(0, 1000)
        for count in counts:
            sample.add(np.array([(count, row) for row in sample.pick(str(count), count)]).reshape(-1, 2))
        return sample.descriptors()

    rows = sampled([500, 0, 1500, 3000])
    np.testing.assert_array_equal(rows, sampled([3000, 1500, 500, 0]))
    assert len(np.unique(rows, axis=0)) == 1000
    assert np.unique(rows[:, 0], return_counts=True)[1] == pytest.approx([100, 300, 600], abs=40)


def test_the_built_in_features_are_opencvs():
    image = portraits()[0, 0]
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    wanted = cv2.SIFT.create().detectAndCompute(grey, None)[1]
    np.testing.assert_array_equal(Features("sift", "sift", 5000)(image)[1], wanted)
    np.testing.assert_array_equal(Features(cv2.SIFT.create(), cv2.SIFT.create(), 5000)(image)[1], wanted)
    rooted = Features("sift", "rootsift", 5000)(image)[1]
    np.testing.assert_allclose(rooted / 512, np.sqrt(wanted / wanted.sum(1, keepdims=True)), atol=1e-3)
    grid = [cv2.KeyPoint(x, y, 4, 0) for y in range(8, 104, 6) for x in range(8, 84, 6)]
    np.testing.assert_array_equal(Features("dense", "sift", 5000)(image)[1], cv2.SIFT.create().compute(grey, grid)[1])


def test_sift_follows_the_scale_of_foreign_keypoints():
    image = portraits()[0, 0]
    small = Features(lambda _: [[46, 56, 4]], "sift", 1)(image)[1]
    large = cv2.resize(image, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    assert np.linalg.norm(Features(lambda _: [[184, 224, 16]], "sift", 1)(large)[1] - small) < 60  # of 512


def test_the_strongest_are_kept_and_a_grid_is_thinned_evenly():
    def kept(strengths, most):
        return [p.pt[0] for p in strongest([cv2.KeyPoint(x, 0, 4, 0, s) for x, s in enumerate(strengths)], most)]

    assert kept([3, 1, 5, 2, 4], 3) == [0, 2, 4]
    assert kept([0] * 9, 3) == [1, 4, 7]


def test_a_detector_may_yield_its_keypoints():
    def spots(image):
        yield from (cv2.KeyPoint(20, y, 4) for y in (20, 40))

    assert Features(spots, "sift", 10)(np.zeros((60, 60, 3), np.uint8))[0][:, 1].tolist() == [20, 40]


def test_plugins_and_an_image_without_features(cli, voc):
    Image.new("RGB", (60, 60)).save("VOC2007/JPEGImages/000000.jpg")
    Path("mine.py").write_text(
        "import cv2\norb = cv2.ORB.create()\n"
        "def spots(image): return [[10, 20], [30, 40]] if image.any() else []\n"
        "def colour(image, points): return [image[int(p.pt[1]), int(p.pt[0])] / 255 for p in points]\n"
    )
    cli(*MAKE, "--detector", "mine.py:spots", "--descriptor", "mine.py:colour", "-w", "mine.zip")
    with zipfile.ZipFile("mine.zip") as archive:
        assert parse_features(Path(), archive.read(FIRST.name)).shape == (0, 3)
        colours = parse_features(Path(), archive.read("000001.baseline"))
    np.testing.assert_allclose(colours * 255, read_image("VOC2007/JPEGImages/000001.jpg")[[20, 40], [10, 30]], 1e-6)
    cli(*MAKE, "--detector", "dense", "--descriptor", "mine.py:orb")
    cli(*RATE, "-r", "made.tar.gz", "mine.zip", "--check")
    with tarfile.open("made.tar.gz") as tar:
        assert sorted(tar.getnames()) == [f"{number:06}.baseline" for number in range(30)]


@pytest.mark.parametrize(
    ("option", "result", "message"),
    [
        ("--detector", "1 / 0", "ZeroDivisionError"),
        ("--detector", "[[105, 20]]", "x comes first"),
        ("--detector", "[1, 2, 3]", "must give rows"),
        ("--descriptor", "[[1.0]]", "must give one row"),
        ("--descriptor", "[[float('nan')]] * len(more[0])", "not finite"),
    ],
)
def test_a_faulty_plugin_leaves_earlier_files_alone(cli, voc, option, result, message):
    Path("mine.py").write_text(f"def part(image, *more): return {result}\n")
    before = FIRST.read_bytes()
    assert message in cli(*MAKE, option, "mine.py:part", status=1).stderr
    assert FIRST.read_bytes() == before


def test_an_edited_plugin_keeps_the_earlier_submission(cli, voc):
    for x, y in ((10, 10), (20, 10), (20, 20), (20, 20)):
        np.save("y.npy", y)
        Path("mine.py").write_text(f"import numpy\ndef spots(image): return [[{x}, numpy.load('y.npy')]]")
        cli("local-features", "-d", "VOC2007", "--detector", "mine.py:spots")
    assert len(list(Path("results/local-features").glob("mine-spots-sift-*.tar.gz"))) == 3


def test_a_broken_image_leaves_no_stale_file_or_archive(cli, voc):
    Path("VOC2007/JPEGImages/000000.jpg").write_bytes(b"")
    assert "000000.jpg: the file is empty" in cli(*MAKE, status=1).stderr
    assert len(list(Path("made").iterdir())) == 29
    assert not FIRST.exists() and not Path("made.tar.gz").exists()


def test_an_archive_that_will_be_too_large_is_refused_at_the_start(cli, voc, monkeypatch):
    monkeypatch.setattr("baseline.challenges.local_features.submit.MAX_ARCHIVE", 300_000)
    advice = cli(*MAKE, "--detector", "dense", status=1).stderr.partition("--max-features ")[2].partition(",")[0]
    cli(*MAKE, "--detector", "dense", "--max-features", advice)
    assert 200_000 < Path("made.tar.gz").stat().st_size < 300_000
