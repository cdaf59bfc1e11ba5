"""Our HDF5 files: named arrays, a kind, a format version and the settings that made them."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.files import writing

FORMAT = 2


def write_hdf5(path: str | Path, kind: str, settings: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Lists are stored as UTF-8 text. The file is built in memory, since HDF5 does not survive a full disk."""
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        file.attrs.update(kind=kind, format=FORMAT, settings=json.dumps(settings, sort_keys=True))
        for name, array in arrays.items():
            if isinstance(array, list):
                file[name] = np.array([text.encode(errors="replace") for text in array], h5py.string_dtype())
            else:
                file[name] = array
    with writing(path, "wb", private=True) as stream:
        stream.write(image.getbuffer())


def read_hdf5(path: str | Path, kind: str, *names: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings, and those of the named arrays that it has; all arrays if none is named.

    The name "format" gives the file's format.
    """
    with _opened(path, kind) as file:
        arrays = {name: _array(file, name) for name in names or file if name.encode() in file.id}
        if "format" in names:
            arrays["format"] = file.attrs["format"]
        return json.loads(file.attrs["settings"]), arrays


def read_kind(path: str | Path, expected: str) -> str | None:
    """What a file says that it is. `expected` words the message if it cannot be read."""
    with _opened(path, expected, any_kind=True) as file:
        return file.attrs.get("kind")


def _array(file: h5py.File, name: str) -> Any:
    """Through h5py's lower level, which takes a third of the time for the small arrays of a shard."""
    dataset = h5py.h5d.open(file.id, name.encode())
    array = np.empty(dataset.shape, dataset.dtype)
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, array)
    return [text.decode() for text in array.tolist()] if array.dtype == object else array[()]


@contextmanager
def _opened(path: str | Path, kind: str, any_kind: bool = False) -> Iterator[h5py.File]:
    try:
        # A finished file never changes, so it needs no lock, which network file systems may lack.
        with h5py.File(path, "r", locking=False) as file:
            if not any_kind and file.attrs.get("kind") != kind:
                raise BaselineError(f"{path} is not a {kind} file of this package")
            if file.attrs.get("format", FORMAT) > FORMAT:
                raise BaselineError(f"{path} has format {file.attrs['format']}; upgrade uccs-baseline to read it")
            yield file
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise BaselineError(f"cannot read {path} as a {kind} file: {error}") from None
