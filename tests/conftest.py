"""Fixtures for all tests. Those that need the reference data skip unless BASELINE_REFERENCE names its folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from baseline.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Every test works in an empty folder, with an empty cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("baseline.store.lists.user_data_path", lambda name: tmp_path / "user-data")
    monkeypatch.setattr("baseline.models.weights.cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr("baseline.imaging.verdicts.cache_folder", lambda: tmp_path / "verdicts")


@pytest.fixture(scope="session")
def cli():
    """Runs a command, and checks its exit status and that it ended without a traceback."""

    def invoke(*args, status=0, command=main):
        result = CliRunner().invoke(command, [str(arg) for arg in args], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture(scope="session")
def reference():
    if not os.environ.get("BASELINE_REFERENCE"):
        pytest.skip("BASELINE_REFERENCE is not set")
    return Path(os.environ["BASELINE_REFERENCE"])


@pytest.fixture(scope="session")
def seeded_weights(reference, tmp_path_factory):
    """A folder with untrained SE-VGG2 weights in two published formats."""
    folder = tmp_path_factory.mktemp("seeded")
    subprocess.run([sys.executable, reference / "data/se-vgg2/make_seeded.py", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def large_frames(reference, tmp_path_factory):
    """24 frames of 18 MP in each of training and validation."""
    folder = tmp_path_factory.mktemp("frames")
    subprocess.run([sys.executable, reference / "tools/make_frames.py", reference / "data/people", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def finished_demo(cli, tmp_path_factory):
    """The demo's folder, with data/, work/ and results/. Do not change it."""
    folder = tmp_path_factory.mktemp("demo")
    cli("demo", "-o", folder)
    return folder


@pytest.fixture
def data(finished_demo, tmp_path):
    """A copy of the demo's data set, whose detections and lbphs features are already in ./work."""
    shutil.copytree(finished_demo / "work", tmp_path / "work", ignore=shutil.ignore_patterns("outputs"))
    return Path(shutil.copytree(finished_demo / "data", tmp_path / "data"))
