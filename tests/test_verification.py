"""The verification challenge: its file formats, its measures, and the way from images to a ROC."""

import csv
import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from baseline.challenges.verification import matrices, roc
from baseline.challenges.verification.evaluate import evaluate
from baseline.challenges.verification.experiments import load_experiment, named_experiments
from baseline.challenges.verification.eyes import face_between, read_eyes
from baseline.challenges.verification.features import main_face
from baseline.challenges.verification.masks import mask_from_subjects
from baseline.challenges.verification.matrices import open_matrix, write_matrix
from baseline.challenges.verification.names import pair_names
from baseline.challenges.verification.sigsets import Sigset, read_sigset
from baseline.core.errors import BaselineError
from baseline.detection.outside import as_given
from baseline.samples import portraits
from baseline.store.ledger import noted_outputs

EVALUATE = ("evaluate", "verification")
# Matches score .9, .5 and .2; non-matches .5, .3, .1 and .1. The .95 is ignored.
SCORES = np.array([[0.9, 0.5, 0.3, 0.95], [0.1, 0.1, 0.5, 0.2]], np.float32)
MASK = np.array([[255, 127, 127, 0], [127, 127, 255, 255]], np.uint8)


def save(path, values, lists=("t.xml", "q.xml")):
    write_matrix(path, lists, values.shape, [values], mask=values.dtype == np.uint8)
    return path


def write_sigset(path, rows):
    """Each row is a subject followed by its files."""
    entries = (
        f'<biometric-signature name="{subject}">'
        + "".join(f'<presentation name="R{Path(file).stem}" file-name="{file}"/>' for file in files)
        + "</biometric-signature>\n"
        for subject, *files in rows
    )
    Path(path).write_text(f"<biometric-signature-set>\n{''.join(entries)}</biometric-signature-set>")
    return path


def results(cli, *args):
    cli(*EVALUATE, *args, "--json", "numbers.json")
    return json.loads(Path("numbers.json").read_text())["results"]


# The measures


def test_case_worked_by_hand(cli):
    arguments = "-r", save("s.mtx", SCORES), "--mask", save("m.mtx", MASK), "--far", 0.25, 0.5, "--roc", "roc.csv"
    (found,) = results(cli, *arguments)
    assert [found[key] for key in ("matches", "non_matches", "ignored", "roc_points")] == [3, 4, 1, 6]
    assert found["auc"] == (4 + 3.5 + 2) / 12
    assert found["at_far"]["0.001"] == pytest.approx({"vr": 1 / 3, "far": 0, "threshold": 0.9})
    assert found["at_far"]["0.25"] == pytest.approx({"vr": 2 / 3, "far": 0.25, "threshold": 0.5})
    assert found["at_far"]["0.5"] == pytest.approx({"vr": 1, "far": 0.5, "threshold": 0.2})
    assert np.loadtxt("roc.csv", delimiter=",", skiprows=1)[:, 1].tolist() == [0, 0, 0.25, 0.5, 0.5, 1]


@given(st.integers(0, 10_000), st.sampled_from([1, 4, 50, 10**6]), st.booleans())
def test_roc_equals_scikit_learns(tmp_path_factory, seed, levels, corners):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("roc")
    mask = rng.choice(np.uint8([255, 127, 0]), rng.integers(2, 30, 2), p=[0.1, 0.8, 0.1])
    mask[0, :2] = 255, 127
    scores = np.float32(np.round((rng.normal(size=mask.shape) + (mask == 255)) * levels / 8))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrices, "BLOCK_CELLS", 64)
        patch.setattr(roc, "MOST_POINTS", 0 if corners else 1000)
        (ours,) = evaluate([save(folder / "s.mtx", scores)], [save(folder / "m.mtx", mask)], fars=[0.29])
    same, values = mask[mask > 0] == 255, scores[mask > 0]
    far, vr, thresholds = roc_curve(same, values, drop_intermediate=False)
    assert ours.points == len(far)
    assert ours.auc == pytest.approx(roc_auc_score(same, values), abs=1e-12)
    for rate, point in ours.at_far.items():
        at = np.flatnonzero(far <= rate)[-1]
        assert point == (vr[at], far[at], thresholds[at] if at else None)
    kept = np.isin(thresholds, ours.thresholds) | (not corners)
    assert np.array_equal([ours.thresholds, ours.far, ours.vr], [thresholds[kept], far[kept], vr[kept]])


