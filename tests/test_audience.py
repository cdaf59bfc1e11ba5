import json
import os
import zipfile
from pathlib import Path

import av
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from baseline.challenges.audience.annotations import Annotated
from baseline.challenges.audience.estimates import Estimates, People, read_estimates
from baseline.challenges.audience.measures import measure
from baseline.challenges.video.reader import open_video
from baseline.core.errors import BaselineError
from baseline.core.opencv import cv2
from baseline.samples import portraits

BODY, FACE = (100, 100, 200, 400), (120, 110, 170, 170)
OTHER_BODY, OTHER_FACE = (600, 100, 650, 250), (610, 105, 640, 140)
NONE = (-2,) * 4
RATE = 5


def box(frame, corners, outside=0, **attributes):
    sides = " ".join(f'{key}="{value}"' for key, value in zip(("xtl", "ytl", "xbr", "ybr"), corners, strict=True))
    inner = "".join(f'<attribute name="{key}">{value}</attribute>' for key, value in attributes.items())
    return f'<box frame="{frame}" {sides} outside="{outside}">{inner}</box>'


def track(label, group, *boxes):
    return f'<track label="{label}" group_id="{group}">{"".join(boxes)}</track>'


def person(group=1, body=BODY, face=FACE, frame=0, **attributes):
    return track("person", group, box(frame, body, **attributes)) + track("face", group, box(frame, face))


def guess(body=BODY, face=FACE, id=1, age=-2, gender=-2):
    return [*body, *face, id, age, gender]


@pytest.fixture
def evaluate(cli):
    """Scores tracks against one list of guesses per frame. With a status, it gives the message instead."""

    def run(tracks, frames, height=1080, mask=None, status=0):
        meta = f"<meta><task><original_size><height>{height}</height></original_size></task></meta>"
        Path("v.xml").write_text(f"<annotations>{meta}{tracks}</annotations>")
        rows = (",".join(["0.04", *(str(cell) for one in row for cell in one)]) + "\n" for row in frames)
        Path("v.csv").write_text(frames if isinstance(frames, str) else "".join(rows))
        if mask is not None:
            Image.fromarray(mask).save("v.jpg")
        given = "--truth", "v.xml", "-r", "v.csv", "--json", "out.json", "--zip", "s.zip", "-w", "count.svg"
        result = cli("evaluate", "audience", *given, "--no-mask" if mask is None else "--mask", status=status)
        return result.output if status else json.loads(Path("out.json").read_text())["results"][0]

    return run


def leaves(tree, path=()):
    if not isinstance(tree, dict):
        return {path: tree}
    return {key: value for name, part in tree.items() for key, value in leaves(part, (*path, name)).items()}


def counts(values):
    return values["tp"], values["fp"], values["fn"]


def test_reference_values(cli, reference):
    folder = reference / "data/audience"
    cli("evaluate", "audience", "--truth", folder, "-r", *folder.glob("*.csv"), "--json", "out.json", "-w", "c.png")
    ours = leaves({result["video"]: result for result in json.loads(Path("out.json").read_text())["results"]})
    expected = leaves(json.loads((folder / "expected.json").read_text()))
    assert {key: ours[key] for key in expected} == pytest.approx(expected, abs=1e-9)
    assert len(list(Path().glob("c-Made-*.png"))) == 3


def test_bug_1_a_missing_age_is_no_child(evaluate):
    tracks = person(real_age=10) + person(2, OTHER_BODY, OTHER_FACE, real_age="")
    result = evaluate(tracks, [[guess(age=-1), guess(OTHER_BODY, OTHER_FACE, 2, age=10)]])
    assert counts(result["age"]["0-18"]) == (0, 0, 0) and result["skipped"]["age"] == 1


def test_bug_2_the_last_frame_counts(evaluate):
    assert counts(evaluate(person(frame=1), [[], [guess()]])["localization"]["face"]) == (1, 0, 0)


