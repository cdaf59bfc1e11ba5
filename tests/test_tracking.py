import json
import os
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from baseline.challenges.tracking.clips import Boxes, Clip
from baseline.challenges.tracking.measures import measure
from baseline.challenges.tracking.submission import check_submission
from baseline.core.opencv import cv2

FRAMES, TARGETS, SIDE = 24, 4, 14
PLUGIN = """
import cv2
import numpy as np

def red(rgb):
    stats = cv2.connectedComponentsWithStats(np.uint8((rgb[..., 0] > 180) & (rgb[..., 2] < 90)))[2][1:]
    return stats[:, :4], np.full(len(stats), 0.9)
"""


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def score(cli, truth, result):
    cli("evaluate", "tracking", "--truth", truth, "-r", result, "--json", "out.json")
    return json.loads(Path("out.json").read_text())["results"][0]


def image(number, video, index, name=None):
    source = {"source": {"video": name}} if name else {}
    return {"id": number, "file_name": f"{number}.png", "video_id": video, "frame_index": index} | source


@pytest.fixture(scope="module")
def sea(tmp_path_factory):
    """A clip of small red targets, in both layouts. The camera jumps by up to 120 pixels every fourth frame."""
    folder, rng = tmp_path_factory.mktemp("sea"), np.random.default_rng(0)
    waves = sum(cv2.resize(rng.uniform(0, 70, (n, n)), (1500, 900), interpolation=cv2.INTER_CUBIC) for n in (25, 140))
    water = (waves[..., None] * [0.5, 1, 1] + [10, 40, 100]).clip(0, 255).astype(np.uint8)
    (folder / "clip/img1").mkdir(parents=True)
    rows = []
    for frame in range(1, FRAMES + 1):
        if frame % 4 == 1:
            x, y = rng.integers(120, size=2)
        picture = water[y : y + 720, x : x + 1280].copy()
        for target in range(TARGETS):
            left, top = int(250 * (target + 1) + frame - x), int(200 + 110 * target - y)
            picture[top : top + SIDE, left : left + SIDE] = 250, 30, 20
            rows.append((frame, target + 1, [left, top, SIDE, SIDE]))
        Image.fromarray(picture).save(folder / f"clip/img1/{frame}.jpg", quality=95, subsampling=0)
    write(folder / "clip/gt/gt.txt", "".join(f"{f},{n},{str(box)[1:-1]},1,1,1\n" for f, n, box in rows))
    write(folder / "clip/det/det.txt", "".join(f"{f},-1,{str(box)[1:-1]},0.9\n" for f, _, box in rows))
    images = [image(frame, 7, 700 + frame, "DJI_0057.MP4") for frame in range(FRAMES, 0, -1)]
    marks = [{"image_id": f, "track_id": n, "bbox": box} for f, n, box in rows]
    write(folder / "set.json", {"images": images, "annotations": marks, "videos": [{"id": 7}]})
    write(folder / "found.json", [{"image_id": f, "bbox": box, "score": 0.9} for f, _, box in rows])
    return folder


@pytest.fixture
def tiny():
    """One clip of three frames with one target."""
    marks = [{"image_id": n, "track_id": 5, "bbox": [10, 10, 20, 20], "category_id": 1} for n in range(3)]
    return {"images": [image(n, 0, n, "a.MP4") for n in range(3)], "annotations": marks, "videos": [{"id": 0}]}


def test_reference_measures(cli, reference):
    folder = reference / "data/tracking"
    expected = json.loads((folder / "expected.json").read_text())["tracker_txt"]
    for name in ("TUD-Campus", "TUD-Stadtmitte"):
        write(f"tracks/{name}.txt", (folder / name / "tracker.txt").read_text())
        alone = score(cli, folder / name / "gt.txt", folder / name / "tracker.txt")
        assert alone["clips"][name] == pytest.approx(expected[name], abs=1e-6)
    converted = folder / "tud-as-seadronessee"
    for pair in ((folder, "tracks"), (converted / "annotations.json", converted / "submission.json")):
        result = score(cli, *pair)
        assert {key: result[key] for key in expected["COMBINED"]} == pytest.approx(expected["COMBINED"], abs=1e-6)


