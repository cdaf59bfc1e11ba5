"""What the challenges' commands write is what their evaluators take."""

import json
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from baseline.samples import portraits

ANNOTATIONS = """<annotations><meta><task><original_size><height>1080</height></original_size></task></meta>
<track label="person" group_id="1"><box frame="0" xtl="1" ytl="1" xbr="90" ybr="300"/></track></annotations>"""
ESTIMATES = {"a": "0.04,1,1,90,300,-2,-2,-2,-2,1,-2,-2\n", "b": "0.04\n"}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.fixture
def audience(cli):
    """Rates estimates of the videos a and b. With a status, it gives the message instead."""
    for video, rows in ESTIMATES.items():
        write(f"truth/{video}.xml", ANNOTATIONS)
        write(f"estimates/{video}.csv", rows)

    def rate(truth, *given, status=0):
        options = "--no-mask", "--json", "out.json", "-w", "count.svg"
        result = cli("evaluate", "audience", "--truth", truth, *options, "-r", *given, status=status)
        return result.output if status else json.loads(Path("out.json").read_text())["results"]

    return rate


def test_audience_takes_its_own_zip_and_folder(audience):
    expected = audience("truth", "estimates/a.csv", "estimates/b.csv", "--zip", "submission.zip")
    assert [result["count"]["moe"] for result in expected] == [0, 1]
    for source in ("submission.zip", "estimates"):
        assert audience("truth", source) == expected
        assert audience("truth/b.xml", source) == expected[1:]


def test_audience_names_what_is_wrong_in_a_submission(audience):
    with zipfile.ZipFile("s.zip", "w") as archive:
        archive.writestr("__MACOSX/._a.csv", b"\xff\xfe")
        archive.writestr("mine/a.csv", "0.04\n0.04,1\n")
    assert "s.zip/mine/a.csv, line 2" in audience("truth", "s.zip", status=1)
    assert "holds no estimates" in audience("truth", "truth", status=1)
    write("c.xml", ANNOTATIONS)
    assert "has no c.csv" in audience("c.xml", "estimates", status=1)
    assert "also an input" in audience("truth", "estimates", "--json", "estimates/a.csv", status=1)


@pytest.mark.parametrize("other", [("--id", "other"), ("-y", "val")])
def test_local_features_of_two_runs_never_share_a_folder(cli, other):
    Path("voc/JPEGImages").mkdir(parents=True)
    for number in range(3):
        Image.fromarray(portraits()[number, 0]).save(f"voc/JPEGImages/{number}.jpg")
    for which, images in {"train": "0", "val": "1", "trainval": "0\n1", "test": "2"}.items():
        write(f"voc/ImageSets/Main/{which}.txt", images)
    write("features/notes.txt", "mine")
    make = "local-features", "-d", "voc", "-o", "features"
    cli(*make)
    cli(*make, "--descriptor", "rootsift")
    before = {path: path.read_bytes() for path in Path().glob("features*/*")}
    assert "another --id or set" in cli(*make, *other, status=1).output
    assert {path: path.read_bytes() for path in before} == before and len(list(Path("features").iterdir())) == 4
    for source in ("features", "features.tar.gz"):
        cli("evaluate", "local-features", "-d", "voc", "-r", source, "--check")
