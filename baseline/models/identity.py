"""Digests of a user's code, settings and weights, so that what was stored with other ones is never reused."""

import ast
import inspect
import logging
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from baseline.core.files import digest

DEEPEST = 8  # attributes and containers followed from a model; a network's layers do not count


def own_files(path: Path, package: str = "") -> dict[Path, str]:
    """A Python file and all that it imports, however indirectly, each with its top-level name.

    Installed libraries are left out, except for `package`. Imports are read from the text, so those inside functions
    count too, and the answer does not depend on what else the process has imported.
    """
    files, todo = {path: package}, [path]
    while todo:
        file = todo.pop()
        for level, parts in _imports(file):
            top = files[file] if level else parts[0]
            for root in [file.parents[level - 1]] if level else _roots(top, package):
                for place in (root.joinpath(*parts[:count]) for count in range(not level, len(parts) + 1)):
                    for found in (Path(f"{place}.py"), place / "__init__.py"):
                        if found not in files and found.is_file():
                            files[found] = top
                            todo.append(found)
    return files


def source_digest(path: Path, package: str = "") -> str:
    return digest(*(file.read_bytes() for file in own_files(path, package)))


def weights_digest(network: nn.Module) -> str:
    return digest(*(_bytes(value) for value in network.state_dict().values() if isinstance(value, Tensor)))


def fingerprint(model: Any) -> str:
    """A digest of a function or object: its code, and the numbers, texts and weights that it holds or refers to."""
    return digest([digest(part) for part in _parts(model, DEEPEST, {})])


def _imports(file: Path) -> Iterator[tuple[int, list[str]]]:
    """The number of leading dots and the parts of each imported name."""
    with suppress(SyntaxError, ValueError):  # running the file reports these
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((0, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level <= len(file.parents):
                module = node.module.split(".") if node.module else []
                yield from ((node.level, [*module, alias.name]) for alias in node.names)


def _roots(name: str, package: str) -> list[Path]:
    """The folders that hold the top-level module `name`, unless it is a library."""
    if name in ("baseline", "__main__"):
        return []
    # The path comes first, since `find_spec` answers from memory, which may hold another plug-in's module.
    spec = PathFinder.find_spec(name)
    if not spec or not spec.origin:
        with suppress(ValueError):
            spec = find_spec(name) or spec
    places = (spec.submodule_search_locations or [spec.origin or ""] * spec.has_location) if spec else []
    return [Path(place).parent for place in places if place and (name == package or not is_library(place))]


def is_library(file: str) -> bool:
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return bool(installed) or file.startswith("<frozen") or Path(file).is_relative_to(sysconfig.get_path("stdlib"))


def _parts(value: Any, depth: int, seen: dict[int, Any]) -> Iterator[Any]:
    if value is None or isinstance(value, str | bytes | int | float | Path | np.generic | torch.dtype):
        yield repr(value)
    elif isinstance(value, Tensor):
        yield _bytes(value)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield value
    elif depth and id(value) not in seen and not inspect.ismodule(value) and not isinstance(value, logging.Logger):
        seen[id(value)] = value  # held, so that its id is not used again
        for member in _members(value):
            yield from _parts(member, DEEPEST if isinstance(member, nn.Module) else depth - 1, seen)


def _members(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [part for pair in value.items() for part in pair]
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, *value.co_consts]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if inspect.isfunction(value):
        closure = [_contents(cell) for cell in value.__closure__ or ()]
        if not _is_users(value.__module__):  # such as a decorator's wrapper
            return [value.__qualname__, getattr(value, "__wrapped__", None)]
        used = [value.__globals__.get(name) for name in _names(value.__code__)]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, *closure, *used]
    if isinstance(value, type):
        own = [vars(base) for base in value.__mro__ if _is_users(base.__module__)]
        return [value.__name__, *(item for names in own for name, item in names.items() if _matters(name, item))]
    return [type(value), *_members(dict(getattr(value, "__dict__", {})))]


def _matters(name: str, item: Any) -> bool:
    return inspect.isfunction(item) or not name.startswith("__")


def _contents(cell: Any) -> Any:
    with suppress(ValueError):  # not assigned yet
        return cell.cell_contents


def _names(code: CodeType) -> list[str]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return [*code.co_names, *inner]


@cache
def _is_users(module: str | None) -> bool:
    """A notebook's and a plug-in file's module have no file of their own in `sys.modules`."""
    top = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return top == "__main__" or (top not in {"baseline", *sys.stdlib_module_names} and not (file and is_library(file)))


def _bytes(tensor: Tensor) -> np.ndarray:
    tensor = tensor.detach().cpu()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    return tensor.reshape(-1).contiguous().view(torch.uint8).numpy()