def test_defaults_on_public_detections(cli, reference):
    cli("track", "-d", reference / "data/tracking", "-w", "tracks")
    assert score(cli, reference / "data/tracking", "tracks")["HOTA"] >= 0.53


def test_real_records(cli, reference):
    folder = reference / "data/tracking/seadronessee"
    faults = check_submission(folder / "mot_test_records.json", folder / "submission_entries.json")
    assert len(faults) == 1 and "2 entries, but the set has 1 frames" in faults[0]
    assert "object detection" in cli("track", "-d", folder / "detection_val_excerpt.json", status=1).output


def test_compensation_keeps_ids(cli, sea):
    cli("track", "-d", sea / "clip", "-w", "with.txt")
    cli("track", "-d", sea / "clip", "-w", "without.txt", "--motion", "none")
    kept, lost = (score(cli, sea / "clip", name) for name in ("with.txt", "without.txt"))
    assert (kept["IDSW"], kept["IDF1"]) == (0, 1)
    assert lost["IDSW"] >= 3 * TARGETS and lost["IDF1"] < 0.5


@pytest.mark.parametrize("name", ["bytetrack", "ocsort", "sort"])
def test_other_trackers(cli, name):
    for kind, number in (("det", -1), ("gt", 1)):
        write(f"clip/{kind}.txt", "".join(f"{f},{number},{f},5,20,40,1\n" for f in range(1, 22) if f != 9))
    assert "--motion none" in cli("track", "-d", "clip", "--tracker", name, status=1).output
    cli("track", "-d", "clip", "--tracker", name, "--motion", "none", "-w", "tracks")
    assert score(cli, "clip", "tracks")["IDF1"] > 0.85


@pytest.mark.parametrize("detects", [False, True])
def test_annotation_file_to_submission(cli, sea, detects):
    source = ["--detector", f"{write('boats.py', PLUGIN)}:red"] if detects else ["--detections", sea / "found.json"]
    cli("track", "-d", sea / "set.json", "--frames", sea / "clip/img1", *source, "-w", "s.json", "--videos", "drawn")
    assert check_submission(sea / "set.json", Path("s.json")) == []
    assert score(cli, sea / "set.json", "s.json")["HOTA"] > 0.95
    declared = json.loads(Path("s-run.json").read_text())
    assert declared["frames_per_second"] == pytest.approx(FRAMES / declared["seconds"])
    assert declared["includes_detection"] == detects
    with av.open("drawn/01-DJI_0057.MP4.mp4") as video:
        assert len(list(video.decode(video=0))) == FRAMES


def test_unreadable_frames_keep_their_places(cli, sea):
    Path("frames").mkdir()
    for frame in set(range(1, FRAMES + 1)) - {3, 7}:
        os.link(sea / f"clip/img1/{frame}.jpg", f"frames/{frame}.jpg")
    write("frames/7.jpg", "<html>")
    given = "track", "-d", sea / "set.json", "--detections", sea / "found.json", "-w", "s.json"
    assert "2 of the frames" in cli(*given, "--frames", "frames", status=1).output
    assert score(cli, sea / "set.json", "s.json")["HOTA"] > 0.95
    earlier = Path("s.json").read_text()
    Path("frames/9.jpg").unlink()
    assert "so it stays" in cli(*given, "--frames", "frames", status=1).output
    assert Path("s.json").read_text() == earlier
    assert "no frame of DJI_0057.MP4" in cli(*given, "--frames", ".", status=1).output


def test_a_stopped_run_leaves_the_earlier_one_whole(cli):
    for name, side in (("a", 50), ("b", 60)):
        write(f"set/{name}/gt.txt", "1,1,0,0,9,9,1")
        Path(f"set/{name}/img1").mkdir()
        Image.new("RGB", (side, side)).save(f"set/{name}/img1/1.jpg")
    earlier = [write(name, "1,1,20,20,9,9,1") for name in ("out/a.txt", "out/b.txt", "out-run.json")]
    for side in (50, 60):
        write("stops.py", f"def find(rgb): return [[0, 0, 9, 9]], [1 / 0 if len(rgb) == {side} else 1]")
        assert "ZeroDivision" in cli("track", "-d", "set", "--detector", "stops.py:find", "-w", "out", status=1).output
        assert all(path.read_text() == "1,1,20,20,9,9,1" for path in earlier)
    assert sorted(Path("out").iterdir()) == earlier[:2]


