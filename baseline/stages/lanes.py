"""Running shards on one device. Several are in flight, so that one's decoding overlaps another's compute."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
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
    cores = torch.get_num_threads()
    if device.type == "cuda":
        lanes, threads = GPU_LANES, 1
    elif thread_safe:
        lanes = max(min(cores, len(tasks), MOST_CPU_LANES), 1)
        threads = cores // lanes
    else:  # the model takes one batch at a time, so it gets all cores
        lanes, threads = 2, cores

    def start_lane() -> None:
        torch.get_num_threads()  # torch sets a thread's count on first use, which would undo ours
        torch.set_num_threads(threads)
        if device.type == "cuda":
            torch.cuda.set_device(device)
            torch.cuda.set_stream(streams.pop())

    if device.type == "cuda":
        streams = list(_streams(device))
        torch.cuda.synchronize(device)  # the models were loaded on another stream
    pool = ThreadPoolExecutor(lanes, "lane", start_lane)
    try:
        numbers = {pool.submit(work, task): number for number, task in enumerate(tasks)}
        for future in as_completed(numbers):
            yield numbers.pop(future), future.result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


@cache
def _streams(device: torch.device) -> list[torch.cuda.Stream]:
    """Kept, since memory that a stream has freed serves only that stream."""
    return [torch.cuda.Stream(device) for _ in range(GPU_LANES)]