def test_reference_matrices(cli, reference):
    folder = reference / "data/verification"
    expected = json.loads((folder / "expected.json").read_text())["tiny"]
    files = folder / "tiny_scores.mtx", folder / "tiny_distances_bigendian.mtx"
    official = "--mask", folder / "tiny_mask.mtx", "--roc", "a.csv", "b.csv"
    sigsets = "--target", folder / "tiny_target.xml", "--query", folder / "tiny_query.xml"
    for case, options in (("with_mask", official), ("with_mask", official + sigsets), ("mask_from_sigsets", sigsets)):
        for found in results(cli, "-r", *files, *options):
            assert found["unofficial_mask"] == (case == "mask_from_sigsets")
            for key, value in expected[case].items():
                assert found[key] == (pytest.approx(value, abs=1e-9) if key == "auc" else value)
    assert Path("a.csv").read_text() == Path("b.csv").read_text() == (folder / "tiny_roc.csv").read_text()
    scores = open_matrix(files[0]).read()
    assert scores.shape == (expected["rows_queries"], expected["columns_targets"])
    assert (scores[0, 1], scores[1, 0]) == (expected["score_query0_target1"], expected["score_query1_target0"])


def test_reference_lists(reference):
    folder = reference / "data/verification"
    expected = json.loads((folder / "expected.json").read_text())
    lists = {
        name: [read_sigset(folder / f"{name}_{side}.xml.gz") for side in ("Target", "Query")]
        for name in ("GBU_Good", "GBU_Bad", "GBU_Ugly")
    }
    lists["FRGC-4"] = [read_sigset(folder / f"FRGC-4_{side}.xml.gz") for side in ("target", "query")]
    lists["FRGC-4_Fall2003_targets_Spring2004_queries"] = [
        Sigset(sigset.path, [entry for entry in sigset.signatures if term in entry.recordings[0].file])
        for sigset, term in zip(lists["FRGC-4"], ("Fall2003", "Spring2004"), strict=True)
    ]
    for name, counts in expected["sigset_pairs"].items():
        sizes, people = [len(side) for side in lists[name]], [len(set(side.subjects)) for side in lists[name]]
        assert [*sizes, *people, *mask_from_subjects(*lists[name]).count()] == list(counts.values())
    several = read_sigset(folder / "FRGC-2_first3.xml")
    assert {"signatures": len(several), "files": len(several.recordings)} == expected["FRGC-2_first3"]

    Path("alleyes.csv").write_bytes(gzip.decompress((folder / "GBU_eyes.csv.gz").read_bytes()))
    eyes = {row.key: row.points for row in read_eyes(Path("alleyes.csv"))}
    listed = [one.file for name in lists if "GBU" in name for side in lists[name] for one in side.recordings]
    pairs = pair_names(listed, eyes)
    assert len(pairs) == len(eyes) == expected["GBU_eyes"]["rows"]
    assert list(eyes[pairs["Query/Original/02463d791.jpg"]]) == expected["GBU_eyes"]["02463d791"]
    assert read_eyes(folder / "FRGC-4_query_eyes_first20.csv")[0].points == (800, 448, 980, 451)


