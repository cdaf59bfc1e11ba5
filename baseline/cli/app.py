"""What all commands share: messages, errors and options that take several values."""

import gc
import logging
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from baseline import __version__
from baseline.cli.terminal import forgiving_output
from baseline.core.errors import BaselineError
from baseline.core.guard import Input, command_inputs
from baseline.core.signals import ending_cleanly

log = logging.getLogger("baseline")


class Many(click.Option):
    """An option written once before several values, as in `-r a.txt b.txt`."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options["multiple"] = True
        super().__init__(*args, **options)


class Command(click.Command):
    """Adds -v, and turns the faults that a user can mend into one message without a traceback."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.context_settings.update(help_option_names=["-h", "--help"], show_default=True, max_content_width=120)
        self.params.append(
            click.Option(["-v", "--verbose"], count=True, show_default=False, help="Say more; -vvv shows tracebacks.")
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        many = {flag for param in self.params if isinstance(param, Many) for flag in param.opts}
        spread: list[str] = []
        flag = None
        for arg in args:
            if arg.startswith("-"):
                flag = arg if arg in many else None
            elif flag and spread[-1] != flag:
                spread.append(flag)
            spread.append(arg)
        return super().parse_args(ctx, spread)

    def invoke(self, ctx: click.Context) -> Any:
        with forgiving_output(), ending_cleanly(), command_inputs(_inputs(ctx.params)):
            return self._reporting(ctx)

    def _reporting(self, ctx: click.Context) -> Any:
        handler, verbose = logging.StreamHandler(sys.stderr), ctx.params.pop("verbose")
        handler.setFormatter(_Formatter())
        log.addHandler(handler)
        log.setLevel(logging.DEBUG if verbose else logging.INFO)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # of a score file that goes to a pipe
            raise
        except (BaselineError, OSError) as error:
            if verbose > 2:
                raise
            raise click.ClickException(str(error)) from None
        except MemoryError:
            raise click.ClickException("out of memory") from None
        finally:
            log.removeHandler(handler)


def _inputs(given: dict[str, Any]) -> list[Input]:
    """A file that two options name is an input of one of them, and so are the files of the data folder."""
    values = (one for value in given.values() for one in (value if isinstance(value, tuple) else [value]))
    files = Counter(
        os.path.realpath(value) for value in values if isinstance(value, str | Path) and os.path.isfile(value)
    )

    def is_data(path: Path) -> bool:
        from baseline.formats.protocol import Protocol

        return os.path.isdir(given.get("data") or "") and Protocol(given["data"]).reads(path)

    return [is_data, *(file for file, count in files.items() if count > 1)]


class Group(click.Group):
    command_class = Command
    group_class = type


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = super().format(record)
        return f"Warning: {message}" if record.levelno >= logging.WARNING else message


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__)
def main() -> None:
    """Open-set face detection and recognition on UCCS. Start with `baseline demo`."""
    # Importing torch makes a million objects that stay. Searching them for garbage slows a short command.
    gc.set_threshold(700, 10, 1000)


@main.group()
def evaluate() -> None:
    """Turn result files into curves and numbers."""
