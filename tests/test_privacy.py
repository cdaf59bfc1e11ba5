"""Forgetting people, and scrubbing a data set."""

import csv
import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps, PngImagePlugin
from test_edition_2024 import copy_as_2024
from test_report import content

import baseline
from baseline.core.boxes import iou, lenient_overlap
from baseline.privacy.forget import plan_forgetting
from baseline.samples import portraits
from baseline.store.forgotten import Cover

LBPHS, WHO = ("--extractor", "lbphs"), 3
FORGET = ("forget", "-d", "data", "-s", WHO, "--yes")
RESULTS = Path("results/default_mtcnn_lbphs")


def snapshot(*folders):
    return {path: path.read_bytes() for folder in folders for path in Path(folder).rglob("*") if path.is_file()}


def features_of(subject, which=("training", "validation")):
    system = baseline.Pipeline(extractor="lbphs")
    sets = [baseline.load_features("data", system, which=name) for name in which]
    return [row.tobytes() for faces in sets for row in faces.features[faces.subjects == subject]]


def holders(rows, folder="."):
    return {path for path, held in snapshot(folder).items() if any(row in held for row in rows)}


def rows_on(path, subject, which="validation", data="data"):
    images = baseline.Protocol(data).load(which)
    rows, faces = baseline.read_scores(path, images.edition).on(images.files), images.labels
    faces = faces[faces.subjects == subject]
    on = (lenient_overlap(faces.boxes, rows.boxes[:, None]) >= 0.5) & (faces.image == rows.image[:, None])
    return on.any(1).sum()


def delete_rows(subject):
    for table in Path("data/protocol").glob("[tv][ra]*.csv"):
        table.write_text("".join(line for line in table.open().readlines() if line.split(",")[2] != str(subject)))


