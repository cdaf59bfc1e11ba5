"""Pictures with boxes drawn in. They carry none of their source's metadata."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from baseline.core.files import writing
from baseline.imaging.reader import read_image

GREEN = (60, 220, 90)


def draw_faces(
    source: Path,
    boxes: np.ndarray,
    captions: Sequence[str],
    target: Path,
    colours: Sequence[tuple[int, int, int]] | None = None,
) -> None:
    picture = Image.fromarray(read_image(source))
    pen, line = ImageDraw.Draw(picture), max(min(picture.size) // 300, 2)
    font = ImageFont.load_default(8 * line)
    for (x, y, width, height), caption, colour in zip(boxes, captions, colours or [GREEN] * len(boxes), strict=True):
        pen.rectangle((x, y, x + width, y + height), outline=colour, width=line)
        place = (max(x, 0), max(y - 10 * line, 0))
        pen.text(place, caption, colour, font, stroke_width=line, stroke_fill="black")
    with writing(target, "wb", private=True) as stream:
        picture.save(stream, "JPEG", quality=90)
