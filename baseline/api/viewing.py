"""Pictures to look at: faces drawn in, and the crops that an extractor gets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image

from baseline.api.pictures import Picture, pixels_of
from baseline.core.errors import BaselineError
from baseline.core.faces import Faces
from baseline.extraction.embedder import Embedder
from baseline.imaging.drawing import with_boxes
from baseline.imaging.frames import Frames, as_pixels


def draw(picture: Picture, faces: Any, captions: Sequence[str] | None = None) -> Image.Image:
    """A copy of the picture with `faces` drawn in: what `detect` or `predict` gave, or an N x 4 array of boxes."""
    if isinstance(faces, Faces):
        boxes, scores, usual = faces.boxes, faces.scores, [f"{score:.2f}" for score in faces.scores]
    elif all(hasattr(face, "box") for face in faces):
        boxes, scores = np.array([face.box for face in faces]), np.array([face.detection_score for face in faces])
        usual = [_who(face) for face in faces]
    elif np.shape(faces)[1:] == (4,):
        boxes, scores, usual = np.asarray(faces, float), None, [""] * len(faces)
    else:
        raise BaselineError("draw takes one picture's faces or predictions, or an N x 4 array of boxes")
    if captions is not None and len(captions) != len(boxes):
        raise BaselineError(f"{len(captions)} captions were given for {len(boxes)} faces")
    pixels = as_pixels(pixels_of(picture)).contiguous().numpy()
    return with_boxes(pixels, boxes, usual if captions is None else list(map(str, captions)), scores=scores)


@torch.inference_mode()
def crops_of(picture: Picture, faces: Faces, extractor: Embedder) -> np.ndarray:
    if not len(faces):
        return np.zeros((0, 0, 0, 3), np.uint8)
    frames = Frames.of([pixels_of(picture)], extractor.device)
    crops = extractor.declared.crop(frames, replace(faces.framed(), image=np.zeros(len(faces), int)))
    return crops.round().clamp(0, 255).byte().permute(0, 2, 3, 1).cpu().numpy()


def _who(face: Any) -> str:
    return "unknown" if face.subject < 0 else getattr(face, "name", None) or f"subject {face.subject}"
