"""From a video file to its estimates, one frame at a time."""

import logging
import time
from contextlib import nullcontext
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from baseline.challenges.audience.annotations import HEIGHT, RATE, WIDTH
from baseline.challenges.audience.estimates import NOT_PROVIDED, UNKNOWN, People, format_row, is_box
from baseline.challenges.audience.models import Models
from baseline.challenges.audience.visitors import LOST_AFTER, Visitors
from baseline.challenges.video.corners import from_corners, to_corners
from baseline.challenges.video.detections import on_device, scored_boxes
from baseline.challenges.video.drawing import drawing
from baseline.challenges.video.reader import open_video
from baseline.challenges.video.tracker import Tracker, TrackerSettings
from baseline.core.boxes import one_to_one
from baseline.core.files import writing
from baseline.core.progress import progress
from baseline.core.vectors import unit_length

log = logging.getLogger(__name__)
BORDER = 0.15  # of its size: a face nearer than this to the frame's edge may be cut by it
LEAST_PERSON_SCORE = 0.5
PAUSE = 2.0  # seconds without a frame


@dataclass
class Summary:
    frames: int = 0
    seconds: float = 0.0
    people: int = 0


def watch(path: Path, output: Path, models: Models, drawn: Path | None = None) -> Summary:
    """A frame's time covers its decoding and analysis, but not the drawing."""
    summary, ids = Summary(), set[int]()
    with open_video(path) as video:
        shrink = 2 if video.size == (2 * WIDTH, 2 * HEIGHT) and round(video.rate) == 2 * RATE else 1
        if shrink > 1:
            log.info("%s is 4K at 60 frames per second; its estimates are for 1080p at 30, as the benchmark's", path)
        audience = Audience(models, video.rate / shrink)
        with (
            writing(output) as stream,
            drawing(drawn, video.rate / shrink) if drawn else nullcontext() as draw,
            progress(path.name, video.length and -(-video.length // shrink), "frame") as bar,
        ):
            start = time.perf_counter()
            for now, pixels in video.frames(shrink):
                people = audience(summary.frames, now, pixels)
                seconds = time.perf_counter() - start
                stream.write(format_row(round(seconds, 6), people))
                if draw:
                    draw(now, pixels, *_marks(people))
                ids.update(people.ids.tolist())
                summary = Summary(summary.frames + 1, summary.seconds + seconds, len(ids))
                bar.update()
                start = time.perf_counter()
    return summary


class Audience:
    """Calling it with each frame in turn gives the people who have an opportunity to see."""

    def __init__(self, models: Models, rate: Fraction) -> None:
        self.models = models
        self._pause = max(PAUSE, float(2 / rate))
        self._last_shown = self._tracker_time = 0.0
        settings = TrackerSettings(motion="none", start_score=models.start_score, lost_seconds=LOST_AFTER)
        self.tracker, self.visitors = Tracker(settings, float(rate)), Visitors(models.same_person)

    def __call__(self, number: int, now: float, pixels: np.ndarray) -> People:
        """`now` is when the frame is shown, in seconds."""
        models = self.models
        frames = on_device(pixels, models.faces.device)
        found = scored_boxes(models.faces, frames)
        tracks = self.tracker(found.boxes, found.scores, seconds=self._advance(now)).ids
        faces = found[tracks > 0]

        def look(rows: list[int]) -> tuple[np.ndarray, np.ndarray | None]:
            chosen = faces[rows]
            if not (models.faces.declared.mtcnn_framing and np.isfinite(chosen.landmarks).all()):
                chosen = models.faces(frames, chosen)  # O-Net adds what crops need
            features = unit_length(models.appearance(frames, chosen))
            return features, models.age_gender(frames, chosen) if models.age_gender else None

        corners, margin = to_corners(faces.boxes.astype(float)), BORDER * faces.boxes[:, 2:]
        whole = ((corners[:, :2] > margin) & (corners[:, 2:] + margin < pixels.shape[1::-1])).all(1)
        present = self.visitors.update(now, tracks[tracks > 0], faces.boxes, whole, look)
        rows = [row for row, visitor in enumerate(present) if not visitor.walks_away() and visitor.id is not None]
        bodies = np.full(corners.shape, float(NOT_PROVIDED))
        if models.persons and rows:
            persons = scored_boxes(models.persons, frames)
            bodies = bodies_of(faces.boxes, persons.boxes[persons.scores >= LEAST_PERSON_SCORE])
        fields = np.array([present[row].fields() for row in rows], int).reshape(-1, 3)
        return People(np.full(len(rows), number), bodies[rows].round(1), corners[rows].round(1), *fields.T)

    def _advance(self, now: float) -> float:
        """The tracker's time. A face in two frames in a row is not lost between them, unless the recording paused."""
        gap, self._last_shown = now - self._last_shown, now
        self._tracker_time += gap if gap > self._pause else min(gap, 0.9 * LOST_AFTER)
        return self._tracker_time


def bodies_of(faces: np.ndarray, persons: np.ndarray) -> np.ndarray:
    """For each face, the corners of a person's box that holds it: the one with the face nearest its top middle."""
    place = ((faces[:, :2] + faces[:, 2:] / 2)[:, None] - persons[:, :2]) / persons[:, 2:]
    face, person = ((place >= 0) & (place <= 1)).all(2).nonzero()
    taken = one_to_one(face, person, -np.hypot(*(place[face, person] - [0.5, 0.1]).T))
    bodies = np.full(faces.shape, float(UNKNOWN))
    bodies[face[taken]] = to_corners(persons)[person[taken]]
    return bodies


def _marks(people: People) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Boxes, ids and captions to draw."""
    captions = [
        f"{number}: {'MF'[gender]} {age}" if age >= 0 else str(number)
        for number, age, gender in zip(people.ids, people.ages, people.genders, strict=True)
    ]
    bodies = people[is_box(people.person)]
    boxes = from_corners(np.vstack([people.face, bodies.person]))
    return boxes, np.append(people.ids, bodies.ids), captions + [""] * len(bodies)
