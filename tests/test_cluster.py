"""Real schedulers and worker processes, all started here on 127.0.0.1."""

import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from PIL import Image

import baseline
from baseline import Pipeline
from baseline.cli.scripts_2018 import baseline_detector

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
LBPHS = ("--extractor", "lbphs")

# MTCNN, which notes where it is loaded, and ends its own worker once in mid-run and always on one picture.
WATCHED = """
import contextlib, dataclasses, json, multiprocessing, os, pathlib, signal
import psutil, torch
from baseline import Builder
from baseline.detection.catalog import mtcnn

def build(request):
    stock = mtcnn.build(request)
    if not multiprocessing.parent_process():
        return stock
    family = [psutil.Process(), psutil.Process().parent()]
    hosts = [link.laddr.ip for one in family for link in one.net_connections() if link.status == "LISTEN"]
    with open("loads", "a") as stream:
        print(json.dumps({"pid": os.getpid(), "hosts": hosts, "threads": torch.get_num_threads()}), file=stream)

    def batched(frames):
        if frames.image(0).shape[0] == 123:
            os.kill(os.getpid(), signal.SIGKILL)
        if len(list(pathlib.Path("fresh").glob("features/*/*.h5"))) >= 5:
            with contextlib.suppress(FileNotFoundError):
                os.remove("fuse")
                os.kill(os.getpid(), signal.SIGKILL)
        return stock.batched(frames)

    return dataclasses.replace(stock, batched=batched)

detector = Builder(build)
"""
# Stands in for SLURM: runs the job here, and keeps its script and the modes of its key.
SBATCH = """#!/bin/sh
cp "$1" job.sh
stat -c %a */.tls-* */.tls-*/* > modes
(cd / && exec setsid bash "$OLDPWD/job.sh") > job.log 2>&1 &
echo $! | tee -a submitted
"""
QUEUE = """
base = "slurm"
[cluster]
jobs = 1
cores = 1
device = "cpu"
wait_minutes = 5
[cluster.options]
scheduler_options = {host = "127.0.0.1"}
worker_extra_args = ["--host", "127.0.0.1"]
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Someone else's cluster, whose workers were started in another folder."""
    before = dict(os.environ)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        for name in set(os.environ) - set(before):
            del os.environ[name]
        client.run(os.chdir, tmp_path_factory.mktemp("elsewhere"))
        yield client


@pytest.fixture
def decoders(client):
    """Gives workers another decoder's name, as a GPU would."""

    def rename(name):
        import baseline.stages.engine

        baseline.stages.engine.choose_decoder = lambda device, exact: name

    yield lambda count: client.run(rename, "other", workers=list(client.nthreads())[:count])
    client.run(rename, "libjpeg")


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    def install(sbatch):
        for name, script in (("sbatch", sbatch), ("scancel", '#!/bin/sh\necho "$1" >> cancelled\nkill "$1"\n')):
            Path(name).write_text(script)
            Path(name).chmod(0o700)

    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    Path("queue.toml").write_text(QUEUE)
    return install


def score_files(folder):
    """Their rows, without the mark of a file that lacks an image."""
    paths = Path(folder).glob("results/*/validation-*.txt")
    files = {path.name: re.sub(rb"# PARTIAL.*\n", b"", path.read_bytes()) for path in paths}
    assert len(files) == 2
    return files


def workers_left():
    lines = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            lines += child.cmdline()
    return sum("spawn_main" in line for line in lines)