class TestForget:
    def test_no_byte_is_left_and_the_others_stay(self, cli, data):
        cli("run", "-d", data, *LBPHS)
        cli("extract", "-d", data, *LBPHS, "-w", "features.h5")
        cli("enroll", "-d", data, *LBPHS, "-w", "templates.h5")
        cli("detect", "-d", data, "-x", "--limit", 3)
        theirs, others = features_of(WHO), {subject: features_of(subject) for subject in (-1, 1, 2, 4, 5, 6, 7)}
        old = baseline.load_templates("templates.h5")
        theirs += [old.vectors[old.subjects == WHO].tobytes(), old.projection.mean.tobytes()]
        shard = min(path for path in holders(theirs, "work/features"))
        shutil.copy(shard, shard.with_name("superseded.h5"))
        shutil.copy(shard, shard.with_name(".0123456789abcdef.partial"))
        shard.with_name("damaged.h5").write_bytes(bytes(100) + shard.read_bytes()[100:])
        Path("work/finetuning").mkdir()
        Path("work/finetuning/checkpoint.pt").write_bytes(theirs[0])
        assert {Path("features.h5"), Path("templates.h5"), shard.with_name("damaged.h5")} <= holders(theirs)
        source, total = snapshot(data), baseline.evaluate("detection", data, RESULTS / "validation-scores.txt")[0].total

        said = cli(*FORGET).stdout
        assert not holders(theirs)
        assert (
            snapshot(data).keys() - source.keys() == {data / "forgotten.json"}
            and source.items() < snapshot(data).items()
        )
        assert "Not made again" not in said and "test: has no labels" in said
        faces = baseline.Protocol(data).validation.labels
        assert f"validation.csv: lines {', '.join(map(str, faces.lines[faces.subjects == WHO]))}\n" in said
        assert {subject: features_of(subject) for subject in others} == others
        assert baseline.load_templates("templates.h5").subjects.tolist() == [s for s in old.subjects if s != WHO]
        for kind in ("scores", "detections"):
            assert rows_on(RESULTS / f"validation-{kind}.txt", WHO) == 0
            assert rows_on(RESULTS / f"validation-{kind}.txt", 4) >= 4
        shown = faces.image[faces.subjects == WHO]
        drawn = sorted(path.name for path in Path("results").glob("*/*-pictures/*"))
        assert drawn == [f"validation{number:02d}.jpg" for number in range(3) if number not in shown]
        assert f'"total":{total - 4}' in (RESULTS / "validation-report.html").read_text("utf-8")
        assert "already forgotten" in cli(*FORGET).stdout

        rebuilt = snapshot(RESULTS)
        outcome = baseline.run(data, baseline.Pipeline(extractor="lbphs", force=True))
        assert outcome.curves["detection"].total == total - 4 and not outcome.missing_subjects
        assert all(path.read_bytes() == rebuilt[path] for path in RESULTS.glob("*.txt"))
        assert not holders(theirs)

    def test_it_shows_its_plan_and_changes_nothing_without_consent(self, cli, data):
        cli("score", "-d", data, *LBPHS, "-w", "scores.txt")
        before = snapshot(".")
        assert "scores.txt: remove" in cli(*FORGET, "--dry-run").stdout
        assert "Go on?" in cli(*FORGET[:-1], status=1).output
        assert snapshot(".") == before

    def test_other_detectors_and_moved_data_keep_them_out(self, cli, data):
        cli("detect", "-d", data, "-w", "boxes.txt")
        shutil.copy("boxes.txt", "unlisted.txt")
        cli(*FORGET)
        delete_rows(WHO - 1)  # which shifts every later line
        moved = data.rename("moved")
        for detector in ("labels", "unlisted.txt"):
            cli("detect", "-d", moved, "--detector", detector, "-w", "later.txt")
            assert rows_on("later.txt", WHO, data=moved) == 0 < rows_on("later.txt", 4, data=moved)

    def test_limits_choose_the_same_images_afterwards(self, cli, data):
        cli("score", "-d", data, *LBPHS, "--subjects", 4, "--limit", 5, "-w", "scores.txt")
        files = baseline.read_scores("scores.txt").files
        cli(*FORGET)
        assert baseline.read_scores("scores.txt").files == files

    def test_data_that_was_moved_first_is_recognised(self, cli, data):
        cli("score", "-d", data, *LBPHS, "-w", "scores.txt")
        cli("extract", "-d", data, *LBPHS, "--detector", "labels", "--limit", 3, "--work", "other", "-w", "labelled.h5")
        faces = baseline.load_features("labelled.h5")
        theirs = [row.tobytes() for row in faces.features[faces.subjects == WHO]]
        assert holders(theirs, "other")
        moved = data.rename("moved")
        cli("forget", "-d", moved, "-s", WHO, "--yes", "--work", "other")
        assert not holders(theirs)

    def test_they_do_not_become_background_once_their_rows_are_deleted(self, cli, data):
        background, theirs = features_of(-2), features_of(WHO)
        cli(*FORGET)
        delete_rows(WHO)
        shutil.rmtree("work/features")
        assert set(features_of(-2)) <= set(background)
        assert not holders(theirs)

    def test_new_labels_of_theirs_are_refused_until_they_are_forgotten_too(self, cli, data):
        cli(*FORGET)
        with open(data / "protocol/validation.csv", "a") as table:
            table.write(f"999,crowd.jpg,{WHO},10,10,50,50\n")
        shutil.copy(data / "test/crowd.jpg", data / "validation")
        assert "new faces of a forgotten subject" in cli("detect", "-d", data, status=1).stderr
        cli(*FORGET)
        cli("detect", "-d", data)

    def test_a_python_object_is_not_rebuilt_and_files_are_named(self, cli, data):
        system = baseline.Pipeline(extractor="lbphs", template=lambda features: np.median(features, 0))
        baseline.score(data, system, which="test", output="test.txt")
        old = baseline.read_scores("test.txt").rows
        assert (old.subjects == WHO).any()
        said = cli(*FORGET).stdout
        assert "Python object" in said and "baseline.score(" in said and "Pipeline.fit" in said
        assert not list(Path("work/templates").iterdir())
        new = baseline.read_scores("test.txt").rows
        assert np.array_equal(new.boxes, old.boxes)
        stay = np.isfinite(old.similarities) & (old.subjects != WHO)
        assert np.array_equal(new.similarities[np.isfinite(new.similarities)], old.similarities[stay])

        cli("forget", "-d", data, "-f", "crowd.jpg", "--yes")
        assert "crowd" not in Path("test.txt").read_text()
        shutil.copy(data / "test/crowd.jpg", "renamed.jpg")
        assert len(system.detect("renamed.jpg")) == 0 < len(system.detect(baseline.read_image("renamed.jpg")))
        assert WHO not in system.fit(data).templates.subjects

    def test_a_plug_in_is_rebuilt_with_its_settings_unless_it_has_changed(self, cli, data, monkeypatch):
        Path("mine.py").write_text("def first(features):\n    return features[0]\n")
        command = "score", "-d", data, *LBPHS, "--template", "mine.py:first", "-m", 2, "--no-unknown-templates"
        cli(*command, "-w", "scores.txt")
        with monkeypatch.context() as elsewhere:
            elsewhere.chdir(data)
            cli("forget", "-d", ".", "--work", "../work", "-s", WHO, "--yes")
        cli(*command, "-w", "later.txt")
        assert Path("scores.txt").read_text() == Path("later.txt").read_text()
        Path("mine.py").write_text("def first(features):\n    return features[-1]\n")
        said = cli("forget", "-d", data, "-s", 4, "--yes").stdout
        assert "have changed" in said and "--template mine.py:first" in said
        assert not np.isin(baseline.read_scores("scores.txt").rows.subjects, (WHO, 4)).any()
        assert rows_on("scores.txt", 4) == 0

    def test_it_can_be_repeated_wherever_it_was_stopped(self, cli, data, monkeypatch):
        cli("score", "-d", data, *LBPHS, "-w", "scores.txt")
        cli("enroll", "-d", data, *LBPHS, "-w", "templates.h5")
        theirs, replace, stops = features_of(WHO), Path.replace, 0

        def dying(source, target):
            nonlocal writes
            if (writes := writes - 1) < 0:
                shutil.copy(source, source.with_name(".0123456789abcdef.partial"))  # as kill -9 leaves it
                raise KeyboardInterrupt
            return replace(source, target)

        while True:
            writes = (stops := stops + 1) * 2
            with monkeypatch.context() as patched:
                patched.setattr(Path, "replace", dying)
                try:
                    assert plan_forgetting(data, [WHO]).carry_out() == []
                    break
                except KeyboardInterrupt:
                    pass
            if holders(theirs, "work"):
                assert "has not finished" in cli("detect", "-d", data, status=1).stderr
        assert stops > 3
        assert not holders(theirs) and not list(Path().rglob(".rebuilding*"))
        assert WHO not in baseline.load_templates("templates.h5").subjects
        cli("score", "-d", data, *LBPHS, "-w", "later.txt")
        assert Path("scores.txt").read_text() == Path("later.txt").read_text()

    def test_a_copied_project_is_cleared_and_its_original_is_not(self, cli, finished_demo):
        before = snapshot(finished_demo)
        shutil.copytree(finished_demo, ".", dirs_exist_ok=True)
        cli(*FORGET)
        assert rows_on(RESULTS / "validation-scores.txt", WHO) == 0
        assert not (RESULTS / "named-faces.jpg").exists()
        assert snapshot(finished_demo) == before

    def test_later_reports_and_comparisons_leave_them_out(self, cli, data):
        cli("score", "-d", data, *LBPHS, "-w", "scores.txt")
        shutil.copy("scores.txt", "unlisted.txt")
        cli(*FORGET)
        cli("report", "-d", data, "-r", "unlisted.txt", "-o", "page.html")
        [detection], [recognition] = (section["views"] for section in content("page.html")["sections"])
        assert (detection["total"], recognition["total"]) == (44, 24)
        for file in ("scores.txt", "unlisted.txt"):
            cli("evaluate", "detection", "-d", data, "-r", file, "--json", "numbers.json")
            [numbers] = json.loads(Path("numbers.json").read_text())["results"]
            assert (numbers["total"], numbers["false"]) == (44, detection["false"][-1])
        assert baseline.evaluate("detection", data, "unlisted.txt", work=None)[0].total == 44
        assert "wrok" in cli("evaluate", "detection", "-d", data, "-r", file, "--work", "wrok", status=2).stderr
        assert baseline.compare(data, [baseline.Pipeline(extractor="lbphs")]).curves["lbphs"].total == 24

    def test_a_report_is_deleted_and_replaced_files_are_left_alone(self, cli, data):
        cli("detect", "-d", data, "-w", "boxes.txt")
        cli("report", "-d", data, "-r", "boxes.txt", "-o", "page.html", "--blur-images", 0)
        cli("report", "-d", data, "-r", "boxes.txt", "-o", "other.html", "--blur-images", 0)
        cli("enroll", "-d", data, *LBPHS, "-w", "templates.h5")
        replaced = {
            Path("boxes.txt"): Path("boxes.txt").read_bytes() + b"\n",
            Path("other.html"): b"",
            Path("templates.h5"): b"x",
        }
        for path, held in replaced.items():
            path.write_bytes(held)
        said = cli(*FORGET).stdout
        assert "baseline report -d" in said and not Path("page.html").exists()
        assert all(path.read_bytes() == held and f"{path}: has changed" in said for path, held in replaced.items())

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ((), "say whom"),
            (("-s", 99), "no labelled face of subject 99"),
            (("-f", "nothing.jpg"), "is no image of"),
            (("-s", WHO, "--work", "wrok"), "no work folder"),
        ],
    )
    def test_mistakes_are_refused(self, cli, data, arguments, message):
        assert message in cli("forget", "-d", data, "--yes", *arguments, status=1).stderr
        assert not Path("work/forgotten.json").exists()

    @given(st.lists(st.tuples(*[st.integers(0, 60)] * 2, *[st.integers(5, 60)] * 2), min_size=3, max_size=12))
    def test_what_enrolment_would_give_them_goes_and_a_neighbour_stays(self, drawn):
        boxes = np.array(drawn, float)
        theirs, neighbour = boxes[:1], boxes[1:2]
        hides = Cover(False, theirs, neighbour).hides(boxes)
        ours, other = lenient_overlap(theirs, boxes), lenient_overlap(neighbour, boxes)
        assert hides[(ours >= 0.5) & (ours >= other) & (iou(neighbour, boxes) < 0.9)].all()
        assert not hides[1] and not hides[ours == 0].any() and not hides[(other >= 0.5) & (other > ours)].any()