def test_bug_3_matching_is_one_to_one(evaluate):
    shifted = guess(face=(125, 110, 175, 170), gender=1)
    result = evaluate(person(gender="male") + person(2, OTHER_BODY, OTHER_FACE), [[shifted, guess(gender=0), shifted]])
    assert counts(result["localization"]["person"]) == (1, 2, 1) and counts(result["gender"]["male"]) == (1, 0, 0)


def test_bug_4_boxes_are_clipped_before_the_mask(evaluate):
    mask = np.zeros((1080, 1920), np.uint8)
    mask[800:, :400] = 255
    guesses = [guess(corners) for corners in ((-5, 500, 50, 600), (-5, 900, 50, 1100), (-50, 900, -5, 950))]
    assert evaluate(person(), [guesses], mask=mask)["localization"]["person"]["fp"] == 2


def test_bug_5_placeholders_are_no_box_and_no_id(evaluate):
    result = evaluate(person(), [[guess(NONE, id=-1), guess((-1,) * 4, id=-2)]])
    assert [result["count"][key] for key in ("moe", "coe", "cpe", "moe_far", "ids_estimated")] == [
        1,
        None,
        None,
        None,
        0,
    ]
    assert result["localization"]["person"]["fp"] == 0
    count = evaluate(person(), [[guess(), guess(NONE, id=-1)]])["count"]
    assert (count["coe"], count["moe_far"]) == (0, 0)


def test_bug_6_size_classes_need_an_opportunity_to_see(evaluate):
    count = evaluate(person() + person(2, OTHER_BODY, orientation="heading_opposite"), [[guess()]])["count"]
    assert [count[key] for key in ("moe", "moe_close", "moe_far", "mpe")] == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("height", "frames", "identities"),
    [(2160, (0, 600), 2), (2160, (0, 598), 1), (1080, (0, 400, 200), 1), (1080, (300, 0), 2)],
)
def test_bug_7_gaps_are_ten_seconds_in_time_order(evaluate, height, frames, identities):
    tracks = "".join(person(group, frame=frame, ID="p7") for group, frame in enumerate(frames, 1))
    assert evaluate(tracks, [[]] * 401, height)["count"]["ids_all"] == identities


def test_bug_8_outside_boxes_are_skipped(evaluate):
    result = evaluate(track("person", 1, box(0, BODY), box(1, BODY, outside=1)), [[guess()], []])
    assert counts(result["localization"]["person"]) == (1, 0, 0)


def test_bug_9_each_part_has_its_occlusion(evaluate):
    tracks = track("person", 1, box(0, BODY, occlusion="not_occluded"))
    found = evaluate(tracks + track("face", 1, box(0, FACE, occlusion="fully_occluded")), [[guess()]])["localization"]
    assert (found["person"]["recall_not_occluded"], found["person"]["recall_fully_occluded"]) == (1, None)
    assert (found["face"]["recall_not_occluded"], found["face"]["recall_fully_occluded"]) == (None, 1)


def test_bug_10_f1_without_a_hit_is_zero(evaluate):
    found = evaluate(person(), [[]])["localization"]["face"]
    assert (found["f1"], found["recall"], found["precision"]) == (0, 0, None)


def test_bug_11_a_short_file_is_refused(evaluate):
    assert "has 2 rows, but the annotations need 3" in evaluate(person(frame=2), [[], []], status=1)


@pytest.mark.parametrize(("grey", "false"), [(3, 1), (120, 1), (135, 0)])
def test_bug_12_only_bright_mask_pixels_are_ignored(evaluate, grey, false):
    result = evaluate(person(), [[guess(OTHER_BODY)]], mask=np.full((1080, 1920), grey, np.uint8))
    assert result["localization"]["person"]["fp"] == false


def test_bug_13_people_are_linked_by_group_alone(evaluate):
    tracks = person(ID="", gender="male") + person(2, OTHER_BODY, OTHER_FACE, ID="", gender="female")
    tracks += track("face", 2, box(1, FACE)) + track("face", 9, box(1, OTHER_FACE))
    result = evaluate(tracks, [[], [guess(gender=1), guess(face=OTHER_FACE, gender=0)]])
    assert (result["count"]["ids_ots"], result["count"]["ids_all"]) == (2, 3)
    assert (counts(result["gender"]["female"]), counts(result["gender"]["male"])) == ((1, 0, 0), (0, 0, 0))


