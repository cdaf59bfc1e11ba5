"""One system on a cluster's workers, as the client sees it."""

import logging
import os
import secrets
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from baseline.core.errors import BaselineError, ImageError, some
from baseline.core.files import digest, write_json, writing
from baseline.execution.clusters import Cluster
from baseline.execution.profiles import Profile, differences, profile_of
from baseline.models.plugins import user_code
from baseline.store.shards import Entry, Store

if TYPE_CHECKING:
    from baseline.execution.resident import Order
    from baseline.stages.shards import Shard
    from baseline.stages.system import System

log = logging.getLogger(__name__)
Part = tuple[int, slice]  # a shard's number, and some of its images
WHOLE = slice(None)
Finished = Generator[tuple[Part, list[Entry | ImageError]], None, None]
# How tasks that were lost with their worker are tried again: as they were, image by image, and each image alone.
ATTEMPTS = ("first", "again", "split", "alone")
MOST_LOSSES = 100  # in a row, beyond those of one failure of every worker


class Workers:
    """`keywords` build the system on a worker."""

    def __init__(self, cluster: Cluster, keywords: dict[str, Any]) -> None:
        self.cluster, self.keywords, self.folder = cluster, keywords, Path.cwd()
        self.profiles: dict[bool, Profile] = {}  # with and without the extractor
        self._name, self._registered_with = f"baseline-{secrets.token_hex(8)}", None

    def profile(self, system: "System", embed: bool) -> Profile:
        """The cluster is started for this only if its kind of worker has never served this work folder."""
        if embed not in self.profiles:
            own = profile_of(system, embed)  # also fetches missing weights, which a compute node may be unable to
            if self.cluster.is_this_cpu and None not in own.versions.values():
                self.profiles[embed] = own
            else:
                self.profiles[embed] = self._remembered(system, embed) or self._meet(system, embed)
        return self.profiles[embed]

    def confirm(self, system: "System", embed: bool, images: Iterator[Path]) -> None:
        """Starts the cluster, and checks that each worker sees the files and has the settings that we went by."""
        expected = self.profile(system, embed)
        with _landmarks(system, images) as landmarks:
            actual = self._meet(system, embed, landmarks)
        self.profiles[embed] = actual
        if changed := actual.differences(expected):
            raise BaselineError(f"these workers differ from the last ones in {changed}; run again to work with them")

    def process(self, system: "System", embed: bool, shards: Sequence["Shard"]) -> Finished:
        """The results of all images, as they come. An image that kills its worker every time gets an error."""
        from baseline.execution.resident import Order
        from baseline.execution.tasks import PER_THREAD, finished

        profile, threads = self.profiles[embed], max(sum(self.cluster.client.nthreads().values()), 1)
        size = max(min(profile.shards_per_task, len(shards) // (PER_THREAD * threads)), 1)
        numbers, losses = range(len(shards)), 0
        tasks = [[(number, WHOLE) for number in numbers[start : start + size]] for start in numbers[::size]]
        with _landmarks(system, (source.path for shard in shards for source in shard.sources)) as landmarks:
            order = Order(self._name, embed, profile, landmarks)  # with each task, for workers that join later
            for attempt in ATTEMPTS:
                if attempt == "split":
                    images = ((number, range(len(shards[number].sources))) for task in tasks for number, _ in task)
                    tasks = [[(number, slice(at, at + 1))] for number, places in images for at in places]
                lost = []
                calls = ((task, _call(order, shards, task)) for task in tasks)
                with closing(finished(self.cluster, calls, attempt == "alone")) as results:
                    for task, result in results:
                        losses = losses + 1 if result is None else 0
                        if losses > MOST_LOSSES + PER_THREAD * threads:
                            raise BaselineError("the workers keep dying, whatever the image; they may lack memory")
                        if result is None:
                            lost.append(task)
                        else:
                            yield from zip(task, result, strict=True)
                if (tasks := lost) and attempt == "first":
                    log.info("A worker was lost; its images are done again")
        for [part] in tasks:
            yield part, [ImageError("each worker that took this image died; it may need more memory than they have")]

    def close(self) -> None:
        """Frees the workers' models, and ends the cluster if it is ours."""
        if (client := self._registered_with) is not None and client.status == "running":
            with suppress(OSError, ValueError):  # the cluster or a worker is already gone
                client.unregister_worker_plugin(self._name)
        self._registered_with = None
        self.cluster.close()

    def _meet(self, system: "System", embed: bool, landmarks: tuple[Path, ...] = ()) -> Profile:
        """Waits for a first worker, then has all that are there load the models."""
        client = self.cluster.client
        import cloudpickle

        from baseline.execution.recipe import Recipe
        from baseline.execution.resident import Order, introduce
        from baseline.execution.tasks import finished

        list(finished(self.cluster, [(None, os.getpid)]))  # a task, since an adaptive cluster grows only for one
        if self._registered_with is not client:
            with user_code("packing the models for the workers"):
                keywords = cloudpickle.dumps(self.keywords | {"device": self.cluster.device})
            try:
                client.register_plugin(Recipe(self._name, self.folder, keywords))
            except ImportError as error:
                raise BaselineError(f"the workers need the same packages as this process: {error}") from None
            self._registered_with = client
        answers = client.run(introduce, Order(self._name, embed, None, landmarks), on_error="return").values()
        profiles = [answer for answer in answers if isinstance(answer, Profile)]
        if faults := sorted({str(answer) for answer in answers if isinstance(answer, BaselineError)}):
            raise BaselineError(faults[0] + f" (and {len(faults) - 1} more such messages)" * (len(faults) > 1))
        if not profiles:
            raise BaselineError(f"no worker lived to load the models; they may lack memory. {some(answers, 1)}")
        first = profiles[0]
        for profile in profiles:
            first.check_same(profile)
        if different := differences(first.versions, profile_of(system, embed).versions):
            raise BaselineError(f"the workers have other files than this process: {different}")
        if path := self._memo(system, embed):
            write_json(path, msgspec.to_builtins(first), indent=2)
        return first

    def _remembered(self, system: "System", embed: bool) -> Profile | None:
        if (path := self._memo(system, embed)) and not system.force:
            with suppress(OSError, msgspec.DecodeError):
                return msgspec.json.decode(path.read_bytes(), type=Profile)
        return None

    def _memo(self, system: "System", embed: bool) -> Path | None:
        if self.cluster.identity is None:
            return None
        own = profile_of(system, embed)
        key = digest(self.cluster.identity, system.config.exact, own.settings, own.versions)
        return system.work / "workers" / f"{key}.json"


@contextmanager
def _landmarks(system: "System", images: Iterator[Path]) -> Iterator[tuple[Path, ...]]:
    """One readable image, and a new file in the work folder, which a node's own folder of that name would lack."""
    image = next((path for path in images if os.access(path, os.R_OK)), None)
    mark = system.work / "workers" / f".{secrets.token_hex(8)}"
    with writing(mark):
        pass
    try:
        yield tuple(path.absolute() for path in (image, mark) if path)
    finally:
        mark.unlink(missing_ok=True)


def _call(order: "Order", shards: Sequence["Shard"], task: list[Part]) -> partial:
    from baseline.execution.resident import process_shards

    return partial(process_shards, order, [_absolute(shards[number], images) for number, images in task])


def _absolute(shard: "Shard", images: slice) -> "Shard":
    """Another client of the same workers may move them to its own folder."""

    def store(relative: Store) -> Store:
        return replace(relative, work=relative.work.absolute())

    return replace(
        shard,
        sources=[replace(source, path=source.path.absolute()) for source in shard.sources[images]],
        detected=[entry and entry._replace(shard=entry.shard.absolute()) for entry in shard.detected[images]],
        detections=store(shard.detections),
        features=shard.features and store(shard.features),
    )
