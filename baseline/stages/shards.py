"""The unit of work: one shard of images, from files to stored faces. It knows nothing of who runs it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from baseline.core.devices import halving
from baseline.core.errors import ImageError
from baseline.core.faces import Faces
from baseline.imaging.decoder import decode, each_file
from baseline.imaging.frames import Frames
from baseline.stages.system import System
from baseline.store.forgotten import Forgotten
from baseline.store.shards import Entry, Identity, Source, Store


@dataclass(frozen=True)
class Shard:
    sources: list[Source]
    detected: list[Entry | None]  # detections that are still valid
    detections: Store
    features: Store | None  # None stops after detection


def process_shard(system: System, shard: Shard) -> list[Entry | ImageError]:
    """Decodes each image once and stores what the shard asks for. Gives each image's entry in the last store."""
    stored = zip(shard.detected, shard.detections.read(shard.detected), strict=True)
    jobs = list(zip(shard.sources, (faces if entry else None for entry, faces in stored), strict=True))
    batches = (jobs[start : start + system.batch_size] for start in range(0, len(jobs), system.batch_size))
    work = partial(_isolating, system, shard.features is not None)
    results = [result for batch in batches for result in halving(work, batch)]
    done = {at: result for at, result in enumerate(results) if not isinstance(result, ImageError)}
    if forgotten := Forgotten.of(shard.detections.work):
        done = {at: (identity, forgotten.cleared(identity.path, faces)) for at, (identity, faces) in done.items()}
    new = {at: (identity, replace(faces, features=None)) for at, (identity, faces) in done.items()}
    entries = _store(shard.detections, {at: result for at, result in new.items() if shard.detected[at] is None})
    if shard.features is not None:
        entries = _store(shard.features, done)
    return [result if isinstance(result, ImageError) else entries[at] for at, result in enumerate(results)]


def analyse(system: System, frames: Frames, known: Sequence[Faces | None], given: Faces | None, embed: bool) -> Faces:
    """The faces of a batch, with their features if `embed`. `known` holds the detections that need no redoing."""
    parts = [faces for faces in known if faces is not None]
    if len(parts) < len(frames):
        found = system.detector(frames, given).per_image(len(frames))
        parts = [new if old is None else old for new, old in zip(found, known, strict=True)]
    faces = Faces.join(parts)
    return replace(faces, features=system.extractor(frames, faces)) if embed else faces


Job = tuple[Source, Faces | None]
Result = tuple[Identity, Faces] | ImageError


def _isolating(system: System, embed: bool, jobs: list[Job]) -> list[Result]:
    """An image that a model refuses does not take its batch with it."""
    try:
        return _batch(system, jobs, embed)
    except ImageError as error:
        if len(jobs) == 1:
            return [ImageError(str(error))]
    return [result for job in jobs for result in _isolating(system, embed, [job])]


def _batch(system: System, jobs: list[Job], embed: bool) -> list[Result]:
    reads = each_file(Source.read, [source for source, _ in jobs], system.device)
    files = {at: read for at, read in enumerate(reads) if not isinstance(read, ImageError)}
    frames, refused = decode([data for data, _ in files.values()], system.device, system.decoder)
    results: dict[int, Result] = {at: read for at, read in enumerate(reads) if isinstance(read, ImageError)}
    results |= {at: refused[place] for place, at in enumerate(files) if place in refused}
    if good := [at for at in files if at not in results]:
        given = [faces for at in good if (faces := jobs[at][0].given) is not None]
        faces = analyse(system, frames, [jobs[at][1] for at in good], Faces.join(given) if given else None, embed)
        results |= {at: (files[at][1], part) for at, part in zip(good, faces.per_image(len(good)), strict=True)}
    return [results[at] for at in range(len(jobs))]


def _store(store: Store, results: dict[int, tuple[Identity, Faces]]) -> dict[int, Entry]:
    if not results:
        return {}
    identities, parts = zip(*results.values(), strict=True)
    return dict(zip(results, store.add(identities, Faces.join(parts)), strict=True))
