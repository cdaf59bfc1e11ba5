"""Pictures from cameras that put 10, 12 or 14 bits into a 16-bit file."""

import io
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

import baseline
from baseline.core.opencv import cv2
from baseline.samples import portraits


@pytest.mark.parametrize("depth", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("suffix", ["png", "tif", "pnm"])
@pytest.mark.parametrize("colour", [False, True])
def test_the_depth_that_the_camera_used_is_scaled(depth, suffix, colour):
    rgb = portraits()[0, 0] if colour else portraits()[0, 0][..., [0, 0, 0]]
    cv2.imwrite(f"a.{suffix}", (rgb[..., ::-1] if colour else rgb[..., 0]).astype(np.uint16) << (depth - 8))
    assert np.abs(baseline.read_image(f"a.{suffix}").astype(int) - rgb).max() <= (suffix == "pnm")


def test_a_dark_picture_of_8_bits_stays_dark():
    dark = portraits()[0, 0] // 8
    Image.fromarray(dark).save("a.png")
    np.testing.assert_array_equal(baseline.read_image("a.png"), dark)


def test_deep_colour_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (1, 1)).save(stream := io.BytesIO(), "PNG", exif=exif)
    tagged, rgb = stream.getvalue(), portraits()[0, 0]
    chunk = tagged[tagged.index(b"eXIf") - 4 : tagged.index(b"IDAT") - 4]
    deep = cv2.imencode(".png", rgb[..., ::-1].astype(np.uint16) << 2)[1].tobytes()
    Path("a.png").write_bytes(deep[:33] + chunk + deep[33:])
    np.testing.assert_array_equal(baseline.read_image("a.png"), np.rot90(rgb, -1))


def test_the_face_in_a_ten_bit_file_is_found(cli, reference):
    Path("photos").mkdir()
    Path("photos/ten-bit.tif").write_bytes((reference / "data/tiny/ten-bit.tif").read_bytes())
    cli("detect", "-d", "photos", "-w", "found.txt")
    assert baseline.read_scores("found.txt").rows.scores.max() > 0.9


def test_what_the_first_release_stored_of_such_a_picture_is_not_reused(cli):
    Path("in").mkdir()
    cv2.imwrite("in/deep.tif", portraits()[0, 0, ..., 0].astype(np.uint16) << 2)
    cv2.imwrite("in/plain.jpg", portraits()[0, 0])
    cli("detect", "-d", "in", "--min-face", 60)
    for shard in Path("work").glob("detections/*/*.h5"):
        with h5py.File(shard, "r+") as file:
            file.attrs["format"] = 1
    for reused in (1, 2):
        assert f"detections of {reused} reused" in cli("detect", "-d", "in", "--min-face", 60).stderr
