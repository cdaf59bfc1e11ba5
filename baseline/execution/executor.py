"""What the stages ask of whatever runs their tasks."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import msgspec
import torch

from baseline.core.errors import BaselineError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Profile(msgspec.Struct, frozen=True):
    """What a worker's results depend on. Some of that follows its device, so only the worker can tell."""

    settings: dict[str, Any]  # equal on all workers
    portable: dict[str, Any]  # equal on any device, so also to this process's; None for a value that cannot be known
    device: str  # "cpu" or "cuda"
    hardware: str
    cores: int
    batch_size: int
    thread_safe: bool


class Resident(Protocol):
    @property
    def profile(self) -> Profile: ...


State = TypeVar("State", bound=Resident)


@dataclass(frozen=True)
class Setup(Generic[State]):
    """What each worker builds once, for its own device, and hands to every task. Equal keys share it."""

    key: str
    build: Callable[[torch.device], State]


class Executor(Protocol):
    device: torch.device  # of this process

    @property
    def local(self) -> "Executor":
        """The executor for work that must stay in this process."""

    def state(self, setup: Setup[State]) -> State:
        """This process's own."""

    def profile(self, setup: Setup[State]) -> Profile:
        """Of the workers that `map` will use."""

    def map(
        self,
        setup: Setup[State],
        work: Callable[[State, list[Item]], list[Result]],
        tasks: Sequence[list[Item]],
        reads: Path | None = None,
    ) -> Generator[tuple[Item, Result | None], None, None]:
        """Each item with its result as it comes, or with None if it ended every worker that took it.

        `reads` is a file that the workers must be able to see.
        """

    def close(self) -> None: ...


def check_same(one: Profile, other: Profile) -> None:
    if different := mismatch(one.settings | one.portable, other.settings | other.portable):
        raise BaselineError(
            f"the workers differ in {different}, so their results cannot share a store. Use workers of one kind, "
            "with the same files; --exact fixes the decoder and the precision"
        )


def mismatch(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    """For a message; empty if they are equal."""
    pairs = ((key, ours.get(key), theirs.get(key)) for key in ours | theirs)
    return ", ".join(
        f"{key} {mismatch(one, other)}" if type(one) is type(other) is dict else f"{key} ({one} against {other})"
        for key, one, other in pairs
        if one != other
    )
