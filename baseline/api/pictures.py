"""Faces in the pictures that a caller hands over. Nothing of them is stored."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from torch import Tensor

from baseline.core.devices import halving
from baseline.core.errors import BaselineError, ImageError
from baseline.core.experiment import Experiment
from baseline.core.faces import Faces
from baseline.execution.executor import Executor
from baseline.formats.protocol import ImageSet
from baseline.imaging.decoder import decode, each_file
from baseline.imaging.frames import Frames
from baseline.imaging.reader import read_bytes, read_image
from baseline.stages.engine import Engine, setup_of
from baseline.store.forgotten import uncovered
from baseline.store.lists import forgotten_in

Picture = str | Path | np.ndarray | Tensor | Image.Image
Pictures = Picture | ImageSet | Iterable[Picture]


def is_one(pictures: Pictures) -> bool:
    if isinstance(pictures, Tensor):
        return pictures.ndim < 4
    if isinstance(pictures, np.ndarray):
        return pictures.ndim < 4 and pictures.dtype.kind not in "UO"
    return isinstance(pictures, str | Path) or not isinstance(pictures, Iterable | ImageSet)


def analyse(pictures: Pictures, experiment: Experiment, work: Path, executor: Executor) -> list[Faces]:
    setup = setup_of(experiment)
    engine = executor.state(setup)
    if engine.detector.declared.listed:
        raise BaselineError(f"{engine.detector.name} lists the faces of a data set; it cannot search new pictures")
    pictures = pictures.paths if isinstance(pictures, ImageSet) else pictures
    items: list[Picture] = [pictures] if is_one(pictures) else list(pictures)  # type: ignore[list-item, arg-type]
    folders = {Path(item).parent for item in items if isinstance(item, str | Path)}
    forgotten = forgotten_in(*folders, work=work)
    numbered = list(enumerate(items))
    batches = [numbered[start : start + engine.batch_size] for start in range(0, len(items), engine.batch_size)]
    found = {at: faces for (at, _), faces in executor.map(setup, _work, batches) if faces is not None}
    return [
        uncovered(found[at], forgotten.cover(item) if isinstance(item, str | Path) else None) for at, item in numbered
    ]


def _work(engine: Engine, batch: list[tuple[int, Picture]]) -> list[Faces]:
    return halving(partial(_faces, engine), [picture for _, picture in batch])


def _faces(engine: Engine, batch: list[Picture]) -> list[Faces]:
    return engine.analyse(_frames(engine, batch), [None] * len(batch)).per_image(len(batch))


def _frames(engine: Engine, batch: list[Picture]) -> Frames:
    if not all(isinstance(picture, str | Path) for picture in batch):
        return Frames.of(list(map(_pixels, batch)), engine.device)
    files = each_file(lambda path: read_bytes(str(path)), batch, engine.device)
    errors = {at: file for at, file in enumerate(files) if isinstance(file, ImageError)}
    if not errors:
        frames, errors = decode([file for file in files if isinstance(file, bytes)], engine.device, engine.decoder)
    if errors:
        raise ImageError("; ".join(f"{batch[at]}: {error}" for at, error in errors.items()))
    return frames


def _pixels(picture: Picture) -> np.ndarray:
    if isinstance(picture, str | Path):
        return read_image(picture)
    if isinstance(picture, Image.Image):  # its array may hold a palette's numbers, or lie on its side
        upright = ImageOps.exif_transpose(picture)
        return np.asarray(upright if upright.mode.startswith(("I", "F")) else upright.convert("RGB"))
    pixels = picture.numpy(force=True) if isinstance(picture, Tensor) else np.asarray(picture)
    if pixels.shape[1:] == (3,):
        raise ImageError(f"a picture of shape {pixels.shape} is one row of pixels; give the whole picture as one array")
    return pixels