# The files


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("s.mtx", lambda data: data[:-1], "31 bytes of values"),
        ("s.mtx", lambda data: data + b"\n", "33 bytes of values"),
        ("s.mtx", lambda data: data.replace(b"xV4", b"xV5"), "magic number"),
        ("s.mtx", lambda data: data.replace(b"\n", b"\r\n"), "line ends"),
        ("s.mtx", lambda data: data.replace(b"MF 2 4", b"MF 4 2"), "transposed"),
        ("s.mtx", lambda data: data.replace(b"MF 2 4", b"MF 999999 999999"), "there must be from 1"),
        ("s.mtx", lambda data: data.replace(b"t.xml\nq.xml", b"q.xml\nt.xml"), "swapped"),
        ("s.mtx", lambda data: data[:-4] + np.float32("nan").tobytes(), "query 2, target 4"),
        ("s.mtx", lambda data: Path("m.mtx").read_bytes(), "not scores"),
        ("m.mtx", lambda data: data[:-2] + b"\x01\xff", "query 2, target 3: the byte 0x01"),
        ("m.mtx", lambda data: data.replace(b"\xff", b"\0"), "no matching pair"),
        ("m.mtx", lambda data: data.replace(b"\x7f", b"\0"), "no non-matching pair"),
    ],
)
def test_bad_matrices_are_refused(cli, file, change, message):
    save("s.mtx", SCORES), save("m.mtx", MASK)
    Path(file).write_bytes(change(Path(file).read_bytes()))
    assert message in cli(*EVALUATE, "-r", "s.mtx", "--mask", "m.mtx", status=1).stderr


def test_openbr_mask_and_nan_in_an_ignored_cell():
    Path("m.mtx").write_bytes(b"S2\na/t.xml\na/q.xml\nMB 2 4 \x78\x56\x34\x12\n" + MASK.tobytes())
    assert evaluate([save("s.mtx", np.where(MASK, SCORES, np.nan))], ["m.mtx"])[0].auc == 9.5 / 12


def test_experiments_share_a_table_and_a_plot(cli):
    for name, sign in (("good", 1), ("ugly", -1)):
        save(f"{name}.mtx", sign * SCORES, (name, "q")), save(f"{name}-mask.mtx", MASK, (name, "q"))
    files = "-r", "good.mtx", "ugly.mtx"
    table = cli(*EVALUATE, *files, "--mask", "good-mask.mtx", "ugly-mask.mtx", "-w", "both.svg").stdout.splitlines()
    assert [(row.split()[0], row.split()[4]) for row in table[2:4]] == [("good", "0.7917"), ("ugly", "0.2083")]
    assert all(name in Path("both.svg").read_text() for name in ("good", "ugly"))
    assert "order" in cli(*EVALUATE, *files, "--mask", "ugly-mask.mtx", "good-mask.mtx", status=1).stderr
    assert "also an input" in cli(*EVALUATE, *files, "--mask", "good-mask.mtx", "--json", "ugly.mtx", status=1).stderr


def test_the_mask_of_another_partition_is_refused(cli):
    good, ugly = ([f"lists/GBU_{name}_{side}.xml" for side in ("Target", "Query")] for name in ("Good", "Ugly"))
    given = "-r", save("s.mtx", SCORES, good), "--mask"
    assert "mask of gbu-ugly" in cli(*EVALUATE, *given, save("m.mtx", MASK, ugly), status=1).stderr
    assert results(cli, *given, save("m.mtx", MASK))[0]["auc"] == 9.5 / 12


def test_mask_from_subjects_ignores_an_image_against_itself(cli):
    everyone = write_sigset("all.xml", [("a", "1.jpg"), ("a", "2.jpg"), ("b", "3.jpg")])
    options = "-r", save("s.mtx", np.eye(3, dtype=np.float32)), "--target", everyone, "--query", everyone
    (found,) = results(cli, *options)
    assert (found["matches"], found["non_matches"], found["ignored"], found["auc"]) == (2, 4, 3, 0.5)
    foreign = save("m.mtx", np.uint8([[0, 127, 255], [127, 0, 127], [255, 127, 0]]))
    assert "contradicts the subject names" in cli(*EVALUATE, *options, "--mask", foreign, status=1).stderr


