"""Handing tasks to Dask, a few per worker at a time, so that its memory does not grow with the data set."""

import secrets
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from distributed import KilledWorker

from baseline.core.errors import BaselineError
from baseline.execution.clusters import Cluster

PER_THREAD = 2  # one runs, and the next is already there
Key = TypeVar("Key")


def finished(
    cluster: Cluster, tasks: Iterable[tuple[Key, Callable[[], Any]]], alone: bool = False
) -> Generator[tuple[Key, Any], None, None]:
    """Each task's key and result as it comes; None for one that was lost with its worker. `alone`: one at a time."""
    client, tasks = cluster.client, iter(tasks)
    flying: dict[Any, Key] = {}
    done: SimpleQueue[Any] = SimpleQueue()
    tended, attended, threads = 0.0, time.monotonic(), 0
    try:
        while True:
            if (now := time.monotonic()) - tended > 1:
                cluster.tend()
                tended, threads = now, sum(client.nthreads().values())
                attended = now if threads else attended
                if now - attended > cluster.patience:
                    raise BaselineError(f"there was no worker for {cluster.patience / 60:g} minutes. {cluster.advice}")
            room = 1 if alone else PER_THREAD * max(threads, 1)
            for key, task in islice(tasks, max(room - len(flying), 0)):
                future = client.submit(task, key=f"baseline-{secrets.token_hex(16)}")
                flying[future] = key
                future.add_done_callback(done.put)
            if not flying:
                return
            try:
                future = done.get(timeout=1)
                result = future.result(cluster.patience)
            except Empty:
                continue
            except KilledWorker:
                result = None
            future.release()
            yield flying.pop(future), result
    except (CancelledError, OSError) as error:
        raise BaselineError(
            f"the cluster was lost ({str(error) or type(error).__name__}). Finished work is kept; run the command again"
        ) from None
    finally:
        for future in flying:
            future.release()
