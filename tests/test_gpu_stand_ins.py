"""What torch and TorchCodec do on a GPU, played by stand-ins on any machine."""

import io
import shutil
import threading
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from baseline.core.cuda import use_full_precision
from baseline.core.devices import choose_device, halving
from baseline.core.errors import BaselineError
from baseline.imaging import decoder, verdicts
from baseline.imaging.reader import decode_rgbx
from baseline.samples import portraits

CPU = torch.device("cpu")
PYPI_BUILD = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


@pytest.fixture
def jpeg():
    Image.fromarray(portraits()[0, 0]).save(stream := io.BytesIO(), "JPEG")
    return stream.getvalue()


@pytest.fixture
def card(monkeypatch):
    def install(capability, builds=PYPI_BUILD):
        answers = {"is_available": True, "device_count": 1, "current_device": 0, "get_device_name": "a card"}
        for name, answer in (answers | {"get_device_capability": capability, "get_arch_list": builds}).items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)

    return install


@pytest.mark.parametrize("name", [None, "cuda", 0])
@pytest.mark.parametrize(("capability", "remedy"), [((7, 0), "cu126"), ((6, 1), "cu126"), ((13, 0), "latest")])
def test_a_card_without_kernels_is_told_which_torch_to_install(card, name, capability, remedy):
    card(capability)
    with pytest.raises(BaselineError, match=f"no kernels for GPU 0.*--device cpu.*{remedy}"):
        choose_device(name)
    assert choose_device("cpu") == CPU


@pytest.mark.parametrize(
    ("capability", "builds"),
    [((7, 5), PYPI_BUILD), ((8, 9), PYPI_BUILD), ((6, 1), ["sm_60"]), ((13, 0), ["compute_90"]), ((9, 4), ["gfx942"])],
)
def test_a_card_with_kernels_is_used(card, capability, builds):
    card(capability, builds)
    assert choose_device() == torch.device("cuda", 0)


@pytest.mark.parametrize(
    "switch",
    [
        "torch.backends.fp32_precision = 'tf32'",
        "torch.backends.cudnn.fp32_precision = 'tf32'",
        "torch.backends.cudnn.conv.fp32_precision = torch.backends.cuda.matmul.fp32_precision = 'tf32'",
        "torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True",
        "torch.set_float32_matmul_precision('medium')",
    ],
)
def test_float32_stays_float32_whatever_the_users_code_has_set(card, request, switch):
    def precisions(batch):
        backends = torch.backends
        with backends.cudnn.flags(True, deterministic=True, allow_tf32=False):  # as in fine-tuning
            kernels = backends.cudnn.conv, backends.cuda.matmul, backends.mkldnn.conv, backends.mkldnn.matmul
            return [kind.fp32_precision for kind in kernels]

    request.addfinalizer(use_full_precision)
    card((9, 0))
    exec(switch)
    choose_device()
    assert set(precisions([])) == {"ieee"}
    exec(switch)  # as a plug-in may, which is loaded later
    assert set(halving(precisions, [1])) == {"ieee"}


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory. Tried to allocate 52.00 MiB",
        'torch_call_dispatcher( "aten::empty", "memory_format", stack.data(), 0) API call failed at ops.h, line 1',
        "Failed to decode batch: 5",
        "Failed to decode JPEG (nvjpegDecodeJpegHost): 5",
    ],
)
def test_a_batch_is_halved_when_torchcodec_runs_out_of_memory(monkeypatch, caplog, jpeg, message):
    def two_at_most(files, device):
        if len(files) > 2:
            raise RuntimeError(message)
        return [torch.zeros(3, 112, 92, dtype=torch.uint8) for _ in files]

    monkeypatch.setattr(pytest.importorskip("torchcodec.decoders"), "decode_jpeg", two_at_most)
    monkeypatch.setattr(verdicts, "NVJPEG_FROM", 0)
    files = [decoder.open_file(jpeg, "nvjpeg")] * 4
    assert halving(lambda batch: [len(decoder.decode(batch, CPU)[0])], files) == [2, 2]
    assert not caplog.text


@pytest.mark.parametrize(
    "message", ["CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED", "DefaultCPUAllocator: can't allocate memory"]
)
def test_other_allocators_halve_a_batch_too_and_other_errors_do_not(message):
    def work(batch):
        if len(batch) > 1:
            raise RuntimeError(batch[0])
        return batch

    assert halving(work, [message] * 2) == [message] * 2
    with pytest.raises(RuntimeError, match="Failed to decode batch: 3"):
        halving(work, ["Failed to decode batch: 3"] * 2)


def test_an_image_is_read_without_pinned_memory_where_there_is_none(monkeypatch, jpeg):
    def refuse(*_, **__):
        raise RuntimeError("CUDA error: out of memory")

    monkeypatch.setattr(torch.cuda, "device", lambda _: nullcontext())
    monkeypatch.setattr(torch, "empty", refuse)
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, _: tensor)
    np.testing.assert_array_equal(decoder._libjpeg(jpeg, torch.device("cuda", 0)), decode_rgbx(jpeg))


def test_reading_ahead_gives_the_same_rows_and_names_the_same_damaged_file(cli, monkeypatch, finished_demo):
    photos = Path(shutil.copytree(finished_demo / "data/validation", "photos"))
    damaged = sorted(photos.iterdir())[1]
    damaged.write_bytes(b"no picture")
    each_file, threads = decoder.each_file, set()

    def as_for_a_gpu(work, items, _, *pool):
        def watched(item):
            threads.add(threading.current_thread().name.partition("_")[0])
            return work(item)

        return each_file(watched, items, torch.device("cuda"), *pool)

    def rows(name):
        result = cli("detect", "-d", photos, "--work", name, "-w", f"{name}.txt", status=1)
        assert damaged.name in result.output
        return Path(f"{name}.txt").read_text()

    in_turn = rows("in-turn")
    monkeypatch.setattr("baseline.stages.shards.each_file", as_for_a_gpu)
    monkeypatch.setattr(decoder, "each_file", as_for_a_gpu)
    assert rows("ahead") == in_turn
    assert threads == {"read", "decode"}
