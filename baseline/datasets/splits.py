"""Which pictures go into which set."""

import logging
from dataclasses import replace

import numpy as np

from baseline.datasets.source import Picture

log = logging.getLogger(__name__)
VALIDATION = 0.3  # the share of the pictures, where the source has no split


def split(pictures: list[Picture], validation: float | None, seed: int) -> list[Picture]:
    """Keeps the source's split, unless it has none or a `validation` share is given."""
    parts = {picture.part for picture in pictures}
    labelled = {picture.part for picture in pictures if picture.boxes}
    if validation is None and "validation" in parts:
        return [replace(picture, part=picture.part or "training") for picture in pictures]
    if validation is None and "test" in labelled:
        log.info("The source has no validation set, so its test set takes that place")
        return [replace(picture, part="validation" if picture.part == "test" else "training") for picture in pictures]
    share = VALIDATION if validation is None else validation
    log.info("Drew %g %% of the pictures for validation, with the seed %d", 100 * share, seed)
    pool = sorted((picture for picture in pictures if picture.part != "test"), key=lambda picture: picture.path)
    return [*_drawn(pool, share, seed), *(picture for picture in pictures if picture.part == "test")]


def _drawn(pictures: list[Picture], share: float, seed: int) -> list[Picture]:
    """Each person's first picture in the draw goes into training, so that they can be enrolled."""
    wanted, enrolled, drawn = round(share * len(pictures)), set[str](), []
    for at in np.random.default_rng(seed).permutation(len(pictures)):
        people = {box.person for box in pictures[at].boxes if box.person}
        held_out = wanted > 0 and (people <= enrolled or share == 1)
        wanted -= held_out
        enrolled |= people
        drawn.append(replace(pictures[at], part="validation" if held_out else "training"))
    return drawn