def test_an_edited_detector_keeps_the_earlier_tracks(cli):
    write("set/a/gt.txt", "1,1,0,0,9,9,1")
    Path("set/a/img1").mkdir()
    Image.new("RGB", (50, 50)).save("set/a/img1/1.jpg")
    for left in (1, 2, 2):
        write("mine.py", f"def find(rgb): return [[{left}, 0, 9, 9]], [1]")
        cli("track", "-d", "set", "--detector", "mine.py:find")
    assert len(list(Path("results").glob("*/tracks/a.txt"))) == 2


def test_folders_with_a_dot_keep_their_own_declarations(cli):
    write("clip/det.txt", "1,-1,0,0,9,9,1")
    for least in (0.5, 0.7):
        cli("track", "-d", "clip", "--start-score", least, "-w", f"from-{least}")
    declared = json.loads(Path("from-0.5-run.json").read_text())
    assert (declared["format"], declared["tracker"]["start_score"]) == (1, 0.5)


def test_linked_sequences_go_by_the_links_names(cli):
    Path("set").mkdir()
    for left, name in enumerate("ab"):
        write(f"tracks/{name}.txt", f"1,1,{50 * left},0,9,9")
        Path("set", name).symlink_to(write(f"{name}/clip/gt.txt", f"1,1,{50 * left},0,9,9,1").parent.resolve())
    result = score(cli, "set", "tracks")
    assert (list(result["clips"]), result["TP"]) == (["a", "b"], 2)
    assert json.loads(Path("out.json").read_text())["format"] == 1


def test_skipped_truth_needs_no_id_but_some_must_remain(cli):
    found = write("r.txt", "1,1,0,0,9,9")
    assert score(cli, write("gt.txt", "1,1,0,0,9,9,1\n1,-1,50,50,9,9,0"), found)["MOTA"] == 1
    for text in ("", "1,1,0,0,9,9,0"):
        assert "no box" in cli("evaluate", "tracking", "--truth", write("gt.txt", text), "-r", found, status=1).output


def test_frames_in_any_picture_format(cli, sea):
    write("clip/det.txt", "1,-1,0,0,9,9,1")
    Path("clip/img1").mkdir()
    Image.open(sea / "clip/img1/1.jpg").save("clip/img1/1.bmp")
    cli("track", "-d", "clip", "-w", "out")
    assert json.loads(Path("out-run.json").read_text())["clips_compensated"] == 1


def test_official_order(cli):
    videos = [{"id": 1, "name:": "x/DJI_0001.MOV"}, {"id": 9, "name": "C:\\x\\DJI_0051.MP4"}, {"id": 0, "name:": "b"}]
    images = [image(1, 1, 5), image(2, 9, 5), image(3, 4, 5, "DJI_0001.mov"), image(4, 2, 5), image(5, 0, 5)]
    write("set.json", {"images": images, "videos": videos, "annotations": None})
    write("found.json", [{"image_id": n, "bbox": [n, 0, 10, 20], "score": 1} for n in (1, 2, 3, 4)])
    assert "lacks the video_id" in cli("track", "-d", "set.json", "--detections", "found.json", "-w", "s.json").output
    entries = {n: [[[1, n, 0, n + 10, 20, 1]]] for n in range(5)}
    assert json.loads(Path("s.json").read_text()) == [entries[3], entries[2], entries[1], [[]], entries[4]]
    assert "no labels" in cli("evaluate", "tracking", "--truth", "set.json", "-r", "s.json", status=1).output


def test_untidy_annotations(cli, tiny):
    tiny["categories"] = [{"id": 7, "name": "ignored"}]
    tiny["annotations"].insert(0, {"image_id": 0, "track_id": 5, "bbox": [90, 90, 5, 5]})
    tiny["annotations"].append({"image_id": 1, "track_id": 6, "bbox": [90, 90, 50, 50], "category_id": 7})
    write("s.json", [[[[n, 10, 10, 30, 30, 1]]] for n in (4.0, 4, 8)])
    result = score(cli, write("set.json", tiny), "s.json")
    assert [result[key] for key in ("TP", "FN", "FP", "IDSW")] == [3, 0, 0, 1]
    assert (result["MOTA"], result["IDF1"]) == pytest.approx((2 / 3, 2 / 3))


