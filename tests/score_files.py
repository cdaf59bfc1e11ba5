"""Protocols and score files for the tests of the evaluators and the report."""

import csv
import json
from pathlib import Path

import numpy as np

from baseline.core.editions import EDITIONS
from baseline.formats.rows import LABELLED


def write_csv(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)
    return Path(path)


def lay_out(faces, edition=2018, excluded=(), folder="made"):
    """A data folder without images. A face is (file, subject, box), and its FACE_ID is its place in the list."""
    rows = [(number, file, subject, *box) for number, (file, subject, box) in enumerate(faces)]
    write_csv(Path(folder, "protocol" if edition == 2018 else "", "validation.csv"), [LABELLED, *rows])
    if excluded:
        write_csv(Path(folder, "exclude_gallery_validation.txt"), [[number] for number in excluded])
    return Path(folder)


def write_rows(path, rows, edition=2018):
    """A row is (file, box, detection score, {subject: score})."""
    if edition == 2018:
        return write_csv(path, [(file, *box, score, *sum(pairs.items(), ())) for file, box, score, pairs in rows])
    subjects = sorted({subject for row in rows for subject in row[3]})
    header = (*EDITIONS[2024].columns, *(f"{subject:04d}" for subject in subjects))
    body = [(file, score, *box, *(pairs.get(one, -9) for one in subjects)) for file, box, score, pairs in rows]
    return write_csv(path, [header, *body])


def random_case(images, seed=0, skill=2.0, subjects=20):
    """Faces and rows. Each image has a known face, an unknown one and a false alarm; the faces ignore the seed."""
    rng, faces, rows = np.random.default_rng(seed), [], []
    for number in range(images):
        file, subject, side = f"{number:05d}.jpg", number % subjects + 1, 40 + number % 50
        boxes = [(100 * place, 0, side, side) for place in range(3)]
        faces += [(file, subject, boxes[0]), (file, -1, boxes[1])]
        for place, box in enumerate(boxes):
            pairs = {int(rng.integers(subjects)) + 1: rng.normal()} | ({} if place else {subject: rng.normal(skill)})
            if rng.random() < 0.9:
                rows.append((file, box, rng.normal(skill * (place < 2)), pairs))
    return faces, rows


def results(cli, kind, data, *files_and_options):
    cli("evaluate", kind, "-d", data, "--json", "out.json", "-w", "plot.svg", "-r", *files_and_options)
    return json.loads(Path("out.json").read_text("utf-8"))["results"]