def test_ages_have_a_tolerance_and_the_later_label_wins(evaluate):
    ages = 15, 16, 36, 37
    tracks = "".join(person(frame=n, real_age=70, estimate_age="19-34") for n in range(len(ages)))
    found = evaluate(tracks, [[guess(age=age)] for age in ages])["age"]
    assert [counts(values) for values in found.values()] == [(0, 1, 0), (2, 0, 2), (0, 1, 0), (0, 0, 0)]


@given(st.lists(st.tuples(st.integers(0, 339), st.integers(0, 5)), max_size=12))
def test_tcoe_by_its_definition(sightings):
    image, ids = np.array(sightings, int).reshape(-1, 2).T
    boxes, zero = np.full((len(ids), 4), -2.0), np.zeros(1, int)
    truth = Annotated(zero + 20, zero, np.array([BODY]), np.array([FACE]), zero, zero, zero == 0, zero, zero)
    result = measure(truth, Estimates(Path(), np.ones(340), People(image, boxes, boxes, ids, ids * 0, ids * 0)), None)
    errors = [abs(len(set(ids[(t - 300 <= image) & (image < t)])) - (t <= 320)) for t in range(300, 341)]
    assert result["count"]["tcoe"]["10"] == pytest.approx(np.mean(errors))


def test_a_zip_that_cannot_be_made_is_refused_at_the_start(cli, evaluate):
    evaluate(person(), [[guess()]])
    assert json.loads(Path("out.json").read_text())["format"] == 1
    given = "--truth", "v.xml", "--no-mask", "-r", "v.csv", "v.csv", "--zip", "two.zip", "--json", "two.json"
    assert "one file per video" in cli("evaluate", "audience", *given, status=1).output
    assert not Path("two.json").exists()


def test_a_spreadsheets_file_is_zipped_clean(evaluate):
    result = evaluate(person(), "\ufeff0,04;100;100;200;400;120,5;110;170;170;7,0;30;1\r\n0,5;;;;;;;;;;;\r\n\r\n")
    assert result["frames"] == 2
    assert zipfile.ZipFile("s.zip").read("v.csv") == b"0.04,100,100,200,400,120.5,110,170,170,7,30,1\n0.5\n"


@pytest.mark.parametrize(
    ("tracks", "frames", "height", "cause"),
    [
        (person(), [[], [guess()[:-1]]], 1080, "line 2: a row is the time"),
        (person(), [[guess((100, 100, 50, 300))]], 1080, "line 1: a box is inverted"),
        (person(), [[guess(gender=2)]], 1080, "line 1: a gender"),
        (person(), [[guess(age=30.5)]], 1080, "line 1: column 11"),
        (person(), "0.1\n#DIV/0!\n0.1\n", 1080, "line 2: column 1 (TIME) needs a number"),
        (person(), "0.1\n#0.1\n0.1\n", 1080, "line 2: a row must start with the frame's time"),
        (person(), [[]], 720, "height is 720"),
        (person() + person(), [[]], 1080, "two such boxes"),
        ("<track>", [[]], 1080, "not valid XML"),
    ],
)
def test_bad_files(evaluate, tracks, frames, height, cause):
    assert cause in evaluate(tracks, frames, height, status=1)


def film(path, pictures, rate=RATE, **options):
    with av.open(path, "w", options=options) as container:
        height, width = pictures[0].shape[:2]
        stream = container.add_stream("h264", rate, {"preset": "ultrafast"}, width=width, height=height)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return path


def scene(*faces):
    """From (person, left) or (person, left, zoom)."""
    picture = np.full((200, 320, 3), 60, np.uint8)
    for who, left, zoom in ((*face, 1)[:3] for face in faces):
        patch = cv2.resize(portraits()[who, 0], None, fx=zoom, fy=zoom)
        picture[20 : 20 + len(patch), left : left + patch.shape[1]] = patch
    return picture


