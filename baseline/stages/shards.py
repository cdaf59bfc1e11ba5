"""The unit of work: one shard of images, from files to stored faces. It knows nothing of who runs it."""

from dataclasses import dataclass, replace

from baseline.core.errors import ImageError
from baseline.core.faces import Faces
from baseline.imaging.decoder import each_file, open_file
from baseline.stages.batches import Input, analysed
from baseline.stages.engine import Engine
from baseline.store.forgotten import Cover, uncovered
from baseline.store.shards import Entry, Identity, Source, Store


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
    [stored] = detections.read([[job.detected for job in jobs]])
    known, identities = stored.per_image(len(jobs)), dict[int, Identity]()

    def read(at: int) -> Input:
        job = jobs[at]
        data, identities[at] = job.source.read()
        opened = open_file(data, engine.decoder, identities[at].content)
        return Input(opened, known[at] if job.detected else None, job.source.given)

    def add(store: Store, parts: dict[int, Faces]) -> dict[int, Entry]:
        entries = store.add([identities[at] for at in parts], Faces.join([*parts.values()])) if parts else []
        return dict(zip(parts, entries, strict=True))

    results = analysed(engine, each_file(read, range(len(jobs)), engine.device))
    done = {at: uncovered(faces, jobs[at].cover) for at, faces in enumerate(results) if isinstance(faces, Faces)}
    new = {at: replace(faces, features=None, lengths=None) for at, faces in done.items() if not jobs[at].detected}
    entries = add(detections, new)
    if features:
        entries = add(features[0], done)
    return [result if isinstance(result, ImageError) else entries[at] for at, result in enumerate(results)]
