"""Checkpoints in the format from before PyTorch 1.6 are read without torch's loader, and run no code."""

import os
from pathlib import Path

import pytest
import torch

from baseline.core.errors import BaselineError
from baseline.detection.stock import facenet_cascade
from baseline.models.checkpoints import read_checkpoint


def saved(content):
    torch.save(content, "old.pt", _use_new_zipfile_serialization=False)
    return Path("old.pt")


@pytest.fixture(autouse=True)
def without_torchs_loader(monkeypatch):
    monkeypatch.delattr(torch, "load")


def test_tensors_come_back_as_they_were():
    base = torch.arange(24.0).view(4, 6)
    tensors = [base, base[1:, ::2].T, base.half(), base.bfloat16(), base > 3, torch.tensor(7), torch.zeros(0, 3)]
    layer = torch.nn.BatchNorm1d(3)
    content = {"epoch": 3, "tensors": tensors, "state_dict": layer.state_dict(), "parameter": layer.weight}
    torch.testing.assert_close(read_checkpoint(saved(content)), content, rtol=0, atol=0)


def test_the_stock_detector_loads():
    assert facenet_cascade(min_face_size=33).onet.dense5.weight.std() > 0


def test_code_is_refused():
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    for content in ({"weight": MakesAFolder()}, torch.nn.Linear(2, 2)):
        with pytest.raises(BaselineError, match="holds Python objects"):
            read_checkpoint(saved(content))
    assert not Path("made").exists()


@pytest.mark.parametrize("length", [40, 200, -1])
def test_a_cut_off_file_is_refused(length):
    path = saved({"weight": torch.ones(100)})
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(BaselineError, match="cut off"):
        read_checkpoint(path)
