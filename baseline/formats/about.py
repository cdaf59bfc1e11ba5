"""What a data folder says of itself, beyond the challenge's tables."""

from pathlib import Path
from typing import Self

import msgspec

from baseline.core.errors import BaselineError
from baseline.core.files import write_json

FORMAT, NAME = 1, "about.json"


class About(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    main_faces_only: bool = False  # bystanders have no label
    names: dict[int, str] = {}  # of the known subjects
    strangers: dict[str, list[int]] = {}  # the FACE_IDs of people who are labelled as unknown, for `forget`

    @classmethod
    def of(cls, folder: Path) -> Self:
        """`folder` is that of the protocol files."""
        path = folder / NAME
        if not path.is_file():
            return cls()
        try:
            about = msgspec.json.decode(path.read_text("utf-8-sig"), type=cls)
        except ValueError as error:
            raise BaselineError(f"{path} is damaged ({error}); mend it, or import the data again") from None
        if about.format > FORMAT:
            raise BaselineError(f"{path} has format {about.format}; upgrade uccs-baseline to read it")
        return about

    def save(self, folder: Path) -> None:
        if self != About():
            write_json(folder / NAME, msgspec.to_builtins(self), indent=2)
