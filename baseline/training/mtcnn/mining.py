"""Which windows to learn from: around the labelled faces, and wherever the cascade itself goes wrong."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from baseline.core.boxes import iou
from baseline.core.faces import Faces, Regions
from baseline.detection.framing import framed
from baseline.detection.mtcnn import Boxes, Mtcnn, square
from baseline.detection.pyramid import smallest_face
from baseline.training.cache import Cache

FACE, PART, NO_FACE = 1, -1, 0  # a part of a face teaches the box, but not the class
SURE = 0.9  # a detection with this score may be a face that has no label, so it is never background
NOWHERE = (-1e4, -1e4, 1, 1)  # the nearest face in an image that has none
PROPOSALS, REFINED = 1000, 120  # per image: about what the stock cascade hands on in a busy scene


class Windows(NamedTuple):
    """Squares in a round's frames. Boxes here are left, top, width, height."""

    image: np.ndarray
    boxes: np.ndarray
    kind: np.ndarray
    targets: np.ndarray  # the nearest face
    weight: np.ndarray  # how often to draw each, among those of its kind


def strongest(boxes: Boxes, count: int) -> Boxes:
    return boxes if len(boxes.scores) <= count else boxes.pick(boxes.scores >= boxes.scores.topk(count).values[-1])[0]


@torch.inference_mode()
def mine(
    cascade: Mtcnn,
    cache: Cache,
    numbers: Sequence[int],
    stock: Sequence[Faces],
    framing: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, Windows]:
    """Each network's windows in the images `numbers`, whose stock detections are `stock`."""
    parts: dict[str, list[Windows]] = {"pnet": [], "rnet": [], "onet": []}
    image = 0
    for frames in cache.batches(numbers):
        proposed = strongest(cascade.propose(frames), PROPOSALS * len(frames))
        refined = strongest(cascade.refine(frames, proposed), REFINED * len(frames))
        found = cascade.finish(frames, refined).per_image(len(frames))
        for size, first, second, last in zip(
            frames.sizes, _split(proposed, len(frames)), _split(refined, len(frames)), found, strict=True
        ):
            faces = framed(cache.labels([numbers[image]]).boxes, framing)
            maybe = np.vstack([one.boxes[one.scores >= SURE] for one in (last, stock[image])])
            ignored = cache.ignored([numbers[image]])
            smallest = smallest_face(cascade.config.min_face, min(size))
            near, anywhere = _around(faces, rng), _anywhere(size, smallest, rng)
            final = np.column_stack([_squared(last.boxes), last.scores])
            sources: dict[str, list[tuple[np.ndarray, float]]] = {
                "pnet": [(near, 1), (anywhere, 1), (first, 1), (second, 1)],
                "rnet": [(near, 1), (anywhere, 0.3), (first, 0.5), (second, 1), (final, 4)],
                "onet": [(near, 1), (anywhere, 0.1), (first, 0.05), (second, 1), (final, 10)],
            }
            for name, chosen in sources.items():
                rows = np.vstack([rows * [1, 1, 1, 1, share] for rows, share in chosen])
                parts[name].append(_sort(image, rows[:, :4], rows[:, 4], faces, maybe, ignored, smallest))
            image += 1
    return {name: Windows(*map(np.concatenate, zip(*windows, strict=True))) for name, windows in parts.items()}


def _sort(
    image: int,
    boxes: np.ndarray,
    weight: np.ndarray,
    faces: np.ndarray,
    maybe: np.ndarray,
    ignored: Regions,
    smallest: float,
) -> Windows:
    """Sorts one image's windows into the three kinds, and drops the doubtful."""
    faces = faces if len(faces) else np.array([NOWHERE])
    overlap = iou(boxes[:, None], faces)
    best, targets = overlap.max(1), faces[overlap.argmax(1)]
    unlabelled = maybe[iou(maybe[:, None], faces).max(1) < 0.3]
    doubtful = (iou(boxes[:, None], unlabelled).max(1, initial=0) >= 0.25) | ignored.cover(boxes, 0.25)
    kind = np.select([best >= 0.55, best >= 0.3], [FACE, PART], NO_FACE)
    findable = targets[:, 2:].max(1) >= 0.6 * smallest
    keep = np.where(kind == NO_FACE, ~doubtful, findable)
    weight = np.where(kind == NO_FACE, weight, 1)
    return Windows(np.full(keep.sum(), image), boxes[keep], kind[keep], targets[keep], weight[keep])


def _split(boxes: Boxes, images: int) -> list[np.ndarray]:
    """Per image, rows of the square that the next network sees and its score."""
    image, corners, scores = (column.cpu().numpy() for column in square(boxes))
    rows = np.column_stack([corners[:, :2], corners[:, 2:] - corners[:, :2] + 1, scores])
    return [rows[image == number] for number in range(images)]


def _squared(boxes: np.ndarray) -> np.ndarray:
    side = boxes[:, 2:].max(1, keepdims=True)
    return np.hstack([boxes[:, :2] + (boxes[:, 2:] - side) / 2, side, side])


def _around(faces: np.ndarray, rng: np.random.Generator, each: int = 40) -> np.ndarray:
    boxes = _squared(faces).repeat(each, 0)
    spread = rng.uniform(0.03, 0.25, (len(boxes), 1))
    side = boxes[:, 2:3] * np.exp(rng.normal(-0.05, 1.2 * spread))
    centre = boxes[:, :2] + boxes[:, 2:] * (0.5 + rng.normal(0, spread, (len(boxes), 2)))
    return np.hstack([centre - side / 2, side, side, np.full_like(side, 0.3)])


def _anywhere(size: tuple[int, int], smallest: float, rng: np.random.Generator, count: int = 300) -> np.ndarray:
    side = 0.8 * smallest * (min(size) / (0.8 * smallest)) ** rng.random((count, 1))
    return np.hstack([rng.random((count, 2)) * (np.array(size[::-1]) - side), side, side, np.full_like(side, 0.5)])
