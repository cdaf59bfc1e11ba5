"""What runs on a worker: its own system, built once, and the shards that it is sent."""

import asyncio
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
from distributed import get_worker

from baseline.core.errors import BaselineError, ImageError
from baseline.execution.lanes import in_lanes, use_cores
from baseline.execution.profiles import Profile, profile_of
from baseline.execution.recipe import Recipe, systems
from baseline.models.plugins import user_code
from baseline.stages.shards import Shard, process_shard
from baseline.stages.system import System
from baseline.store.shards import Entry

MOST_SYSTEMS = 2  # a lost client cannot take its own away
_loading, _on_gpu = threading.Lock(), threading.Lock()


@dataclass(frozen=True)
class Order:
    """What a worker must see and agree with before it may write into a store."""

    recipe: str
    embed: bool
    expected: Profile | None = None
    landmarks: tuple[Path, ...] = ()  # files that the client sees

    def accept(self, worker: Any) -> tuple[System, Profile]:
        for path in self.landmarks:
            if not os.access(path, os.R_OK):
                raise _unseen(path)
        system, profile = _load(worker.plugins[self.recipe], self.embed)
        if self.expected:
            profile.check_same(self.expected)
        return system, profile


async def introduce(order: Order, dask_worker: Any) -> Profile:
    """In a thread, so that the worker keeps answering its scheduler while the models load."""
    with _named():
        return (await asyncio.to_thread(order.accept, dask_worker))[1]


def process_shards(order: Order, shards: list[Shard]) -> list[list[Entry | ImageError]]:
    with _named():
        system, _ = order.accept(get_worker())
        work = partial(process_shard, system)
        # One task fills a GPU's lanes, however many threads its worker has.
        with _on_gpu if system.device.type == "cuda" else nullcontext():
            results = dict(in_lanes(work, shards, system.device, system.thread_safe(order.embed)))
        return [results[number] for number in range(len(shards))]


def _load(recipe: Recipe, embed: bool) -> tuple[System, Profile]:
    if not recipe.folder.is_dir():
        raise _unseen(recipe.folder)
    with _loading:
        os.chdir(recipe.folder)  # relative names, also those inside a plug-in, mean what they mean to the client
        use_cores(int(os.environ.get("OMP_NUM_THREADS", "1").partition(",")[0]))
        if (system := systems.pop(recipe.name, None)) is None:
            with user_code("unpacking the models"):
                keywords = cloudpickle.loads(recipe.keywords)
            system = System(**keywords, use_queue=False)
        systems[recipe.name] = system
        for name in list(systems)[:-MOST_SYSTEMS]:
            del systems[name]
        return system, profile_of(system, embed)


@contextmanager
def _named() -> Iterator[None]:
    try:
        yield
    except (BaselineError, OSError) as error:
        raise BaselineError(f"a worker on {socket.gethostname()}: {error}") from None


def _unseen(path: Path) -> BaselineError:
    return BaselineError(
        f"it cannot see {path}. The current folder, the data and the work folder must be on a shared file system, "
        "under the same paths on every machine"
    )
