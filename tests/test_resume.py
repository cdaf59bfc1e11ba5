"""Real runs that are killed, interrupted, starved of disk or run twice at once."""

import multiprocessing
import os
import resource
import signal
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

from baseline.cli import main

# Children are forked from a process that has done the imports, so that a kill lands in the work and not in start-up.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["baseline.cli", "baseline.api.stages", "sklearn.discriminant_analysis", "test_resume"])
OUTPUTS = ("validation-scores.txt", "validation-detections.txt")


def command(folder, data, file_size_limit=None):
    os.chdir(folder)
    os.dup2(os.open(f"log-{os.getpid()}", os.O_WRONLY | os.O_CREAT), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if file_size_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_limit, file_size_limit))
    main(["run", "-d", str(data), "--extractor", "lbphs", "--min-face", "0.15", "--device", "cpu"])


def start(folder, *args):
    folder.mkdir(exist_ok=True)
    process = CONTEXT.Process(target=command, args=(folder, *args))
    process.start()
    return process


def finish(process):
    process.join()
    return process.exitcode


def outputs(folder):
    return {path.name: path.read_bytes() for path in folder.glob("results/*/*") if path.name in OUTPUTS}


def shards(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("work/*/*/*.h5")}


def files(folder):
    return sum(len(names) for top in ("work", "results") for _, _, names in os.walk(folder / top))


@pytest.fixture(scope="module")
def undisturbed(finished_demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    assert finish(start(folder, finished_demo / "data")) == 0
    assert len(outputs(folder)) == 2
    return folder


def assert_resumes(folder, data, undisturbed):
    kept = shards(folder)
    for path in folder.glob("work/**/*.h5"):
        h5py.File(path).close()
    assert outputs(folder).items() <= outputs(undisturbed).items()
    assert finish(start(folder, data)) == 0
    assert outputs(folder) == outputs(undisturbed)
    assert kept.items() <= shards(folder).items()


@pytest.mark.parametrize("seed", range(22))
def test_a_stopped_run_resumes(finished_demo, undisturbed, tmp_path, seed):
    """Twenty times kill -9, twice Ctrl-C: when a seeded number of files exists, and a seeded moment later."""
    rng, data = np.random.default_rng(seed), finished_demo / "data"
    process, point = start(tmp_path, data), rng.integers(1, files(undisturbed) - 6)
    while files(tmp_path) < point and process.is_alive():
        time.sleep(0.001)
    time.sleep(rng.uniform(0, 0.005))
    os.kill(process.pid, signal.SIGKILL if seed < 20 else signal.SIGINT)
    assert finish(process) != 0
    assert "Traceback" not in next(tmp_path.glob("log-*")).read_text()
    assert_resumes(tmp_path, data, undisturbed)


@pytest.mark.parametrize("limit", [4_000, 20_000, 70_000])
def test_a_full_disk_loses_nothing(finished_demo, undisturbed, tmp_path, limit):
    assert finish(start(tmp_path, finished_demo / "data", limit)) == 1
    log = next(tmp_path.glob("log-*")).read_text()
    assert "Error: cannot write" in log and "Traceback" not in log
    assert not list(Path().rglob("*.partial"))
    assert_resumes(tmp_path, finished_demo / "data", undisturbed)


def test_two_runs_share_a_work_folder(finished_demo, undisturbed, tmp_path):
    both = [start(tmp_path, finished_demo / "data") for _ in range(2)]
    assert [finish(process) for process in both] == [0, 0]
    assert outputs(tmp_path) == outputs(undisturbed)
