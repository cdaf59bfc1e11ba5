"""The one route by which any model is found: a built-in name, an entry point, `file.py:name`, or an object."""

import inspect
import runpy
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from traceback import extract_tb
from typing import Any

import torch

from baseline.config import Config
from baseline.data.files import digest
from baseline.data.weights import Weights
from baseline.errors import BaselineError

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


@dataclass(frozen=True)
class Found:
    """A model or its builder, with a name for folders and plots and a digest of the file that it came from."""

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
        theirs = None if name in builtin else sys.modules[points[name].module].__file__
        return Found(plugin, wanted, argument, digest(Path(theirs).read_bytes()) if theirs else "")
    if file.endswith(".py") and Path(file).is_file():
        return _from_file(Path(file), attribute)
    target = builtin.get(Path(wanted).suffix.lower(), builtin.get("."))
    if target and Path(wanted).is_file() and not wanted.endswith(".py"):
        return Found(EntryPoint(wanted, target, group).load(), Path(wanted).stem, wanted)
    suffixes = [f"FILE{suffix}" for suffix in builtin if suffix[0] == "." != suffix]
    choices = ", ".join([*points, *suffixes, "FILE.py:NAME"])
    raise BaselineError(f"{wanted} is none of the {group}, or its file is missing. Choose from: {choices}")


def _from_file(path: Path, attribute: str) -> Found:
    folder = str(path.resolve().parent)
    if folder not in sys.path:  # as for any script, the files beside it can be imported
        sys.path.append(folder)
    with user_code(f"running {path}"):
        names = runpy.run_path(str(path), run_name=f"baseline_plugin_{path.stem}")
    if attribute not in names:
        raise BaselineError(f"{path} defines nothing called {attribute}")
    return Found(names[attribute], f"{path.stem}-{attribute}", source=digest(path.read_bytes()))


def fingerprint(model: Any) -> str:
    """A digest of a function's or network's code and weights."""
    code = model if inspect.isroutine(model) else type(model)
    try:
        source: Any = inspect.getsource(code)
    except (OSError, TypeError):  # typed at a prompt, or compiled
        source = getattr(getattr(code, "__code__", None), "co_code", code.__name__)
    state = model.state_dict() if isinstance(model, torch.nn.Module) else {}
    tensors = (value.detach().cpu().reshape(-1) for value in state.values() if isinstance(value, torch.Tensor))
    return digest(source, *(tensor.contiguous().view(torch.uint8).numpy() for tensor in tensors))


@contextmanager
def user_code(doing: str, thread_safe: bool = True) -> Iterator[None]:
    """Runs someone else's code, alone unless it is thread-safe, and words its failure as one message."""
    try:
        with nullcontext() if thread_safe else _one_at_a_time:
            yield
    except (BaselineError, torch.OutOfMemoryError, MemoryError):
        raise
    except Exception as error:
        frames = extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if "site-packages" not in frame.filename and frame.filename[0] != "<"]
        frame = (theirs or frames)[-1]
        place = f"{frame.filename}, line {frame.lineno}"
        raise BaselineError(f"{doing} failed with {type(error).__name__}: {error} ({place})") from error
