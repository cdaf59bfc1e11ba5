"""Where the workers come from: this machine, a job queue, or a cluster that is already running."""

import logging
import os
import socket
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import torch

from baseline.core.errors import BaselineError, require

log = logging.getLogger(__name__)
LOOPBACK = "127.0.0.1"
NO_DASHBOARD = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}  # Dask always opens an HTTP port
OUR_CLUSTERS = {
    "distributed.scheduler.allowed-failures": 0,  # every loss is reported, so that a fatal image costs few workers
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.deploy.lost-worker-timeout": "2 minutes",  # time for a nanny to restart its worker
}


class Cluster:
    """Starts when its client is first used. `device` is what a worker asks for, unless `devices` has its name."""

    patience: float = 600  # seconds without any worker
    advice = ""  # for when none comes
    identity: Any = None  # equal ones bring the same kind of worker; None if that cannot be known
    is_this_cpu = False

    def __init__(self, device: str | int | None) -> None:
        self.device, self._stack = device, ExitStack()
        self.devices: dict[int, str] = {}

    @cached_property
    def client(self) -> Any:
        require("distributed", "cluster")
        try:
            return self._connect()
        except BaseException:
            self._stack.close()
            raise

    def tend(self) -> None:
        """Called now and then while we wait for workers or results."""

    def close(self) -> None:
        vars(self).pop("client", None)
        self._stack.close()

    def _connect(self) -> Any:
        raise NotImplementedError

    def _configure(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Sets Dask up until we close, and gives the options for a cluster of our own."""
        import dask

        self._stack.enter_context(dask.config.set(OUR_CLUSTERS | settings))
        return {"silence_logs": logging.WARNING if log.isEnabledFor(logging.DEBUG) else logging.CRITICAL}

    def _open(self, cluster: Any, **options: Any) -> Any:
        from distributed import Client

        return self._stack.enter_context(Client(cluster, set_as_default=False, **options))


class Joined(Cluster):
    """Someone else's cluster, by its client or its scheduler's address. It is left running."""

    advice = "Start workers for this scheduler"

    def __init__(self, target: Any, device: str | None) -> None:
        super().__init__(device)
        self.target = target

    def _connect(self) -> Any:
        if not isinstance(self.target, str):
            return self.target
        try:
            return self._open(self.target)
        except (OSError, ValueError, TypeError) as error:
            raise BaselineError(f"cannot join the scheduler at {self.target}: {error}") from None


class Local(Cluster):
    """One process for each GPU, or `count` on the CPU. They share out the cores, and listen on loopback only."""

    advice = "-v shows Dask's messages"

    def __init__(self, count: int, gpus: Sequence[int] = (), cores: int | None = None) -> None:
        super().__init__("cuda" if gpus else "cpu")
        self.environment = worker_environment(cores or max(torch.get_num_threads() // count, 1))
        # By name, since Dask sets a worker's environment only after the user's script may have started CUDA in it.
        self.devices = dict(enumerate([f"cuda:{gpu}" for gpu in gpus] or ["cpu"] * count))
        self.identity = [socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES"), self.devices]
        self.is_this_cpu = not gpus

    def _connect(self) -> Any:
        from distributed import Nanny, Scheduler, SpecCluster

        for name in {*self.environment, "PYTHONHASHSEED"} - set(os.environ):  # a nanny sets them in this process
            self._stack.callback(os.environ.pop, name, None)
        options = self._configure({"distributed.nanny.pre-spawn-environ": self.environment})
        security = temporary_security()  # the machine's other users can reach loopback too
        shared = {"host": LOOPBACK, "protocol": "tls", "security": security} | NO_DASHBOARD
        # Dask would pause a worker for its memory, which it cannot free.
        worker = shared | options | {"nthreads": 1, "memory_limit": 0, "env": self.environment}
        workers = {name: {"cls": Nanny, "options": worker} for name in self.devices}
        log.info("Starting %d workers", len(workers))
        scheduler = {"cls": Scheduler, "options": shared | {"port": 0}}
        try:
            return self._open(self._stack.enter_context(SpecCluster(workers, scheduler, security=security, **options)))
        except RuntimeError as error:
            raise BaselineError(
                f'the workers did not start: {error}. A script must keep its work under `if __name__ == "__main__":`'
            ) from error


def worker_environment(cores: int) -> dict[str, str]:
    """Dask's own trim threshold makes glibc map each large array afresh; these are the values that it settles on."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), str(cores))
    memory = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
    return threads | memory | {"OPENBLAS_NUM_THREADS": "1"}


def temporary_security() -> Any:
    require("cryptography", "cluster")
    return require("distributed", "cluster").Security.temporary()
