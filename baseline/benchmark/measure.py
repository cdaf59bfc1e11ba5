"""Timers. Whatever reports memory runs in a process of its own."""

import multiprocessing
import re
import subprocess
import sys
import time
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

import baseline
from baseline.api.pipeline import Pipeline
from baseline.core.devices import choose_device
from baseline.core.errors import BaselineError, ImageError
from baseline.core.files import digest
from baseline.execution.lanes import in_lanes
from baseline.formats.protocol import Protocol
from baseline.imaging.damage import is_flawless
from baseline.imaging.decoder import Opened, decode, each_file, open_file
from baseline.imaging.reader import read_bytes, reading_threads
from baseline.stages.batches import Input, batches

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


def pipeline(
    stage: str, folder: Path, settings: dict[str, Any], gpu_gib: float | None, used_by_others: float
) -> Figures:
    """The rates of whole calls, score files included, after one on other files has warmed the models.

    A GPU's first pass over a file includes its verification. The later pass redoes all else.
    """
    if gpu_gib:
        device = choose_device(settings["device"])
        total = torch.cuda.get_device_properties(device).total_memory
        torch.cuda.set_per_process_memory_fraction(min(gpu_gib * 2**30 / total, 1.0), device)
    system, data = Pipeline(**settings, force=True), Protocol(folder / "timed")
    named = {} if stage == "extract" else {"results": system.work / "results"}
    call = partial(getattr(baseline, stage), system=system, **named)
    call(folder / "warm-up", which="test")
    images = len(data.validation) + (len(data.training) if stage == "run" else 0)
    figures = {"images/s on the first pass": images / timeit.timeit(partial(call, data, which="test"), number=1)}
    start = time.process_time()
    figures["images/s"] = images / timeit.timeit(partial(call, data, which="test"), number=1)
    figures["CPU ms per image"] = 1000 * (time.process_time() - start) / images
    if stage == "run":
        figures["images/s with labels, so with curves and report"] = images / timeit.timeit(
            partial(call, data), number=1
        )
    if system.device.type == "cuda":
        figures["peak GPU memory, GiB"] = torch.cuda.max_memory_reserved(system.device) / 2**30
        figures["GPU memory at the end, with CUDA's and nvJPEG's own, GiB"] = used_gib(system.device) - used_by_others
    return figures


def verifying_limit(paths: list[Path]) -> float:
    """Files per second that the CPUs can read, digest and verify for a GPU."""

    def verify(path: Path) -> None:
        digest(data := read_bytes(path))
        is_flawless(data)

    with ThreadPoolExecutor(reading_threads(most=32)) as pool:
        return len(paths) / timeit.timeit(lambda: list(pool.map(verify, paths)), number=1)


def decoding_limit(system: Pipeline, paths: list[Path]) -> float:
    """Frames per second with nothing to do but read and decode."""

    def work(batch: list[Path]) -> None:
        decode(opened(system, batch), system.device)

    size = system.engine.batch_size
    parts = [paths[start : start + size] for start in range(0, len(paths), size)]
    return len(paths) / best_seconds(lambda: list(in_lanes(work, parts, system.device)), repeats=1)


@torch.inference_mode()
def stage_milliseconds(system: Pipeline, paths: list[Path], extracts: bool) -> Figures:
    """Per image, with one stage at a time. A run overlaps them, so it is faster than their sum."""
    seconds: Figures = defaultdict(float)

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
        with timing("read and digest"):
            files = opened(system, paths)
        for batch in batches(system.engine, (Input(file) for file in files if isinstance(file, Opened))):
            with timing("decode"):
                frames, _ = decode([it.opened for it in batch if isinstance(it, Input)], system.device)
            with timing("detector"):
                faces = system.detector(frames)
            if extracts:
                with timing("crops and features"):
                    system.extractor(frames, faces)
            count += len(faces)
    figures = {f"{stage}, ms per image": 1000 * total / len(paths) for stage, total in seconds.items()}
    return figures | {"faces per image": count / len(paths)}


def stored(stage: str, data: Path, settings: dict[str, Any]) -> Figures:
    """A stage whose images all have their results. The CPU time is that of the whole process, start-up included."""
    start = time.perf_counter()
    outputs = {} if stage == "enroll" else {"results": data / "results"}
    getattr(baseline, stage)(data, Pipeline(**settings), **outputs)
    return {"seconds": time.perf_counter() - start, "CPU seconds": time.process_time()}


def used_gib(device: torch.device) -> float:
    """On the whole GPU, by all processes."""
    if device.type != "cuda":
        return 0
    free, total = torch.cuda.mem_get_info(device)
    return (total - free) / 2**30


def opened(system: Pipeline, paths: list[Path]) -> list[Opened | ImageError]:
    return list(each_file(lambda path: open_file(read_bytes(path), system.engine.decoder), paths, system.device))


def _with_memory(job: Callable[..., Figures], *args: Any) -> Figures:
    figures, status = job(*args), Path("/proc/self/status")
    # getrusage would include what the parent process held when it forked.
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return figures | ({"peak memory, GiB": int(peak[1]) / 2**20} if peak else {})
