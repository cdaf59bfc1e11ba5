"""`baseline import`: small files written by hand in each format, and real labels written in all of them."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import baseline
from baseline.training.mtcnn.mining import NO_FACE, mine

FACE, CROWD = [20, 10, 40, 50], [100, 0, 100, 80]
# In each source, a.jpg holds FACE and the region CROWD, and b.jpg nothing. All pictures are 200 x 100.
SOURCES = {
    "coco": {
        "annotations/instances_val2017.json": """{
            "images": [{"id": 7, "file_name": "a.jpg", "width": 200, "height": 100}, {"id": 8, "file_name": "b.jpg"}],
            "categories": [{"id": 1, "name": "face"}, {"id": 2, "name": "car"}],
            "annotations": [{"id": 1, "image_id": 7, "category_id": 1, "bbox": [20, 10, 40, 50], "iscrowd": 0},
                            {"id": 2, "image_id": 7, "category_id": 1, "bbox": [100, 0, 100, 80], "iscrowd": 1},
                            {"id": 3, "image_id": 8, "category_id": 2, "bbox": [0, 0, 9, 9], "iscrowd": 0}]}""",
        "val2017/a.jpg": None,
        "val2017/b.jpg": None,
        "train2017/a.jpg": None,
    },
    "wider": {
        "wider_face_split/wider_face_val_bbx_gt.txt": "0--Parade/a.jpg\n3\n20 10 40 50 2 0 0 0 1 0 \n"
        "100 0 100 80 0 0 0 1 0 0 \n5 5 0 0 0 0 0 0 0 0 \n0--Parade/b.jpg\n0\n0 0 0 0 0 0 0 0 0 0 \n",
        "wider_face_split/readme.txt": "File name\nNumber of bounding box\n",
        "WIDER_val/images/0--Parade/a.jpg": None,
        "WIDER_val/images/0--Parade/b.jpg": None,
    },
    "cvat": {
        "annotations.xml": """<annotations><version>1.1</version>
            <image id="0" name="a.jpg" subset="Validation" width="200" height="100">
              <box label="face" occluded="1" xtl="15" ytl="15" xbr="65" ybr="55" rotation="90"/>
              <polygon label="ignore" points="100,0;200,30;150,80"/><points label="face" points="30,30"/></image>
            <image id="1" name="b.jpg" subset="Validation" width="200" height="100"/></annotations>""",
        "images/Validation/a.jpg": None,
        "images/Validation/b.jpg": None,
    },
    "voc": {
        "Annotations/a.xml": """<annotation><filename>old name.jpg</filename>
            <size><width>200</width><height>100</height></size>
            <object><name>face</name><difficult>0</difficult>
              <part><name>eye</name><bndbox><xmin>25</xmin><ymin>25</ymin><xmax>30</xmax><ymax>30</ymax></bndbox></part>
              <bndbox><xmin>21</xmin><ymin>11</ymin><xmax>60</xmax><ymax>60</ymax></bndbox></object>
            <object><name>face</name><difficult>1</difficult>
              <bndbox><xmin>101</xmin><ymin>1</ymin><xmax>200</xmax><ymax>80</ymax></bndbox></object></annotation>""",
        "Annotations/b.xml": "<annotation><filename>b.jpg</filename></annotation>",
        "ImageSets/Main/val.txt": "a\nb\n",
        "ImageSets/Main/trainval.txt": "a\nb\n",
        "JPEGImages/a.jpg": None,
        "JPEGImages/b.jpg": None,
    },
    "yolo": {
        "data.yaml": "path: /on/another/machine\nval: ../held/images\nnames: {0: face, 1: ignore}\n",
        "held/labels/a.txt": "0 0.2 0.35 0.2 0.5\r\n\r\n1 0.75 0.4 0.5 0.8",
        "held/images/a.jpg": None,
        "held/images/b.jpg": None,
    },
}


def lay_out(files, folder="source"):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (200, 100)).save(path) if text is None else path.write_text(text, "utf-8")
    return Path(folder)


def coco(people, size=(200, 100)):
    """One picture for each list of people, who are the categories."""
    names = sorted({name for shown in people for name in shown})
    labels = {
        "images": [
            {"id": at, "file_name": f"{at}.jpg", "width": size[0], "height": size[1]} for at in range(len(people))
        ],
        "categories": [{"id": at, "name": name} for at, name in enumerate(names)],
        "annotations": [
            {"image_id": at, "category_id": names.index(name), "bbox": [20 + 50 * place, 10, 40, 50]}
            for at, shown in enumerate(people)
            for place, name in enumerate(shown)
        ],
    }
    return {"labels.json": json.dumps(labels)} | {f"{at}.jpg": None for at in range(len(people))}


@pytest.mark.parametrize("format", SOURCES)
def test_each_format(cli, format):
    source = lay_out(SOURCES[format])
    before = {path: path.stat().st_mtime_ns for path in source.rglob("*")}
    cli("import", format, source, "-o", "data")
    images = baseline.Protocol("data").validation
    assert images.files == ["a.jpg", "b.jpg"]
    assert (images.labels.boxes.tolist(), images.labels.subjects.tolist()) == ([FACE], [-1])
    assert (images.ignored.boxes.tolist(), images.ignored.image.tolist()) == ([CROWD], [0])
    assert all(path.is_symlink() and "train" not in os.readlink(path).split("source")[-1] for path in images.paths)
    assert {path: path.stat().st_mtime_ns for path in source.rglob("*")} == before
    assert baseline.check("data") == []

    Path("found.txt").write_text("a.jpg,20,10,40,50,1\na.jpg,120,10,30,30,1\nb.jpg,120,10,30,30,1\n")
    [curve] = baseline.evaluate("detection", "data", "found.txt")
    assert (curve.images, curve.total, curve.end().correct, curve.end().false) == (2, 1, 1, 1)


@pytest.mark.parametrize(
    ("format", "changes", "faults"),
    [
        (
            "coco",
            [
                ("[20, 10, 40, 50]", "[20, 10, 40]"),
                ('"b.jpg"', '"c.jpg"'),
                ("[100, 0,", "[300, 0,"),
            ],
            ["annotation 1: Expected `array` of length 4", "c.jpg is not in", "annotation 2: the box lies outside"],
        ),
        (
            "wider",
            [("\n3\n", "\n4\n"), ("20 10", "x 10")],
            ["line 1: 4 faces are announced", "line 3: x needs a number"],
        ),
        (
            "cvat",
            [('xtl="15" ', ""), ('width="200" height="100"/', 'width="400" height="200"/')],
            ["shape 1: xtl needs a number", "for 400 x 200 pixels"],
        ),
        (
            "voc",
            [("<xmax>60", "<xmax>9"), ("b.jpg</filename>", "b.jpg")],
            ["object 1: the box", "b.xml: mismatched tag"],
        ),
        (
            "yolo",
            [("0.2 0.35", "40 35"), ("1 0.75", "5 0.75")],
            ["line 1: a box must be given in shares", "no class 5"],
        ),
    ],
)
def test_every_fault_is_reported_at_once(cli, format, changes, faults):
    files = SOURCES[format]
    for old, new in changes:
        files = {name: text and text.replace(old, new) for name, text in files.items()}
    said = cli("import", format, lay_out(files), "-o", "data", status=1).stderr
    assert [fault for fault in faults if fault not in said] == []
    assert not Path("data").exists()


def test_the_source_and_earlier_data_stay(cli):
    source = lay_out(SOURCES["coco"])
    assert "lies inside" in cli("import", "coco", source, "-o", source / "data", status=1).stderr
    assert "already holds" in cli("import", "coco", source, "-o", ".", status=1).stderr
    assert "no labelled face in the voc format" in cli("import", "voc", source, "-o", "data", status=1).stderr


def test_the_split_follows_the_seed_and_enrols_everyone(cli):
    source = lay_out(coco([["Ann", "unknown"], ["Bob"], ["Ann"], ["Bob"]] * 5 + [["Cy"]]))
    for name, seed in (("one", 1), ("same", 1), ("other", 2)):
        cli("import", "coco", source, "-o", name, "--seed", seed)
    one, same, other = map(baseline.Protocol, ("one", "same", "other"))
    assert one.validation.files == same.validation.files != other.validation.files
    assert (len(one.training), len(one.validation)) == (15, 6)
    assert one.names == {1: "Ann", 2: "Bob", 3: "Cy"}
    assert set(one.training.labels.subjects) == {-1, 1, 2, 3}


def test_an_attribute_says_whose_a_face_is(cli):
    box = '<box label="face" xtl="1" ytl="1" xbr="9" ybr="9"><attribute name="Identity">{}</attribute></box>'
    people = ("Train", "Zoë"), ("Train", ""), ("Validation", "Zoë"), ("Validation", "Bob")
    images = (
        f'<image name="{at}.jpg" subset="{part}">{box.format(who)}</image>' for at, (part, who) in enumerate(people)
    )
    source = lay_out(
        {"labels.xml": f"<annotations>{''.join(images)}</annotations>"} | {f"{at}.jpg": None for at in range(4)}
    )
    assert "so they are unknown: Bob" in cli("import", "cvat", source / "labels.xml", "-o", "data").stderr
    data = baseline.Protocol("data")
    assert (data.names, data.validation.labels.subjects.tolist()) == ({1: "Zoë"}, [1, -1])


@pytest.mark.parametrize("turned", [5, 6, 7, 8])
def test_boxes_that_were_drawn_on_a_picture_on_its_side_are_turned_with_it(cli, turned):
    source, pixels, exif = lay_out(coco([["face"]])), np.zeros((100, 200), np.uint8), Image.Exif()
    pixels[10:60, 20:60], exif[274] = 255, turned
    Image.fromarray(pixels).save(source / "0.jpg", exif=exif, quality=100)
    cli("import", "coco", source, "-o", "data", "--validation", 1)
    images = baseline.Protocol("data").validation
    rows, columns = np.nonzero(baseline.read_image(images.paths[0])[..., 0] > 128)
    assert images.labels.boxes.tolist() == [[columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]]


def written_as(format, images):
    """The label files of one set, whose pictures are in images/SET."""
    sizes = [Image.open(path).size for path in images.paths]
    boxes = [labels.boxes.tolist() for labels in images.labels.per_image(len(images))]
    pictures, part = list(zip(images.files, sizes, boxes, strict=True)), images.name
    if format == "coco":
        listed = [{"id": name, "file_name": name, "width": w, "height": h} for name, (w, h), _ in pictures]
        faces = [{"image_id": name, "bbox": box} for name, _, boxes in pictures for box in boxes]
        yield f"{part}.json", json.dumps({"images": listed, "annotations": faces})
    for name, (width, height), boxes in pictures:
        stem = Path(name).stem
        if format == "wider":
            rows = "".join("{} {} {} {} 0 0 0 0 0 0\n".format(*box) for box in boxes)
            yield f"{part}/{stem}.txt", f"{name}\n{len(boxes)}\n{rows}"
        if format == "cvat":
            shapes = "".join(f'<box xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}"/>' for x, y, w, h in boxes)
            yield f"{part}/{stem}.xml", f'<annotations><image name="{name}">{shapes}</image></annotations>'
        if format == "voc":
            form = "<object><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
            objects = "".join(form.format(x + 1, y + 1, x + w, y + h) for x, y, w, h in boxes)
            yield f"{part}/{stem}.xml", f"<annotation>{objects}</annotation>"
        if format == "yolo":
            shares = [((x + w / 2) / width, (y + h / 2) / height, w / width, h / height) for x, y, w, h in boxes]
            yield f"labels/{part}/{stem}.txt", "".join("0 {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*box) for box in shares)


@pytest.mark.parametrize("format", SOURCES)
def test_real_labels_give_the_same_curve_in_every_format(cli, reference, format):
    original = baseline.Protocol(reference / "data/wider")
    Path("source/images").mkdir(parents=True)
    for images in (original.training, original.validation):
        Path("source/images", images.name).symlink_to(images.directory)
        lay_out(dict(written_as(format, images)))
    cli("import", format, "source", "-o", "data")
    found = reference / "data/reference-scores/wider-detection.txt"
    ours, theirs = (baseline.evaluate("detection", data, found)[0].as_json() for data in ("data", original))
    assert ours == theirs
    assert sorted(baseline.Protocol("data").training.labels.boxes.tolist()) == sorted(
        original.training.labels.boxes.tolist()
    )


def test_a_region_to_ignore_is_no_background_in_training(data, monkeypatch):
    """Each image is ignored as a whole, but for one that has no face."""
    images, table, mined = baseline.Protocol(data).training, data / "protocol/training.csv", []
    header, *rows = table.read_text().splitlines()
    regions = [f"{9000 + at},{name},-1,-9999,-9999,30000,30000,1" for at, name in enumerate(images.files)]
    empty = [f",empty{at}.jpg" for at in range(4)]
    lay_out(dict.fromkeys(row[1:] for row in empty), images.directory)
    table.write_text("\n".join([f"{header},IGNORE", *rows, *regions, *empty]))

    def spy(cascade, cache, numbers, *others):
        windows = mine(cascade, cache, numbers, *others)
        background = windows["pnet"].image[windows["pnet"].kind == NO_FACE]
        mined.extend(cache.images.files[numbers[at]] for at in set(background))
        return windows

    monkeypatch.setattr("baseline.training.mtcnn.trainer.mine", spy)
    baseline.finetune(data, "model", baseline.Pipeline(min_face=0.2), rounds=1, steps=1)
    assert mined
    assert all(name.startswith("empty") for name in mined)
