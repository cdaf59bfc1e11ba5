"""A track keeps its first boxes, and the evaluator forgives what MOTChallenge's does."""

import json
from pathlib import Path

import numpy as np
import pytest
from trackeval.datasets import MotChallenge2DBox
from trackeval.metrics import CLEAR


def write(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, "%g", ",")


@pytest.mark.parametrize("tracker", ["botsort", "bytetrack", "ocsort", "sort"])
def test_a_track_keeps_its_first_box_and_a_flash_gets_none(cli, tracker):
    objects = {0: range(1, 21), 100: range(10, 21), 115: range(10, 21), 300: range(17, 21)}
    rows = [(frame, -1, left + frame, 5, 20, 40, 0.95) for left, frames in objects.items() for frame in frames]
    write("clip/det.txt", [*rows, (12, -1, 500, 5, 20, 40, 0.99)])
    cli("track", "-d", "clip", "--tracker", tracker, "--motion", "none", "-w", "tracks.txt")
    found = np.loadtxt("tracks.txt", delimiter=",")
    assert sorted(map(tuple, found[:, [0, 2]])) == sorted((row[0], row[2]) for row in rows)
    assert len({(number, left - frame) for frame, number, left in found[:, :3]}) == len(set(found[:, 1])) == 4


@pytest.mark.parametrize("benchmark", ["MOT17", "MOT20"])
def test_distractors_count_as_in_trackeval(cli, benchmark):
    rng, name, frames = np.random.default_rng(0), f"{benchmark}-01", 12
    truth, tracks = [], []
    for frame in range(1, frames + 1):
        for number, kind in enumerate([1, 1, 1, 1, *range(2, 13)], 1):
            box = np.array([rng.integers(150), 10, 30, 60])
            truth.append([frame, number, *box, kind == 1, kind, 1])
            tracks.append([frame, number, *(box + rng.normal(0, 3, 4)), 1, -1, -1, -1])
    write(f"truth/{name}/gt/gt.txt", truth)
    write(f"found/mine/data/{name}.txt", tracks)
    cli("evaluate", "tracking", "--truth", "truth", "-r", "found/mine/data", "--json", "out.json")
    (ours,) = json.loads(Path("out.json").read_text())["results"]

    folders = {"GT_FOLDER": "truth", "TRACKERS_FOLDER": "found", "SKIP_SPLIT_FOL": True}
    dataset = MotChallenge2DBox(folders | {"BENCHMARK": benchmark, "SEQ_INFO": {name: frames}, "PRINT_CONFIG": False})
    prepared = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("mine", name), "pedestrian")
    theirs = CLEAR({"PRINT_CONFIG": False}).eval_sequence(prepared)
    assert [ours[key] for key in ("TP", "FP", "IDSW")] == [theirs[key] for key in ("CLR_TP", "CLR_FP", "IDSW")]
    assert ours["TP"] + ours["FP"] < len(tracks)
