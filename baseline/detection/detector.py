"""What a detector declares, and a detector at work on a device."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from baseline.core.config import DetectorConfig
from baseline.core.errors import BaselineError
from baseline.core.faces import Faces
from baseline.detection.completing import FRAMING_REVISION, complete
from baseline.detection.mtcnn import Mtcnn
from baseline.detection.outside import as_given
from baseline.formats.protocol import ImageSet
from baseline.imaging.frames import Frames
from baseline.models.calling import one_thread, user_code
from baseline.models.identity import Origin, identify
from baseline.samples import compose, portraits


@dataclass(frozen=True)
class Detector:
    """One of three ways to get boxes. O-Net adds the landmarks that are missing."""

    # From one H x W x 3 RGB array: (boxes, scores) or (boxes, scores, landmarks), shaped as in Faces.
    model: Callable[[np.ndarray], Any] | None = None
    # From a batch of frames on the device.
    batched: Callable[[Frames], Faces] | None = None
    # From a table: each image's faces, or None for a set that it leaves to `batched`.
    listed: Callable[[ImageSet], list[Faces] | None] | None = None
    name: str | None = None
    thread_safe: bool = False  # several images may be in the model at once
    version: str | None = None  # must change when the output does; without one, see models/identity.py
    # Whether the boxes frame a face as MTCNN's do. If not, crops are cut from O-Net's box instead,
    # unless `batched` gives both landmarks and `framing`.
    mtcnn_framing: bool = False
    confident: float = 0.9  # from this score a box is nearly always a face


class Finder:
    """Calling it gives the faces of a batch of frames, best first in each. `settings` holds all they depend on."""

    def __init__(self, declared: Detector, config: DetectorConfig, device: torch.device, origin: Origin) -> None:
        self.declared, self.config, self.device, self.origin = declared, config, device, origin
        self.name = declared.name or "detector"
        model, outputs = declared.batched or declared.model, []
        if model and not declared.version:
            with one_thread(), origin.watching():
                outputs = list(self.on_sample_scene()[0].columns().values())
        self.settings = {
            "model": identify(model, declared.version, origin, *outputs),
            "mtcnn_framing": declared.mtcnn_framing,
            "max_faces": config.max_faces,
        }
        if declared.listed or not origin.is_builtin:  # O-Net may frame its boxes
            self.settings["framing"] = FRAMING_REVISION

    def __call__(self, frames: Frames, given: Faces | None = None) -> Faces:
        """`given` faces, from a table, stand in for the detector's."""
        faces = self.boxes(frames) if given is None else given
        if given is None and self.declared.mtcnn_framing and np.isfinite(faces.landmarks).all():
            return replace(faces, framing=faces.boxes)
        if faces.framing is not None and np.isfinite(faces.landmarks).all():
            return faces
        return complete(self._onet, frames, faces)

    def check_searches(self) -> None:
        if self.declared.listed:
            raise BaselineError(f"{self.name} lists the faces of a data set; it cannot search new pictures")

    def boxes(self, frames: Frames) -> Faces:
        """The detector's own output, with NaN for any landmarks that it lacks."""
        return self._all_boxes(frames).best(self.config.max_faces)

    def on_sample_scene(self, zoom: int = 1) -> tuple[Faces, np.ndarray]:
        """What it finds in a scene of three portraits, and their boxes."""
        size, sizes = (640 * zoom, 400 * zoom), (1.2 * zoom, 1.8 * zoom)
        scene, heads = compose(list(portraits()[:3, 0]), size, sizes, np.random.default_rng(0))
        return self._all_boxes(Frames.of([scene], self.device)), heads

    def _all_boxes(self, frames: Frames) -> Faces:
        with user_code(f"the detector {self.name}", self.declared.thread_safe), torch.inference_mode():
            if self.declared.batched:
                faces = self.declared.batched(frames)
                if not isinstance(faces, Faces):
                    raise BaselineError(f"{self.name} is batched, so it must give baseline.Faces")
            elif self.declared.model:
                pictures = (frames.image(number).contiguous().cpu().numpy() for number in range(len(frames)))
                faces = Faces.join([self._checked(self.declared.model(picture)) for picture in pictures])
            else:
                raise BaselineError(f"the detector {self.name} has no model")
        if not (np.isfinite(faces.boxes).all() and np.isfinite(faces.scores).all() and (faces.boxes[:, 2:] > 0).all()):
            raise BaselineError(f"{self.name} gave NaN, infinity, or a box without width or height")
        return faces

    @cached_property
    def _onet(self) -> Mtcnn:
        return Mtcnn(self.config, self.device)

    def _checked(self, output: Any) -> Faces:
        if output is None or not len(output) or output[0] is None or np.shape(output[0])[:1] == (0,):
            return Faces.none()
        output = output[:2] if len(output) == 3 and output[2] is None else output
        parts = [np.asarray(part.cpu() if isinstance(part, torch.Tensor) else part, np.float32) for part in output]
        shapes = [part.shape for part in parts]
        count = len(parts[0]) if shapes and shapes[0] else 0
        if len(shapes) < 2 or shapes != [(count, 4), (count,), (count, 5, 2)][: len(shapes)]:
            raise BaselineError(
                f"{self.name} gave shapes {shapes[:4]}; it must give (boxes N x 4, scores N), or those and N x 5 x 2"
            )
        return as_given(*parts)
