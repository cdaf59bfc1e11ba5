"""Fonts for captions in any script, from those that the system has."""

import logging
from contextlib import suppress
from functools import cache
from itertools import groupby

from PIL import ImageFont

log = logging.getLogger(__name__)
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def in_fonts(text: str, size: int) -> list[tuple[str, Font]]:
    """The text in pieces, each with a font that has its letters. Joined scripts need one piece, so that comes first."""
    if text.isascii():
        return [(text, _font(None, size))]
    if file := _file_with(text):
        return [(text, _font(file, size))]
    return [("".join(letters), _font(file, size)) for file, letters in groupby(text, _file_with)]


@cache
def _font(file: str | None, size: int) -> Font:
    return ImageFont.truetype(file, size) if file else ImageFont.load_default(size)


@cache
def _file_with(text: str) -> str | None:
    from matplotlib.font_manager import get_font

    for file in _files():
        with suppress(RuntimeError, OSError):  # a font that cannot be read
            font = get_font(file)
            if font.scalable and all(font.get_char_index(ord(letter)) for letter in text):
                return file
    if len(text) == 1:
        log.warning("No font of this system has the letter %s, so it is drawn as a box. The Noto fonts have most", text)
    return None


@cache
def _files() -> list[str]:
    """Matplotlib's own font first, and then plain faces, whose names are short, before bold and italic ones."""
    from matplotlib.font_manager import findfont, findSystemFonts

    return [str(findfont("DejaVu Sans")), *sorted(findSystemFonts(), key=lambda file: (len(file), file))]
