"""From the options that say where to work, to an executor."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from baseline.core.config import ClusterConfig
from baseline.core.devices import choose_device
from baseline.core.errors import BaselineError
from baseline.execution.clusters import Joined, Local
from baseline.execution.dask import Dask
from baseline.execution.executor import Executor
from baseline.execution.queues import JobQueue
from baseline.execution.threads import Threads

log = logging.getLogger(__name__)


def choose_executor(
    folder: Path,
    queue: ClusterConfig | None = None,
    device: str | int | torch.device | None = None,
    gpus: Sequence[int] = (),
    parallel: int | None = None,
    client: Any = None,
) -> Executor:
    """Workers must be able to see `folder`. With a cluster, no GPU is touched in this process."""
    if device is not None:
        device = f"cuda:{device}" if isinstance(device, int) else str(device)
    if client is not None and (gpus or parallel):
        raise BaselineError("a running cluster has its own workers; leave -g and -P out")
    if gpus:
        if device not in (None, "cuda"):
            raise BaselineError("give either -g or --device")
        if parallel:
            log.info("There is one worker for each GPU, so -P is not used")
        first, *others = map(choose_device, gpus)
        return Dask(Local(len(gpus), gpus), folder) if others else Threads(first)
    if parallel:
        from joblib import cpu_count

        if device not in (None, "cpu"):
            raise BaselineError("-P starts CPU workers; name GPUs with -g")
        if parallel > (cores := cpu_count()):
            log.info("There are only %d cores, so that is the number of workers", cores)
        count = min(parallel, cores)
        return Dask(Local(count), folder) if count > 1 else Threads(torch.device("cpu"))
    if client is not None:
        return Dask(Joined(client, device), folder)
    if queue is not None:
        return Dask(JobQueue(queue, device or queue.device, folder), folder)
    return Threads(choose_device(device))
