"""Images as cameras, phones and editors save them."""

import io
import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import baseline
from baseline.core.boxes import iou
from baseline.samples import portraits


def encoded(picture, kind="JPEG", **options):
    stream = io.BytesIO()
    Image.fromarray(picture).save(stream, kind, **options)
    return stream.getvalue()


@pytest.mark.parametrize("batch", [1, 16])
def test_odd_images(cli, reference, batch):
    folder = reference / "data/odd-images"
    result = cli("detect", "-d", folder, "-w", "found.txt", "--batch-size", batch, status=1)
    assert all(path.name in result.stderr for path in (folder / "broken").iterdir())
    found, expected = baseline.read_scores("found.txt"), json.loads((folder / "expected.json").read_text())
    assert found.files == sorted(f"same-face/{path.name}" for path in (folder / "same-face").iterdir())
    best = np.array([rows.boxes[rows.scores.argmax()] for rows in found.rows.per_image(len(found.files))])
    assert iou(best, np.array(expected["box_xywh"])).min() >= expected["min_iou"]
    cli("detect", "-d", folder / "no-face")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Path("a").write_bytes(encoded(portraits()[0, 0], kind, exif=exif))
    picture = baseline.read_image("a")
    assert picture.shape == ((92, 112, 3) if orientation > 4 else (112, 92, 3))
    np.testing.assert_array_equal(picture, ImageOps.exif_transpose(Image.open(io.BytesIO(Path("a").read_bytes()))))


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled(kind):
    grey = portraits()[0, 0, ..., 0]
    Path("a").write_bytes(encoded(grey.astype(np.uint16) * 257, kind))
    np.testing.assert_array_equal(baseline.read_image("a")[..., 1], grey)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[: len(data) // 2] + b"\xff\xd9",
        lambda data: data[: len(data) // 2] + bytes(len(data)),
        lambda data: data[:100],
    ],
)
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"kind": "PNG"}], ids=str)
def test_a_damaged_picture_is_never_padded(damage, options):
    Path("a.jpg").write_bytes(damage(encoded(np.tile(portraits()[0, 0], (4, 4, 1)), **options)))
    with pytest.raises(baseline.BaselineError, match=r"a\.jpg: (damaged|not an image)"):
        baseline.read_image("a.jpg")


@pytest.mark.parametrize("seed", range(10))
def test_a_lost_disk_block_is_damage(seed):
    data = bytearray(encoded(np.tile(portraits()[seed, 0], (8, 8, 1)), quality=95))
    data[40_960:45_056] = bytes(4096)
    Path("a.jpg").write_bytes(data)
    with pytest.raises(baseline.BaselineError, match="damaged"):
        baseline.read_image("a.jpg")


def test_flat_areas_and_unreadable_exif_are_not_damage():
    picture = np.pad(portraits()[0, 0], ((2000, 2000), (900, 900), (0, 0)))
    Path("a.jpg").write_bytes(encoded(picture, optimize=True, dpi=(72, 72), exif=b"Exif\0\0junk"))
    assert bytes(2048) in Path("a.jpg").read_bytes()
    assert np.abs(baseline.read_image("a.jpg") - picture.astype(int)).mean() < 0.1


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = bytearray(encoded(portraits()[0, 0], "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("a.png").write_bytes(data)
    with pytest.raises(baseline.BaselineError, match="limit of 160,000,000 pixels"):
        baseline.read_image("a.png")


def test_a_plain_folder_as_people_keep_it(cli):
    face = encoded(np.pad(portraits()[0, 0], ((40, 40), (40, 40), (0, 0))))
    names = ['#1 "é", 顔.JPG', "day 2/a.jpeg"]
    for name in [*names, "._a.jpg", ".thumbnails/a.jpg", "__MACOSX/a.jpg", "Thumbs.db", "notes.txt"]:
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Path("photos", name).write_bytes(face if name in names else b"junk")
    Path("photos/day 2/loop").symlink_to("..")
    cli("detect", "-d", "photos", "--display", "--results", "photos/results")
    cli("detect", "-d", "photos", "-w", "found.txt")
    assert baseline.read_scores("found.txt").files == names


def test_an_image_that_the_detector_refuses_spares_its_batch(cli):
    Path("photos").mkdir()
    Path("photos/face.jpg").write_bytes(encoded(np.pad(portraits()[0, 0], ((40, 40), (40, 40), (0, 0)))))
    Path("photos/strip.png").write_bytes(encoded(np.zeros((16, 30_000), np.uint8), "PNG"))
    assert "strip.png: the pyramid" in cli("detect", "-d", "photos", "-w", "a.txt", "--batch-size", 2, status=1).stderr
    assert baseline.read_scores("a.txt").files == ["face.jpg"]
