"""The stages through their commands and the API, on the demo's photographs."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import baseline
from baseline.cli import scripts_2018
from baseline.formats.scores import NO_SUBJECT
from baseline.stages import batches
from baseline.stages.engine import Engine
from baseline.store.folders import experiment_folder, provenance

LBPHS = ("--extractor", "lbphs")
RESULTS = Path("results/default_mtcnn_lbphs")


@pytest.fixture
def counted(monkeypatch):
    """How many images were decoded, and how many searched for faces."""
    counts = {"decoded": [], "detected": []}
    decode, analyse = batches.decode, Engine.analyse

    def counting_decode(files, *rest):
        counts["decoded"] += [1] * len(files)
        return decode(files, *rest)

    def counting_analyse(system, frames, known, *rest):
        counts["detected"] += [1 for faces in known if faces is None]
        return analyse(system, frames, known, *rest)

    monkeypatch.setattr(batches, "decode", counting_decode)
    monkeypatch.setattr(Engine, "analyse", counting_analyse)

    def since_last_time():
        totals = tuple(map(len, counts.values()))
        counts.update(decoded=[], detected=[])
        return totals

    return since_last_time


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_demo_leaves_scores_curves_and_a_picture(cli, finished_demo):
    folder = finished_demo / RESULTS
    assert {"validation-FROC.pdf", "validation-DIR.pdf", "named-faces.jpg"} <= {path.name for path in folder.iterdir()}
    [curve] = baseline.evaluate("recognition", finished_demo / "data", folder / "validation-scores.txt")
    assert curve.total == 28 and curve.at(2).rate > 0.9
    record = json.loads((folder / "provenance.json").read_text())
    assert record["experiment"]["config"]["detector"]["thresholds"] == [0.1, 0.2, 0.2]
    assert record["experiment"]["extractor"]["model"].startswith("lbphs") and "torch" in record["runs"][0]["versions"]


def test_run_decodes_each_image_once_and_equals_the_stages_one_by_one(cli, finished_demo, counted):
    data = finished_demo / "data"
    cli("run", "-d", data, *LBPHS, "-w", "run.txt")
    assert counted() == (30, 30)
    cli("detect", "-d", data, "--work", "steps", "-w", "detections.txt")
    assert counted() == (12, 12)
    for stage, cost in (("extract", (12, 0)), ("enroll", (18, 18))):
        cli(stage, "-d", data, *LBPHS, "--work", "steps")
        assert counted() == cost
    cli("score", "-d", data, *LBPHS, "--work", "steps", "-w", "steps.txt")
    assert counted() == (0, 0)
    assert baseline.read_scores("steps.txt").rows.similarities == pytest.approx(
        baseline.read_scores("run.txt").rows.similarities, abs=1e-3
    )
    assert Path("detections.txt").read_text() == (RESULTS / "validation-detections.txt").read_text()


def test_exactly_what_changed_is_redone(cli, data, counted):
    def run(*options):
        cli("score", "-d", data, *LBPHS, "-w", "scores.txt", *options)
        return counted(), Path("scores.txt").read_text()

    cost, first = run()
    assert cost == (0, 0)  # the folder is a copy: files are known by their content
    edit(data / "protocol/training.csv", ".jpg,7,", ".jpg,70,")
    cost, relabelled = run()
    assert cost == (0, 0) and ",70," in relabelled and ",70," not in first
    Image.open(data / "test/crowd.jpg").save(data / "validation/a.jpg", quality=70)
    with open(data / "protocol/validation.csv", "a") as protocol:
        protocol.write("999,a.jpg,-1,1,1,9,9\n")
    assert run()[0] == (1, 1)
    Image.new("RGB", (300, 200)).save(data / "validation/a.jpg")
    assert run() == ((1, 1), relabelled)
    assert run("--max-faces", 3)[0] == run("--force")[0] == (31, 31)


def test_a_damaged_shard_is_redone(cli, data):
    cli("detect", "-d", data, "-w", "before.txt")
    for shard in Path("work/detections").glob("*/*.h5"):
        shard.write_bytes(shard.read_bytes()[:700])
    cli("detect", "-d", data, "-w", "after.txt")
    assert Path("after.txt").read_text() == Path("before.txt").read_text()


def test_batches_do_not_change_an_images_faces(finished_demo):
    scene = baseline.read_image(finished_demo / "data/test/crowd.jpg")
    pictures = [scene, scene[:400, :500], np.zeros((9, 9), np.uint8), scene[:, ::-1]]
    alone, together = (baseline.Pipeline(batch_size=size).detect(pictures) for size in (1, 4))
    assert [len(faces) > 0 for faces in alone] == [True, True, False, True]
    for one, other in zip(alone, together, strict=True):
        np.testing.assert_allclose(one.boxes, other.boxes, atol=0.01)


def test_a_batch_too_large_for_the_memory_is_halved(cli, data, monkeypatch):
    cli("detect", "-d", data, "-w", "wanted.txt")
    analyse, most = Engine.analyse, 2

    def small_card(system, frames, *rest):
        if len(frames) > most:
            raise MemoryError
        return analyse(system, frames, *rest)

    monkeypatch.setattr(Engine, "analyse", small_card)
    cli("detect", "-d", data, "-F", "--batch-size", 8, "-w", "halved.txt")
    cli("diff", "halved.txt", "wanted.txt", "--at-least", 1)
    most = 0
    assert "lower `faces`" in cli("detect", "-d", data, "-F", status=1).stderr


def test_unreadable_images_are_named_and_count_as_missed(cli, data):
    (data / "validation/validation00.jpg").unlink()
    (data / "validation/validation01.jpg").write_text("<html>")
    result = cli("run", "-d", data, *LBPHS, status=1)
    assert "validation00.jpg: No such file" in result.stderr and "validation01.jpg: not an image" in result.stderr
    assert "40 / 48" in result.stdout


def test_subjects_without_a_detected_face_are_named(cli, data):
    with open(data / "protocol/training.csv", "a") as protocol:
        protocol.write("999,training00.jpg,42,-500,-500,9,9\n")
    assert "Subjects without a template: 42" in cli("run", "-d", data, *LBPHS).stderr


def test_rows_end_at_the_unknown_entry(cli, data):
    cli("score", "-d", data, *LBPHS, "-m", 3, "-w", "scores.txt")
    lists = [row[row != NO_SUBJECT].tolist() for row in baseline.read_scores("scores.txt").rows.subjects]
    assert all(-1 not in row[:-1] and (row[-1] == -1 or len(row) == 3) for row in lists)
    assert [-1] in lists and max(map(len, lists)) == 3


def test_the_test_set_gets_a_submission(cli, data):
    cli("run", "-d", data, *LBPHS, "-y", "test")
    rows = baseline.read_scores(RESULTS / "test-scores.txt").on(["crowd.jpg"])
    sure = rows[rows.scores > 0.9]
    assert sure.subjects[np.argsort(sure.boxes[:, 0]), 0][1] == 4
    cli("check", "-d", data, "-r", RESULTS / "test-scores.txt")


def test_one_experiment_never_overwrites_another(cli, data):
    for options in ((), ("--max-faces", 1), (), ("--limit", 2)):
        cli("detect", "-d", data, *options)
    rows = [len(baseline.read_scores(path).files) for path in sorted(Path("results").glob("*/*detections.txt"))]
    assert sorted(rows) == [2, 12, 12]


def test_experiments_that_start_together_get_their_own_folders(data):
    records = [provenance(baseline.Pipeline(max_faces=most).experiment) for most in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(partial(experiment_folder, Path("results"), ["same"]), records))) == 6


def test_pipeline_in_five_lines(data):
    protocol = baseline.Protocol(data)
    pipeline = baseline.Pipeline(extractor="lbphs", threshold=0.75).fit(protocol.training)
    path, labels = protocol.validation.paths[0], protocol.validation.labels[:4]
    faces = pipeline.predict(path)
    named = np.array([face.subject for face in sorted(faces[:4], key=lambda face: face.box)])
    assert named.tolist() == labels.subjects.tolist() == [-1, -1, -1, 7]
    assert pipeline.predict([baseline.read_image(path)]) == [faces]
    assert len(pipeline.predict(protocol.test)) == 2
    with pytest.raises(baseline.BaselineError, match="must be uint8"):
        pipeline.predict(np.zeros((50, 50, 3)))
    with pytest.raises(baseline.BaselineError, match=r"gone\.jpg: No such file"):
        pipeline.predict("gone.jpg")


def test_2018_scripts(cli, data):
    cli("-d", data, "-q", 2, "-x", "-v", command=scripts_2018.baseline_detector)
    text = Path("results/UCCS-v2-detection-baseline-validation.txt").read_text()
    assert text.startswith("# FILE,BB_X") and ",1.00\n" in text and "validation02" not in text
    assert len(list(Path("results").glob("*/validation-pictures/*.jpg"))) == 2

    exports = "--features-file", "f.h5", "--models-file", "m.h5", "--probes-file", "p-%s.h5"
    cli("-d", data, "-q", 3, *LBPHS, *exports, command=scripts_2018.baseline_recognizer)
    assert [subject for subject in baseline.load_templates("m.h5").subjects if subject > 0] == [1, 2, 3]
    assert baseline.load_features("f.h5").files[0].startswith("training")
    scores = baseline.read_scores("results/UCCS-v2-recognition-baseline-validation.txt")
    assert len(baseline.load_features("p-validation.h5").features) == len(scores.rows)


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ("[detector]\ntreshold = 1", (), "unknown field `treshold`"),
        ("[detector]\nfactor = 1.5", (), "detector.factor"),
        ("[detector", (), "not a TOML file"),
        ("edition = 2024", (), "is for the 2024 edition"),
        ('base = "mine"', (), "no config called mine"),
        ("", ("-g", 99), "GPU 99 was asked for"),
        ("", ("-y", "sample"), "has no sample set"),
        ("", ("-w", "data/protocol/training.csv"), "is also an input"),
        ("", ("-w", "data"), "cannot write"),
        ("", ("--weights", "mine.toml"), "takes no weights"),
    ],
)
def test_bad_settings_get_a_message(cli, data, config, options, message):
    Path("mine.toml").write_text(config)
    assert message in cli("run", "-d", data, *LBPHS, "-c", "mine.toml", *options, status=1).stderr
