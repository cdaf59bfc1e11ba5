"""From each frame's boxes to track numbers, through the `trackers` package."""

import inspect
from dataclasses import dataclass

import numpy as np

from baseline.challenges.video.corners import to_corners
from baseline.challenges.video.extra import library
from baseline.core.errors import BaselineError
from baseline.core.opencv import cv2

CLASSES = {
    "botsort": "BoTSORTTracker",
    "bytetrack": "ByteTrackTracker",
    "ocsort": "OCSORTTracker",
    "sort": "SORTTracker",
}
METHODS = {"flow": "sparseOptFlow", "orb": "orb", "sift": "sift", "ecc": "ecc"}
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

    def __call__(self, boxes: np.ndarray, scores: np.ndarray, backdrop: Backdrop | None = None) -> np.ndarray:
        """The track of each box (left, top, width, height), from 1; 0 for a box that belongs to none."""
        # Overlaps do not depend on the unit, so the tracker works in the backdrop's pixels throughout.
        self._scale = backdrop.scale if backdrop else self._scale
        given = self._detections(
            to_corners(boxes.astype(float)) * self._scale, confidence=scores, data={"row": np.arange(len(boxes))}
        )
        found = self._tracker.update(given, frame=backdrop.bgr if backdrop else None)
        tracks = np.zeros(len(boxes), int)
        if len(found):
            tracks[found.data["row"]] = found.tracker_id + 1
        return tracks
