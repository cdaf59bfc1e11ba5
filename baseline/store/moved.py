"""What was found in images that had been moved or touched, so that each is read only once to recognise it."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from baseline.core.errors import BaselineError
from baseline.core.files import digest
from baseline.formats.hdf5 import read_hdf5, write_hdf5

KIND = "moved images"


class Moved:
    """Losing its files costs only time, so one that cannot be read or written is passed over."""

    def __init__(self, work: Path) -> None:
        self.folder, self._new = work / "moved", dict[str, str]()

    @cached_property
    def contents(self) -> dict[str, str]:
        """By stamp."""
        known: dict[str, str] = {}
        for file in self.folder.glob("[!.]*.h5"):
            with suppress(BaselineError):
                arrays = read_hdf5(file, KIND)[1]
                known.update(zip(arrays["stamps"], arrays["contents"], strict=True))
        return known

    def add(self, stamp: str, content: str) -> None:
        self.contents[stamp] = self._new[stamp] = content

    def save(self) -> None:
        if self._new:
            arrays = {"stamps": list(self._new), "contents": list(self._new.values())}
            with suppress(BaselineError, OSError):
                write_hdf5(self.folder / f"{digest(self._new)}.h5", KIND, {}, arrays)
