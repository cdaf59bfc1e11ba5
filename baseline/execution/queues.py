"""Workers from a job queue, through dask-jobqueue. All traffic is under TLS, with a key made for this run."""

import logging
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from baseline.core.config import ClusterConfig
from baseline.core.errors import BaselineError, require
from baseline.core.files import writing
from baseline.execution.clusters import LOOPBACK, NO_DASHBOARD, Cluster, temporary_security, worker_environment

log = logging.getLogger(__name__)
CLASSES = {"slurm": "SLURM", "sge": "SGE", "pbs": "PBS", "lsf": "LSF", "oar": "OAR", "moab": "Moab"}


class JobQueue(Cluster):
    """One worker per job. A job that ends early, as at its time limit, is submitted again."""

    advice = "Look at the queue and at the jobs' logs, or raise `wait_minutes` under [cluster]"

    def __init__(self, config: ClusterConfig, device: str | None, work: Path) -> None:
        super().__init__(device)
        self.config, self.work, self.patience = config, work.absolute(), config.wait_minutes * 60
        self.identity = [config.kind, device, msgspec.to_builtins(config.options)]
        self._refusals: list[Exception] = []

    def tend(self) -> None:
        if self._refusals:
            raise BaselineError(f"{self.config.kind} did not take a job: {self._refusals.pop()}")
        self._jobs.scale(jobs=self.config.jobs)

    def _connect(self) -> Any:
        import dask

        config, given = self.config, dict(self.config.options)
        cluster_class = getattr(require("dask_jobqueue", "cluster"), f"{CLASSES[config.kind]}Cluster")
        options, security = self._configure({}), self._security()

        def take(name: str) -> Any:
            """We add to these, so what Dask's own config files say must not get lost."""
            return given.pop(name, None) or dask.config.get(f"jobqueue.{config.kind}.{name}", None)

        arguments = ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0", "--tls-ca-file", security.tls_ca_file]
        arguments += ["--tls-cert", security.tls_worker_cert, "--tls-key", security.tls_worker_key]
        exports = [f"export {name}={value}" for name, value in worker_environment(config.cores).items()]
        try:
            secured = {"protocol": "tls", "security": security}
            options |= {
                "job_cls": _job_class(cluster_class.job_cls, self._refusals),
                "python": given.pop("python", shlex.quote(sys.executable)),
                "scheduler_options": (take("scheduler_options") or {}) | secured | NO_DASHBOARD,
                "worker_extra_args": (take("worker_extra_args") or []) + [shlex.quote(word) for word in arguments],
                "job_script_prologue": (take("job_script_prologue") or []) + exports,
            }
            size = {"cores": config.cores, "memory": config.memory, "processes": 1, "n_workers": 0}
            self._jobs = self._stack.enter_context(cluster_class(**size, **secured, **options, **given))
        except (TypeError, ValueError, RuntimeError) as error:
            cause = str(error).partition("\n")[0]
            raise BaselineError(f"the config's [cluster] does not suit dask-jobqueue: {cause}") from None
        log.debug("The job script:\n%s", self._jobs.job_script())
        log.info("Submitting %d jobs to %s; the work starts with the first that runs", config.jobs, config.kind)
        return self._open(self._jobs)

    def _security(self) -> Any:
        """The jobs read the key from the work folder, where it lies for its owner only, until we close."""
        from distributed import Security

        made = temporary_security()
        self.work.mkdir(parents=True, exist_ok=True)
        folder = Path(self._stack.enter_context(TemporaryDirectory(prefix=".tls-", dir=self.work)))
        files = {"cert": folder / "cert.pem", "key": folder / "key.pem"}
        for part, path in files.items():
            with writing(path, private=True) as stream:
                stream.write(getattr(made, f"tls_worker_{part}"))
        roles = {f"tls_{role}_{part}": str(files[part]) for role in ("client", "scheduler", "worker") for part in files}
        return Security(require_encryption=True, tls_ca_file=str(files["cert"]), **roles)


def _job_class(base: Any, refusals: list[Exception]) -> type:
    from distributed import Status

    class Job(base):
        worker_process_threads = 1  # a task spreads its shards over the job's cores
        worker_process_memory = "0"  # the queue enforces the limit; Dask would only pause the worker for good

        def __init__(self, *args: Any, security: Any, **options: Any) -> None:
            super().__init__(*args, **options)  # without `security`, whose paths it would write unquoted

        async def start(self) -> None:
            try:
                await super().start()
            except (OSError, RuntimeError, ValueError) as error:  # in the background it would only be logged
                refusals.append(error)

        async def close(self) -> None:
            await super().close()
            self.status = Status.closed

    return Job