def test_evaluator_needs_no_torch():
    arguments = [*EVALUATE, "-r", save("s.mtx", SCORES), "--mask", save("m.mtx", MASK)]
    code = f"import sys, baseline.cli as c; c.main({arguments}, standalone_mode=False); exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_nested_sigset():
    Path("s.xml").write_text(
        '<b:biometric-signature-set xmlns:b="urn:bee"><b:complex-biometric-signature name="S">'
        '<b:complex-presentation name="R"><b:presentation-component name="c"><b:data file-name="a\\b.jpg"/>'
        "</b:presentation-component></b:complex-presentation></b:complex-biometric-signature>"
        "</b:biometric-signature-set>"
    )
    assert read_sigset("s.xml").signatures == [("S", [("R", "a/b.jpg")])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: not valid XML"),
        ("<html/>", "not a sigset"),
        ("<set/>", "no signatures"),
        ("<set>\n<biometric-signature name='a'/></set>", "line 2: the signature has no presentation"),
        ("<set>\n\n<biometric-signature/></set>", "line 3: the signature needs its subject"),
        ("<set><presentation file-name='a'/></set>", "misplaced"),
        ("<!DOCTYPE a [<!ENTITY e 'x'>]><set/>", "entities"),
    ],
)
def test_bad_sigsets_are_refused(text, message):
    Path("s.xml").write_text(text.replace("set", "biometric-signature-set"))
    with pytest.raises(BaselineError, match=message):
        read_sigset("s.xml")


def test_names_pair_only_when_unambiguous():
    assert pair_names(["Query/x.jpg"], ["Fall/X.TIFF", "y.jpg"]) == {"Query/x.jpg": "Fall/X.TIFF"}
    assert pair_names(["a/1.jpg", "b/1.jpg"], ["root/a/1.png"]) == {"a/1.jpg": "root/a/1.png"}
    assert pair_names(["c/1.jpg"], ["a/1.jpg", "b/1.jpg"]) == {}


@pytest.mark.parametrize(
    "text",
    [
        '"uri","righteyex","righteyey","lefteyex","lefteyey"\n"a",10,20,30.5,21\n',
        "rec_id,sub_id,filename,eye1_x,eye1_y,eye2_x,eye2_y,nose_x\nR,S,a,30.5,21,10,20,5\n",
        "Eyes of 2013\r\nImage;Left X;Left Y;Right X;Right Y\r\nb;;;;\r\na;10;20;30,5;21\r\n",
        "a,10,20,30.5,21",
    ],
)
def test_eye_tables(text):
    Path("eyes.csv").write_text(text)
    assert [row[:2] for row in read_eyes(Path("eyes.csv"))] == [("a", (10, 20, 30.5, 21))]


@pytest.mark.parametrize("text", ["file,x1,x2,y1,y2\na,1,2,3,4", "file,x,y,w,h\na,1,2,3,4", "\na,1,2,NA,4", "a,1,2,3"])
def test_bad_eye_tables_are_refused(text):
    Path("eyes.csv").write_text(text)
    with pytest.raises(BaselineError, match=r"eyes\.csv, line"):
        read_eyes(Path("eyes.csv"))


@given(st.lists(st.integers(0, 4000), min_size=4, max_size=4))
def test_face_has_its_eyes_on_the_points(points):
    landmarks = face_between(points).landmarks[0]
    assert landmarks[:2].ravel() == pytest.approx(points, abs=1e-2)
    assert points[2] <= points[0] or landmarks[3:, 1].mean() > landmarks[:2, 1].mean()


def test_main_face_is_the_largest_confident_one():
    boxes = np.array([[0, 0, side, side] for side in (20, 90, 300)])
    assert main_face(as_given(boxes, np.array([0.999, 0.99, 0.4]))) == 1


def test_named_experiments():
    assert list(named_experiments()) == ["frgc-4", "gbu-bad", "gbu-good", "gbu-ugly", "pasc-frontal"]
    assert len({load_experiment(name).query for name in named_experiments()}) == 5
    Path("mine.toml").write_text('targets = "t.xml"')
    with pytest.raises(BaselineError, match="unknown field `targets`"):
        load_experiment("mine.toml")


