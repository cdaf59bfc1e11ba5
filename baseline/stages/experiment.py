"""One call of a stage: its data, its system, where its outputs go, and the record of what made them."""

import json
import logging
import platform
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

import baseline
from baseline.core.errors import BaselineError
from baseline.core.files import check_outputs, checksum, write_json, writing
from baseline.evaluation.curves import Curve
from baseline.formats.protocol import ImageSet, Protocol
from baseline.models.identity import fingerprint
from baseline.privacy.recipes import recipe_of
from baseline.stages.process import Processed, process
from baseline.stages.system import System
from baseline.store.forgotten import Forgotten
from baseline.store.ledger import Note, save_note

log = logging.getLogger(__name__)
RECORD = "provenance.json"
LIBRARIES = ("torch", "facenet-pytorch", "numpy", "simplejpeg", "pillow", "scikit-learn", "h5py")
Data = str | Path | Protocol


@dataclass
class Outcome:
    """What a stage did. Check `failures`: the images in it are missing from the outputs."""

    files: dict[str, Path] = field(default_factory=dict)  # what was written, by kind
    failures: dict[str, str] = field(default_factory=dict)  # the cause, by path
    missing_subjects: list[int] = field(default_factory=list)  # known, but with no detected training face
    curves: dict[str, Curve] = field(default_factory=dict)  # "detection" and "recognition", from `run`


class Experiment:
    def __init__(
        self,
        data: Data,
        system: System | None,
        embed: bool,
        limit: int | None = None,
        subjects: int | None = None,
        results: str | Path = "results",
    ) -> None:
        self.protocol, self.system, self.embed = Protocol(data), system or System(), embed
        self.limit, self.subjects, self.results = limit, subjects, Path(results)
        self.outcome = Outcome()
        self.system.check_edition(self.protocol.edition)
        self.forgotten, self._notes = Forgotten.of(self.system.work), list[Note]()
        if self.forgotten:
            log.info("Leaving out the faces that were forgotten in %s", self.system.work)

    def images(self, which: str) -> ImageSet:
        return self._chosen(self.protocol.images(which), self.limit)

    def training(self) -> ImageSet:
        return self._chosen(self.protocol.training, None)

    def process(self, images: ImageSet) -> Processed:
        done = process(self.system, self.system.sources(images), images.name, self.embed)
        self.outcome.failures |= done.failures
        return done

    def output(self, kind: str, images: ImageSet, named: str | Path | None, default: str = "") -> Path:
        """Where one output goes. Asked before the long work, so that a bad name costs no time."""
        path = Path(named) if named else self.folder / f"{images.name}-{default}"
        if kind != "pictures":
            check_outputs([path], [*self.protocol.tables().values(), *self.outcome.files.values(), *self._inputs()])
        self._notes.append(self.note(kind, images, path))
        self.outcome.files[kind] = path
        return path

    def note(self, kind: str, images: ImageSet, path: Path) -> Note:
        """Tells `baseline forget` of a file before it is written, and how to make it again."""
        note: Note = {"path": str(path.resolve()), "kind": kind, "data": str(self.protocol.directory.resolve())}
        note |= {"set": images.name, "edition": images.edition, "limit": self.limit, "subjects": self.subjects}
        note |= {"cwd": str(Path.cwd()), "images": len(images), "recipe": self._recipe}
        save_note(self.system.work, note)
        return note

    def finish(self, *named: str | Path | None) -> Outcome:
        """Outputs that the user named lie outside the result folder, so each gets a record of its own."""
        for note in self._notes:
            if Path(note["path"]).is_file():  # the recipe holds only for as long as nothing replaces the file
                save_note(self.system.work, note | {"checksum": checksum(note["path"])})
        for path in (Path(name) for name in named if name):
            if path.is_file() and not path.is_symlink():
                write_json(path.with_name(f"{path.name}.{RECORD}"), self._record, indent=2)
        return self.outcome

    @cached_property
    def folder(self) -> Path:
        """results/CONFIG_DETECTOR_EXTRACTOR, numbered if another experiment has that name."""
        names = self.system.config_name, self.system.found_detector.name, self.system.found_extractor.name
        stem, ours = "_".join(re.sub(r"[^\w.-]+", "-", name) for name in names), self._record["experiment"]
        for number in count(1):
            folder = self.results / (stem if number == 1 else f"{stem}_{number}")
            if not any(folder.glob("[!.]*")):
                with suppress(FileExistsError), writing(folder / RECORD, exclusive=True) as stream:
                    json.dump(self._record, stream, indent=2)  # of runs that start together, one gets the folder
            with suppress(FileNotFoundError, ValueError, KeyError):
                earlier = json.loads((folder / RECORD).read_bytes())
                if all(ours.get(key, value) == value for key, value in earlier["experiment"].items()):
                    break
        # Stored results may be reused, so every device and version that worked here stays on record.
        runs = [*earlier["runs"], *(run for run in self._record["runs"] if run not in earlier["runs"])]
        write_json(folder / RECORD, self._record | {"experiment": earlier["experiment"] | ours, "runs": runs}, indent=2)
        return folder

    @cached_property
    def _record(self) -> dict[str, Any]:
        system = self.system
        config = msgspec.json.decode(msgspec.json.encode(system.config))
        chosen = {"template": system.template, "similarity": system.similarity} if self.embed else {}
        functions = {name: found and (found.source or fingerprint(found.plugin)) for name, found in chosen.items()}
        experiment = {
            "data": str(self.protocol.directory.resolve()),
            "limit": self.limit,
            "subjects": self.subjects,
            "config": {key: value for key, value in config.items() if key != "compute"},
            **(system.features if self.embed else system.detections).settings,
            **functions,
        }
        versions = {"uccs-baseline": baseline.__version__, "python": platform.python_version()}
        versions |= {name: version(name) for name in LIBRARIES}
        record = {"format": 1, "experiment": experiment, "runs": [{"device": system.hardware, "versions": versions}]}
        return record | ({"images with forgotten faces": len(self.forgotten.marks)} if self.forgotten else {})

    @cached_property
    def _recipe(self) -> dict[str, Any] | None:
        return recipe_of(self.system) if self.embed else None

    def _chosen(self, images: ImageSet, limit: int | None) -> ImageSet:
        """The forgotten go last, so that the limits choose the same images as they did before."""
        if self.subjects:
            self.forgotten.without_faces(images)  # refuses new faces of theirs while they still have their ids
        return _present(self.forgotten.without(images.of_subjects(self.subjects).first(limit)))

    def _inputs(self) -> list[str]:
        config = self.system.config
        return [
            name
            for name in (config.detector.name, config.extractor.name, config.extractor.weights)
            if name and Path(name).is_file()
        ]


def _present(images: ImageSet) -> ImageSet:
    if not len(images):
        raise BaselineError(f"no image of the {images.name} set is left with these limits")
    if not images.directory.is_dir():
        raise BaselineError(f"the images of the {images.name} set belong in {images.directory}, which is missing")
    return images
