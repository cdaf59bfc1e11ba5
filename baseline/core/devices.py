"""Choosing a device, and the batch sizes that suit it. The logic elsewhere is the same for all devices."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from baseline.core.cuda import check_kernels, is_out_of_memory, use_full_precision
from baseline.core.errors import BaselineError

ATTEMPTS = 3
PIXELS_PER_BATCH = {"cpu": 1_000_000, "cuda": 8_000_000}  # that small pictures are gathered up to
Item = TypeVar("Item")
Result = TypeVar("Result")


def choose_device(name: str | int | torch.device | None = None) -> torch.device:
    """A GPU's number, "cuda", "cuda:1" or "cpu". None takes a GPU if there is one."""
    use_full_precision()
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = (f"cuda:{name}" if isinstance(name, int) else str(name)).partition(":")
    if kind == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or not (number or "0").isdigit():
        raise BaselineError(f"there is no device called {name}; use cpu, cuda or cuda:N")
    if int(number or 0) >= (count := torch.cuda.device_count() if torch.cuda.is_available() else 0):
        advice = "leave the option out" if count else "check that the driver suits this torch, or use --device cpu"
        raise BaselineError(f"GPU {number or 0} was asked for, but CUDA can use {count}; {advice}")
    index = int(number) if number else torch.cuda.current_device()
    check_kernels(index)
    return torch.device("cuda", index)


def describe(device: torch.device) -> str:
    return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "cpu"


def memory_gib(device: torch.device) -> float:
    """How much of a GPU's memory this process may use."""
    total = torch.cuda.get_device_properties(device).total_memory
    return total * torch.cuda.get_per_process_memory_fraction(device) / 2**30


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that the device computes faster than float32, if any."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None


def images_per_batch(device: torch.device) -> int:
    """A CPU is fastest on what fits its cache. On a GPU an 18 MP frame takes about 0.25 GiB, in every lane."""
    return int(min(max(memory_gib(device) * 0.5, 1), 12)) if device.type == "cuda" else 1


def faces_per_chunk(device: torch.device) -> int:
    return (64 if memory_gib(device) > 14 else 32) if device.type == "cuda" else 8


def halving(work: Callable[[list[Item]], list[Result]], batch: list[Item]) -> list[Result]:
    """`work` on a batch, or on its halves if it is too large for the memory."""
    use_full_precision()  # again, since the user's code may have run in between
    for attempt in range(1 if len(batch) > 1 else ATTEMPTS):
        time.sleep(attempt / 4)  # the memory may be with other lanes, which soon give it back
        try:
            return work(batch)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
    if len(batch) == 1:
        raise BaselineError(
            "out of memory on one image; lower `faces` under [compute] in the config, or raise --min-face"
        )
    return halving(work, batch[: len(batch) // 2]) + halving(work, batch[len(batch) // 2 :])


def in_chunks(network: Callable[[Tensor], Any], inputs: Tensor, size: int) -> list[Tensor]:
    """Runs a network on `size` rows at a time and joins each of its outputs.

    On a GPU the last chunk is filled up to one of four sizes, since cuDNN plans anew for every shape.
    """
    results = []
    for chunk in inputs.split(size):
        count = len(chunk)
        if chunk.is_cuda and (missing := -count % max(size // 4, 1)):
            chunk = torch.cat([chunk, chunk[:1].expand(missing, *chunk.shape[1:])])
        outputs = network(chunk)
        results.append([output[:count] for output in ([outputs] if isinstance(outputs, Tensor) else outputs)])
    return [torch.cat(parts) for parts in zip(*results, strict=True)]
