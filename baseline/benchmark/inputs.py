"""Inputs for the benchmark. They serve timing and parity, and say nothing about accuracy."""

import csv
import secrets
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import simplejpeg
import torch

from baseline.core.faces import Faces
from baseline.extraction.se_vgg2 import MEAN
from baseline.extraction.se_vgg2.network import SeResNet50
from baseline.formats.protocol import ImageSet, Protocol
from baseline.formats.rows import LABELLED
from baseline.formats.scores import Scores, write_scores
from baseline.samples import PEOPLE, PICTURES, compose, portraits
from baseline.store.shards import Source, Store

FRAME, PICTURE = (5184, 3456), (180, 200)
SUBJECTS = 1000


def make_frames(folder: Path, count: int) -> ImageSet:
    """Frames like a Canon 7D's: 18 MP, 4:2:2, about 5 MB, with one to four faces."""

    def make(number: int) -> list[tuple]:
        rng = np.random.default_rng(number)
        people = rng.permutation(PEOPLE)[: rng.integers(1, 5)]
        scene, boxes = compose(list(portraits()[people, rng.integers(PICTURES)]), FRAME, (2.4, 4.0), rng)
        grain = np.tile(rng.normal(0, 4, (FRAME[1] // 4, FRAME[0] // 4, 1)).astype(np.int16), (4, 4, 1))
        pixels = np.clip(scene + grain, 0, 255).astype(np.uint8)
        name = f"frame{number:04d}.jpg"
        (folder / "validation" / name).write_bytes(simplejpeg.encode_jpeg(pixels, 95, colorsubsampling="422"))
        return [(name, person + 1, *box) for person, box in zip(people, boxes, strict=True)]

    (folder / "validation").mkdir(parents=True)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        _write_protocol(folder, "validation", [row for rows in pool.map(make, range(count)) for row in rows])
    return Protocol(folder).validation


def make_pictures(folder: Path) -> ImageSet:
    """Small portraits, like those of a watchlist."""
    (folder / "validation").mkdir(parents=True)
    rng, rows = np.random.default_rng(0), list[tuple]()
    for person, picture in np.ndindex(PEOPLE, PICTURES):
        scene, [box] = compose([portraits()[person, picture]], PICTURE, (1.2, 1.5), rng)
        name = f"picture{len(rows):04d}.jpg"
        (folder / "validation" / name).write_bytes(simplejpeg.encode_jpeg(scene, 95))
        rows.append((name, person + 1, *box))
    _write_protocol(folder, "validation", rows)
    return Protocol(folder).validation


def repeat(images: ImageSet, folder: Path, count: int, training: int = 4) -> Path:
    """A data folder whose validation and test sets copy `images` over and over, until they have `count`."""
    paths = images.paths
    labels = images.labelled().per_image(len(images))
    for which, size in (("training", training), ("validation", count)):
        (folder / which).mkdir(parents=True)
        rows: list[tuple] = []
        for number in range(size):
            name, at = f"{which}{number:06d}.jpg", number % len(images)
            (folder / which / name).write_bytes(_distinct(paths[at].read_bytes()))
            rows += [
                (name, max(subject, 1), *box)
                for subject, box in zip(labels[at].subjects, labels[at].boxes, strict=True)
            ]
        _write_protocol(folder, which, rows)
    (folder / "test").symlink_to("validation")
    (folder / "protocol" / "test.csv").write_text("\n".join(["FILE", *dict.fromkeys(row[0] for row in rows)]))
    return folder


def make_weights(path: Path) -> Path:
    """Untrained SE-VGG2 weights, with BatchNorm set from the sample faces so that values keep a realistic range."""
    torch.manual_seed(0)
    network = SeResNet50()
    for name, module in network.named_modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
            torch.nn.init.constant_(module.weight, 0.2 if name.endswith("bn3") else 1)
            torch.nn.init.constant_(module.bias, 0.3)
    faces = torch.tensor(portraits()[:, 0, :, :, ::-1] - np.array(MEAN), dtype=torch.float32).permute(0, 3, 1, 2)
    with torch.no_grad():
        network(torch.nn.functional.interpolate(faces, (224, 224), mode="bilinear"))
    torch.save(network.state_dict(), path)
    return path


def make_score_file(folder: Path, rows: int) -> Path:
    """A protocol and a recognition file with ten rows per image, half of them on a face, and ten pairs per row."""
    rng, images = np.random.default_rng(0), rows // 10
    names, image = [f"frame{number:07d}.jpg" for number in range(images)], np.arange(rows) // 10
    boxes = np.column_stack([rng.uniform(0, 3000, (rows, 2)), rng.uniform(150, 400, (rows, 2))]).round(1)
    subjects = rng.integers(1, 990, (rows, 1)) + np.arange(10)
    labels = np.where(rng.random(rows) < 0.5, subjects[:, 0], -1)
    _write_protocol(folder, "validation", [(names[image[at]], labels[at], *boxes[at]) for at in range(0, rows, 2)])
    scores = Scores(image, boxes + rng.normal(0, 10, boxes.shape), rng.random(rows), subjects, rng.random((rows, 10)))
    write_scores(folder / "scores.txt", [(names, scores)], decimals=(2, 6))
    return folder / "scores.txt"


def make_stored(
    folder: Path, store: Store, images: dict[str, int], per_image: int, values: int = 0, per_shard: int = 64
) -> None:
    """A data folder whose images are placeholders, with boxes and random features for each already in `store`."""
    rng = np.random.default_rng(0)
    boxes = np.array([(100 * place, 0, 80, 80) for place in range(per_image)], np.float32)
    for which, count in images.items():
        (folder / which).mkdir(parents=True)
        names = [f"{which}{number:06d}.jpg" for number in range(count)]
        for start in range(0, count, per_shard):
            paths = [folder / which / name for name in names[start : start + per_shard]]
            for path in paths:
                path.write_text(path.name)
            image, tiled = np.arange(len(paths)).repeat(per_image), np.tile(boxes, (len(paths), 1))
            scores, landmarks = rng.random(len(image), np.float32), np.zeros((len(image), 5, 2), np.float32)
            features = (rng.standard_normal((len(image), values), np.float32), scores) if values else ()
            store.add(
                [Source(path).read()[1] for path in paths], Faces(image, tiled, scores, landmarks, tiled, *features)
            )
        _write_protocol(folder, which, [(name, at % SUBJECTS + 1, *boxes[0]) for at, name in enumerate(names)])


def _distinct(data: bytes) -> bytes:
    """A JPEG gets a comment that no file has had before, so that it has never been verified."""
    return data[:2] + b"\xff\xfe\x00\x12" + secrets.token_bytes(16) + data[2:] if data[:2] == b"\xff\xd8" else data


def _write_protocol(folder: Path, which: str, rows: list[tuple]) -> None:
    (folder / "protocol").mkdir(parents=True, exist_ok=True)
    with open(folder / "protocol" / f"{which}.csv", "w", newline="") as stream:
        csv.writer(stream).writerows([LABELLED, *((number, *row) for number, row in enumerate(rows, 1))])
