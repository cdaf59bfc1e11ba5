"""Running tasks on one device. Several are in flight, so that one's reading overlaps another's compute."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch

GPU_LANES = 4
MOST_CPU_LANES = 16  # beyond this, threads mostly wait for Python's lock
Task = TypeVar("Task")
Result = TypeVar("Result")


def in_lanes(
    work: Callable[[Task], Result], tasks: Sequence[Task], device: torch.device, thread_safe: bool = True
) -> Generator[tuple[int, Result], None, None]:
    """Each task's number and result as it finishes. A lane has its own CUDA stream, or its share of the cores."""
    with _lanes(device, len(tasks), thread_safe) as pool:
        numbers = {pool.submit(work, task): number for number, task in enumerate(tasks)}
        try:
            for future in as_completed(numbers):
                yield numbers.pop(future), future.result()
        finally:
            wait([future for future in numbers if not future.cancel()])


@contextmanager
def _lanes(device: torch.device, tasks: int, thread_safe: bool) -> Iterator[ThreadPoolExecutor]:
    cores = torch.get_num_threads()
    try:
        if device.type == "cuda":
            torch.cuda.synchronize(device)  # the models were loaded on another stream
            yield _gpu_lanes(device)
        else:
            # A model that takes one batch at a time gets all cores.
            lanes = max(min(cores, tasks, MOST_CPU_LANES), 1) if thread_safe else 2
            with ThreadPoolExecutor(lanes, "lane", use_cores, (cores // lanes if thread_safe else cores,)) as pool:
                yield pool
    finally:
        torch.set_num_threads(cores)


@cache
def _gpu_lanes(device: torch.device) -> ThreadPoolExecutor:
    """Kept, since cuDNN's plans belong to a thread, and freed memory to a stream."""

    def start() -> None:
        use_cores(1)
        torch.cuda.set_device(device)
        torch.cuda.set_stream(torch.cuda.Stream(device))

    return ThreadPoolExecutor(GPU_LANES, "lane", start)


def use_cores(count: int) -> None:
    torch.get_num_threads()  # torch sets a thread's count on first use, which would undo ours
    torch.set_num_threads(count)
