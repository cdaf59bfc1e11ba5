"""How a worker builds its system. This imports no torch, since a joining worker must unpack it within a time limit."""

from pathlib import Path
from typing import Any

from distributed import WorkerPlugin

systems: dict[str, Any] = {}  # those built in this process, by recipe; the one used last comes last


class Recipe(WorkerPlugin):
    """Dask gives it to every worker, also to one that joins or restarts later."""

    def __init__(self, name: str, folder: Path, keywords: bytes) -> None:
        self.name, self.folder, self.keywords = name, folder, keywords

    def teardown(self, worker: Any) -> None:
        systems.pop(self.name, None)
