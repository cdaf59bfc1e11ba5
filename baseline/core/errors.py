"""Faults that the user can mend. The command line prints them as one message."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class BaselineError(Exception):
    """Bad input or settings. The message names the cause and the way out."""


class ImageError(BaselineError):
    """One image cannot be processed; the others can."""


def some(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for a message."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def require(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or says how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise BaselineError(f'{error.name} is missing. In the uccs-baseline folder: pip install ".[{extra}]"') from None
