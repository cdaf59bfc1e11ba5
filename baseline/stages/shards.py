"""The unit of work: one shard of images, from files to stored faces. It knows nothing of who runs it."""

from dataclasses import dataclass, replace
from functools import partial

from baseline.core.devices import halving
from baseline.core.errors import ImageError
from baseline.core.faces import Faces
from baseline.imaging.decoder import decode, each_file
from baseline.stages.engine import Engine
from baseline.store.forgotten import Cover, uncovered
from baseline.store.shards import Entry, Identity, Source, Store

Known = tuple[Source, Faces | None]  # an image, with its detections if they need no redoing
Analysed = tuple[Identity, Faces]


@dataclass(frozen=True)
class Job:
    """One image that lacks a result."""

    place: int  # in the whole list
    source: Source
    detected: Entry | None  # detections that are still valid
    cover: Cover | None  # what must not be stored


def process_shard(stores: list[Store], engine: Engine, jobs: list[Job]) -> list[Entry | ImageError]:
    """Decodes each image once and fills the stores. Gives each image's entry in the last of them."""
    detections, *features = stores
    stored = zip(jobs, detections.read(job.detected for job in jobs), strict=True)
    images = [(job.source, faces if job.detected else None) for job, faces in stored]
    batches = (images[start : start + engine.batch_size] for start in range(0, len(images), engine.batch_size))
    results = [result for batch in batches for result in halving(partial(_isolating, engine), batch)]
    done = {
        at: (result[0], uncovered(result[1], jobs[at].cover))
        for at, result in enumerate(results)
        if not isinstance(result, ImageError)
    }
    boxes = {at: (identity, replace(faces, features=None, lengths=None)) for at, (identity, faces) in done.items()}
    entries = _store(detections, {at: result for at, result in boxes.items() if not jobs[at].detected})
    if features:
        entries = _store(features[0], done)
    return [result if isinstance(result, ImageError) else entries[at] for at, result in enumerate(results)]


def _isolating(engine: Engine, images: list[Known]) -> list[Analysed | ImageError]:
    """An image that a model refuses does not take its batch with it."""
    try:
        return _batch(engine, images)
    except ImageError as error:
        if len(images) == 1:
            return [ImageError(str(error))]
    return [result for image in images for result in _isolating(engine, [image])]


def _batch(engine: Engine, images: list[Known]) -> list[Analysed | ImageError]:
    reads = each_file(Source.read, [source for source, _ in images], engine.device)
    files = {at: read for at, read in enumerate(reads) if not isinstance(read, ImageError)}
    frames, refused = decode([data for data, _ in files.values()], engine.device, engine.decoder)
    results: dict[int, Analysed | ImageError] = {
        at: read for at, read in enumerate(reads) if isinstance(read, ImageError)
    }
    results |= {at: refused[place] for place, at in enumerate(files) if place in refused}
    if good := [at for at in files if at not in results]:
        given = [faces for at in good if (faces := images[at][0].given) is not None]
        faces = engine.analyse(frames, [images[at][1] for at in good], Faces.join(given) if given else None)
        results |= {at: (files[at][1], part) for at, part in zip(good, faces.per_image(len(good)), strict=True)}
    return [results[at] for at in range(len(images))]


def _store(store: Store, results: dict[int, Analysed]) -> dict[int, Entry]:
    if not results:
        return {}
    identities, parts = zip(*results.values(), strict=True)
    return dict(zip(results, store.add(identities, Faces.join(parts)), strict=True))
