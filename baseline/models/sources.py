"""The Python files that a plug-in consists of."""

import ast
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

OURS = Path(__file__).parents[1]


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


def syntax(file: Path) -> Iterator[ast.AST]:
    with suppress(SyntaxError, ValueError):  # running the file reports these
        yield from ast.walk(ast.parse(file.read_bytes()))


def _imports(file: Path) -> Iterator[tuple[int, list[str]]]:
    """The number of leading dots and the parts of each imported name."""
    for node in syntax(file):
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
    if not spec:
        return []
    file = spec.origin if spec.has_location else None
    places = spec.submodule_search_locations or [file or ""]
    return [Path(place).parent for place in places if place and (name == package or not is_library(place))]


def is_library(file: str) -> bool:
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return bool(installed) or file.startswith("<frozen") or Path(file).is_relative_to(sysconfig.get_path("stdlib"))


def is_users(file: str) -> bool:
    return not is_library(file) and not Path(file).is_relative_to(OURS)
