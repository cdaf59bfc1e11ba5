"""The whole job on photographs that ship with the package."""

import logging
from pathlib import Path

import numpy as np
import simplejpeg

from baseline.api.pipeline import Pipeline
from baseline.api.stages import run, score
from baseline.core.errors import BaselineError
from baseline.core.faces import UNKNOWN
from baseline.core.files import write_rows, writing
from baseline.formats.rows import LABELLED
from baseline.formats.scores import read_scores
from baseline.imaging.drawing import GREEN, draw_faces
from baseline.samples import compose, portraits
from baseline.stages.results import Outcome
from baseline.store.ledger import note_output
from baseline.store.lists import forgotten_in

log = logging.getLogger(__name__)
KNOWN, IN_TRAINING, TRAINING_PICTURES = 7, 10, 6  # people 8 to 12 are unknown, and the last two never seen before
FACES_PER_SCENE, SCENE = 4, (960, 540)
CREDIT = "Demo data of uccs-baseline. The faces are from The Database of Faces, AT&T Laboratories Cambridge.\n"
AMBER = (255, 190, 60)


def demo(folder: Path, config: str | Path | None = None) -> Outcome:
    """Lays out folder/data in the UCCS format, runs the pipeline on it, and draws the names on one scene."""
    if config is None:
        log.info("The demo uses the lbphs extractor, which needs no download. Try trained networks with -c light.")
    data = folder / "data"
    lay_out(data)
    system = Pipeline(config or "default", extractor=None if config else "lbphs", work=folder / "work")
    outcome = run(data, system, results=folder / "results")
    submission = score(data, system, which="test", results=folder / "results").files["scores"]
    outcome.files = {"test submission": submission} | outcome.files
    if forgotten_in(data, work=folder / "work"):
        return outcome  # without the picture, which shows a whole frame
    scores = read_scores(outcome.files["scores"])
    rows = scores.rows[scores.rows.scores > system.detector.declared.confident]
    threshold = outcome.curves["recognition"].at(0).threshold or np.inf
    named = (rows.subjects[:, 0] != UNKNOWN) & (rows.similarities[:, 0] >= threshold)
    mixed = np.bincount(rows.image, named) * np.bincount(rows.image, ~named)  # a scene with both kinds of people
    shown = rows.image == mixed.argmax()
    name, rows, named = scores.files[mixed.argmax()], rows[shown], named[shown]
    captions = [
        f"subject {subject}" if known else "unknown" for subject, known in zip(rows.subjects[:, 0], named, strict=True)
    ]
    picture = outcome.files["named faces"] = outcome.files["scores"].with_name("named-faces.jpg")
    draw_faces(
        data / "validation" / name, rows.boxes, captions, picture, [GREEN if known else AMBER for known in named]
    )
    note_output(folder / "work", picture, "picture", data=str(data.resolve()), set="validation", file=name)
    outcome.files["report"] = outcome.files.pop("report")  # printed last
    return outcome


def lay_out(data: Path) -> None:
    if any(data.glob("[!.]*")) and not (data / "CREDIT.txt").is_file():
        raise BaselineError(f"{data} holds other files; name another folder with -o")
    with writing(data / "CREDIT.txt") as stream:
        stream.write(CREDIT)
    faces, rng, face_id = portraits(), np.random.default_rng(0), 0
    sets = {"training": faces[:IN_TRAINING, :TRAINING_PICTURES], "validation": faces[:, TRAINING_PICTURES:]}
    for which, people in sets.items():
        scenes = [
            (group, picture)
            for picture in range(people.shape[1])
            for group in np.array_split(rng.permutation(len(people)), -(-len(people) // FACES_PER_SCENE))
        ]
        rows: list[tuple] = [LABELLED]
        for number, (group, picture) in enumerate(scenes):
            scene, boxes = compose(list(people[group, picture]), SCENE, (1.3, 2.1), rng)
            _save(data / which / f"{which}{number:02d}.jpg", scene)
            for person, box in zip(group, boxes, strict=True):
                face_id += 1
                rows.append((face_id, f"{which}{number:02d}.jpg", person + 1 if person < KNOWN else UNKNOWN, *box))
        write_rows(data / "protocol" / f"{which}.csv", rows)
    _save(data / "test" / "crowd.jpg", compose(list(faces[[0, 3, 11], -1]), SCENE, (1.3, 2.1), rng)[0])
    _save(data / "test" / "nobody.jpg", compose([], SCENE, (1, 1), rng)[0])
    write_rows(data / "protocol" / "test.csv", [("FILE",), ("crowd.jpg",), ("nobody.jpg",)])


def _save(path: Path, scene: np.ndarray) -> None:
    with writing(path, "wb") as stream:
        stream.write(simplejpeg.encode_jpeg(scene, quality=92))
