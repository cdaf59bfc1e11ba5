"""The command line. Each module here adds its commands, and imports the code behind them only when they run."""

from importlib import import_module
from pkgutil import iter_modules

from baseline.cli.app import main

for module in iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")

__all__ = ["main"]
