"""Verifying a JPEG on the CPU, once. nvJPEG paints over damage, so it gets only what the CPU's reader accepts.

The digests of accepted files are listed in the user's cache, so a verdict holds for any copy and any work folder.
"""

from contextlib import suppress
from functools import cache
from pathlib import Path

from PIL import Image

from baseline.core.cache import cache_folder
from baseline.core.files import digest
from baseline.imaging.damage import is_flawless
from baseline.imaging.reader import decode_rgbx, is_jpeg, open_header, orientation

LIST = "intact-jpegs-1.txt"  # raise the number when the reader learns to see more damage
NVJPEG_FROM = 2_000_000  # pixels; for smaller images the CPU is as fast, and exact


def suits_nvjpeg(image: Image.Image) -> bool:
    """Whether the file is a large, upright, baseline colour JPEG."""
    if not is_jpeg(image) or image.width * image.height < NVJPEG_FROM:
        return False
    return image.mode == "RGB" and "progressive" not in image.info and orientation(image) == 1


def verify(data: bytes, content: str) -> None:
    """Raises the ImageError that decoding on the CPU would."""
    if content not in _intact(cache_folder() / LIST):
        if not is_flawless(data):
            decode_rgbx(data)
        _remember(content)


def note_intact(data: bytes) -> None:
    """Spares a later run on a GPU the verification of a file that the CPU has just decoded."""
    if suits_nvjpeg(open_header(data)):
        _remember(digest(data))


def _remember(content: str) -> None:
    path = cache_folder() / LIST
    if content in (intact := _intact(path)):
        return
    intact.add(content)
    with suppress(OSError):  # a verdict that is not kept, or is garbled by another writer, is reached again
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "a") as stream:
            stream.write(f"{content}\n")


@cache
def _intact(path: Path) -> set[str]:
    try:
        return set(path.read_text(errors="replace").split())
    except OSError:
        return set()