def watch(cli, pictures, *options, rate=RATE):
    cli("audience", film("v.mp4", pictures, rate), "-w", "v.csv", *options)
    return read_estimates(Path("v.csv"))


def test_people_keep_their_id_for_ten_seconds(cli):
    stages = [([(0, 20), (1, 190)], 5), ([], 8), ([(1, 30), (2, 180)], 5), ([], 42), ([(0, 200), (2, 25)], 5)]
    pictures = [scene(*faces) for faces, frames in stages for _ in range(frames)]
    estimates = watch(cli, pictures, "--zip", "s.zip", "--videos", "drawn")
    people = estimates.people[np.argsort(estimates.people.face[:, 0])]
    (first, second), (second_again, third), (third_again, first_late) = (
        people.ids[people.image == n] for n in (4, 17, 64)
    )
    assert (second_again, third_again) == (second, third) and len({first, second, third, first_late}) == 4
    assert len(set(people.ids)) == 4 and not np.isin(people.image, range(18, 60)).any()
    assert len(estimates.times) == len(pictures) and estimates.times.min() > 0 and estimates.times.std() > 0
    assert {*people.ages, *people.genders, *people.person.flat} == {-2}
    assert zipfile.ZipFile("s.zip").read("v.csv") == Path("v.csv").read_bytes()
    assert {str(path) for path in Path().rglob("*.*")} == {"v.mp4", "v.csv", "s.zip", "drawn/v-tracks.mp4"}
    with open_video(Path("drawn/v-tracks.mp4")) as video:
        drawn = [pixels for _, pixels in video.frames()]
    changed = [np.abs(drawn[n][..., :3] - pictures[n].astype(int)).max() > 80 for n in (4, 10)]
    assert len(drawn) == len(pictures) and changed == [True, False]


def test_walking_away_is_no_opportunity_to_see(cli):
    pictures = [scene((0, 20, 1.3 * 0.95**n), (1, 170, 0.75 * 1.05**n)) for n in range(11)]
    people = watch(cli, pictures, rate=10).people
    assert len(people[people.image == 3]) == 2
    assert (people.face[people.image == 10, 0] > 160).tolist() == [True]


def test_plug_ins(cli):
    Path("mine.py").write_text(
        "def bodies(rgb): return [[0, 10, 130, 190], [5, 0, 120, 200]], [0.9, 0.1]\n"
        "def faces(rgb): return [[26, 36, 80, 92], [196, 36, 80, 92]], [1, 1]"
    )
    options = "--person-detector", "mine.py:bodies", "--detector", "mine.py:faces", "--extractor", "lbphs"
    people = watch(cli, [scene((0, 20), (1, 190))] * 2, *options).people
    assert people.person.tolist() == [[0, 10, 130, 200], [-1] * 4]
    assert people.face.tolist() == [[26, 36, 106, 128], [196, 36, 276, 128]]


def network(path, shape, *outputs, first_node=""):
    """Each output is its offsets plus its slopes times the mean of the input's first channel."""
    helper, axis = onnx.helper, shape.index(3)
    constants, ends = {"zero": np.int64(0)}, []
    nodes = [
        helper.make_node("Gather", ["x", "zero"], ["first"], first_node, axis=axis),
        helper.make_node("ReduceMean", ["first"], ["mean"], keepdims=0),
    ]
    for n, (offsets, slopes) in enumerate(outputs):
        constants |= {f"b{n}": np.float32([offsets]), f"a{n}": np.float32([slopes])}
        nodes += [
            helper.make_node("Mul", ["mean", f"a{n}"], [f"m{n}"]),
            helper.make_node("Add", [f"m{n}", f"b{n}"], [f"y{n}"]),
        ]
        ends.append(helper.make_tensor_value_info(f"y{n}", 1, [1, len(offsets)]))
    values = [onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "net", [helper.make_tensor_value_info("x", 1, shape)], ends, values)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


