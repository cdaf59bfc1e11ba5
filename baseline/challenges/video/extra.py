"""The libraries of the `video` extra, which a plain `pip install` leaves with two OpenCVs."""

from importlib import import_module
from types import ModuleType

from baseline.core.errors import BaselineError


def library(name: str) -> ModuleType:
    import_module("baseline.core.opencv")
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise BaselineError(f"{error.name} is missing. In the uccs-baseline folder: make video") from None
