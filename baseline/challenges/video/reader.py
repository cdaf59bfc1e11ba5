"""Reading a video file frame by frame. Cameras, pipes, addresses and playlists are refused."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np

from baseline.challenges.video.clock import Clock
from baseline.challenges.video.extra import library
from baseline.core.errors import BaselineError

# FFmpeg gets an open file and no protocol, so nothing in the file can make it open anything else.
ONLY_THIS_FILE = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg", "protocol_whitelist": "none"}
MAX_PIXELS = 8192 * 4320
ASF_FILE_PROPERTIES = UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le


@contextmanager
def open_video(path: Path) -> Iterator["Video"]:
    if not path.is_file():
        raise BaselineError(f"{path} is not a file. Only video files are read: no cameras, pipes or addresses")
    av = library("av")
    any_metadata = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}  # built in since
    with open(path, "rb") as stream:
        try:
            container = av.open(stream, container_options=ONLY_THIS_FILE, **any_metadata)
        except (av.FFmpegError, OSError):
            raise BaselineError(f"{path} is not a whole video in a format such as MP4, MOV, MKV or AVI") from None
        with container:
            if container.format.name == "asf" and path.stat().st_size < _declared_bytes(path):
                raise BaselineError(f"{path} is cut off after {path.stat().st_size:,} bytes; copy it again")
            yield Video(path, container)


def _declared_bytes(wmv: Path) -> int:
    """FFmpeg disregards the length in the header of a WMV file that is much smaller than the header says."""
    with open(wmv, "rb") as stream:
        properties = stream.read(1 << 16).partition(ASF_FILE_PROPERTIES)[2]
    is_broadcast = int.from_bytes(properties[72:76], "little") & 1  # then the size was not known yet
    return 0 if is_broadcast else int.from_bytes(properties[24:32], "little")


class Video:
    def __init__(self, path: Path, container: Any) -> None:
        stream = container.streams.best("video")
        if stream is None or stream.codec_context is None or not (stream.average_rate or stream.guessed_rate):
            raise BaselineError(f"{path} has no video stream that can be decoded")
        self.path, self._container, self._stream = path, container, stream
        self.rate: Fraction = stream.average_rate or stream.guessed_rate
        self.size: tuple[int, int] = stream.codec_context.width, stream.codec_context.height
        self._check_size(*self.size)
        self.length: int | None = stream.frames or None
        self._reached = 0.0  # how far the data goes, in the seconds of the file's own time stamps

    def frames(self, shrink: int = 1) -> Iterator[tuple[float, np.ndarray]]:
        """Every `shrink`th frame's time in seconds, and its upright RGBX pixels with the sides divided by `shrink`."""
        av, count, clock = library("av"), 0, Clock(self.rate)
        converter = av.video.reformatter.VideoReformatter()
        try:
            for frame in self._decoded():
                if count == 0:  # a stream's header need not know the size
                    self._check_size(frame.width, frame.height)
                    width, height = frame.width // shrink, frame.height // shrink
                now = clock(frame.time)
                if count % shrink == 0:
                    pixels = converter.reformat(frame, width, height, "rgba", interpolation="AREA").to_ndarray()
                    yield now, np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
                count += 1
        except av.FFmpegError as error:
            raise BaselineError(f"{self.path} is damaged or cut off after {count} frames ({error.strerror})") from None
        start = float((self._stream.start_time or 0) * self._stream.time_base)
        if not count or max(self._reached, start + count / self.rate) < self._declared_end() - 3 / self.rate:
            raise BaselineError(f"{self.path} is cut off after {count} frames; copy it again")

    def _decoded(self) -> Iterator[Any]:
        """From the first key frame on: a recording of a broadcast starts with pictures that refer to earlier ones."""
        self._stream.codec_context.options = {"err_detect": "explode"}  # rather than paint over the damage
        one_length_for_all = self._container.format.name == "asf"  # sound included
        started = False
        for packet in self._container.demux():
            is_video = packet.stream.index == self._stream.index
            if packet.pts is not None and (is_video or one_length_for_all):
                self._reached = max(self._reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            started = started or (is_video and packet.is_keyframe)
            if is_video and started:
                yield from packet.decode()

    def _check_size(self, width: int, height: int) -> None:
        if width * height > MAX_PIXELS:
            raise BaselineError(f"{self.path}: {width} x {height} is more than the limit of 8192 x 4320")

    def _declared_end(self) -> float:
        """In seconds, by the file's header. Each format keeps it in another place."""
        stream = self._stream
        if self._container.format.name == "avi":
            return float(stream.frames * stream.time_base)
        if stream.duration:
            return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
        parts = stream.metadata.get("DURATION", "0").split(":")
        return sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
