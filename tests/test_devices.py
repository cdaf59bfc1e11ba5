"""The decoder's routing on any device, the benchmark, and parity on a GPU where there is one."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from baseline.benchmark.parity import COSINE, breaches
from baseline.core.devices import choose_device
from baseline.imaging import decoder
from baseline.imaging.reader import decode_rgbx
from baseline.samples import compose, portraits

pytest.importorskip("torchcodec")


@pytest.fixture(scope="module")
def scene():
    return Image.fromarray(compose(list(portraits()[:2, 0]), (2000, 1100), (3, 4), np.random.default_rng(0))[0])


def saved(picture, kind="JPEG", **options):
    picture.save(stream := io.BytesIO(), kind, quality=95, **options)
    return stream.getvalue()


def whole_files(scene):
    preview = scene.resize((200, 110))
    thumbnail = Image.Exif().tobytes() + saved(preview)
    return [
        saved(scene),
        saved(scene, restart_marker_rows=1),
        saved(scene) + bytes(300),
        saved(scene, "MPO", save_all=True, append_images=[preview], exif=thumbnail),
    ]


@pytest.fixture
def sent(monkeypatch):
    """The positions of the files that reach TorchCodec. Without a GPU, it decodes on the CPU through the same call."""
    nvjpeg, positions = decoder._nvjpeg, []
    monkeypatch.setattr(decoder, "_nvjpeg", lambda files, device: positions.extend(files) or nvjpeg(files, device))
    return positions


def test_only_plain_jpegs_go_to_torchcodec(scene, sent):
    turned = Image.Exif()
    turned[0x0112] = 6
    others = [
        saved(scene, exif=turned),
        saved(scene, progressive=True),
        saved(scene.convert("CMYK")),
        saved(scene, "PNG"),
    ]
    files = [*others, *whole_files(scene)]
    opened = decoder.each_file(lambda data: decoder.open_file(data, "nvjpeg"), [b"", *files], choose_device())
    frames, errors = decoder.decode(list(opened), choose_device())
    assert sent == [5, 6, 7, 8] and list(errors) == [0]
    for number, data in enumerate(files):
        assert np.abs(frames.image(number).cpu().numpy().astype(int) - decode_rgbx(data)[..., :3]).mean() < 1.5


def test_a_file_that_torchcodec_refuses_spares_the_rest(finished_demo):
    good = (finished_demo / "data/test/crowd.jpg").read_bytes()
    assert list(decoder._nvjpeg({0: good, 1: b"\xff\xd8 no picture", 2: good}, choose_device())) == [0, 2]


def test_decoding_into_given_memory(finished_demo):
    data, memory = (finished_demo / "data/test/crowd.jpg").read_bytes(), np.empty(960 * 540 * 4, np.uint8)
    pixels = decode_rgbx(data, lambda size: memory[:size])
    assert np.shares_memory(pixels, memory) and (pixels == decode_rgbx(data)).all()


def test_the_benchmark_runs_us_beside_the_peer(cli):
    sizes = "--frames", 2, "--peer-processes", 1, "--probes", 200, "--rows", 200
    cli("benchmark", "detect", "operations", "parity", "network", "score", "evaluate", *sizes, "--json", "figures.json")
    results = json.loads(Path("figures.json").read_text())["results"]
    detect = results["detect"]
    assert detect["ratio to the peer's best"] == detect["images/s"] / detect["peer in 1 processes, images/s"]
    assert detect["faces per image"] >= 1 and results["parity"][COSINE] >= 0.999
    assert (
        results["operations"]["detector, operations per batch of 2"]
        > results["operations"]["detector, waits per batch"]
        > 9
    )
    assert breaches(results["parity"] | {COSINE: 0.99}) == [COSINE]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_fast_paths_on_18_mp_frames(cli, large_frames, seeded_weights):
    cli("benchmark", "parity", "-d", large_frames, "--weights", seeded_weights / "senet50_ft_weight.pkl")