def curves(data, work="work"):
    outcome = baseline.run(data, baseline.Pipeline(extractor="lbphs", work=work))
    return [outcome.curves[kind].as_json() for kind in ("detection", "recognition")]


def assert_same_curves(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        assert one["total"] == other["total"]
        assert [one["curve"][key] for key in ("false", "correct")] == [
            other["curve"][key] for key in ("false", "correct")
        ]
        assert np.allclose(one["curve"]["threshold"], other["curve"]["threshold"], atol=1e-4)


def test_the_2024_edition_is_scrubbed_and_forgotten(cli, data):
    new = Path("new")
    copy_as_2024(data, new)
    shutil.rmtree("work/features")  # of the frames that the gallery was cut from, which are another data set
    source = curves(new)
    cli("scrub", "-d", new, "-o", "copy")
    assert_same_curves(curves("copy"), source)
    assert baseline.Protocol("copy").validation.labels.excluded.sum() == 2

    system = baseline.Pipeline(extractor="lbphs", similarity=lambda probes, templates: probes @ templates.T)
    baseline.score(new, system, output="scores.txt")
    old, gallery = baseline.read_scores("scores.txt", 2024), baseline.load_features(new, system, which="gallery")
    theirs = [row.tobytes() for row in gallery.features[gallery.subjects == WHO]]
    said = cli("forget", "-d", new, "-s", WHO, "--yes").stdout
    assert "a scrubbed copy" in said
    scores = baseline.read_scores("scores.txt", 2024)
    assert scores.columns == tuple(subject for subject in old.columns if subject != WHO)
    stay = old.rows[np.isin(old.rows.boxes[:, 0], scores.rows.boxes[:, 0])]
    assert np.array_equal(scores.rows.similarities.ravel(), stay.similarities[stay.subjects != WHO])
    assert rows_on("scores.txt", WHO, data=new) == 0
    assert not holders(theirs)
    assert WHO not in system.fit(new).templates.subjects


class TestScrub:
    def test_the_copy_gives_the_same_curves_and_no_sequence(self, cli, data):
        table = data / "protocol/validation.csv"
        header, *rows = table.read_text().splitlines()
        table.write_text("\n".join([f"{header},TAKEN", *(f"{row},noon" for row in rows)]))
        cli("scrub", "-d", data, "-o", "copy", "--key", "key.csv")
        assert_same_curves(curves("copy"), curves(data))
        assert len({path.stat().st_mtime for path in Path("copy").rglob("*")}) == 1
        assert not holders([b"noon", b"validation0", b"training0", b"crowd"], "copy")
        with open("key.csv") as stream:
            copies = [Path(row["COPY"]).name for row in csv.DictReader(stream) if "training" in row["SOURCE"]]
        assert len(copies) == 18 and copies != sorted(copies)
        labels = baseline.Protocol("copy").training.labels
        assert (np.diff(labels.image) >= 0).all() and (np.diff(labels.face_ids) == 1).all()

    def test_only_pixels_and_orientation_are_kept(self, cli):
        Path("in").mkdir()
        picture, secret = Image.fromarray(portraits()[0, 0]), b"SECRET"
        picture = ImageOps.colorize(picture.convert("L"), "navy", "orange")
        exif, text, thumbnail = Image.Exif(), PngImagePlugin.PngInfo(), io.BytesIO()
        exif.update({274: 6, 306: "SECRET"})
        text.add_text("time", "SECRET")
        picture.save(thumbnail, "JPEG", comment=secret)
        hidden = {
            "exif": exif.tobytes() + thumbnail.getvalue(),
            "comment": secret,
            "xmp": secret,
            "icc_profile": secret,
        }
        picture.save("in/plain.jpg", restart_marker_rows=1, **hidden)
        picture.save("in/rgb.jpg", keep_rgb=True, **hidden)
        picture.convert("CMYK").save("in/cmyk.jpg", **hidden)
        picture.save("in/progressive.jpg", progressive=True, **hidden)
        picture.save("in/drawn.png", pnginfo=text, exif=exif)
        top, scan, last = Path("in/progressive.jpg").read_bytes().rpartition(b"\xff\xda")
        Path("in/progressive.jpg").write_bytes(top + b"\xff\xfe\0\x08SECRET" + scan + last + thumbnail.getvalue())
        for old, new in scrubbed(cli, "in"):
            assert secret in old.read_bytes() and secret not in new.read_bytes()
            assert dict(Image.open(new).getexif()) == ({274: 6} if old.suffix == ".jpg" else {})
            if old.suffix == ".jpg":
                assert new.read_bytes().rpartition(b"\xff\xda")[2] in old.read_bytes()

    def test_every_odd_image_keeps_its_pixels(self, cli, reference):
        pairs = scrubbed(cli, reference / "data/odd-images/same-face")
        assert len(pairs) == 30
        for _, new in pairs:
            with Image.open(new) as image:
                assert set(image.getexif()) <= {274} and not {"icc_profile", "mp", "comment"} & set(image.info)

    def test_a_broken_image_or_a_taken_place_gives_no_copy(self, cli, data):
        assert "already holds" in cli("scrub", "-d", data, "-o", "work", status=1).stderr
        assert "inside the data" in cli("scrub", "-d", data, "-o", data / "copy", status=1).stderr
        assert "outside the copy" in cli("scrub", "-d", data, "-o", "copy", "--key", "copy/key.csv", status=1).stderr
        os.truncate(data / "test/crowd.jpg", 5000)
        assert "crowd.jpg (damaged" in cli("scrub", "-d", data, "-o", "copy", status=1).stderr
        assert sorted(os.listdir()) == ["data", "work"]

    def test_the_forgotten_stay_out_of_runs_on_a_copy(self, cli, data):
        cli(*FORGET)
        cli("scrub", "-d", data, "-o", "copy", "-y", "validation")
        cli("detect", "-d", "copy", "--detector", "labels", "-w", "boxes.txt")
        assert rows_on("boxes.txt", WHO, data="copy") == 0 < rows_on("boxes.txt", 4, data="copy")


def scrubbed(cli, folder):
    """Each image and its copy, which has the same pixels."""
    cli("scrub", "-d", folder, "-o", "copy", "--key", "key.csv")
    with open("key.csv", encoding="utf-8") as stream:
        pairs = [(Path(folder, row["SOURCE"]), Path("copy", row["COPY"])) for row in csv.DictReader(stream)]
    assert all(np.array_equal(baseline.read_image(old), baseline.read_image(new)) for old, new in pairs)
    return pairs


def test_faces_are_for_their_owner_only(cli, data):
    umask = os.umask(0)
    try:
        cli("run", "-d", data, *LBPHS)
        cli("extract", "-d", data, *LBPHS, "-w", "features.h5")
        cli("enroll", "-d", data, *LBPHS, "-w", "templates.h5")
        cli("detect", "-d", data, "-x", "--limit", 3)
        cli(*FORGET)
        cli("scrub", "-d", data, "-o", "copy", "-y", "test", "--key", "key.csv")
    finally:
        os.umask(umask)
    patterns = "*.h5", "work/*/*.h5", "work/*/*/*.h5", "results/*/*/*.jpg", "results/*/*.html", "work/*.json", "key.csv"
    assert all({path.stat().st_mode & 0o777 for path in Path().glob(pattern)} == {0o600} for pattern in patterns)
    assert Path("copy").stat().st_mode & 0o777 == 0o700
