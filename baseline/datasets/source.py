"""Someone else's data set, as the readers of its format hand it over."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from os.path import commonpath
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import ParseError

from msgspec import ValidationError

from baseline.core.errors import BaselineError, some
from baseline.formats.folders import list_files, list_images
from baseline.formats.rows import tidy_name

SHARES = (1.0, 1.0)  # the size of a picture whose boxes are shares of its width and height
SETS = {
    **dict.fromkeys(["train", "training", "trainval"], "training"),
    **dict.fromkeys(["val", "valid", "validation"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@dataclass(frozen=True)
class Box:
    where: str  # in the source, for messages
    box: tuple[float, ...]  # left, top, width, height
    kind: str = "face"  # its class
    attributes: Mapping[str, object] = field(default_factory=dict)
    ignored: bool = False
    person: str | None = None  # filled in from the class or an attribute


@dataclass(frozen=True)
class Picture:
    where: str
    path: Path
    boxes: list[Box]
    part: str | None = None  # the set that the source puts it in
    size: tuple[float, float] | None = None  # the width and height that the boxes were drawn on


class Source:
    """A label file or a folder of them, and the pictures around it. It collects the faults that readers meet."""

    def __init__(self, path: Path, images: Path | None = None) -> None:
        if missing := [place for place in (path, images) if place and not place.exists()]:
            raise BaselineError(f"{missing[0]} does not exist")
        if path.suffix.lower() in (".zip", ".tar", ".gz", ".tgz") and path.is_file():
            raise BaselineError(f"{path} is an archive; unpack it, since the data folder links to its pictures")
        self.path, self.faults = path, list[str]()
        self.root = path if path.is_dir() else path.parent
        if re.fullmatch(r"annotations?|labels?|wider_face_split", self.root.resolve().name, re.IGNORECASE):
            self.root = self.root.resolve().parent  # the pictures lie beside such a folder
        self.images = images or self.root

    def files(self, *suffixes: str) -> list[Path]:
        """The label file that was named, or those in the folder that was."""
        if self.path.is_file():
            return [self.path]
        return [self.path / name for name in list_files(self.path) if name.lower().endswith(suffixes)]

    @cached_property
    def pictures(self) -> list[Path]:
        return [self.images / name for name in list_images(self.images)]

    @contextmanager
    def reading(self, where: object) -> Iterator[None]:
        """A fault ends this piece of the reading only."""
        try:
            yield
        except UnicodeDecodeError:
            self.faults.append(f"{where}: not UTF-8 text")
        except RecursionError:
            self.faults.append(f"{where}: nested too deeply")
        except (ValueError, OSError, ParseError, ValidationError, BaselineError) as error:
            self.faults.append(f"{where}: {error}")

    def find(self, file: Path, *names: str, part: str | None = None) -> Path:
        """The picture that the label `file` means by the first of these names that exists."""
        for name in names:
            wanted = PurePosixPath(tidy_name(name)).parts
            found = {path.resolve(): path for path in self._by_name.get(wanted[-1] if wanted else "", [])}
            ranks = {path: self._nearness(path, wanted, file, part) for path in found.values()}
            best = [path for path, rank in ranks.items() if rank == max(ranks.values())]
            if len(best) > 1:
                raise ValueError(f"{name} could be any of {some(best, 3)}; name their folder with --images")
            if best:
                return best[0]
        raise ValueError(f"the picture {names[0]} is not in {self.images}; if it lies elsewhere, use --images")

    def part_of(self, path: Path) -> str | None:
        """The set that a file's folders name, such as val, train2017 or WIDER_train. The innermost counts."""
        folders = path.absolute().parent.relative_to(commonpath([path.absolute(), self.root.absolute()])).parts
        return next(filter(None, (SETS.get((_words(folder) or [""])[-1]) for folder in reversed(folders))), None)

    def part_of_labels(self, file: Path) -> str | None:
        """A label file's own name counts too, as in instances_val2017.json."""
        return next(filter(None, map(SETS.get, _words(file.stem))), None) or self.part_of(file)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in self.pictures:
            found[path.name].append(path)
        return found

    def _nearness(self, path: Path, wanted: tuple[str, ...], file: Path, part: str | None) -> tuple[int, bool, int]:
        """Ranks namesakes: by the folders that the name gives, by their set, then by the way from the label file."""
        same = [ours == theirs for ours, theirs in zip(path.parts[::-1], wanted[::-1], strict=False)]
        shared = commonpath([path.absolute(), file.absolute()])
        return [*same, False].index(False), self.part_of(path) == part, len(shared)


def refuse_faults(faults: list[str]) -> None:
    if faults:
        raise BaselineError(
            "\n  ".join(["nothing was imported. Mend these faults, and run the command again:", *faults])
        )


def numbers(**cells: object) -> list[float]:
    """The values of a label's fields, each of which must be a finite number."""
    values = []
    for name, cell in cells.items():
        if not re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?\s*", str(cell)):
            raise ValueError(f"{name} needs a number but has {'nothing' if cell is None else repr(cell)[:40]}")
        values.append(float(str(cell)))
    return values


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+", name.lower())
