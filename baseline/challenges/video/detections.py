"""Running the core's detectors on the frames of a video."""

import numpy as np
import torch

from baseline.core.errors import BaselineError
from baseline.core.faces import Faces
from baseline.detection.detector import Finder
from baseline.imaging.frames import Frames


def on_device(rgbx: np.ndarray, device: torch.device) -> Frames:
    return Frames([torch.from_numpy(rgbx)], device)


def scored_boxes(finder: Finder, frames: Frames) -> Faces:
    """The detector's own boxes, which need not be faces. The trackers take their scores for probabilities."""
    if finder.declared.listed:
        raise BaselineError(f"{finder.name} lists the faces of still images; a video needs a detector or a plug-in")
    found = finder.boxes(frames)
    if ((found.scores < 0) | (found.scores > 1)).any():
        raise BaselineError(f"{finder.name} gave a score outside 0 to 1; rescale its scores")
    return found
