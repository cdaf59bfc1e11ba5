"""Where the outputs of one call go, and what the call reports."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path

from baseline.core.experiment import Experiment
from baseline.core.files import check_outputs, checksum, write_json
from baseline.evaluation.curves import Curve
from baseline.execution.executor import Executor
from baseline.formats.protocol import ImageSet, Protocol
from baseline.models.plugins import name_of
from baseline.stages.engine import identified
from baseline.store.folders import RECORD, experiment_folder, provenance
from baseline.store.ledger import save_note
from baseline.store.work import Work

ENDINGS = {
    "detections": "detections.txt",
    "scores": "scores.txt",
    "pictures": "pictures",
    "FROC": "FROC.pdf",
    "DIR": "DIR.pdf",
    "report": "report.html",
}


@dataclass
class Outcome:
    """What a stage did. Check `failures`: the images in it are missing from the outputs."""

    files: dict[str, Path] = field(default_factory=dict)  # what was written, by kind
    failures: dict[str, str] = field(default_factory=dict)  # the cause, by path
    missing_subjects: list[int] = field(default_factory=list)  # known, but with no detected training face
    curves: dict[str, Curve] = field(default_factory=dict)  # "detection" and "recognition", from `run`


class Results:
    """`named` holds the files that the user named, by kind. Other outputs go to the experiment's folder in `root`."""

    def __init__(
        self,
        experiment: Experiment,
        work: Work,
        executor: Executor,
        root: str | Path,
        named: Mapping[str, str | Path | None],
    ) -> None:
        self.work, self.root, self.outcome = work, Path(root), Outcome()
        self._identified = cache(partial(identified, experiment, executor))  # later, since it loads the models
        self.named = {kind: Path(path) for kind, path in named.items() if path}
        # Now, so that a bad name costs no time.
        unnamed = [self.root / RECORD] if (named.keys() - self.named.keys()) & ENDINGS.keys() else []
        check_outputs([*self.named.values(), *unnamed], _inputs(experiment))

    @contextmanager
    def output(self, kind: str, images: ImageSet) -> Iterator[Path]:
        """The path to write to. `forget` learns of it first, and gets its checksum afterwards."""
        path = self.named.get(kind) or self._folder / f"{images.name}-{ENDINGS[kind]}"
        if kind not in self.named and not path.is_dir():
            check_outputs([path], self.named.values())
        note = self.work.note(self._identified(), kind, images, path)
        yield path
        self.outcome.files[kind] = path
        if path.is_file():
            save_note(self.work.folder, note | {"checksum": checksum(path)})
            if kind in self.named and kind in ENDINGS and not path.is_symlink():  # it lies far from the folder's record
                write_json(path.with_name(f"{path.name}.{RECORD}"), self._record, indent=2)

    @cached_property
    def _folder(self) -> Path:
        """Made only when it is needed, so that a command that fails early takes no name."""
        experiment = self._identified()
        names = [experiment.config_name, *(name_of(experiment.option(part)) for part in ("detector", "extractor"))]
        return experiment_folder(self.root, names, self._record)

    @cached_property
    def _record(self) -> dict:
        record, marks = provenance(self._identified()), self.work.forgotten.marks
        return record | {"images with forgotten faces": len(marks)} if marks else record


def _inputs(experiment: Experiment) -> list[str | Path]:
    named = (experiment.option(keyword) for keyword in ("detector", "extractor", "weights"))
    tables = Protocol(experiment.data).tables().values() if experiment.data else ()
    return [*tables, *(name for name in named if isinstance(name, str) and Path(name).is_file())]
