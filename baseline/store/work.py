"""The work folder, as the stages see it."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.experiment import Experiment
from baseline.core.faces import UNKNOWN
from baseline.formats.protocol import ImageSet, Protocol
from baseline.store.forgotten import Cover, Forgotten
from baseline.store.ledger import Note, note_output
from baseline.store.lists import adopt_work_list, forgotten_among, forgotten_in, forgotten_of
from baseline.store.shards import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Work:
    folder: Path
    forgotten: Forgotten
    force: bool = False  # redo what is stored

    @classmethod
    def open(cls, folder: str | Path, data: Path, force: bool = False) -> Self:
        if forgotten := forgotten_in(data, work=folder):
            log.info("Leaving out the faces that were forgotten")
            adopt_work_list(data, Path(folder))
        return cls(Path(folder), forgotten, force)

    def covers(self, paths: Iterable[str | Path]) -> list[Cover | None]:
        """What is forgotten of each image, also by the list of a data set that lies within a plain folder."""
        paths = list(paths)
        forgotten = Forgotten.join([self.forgotten, forgotten_among(paths)])
        return list(map(forgotten.cover, paths))

    def forgotten_of(self, *sets: ImageSet | None) -> Forgotten:
        return Forgotten.join([self.forgotten, forgotten_of(*sets)])

    def stores(self, experiment: Experiment) -> list[Store]:
        """That of the detections, then that of the features. Absolute, since a worker may be in another folder."""
        return [Store(self.folder.absolute(), *named) for named in experiment.store_settings().items()]

    def probes(self, experiment: Experiment, which: str) -> ImageSet:
        return self._chosen(Protocol(experiment.data).images(which), experiment.subjects, experiment.limit)

    def gallery(self, experiment: Experiment) -> ImageSet:
        return self._chosen(Protocol(experiment.data).training, experiment.subjects, None)

    def note(self, experiment: Experiment, kind: str, images: ImageSet, path: Path) -> None:
        """Tells `baseline forget` of a file before it is written, and how to make it again."""
        details: Note = {"data": str(images.data.resolve()), "set": images.name, "edition": images.edition}
        details |= {"images": len(images), "cwd": str(Path.cwd())}
        note_output(self.folder, path, kind, **details, experiment=experiment.record(), device=experiment.device)

    def _chosen(self, images: ImageSet, subjects: int | None, limit: int | None) -> ImageSet:
        """The forgotten go last, so that the limits choose the same images as they did before."""
        forgotten = self.forgotten_of(images)
        if subjects:
            forgotten.without_faces(images)  # refuses new faces of theirs while they still have their ids
            _tell_of_strangers(images, subjects)
        images = forgotten.without(images.of_subjects(subjects).first(limit))
        if not len(images):
            raise BaselineError(f"no image of the {images.name} set is left with these limits")
        if not images.directory.is_dir():
            raise BaselineError(f"the images of the {images.name} set belong in {images.directory}, which is missing")
        return images


def _tell_of_strangers(images: ImageSet, subjects: int) -> None:
    """A trial without them names nobody falsely, and so looks better than it is."""
    if (labels := images.labels) is None or images.name == images.rules.training:
        return
    unknown = labels.subjects == UNKNOWN
    shown = np.isin(labels.image, labels.image[(labels.subjects >= 0) & (labels.subjects <= subjects)])
    if dropped := np.count_nonzero(unknown & ~shown):
        log.warning(
            "keeping only the images of subjects 1 to %d drops %d of the %d unknown faces of the %s set. There are "
            "fewer false identifications, so the rates are higher than on the whole set",
            *(subjects, dropped, np.count_nonzero(unknown), images.name),
        )
