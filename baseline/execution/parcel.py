"""How a setup reaches a worker. This imports no torch, since a joining worker must unpack it within a time limit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import WorkerPlugin

states: dict[str, Any] = {}  # those built in this process, by parcel; the one that was used last comes last


@dataclass
class Parcel(WorkerPlugin):
    """Dask gives it to every worker, also to one that joins or restarts later."""

    name: str
    folder: Path  # the client's current one
    build: bytes  # the pickled `Setup.build`
    device: str | int | None
    devices: dict[int, str]  # for the workers that have one of their own, by name

    def teardown(self, worker: Any) -> None:
        states.pop(self.name, None)