# From images to a ROC

TRAINING = [(f"p{person}", f"other/{person}-{n}.png") for person in range(6) for n in range(4)]
TARGETS = [(f"p{person}", f"faces/{person}-{n}.png") for person in range(6, 12) for n in (0, 1)]
QUERIES = [(f"p{person}", f"faces/{person}-2.png") for person in range(6, 12)]


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("photographs"), ["image,lx,ly,rx,ry"]
    for _, file in TRAINING + TARGETS + QUERIES:
        (folder / file).parent.mkdir(exist_ok=True)
        person, number = map(int, Path(file).stem.split("-"))
        cv2.imwrite(str(folder / file), np.pad(portraits()[person, number], ((20, 20), (20, 20), (0, 0)), "edge"))
        rows.append(f"scans/{Path(file).stem}.tiff,48,72,84,72")
    (folder / "eyes.csv").write_text("\n".join(rows))
    for name, entries in (("training", TRAINING), ("target", TARGETS), ("query", QUERIES)):
        write_sigset(folder / f"{name}.xml", entries)
    return folder


@pytest.fixture
def verify(cli, photographs, tmp_path_factory):
    shutil.copytree(photographs, "data")
    keys = (f'{name} = "{name}.xml"' for name in ("training", "target", "query"))
    Path("mine.toml").write_text("\n".join([*keys, 'eyes = "eyes.csv"']))
    work = tmp_path_factory.getbasetemp() / "verification-work"
    common = "verify", "-d", "data", "-e", "mine.toml", "--extractor", "lbphs", "--min-face", 50, "--work", work
    return lambda *args, status=0: cli(*common, *args, status=status)


def scores_of(verify, *args, status=0):
    verify(*args, "-w", "s.mtx", status=status)
    return open_matrix("s.mtx").read()


def test_both_categories(cli, verify, tmp_path_factory):
    for options, finder, statement in (((), "mtcnn", "no."), (("--use-eyes",), "eyes", "yes, from eyes.csv, for 18")):
        assert "unofficial" in verify(*options, "--transposed", "t.csv").stdout
        (folder,) = Path("results").glob(f"mine_default_{finder}_lbphs_*")
        assert (folder / "mine-statement.txt").read_text().startswith(f"Eye coordinates used: {statement}")
        (found,) = results(
            cli, "-r", folder / "mine.mtx", "--mask", folder / "mine-unofficial-mask.mtx", "--roc", "roc.csv"
        )
        assert (found["matches"], found["non_matches"], found["unofficial_mask"]) == (12, 60, True)
        assert found["auc"] > 0.8
        assert Path("roc.csv").read_text() == (folder / "mine-roc.csv").read_text()
        assert np.array_equal(np.loadtxt("t.csv", np.float32, delimiter=","), open_matrix(folder / "mine.mtx").read().T)
        noted = {entry["path"] for entry in noted_outputs(tmp_path_factory.getbasetemp() / "verification-work")}
        assert {str(path.resolve()) for path in folder.iterdir()} <= noted


@pytest.mark.parametrize("category", [(), ("--use-eyes",)])
def test_a_subset_gives_the_same_scores(verify, category):
    whole, columns, rows = scores_of(verify, *category), [7, 0, 3], [4, 1]
    targets = write_sigset("t.xml", [TARGETS[at] for at in columns])
    queries = write_sigset("q.xml", [QUERIES[at] for at in rows])
    part = scores_of(verify, *category, "--target", targets, "--query", queries, "--work", "afresh")
    assert part == pytest.approx(whole[np.ix_(rows, columns)], abs=1e-5)


