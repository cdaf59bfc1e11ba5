"""An MP4 file with the tracks drawn in. It carries none of its source's metadata."""

from collections.abc import Callable, Iterator, Sequence
from colorsys import hsv_to_rgb
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np

from baseline.challenges.video.corners import to_corners
from baseline.challenges.video.extra import library
from baseline.core.files import writing
from baseline.core.opencv import cv2

LONGEST_SIDE = 1920
TICK = Fraction(1, 90_000)  # seconds
Draw = Callable[[float, np.ndarray, np.ndarray, np.ndarray, Sequence[str]], None]


def drawn_files(path: Path | None, names: Sequence[str]) -> list[Path | None]:
    """`path` is a folder, or the MP4 file of a single video."""
    if path is None or path.suffix.lower() == ".mp4":
        return [path] * len(names)
    return [path / f"{name}.mp4" for name in names]


@contextmanager
def drawing(path: Path, rate: float | Fraction) -> Iterator[Draw]:
    """Gives a function that adds a frame from its time in seconds, RGBX pixels, boxes, their ids and their captions."""
    av = library("av")
    with writing(path, "wb", private=True) as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream("h264", Fraction(rate).limit_denominator(1001), {"preset": "veryfast"})
        codec = stream.codec_context
        codec.time_base = TICK
        sized = False

        def draw(now: float, pixels: np.ndarray, boxes: np.ndarray, ids: np.ndarray, captions: Sequence[str]) -> None:
            nonlocal sized
            own = np.array(pixels.shape[1::-1])
            if not sized:  # H.264 needs even sides
                codec.width, codec.height = ((own * min(LONGEST_SIDE / own.max(), 1) + 1) // 2 * 2).astype(int).tolist()
                sized = True
            size = codec.width, codec.height
            picture = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
            _mark(picture, to_corners(boxes) * np.tile(size / own, 2), ids, captions)
            frame = av.VideoFrame.from_ndarray(picture, "rgba")
            frame.pts, frame.time_base = round(now / TICK), TICK
            container.mux(stream.encode(frame))

        yield draw
        container.mux(stream.encode())


def _mark(picture: np.ndarray, corners: np.ndarray, ids: np.ndarray, captions: Sequence[str]) -> None:
    line = max(min(picture.shape[:2]) // 360, 1)
    corners = corners + line * np.array([-1, -1, 1, 1])  # so that the line does not hide a tiny target
    for box, number, caption in zip(corners.clip(-1e4, 1e4).round().astype(int).tolist(), ids, captions, strict=True):
        colour = [255 * part for part in (*hsv_to_rgb(number * 0.618 % 1, 0.7, 1), 1)]
        cv2.rectangle(picture, box[:2], box[2:], colour, line)
        place = max(box[0], 0), max(box[1] - 3 * line, 12 * line)
        for x, ink in ((line, (0, 0, 0, 255)), (0, colour)):
            origin = place[0] + x, place[1] + x
            cv2.putText(picture, caption, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.4 * line, ink, line, cv2.LINE_AA)
