"""The one route by which any model is found: a built-in name, an entry point, `file.py:name`, or an object."""

import ast
import inspect
import re
import runpy
import sys
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import import_module, invalidate_caches
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import msgspec
import torch

from baseline.core.config import Config
from baseline.core.errors import BaselineError
from baseline.core.files import digest
from baseline.models.calling import user_code
from baseline.models.identity import Origin
from baseline.models.sources import own_files
from baseline.models.weights import Weights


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

    build: Callable[..., Any]  # from a Request, and any parameters that follow its name
    weights: Weights | None = None
    reads_weights: bool = False  # without `weights`: it reads a file that the user names, if there is one


@dataclass(frozen=True)
class Found:
    """A model or its builder, not yet built."""

    plugin: Any
    name: str
    origin: Origin = field(default_factory=Origin)
    argument: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def build(self, request: Request, *sections: str) -> Any:
        """`sections` are those of the config that a builder of this kind of model has reason to read."""
        if not isinstance(self.plugin, Builder):
            return self.made()
        told = [msgspec.to_builtins(getattr(request.config, section)) for section in sections]
        self.origin.settings = [self.argument, request.config.exact, *told]
        self.origin.files |= {Path(self.argument), request.weights or Path()}
        with user_code(f"building {self.name}"), self.origin.watching():
            return self.plugin.build(replace(request, argument=self.argument), **self.parameters)

    def made(self) -> Any:
        """An object of the class, or the function with its parameters."""
        plugin = self.plugin
        if isinstance(plugin, type):
            with user_code(f"building {self.name}"), self.origin.watching():
                return plugin(**self.parameters)
        if self.parameters and not inspect.isfunction(plugin):
            raise BaselineError(f"{self.name}: only a class, a function or a Builder takes parameters")
        return partial(plugin, **self.parameters) if self.parameters else plugin


def registered(group: str, builtin: Mapping[str, str]) -> dict[str, EntryPoint]:
    """Every name in `group`, such as "extractors". Built-in names cannot be taken over."""
    ours = {name: EntryPoint(name, target, group) for name, target in builtin.items() if name[0] != "."}
    return ours | {point.name: point for point in entry_points(group=f"baseline.{group}") if point.name not in ours}


def name_of(wanted: Any) -> str:
    """A model's name in folders, tables and messages."""
    if not isinstance(wanted, str | Path):
        return str(getattr(wanted, "name", None) or getattr(wanted, "__name__", type(wanted).__name__))
    target, *parameters = _split(str(wanted))
    file, _, attribute = target.rpartition(":")
    name, _, argument = target.partition(":")
    if file.endswith(".py"):
        target = f"{Path(file).stem}-{attribute}"
    elif Path(argument).is_file():
        target = f"{name}:{Path(argument).stem}"
    elif Path(target).is_file():
        target = Path(target).stem
    return ",".join([target, *parameters])


def find(wanted: Any, group: str, builtin: Mapping[str, str]) -> Found:
    """`builtin` maps names, and suffixes of model files (".onnx", or "." for any other), to "module:attribute".

    Parameters may follow a name, as in `file.py:TopK,k=3`.
    """
    if not isinstance(wanted, str | Path):
        return Found(wanted, name_of(wanted))
    target, *assignments = _split(str(wanted))
    parameters = {key: _value(text) for key, text in (assignment.split("=", 1) for assignment in assignments)}
    plugin, origin, argument = _look_up(target, group, builtin)
    if parameters:
        origin.code = digest(origin.code, repr(sorted(parameters.items())))
        origin.files |= {Path(value) for value in parameters.values() if isinstance(value, str)}
    return Found(plugin, name_of(wanted), origin, argument, parameters)


def _split(wanted: str) -> list[str]:
    return [wanted] if Path(wanted).is_file() else re.split(r",\s*(?=\w+=)", wanted)


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text.capitalize() if text in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text


def _look_up(wanted: str, group: str, builtin: Mapping[str, str]) -> tuple[Any, Origin, str]:
    points, ours = registered(group, builtin), Origin(is_builtin=True)
    name, _, argument = wanted.partition(":")
    file, _, attribute = wanted.rpartition(":")
    if name in points:
        with user_code(f"loading {name}"):
            plugin, origin = (points[name].load(), ours) if name in builtin else _from_package(points[name])
        if argument and not isinstance(plugin, Builder):
            raise BaselineError(f"{name} takes nothing after the colon")
        return plugin, origin, argument
    if file.endswith(".py") and Path(file).is_file():
        return *_from_file(Path(file), attribute), ""
    if wanted.endswith(".py") and Path(wanted).is_file():
        raise BaselineError(f"say which object of {wanted} to use, as in {wanted}:NAME")
    target = builtin.get(Path(wanted).suffix.lower(), builtin.get("."))
    if target and Path(wanted).is_file():
        return EntryPoint(wanted, target, group).load(), ours, wanted
    suffixes = [f"FILE{suffix}" for suffix in builtin if suffix.startswith(".") and suffix != "."]
    choices = ", ".join([*points, *suffixes, "FILE.py:NAME"])
    raise BaselineError(f"{wanted} is none of the {group}, or its file is missing. Choose from: {choices}")


def _from_file(path: Path, attribute: str) -> tuple[Any, Origin]:
    """Runs the file like a script, so that it can import the files beside it."""
    folder = path.resolve().parent
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    invalidate_caches()
    # Helpers are imported afresh: they may have been edited, or another plug-in's may have the same name.
    files = own_files(path.resolve())
    helpers = {top for file, top in files.items() if file.is_relative_to(folder)}
    for name in [name for name in sys.modules if name.partition(".")[0] in helpers]:
        del sys.modules[name]
    origin = replace(Origin.of(list(files)), entry=attribute)
    if any(top in sys.modules for top in files.values()):  # one from elsewhere, which the caller may have changed
        origin.is_complete = False
    with user_code(f"running {path}"), origin.watching():
        names = runpy.run_path(str(path), run_name=f"baseline_plugin_{path.stem}")
    if attribute not in names:
        raise BaselineError(f"{path} defines nothing called {attribute}")
    return names[attribute], origin


def _from_package(point: EntryPoint) -> tuple[Any, Origin]:
    """A package is imported only once, so if its files have changed since, the model is neither the old nor the new."""
    at_import, identity = _imported(point.module)
    origin = deepcopy(at_import)
    origin.code, origin.entry = _package_origin(point.module).code, point.attr
    if origin.identity() != identity:
        origin.code = digest(origin.code, identity)
    return point.load(), origin


@cache
def _imported(module: str) -> tuple[Origin, str]:
    """The module's origin, and that origin's identity as it was when the module was imported."""
    is_fresh, reads = module not in sys.modules, Origin(package=module.partition(".")[0])
    with reads.watching():
        import_module(module)
    origin = _package_origin(module)
    origin.files |= reads.files
    origin.is_complete &= is_fresh  # otherwise the caller may have changed it
    return origin, origin.identity()


def _package_origin(module: str) -> Origin:
    file = sys.modules[module].__file__
    return Origin.of(list(own_files(Path(file), module.partition(".")[0]))) if file else Origin()
