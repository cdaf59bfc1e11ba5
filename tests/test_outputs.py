"""No output replaces an input, outlives its scores, or depends on who reads the terminal."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import baseline

LBPHS = ("--extractor", "lbphs")
RESULTS = Path("results/default_mtcnn_lbphs")


@pytest.fixture
def inputs(cli, data):
    """An image under a plot's ending, behind a link; a config; a plug-in with its weights; and a score file."""
    Image.open(data / "test/nobody.jpg").save("linked.png")
    (data / "test/linked.png").symlink_to(Path("linked.png").resolve())
    (data / "protocol/test.csv").write_text("FILE\nlinked.png\n")
    Path("my.cfg").write_text("exact = true")
    Path("weights.bin").write_text("1")
    Path("mine.py").write_text("open('weights.bin').read()\ndef find(image): return None")
    cli("detect", "-d", data, "-w", "boxes.txt")


def test_inputs_are_never_replaced(cli, inputs):
    for *command, victim in (
        ("detect", "-w", "data/validation/validation03.jpg"),
        ("detect", "-w", "data/training/training03.jpg"),
        ("detect", "-c", "my.cfg", "-w", "./my.cfg"),
        ("detect", "--detector", "mine.py:find", "-w", "mine.py"),
        ("detect", "--detector", "mine.py:find", "-w", "weights.bin"),
        ("detect", "--detector", "boxes.txt", "-w", "boxes.txt"),
        ("extract", *LBPHS, "-w", "linked.png"),
        ("finetune", "-c", "my.cfg", "-o", "my.cfg"),
        ("evaluate", "detection", "-r", "boxes.txt", "-w", "linked.png"),
        ("evaluate", "detection", "-r", "boxes.txt", "--json", "data/protocol/training.csv"),
        ("compare", "-e", "lbphs", "-c", "my.cfg", "--json", "my.cfg"),
        ("compare", "-e", "lbphs", "--detector", "mine.py:find", "--json", "weights.bin"),
    ):
        before = Path(victim).read_bytes()
        assert "an input" in cli(*command, victim, "-d", "data", status=1).stderr
        assert Path(victim).read_bytes() == before
    for victim in ("my.cfg", "weights.bin", "linked.png"):
        with pytest.raises(baseline.BaselineError, match="an input"):
            baseline.detect("data", baseline.Pipeline("my.cfg", detector="mine.py:find"), output=victim)
    cli("detect", "-d", "data", "-w", "boxes.txt")


def test_a_comparison_with_missing_images_leaves_the_whole_one(cli, data):
    command = "compare", "-d", data, "-e", "lbphs", "--subjects", 2, "--table", "rates.csv", "--json", "rates.json"
    cli(*command)
    whole = [Path(name).read_text() for name in ("rates.csv", "rates.json")]
    baseline.Protocol(data).validation.of_subjects(2).paths[0].unlink()
    assert "rates-partial.csv" in cli(*command, status=1).stdout
    assert [Path(name).read_text() for name in ("rates.csv", "rates.json")] == whole


def test_an_open_descriptor_is_appended_to(cli, data):
    Path("all.txt").write_text("earlier\n")
    with open("all.txt", "a") as stream:
        Path("stdout").symlink_to(f"/dev/fd/{stream.fileno()}")
        assert cli("detect", "-d", data, "-w", "stdout").stdout == ""
    cli("detect", "-d", data, "-w", "boxes.txt")
    assert Path("all.txt").read_text() == "earlier\n" + Path("boxes.txt").read_text()
    (data / "validation/validation03.jpg").unlink()
    with open("boxes.txt", "a") as stream:
        cli("detect", "-d", data, "-w", f"/dev/fd/{stream.fileno()}", status=1)
    assert "PARTIAL" in Path("boxes.txt").read_text()


@pytest.mark.parametrize("stage", ["run", "score"])
def test_a_plot_does_not_outlive_its_scores(cli, data, stage):
    cli("run", "-d", data, *LBPHS)
    for table in (data / "protocol/validation.csv", data / "protocol/training.csv"):
        header, *rows = (line.split(",") for line in table.read_text().splitlines())
        gone = "1234567" if table.stem == "validation" else "1"
        rows = [[*row[:2], "-1" if row[2] in gone else row[2], *row[3:]] for row in rows]
        table.write_text("\n".join(map(",".join, [header, *rows])))
    cli(stage, "-d", data, *LBPHS)
    assert (RESULTS / "validation-FROC.pdf").exists() and not (RESULTS / "validation-DIR.pdf").exists()


def test_a_command_that_fails_takes_no_name(cli, data):
    Path("rules.py").write_text("def wrong(probes, templates): return probes[:, 0]")
    cli("score", "-d", data, *LBPHS, "--similarity", "rules.py:wrong", status=1)
    cli("score", "-d", data, *LBPHS, "--template", "rules.py:wrong", status=1)
    assert not list(Path().glob("results/*"))


@pytest.mark.parametrize("listening", [True, False])
def test_files_are_written_whatever_becomes_of_the_table(cli, data, listening):
    cli("detect", "-d", data, "-w", "boxes.txt")
    reader, writer = os.pipe()
    if not listening:
        os.close(reader)
    command = "evaluate detection -d data -r boxes.txt -l 検出器 -w plot.png --json numbers.json"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    subprocess.run([sys.executable, "-m", "baseline", *command.split()], stdout=writer, env=environment, check=True)
    assert Path("plot.png").exists() and "検出器" in Path("numbers.json").read_text("utf-8")
