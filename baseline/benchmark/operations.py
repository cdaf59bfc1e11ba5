"""How often a batch calls on a GPU, and how often it waits for it. These are counted, so any device will do."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from baseline.api.pipeline import Pipeline
from baseline.benchmark.measure import Figures
from baseline.detection import mtcnn
from baseline.detection.scrfd import search
from baseline.imaging import sampling
from baseline.imaging.frames import Frames

FRAMES, FACES = 12, 64  # a large GPU's batch, and its call of the extractor
# Those that give a number, or whose result's shape depends on the values.
WAITING = {"_local_scalar_dense", "equal", "nonzero", "repeat_interleave", "masked_select"}
COMPOSITE = {"to", "contiguous", "reshape", "flatten", "item", "is_nonzero"}  # they may hide a copy or a wait


class Operations(TorchDispatchMode):
    """Views cost a GPU nothing, and are left out."""

    operations = waits = 0

    def __torch_dispatch__(self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        name = function.overloadpacket.__name__
        if name in COMPOSITE:
            with self:
                if (result := function.decompose(*args, **kwargs or {})) is not NotImplemented:
                    return result
        by_mask = name == "index" and any(index is not None and index.dtype == torch.bool for index in args[1])
        by_number = name == "repeat_interleave" and isinstance(args[-1], int)
        self.operations += not function.is_view and name != "empty"
        self.waits += (name in WAITING and not by_number) or by_mask
        return function(*args, **kwargs or {})


class Copies(TorchFunctionMode):
    """Those between the host and the device, which wait as well."""

    copies = 0

    def __torch_function__(self, function: Callable, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        name, kwargs = function.__name__, kwargs or {}
        upload = name == "new_tensor" or (name in ("tensor", "as_tensor") and "device" in kwargs)
        self.copies += upload or name == "cpu" or (name == "to" and any(arg == "cpu" for arg in args[1:2]))
        return function(*args, **kwargs)


def counts(settings: dict[str, Any], frames: Frames) -> Figures:
    """For one batch of decoded frames, cut into a GPU's chunks."""
    settings = settings | {"compute.faces": FACES}
    system = Pipeline(**settings)
    figures: Figures = {}
    with (
        patch.dict(mtcnn.CHUNK_PIXELS, cpu=mtcnn.CHUNK_PIXELS["cuda"]),
        patch.dict(search.CHUNK_PIXELS, cpu=search.CHUNK_PIXELS["cuda"]),
        patch.dict(sampling.SAMPLES_AT_ONCE, cpu=sampling.SAMPLES_AT_ONCE["cuda"]),
        patch.object(mtcnn, "FRAME_BY_FRAME", ()),
        patch.object(search, "distinct", _disable_current_modes()(search.distinct)),  # it works on the host
    ):
        faces, extractor = system.detector(frames), system.extractor
        for stage, work in (
            ("detector", partial(system.detector, frames)),
            ("features", partial(extractor, frames, faces)),
        ):
            with Operations() as seen, Copies() as copied:
                work()
            figures[f"{stage}, operations per batch of {len(frames)}"] = seen.operations
            figures[f"{stage}, waits per batch"] = seen.waits + copied.copies
    return figures | {"faces": len(faces)}
