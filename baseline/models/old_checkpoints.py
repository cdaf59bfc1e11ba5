"""Checkpoints from before PyTorch 1.6, as most published face models are. Recent torch reads them only unrestricted.

A file is five pickles, of which the fourth is the content and the fifth lists its storages. Their values follow.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor

START = pickle.dumps(0x1950A86A20F9469CFC6C, 2)[2:]  # after the two bytes that name pickle's protocol
STORAGES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}
CONTAINERS = {"collections.OrderedDict": OrderedDict, "collections.Counter": dict, "torch.Size": tuple}


def is_old_checkpoint(path: Path) -> bool:
    with open(path, "rb") as stream:
        return START in stream.read(32)


def read_old_checkpoint(path: Path) -> Any:
    with open(path, "rb") as stream:
        storages: dict[str, Tensor] = {}
        *_, content, keys = [_Reader(stream, storages, path.stat().st_size).load() for _ in range(5)]
        for key in keys:
            values = storages.pop(key)
            count = int.from_bytes(stream.read(8), "little")
            if count != len(values) or stream.readinto(values.view(torch.uint8).numpy().data) != values.nbytes:
                raise pickle.UnpicklingError(f"storage {key} is cut off")
    if storages:
        raise pickle.UnpicklingError("a storage has no values")
    return content


class _Reader(pickle.Unpickler):
    """Makes containers, and tensors that are views of storages still to be filled. It can call nothing else."""

    def __init__(self, stream: IO[bytes], storages: dict[str, Tensor], most_bytes: int) -> None:
        super().__init__(stream, encoding="utf-8")
        self._storages, self._most_bytes = storages, most_bytes

    def find_class(self, module: str, name: str) -> Any:
        if module in ("torch", "torch.cuda") and name in STORAGES:
            return STORAGES[name]
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda values, offset, shape, strides, *_: values[offset:].as_strided(shape, strides)
        if module == "torch._utils" and name == "_rebuild_parameter":
            return lambda tensor, *_: tensor
        if f"{module}.{name}" in CONTAINERS:
            return CONTAINERS[f"{module}.{name}"]
        raise pickle.UnpicklingError(f"GLOBAL {module}.{name} is not allowed")

    def persistent_load(self, saved: Any) -> Tensor:
        if saved[0] != "storage":
            raise pickle.UnpicklingError("a GLOBAL class of a whole model is not allowed")
        _, dtype, key, _, count, view = saved
        if count * dtype.itemsize > self._most_bytes:
            raise pickle.UnpicklingError(f"storage {key} is larger than the file")
        if key not in self._storages:
            self._storages[key] = torch.empty(count, dtype=dtype)
        return self._storages[key] if view is None else self._storages[key][view[1] : view[1] + view[2]]
