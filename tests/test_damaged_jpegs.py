"""A damaged JPEG has one outcome on every device. A decoder that paints over anything stands in for nvJPEG."""

import io
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from baseline.core.errors import ImageError
from baseline.imaging import damage, decoder, verdicts
from baseline.imaging.reader import decode_rgbx, open_header
from baseline.samples import compose, portraits

CPU = torch.device("cpu")


def saved(seed=0, **options):
    scene = compose(list(portraits()[seed : seed + 2, 0]), (480, 272), (1, 1), np.random.default_rng(seed))[0]
    noisy = (scene + np.random.default_rng(seed).normal(0, 6, scene.shape)).clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(stream := io.BytesIO(), "JPEG", quality=95, **options)
    return stream.getvalue()


def put(block, at=20_480):
    return lambda data: data[:at] + block + data[at + len(block) :]


def with_zeroed_scan_parameters(data):
    end = data.index(b"\xff\xda") + 14
    return data[: end - 3] + bytes(3) + data[end:]


DAMAGE = {
    "cut off": lambda data: data[:30_000],
    "missing data": lambda data: data[:20_000] + data[30_000:],
    "blank": put(bytes(4096)),
    "erased flash": put(b"\xff" * 4096),
    "random": put(np.random.default_rng(0).bytes(4096)),
    "text": put(b"Dear diary, nothing happened today. " * 228),
}
QUIRKS = {
    "none": lambda data: data,
    "bytes between segments": lambda data: data.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    "unknown JFIF version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\7", 1),
    "zeroed scan parameters": with_zeroed_scan_parameters,
}


@pytest.fixture
def painted(monkeypatch):
    """The files that reach the stand-in, which complains of nothing."""
    files = []

    def lenient(given, device):
        files.extend(given.values())
        return {at: torch.zeros(*open_header(data).size[::-1], 3, dtype=torch.uint8) for at, data in given.items()}

    monkeypatch.setattr(decoder, "_nvjpeg", lenient)
    monkeypatch.setattr(verdicts, "NVJPEG_FROM", 0)
    return files


@pytest.fixture
def verified(monkeypatch):
    files = []
    monkeypatch.setattr(verdicts, "is_flawless", lambda data: files.append(data) or damage.is_flawless(data))
    return files


def errors(files, name):
    opened = list(decoder.each_file(lambda data: decoder.open_file(data, name), files, CPU))
    return {at: str(error) for at, error in decoder.decode(opened, CPU)[1].items()}


@pytest.mark.parametrize("quirk", QUIRKS.values(), ids=QUIRKS)
@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}], ids=str)
def test_both_decoders_refuse_the_same_files(painted, quirk, options):
    whole = quirk(saved(**options))
    files = [whole, *(spoil(whole) for spoil in DAMAGE.values())]
    for _ in range(2):
        assert errors(files, "nvjpeg") == errors(files, "libjpeg")
    assert list(errors(files, "libjpeg")) == list(range(1, len(files)))
    assert painted == [whole, whole]


@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}, {"subsampling": 0}], ids=str)
def test_the_quick_verification_passes_nothing_that_a_full_decode_refuses(painted, options):
    rng, whole, other = np.random.default_rng(0), saved(**options), saved(1, **options)
    files = []
    for _ in range(40):
        at, size = rng.integers(700, len(whole)), 2 ** rng.integers(13)
        files += [put(other[at : at + size], at)(whole), put(rng.bytes(size), at)(whole)]
        files += [whole[:at] + whole[at + size :]]
    refused = errors(files, "libjpeg")
    assert errors(files, "nvjpeg") == refused and 0 < len(refused) < len(files)


def test_a_file_is_verified_once_whatever_its_name(painted, verified):
    first, second = saved(0), saved(1)
    errors([first], "nvjpeg")
    verdicts._intact.cache_clear()  # as in a new process
    assert list(errors([first, second, DAMAGE["text"](first)], "nvjpeg")) == [2]
    assert verified == [first, second, DAMAGE["text"](first)]


def test_check_spares_a_later_run_the_verification(cli, painted, verified, monkeypatch):
    monkeypatch.setattr("baseline.stages.engine.choose_decoder", lambda device, exact: "nvjpeg")
    whole, damaged = saved(), DAMAGE["text"](saved(1))
    for folder in ("photos", "copy"):
        Path(folder).mkdir()
        Path(folder, "whole.jpg").write_bytes(whole)
        Path(folder, "damaged.jpg").write_bytes(damaged)
    assert "damaged.jpg: damaged" in cli("check", "-d", "photos", status=1).output
    assert "damaged.jpg: damaged" in cli("detect", "-d", "copy", "-w", "found.txt", status=1).output
    assert verified == [damaged] and painted == [whole]


def test_a_cache_that_cannot_be_written_only_costs_time(painted, monkeypatch):
    Path("file").touch()
    monkeypatch.setattr(verdicts, "cache_folder", lambda: Path("file/cache").absolute())
    assert list(errors([saved(), DAMAGE["text"](saved())], "nvjpeg")) == [1]


@pytest.mark.parametrize("quirk", QUIRKS.values(), ids=QUIRKS)
def test_a_quirk_of_the_header_changes_no_pixel(quirk):
    np.testing.assert_array_equal(decode_rgbx(quirk(saved()))[..., :3], decode_rgbx(saved())[..., :3])
    with pytest.raises(ImageError, match="damaged"):
        decode_rgbx(DAMAGE["missing data"](quirk(saved(progressive=quirk is not with_zeroed_scan_parameters))))
