"""Where the outputs of one call go, and what the call reports."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path

from baseline.core.config import load_config, named_configs
from baseline.core.errors import BaselineError
from baseline.core.experiment import Experiment
from baseline.core.files import checksum, is_stream, partial_name, write_json
from baseline.core.guard import check_outputs
from baseline.evaluation.curves import Curve
from baseline.execution.executor import Executor
from baseline.formats.coverage import Coverage
from baseline.formats.folders import RECORD
from baseline.formats.protocol import ImageSet, Protocol
from baseline.formats.scores import read_scores
from baseline.models.plugins import name_of
from baseline.stages.engine import identified, reads
from baseline.store.folders import check_name, experiment_folder, free_if_empty, named_folder, provenance
from baseline.store.ledger import note_written
from baseline.store.work import Work

log = logging.getLogger(__name__)
ENDINGS = {
    "detections": "detections.txt",
    "scores": "scores.txt",
    "pictures": "pictures",
    "names": "names.csv",
    "named pictures": "named",
    "FROC": "FROC.pdf",
    "DIR": "DIR.pdf",
    "report": "report.html",
}
SHOWN_IN = {"detections": ("FROC", "report"), "scores": ("DIR", "report")}


@dataclass(repr=False)
class Outcome:
    """What a stage did. Check `failures`: the images in it are missing from the outputs."""

    files: dict[str, Path] = field(default_factory=dict)  # what was written, by kind
    failures: dict[str, str] = field(default_factory=dict)  # the cause, by path
    missing_subjects: list[int] = field(default_factory=list)  # known, but with no detected training face
    curves: dict[str, Curve] = field(default_factory=dict)  # "detection" and "recognition", from `run`

    def __repr__(self) -> str:
        return f"<Outcome: files {list(self.files)}, curves {list(self.curves)}, {len(self.failures)} failures>"


class Results:
    """`named` holds the files that the user named, by kind. Other outputs go to the experiment's folder in `root`."""

    def __init__(
        self,
        experiment: Experiment,
        work: Work,
        executor: Executor,
        root: str | Path,
        named: Mapping[str, str | Path | None],
        name: str | None = None,
    ) -> None:
        self.work, self.root, self.name, self.outcome = work, Path(root), name, Outcome()
        self._experiment, self._aside = experiment, False
        self._identified = cache(partial(identified, experiment, executor))  # later, since it loads the models
        self.named = {kind: Path(path) for kind, path in named.items() if path}
        # Now, so that a bad name costs no time.
        unnamed = [self.root / RECORD] if (named.keys() - self.named.keys()) & ENDINGS.keys() else []
        check_outputs([*self.named.values(), *unnamed], [partial(reads, experiment, executor)])
        if name is not None:
            check_name(self.root, name, self._record)

    def coverage(self, probes: ImageSet, gallery: ImageSet | None = None) -> Coverage:
        """What a score file of these probes lacks, after the limits and the failures so far."""
        experiment = self._experiment
        if experiment.limit or experiment.subjects:
            protocol = Protocol(experiment.data)
            probes, gallery = protocol.images(probes.name), gallery and protocol.training
        return Coverage.of(probes, experiment.limit, experiment.subjects, self.outcome.failures, gallery)

    @contextmanager
    def output(self, kind: str, images: ImageSet, coverage: Coverage | None = None) -> Iterator[Path]:
        """The path to write to. `forget` learns of it first, and gets its checksum afterwards."""
        path = self.named.get(kind) or self._folder / f"{images.name}-{ENDINGS[kind]}"
        if is_stream(path):
            yield path
            return
        if self.outcome.failures and path.is_file() and self._holds_more(kind, path, images, coverage):
            self._aside, kept, path = True, path, partial_name(path)
            log.warning("%s stays as it is, since this run could not read every image; see %s", kept, path)
        if path != self.named.get(kind) and not path.is_dir():
            check_outputs([path], self.named.values())
        before = checksum(path) if kind in SHOWN_IN and path.is_file() else None
        self.work.note(self._identified(), kind, images, path)
        try:
            yield path
        except BaseException:
            if kind not in self.named:
                free_if_empty(self._folder)
            raise
        self.outcome.files[kind] = path
        note_written(self.work.folder, path)
        if kind in SHOWN_IN:
            written = {"checksum": checksum(path), "set": images.name}
            if kind in self.named and not path.is_symlink():  # it lies far from the folder's record
                write_json(path.with_name(f"{path.name}.{RECORD}"), self._record | written, indent=2)
            elif before not in (None, written["checksum"]):
                self.discard(images, *SHOWN_IN[kind])

    def discard(self, images: ImageSet, *kinds: str) -> None:
        """Deletes earlier outputs that no longer go with the score files beside them."""
        for kind in () if self._aside else kinds:
            (self._folder / f"{images.name}-{ENDINGS[kind]}").unlink(missing_ok=True)

    def _holds_more(self, kind: str, path: Path, images: ImageSet, coverage: Coverage | None) -> bool:
        """Whether an earlier output may be of more images. Plots and reports go where their score files go."""
        if coverage is None:
            return self._aside or kind not in ENDINGS or kind == "names"
        with suppress(BaselineError):
            earlier = read_scores(path, images.edition, keep=1, allow_repeats=True)
            return len(earlier.rows) > 0 and earlier.coverage.exceeds(coverage)
        return False

    @cached_property
    def _folder(self) -> Path:
        """Made only when it is needed, so that a command that fails early takes no name."""
        if self.name:
            return named_folder(self.root, self.name, self._record)
        experiment = self._identified()
        names = [experiment.config_name, *(name_of(experiment.option(part)) for part in ("detector", "extractor"))]
        usual = experiment.config_name in named_configs() and load_config(experiment.config_name).scoring.scorer
        if usual and experiment.config.scoring.scorer != usual:  # or the folder would pass for the config's own
            names.append(name_of(experiment.option("scorer")))
        return experiment_folder(self.root, names, self._record)

    @cached_property
    def _record(self) -> dict:
        record, images = provenance(self._identified()), self.work.forgotten.images
        return record | {"images with forgotten faces": images} if images else record