BINS = np.eye(101)
# For each preset: the input's shape, each file's outputs, and the age that a picture of RGB (200, 120, 51) gives.
PRESETS = {
    "facelib": ([1, 3, 112, 112], [[([0, 1, 50], [0, 0, 10])]], 50 + 10 * (0.2 - 0.485) / 0.229),
    "dex": ([1, 3, 224, 224], [[(BINS[0], (BINS[100] - BINS[0]) / 100)], [([1, 0], [0, 0])]], 51),
    "deepface": ([1, 224, 224, 3], [[(BINS[0], BINS[100] - BINS[0])], [([1, 0], [0, 0])]], 20),
    "openvino": ([1, 3, 62, 62], [[([1, 0], [0, 0]), ([0], [0.01])]], 51),
    "insightface bn_data": ([1, 3, 96, 96], [[([1, 0, 0], [0, 0, 0.002])]], 40),
    "insightface": ([1, 3, 64, 64], [[([1, 0, 0], [0, 0, 1])]], 100 * (200 - 127.5) / 128),
}


@pytest.mark.parametrize("preset", PRESETS)
def test_age_and_gender_contracts(cli, preset):
    shape, files, age = PRESETS[preset]
    preset, _, node = preset.partition(" ")
    models = [network(f"{n}.onnx", shape, *outputs, first_node=node) for n, outputs in enumerate(files)]
    Path("mine.py").write_text("def face(rgb): return [[120, 80, 40, 40]], [1]")
    options = "--detector", "mine.py:face", "--age-gender", *models, "--age-gender-preset"
    people = watch(cli, [np.full((200, 320, 3), (200, 120, 51), np.uint8)] * 2, *options, preset).people
    assert people.ages.tolist() == pytest.approx([age], abs=2.5) and people.genders.tolist() == [1]
    other = "facelib" if preset == "openvino" else "openvino"
    assert f"the preset {other} needs" in cli("audience", "v.mp4", *options, other, status=1).output


def test_only_video_files_are_opened(cli):
    os.mkfifo("pipe.mp4")
    for name in ("pipe.mp4", "0", "."):
        assert "is not a file" in cli("audience", name, status=1).output
    Path("list.mp4").write_text(f"ffconcat version 1.0\nfile {film('v.mp4', [scene()])}\n")
    assert "also an input" in cli("audience", "v.mp4", "--videos", "v.mp4", status=1).output
    Path("empty.mp4").touch()
    for name in ("list.mp4", "empty.mp4"):
        assert "not a whole video" in cli("audience", name, status=1).output


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi"])
def test_a_cut_off_video_is_refused(name):
    noise = list(np.random.default_rng(0).integers(0, 255, (30, 64, 64, 3), np.uint8))
    path = Path(film(name, noise, **({"movflags": "faststart"} if name == "v.mp4" else {})))
    with open_video(path) as video:
        assert len(list(video.frames())) == 30
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(BaselineError, match="cut off after"), open_video(path) as video:
        list(video.frames())


def test_4k_at_60_is_halved_as_its_annotations_are(cli):
    Path("mine.py").write_text("def face(rgb): return [[500, 500, rgb.shape[1] / 10, rgb.shape[0] / 10]], [1]")
    estimates = watch(cli, [np.zeros((2160, 3840, 3), np.uint8)] * 4, "--detector", "mine.py:face", rate=60)
    assert len(estimates.times) == 2 and estimates.people.face.tolist() == [[500, 500, 692, 608]]


def test_an_edited_detector_keeps_the_earlier_estimates(cli):
    video = film("v.mp4", [np.zeros((64, 64, 3), np.uint8)] * 2)
    for left in (1, 2, 2):
        Path("mine.py").write_text(f"def face(rgb): return [[{left}, 5, 30, 30]], [1]")
        cli("audience", video, "--detector", "mine.py:face")
    assert len(list(Path("results").glob("*/v.csv"))) == 2
