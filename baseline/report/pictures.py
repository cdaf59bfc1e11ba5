"""What a page takes from the images: thumbnails and sharpness. Each file is decoded once."""

import base64
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import simplejpeg

from baseline.core.errors import ImageError
from baseline.core.opencv import cv2
from baseline.core.progress import progress
from baseline.formats.protocol import ImageSet
from baseline.imaging.reader import decode_rgbx, read_bytes, reading_threads
from baseline.store.forgotten import Forgotten

SCENE, PORTRAIT = (320, 3.0), (160, 1.25)  # a picture's side in pixels, and in units of its box's longer side
PATCH, CORE = 48, 0.7  # sharpness is measured on the middle of the box, which is face and not background
HIDDEN_MARGIN = 0.15  # around a forgotten face, in units of its box


class Pictures:
    """First collects what is wanted, then reads it."""

    def __init__(self, forgotten: Forgotten) -> None:
        self.forgotten = forgotten
        self.thumbnails: dict[int, str] = {}  # data URLs, by the number that `want` gave
        self.sharpness: dict[int, float] = {}  # by the face's line in the protocol
        self.failures: dict[str, str] = {}
        self._numbers: dict[tuple, int] = {}
        self._shown: dict[Path, dict[int, tuple[np.ndarray, int]]] = defaultdict(dict)
        self._measured: dict[Path, dict[int, np.ndarray]] = defaultdict(dict)

    def want(self, path: Path, box: np.ndarray, pixels: int, margin: float) -> tuple[int, np.ndarray]:
        """The number of a picture around the box, and the square that it shows."""
        side = max(margin * box[2:].max(), 8)
        window = np.array([*(box[:2] + (box[2:] - side) / 2), side, side])
        number = self._numbers.setdefault((path, pixels, *window.tolist()), len(self._numbers))
        self._shown[path][number] = window, pixels
        return number, window

    def want_sharpness(self, images: ImageSet, most: int) -> None:
        """Of all faces in a random sample of images. Those already wanted hold errors, so they would bias it."""
        labels = images.labelled()
        chosen = np.random.default_rng(0).permutation(np.unique(labels.image))[:most]
        for face in np.flatnonzero(np.isin(labels.image, chosen) & ~labels.excluded):
            path = images.directory / images.files[labels.image[face]]
            self._measured[path][int(labels.lines[face])] = labels.boxes[face]

    def read(self) -> None:
        paths = sorted({*self._shown, *self._measured})
        with ThreadPoolExecutor(reading_threads()) as pool:
            list(progress("report", len(paths), iterable=pool.map(self._read, paths), delay=2))

    def _read(self, path: Path) -> None:
        try:
            pixels = decode_rgbx(read_bytes(path))
        except ImageError as error:
            self.failures[str(path)] = str(error)
            return
        for line, box in self._measured.get(path, {}).items():
            if (value := sharpness(pixels, box)) is not None:
                self.sharpness[line] = value
        if cover := self.forgotten.cover(path):
            pixels = blacked_out(pixels, cover.boxes)
        for number, (window, size) in self._shown.get(path, {}).items():
            self.thumbnails[number] = thumbnail(pixels, window, size)


def blacked_out(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    pixels = pixels.copy()
    for corner, sides in boxes.reshape(-1, 2, 2):
        _cut(pixels, corner - HIDDEN_MARGIN * sides, corner + (1 + HIDDEN_MARGIN) * sides)[0].fill(0)
    return pixels


def thumbnail(pixels: np.ndarray, window: np.ndarray, size: int) -> str:
    """A square of the image, black beyond its edges. Encoded from bare pixels, so it has no metadata."""
    corner, scale = window[:2], size / window[2]
    picture = np.zeros((size, size, 3), np.uint8)
    part, low = _cut(pixels, corner, corner + window[2:])
    if part.size:
        (left, top), (right, bottom) = _whole((np.array([low, low + part.shape[1::-1]]) - corner) * scale, size)
        if right > left and bottom > top:
            picture[top:bottom, left:right] = _resize(part, right - left, bottom - top)[..., :3]
    encoded = simplejpeg.encode_jpeg(picture, quality=70, colorsubsampling="420")
    return "data:image/jpeg;base64," + base64.b64encode(encoded).decode()


def sharpness(pixels: np.ndarray, box: np.ndarray) -> float | None:
    """Fine detail relative to contrast, at one size: the deviation of the Laplacian over that of the grey values."""
    centre, reach = box[:2] + box[2:] / 2, CORE * box[2:] / 2
    part, _ = _cut(pixels, centre - reach, centre + reach)
    if not part.size:
        return None
    grey = cv2.cvtColor(_resize(part, PATCH, PATCH), cv2.COLOR_RGBA2GRAY).astype(np.float32)
    return float(cv2.Laplacian(grey, -1).std() / max(grey.std(), 1))


def _cut(pixels: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The part of a window that lies inside the image, and its corner."""
    low, high = _whole(np.array([low, high]), pixels.shape[1::-1])
    return pixels[low[1] : high[1], low[0] : high[0]], low


def _whole(points: np.ndarray, limit: int | tuple[int, ...]) -> np.ndarray:
    return np.nan_to_num(points).clip(0, limit).round().astype(int)


def _resize(part: np.ndarray, width: int, height: int) -> np.ndarray:
    return cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA if len(part) > height else cv2.INTER_CUBIC)
