"""A folder or archive of feature files, read one file at a time and checked as a whole."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from baseline.challenges.archives import members
from baseline.challenges.local_features.feature_file import Breaches, parse_features
from baseline.challenges.local_features.packing import MAX_ARCHIVE
from baseline.core.errors import BaselineError, some
from baseline.core.progress import progress

Pick = Callable[[str, int], np.ndarray]


@dataclass(frozen=True)
class Submission:
    """Files that belong to none of `images` are left alone."""

    source: Path
    images: Sequence[str]

    def check(self) -> None:
        for _ in self.read("checking"):
            pass

    def read(self, doing: str, pick: Pick | None = None) -> Iterator[tuple[str, np.ndarray]]:
        """Each image and its descriptors, until a breach is found. Then all is checked, and every breach raised.

        `pick` chooses the rows to parse from an image's id and its number of rows.
        """
        wanted, paths, faults = set(self.images), dict[str, Path](), list[str]()
        dimensions: dict[Path, int] = {}
        if self.source.is_file() and (size := self.source.stat().st_size) > MAX_ARCHIVE:
            raise Breaches([f"{self.source}: {size:,} bytes; the limit for an archive is {MAX_ARCHIVE:,}"])
        with progress(doing, len(wanted), "file") as bar:
            sound = True
            for file in members(self.source):
                image, _, institution = file.path.name.partition(".")
                if image not in wanted:
                    continue
                if not institution or institution.lower().startswith("jpg"):
                    faults.append(f"{file.path}: the name must be {image}.<institution>, without .jpg")
                if paths.setdefault(image, file.path) is not file.path:
                    faults.append(f"{file.path}: image {image} also has the file {paths[image]}")
                try:
                    descriptors = parse_features(file.path, file.read(), partial(pick, image) if pick else None)
                    dimensions[file.path] = descriptors.shape[1]
                    sound &= descriptors.shape[1] == next(iter(dimensions.values()))
                except BaselineError as error:
                    faults += error.messages if isinstance(error, Breaches) else [str(error)]
                bar.update()
                if sound and not faults:
                    yield image, descriptors
                elif pick:
                    break
        if faults := faults + self._faults_of_the_whole(paths, dimensions):
            if pick:
                self.check()
            raise Breaches(faults)

    def _faults_of_the_whole(self, paths: dict[str, Path], dimensions: dict[Path, int]) -> list[str]:
        faults = []
        for usual, _ in Counter(dimensions.values()).most_common(1):
            odd = {path: n for path, n in dimensions.items() if n != usual}
            faults += [f"{path}, line 3: n is {n}, but {usual} in most files" for path, n in odd.items()]
        if len(endings := {path.suffix for path in paths.values()}) > 1:
            faults.append(f"{self.source}: the names end in {some(sorted(endings))}; a submission has one institution")
        if missing := [image for image in self.images if image not in paths]:
            faults.append(f"{self.source}: no file for {len(missing)} of the images: {', '.join(missing)}")
        return faults
