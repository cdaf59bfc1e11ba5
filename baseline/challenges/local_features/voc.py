"""PASCAL VOC's image lists, class labels and result files."""

import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from baseline.challenges.archives import Member, members
from baseline.core.errors import BaselineError, some
from baseline.core.files import writing
from baseline.formats.tables import Table

TRAINING = {"test": "trainval", "val": "train"}
RESULT_NAME = re.compile(r"comp\d+_(?:.+_)?cls_(?P<set>[a-z]+)_(?P<name>.+)\.txt", re.IGNORECASE)


@dataclass(frozen=True)
class ImageSet:
    """Each class's labels follow `images`: 1 present, -1 absent, 0 difficult."""

    name: str
    images: list[str]
    labels: dict[str, np.ndarray]
    orders: dict[str, np.ndarray]  # the images in the order of each label file, which breaks ties


class Voc:
    """The folder with JPEGImages and ImageSets, or the VOCdevkit above it."""

    def __init__(self, folder: str | Path) -> None:
        places = [Path(folder) / below for below in ("", "VOC2007", "VOCdevkit/VOC2007")]
        found = [place for place in places if (place / "ImageSets/Main").is_dir()]
        if not found:
            raise BaselineError(f"{folder} has no ImageSets/Main; name the VOC2007 folder")
        self.folder, self.lists = found[0], found[0] / "ImageSets/Main"

    def picture(self, image: str) -> Path:
        return self.folder / "JPEGImages" / f"{image}.jpg"

    def images(self, which: str) -> list[str]:
        path = self.lists / f"{which}.txt"
        if not path.is_file():
            raise BaselineError(f"{path} is missing. VOC's trainval and test downloads unpack into the same folder")
        table, lines = _List(next(members(path)), ["ID"]), dict[str, int]()
        for block in table.blocks():
            block.refuse(block.lengths > len(table.names), "a line must have one image id")
            for image, line in zip(block.text("ID"), block.lines, strict=True):
                if not re.fullmatch(r"[\w-]+", image):
                    table.fault(line, f"{image[:40]!r} is no image id, such as 000019")
                if lines.setdefault(image, line) != line:
                    table.fault(line, f"{image} is already on line {lines[image]}")
        if not lines:
            raise BaselineError(f"{path} lists no images")
        return list(lines)

    def both(self, which: str) -> list[str]:
        """The images of a submission: the training set that goes with `which`, then `which`."""
        training, test = self.images(TRAINING[which]), self.images(which)
        if shared := sorted(set(training) & set(test)):
            raise BaselineError(f"{self.lists}: both {TRAINING[which]}.txt and {which}.txt list {some(shared)}")
        return training + test

    def labelled(self, which: str) -> ImageSet:
        found = ImageSet(which, self.images(which), {}, {})
        # The classes of any set, so that a lost file cannot drop one from the mean.
        files = [path for kind in [*TRAINING, *TRAINING.values()] for path in self.lists.glob(f"[!.]*_{kind}.txt")]
        for name in sorted({path.stem.rpartition("_")[0] for path in files}):
            path = self.lists / f"{name}_{which}.txt"
            labels, order = read_values(next(members(path)), found, "LABEL", allowed=(-1, 0, 1))
            if len(order) < len(labels):
                raise BaselineError(f"{path} has no label for {some(np.array(found.images)[np.isinf(labels)])}")
            found.labels[name], found.orders[name] = labels.astype(int), order
        if not any((labels == 1).any() for labels in found.labels.values()):
            raise BaselineError(f"{self.lists} has no labels for the {which} set, in files such as car_{which}.txt")
        return found


def read_values(
    file: Member, within: ImageSet, column: str = "CONFIDENCE", allowed: Sequence[int] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The value of each image of the set, minus infinity for one that the file lacks, and the file's order."""
    table, places = _List(file, ["ID", column]), {image: at for at, image in enumerate(within.images)}
    values, lines = np.full(len(places), -np.inf), dict[int, int]()
    for block in table.blocks():
        block.refuse(block.lengths != len(table.names), f"a line must have an image id and a {column.lower()}")
        for image, value, line in zip(block.text("ID"), block.numbers(column)[:, 0], block.lines, strict=True):
            if image not in places:
                table.fault(line, f"{image[:40]} is not in the {within.name} set, whose ids look like {min(places)}")
            if lines.setdefault(places[image], line) != line:
                table.fault(line, f"{image} is already on line {lines[places[image]]}")
            if allowed and value not in allowed:
                table.fault(line, f"the {column.lower()} is {value:g}, not one of {some(allowed)}")
            values[places[image]] = value
    if not lines:
        raise BaselineError(f"{file.path} lists no images")
    return values, np.array(list(lines))


def result_path(folder: Path, which: str, name: str) -> Path:
    return folder / f"comp1_cls_{which}_{name}.txt"


def write_results(path: Path, images: Sequence[str], scores: np.ndarray) -> None:
    """With all digits, so that the file gives the same ranking."""
    with writing(path) as stream:
        stream.writelines(f"{image} {score!r}\n" for image, score in zip(images, scores.tolist(), strict=True))


class _List(Table):
    """A table that may lie in an archive, and whose one or two columns are too few for Table to tell the separator."""

    def __init__(self, file: Member, columns: Sequence[str]) -> None:
        try:
            self.text = file.read().decode("utf-8-sig").splitlines()
        except UnicodeDecodeError:
            raise BaselineError(f"{file.path} is not UTF-8 text; save it as such") from None
        super().__init__(file.path, columns, positional=True)
        first = next(filter(None, (re.match(r'\s*"?\d[\w-]*"? *([;\t|,]| )', line) for line in self.text)), None)
        if first:
            self.separator = first[1]
        if self.separator in " \t" and not any("," in line for line in self.text):
            self.decimal_mark = "."  # as in VOC's own files, where 1.234 is not in doubt

    def _pieces(self) -> Generator[tuple[int, list[str]], None, None]:
        yield 1, self.text
