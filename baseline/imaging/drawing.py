"""Pictures with boxes drawn in. They carry none of their source's metadata."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from baseline.core.files import writing
from baseline.imaging.fonts import in_fonts
from baseline.imaging.reader import read_image

GREEN = (60, 220, 90)
JPEG = (".jpg", ".jpeg")
FAINTEST = 0.25  # the opacity of the weakest box
Colour = tuple[int, int, int]


def picture_name(image: str, others: Collection[str]) -> str:
    """A JPEG keeps its name, unless the picture of another image needs it, and any other image gains .jpg."""
    keeps = image.lower().endswith(JPEG) and image.rpartition(".")[0] not in others
    return image if keeps else f"{image}.jpg"


def drawn_images(picture: str) -> list[str]:
    """The images that a picture of this name may show. Release 0.1.0 added .jpg to every name."""
    return [picture, picture.removesuffix(".jpg")] if picture.lower().endswith(JPEG) else []


def draw_faces(
    source: Path,
    boxes: np.ndarray,
    captions: Sequence[str],
    target: Path,
    colours: Sequence[Colour] | None = None,
    scores: np.ndarray | None = None,
) -> None:
    picture = with_boxes(read_image(source), boxes, captions, colours, scores)
    with writing(target, "wb", private=True) as stream:
        picture.save(stream, "JPEG", quality=90)


def with_boxes(
    pixels: np.ndarray,
    boxes: np.ndarray,
    captions: Sequence[str],
    colours: Sequence[Colour] | None = None,
    scores: np.ndarray | None = None,
) -> Image.Image:
    """The lower a box's score, the thinner and fainter it is, and the strongest lie on top."""
    picture = Image.fromarray(pixels)
    line = max(min(picture.size) // 300, 2)
    strengths = np.ones(len(boxes)) if scores is None else _strengths(scores)
    layer = Image.new("RGBA", picture.size)
    pen = ImageDraw.Draw(layer)
    for at in np.argsort(strengths, kind="stable"):
        x, y, width, height = boxes[at]
        opacity = round(255 * (FAINTEST + (1 - FAINTEST) * strengths[at]))
        colour, stroke = (*(colours[at] if colours else GREEN), opacity), max(round(line * strengths[at]), 1)
        pen.rectangle((x, y, x + width, y + height), outline=colour, width=stroke)
        pieces = in_fonts(" ".join(captions[at].split()), 8 * line)
        left = max(min(x, picture.width - sum(font.getlength(text) for text, font in pieces)), 0)
        for text, font in pieces:
            place = (left, max(y - 2 * line, 8 * line))
            pen.text(place, text, colour, font, "ls", stroke_width=stroke, stroke_fill=(0, 0, 0, opacity))
            left += font.getlength(text)
    picture.paste(layer, mask=layer)
    return picture


def _strengths(scores: np.ndarray) -> np.ndarray:
    """From 0 to 1. Scores beyond that range are no probabilities, so they are spread over it."""
    low, high = scores.min(initial=0), scores.max(initial=1)
    return ((scores - low) / (high - low)) ** 2
