"""YuNet, through OpenCV. It knows faces of 10 to 300 pixels, so it searches a short pyramid."""

import threading
from pathlib import Path
from typing import Any

import numpy as np

from baseline.core.config import DetectorConfig
from baseline.core.errors import ImageError
from baseline.core.faces import Faces
from baseline.core.files import checksum
from baseline.core.opencv import cv2
from baseline.detection.completing import FRAMING_REVISION
from baseline.detection.detector import Detector
from baseline.detection.outside import as_given
from baseline.detection.pyramid import MAX_LEVEL_PIXELS, smallest_face
from baseline.imaging.frames import Frames
from baseline.models.checkpoints import unusable
from baseline.models.plugins import Builder, Request
from baseline.models.weights import Weights

SMALLEST, LARGEST = 20, 300  # pixels: `min_face` on the first level, and the largest face that a level is trusted with
LEVEL_STEP, OVERLAP = 4, 0.3
WEIGHTS = Weights(
    "yunet",
    ("face_detection_yunet_2023mar.onnx",),
    publisher="https://github.com/opencv/opencv_zoo",
    url="https://github.com/opencv/opencv_zoo/raw/main/models/face_detection_yunet/face_detection_yunet_2023mar.onnx",
    sha256="8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    option="--detector FILE.onnx",
)


class YuNet:
    """Of the config's thresholds, the last one applies."""

    def __init__(self, path: Path, config: DetectorConfig) -> None:
        self.path, self.min_face, self.threshold = path, config.min_face, config.thresholds[-1]
        self._lane = threading.local()  # OpenCV's detector holds one image at a time
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # OpenCV 5 warns at every load
        try:
            self._search(np.zeros((64, 64, 3), np.uint8))
        except cv2.error:
            cause = "it is not YuNet or SCRFD; other detectors are plug-ins (docs/plugins.md)"
            raise unusable(path, cause) from None

    def __call__(self, frames: Frames) -> Faces:
        return Faces.join([self._faces(frames, number) for number in range(len(frames))])

    def _faces(self, frames: Frames, number: int) -> Faces:
        height, width = frames.sizes[number]
        least = smallest_face(self.min_face, min(height, width))
        step = max(int(least // SMALLEST), 1)  # whole, since OpenCV averages whole blocks much faster
        if min(height, width) < max(least, SMALLEST / 2):
            return Faces.none()
        if height * width > MAX_LEVEL_PIXELS * step**2:
            raise ImageError(f"{width} x {height} is too large for YuNet at this min_face; raise it")
        padded = frames.rgbx(number).cpu().numpy()  # contiguous, so OpenCV need not copy it
        level, found = cv2.cvtColor(_reduced(padded, step), cv2.COLOR_RGBA2BGR), []
        while True:
            found.append(self._search(level) * [*[step] * 14, 1])
            if min(level.shape[:2]) <= LARGEST:
                break
            level, step = _reduced(level, LEVEL_STEP), step * LEVEL_STEP
        rows = np.concatenate(found).astype(np.float32)
        rows = rows[np.isfinite(rows).all(1) & (rows[:, 2:4] > 0).all(1)]
        rows = rows[np.array(cv2.dnn.NMSBoxes(rows[:, :4].tolist(), rows[:, 14].tolist(), 0, OVERLAP), int)]
        return as_given(rows[:, :4], rows[:, 14], rows[:, 4:14].reshape(-1, 5, 2))

    def _search(self, bgr: np.ndarray) -> np.ndarray:
        """Rows of box, five points and score."""
        if not hasattr(self._lane, "network"):
            self._lane.network = cv2.FaceDetectorYN.create(str(self.path), "", (64, 64), self.threshold, OVERLAP)
        network: Any = self._lane.network
        network.setInputSize(bgr.shape[1::-1])
        rows = network.detect(bgr)[1]
        return np.zeros((0, 15)) if rows is None else rows


def _reduced(image: np.ndarray, step: int) -> np.ndarray:
    height, width = image.shape[0] // step, image.shape[1] // step
    return cv2.resize(image[: height * step, : width * step], (width, height), interpolation=cv2.INTER_AREA)


def build(request: Request) -> Detector:
    model = YuNet(request.weights or WEIGHTS.locate(), request.config.detector)
    version = f"yunet sha256:{checksum(model.path)} threshold={model.threshold} min_face={model.min_face}"
    version += f" framing={FRAMING_REVISION}"
    return Detector(batched=model, thread_safe=True, version=version, confident=0.7)


builder = Builder(build, WEIGHTS)
