"""Bringing the stores up to date for a list of images. Every stage that needs faces gets them here."""

import logging
import os
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from baseline.core.errors import ImageError
from baseline.core.experiment import Experiment
from baseline.core.progress import progress
from baseline.detection.outside import labelled_faces
from baseline.execution.executor import Executor, Profile
from baseline.formats.protocol import ImageSet
from baseline.stages.engine import engine_of, identified, setup_of
from baseline.stages.shards import Job, process_shard
from baseline.store.processed import Processed
from baseline.store.shards import Entry, Source, Store
from baseline.store.work import Work

log = logging.getLogger(__name__)
MOST_BATCHES = {"cpu": 16, "cuda": 4}  # per shard: a few seconds of work at most
SMALL_FILES = 4_000_000  # bytes: small files get longer shards, up to this or MOST_IMAGES
MOST_IMAGES = 256
LEAST_SHARDS = 32  # a small job gets smaller shards, to keep all lanes busy
FATAL = "each worker that took this image died; it may need more memory than they have"


def process(images: ImageSet, experiment: Experiment, work: Work, executor: Executor) -> Processed:
    """The faces of a set. The 2024 gallery brings its own landmarks, whatever the detector."""
    is_gallery = images.labels is not None and images.labels.landmarks is not None
    listed = labelled_faces if is_gallery else engine_of(experiment, executor).detector.declared.listed
    given = listed(images) if listed else None
    folder = os.path.join(images.directory, "")
    paths = [folder + name for name in images.files]
    sources = list(map(Source, paths) if given is None else map(Source, paths, given))
    return process_sources(sources, images.name, experiment, work, executor)


def process_sources(
    sources: Sequence[Source], name: str, experiment: Experiment, work: Work, executor: Executor
) -> Processed:
    """Finds the faces, and their features, of every source that lacks a valid result."""
    experiment, setup = identified(experiment, executor), setup_of(experiment)
    stores, covers = work.stores(experiment), work.covers(source.path for source in sources)
    detected, entries = _stored(sources, stores, experiment, work)
    jobs = [
        Job(at, Source(Path(source.path).absolute(), source.given), detected[at], covers[at])
        for at, source in enumerate(sources)
        if entries[at] is None
    ]
    log.info("%s: %d images, %s of %d reused", name, len(sources), stores[-1].kind, len(sources) - len(jobs))
    failures = {}
    if jobs:
        shards = _shards(executor.profile(setup), sources, jobs)
        readable = next((Path(job.source.path) for job in jobs if os.access(job.source.path, os.R_OK)), None)
        finished = executor.map(setup, partial(process_shard, stores), shards, readable)
        with progress(f"{name} {stores[-1].kind} on {experiment.hardware}", len(jobs)) as bar, closing(finished):
            for job, result in finished:
                if result is None or isinstance(result, ImageError):
                    failures[str(Path(sources[job.place].path))] = str(result or FATAL)
                else:
                    entries[job.place] = result
                bar.update()
    for path, cause in sorted(failures.items()):
        log.warning("%s: %s", path, cause)
    return Processed(stores[-1], entries, covers, failures)


def _stored(
    sources: Sequence[Source], stores: list[Store], experiment: Experiment, work: Work
) -> tuple[list[Entry | None], list[Entry | None]]:
    """Each source's valid detections, and its valid entry in the last store."""
    if work.force:
        return [None] * len(sources), [None] * len(sources)
    detected = stores[0].find(sources)
    if experiment.detects_only:
        return detected, list(detected)
    # Format 1 did not keep the features' lengths, which only the cosine is known to do without.
    extracted = stores[1].find(sources, having="boxes" if experiment.option("scorer") == "cosine" else "lengths")
    pairs = zip(detected, extracted, strict=True)
    return detected, [None if boxes and entry and boxes.geometry != entry.geometry else entry for boxes, entry in pairs]


def _shards(profile: Profile, sources: Sequence[Source], jobs: list[Job]) -> list[list[Job]]:
    """Shards are cut from the whole list, so that a resumed run forms the same batches as an undisturbed one."""
    small = min(SMALL_FILES // _largest_of_a_sample(sources), MOST_IMAGES)
    most = max(MOST_BATCHES[profile.device], small // profile.batch_size)
    batches = min(max(len(sources) // (profile.batch_size * LEAST_SHARDS), 1), most)
    shards: dict[int, list[Job]] = {}
    for job in jobs:
        shards.setdefault(job.place // (batches * profile.batch_size), []).append(job)
    return list(shards.values())


def _largest_of_a_sample(sources: Sequence[Source]) -> int:
    """In bytes."""
    sizes = [1]
    for source in sources[:: len(sources) // LEAST_SHARDS + 1]:
        with suppress(OSError):
            sizes.append(os.path.getsize(source.path))
    return max(sizes)
