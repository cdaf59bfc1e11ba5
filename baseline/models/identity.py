"""Telling one model from another, so that stored results are reused only for the model that made them.

A model is known by its source, its weights and its declared settings. A Python object may depend on anything in the
process, so without a `version` it is UNIDENTIFIED, unless it is a network made of libraries' layers alone.
"""

import ast
import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from traceback import walk_stack
from typing import Any

import torch
from torch import Tensor, nn

from baseline.core.experiment import UNIDENTIFIED
from baseline.core.files import checksum, digest
from baseline.models.sources import is_library, is_users, syntax

FROM_THE_PROCESS = {"environ", "getenv", "argv", "__main__"}  # names through which code sees more than its files
SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")
_watched: ContextVar["Origin | None"] = ContextVar("watched", default=None)


@dataclass
class Origin:
    """Where a plug-in came from. Neither a built-in model nor an object has `code`."""

    code: str = ""  # a digest of its Python files and its parameters
    entry: str = ""  # its name within that code, which may hold other models too
    is_complete: bool = False  # nothing but `code`, `files` and `settings` went into it
    files: set[Path] = field(default_factory=set)  # what it names or has read
    settings: list[Any] = field(default_factory=list)  # what its builder was told
    is_builtin: bool = False
    package: str = ""  # the installed one that it belongs to

    @classmethod
    def of(cls, sources: list[Path]) -> "Origin":
        origin = cls(digest(*(source.read_bytes() for source in sources)), is_complete=True)
        for source in sources:
            for node in syntax(source):
                if {getattr(node, name, None) for name in ("id", "attr", "name", "module")} & FROM_THE_PROCESS:
                    origin.is_complete = False
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    # A compiled library opens its files unseen, and a function may open them only later.
                    origin.files |= {Path(node.value), source.parent / node.value}
        return origin

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Adds the files that are read meanwhile. A model that loads another, as a tuned one does, has its files."""
        if self.code or self.package:
            _start_watching()
        token = _watched.set(self)
        try:
            yield
        finally:
            _watched.reset(token)
            if outer := _watched.get():
                outer.files |= self.files

    def identity(self) -> str:
        if not self.is_complete:
            return UNIDENTIFIED
        contents = sorted({checksum(file) for file in self.files if os.path.isfile(file) and os.access(file, os.R_OK)})
        return digest(self.code, contents, self.settings) if contents or self.settings else self.code


def identify(model: Any, version: str | None, origin: Origin, *outputs: Any) -> str:
    """`outputs` are the model's on the sample faces. They show the weights that lie inside other libraries."""
    if version:
        return f"{version} {origin.code} {origin.entry}".strip()
    weights = weights_digest(model) if isinstance(model, nn.Module) else None
    if origin.is_complete:
        return digest(origin.identity(), origin.entry, weights, *outputs)
    if isinstance(model, nn.Module) and (layers := _library_layers(model)):
        return digest(layers, weights, *outputs)
    return UNIDENTIFIED


def weights_digest(network: nn.Module) -> str:
    return digest(*(_bytes(value) for value in network.state_dict().values() if isinstance(value, Tensor)))


def _library_layers(network: nn.Module) -> list[str] | None:
    """Each layer's class, settings and buffers. None if the user's code, or a setting that has no text, is in it."""
    layers = []
    for name, layer in network.named_modules():
        source = getattr(inspect.getmodule(type(layer)), "__file__", None)
        settings = {key: value for key, value in vars(layer).items() if key[0] != "_" and key != "training"}
        if not source or is_users(source) or layer._forward_hooks or layer._forward_pre_hooks:
            return None
        if any(sign in repr(settings) for sign in (" at 0x", "...", "<bound method")):
            return None
        layers.append(f"{name} {type(layer)} {settings} {digest(*map(_bytes, layer.buffers(recurse=False)))}")
    return layers


@cache
def _start_watching() -> None:
    sys.addaudithook(_note_opening)


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (origin := _watched.get()) is None or isinstance(arguments[0], int):
        return
    path, flags = os.path.abspath(os.fsdecode(arguments[0])), arguments[2]
    if flags & (os.O_WRONLY | os.O_RDWR) or path.endswith((".py", ".pyc")) or path.startswith(SYSTEM_FOLDERS):
        return
    if is_users(path) and not _importing_library(origin.package):
        origin.files.add(Path(path))


def _importing_library(own_package: str) -> bool:
    """What a library reads as it is imported does not count, since it may have been imported long before."""
    modules = (frame for frame, _ in walk_stack(sys._getframe()) if frame.f_code.co_name == "<module>")
    innermost = next(modules, None)
    if innermost is None or not is_library(innermost.f_code.co_filename):
        return False
    return innermost.f_globals["__name__"].partition(".")[0] not in ("__main__", own_package)


def _bytes(tensor: Tensor) -> Any:
    tensor = tensor.detach().cpu()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    return tensor.reshape(-1).contiguous().view(torch.uint8).numpy()
