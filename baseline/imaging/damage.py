"""The damage in a JPEG that shows without decoding it."""

import io

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

SECTOR = 512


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


def unbroken_end(data: bytes) -> int | None:
    """Where a JPEG ends, if its data is one scan that runs to the end marker with only restart markers, in turn.

    Erased flash and random bytes break that; text and another JPEG's data do not.
    Only zeros or a second picture may follow.
    """
    start = _scan_start(data)
    scan = np.frombuffer(data, np.uint8, offset=start)
    places = np.flatnonzero(scan[:-1] == 0xFF)
    places = places[scan[places + 1] != 0]  # FF 00 stands for the value FF
    others = places[scan[places + 1] != 0xD0 + np.arange(len(places)) % 8]
    if not len(others):
        return None
    end = start + int(others[0]) + 2
    return end if data[end - 1] == 0xD9 and data[end:].lstrip(b"\0")[:2] in (b"", b"\xff\xd8") else None


def _scan_start(data: bytes) -> int:
    """`Image.open` would rewind a file that holds a second picture, as many cameras' files do."""
    JpegImageFile(stream := io.BytesIO(data))
    return stream.tell()
