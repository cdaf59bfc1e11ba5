"""Bringing a store up to date for a list of images."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from baseline.core.errors import ImageError
from baseline.core.faces import Faces
from baseline.core.progress import progress
from baseline.execution.lanes import in_lanes
from baseline.execution.profiles import Profile
from baseline.execution.workers import WHOLE, Finished
from baseline.stages.shards import Shard, process_shard
from baseline.stages.system import System
from baseline.store.shards import Entry, Source, Store

log = logging.getLogger(__name__)
MOST_BATCHES = {"cpu": 16, "cuda": 4}  # per shard: a few seconds of work at most
LEAST_SHARDS = 32  # a small job gets smaller shards, to keep all lanes busy


@dataclass(frozen=True)
class Processed:
    """Where each image's faces are, and the cause for each path that has none."""

    store: Store
    entries: list[Entry | None]
    failures: dict[str, str]

    def faces(self) -> Iterator[Faces]:
        """One record per image, empty for a failed one."""
        return self.store.read(self.entries)


def process(system: System, sources: Sequence[Source], name: str, embed: bool) -> Processed:
    """Finds the faces, and with `embed` their features, of every source that lacks a valid result."""
    stores = system.stores(embed)
    detections, store = stores[0], stores[-1]
    nothing: list[Entry | None] = [None] * len(sources)
    entries = list(nothing) if system.force else store.find(sources)
    todo = [at for at, entry in enumerate(entries) if entry is None]
    log.info("%s: %d images, %s of %d reused", name, len(sources), store.kind, len(sources) - len(todo))
    if not todo:
        return Processed(store, entries, {})
    stored = detections.find(sources[at] for at in todo) if embed and not system.force else nothing
    detected = dict(zip(todo, stored, strict=False))
    if system.workers:
        system.workers.confirm(system, embed, (sources[at].path for at in todo))
    groups = _plan(system.profile(embed), len(sources), todo)
    shards = [
        Shard([sources[at] for at in group], [detected[at] for at in group], detections, store if embed else None)
        for group in groups
    ]
    running = system.workers.process(system, embed, shards) if system.workers else _here(system, embed, shards)
    failures = {}
    with progress(f"{name} {store.kind} on {system.hardware}", len(todo)) as bar, closing(running):
        for (number, images), results in running:
            for at, result in zip(groups[number][images], results, strict=True):
                if isinstance(result, ImageError):
                    failures[str(sources[at].path)] = str(result)
                else:
                    entries[at] = result
            bar.update(len(results))
    for path, cause in sorted(failures.items()):
        log.warning("%s: %s", path, cause)
    return Processed(store, entries, failures)


def _here(system: System, embed: bool, shards: list[Shard]) -> Finished:
    with closing(in_lanes(partial(process_shard, system), shards, system.device, system.thread_safe(embed))) as lanes:
        for number, results in lanes:
            yield (number, WHOLE), results


def _plan(profile: Profile, images: int, todo: list[int]) -> list[list[int]]:
    """Shards are cut from the whole list, so that a resumed run forms the same batches as an undisturbed one."""
    batches = min(max(images // (profile.batch_size * LEAST_SHARDS), 1), MOST_BATCHES[profile.device])
    groups: dict[int, list[int]] = {}
    for at in todo:
        groups.setdefault(at // (batches * profile.batch_size), []).append(at)
    return list(groups.values())
