"""The figures of docs/clusters.md. The rates need two idle cores.

python benchmarks/cluster.py                                  18 MP frames and untrained SE-VGG2 weights, both made here
python benchmarks/cluster.py -d DATA --extractor lbphs        your own validation images and extractor
"""

import pickle
import tempfile
import time
import tracemalloc
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np

from baseline.benchmark.inputs import make_features, make_frames, make_weights, repeat
from baseline.core.faces import Faces
from baseline.evaluation.tables import format_table
from baseline.execution.clusters import Local
from baseline.execution.resident import Order
from baseline.execution.tasks import finished
from baseline.execution.workers import WHOLE, Workers, _call
from baseline.formats.protocol import Protocol
from baseline.scoring.templates import Templates
from baseline.stages.detect import write_detections
from baseline.stages.process import Processed, process
from baseline.stages.score import write_recognition
from baseline.stages.shards import Shard
from baseline.stages.system import System
from baseline.store.shards import Entry

FRAMES, FACES, SHARDS_PER_TASK, SUBJECTS = 64, 25, 8, 1000  # a large GPU's shard and task; 25 boxes in each frame
RUN = 10_000_000 / FRAMES  # shards


def on_workers(cluster, **settings):
    system = System(device="cpu", force=True, **settings)
    system.workers = Workers(cluster, settings)
    return system


def seconds(work, clock=time.perf_counter):
    start = clock()
    work()
    return clock() - start


def steady_rate(workers, images, repeats, **settings):
    """Frames per second once the workers have started, loaded their models and seen a few frames."""
    with on_workers(Local(workers, cores=1), **settings) as system:
        sources = system.sources(images)
        process(system, sources[:8], "warm-up", embed=True)
        timed = partial(process, system, sources, f"{workers} workers", embed=True)
        return len(sources) / min(seconds(timed) for _ in range(repeats))


def answer(call):
    """What a worker sends back, without the work."""
    return [
        [Entry(shard.features.folder / f"{0:024}.h5", at, f"{at:024}") for at in range(len(shard.sources))]
        for shard in call.args[1]
    ]


def dask_costs(system, shards, count):
    """Client and scheduler share this process, so its CPU time is theirs."""
    order = Order("benchmark", True, system.profile(True))

    def task():
        return partial(answer, _call(order, shards, [(number, WHOLE) for number in range(SHARDS_PER_TASK)]))

    with closing(Local(2, cores=1)) as cluster:
        list(finished(cluster, ((number, task()) for number in range(8))))
        spent = seconds(lambda: list(finished(cluster, ((n, task()) for n in range(count)))), time.process_time)
    sent = len(pickle.dumps(task())) + len(pickle.dumps(task()()))
    return spent / count / SHARDS_PER_TASK, sent / SHARDS_PER_TASK


def shard_costs(folder, count):
    system = System(extractor="lbphs", device="cpu", work=folder / "work")
    store = system.features
    make_features(folder, store, count * FRAMES * FACES, subjects=1, per_image=FACES)
    images = Protocol(folder).validation
    sources = system.sources(images)
    found = Processed(store, store.find(sources), {})
    faces = Faces.join(list(store.read(found.entries[:FRAMES])))
    identities = [source.read()[1] for source in sources[:FRAMES]]
    detections, features = (replace(one, work=folder / "written") for one in system.stores(embed=True))

    def write():
        for _ in range(count):
            detections.add(identities, replace(faces, features=None))
            features.add(identities, faces)

    vectors = np.random.default_rng(0).standard_normal((SUBJECTS, 2048), np.float32)
    templates = Templates(np.arange(1, SUBJECTS + 1), vectors, np.zeros(0, int), None, store.settings)

    def score():
        write_detections(folder / "detections.txt", images, found, system)
        write_recognition(folder / "scores.txt", images, found, templates, system)

    shards = [Shard(sources[at::count], [None] * FRAMES, detections, features) for at in range(SHARDS_PER_TASK)]
    dask, sent = dask_costs(system, shards, 4 * count)
    times = {
        "scheduler and client, CPU time": dask,
        "writing it, on a worker": seconds(write) / count,
        "reading its index and checking its images, on resuming": seconds(lambda: store.find(sources)) / count,
        "scoring it and writing both score files": seconds(score) / count,
    }
    tracemalloc.start()
    store.find(system.sources(Protocol(folder).validation))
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
def main(data, extractor, weights, frames, repeats, shards):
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