def test_an_entry_has_a_row_per_target_and_is_rated_like_its_matrix(cli, verify):
    scores, mask = scores_of(verify), ("--mask", "s-unofficial-mask.mtx")
    assert scores.shape == (len(QUERIES), len(TARGETS))
    assert np.array_equal(np.loadtxt("s-by-target.csv", np.float32, delimiter=","), scores.T)
    assert "s-by-target.csv, a row per target" in Path("s-statement.txt").read_text()
    Path("excel.csv").write_text("\ufeff" + Path("s-by-target.csv").read_text().replace(",", ";").replace(".", ","))
    expected = results(cli, "-r", "s.mtx", "-l", "mine", *mask)
    assert results(cli, "-r", "s-by-target.csv", "-l", "mine", *mask) == expected
    verify("-w", "s.mtx", "--transposed", "t.npy")
    assert not Path("s-by-target.csv").exists()
    for name in ("t.npy", "excel.csv"):
        assert results(cli, "-r", name, "-l", "mine", *mask) == expected


def test_scores_by_target_are_refused_where_they_do_not_fit(cli):
    def refusal(file, mask):
        return cli(*EVALUATE, "-r", file, "--mask", mask, status=1).stderr

    np.savetxt("by-query.csv", SCORES, delimiter=",")
    assert "transposed" in refusal("by-query.csv", save("m.mtx", MASK))
    Path("ragged.csv").write_text("0.9,0.1\n0.5\n0.3,0.5\n0.9,0.2\n")
    assert "line 2" in refusal("ragged.csv", "m.mtx")
    np.save("objects.npy", np.array([[None]]))
    assert "objects.npy" in refusal("objects.npy", "m.mtx")
    np.savetxt("good-by-target.csv", SCORES.T, delimiter=",")
    save("good.mtx", SCORES, ("GBU_Good_Target.xml", "GBU_Good_Query.xml"))
    ugly = save("ugly.mtx", MASK, ("GBU_Ugly_Target.xml", "GBU_Ugly_Query.xml"))
    assert "the mask of gbu-ugly" in refusal("good-by-target.csv", ugly)


@pytest.mark.parametrize("option", ["--mask", "--target", "--query", "--training", "--eyes"])
def test_a_missing_file_is_named_where_it_was_looked_for(verify, option):
    assert f"{Path.cwd() / 'some.file'}; check {option}" in verify(option, "some.file", status=1).stderr
    Path("data/some.file").touch()
    assert f"Give {option} data/some.file" in verify(option, "some.file", status=1).stderr


def test_eyes_from_frgc_metadata_decide_the_crop(verify):
    def metadata(down):
        eyes = f'<LeftEyeCenter x="84" y="{72 + down}"/><RightEyeCenter x="48" y="{72 + down}"/>'
        stems = (Path(file).stem for _, file in TRAINING + TARGETS + QUERIES)
        recordings = "".join(f'<Recording recording_id="R{stem}">{eyes}</Recording>' for stem in stems)
        Path("meta.xml").write_text(f'<Metadata>{recordings}<Recording recording_id="bare"/></Metadata>')
        return "meta.xml"

    expected = scores_of(verify, "--use-eyes")
    assert np.array_equal(scores_of(verify, "--eyes", metadata(0)), expected)
    assert np.abs(scores_of(verify, "--eyes", metadata(15)) - expected).max() > 0.05
    assert "no usable eyes" in verify("--eyes", metadata(900), status=1).stderr


def test_an_image_without_eyes_goes_to_the_detector(verify):
    Path("data/eyes.csv").write_text(Path("data/eyes.csv").read_text().replace("6-2.tiff,48,72,84", "6-2.tiff,0,72,0"))
    assert scores_of(verify, "--use-eyes").min() >= -1
    assert "for 17 of 18 images. The others went to mtcnn" in Path("s-statement.txt").read_text()


