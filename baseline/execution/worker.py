"""What runs on a Dask worker: its state, built once, and the tasks that it is sent."""

import asyncio
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import torch
from distributed import get_worker

from baseline.core.devices import choose_device
from baseline.core.errors import BaselineError
from baseline.execution.executor import Profile, Resident, check_same
from baseline.execution.lanes import in_lanes, use_cores
from baseline.execution.parcel import Parcel, states
from baseline.execution.threads import MOST_STATES

_loading, _on_gpu = threading.Lock(), threading.Lock()


@dataclass(frozen=True)
class Order:
    """What a worker must see and agree with before it may take a task."""

    parcel: str
    files: tuple[Path, ...] = ()
    expected: Profile | None = None

    def accept(self, worker: Any) -> tuple[Resident, torch.device]:
        parcel: Parcel = worker.plugins[self.parcel]
        if unseen := [path for path in (parcel.folder, *self.files) if not os.access(path, os.R_OK)]:
            raise BaselineError(
                f"it cannot see {unseen[0]}. The current folder, the data and the work folder must be on a shared "
                "file system, under the same paths on every machine"
            )
        device = choose_device(parcel.devices.get(worker.name, parcel.device))
        with _loading:
            state = _state(parcel, device)
            check_same(state.profile, self.expected or state.profile)
        return state, device


async def introduce(order: Order, dask_worker: Any) -> Profile:
    """In a thread, so that the worker keeps answering its scheduler while the state is built."""
    with _named():
        state, _ = await asyncio.to_thread(order.accept, dask_worker)
        return state.profile


def carry_out(order: Order, work: Callable[[Any, list], list], tasks: list[list]) -> list[list]:
    with _named():
        state, device = order.accept(get_worker())
        # One bundle of tasks fills a GPU's lanes, however many threads its worker has.
        with _on_gpu if device.type == "cuda" else nullcontext():
            results = dict(in_lanes(partial(work, state), tasks, device, state.profile.thread_safe))
        return [results[number] for number in range(len(tasks))]


def _state(parcel: Parcel, device: torch.device) -> Resident:
    os.chdir(parcel.folder)  # relative names, also those inside a plug-in, mean what they mean to the client
    use_cores(int(os.environ.get("OMP_NUM_THREADS", "1").partition(",")[0]))
    if device.type == "cuda":
        torch.cuda.set_device(device)
    states[parcel.name] = states.pop(parcel.name, None) or _unpacked(parcel)(device)
    for name in list(states)[:-MOST_STATES]:  # a lost client cannot take its own away
        del states[name]
    return states[parcel.name]


def _unpacked(parcel: Parcel) -> Callable[[torch.device], Resident]:
    try:
        return cloudpickle.loads(parcel.build)
    except Exception as error:  # users' objects can raise anything
        raise BaselineError(f"unpacking the models failed with {type(error).__name__}: {error}") from error


@contextmanager
def _named() -> Iterator[None]:
    try:
        yield
    except (BaselineError, OSError) as error:
        raise BaselineError(f"a worker on {socket.gethostname()}: {error}") from None
