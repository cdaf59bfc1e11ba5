"""A source's boxes in pixels of the upright picture, checked against the picture itself."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from baseline.core.errors import ImageError
from baseline.core.progress import progress
from baseline.datasets.source import SHARES, Picture
from baseline.imaging.reader import TURNS, open_header, orientation, read_bytes, reading_threads


def measured(pictures: list[Picture], faults: list[str]) -> list[Picture]:
    with ThreadPoolExecutor(reading_threads()) as pool:
        headers = pool.map(_header, [picture.path for picture in pictures])
        found = list(progress("pictures", len(pictures), iterable=headers, delay=2))
    kept, seen = [], dict[Path, Picture]()
    for picture, header in zip(pictures, found, strict=True):
        if (earlier := seen.setdefault(picture.path.resolve(), picture)) is not picture:
            faults.append(f"{picture.where}: {picture.path} is also listed by {earlier.where}")
        elif isinstance(header, ImageError):
            faults.append(f"{picture.where}: {picture.path}: {header}")
        else:
            kept.append(_in_pixels(picture, header[0], header[1], faults))
    return kept


def _header(path: Path) -> tuple[tuple[int, int], int] | ImageError:
    """The size as stored, and the EXIF orientation."""
    try:
        image = open_header(read_bytes(path))
    except ImageError as error:
        return error
    return image.size, orientation(image)


def _in_pixels(picture: Picture, stored: tuple[int, int], turned: int, faults: list[str]) -> Picture:
    mirror, turns = TURNS.get(turned, (False, 0))
    size = stored[::-1] if turns % 2 else stored
    boxes = np.array([box.box for box in picture.boxes], float).reshape(-1, 4)
    if picture.size == SHARES:
        boxes *= np.tile(size, 2)
    elif picture.size == stored != size:  # the labelling tool showed the picture on its side
        boxes = _upright(boxes, stored, mirror, turns)
    elif picture.size and all(picture.size) and picture.size != size:
        drawn = "{:g} x {:g}".format(*picture.size)
        faults.append(
            f"{picture.where}: the boxes are for {drawn} pixels, but {picture.path} has {size[0]} x {size[1]}"
        )
        return picture
    kept = {}
    for box, values in zip(picture.boxes, boxes.round(2), strict=True):
        if not (np.isfinite(values).all() and (values[2:] > 0).all()):
            faults.append(f"{box.where}: the box in {picture.path.name} needs a width and a height above zero")
        elif (values[:2] >= size).any() or (values[:2] + values[2:] <= 0).any():
            faults.append(f"{box.where}: the box lies outside {picture.path.name}")
        elif picture.size != SHARES and values.max() <= 1 and values[2:].min() < 1:
            faults.append(f"{box.where}: the box seems to be in shares of {picture.path.name}; it must be in pixels")
        else:  # a box that was drawn twice is one face
            kept[*values, box.person, box.ignored] = replace(box, box=tuple(values.tolist()))
    return replace(picture, boxes=list(kept.values()), size=size)


def _upright(boxes: np.ndarray, stored: tuple[int, int], mirror: bool, turns: int) -> np.ndarray:
    (left, top, width, height), (across, down) = boxes.T, stored
    if mirror:
        left = across - left - width
    for _ in range(turns):
        left, top, width, height, across, down = top, across - left - width, height, width, down, across
    return np.column_stack([left, top, width, height])