def test_faceless_and_broken_images_keep_their_place(verify):
    expected = scores_of(verify)
    Path("data/faces/7-0.png").rename("data/7-0.PNG")
    cv2.imwrite("data/faces/6-2.png", np.zeros((20, 20), np.uint8))
    expected[0] = -2
    assert scores_of(verify) == pytest.approx(expected, abs=1e-5)
    Path("data/faces/6-1.png").write_bytes(b"")
    assert scores_of(verify, status=1) == pytest.approx(expected, abs=1e-5)  # the whole entry stays
    expected[:, 1] = -2
    assert open_matrix("s-partial.mtx").read() == pytest.approx(expected, abs=1e-5)
    assert "without a face: 1. Unreadable images: 1." in Path("s-partial-statement.txt").read_text()


def test_a_listed_image_is_never_replaced(verify):
    assert "also an input" in verify("-w", "data/faces/6-2.png", status=1).stderr


def test_the_statement_tells_of_forgotten_faces(cli, verify):
    cli("forget", "-d", "data", "-f", "faces/6-2.png", "--yes")
    assert (scores_of(verify)[0] == -2).all()
    assert "since they show forgotten faces: 1" in Path("s-statement.txt").read_text()


def test_a_signature_of_several_images_is_their_mean(verify):
    (_, first), (_, second) = TARGETS[:2]
    targets = write_sigset("t.xml", [("a", first), ("a", second), ("a", first, second)])
    verify()
    scores = scores_of(verify, "--target", targets, "--query", write_sigset("q.xml", [("b", first)]))[0]
    assert scores[2] == pytest.approx(np.sqrt((1 + scores[1]) / 2), abs=1e-5)
    assert not Path("s-roc.csv").exists()


def test_training_must_be_separate(cli, verify):
    shutil.copy("data/faces/6-2.png", "data/copy.png")
    for extra, message in (
        (("P7", "other/0-0.png"), "shares subjects"),
        (("stranger", "faces/6-0.png"), "shares images"),
        (("stranger", "copy.png"), "shares images"),
    ):
        assert message in verify("--training", write_sigset("mixed.xml", [*TRAINING, extra]), status=1).stderr
    lists = "--target", "data/target.xml", "--query", "data/query.xml"
    assert "needs fitting" in cli("verify", "-d", "data", *lists, "--extractor", "lbphs", status=1).stderr
    assert "--eyes" in verify("--detector", "labels", status=1).stderr
    assert not Path("results").exists()


def test_people(cli, reference):
    """The 11 unknown people fit the extractor and the 16 subjects are compared. The eyes come from YuNet."""
    people, lists, eyes = reference / "data/people", {"other": [], "training": [], "validation": []}, []
    last_pictures = (46, 137, 163, 168, 173, 266, 285, 388, 390, 397, 435)  # of each unknown person
    yunet = cv2.FaceDetectorYN.create(str(next((reference / "data/yunet").glob("*.onnx"))), "", (320, 320), 0.5)
    for which in ("training", "validation"):
        for row in csv.DictReader((people / f"protocol/{which}.csv").read_text().splitlines()):
            subject, file = row["SUBJECT_ID"], f"{which}/{row['FILE']}"
            stranger = f"unknown {np.searchsorted(last_pictures, int(file[-8:-4]))}"
            lists["other" if subject == "-1" else which].append((stranger if subject == "-1" else subject, file))
            image = cv2.imread(str(people / file))
            yunet.setInputSize(image.shape[1::-1])
            eyes.append(",".join([file, *map(str, yunet.detect(image)[1][0, 4:8])]))
    Path("eyes.csv").write_text("\n".join(eyes))
    training, targets, queries = (write_sigset(f"{name}.xml", rows) for name, rows in lists.items())
    sigsets = "--target", targets, "--query", queries
    options = "-d", people, *sigsets, "--training", training, "--extractor", "lbphs", "--min-face", 80
    for name, category in (("detected", ()), ("eyes", ("--eyes", "eyes.csv"))):
        cli("verify", *options, *category, "-w", f"{name}.mtx")
    for found in results(cli, "-r", "detected.mtx", "eyes.mtx", *sigsets):
        assert found["matches"] == 16 * 7 * 10
        assert found["auc"] >= 0.85
