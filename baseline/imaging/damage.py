"""Seeing the damage in a JPEG, which has no checksum."""

import io
import re

import numpy as np
import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

SECTOR = 512
DAMAGE = re.compile(
    # Some cameras pad the data with a few bytes; many left over mean that decoding went astray.
    r"premature end|bad huffman|bad arithmetic|instead of RST|\d{3,} extraneous bytes before marker 0xd[0-79]",
    re.IGNORECASE,
)
MARKER = re.compile(rb"\xff[^\x00\xff]")
START_OF_SCAN, SEQUENTIAL_FRAMES, FIRST_METADATA = 0xDA, (0xC0, 0xC1), 0xE0


def is_flawless(data: bytes) -> bool:
    """Whether the file has no hole, and libjpeg reads all of it without a complaint."""
    return not has_hole(data) and _complaint(data) is None


def hidden_damage(data: bytes) -> str | None:
    """libjpeg stops at its first complaint, so a harmless one about the header hides any about the picture."""
    complaint = _complaint(_with_plain_header(data))
    return complaint if complaint and DAMAGE.search(complaint) else None


def has_hole(data: bytes) -> bool:
    """Whether whole sectors of a JPEG's compressed data are zero, as an interrupted copy leaves them.

    A flat area can compress to zeros too, but those do not both start and end with a sector.
    """
    sectors = np.frombuffer(data, np.uint8, len(data) // SECTOR * SECTOR).reshape(-1, SECTOR)
    empty = np.asarray(~sectors[:, :8].any(1))
    empty[empty] = ~sectors[empty].any(1)
    if not empty.any():
        return False
    scan = _scan_start(data)
    runs = np.flatnonzero(np.diff(empty, prepend=False, append=False)).reshape(-1, 2) * SECTOR
    holes = [start for start, end in runs.tolist() if start > scan and data[start - 1] and any(data[end : end + 1])]
    return bool(holes) and data.find(b"\xff\xd9", scan, holes[0]) < 0


def _complaint(data: bytes) -> str | None:
    """At an eighth of the size and in grey, libjpeg still reads every code, but hardly computes a pixel."""
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        return str(error)
    return None


def _with_plain_header(data: bytes) -> bytes:
    """Without metadata and bytes between the segments, and with the scan parameters that some phones get wrong."""
    parts, at, sequential = [data[:2]], 2, False
    while marker := MARKER.search(data, at):
        start, kind = marker.start(), marker[0][1]
        at = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        sequential |= kind in SEQUENTIAL_FRAMES
        if kind == START_OF_SCAN:
            parameters = bytes([0, 63, 0]) if sequential else data[at - 3 : at]
            return b"".join([*parts, data[start : at - 3], parameters, data[at:]])
        if kind < FIRST_METADATA:
            parts.append(data[start:at])
    return data


def _scan_start(data: bytes) -> int:
    """`Image.open` would rewind a file that holds a second picture, as many cameras' files do."""
    JpegImageFile(stream := io.BytesIO(data))
    return stream.tell()
