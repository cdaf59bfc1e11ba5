"""An image file without its metadata."""

import io
import re

from PIL import ExifTags, Image

from baseline.core.errors import ImageError
from baseline.imaging.reader import TURNS, decode_rgbx, is_jpeg, open_header, orientation

APP0, APP1, APP14, SCAN, END = 0xE0, 0xE1, 0xEE, 0xDA, 0xD9
CODING = {*range(0xC0, 0xD0), SCAN, 0xDB, 0xDC, 0xDD}  # frame header, tables, scans, height and restart interval
MARKER = re.compile(b"\xff[\xc0-\xcf\xd8-\xfe]")  # neither stuffing, padding nor a restart
PLAIN_JFIF = b"JFIF\0\1\1\0\0\1\0\1\0\0"
PLAIN_ADOBE = b"Adobe\0\x64\0\0\0\0"


def bare_image(data: bytes) -> tuple[bytes, str]:
    """The file and its suffix. Other formats than JPEG become a PNG of the pixels that the stages see."""
    image = open_header(data)
    if is_jpeg(image):
        return _bare_jpeg(data, orientation(image)), ".jpg"
    stream = io.BytesIO()
    Image.fromarray(decode_rgbx(data)[..., :3]).save(stream, "PNG", compress_level=3)
    return stream.getvalue(), ".png"


def _bare_jpeg(data: bytes, turn: int) -> bytes:
    """Copies what decoding needs, up to the first image's end. JFIF and Adobe segments set the colour space."""
    headers: dict[int, bytes] = {}
    coded, at, scanned = [], 2, False
    found = MARKER.search(data, at)
    while found and (marker := found[0][1]) != END:
        at = found.end() + max(int.from_bytes(data[found.end() : found.end() + 2]), 2)
        start, body, found = found.start(), data[found.end() + 2 : at], MARKER.search(data, at)
        if marker == SCAN and found:
            at, scanned = found.start(), True
        if marker in CODING:
            coded.append(memoryview(data)[start:at])
        elif marker == APP0 and body.startswith(b"JFIF\0") and len(body) >= len(PLAIN_JFIF) and not scanned:
            headers[APP0] = PLAIN_JFIF
        elif marker == APP14 and body.startswith(b"Adobe") and len(body) > len(PLAIN_ADOBE) and not scanned:
            headers[APP14] = PLAIN_ADOBE + body[11:12]
    if not found or not scanned:
        raise ImageError("damaged or cut off")
    if turn in TURNS:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = int(turn)
        headers[APP1] = exif.tobytes()
    segments = (bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body for marker, body in sorted(headers.items()))
    return b"".join([b"\xff\xd8", *segments, *coded, b"\xff\xd9"])
