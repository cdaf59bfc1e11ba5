"""An extractor at work on a device: batching, precision and checks of its output."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from baseline.core.config import Config
from baseline.core.devices import faces_per_chunk, half_precision, in_chunks
from baseline.core.errors import BaselineError
from baseline.core.experiment import UNIDENTIFIED
from baseline.core.faces import Faces
from baseline.core.files import digest
from baseline.core.vectors import Projection, unit_length
from baseline.extraction.crops import REVISION, Crop, WarpedCrop, is_our_crop
from baseline.extraction.extractor import Extractor, Strangers
from baseline.extraction.onnx import OnnxModel
from baseline.imaging.frames import Frames
from baseline.models.calling import one_thread, user_code
from baseline.models.identity import Origin, identify
from baseline.samples import portraits

log = logging.getLogger(__name__)
LEAST_COSINE = 0.9995  # between half and full precision on the samples; leaves room above the 0.999 that we promise
LEAST_SPREAD = 1e-6  # of the sample faces' features, relative to their size; less is only rounding
SAMPLE_BOX = (6, 16, 80, 92)
SAMPLE_LANDMARKS = ((28, 52), (64, 52), (46, 71), (31, 89), (61, 89))


class Embedder:
    """`settings` holds all that the features depend on, and `sample_features` tells it apart on any machine."""

    def __init__(self, declared: Extractor, device: torch.device, config: Config, origin: Origin) -> None:
        self.declared, self.device, self.origin = declared, device, origin
        self.chunk, self.mirror = config.compute.faces or faces_per_chunk(device), config.extractor.mirror
        self.name = declared.name or "extractor"
        # Copies, so that the caller's network keeps its device and mode, and later training cannot change ours.
        self._models = {torch.float32: self._placed(torch.float32)}
        self.precision = torch.float32
        with nullcontext() if declared.version else one_thread(), origin.watching():
            crops = self.sample_crops(portraits()[:4, 0])
            self.sample_features = self.embed(crops)
            if not declared.version:
                self._check_repeatable(crops, self.sample_features)
        self._check_varies(self.sample_features)
        self.dimensions = self.sample_features.shape[1]
        if declared.half and not config.exact and (half := half_precision(device)):
            self._try_precision(half, crops, self.sample_features)
        self.settings = {
            "model": self._identity(),
            "crop": _describe(declared.crop, crops),
            "pixels": repr(declared.pixels),
            "normalize": declared.normalize,
            "precision": str(self.precision).removeprefix("torch."),
        }
        if self.mirror:  # absent otherwise, so that features from before this setting stay valid
            self.settings["mirror"] = True

    def __call__(self, frames: Frames, faces: Faces) -> np.ndarray:
        return np.asarray(self.with_features(frames, faces).features)

    @torch.inference_mode()
    def with_features(self, frames: Frames, faces: Faces) -> Faces:
        framed = faces.framed()
        features = np.empty((len(faces), self.dimensions), np.float32)
        for start in range(0, len(faces), self.chunk):
            batch = self.features(self.declared.crop(frames, framed[start : start + self.chunk]))
            if batch.shape[1] != self.dimensions:
                raise BaselineError(f"{self.name} gave {self.dimensions} values per face, and then {batch.shape[1]}")
            features[start : start + self.chunk] = batch
        lengths = np.linalg.norm(features, axis=1)
        return replace(faces, features=unit_length(features) if self.declared.normalize else features, lengths=lengths)

    def features(self, crops: Tensor) -> np.ndarray:
        """The model's output, averaged with that for the mirror image if the config says so."""
        if not self.mirror:
            return self.embed(crops)
        return self.embed(torch.cat([crops, crops.flip(3)])).reshape(2, len(crops), -1).mean(0)

    @cached_property
    def strangers(self) -> Strangers:
        """As declared. Otherwise a rough guess from the twelve sample people, with cosines taken to be normal."""
        if self.declared.strangers:
            return Strangers(*self.declared.strangers)
        images = portraits()[:, ::3]
        people = np.arange(len(images)).repeat(images.shape[1])
        features = unit_length(self.features(self.sample_crops(np.concatenate(images))))
        cosines = (features @ features.T)[people[:, None] < people]
        cosine = NormalDist(cosines.mean(), cosines.std()).inv_cdf(1 - 1 / 1000)
        log.info("Going by the sample faces, one pair of strangers in 1,000 reaches %.3f with %s", cosine, self.name)
        return Strangers(float(cosine), 1000)

    @torch.inference_mode()
    def embed(self, crops: Tensor | np.ndarray) -> np.ndarray:
        """The model's own output for ready crops, RGB from 0 to 255: an N x H x W x 3 array or N x 3 x H x W tensor."""
        if isinstance(crops, np.ndarray):
            crops = torch.from_numpy(crops.astype(np.float32)).permute(0, 3, 1, 2)
        inputs = self.declared.pixels(crops.to(self.device, torch.float32))
        for precision in dict.fromkeys([self.precision, torch.float32]):  # half precision can overflow
            features = self._run(inputs, precision)
            if np.isfinite(features).all():
                return features
        raise BaselineError(f"{self.name} gave NaN or infinite features; check its weights and input format")

    def fit(self, features: np.ndarray, subjects: np.ndarray) -> Projection:
        """For an extractor that has a fitted step."""
        assert self.declared.fit is not None
        with user_code(f"fitting {self.name}"):
            return Projection(*(np.asarray(array, np.float32) for array in self.declared.fit(features, subjects)))

    def _identity(self) -> str:
        model, version = self._models[torch.float32], self.declared.version
        if not version and not self.origin.is_complete and not is_our_crop(self.declared.crop):
            return UNIDENTIFIED
        if not version and type(model) is OnnxModel:
            version = model.version
        return identify(model, version, self.origin, self.sample_features)

    def _run(self, inputs: Tensor, precision: torch.dtype) -> np.ndarray:
        def checked(batch: Tensor) -> Tensor:
            with user_code(f"the extractor {self.name}", self.declared.thread_safe):
                output = self._models[precision](batch)
                output = output[0] if isinstance(output, tuple) else output
                if output is None or isinstance(output, dict):
                    raise BaselineError(f"{self.name} gave {type(output).__name__}; it must give faces x values")
                if isinstance(output, list) and output and isinstance(output[0], Tensor):
                    output = torch.stack(output)
                # Copying to the host waits for the GPU, so the next lane finds the model idle.
                output = output if isinstance(output, Tensor) else torch.tensor(np.float32(output))
                output = output.to("cpu", torch.float32, copy=True)
            if output.ndim < 2 or len(output) != len(batch) or not 0 < output.shape[1] == output[0].numel():
                raise BaselineError(
                    f"{self.name} gave shape {tuple(output.shape)} for {len(batch)} faces; it must be faces x values"
                )
            return output.flatten(1)

        size = 2 * self.chunk if self.mirror else self.chunk
        return in_chunks(checked, inputs.to(precision).contiguous(), size)[0].numpy()

    def _placed(self, precision: torch.dtype) -> Callable[[Tensor], Any]:
        model = self.declared.model
        with user_code(f"preparing {self.name}"):
            return deepcopy(model).to(self.device, precision).eval() if isinstance(model, nn.Module) else model

    def sample_crops(self, images: np.ndarray) -> Tensor:
        boxes, landmarks = (np.array([shape] * len(images), np.float32) for shape in (SAMPLE_BOX, SAMPLE_LANDMARKS))
        faces = Faces(np.arange(len(images)), boxes, np.ones(len(images), np.float32), landmarks)
        with user_code(f"the crop of {self.name}"):
            return self.declared.crop(Frames.of(list(images), self.device), faces)

    def _check_varies(self, features: np.ndarray) -> None:
        stored = unit_length(features) if self.declared.normalize else features
        if np.ptp(stored, axis=0).max() <= LEAST_SPREAD * np.abs(stored).max():
            raise BaselineError(f"{self.name} gives different faces the same features; check its weights and its input")

    def _check_repeatable(self, crops: Tensor, reference: np.ndarray) -> None:
        """A function can hide a network in training mode, whose dropout and batch statistics spoil the features."""
        again = self.embed(crops[:2])
        if again.shape != reference[:2].shape or np.abs(again - reference[:2]).max() > 0.05 * np.abs(reference).max():
            raise BaselineError(
                f"{self.name} gives the same face other features in another batch; call .eval() on its network"
            )

    def _try_precision(self, half: torch.dtype, crops: Tensor, reference: np.ndarray) -> None:
        self._models[half] = self._placed(half)
        with torch.inference_mode():
            features = np.nan_to_num(self._run(self.declared.pixels(crops), half), posinf=0, neginf=0)
        cosine = (unit_length(features) * unit_length(reference)).sum(1).min()
        if cosine >= LEAST_COSINE:
            self.precision = half
        else:
            log.info("%s runs in float32: in half precision its features have a cosine of %.4f", self.name, cosine)
            del self._models[half]


def _describe(crop: Crop, sample_crops: Tensor) -> str:
    """A default `repr` holds an address, which differs from run to run."""
    if " at 0x" in repr(crop):
        return digest(sample_crops.round().byte().cpu().numpy())
    text = f"{crop!r}, antialiased" if isinstance(crop, WarpedCrop) and crop.antialias else repr(crop)
    return text if REVISION == 1 else f"{text}, revision {REVISION}"
