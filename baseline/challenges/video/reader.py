"""Reading a video file frame by frame. Cameras, pipes, addresses and playlists are refused."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from baseline.challenges.video.extra import library
from baseline.core.errors import BaselineError

# FFmpeg gets an open file and no protocol, so nothing in the file can make it open anything else.
ONLY_THIS_FILE = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg", "protocol_whitelist": "none"}
MAX_PIXELS = 8192 * 4320


@contextmanager
def open_video(path: Path) -> Iterator["Video"]:
    if not path.is_file():
        raise BaselineError(f"{path} is not a file. Only video files are read: no cameras, pipes or addresses")
    av = library("av")
    with open(path, "rb") as stream:
        try:
            container = av.open(stream, container_options=ONLY_THIS_FILE, metadata_errors="ignore")
        except (av.FFmpegError, OSError):
            raise BaselineError(f"{path} is not a whole video in a format such as MP4, MOV, MKV or AVI") from None
        with container:
            yield Video(path, container)


class Video:
    def __init__(self, path: Path, container: Any) -> None:
        stream = container.streams.best("video")
        if stream is None or stream.codec_context is None or not (stream.average_rate or stream.guessed_rate):
            raise BaselineError(f"{path} has no video stream that can be decoded")
        if stream.width * stream.height > MAX_PIXELS:
            raise BaselineError(f"{path}: {stream.width} x {stream.height} is more than the limit of 8192 x 4320")
        self.path, self._container, self._stream = path, container, stream
        self.rate: Fraction = stream.average_rate or stream.guessed_rate
        self.size: tuple[int, int] = stream.width, stream.height
        self.length: int | None = stream.frames or None

    def frames(self, shrink: int = 1) -> Iterator[np.ndarray]:
        """Upright RGBX pictures: every `shrink`th one, with its sides divided by `shrink`."""
        av, count, span = library("av"), 0, 0.0
        converter = av.video.reformatter.VideoReformatter()
        width, height = (side // shrink for side in self.size)
        start = float((self._stream.start_time or 0) * self._stream.time_base)
        self._stream.codec_context.options = {"err_detect": "explode"}  # rather than paint over the damage
        try:
            for frame in self._container.decode(self._stream):
                if count % shrink == 0:
                    pixels = converter.reformat(frame, width, height, "rgba", interpolation="AREA").to_ndarray()
                    yield np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
                count += 1
                shown = float((frame.duration or 0) * self._stream.time_base)
                span = max(span, (frame.time or 0) + shown - start, float(count / self.rate))
        except av.FFmpegError as error:
            raise BaselineError(f"{self.path} is damaged or cut off after {count} frames ({error.strerror})") from None
        if not count or span < self._declared_end() - start - 3 / self.rate:
            raise BaselineError(f"{self.path} is cut off after {count} frames; copy it again")

    def _declared_end(self) -> float:
        """In seconds, by the file's header. Each format keeps it in another place."""
        stream = self._stream
        if self._container.format.name == "avi":
            return float(stream.frames * stream.time_base)
        if stream.duration:
            return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
        parts = stream.metadata.get("DURATION", "0").split(":")
        return sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