def test_lost_workers_and_a_fatal_image_leave_the_serial_result(cli, data, finished_demo, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    Path("watched.py").write_text(WATCHED)
    Path("fuse").touch()
    Image.new("RGB", (200, 123)).save(data / "validation/fatal.jpg")
    with open(data / "protocol/validation.csv", "a") as stream:
        stream.write("999,fatal.jpg,-1,10,10,50,50\n")
    before, threads = workers_left(), os.environ.get("OMP_NUM_THREADS")
    options = ("--detector", "watched.py:detector", "--work", "fresh", "-P", 2)
    messages = cli("run", "-d", "data", *LBPHS, *options, status=1).stderr
    assert "fatal.jpg: each worker that took this image died" in messages
    assert "lack 1 of the images" in messages
    assert not Path("fuse").exists()
    assert score_files(".") == score_files(finished_demo)
    assert messages.count("Starting 2 workers") == 1
    assert "18/18" in messages
    loads = [json.loads(line) for line in Path("loads").read_text().splitlines()]
    assert len({load["pid"] for load in loads}) == len(loads) > 2
    assert {host for load in loads for host in load["hosts"]} == {"127.0.0.1"}
    assert {load["threads"] for load in loads} == {max(torch.get_num_threads() // 2, 1)}
    assert workers_left() == before
    assert os.environ.get("OMP_NUM_THREADS") == threads


def test_a_running_cluster_completes_an_interrupted_run(cli, client, data, finished_demo):
    for shard in sorted(Path("work/features").glob("*/*.h5"))[::3]:
        shard.unlink()
    kept = list(Path("work/features").glob("*/*.h5"))
    Path("mine.toml").write_text('[extractor]\nname = "lbphs"')
    cli("run", "-d", "data", "-c", "mine.toml", "--scheduler", client.scheduler.address)
    assert score_files(".") == score_files(finished_demo)
    assert len(kept) < len(list(Path("work/features").glob("*/*.h5"))) <= len(kept) * 3 // 2 + 2
    assert len(client.nthreads()) == 2
    assert not any(
        "baseline" in str(names) for names in client.run(lambda dask_worker: [*dask_worker.plugins]).values()
    )


def test_python_takes_a_client_and_model_objects(client, data):
    def detector(picture):
        return [[10, 20, 30, os.getpid() % 10_000 + 1]], [0.5]

    with Pipeline(detector=baseline.Detector(detector, version="1"), client=client) as system:
        outcome = baseline.detect("data", system)
    heights = set(baseline.read_scores(outcome.files["detections"]).rows.boxes[:, 3])
    assert heights and heights <= {pid % 10_000 + 1 for pid in client.run(os.getpid).values()}


def test_the_store_has_the_settings_of_the_workers(client, decoders, data):
    decoders(2)
    before = set(Path("work/detections").iterdir())
    with Pipeline(client=client) as system:
        outcome = baseline.detect("data", system, limit=1)
    [store] = set(Path("work/detections").iterdir()) - before
    assert len(list(store.glob("*.h5"))) == 1
    assert (
        json.loads(outcome.files["detections"].with_name("provenance.json").read_text())["experiment"]["decoder"]
        == "other"
    )


def test_workers_that_disagree_write_nothing(cli, client, decoders, data):
    decoders(1)
    result = cli("detect", "-d", data, "--work", "fresh", "--scheduler", client.scheduler.address, status=1)
    assert "the workers differ in decoder" in result.stderr
    assert not list(Path("fresh").rglob("*.h5"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("option", ["-d", "--work"])
def test_a_worker_says_what_it_cannot_see(cli, client, data, option):
    """This process's descriptor is a path that no other process has."""
    import fcntl

    opened = os.open(".", os.O_RDONLY)
    ours = fcntl.fcntl(opened, fcntl.F_DUPFD_CLOEXEC, 200)
    paths = {"-d": "data", "--work": "fresh"}
    paths[option] = f"/proc/self/fd/{ours}/{paths[option]}"
    result = cli("detect", *sum(paths.items(), ()), "--scheduler", client.scheduler.address, status=1)
    os.close(opened), os.close(ours)
    assert f"cannot see {paths[option]}" in result.stderr
    assert not list(Path("fresh").rglob("*.h5"))


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in uses GNU tools")
def test_a_slurm_job_runs_its_script_under_tls(cli, slurm, data, finished_demo):
    slurm(SBATCH)
    command = ("run", "-d", "data", *LBPHS, "-c", "queue.toml", "--work", "my work")
    cli(*command)
    assert score_files(".") == score_files(finished_demo)
    script = Path("job.sh").read_text()
    for line in ("-p gpu", "--gres=gpu:1", "--cpus-per-task=1", "--mem=32G", "-t 04:00:00"):
        assert f"\n#SBATCH {line}\n" in script
    for part in (" tls://127.0.0.1:", "--nthreads 1 ", "--tls-key ", "--dashboard-address 127.0.0.1:0"):
        assert part in script
    assert "PRIVATE KEY" not in script
    assert Path("modes").read_text().split() == ["700", "600", "600"]
    assert not list(Path("my work").glob(".tls-*"))
    assert Path("submitted").read_text() == Path("cancelled").read_text()

    cli(*command, "-m", 3)  # nothing is left for a worker
    assert len(Path("submitted").read_text().split()) == 1

    [remembered] = Path("my work/workers").glob("*.json")
    remembered.write_text(remembered.read_text().replace("libjpeg", "nvjpeg"))
    assert "differ from the last ones in decoder" in cli(*command, status=1).stderr
    assert "nvjpeg" not in remembered.read_text()


@pytest.mark.parametrize(
    ("sbatch", "change", "message"),
    [
        ("echo invalid partition >&2; exit 1", ("", ""), "invalid partition"),
        ("echo 99999999", ("wait_minutes = 5", "wait_minutes = 0.01"), "there was no worker for"),
        ("exit 1", ("worker_extra_args", "security = false\nworker_extra_args"), "security"),
        ("exit 1", ("worker_extra_args", "wall_time = 1\nworker_extra_args"), "wall_time"),
    ],
)
def test_faults_of_a_queue_get_a_message(cli, slurm, data, sbatch, change, message):
    slurm(f"#!/bin/sh\n{sbatch}\n")
    Path("scancel").write_text("#!/bin/sh\n")
    Path("queue.toml").write_text(QUEUE.replace(*change))
    assert message in cli("detect", "-d", data, "-c", "queue.toml", status=1).stderr
    assert not list(Path("work").glob(".tls-*"))


def test_each_gpu_gets_a_worker_of_its_own(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda number: (9, 0))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    system = Pipeline(extractor="lbphs", gpus=[0, 2])
    assert system.device.type == "cpu"
    assert system.executor.cluster.devices == {0: "cuda:0", 1: "cuda:2"}


def test_a_worker_takes_the_card_that_is_named_for_it(monkeypatch):
    """Its environment comes too late for a script that starts CUDA as it is imported."""
    from baseline.execution import parcel, worker

    taken, build = [], pickle.dumps(Resident)
    monkeypatch.setattr(worker, "choose_device", torch.device)
    monkeypatch.setattr(worker, "use_cores", int)
    monkeypatch.setattr(worker, "states", {})
    monkeypatch.setattr(torch.cuda, "set_device", taken.append)
    plugins = {"ours": parcel.Parcel("ours", Path.cwd(), build, "cuda", {0: "cuda:0", 1: "cuda:2"})}
    state, _ = worker.Order("ours").accept(SimpleNamespace(name=1, plugins=plugins))
    assert [state.device] == taken == [torch.device("cuda:2")]


class Resident:
    profile = SimpleNamespace(settings={}, portable={})

    def __init__(self, device):
        self.device = device


def test_one_device_or_no_work_needs_no_dask(data):
    script = """
import sys
from baseline.cli import main
for more in (["-P", "2"], ["-P", "1", "-F"]):
    main(["detect", "-d", "data", "--limit", "1", *more], standalone_mode=False)
sys.exit("distributed" in sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_options_that_conflict_get_a_message(cli, data):
    shutil.rmtree("work")
    for arguments, message in (
        (("detect", "-g", 98, 99), "GPU 98 was asked for"),
        (("detect", "-P", 2, "--device", "cuda"), "name GPUs with -g"),
        (("detect", "-P", 2, "--scheduler", "tcp://127.0.0.1:1"), "leave -g and -P out"),
        (("detect", "--scheduler", "tcp://127.0.0.1:port"), "cannot join the scheduler"),
        (("finetune", "-o", "model", "-g", 0, 1), "works on one device"),
        (("finetune", "-o", "model", "-c", "slurm"), "works on one device"),
    ):
        assert message in cli(*arguments, "-d", data, status=1).stderr
    assert "GPU 98" in cli("-d", data, "-P", 2, "-g", 98, 99, command=baseline_detector, status=1).stderr
