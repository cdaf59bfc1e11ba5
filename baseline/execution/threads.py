"""The executor that stays in this process."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch

from baseline.execution.executor import Item, Profile, Result, Setup, State
from baseline.execution.lanes import in_lanes

MOST_STATES = 2  # kept at a time, since each may fill much of a GPU


class Threads:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._states: dict[str, Any] = {}  # the one that was used last comes last

    @property
    def local(self) -> Self:
        return self

    def state(self, setup: Setup[State]) -> State:
        state = self._states.pop(setup.key, None) or setup.build(self.device)
        self._states = dict([*self._states.items(), (setup.key, state)][-MOST_STATES:])
        return state

    def profile(self, setup: Setup[State]) -> Profile:
        return self.state(setup).profile

    def map(
        self,
        setup: Setup[State],
        work: Callable[[State, list[Item]], list[Result]],
        tasks: Sequence[list[Item]],
        reads: Path | None = None,
    ) -> Generator[tuple[Item, Result | None], None, None]:
        state = self.state(setup)
        with closing(in_lanes(partial(work, state), tasks, self.device, state.profile.thread_safe)) as finished:
            for number, results in finished:
                yield from zip(tasks[number], results, strict=True)

    def close(self) -> None:
        """Threads end with their tasks."""
