"""From each frame's boxes to track numbers, through the `trackers` package."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from baseline.challenges.video.corners import from_corners, to_corners
from baseline.challenges.video.extra import library
from baseline.core.boxes import iou, one_to_one
from baseline.core.errors import BaselineError
from baseline.core.opencv import cv2

CLASSES = {
    "botsort": "BoTSORTTracker",
    "bytetrack": "ByteTrackTracker",
    "ocsort": "OCSORTTracker",
    "sort": "SORTTracker",
}
METHODS = {"flow": "sparseOptFlow", "orb": "orb", "sift": "sift", "ecc": "ecc"}
CONFIRMED_WITHIN = 3  # frames after a track's first; OC-SORT takes the longest
BACKDROP_SIDE = 640  # optical flow follows a limited number of pixels, so a small picture lets it follow long jumps


@dataclass(frozen=True)
class TrackerSettings:
    name: str = "botsort"
    motion: str = "flow"  # how camera motion is estimated, or "none"
    start_score: float = 0.7  # the least that starts a track
    high_score: float = 0.6  # lower ones only continue a track
    lost_seconds: float = 1.0  # how long a track waits for its object

    def __post_init__(self) -> None:
        if self.motion != "none" and self.name != "botsort":
            raise BaselineError(f"{self.name} cannot compensate camera motion; use botsort, or add --motion none")


@dataclass(frozen=True)
class Backdrop:
    """A frame made small, to estimate the camera's motion from."""

    bgr: np.ndarray
    scale: float

    @classmethod
    def of(cls, rgbx: np.ndarray) -> "Backdrop":
        scale = 1 / max(round(max(rgbx.shape[:2]) / BACKDROP_SIDE), 1)  # whole factors are far faster
        small = cv2.resize(rgbx, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return cls(cv2.cvtColor(small, cv2.COLOR_RGBA2BGR), scale)


@dataclass(frozen=True)
class Assignment:
    """The track of each of a frame's boxes, from 1; 0 for a box that belongs to none, or to none that is confirmed."""

    ids: np.ndarray
    on_trial: dict[int, Any]  # the unconfirmed track of a box, by its row

    def in_hindsight(self) -> np.ndarray:
        """The ids, with those of the tracks that later frames have confirmed."""
        ids = self.ids.copy()
        for row, track in self.on_trial.items():
            ids[row] = track.tracker_id + 1
        return ids


class Tracker:
    """Follows one clip. Call it for every frame, with or without boxes."""

    def __init__(self, settings: TrackerSettings, frame_rate: float) -> None:
        self._detections = library("supervision").Detections
        kind = getattr(library("trackers"), CLASSES[settings.name])
        arguments = {
            "frame_rate": frame_rate,
            "lost_track_buffer": round(settings.lost_seconds * 30),  # it counts frames at 30 per second
            "track_activation_threshold": settings.start_score,
            "high_conf_det_threshold": min(settings.high_score, settings.start_score),
            "enable_cmc": settings.motion != "none",
            "cmc_method": METHODS.get(settings.motion),
            "cmc_downscale": 1,
        }
        self._tracker = kind(**{key: arguments[key] for key in arguments.keys() & inspect.signature(kind).parameters})
        self._scale = 1.0

    def __call__(
        self, boxes: np.ndarray, scores: np.ndarray, backdrop: Backdrop | None = None, seconds: float | None = None
    ) -> Assignment:
        """Boxes are left, top, width and height. Without the frame's time in `seconds`, frames are evenly spaced."""
        # Overlaps do not depend on the unit, so the tracker works in the backdrop's pixels throughout.
        self._scale = backdrop.scale if backdrop else self._scale
        boxes = boxes.astype(float) * self._scale
        given = self._detections(to_corners(boxes), confidence=scores, data={"row": np.arange(len(boxes))})
        found = self._tracker.update(given, frame=backdrop.bgr if backdrop else None, timestamp=seconds)
        ids = np.zeros(len(boxes), int)
        if len(found):
            ids[found.data["row"]] = found.tracker_id + 1
        return Assignment(ids, self._on_trial(boxes, ids))

    def _on_trial(self, boxes: np.ndarray, ids: np.ndarray) -> dict[int, Any]:
        """The library does not say which box an unconfirmed track took, but the track now lies on it."""
        named = set(ids[ids > 0] - 1)
        tracks = [one for one in self._tracker.tracks if one.time_since_update == 0 and one.tracker_id not in named]
        places = from_corners(np.array([one.get_state_bbox() for one in tracks]).reshape(-1, 4))
        overlaps = iou(boxes[:, None], places)
        rows, columns = np.nonzero((overlaps > 0) & (ids == 0)[:, None])
        return {int(rows[at]): tracks[columns[at]] for at in one_to_one(rows, columns, overlaps[rows, columns])}
