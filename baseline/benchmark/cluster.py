"""The figures for a cluster in docs/performance.md. The rates need two idle cores.

python -m baseline.benchmark.cluster                             made frames of 18 MP, and untrained SE-VGG2
python -m baseline.benchmark.cluster -d DATA --extractor lbphs   your own validation images and extractor
"""

import pickle
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np

from baseline.api.pipeline import Pipeline
from baseline.benchmark.inputs import make_frames, make_stored, make_weights, repeat
from baseline.evaluation.tables import format_table
from baseline.execution.clusters import Local
from baseline.execution.dask import Dask
from baseline.execution.tasks import finished
from baseline.formats.protocol import ImageSet, Protocol
from baseline.scoring.templates import Templates
from baseline.stages import lines
from baseline.stages.detect import write_detections
from baseline.stages.process import process
from baseline.stages.score import score
from baseline.stages.shards import Job
from baseline.store.shards import Entry, Source, Store

FRAMES, FACES, SHARDS_PER_TASK, SUBJECTS = 64, 25, 8, 1000  # a large GPU's shard and task; 25 boxes in each frame
RUN = 10_000_000 / FRAMES  # shards


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def steady_rate(workers: int, images: ImageSet, repeats: int, **settings: Any) -> float:
    """Frames per second once the workers have started, loaded their models and seen a few frames."""
    with Pipeline(device="cpu", force=True, **settings) as system:
        system.executor = Dask(Local(workers, cores=1), system.work)
        experiment, work, executor, _ = system.on(images.directory.parent)
        process(images.first(8), experiment, work, executor)
        timed = partial(process, images, experiment, work, executor)
        return len(images) / min(seconds(timed) for _ in range(repeats))


def answer(stores: list[Store], shards: list[list[Job]]) -> list[list[Entry]]:
    """What a worker sends back, without the work."""
    shard = stores[-1].folder / f"{0:024}.h5"
    return [[Entry(shard, at, f"{at:024}", 0.0, FACES) for at in range(len(jobs))] for jobs in shards]


def dask_costs(stores: list[Store], shards: list[list[Job]], count: int) -> tuple[float, float]:
    """Client and scheduler share this process, so its CPU time is theirs."""
    task = partial(answer, stores, shards)
    with closing(Local(2, cores=1)) as cluster:
        list(finished(cluster, ((number, task) for number in range(8))))
        spent = seconds(lambda: list(finished(cluster, ((n, task) for n in range(count)))), time.process_time)
    sent = len(pickle.dumps(task)) + len(pickle.dumps(task()))
    return spent / count / SHARDS_PER_TASK, sent / SHARDS_PER_TASK


def shard_costs(folder: Path, count: int) -> list[tuple[str, str, str]]:
    system = Pipeline(extractor="lbphs", device="cpu", work=folder / "work")
    store = system.stores()[-1]
    make_stored(folder, store, {"validation": count * FRAMES}, FACES, 2048, FRAMES)
    images, call = Protocol(folder).validation, system.on(folder, results=folder / "results")
    sources = list(map(Source, images.paths))
    [faces] = store.read([store.find(sources[:FRAMES])])
    identities = [source.read()[1] for source in sources[:FRAMES]]
    detections, features = stores = [replace(one, work=folder / "written") for one in system.stores()]

    def write() -> None:
        for _ in range(count):
            detections.add(identities, replace(faces, features=None, lengths=None))
            features.add(identities, faces)

    vectors = np.random.default_rng(0).standard_normal((SUBJECTS, 2048), np.float32)
    templates = Templates(
        {"subjects": np.arange(1, SUBJECTS + 1), "vectors": vectors}, np.zeros(0, int), store.settings
    )

    def scoring_on_workers() -> float:
        """The client's CPU time, after a first call has started the workers."""
        with closing(Dask(Local(2, cores=1), system.work)) as workers, patch.object(lines, "TASKS_FROM", 0):
            scoring = partial(score, images, templates, *call._replace(executor=workers))
            scoring()
            return seconds(scoring, time.process_time)

    found = process(images, *call[:3])
    detections_file = partial(write_detections, images, found, call.experiment, call.results)
    jobs = [Job(at, source, None, None) for at, source in enumerate(sources)]
    dask, sent = dask_costs(stores, [jobs[at::count] for at in range(SHARDS_PER_TASK)], 4 * count)
    times = {
        "scheduler and client, CPU time": dask,
        "writing it, on a worker": seconds(write) / count,
        "reading its index and checking its images, on resuming": seconds(lambda: store.find(sources)) / count,
        "scoring it in one process": seconds(lambda: score(images, templates, *call), time.process_time) / count,
        "scoring it on workers, the client's CPU time": scoring_on_workers() / count,
        "writing its detections": seconds(detections_file, time.process_time) / count,
    }
    tracemalloc.start()
    process(Protocol(folder).validation, *call[:3])
    sizes = {
        "through the scheduler": sent,
        "on disk": sum(path.stat().st_size for path in (folder / "written").rglob("*.h5")),
        "the client's lists": tracemalloc.get_traced_memory()[1] / count,
    }
    tracemalloc.stop()
    rows = [(name, f"{value * 1000:.2f} ms", f"{value * RUN / 60:.1f} min") for name, value in times.items()]
    return rows + [(name, f"{value / 1000:,.1f} kB", f"{value * RUN / 1e9:,.1f} GB") for name, value in sizes.items()]


@click.command()
@click.option("-d", "data", type=click.Path(exists=True))
@click.option("--extractor")
@click.option("--weights", type=click.Path(exists=True))
@click.option("--frames", default=96, help="For each rate.")
@click.option("--repeats", default=2, help="The best counts.")
@click.option("--shards", type=click.IntRange(SHARDS_PER_TASK), default=32, help="For the costs.")
def main(data: str | None, extractor: str | None, weights: Path | None, frames: int, repeats: int, shards: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if extractor in (None, "se-vgg2"):
            weights = weights or make_weights(folder / "untrained.pth")
        originals = Protocol(data).validation if data else make_frames(folder / "frames", 8)
        images = Protocol(repeat(originals, folder / "data", frames)).validation
        settings = {"extractor": extractor, "weights": weights, "work": folder / "work"}
        one, two = (steady_rate(workers, images, repeats, **settings) for workers in (1, 2))
        costs = shard_costs(folder / "costs", shards)
    rates = [(1, f"{one:.2f}", "1.00"), (2, f"{two:.2f}", f"{two / one:.2f}")]
    print(format_table([("one-thread workers", "frames/s", "ratio"), *rates]), end="\n\n")
    print(format_table([("cost", "per shard", "ten million frames"), *costs]))


if __name__ == "__main__":
    main()