def test_check_lists_every_fault(cli, tiny):
    good = [1, 0, 0, 5, 5, 0.5]
    wrong = [[2.5, 0, 0, 5, 5, 1], [3, 9, 9, 5, 5, 1], [4, 0, 0, 5, 5, 7], [5, 0, 0, float("nan"), 5, 1], [6, "0"]]
    faults = check_submission(write("set.json", tiny), write("s.json", [[[good, good]], [], [wrong], [good]]))
    causes = ["4 entries", "repeats", "exactly one list", "not whole", "inverted", "confidence", "NaN", "six numbers"]
    assert all(cause in fault for cause, fault in zip(causes, faults[:8], strict=True))
    assert "entry 2 (frame 3 of a.MP4)" in faults[3] and "entry 3" in faults[8]
    assert "4 entries" in cli("evaluate", "tracking", "--truth", "set.json", "-r", "s.json", status=1).output
    assert "not JSON" in check_submission(Path("set.json"), write("s.json", "[[[]]"))[0]
    faults = check_submission(Path("set.json"), write("s.txt", "1,1,0,0,5,5\n1,1,0,0,5,5\n0,1,0,0,5,5\n2,x,0,0,5,5"))
    assert sorted(fault.split(": ")[0][-1] for fault in faults) == ["2", "3", "4"]


@pytest.mark.parametrize(
    "text",
    ["1,1,0.5,0,9,9,-1\n3,1,0,0,9,9,0", "\ufeffframe;id;left;top;width;height\r\n\r\n1;1;0,5;0;9;9\r\n3;1;0;0;9;9"],
)
def test_conf_filters_only_the_truth(cli, text):
    result = score(cli, write("gt.txt", "1,1,0.5,0,9,9,1,4.4,5.5,0\n2,1,0,0,9,9,0,-1,-1,-1"), write("r.txt", text))
    assert [result[key] for key in ("TP", "FN", "FP", "MOTP")] == [1, 0, 1, 1]


@pytest.mark.parametrize(
    ("row", "output", "cause"),
    [
        ("1,-1,0,0,9,9,35", "out", "line 1: the score must be from 0 to 1"),
        ("0,-1,0,0,9,9,1", "out", "line 1: the frame must be from 1"),
        ("1,-1,0,0,9,9,0.4", "out", "lower --start-score"),
        ("1,-1,0,0,9,9,1", "clip/det.txt", "also an input"),
    ],
)
def test_refusals(cli, row, output, cause):
    write("clip/det.txt", row)
    assert cause in cli("track", "-d", "clip", "-w", output, status=1).output


@given(st.sets(st.tuples(st.integers(0, 8), st.integers(0, 4)), min_size=1), st.permutations(range(5)), st.data())
def test_measures_of_a_renamed_subset(places, names, data):
    kept = data.draw(st.sets(st.sampled_from(sorted(places))))
    truth = Boxes.of([(frame, n, 30 * n, frame, 20, 20, 1) for frame, n in places])
    found = Boxes.of([(frame, 1000 * names[n], 30 * n, frame, 20, 20, 1) for frame, n in kept])
    result = measure([Clip("a", None, truth)], [found])
    assert (result["FP"], result["IDSW"], result["FN"]) == (0, 0, len(places) - len(kept))
    assert result["DetA"] == pytest.approx(len(kept) / len(places))


@pytest.mark.parametrize("broken", ["raise ImportError('libGL.so.1: cannot open shared object file')", ""])
def test_a_broken_opencv_names_its_repair(tiny, broken):
    write("cv2.py", broken)  # `python -m` looks in the current folder first
    arguments = "evaluate", "tracking", "--truth", write("set.json", tiny), "-r", write("s.json", [[[]]] * 3)
    run = subprocess.run([sys.executable, "-m", "baseline", *arguments], capture_output=True, text=True)
    assert run.returncode == 1 and "Traceback" not in run.stderr
    assert "pip install --force-reinstall --no-deps opencv-python-headless" in run.stderr
