"""The one route by which any model is found: a built-in name, an entry point, `file.py:name`, or an object."""

import runpy
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib import invalidate_caches
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from traceback import extract_tb
from typing import Any

import torch

from baseline.core.config import Config
from baseline.core.errors import BaselineError
from baseline.models.identity import is_library, own_files, source_digest
from baseline.models.weights import Weights

OURS = Path(__file__).parent
_one_at_a_time = threading.RLock()


@dataclass(frozen=True)
class Request:
    """What a builder is told. `argument` follows the colon in `name:argument`, or is the model's file."""

    config: Config
    device: torch.device
    argument: str = ""
    weights: Path | None = None
    own_thresholds: bool = False  # the user gave the config's thresholds, so they beat a tuned model's


@dataclass(frozen=True)
class Builder:
    """Makes a model when it is needed. With `weights`, `request.weights` is their file, found or downloaded."""

    build: Callable[[Request], Any]
    weights: Weights | None = None
    reads_weights: bool = False  # without `weights`: it reads a file that the user names, if there is one


@dataclass(frozen=True)
class Found:
    """A model or its builder, with a name for folders and plots and a digest of the files that it came from."""

    plugin: Any
    name: str
    argument: str = ""
    source: str = ""


def registered(group: str, builtin: Mapping[str, str]) -> dict[str, EntryPoint]:
    """Every name in `group`, such as "extractors". Built-in names cannot be taken over."""
    ours = {name: EntryPoint(name, target, group) for name, target in builtin.items() if name[0] != "."}
    return ours | {point.name: point for point in entry_points(group=f"baseline.{group}") if point.name not in ours}


def find(wanted: Any, group: str, builtin: Mapping[str, str]) -> Found:
    """`builtin` maps names, and suffixes of model files (".onnx", or "." for any other), to "module:attribute"."""
    if not isinstance(wanted, str | Path):
        return Found(wanted, getattr(wanted, "name", None) or getattr(wanted, "__name__", type(wanted).__name__))
    wanted, points = str(wanted), registered(group, builtin)
    name, _, argument = wanted.partition(":")
    file, _, attribute = wanted.rpartition(":")
    if name in points:
        with user_code(f"loading {name}"):
            plugin = points[name].load()
        if argument and not isinstance(plugin, Builder):
            raise BaselineError(f"{name} takes nothing after the colon")
        module = points[name].module
        theirs = None if name in builtin else sys.modules[module].__file__
        source = source_digest(Path(theirs), module.partition(".")[0]) if theirs else ""
        return Found(plugin, f"{name}:{Path(argument).stem}" if Path(argument).is_file() else wanted, argument, source)
    if file.endswith(".py") and Path(file).is_file():
        return _from_file(Path(file), attribute)
    if wanted.endswith(".py") and Path(wanted).is_file():
        raise BaselineError(f"say which object of {wanted} to use, as in {wanted}:NAME")
    target = builtin.get(Path(wanted).suffix.lower(), builtin.get("."))
    if target and Path(wanted).is_file():
        return Found(EntryPoint(wanted, target, group).load(), Path(wanted).stem, wanted)
    suffixes = [f"FILE{suffix}" for suffix in builtin if suffix[0] == "." != suffix]
    choices = ", ".join([*points, *suffixes, "FILE.py:NAME"])
    raise BaselineError(f"{wanted} is none of the {group}, or its file is missing. Choose from: {choices}")


def _from_file(path: Path, attribute: str) -> Found:
    """Runs the file like a script, so that it can import the files beside it."""
    folder = path.resolve().parent
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    invalidate_caches()
    # Helpers are imported afresh: they may have been edited, or another plug-in's may have the same name.
    helpers = {top for file, top in own_files(path.resolve()).items() if file.is_relative_to(folder)}
    for name in [name for name in sys.modules if name.partition(".")[0] in helpers]:
        del sys.modules[name]
    with user_code(f"running {path}"):
        names = runpy.run_path(str(path), run_name=f"baseline_plugin_{path.stem}")
    if attribute not in names:
        raise BaselineError(f"{path} defines nothing called {attribute}")
    return Found(names[attribute], f"{path.stem}-{attribute}", source=source_digest(path.resolve()))


@contextmanager
def one_thread() -> Iterator[None]:
    """For outputs that are digested: sums round differently when they are split over more cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def user_code(doing: str, thread_safe: bool = True) -> Iterator[None]:
    """Runs someone else's code, alone unless it is thread-safe, and words its failure as one message."""
    try:
        with nullcontext() if thread_safe else _one_at_a_time:
            yield
    except (BaselineError, torch.OutOfMemoryError, MemoryError):
        raise
    except (Exception, SystemExit) as error:  # a research script may parse its arguments on import
        frames = extract_tb(error.__traceback__)
        theirs = [
            frame for frame in frames if not is_library(frame.filename) and OURS not in Path(frame.filename).parents
        ]
        place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
        raise BaselineError(f"{doing} failed with {type(error).__name__}: {error}{place}") from error
