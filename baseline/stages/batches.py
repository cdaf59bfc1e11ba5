"""From opened pictures to their faces, a batch at a time. A picture that fails takes no other with it."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from baseline.core.devices import PIXELS_PER_BATCH, halving
from baseline.core.errors import ImageError
from baseline.core.faces import Faces
from baseline.imaging.decoder import Opened, decode
from baseline.stages.engine import Engine

LEAST_PIXELS = 128 * 128  # what a tiny picture counts for, since its face costs as much as any


class Input(NamedTuple):
    opened: Opened
    known: Faces | None = None  # its detections, if they need no redoing
    given: Faces | None = None  # the faces that stand in for the detector's


def analysed(engine: Engine, pictures: Iterable[Input | ImageError]) -> list[Faces | ImageError]:
    """Takes the pictures as they are needed, so that they can be read meanwhile."""
    return [result for batch in batches(engine, pictures) for result in halving(partial(_isolating, engine), batch)]


def batches(engine: Engine, pictures: Iterable[Input | ImageError]) -> Iterator[list[Input | ImageError]]:
    """Small pictures make longer batches, so that their faces fill the networks, unless the config fixes the length."""
    full = 0 if engine.experiment.config.compute.images else PIXELS_PER_BATCH[engine.device.type]
    batch, pixels = [], 0
    for picture in pictures:
        batch.append(picture)
        pixels += 0 if isinstance(picture, ImageError) else max(picture.opened.pixels, LEAST_PIXELS)
        if len(batch) >= engine.batch_size and pixels >= full:
            yield batch
            batch, pixels = [], 0
    if batch:
        yield batch


def _isolating(engine: Engine, batch: list[Input | ImageError]) -> list[Faces | ImageError]:
    try:
        return _analysed(engine, batch)
    except ImageError as error:  # a model has refused one of them
        if len(batch) == 1:
            return [ImageError(str(error))]
    return [result for picture in batch for result in _isolating(engine, [picture])]


def _analysed(engine: Engine, batch: list[Input | ImageError]) -> list[Faces | ImageError]:
    frames, errors = decode([it if isinstance(it, ImageError) else it.opened for it in batch], engine.device)
    good = [it for at, it in enumerate(batch) if isinstance(it, Input) and at not in errors]
    given = [picture.given for picture in good if picture.given is not None]
    known = [picture.known for picture in good]
    faces = engine.analyse(frames, known, Faces.join(given) if given else None) if good else Faces.none()
    parts = faces.each_image(len(good))
    return [errors.get(at) or next(parts) for at in range(len(batch))]
