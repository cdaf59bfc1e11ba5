"""Faces in the pictures that a caller hands over. Nothing of them is stored."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from torch import Tensor

from baseline.core.errors import ImageError
from baseline.core.experiment import Experiment
from baseline.core.faces import Faces
from baseline.execution.executor import Executor
from baseline.formats.protocol import ImageSet
from baseline.imaging.decoder import each_file, open_array, open_file
from baseline.imaging.reader import read_bytes, read_image
from baseline.stages.batches import Input, analysed
from baseline.stages.engine import Engine, setup_of
from baseline.store.forgotten import uncovered
from baseline.store.lists import forgotten_among

LEAST_TASKS, MOST_PER_TASK = 8, 256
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
    engine.detector.check_searches()
    pictures = pictures.paths if isinstance(pictures, ImageSet) else pictures
    items: list[Picture] = [pictures] if is_one(pictures) else list(pictures)  # type: ignore[list-item, arg-type]
    forgotten = forgotten_among((item for item in items if isinstance(item, str | Path)), work)
    numbered, size = list(enumerate(items)), max(min(len(items) // LEAST_TASKS, MOST_PER_TASK), engine.batch_size)
    tasks = [numbered[start : start + size] for start in range(0, len(items), size)]
    found = {at: faces for (at, _), faces in executor.map(setup, _faces, tasks) if faces is not None}
    return [
        uncovered(found[at], forgotten.cover(item) if isinstance(item, str | Path) else None) for at, item in numbered
    ]


def _faces(engine: Engine, task: list[tuple[int, Picture]]) -> list[Faces]:
    def opened(picture: Picture) -> Input:
        if isinstance(picture, str | Path):
            return Input(open_file(read_bytes(picture), engine.decoder))
        return Input(open_array(pixels_of(picture)))

    pictures = [picture for _, picture in task]
    results = analysed(engine, each_file(opened, pictures, engine.device))
    for picture, result in zip(pictures, results, strict=True):
        if isinstance(result, ImageError):
            raise ImageError(f"{picture}: {result}") if isinstance(picture, str | Path) else result
    return [faces for faces in results if isinstance(faces, Faces)]


def pixels_of(picture: Picture) -> np.ndarray:
    if isinstance(picture, str | Path):
        return read_image(picture)
    if isinstance(picture, Image.Image):  # its array may hold a palette's numbers, or lie on its side
        upright = ImageOps.exif_transpose(picture)
        return np.asarray(upright if upright.mode.startswith(("I", "F")) else upright.convert("RGB"))
    pixels = picture.numpy(force=True) if isinstance(picture, Tensor) else np.asarray(picture)
    if pixels.shape[1:] == (3,):
        raise ImageError(f"a picture of shape {pixels.shape} is one row of pixels; give the whole picture as one array")
    return pixels
