"""Timers. Whatever reports memory runs in a process of its own."""

import multiprocessing
import re
import subprocess
import sys
import time
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

import baseline
from baseline.api.pipeline import Pipeline
from baseline.core.devices import choose_device
from baseline.core.errors import BaselineError, ImageError
from baseline.detection.mtcnn import Mtcnn
from baseline.execution.lanes import in_lanes
from baseline.formats.protocol import Protocol
from baseline.imaging.decoder import Opened, decode, each_file, open_file
from baseline.imaging.reader import read_bytes

Figures = dict[str, float]


def isolated(job: Callable[..., Figures], *args: Any) -> Figures:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_memory, job, *args).result()


def command_seconds(*args: object, repeats: int = 1) -> float:
    """The best wall time of a whole `baseline` command."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = subprocess.run([sys.executable, "-m", "baseline", *map(str, args)], capture_output=True, text=True)
        times.append(time.perf_counter() - start)
        if result.returncode:
            raise BaselineError(result.stderr)
    return min(times)


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """After one call to warm up. `work` must wait for its device."""
    work()
    return min(timeit.repeat(work, number=1, repeat=repeats))


def pipeline(stage: str, data: Path, settings: dict[str, Any], gpu_gib: float | None, used_by_others: float) -> Figures:
    """The rate of a whole `run` or `detect`, score files included, after a short one has warmed the models."""
    if gpu_gib:
        device = choose_device(settings["device"])
        total = torch.cuda.get_device_properties(device).total_memory
        torch.cuda.set_per_process_memory_fraction(min(gpu_gib * 2**30 / total, 1.0), device)
    system, images = Pipeline(**settings, force=True), Protocol(data).validation
    call = partial(getattr(baseline, stage), data, system, results=system.work / "results")
    call(which="test", limit=max(len(images) // 4, 1))  # enough for each lane to meet most shapes
    frames = len(images) + (len(Protocol(data).training) if stage == "run" else 0)
    figures = {"frames/s": frames / timeit.timeit(partial(call, which="test"), number=1)}
    if stage == "run":
        figures["frames/s with labels, so with curves and report"] = frames / timeit.timeit(call, number=1)
    if system.device.type == "cuda":
        figures["peak GPU memory, GiB"] = torch.cuda.max_memory_reserved(system.device) / 2**30
        figures["GPU memory at the end, with CUDA's and nvJPEG's own, GiB"] = used_gib(system.device) - used_by_others
    return figures


def decoding_limit(system: Pipeline, paths: list[Path]) -> float:
    """Frames per second with nothing to do but read and decode."""

    def work(batch: list[Path]) -> None:
        decode(_opened(system, batch), system.device)

    batches = [
        paths[start : start + system.engine.batch_size] for start in range(0, len(paths), system.engine.batch_size)
    ]
    return len(paths) / best_seconds(lambda: list(in_lanes(work, batches, system.device)), repeats=1)


@torch.inference_mode()
def stage_milliseconds(system: Pipeline, paths: list[Path], extracts: bool) -> Figures:
    """Per frame, with one stage at a time. A run overlaps them, so it is faster than their sum."""
    seconds: Figures = defaultdict(float)
    cascade, count = Mtcnn(system.config.detector, system.device), 0

    @contextmanager
    def timing(stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if system.device.type == "cuda":
            torch.cuda.synchronize(system.device)
        seconds[stage] += time.perf_counter() - start

    for _ in ("warm-up", "timed"):
        seconds.clear()
        count = 0
        for start in range(0, len(paths), system.engine.batch_size):
            with timing("read and digest"):
                files = _opened(system, paths[start : start + system.engine.batch_size])
            with timing("decode"):
                frames, _ = decode(files, system.device)
            with timing("P-Net"):
                boxes = cascade.propose(frames)
            with timing("R-Net"):
                boxes = cascade.refine(frames, boxes)
            with timing("O-Net"):
                faces = cascade.finish(frames, boxes)
            if extracts:
                with timing("crops and features"):
                    system.extractor(frames, faces)
            count += len(faces)
    return {f"{stage}, ms per frame": 1000 * total / len(paths) for stage, total in seconds.items()} | {
        "faces per frame": count / len(paths)
    }


def scoring(data: Path, settings: dict[str, Any]) -> Figures:
    start = time.perf_counter()
    baseline.score(data, Pipeline(**settings), output=data / "scores.txt")
    return {"seconds": time.perf_counter() - start}


def used_gib(device: torch.device) -> float:
    """On the whole GPU, by all processes."""
    if device.type != "cuda":
        return 0
    free, total = torch.cuda.mem_get_info(device)
    return (total - free) / 2**30


def _opened(system: Pipeline, paths: list[Path]) -> list[Opened | ImageError]:
    return list(each_file(lambda path: open_file(read_bytes(path), system.engine.decoder), paths, system.device))


def _with_memory(job: Callable[..., Figures], *args: Any) -> Figures:
    figures, status = job(*args), Path("/proc/self/status")
    # getrusage would include what the parent process held when it forked.
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return figures | ({"peak memory, GiB": int(peak[1]) / 2**20} if peak else {})
