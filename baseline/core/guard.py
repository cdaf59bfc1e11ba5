"""The one guard for outputs: none may replace an input of the command, or another of its outputs."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from baseline.core.errors import BaselineError

# A file, or a function that says whether it reads a given file. Functions are asked only about files that exist.
Input = str | Path | Callable[[Path], bool] | None
# Pictures, recordings, code, settings and weights, of kinds that no option ever writes.
NEVER_REPLACED = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm", ".jp2"),
    *(".avif", ".heic", ".py", ".toml", ".xml", ".pt", ".pth", ".pkl", ".caffemodel", ".safetensors", ".mplstyle"),
}
_of_the_command: ContextVar[tuple[Input, ...]] = ContextVar("inputs", default=())


@contextmanager
def command_inputs(inputs: Iterable[Input]) -> Iterator[None]:
    """Every check inside also protects these."""
    token = _of_the_command.set(tuple(inputs))
    try:
        yield
    finally:
        _of_the_command.reset(token)


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[Input] = ()) -> None:
    """Refuses, before any long work, an output that cannot be written or that would replace a file in use."""
    sources = [*inputs, *_of_the_command.get()]
    readers = [source for source in sources if callable(source)]
    taken = {Path(source).resolve() for source in sources if isinstance(source, str | Path)}
    for output in filter(None, outputs):
        path = Path(output).resolve()
        if path in taken or (path.is_file() and any(reads(path) for reads in readers)):
            raise BaselineError(f"{output} is also an input or another output of this command; choose another name")
        if path.name == "forgotten.json":
            raise BaselineError(f"{output} would be taken for a list of forgotten faces; choose another name")
        if path.is_file() and path.suffix.lower() in NEVER_REPLACED:
            raise BaselineError(f"{output} exists, and may be an input of this command; choose another name")
        nearest = next(place for place in (Path(output), *path.parents) if place.exists())
        if path.is_dir() or not os.access(nearest, os.W_OK) or (nearest != Path(output) and not nearest.is_dir()):
            raise BaselineError(f"cannot write {output}; name a file in a folder that you may write to")
        taken.add(path)


def is_among(path: Path, files: Iterable[str | Path]) -> bool:
    """By the file itself, so that neither a link nor letter case hides it."""
    return any(os.path.isfile(file) and path.samefile(file) for file in files)
