"""Calling models that others wrote."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from traceback import extract_tb

import torch

from baseline.core.errors import BaselineError
from baseline.models.sources import is_users

_one_at_a_time = threading.RLock()


@contextmanager
def one_thread() -> Iterator[None]:
    """For outputs that are digested: sums round differently when they are split over more cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def user_code(doing: str, thread_safe: bool = True) -> Iterator[None]:
    """Runs someone else's code, alone unless it is thread-safe, and words its failure as one message."""
    try:
        with nullcontext() if thread_safe else _one_at_a_time:
            yield
    except (BaselineError, torch.OutOfMemoryError, MemoryError):
        raise
    except (Exception, SystemExit) as error:  # a research script may parse its arguments on import
        theirs = [frame for frame in extract_tb(error.__traceback__) if is_users(frame.filename)]
        place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
        raise BaselineError(f"{doing} failed with {type(error).__name__}: {error}{place}") from error
