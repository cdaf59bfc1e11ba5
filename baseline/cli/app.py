"""What all commands share: messages, errors and options that take several values."""

import logging
import sys
from typing import Any

import click

from baseline import __version__
from baseline.core.errors import BaselineError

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
        handler, verbose = logging.StreamHandler(sys.stderr), ctx.params.pop("verbose")
        handler.setFormatter(_Formatter())
        log.addHandler(handler)
        log.setLevel(logging.DEBUG if verbose else logging.INFO)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (BaselineError, OSError) as error:
            if verbose > 2:
                raise
            raise click.ClickException(str(error)) from None
        except MemoryError:
            raise click.ClickException("out of memory") from None
        finally:
            log.removeHandler(handler)


class Group(click.Group):
    command_class = Command
    group_class = type


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "Warning: " * (record.levelno >= logging.WARNING) + super().format(record)


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__)
def main() -> None:
    """Open-set face detection and recognition on UCCS. Start with `baseline demo`."""


@main.group()
def evaluate() -> None:
    """Turn result files into curves and numbers."""
