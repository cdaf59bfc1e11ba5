"""The executor that works on a cluster, as the client sees it. Dask is imported only once there is work."""

import logging
import os
import secrets
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import torch

from baseline.core.errors import BaselineError, some
from baseline.core.files import digest, write_json, writing
from baseline.execution.clusters import Cluster
from baseline.execution.executor import Item, Profile, Result, Setup, State, check_same, mismatch
from baseline.execution.lanes import GPU_LANES
from baseline.execution.threads import Threads

log = logging.getLogger(__name__)
# How tasks that were lost with their worker are tried again: as they were, item by item, and each item alone.
ATTEMPTS = ("first", "again", "split", "alone")
MOST_LOSSES = 100  # in a row, beyond those of one failure of every worker


class Dask:
    """In `folder` it keeps what its kind of worker was like, so that a command with nothing to do starts none."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster, self.folder, self.device = cluster, folder / "workers", torch.device("cpu")
        self.local = Threads(self.device)
        self._profiles: dict[str, Profile] = {}
        self._parcels: set[str] = set()  # those that the workers hold
        self._name = f"baseline-{secrets.token_hex(8)}"

    def state(self, setup: Setup[State]) -> State:
        return self.local.state(setup)

    def profile(self, setup: Setup[State]) -> Profile:
        if setup.key not in self._profiles:
            own = self.local.profile(setup)  # also fetches missing weights, which a compute node may be unable to
            if self.cluster.is_this_cpu and None not in own.portable.values():
                self._profiles[setup.key] = own
            else:
                self._profiles[setup.key] = self._remembered(setup) or self._meet(setup)[1]
        return self._profiles[setup.key]

    def map(
        self,
        setup: Setup[State],
        work: Callable[[State, list[Item]], list[Result]],
        tasks: Sequence[list[Item]],
        reads: Path | None = None,
    ) -> Generator[tuple[Item, Result | None], None, None]:
        expected = self.profile(setup)
        with self._marker() as marker:
            files = (reads.absolute(), marker) if reads else (marker,)
            parcel, actual = self._meet(setup, files)
            self._profiles[setup.key] = actual
            if changed := mismatch(actual.settings, expected.settings):
                raise BaselineError(
                    f"these workers differ from the last ones in {changed}; run again to work with them"
                )
            from baseline.execution.worker import Order, carry_out

            # The order goes with each task, for workers that join later.
            yield from self._persist(partial(carry_out, Order(parcel, files, actual), work), tasks, actual)

    def close(self) -> None:
        """Frees the workers' states, and ends the cluster if it is ours."""
        if self._parcels and self.cluster.client.status == "running":
            for parcel in self._parcels:
                with suppress(OSError, ValueError):  # the cluster or a worker is already gone
                    self.cluster.client.unregister_worker_plugin(parcel)
        self._parcels.clear()
        self.cluster.close()

    def _persist(
        self, call: Callable[[list[list]], list[list]], tasks: Sequence[list], profile: Profile
    ) -> Iterator[tuple[Any, Any]]:
        """Sends the tasks in bundles that fill a worker's lanes, and sends again what is lost."""
        from baseline.execution.tasks import PER_THREAD, finished

        room, losses = PER_THREAD * max(sum(self.cluster.client.nthreads().values()), 1), 0
        # Two turns of a GPU's lanes, since the first tasks of a bundle overlap with nothing.
        lanes = 2 * GPU_LANES if profile.device == "cuda" else profile.cores
        size = max(min(lanes, len(tasks) // room), 1)
        bundles = [list(tasks[start : start + size]) for start in range(0, len(tasks), size)]
        for attempt in ATTEMPTS:
            if attempt == "split":
                bundles = [[[item]] for bundle in bundles for task in bundle for item in task]
            calls, lost = ((bundle, partial(call, bundle)) for bundle in bundles), []
            with closing(finished(self.cluster, calls, attempt == "alone")) as answers:
                for bundle, answer in answers:
                    losses = losses + 1 if answer is None else 0
                    if losses > MOST_LOSSES + room:
                        raise BaselineError("the workers keep dying, whatever the task; they may lack memory")
                    if answer is None:
                        lost.append(bundle)
                    else:
                        for task, results in zip(bundle, answer, strict=True):
                            yield from zip(task, results, strict=True)
            if (bundles := lost) and attempt == "first":
                log.info("A worker was lost; its tasks are done again")
        yield from ((item, None) for [[item]] in bundles)

    def _meet(self, setup: Setup[State], files: tuple[Path, ...] = ()) -> tuple[str, Profile]:
        """Has all workers that are there build their state. Gives the parcel's name and their common profile."""
        parcel = self._send(setup)
        from baseline.execution.worker import Order, introduce

        answers = self.cluster.client.run(introduce, Order(parcel, files), on_error="return").values()
        profiles = [answer for answer in answers if isinstance(answer, Profile)]
        if faults := sorted({str(answer) for answer in answers if isinstance(answer, BaselineError)}):
            raise BaselineError(some(faults, 1))
        if not profiles:
            raise BaselineError(f"no worker lived to load the models; they may lack memory. {some(answers, 1)}")
        for profile in profiles:
            check_same(profiles[0], profile)
        if different := mismatch(profiles[0].portable, self.local.profile(setup).portable):
            raise BaselineError(f"the workers have other files than this process: {different}")
        if path := self._memo(setup):
            write_json(path, {"format": 2, **msgspec.to_builtins(profiles[0])}, indent=2)
        return parcel, profiles[0]

    def _send(self, setup: Setup[State]) -> str:
        """Waits for a first worker. A parcel is named by its bytes, so an object that has changed is sent anew."""
        client = self.cluster.client
        import cloudpickle

        from baseline.execution.parcel import Parcel
        from baseline.execution.tasks import finished

        list(finished(self.cluster, [(None, os.getpid)]))  # a task, since an adaptive cluster grows only for one
        try:
            build = cloudpickle.dumps(setup.build)
        except Exception as error:  # users' objects can raise anything
            raise BaselineError(f"the models cannot be packed for the workers: {error}") from error
        name = f"{self._name}-{digest(build, os.getcwd())}"
        if name not in self._parcels:
            try:
                client.register_plugin(Parcel(name, Path.cwd(), build, self.cluster.device, self.cluster.devices))
            except ImportError as error:
                raise BaselineError(f"the workers need the same packages as this process: {error}") from None
            self._parcels.add(name)
        return name

    def _remembered(self, setup: Setup[State]) -> Profile | None:
        if path := self._memo(setup):
            with suppress(OSError, msgspec.DecodeError):
                return msgspec.json.decode(path.read_bytes(), type=Profile)
        return None

    def _memo(self, setup: Setup[State]) -> Path | None:
        if self.cluster.identity is None:
            return None
        own = self.local.profile(setup)
        return self.folder / f"{digest(self.cluster.identity, own.settings, own.portable)}.json"

    @contextmanager
    def _marker(self) -> Iterator[Path]:
        """A new file in the shared folder, which a node's own folder of that name would lack."""
        marker = self.folder.absolute() / f".{secrets.token_hex(8)}"
        with writing(marker):
            pass
        try:
            yield marker
        finally:
            marker.unlink(missing_ok=True)
