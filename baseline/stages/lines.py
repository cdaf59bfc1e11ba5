"""From stored faces to the lines of a recognition file. Many faces are shared out as tasks."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from baseline import __version__
from baseline.core.editions import EDITIONS
from baseline.core.experiment import Experiment
from baseline.core.faces import Faces
from baseline.core.files import digest
from baseline.core.progress import progress
from baseline.execution.executor import Executor, Profile, Setup
from baseline.execution.order import in_order
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import Layout, Scores
from baseline.models.calling import user_code
from baseline.scoring.matcher import shortlist
from baseline.scoring.scorer import Fitted
from baseline.stages.engine import Engine, engine_of, setup_of
from baseline.store.processed import Processed

TASKS_FROM = 500  # blocks: a million faces. Fewer take under a minute, which is not worth waiting for a cluster
BLOCKS_PER_TASK = 16
Part = tuple[int, list[str], Processed]  # its number, and a run of images with their faces


@dataclass(frozen=True)
class Scoring:
    """What a worker needs, and is sent once."""

    engine: Engine
    fitted: Fitted
    layout: Layout

    @property
    def profile(self) -> Profile:
        sent = self.engine.experiment.objects  # workers get a copy of these, so there are no files to compare
        named = {part: identity for part, identity in self.engine.scorer.settings.items() if part not in sent}
        portable = {"uccs-baseline": __version__} | named
        thread_safe = getattr(self.engine.scorer.declared, "thread_safe", False)
        return Profile({}, portable, "cpu", "cpu", torch.get_num_threads(), batch_size=1, thread_safe=thread_safe)

    def lines(self, files: list[str], found: Processed) -> Iterator[tuple[int, str]]:
        """Of each block: the number of images, and their lines."""
        for block, faces in found.in_blocks():
            yield len(files[block]), self.layout.text(files[block], self._rows(faces))

    def texts(self, parts: list[Part]) -> list[str]:
        with user_code("scoring", self.profile.thread_safe):
            return ["".join(text for _, text in self.lines(files, found)) for _, files, found in parts]

    def _rows(self, faces: Faces) -> Scores:
        subjects, similarities = self.engine.scorer(self.fitted, faces)
        if EDITIONS[self.layout.edition].scores_everyone:
            known = subjects[subjects >= 0]
            pairs = np.broadcast_to(known, (len(faces), len(known))), similarities[:, subjects >= 0]
        else:
            pairs = shortlist(subjects, similarities, self.engine.experiment.config.scoring.max_scores)
        return Scores(faces.image, faces.boxes, faces.scores, *pairs)


def score_lines(
    probes: ImageSet, found: Processed, fitted: Fitted, layout: Layout, experiment: Experiment, executor: Executor
) -> Iterator[str]:
    """The blocks are the same wherever they are scored, and so are the lines."""
    here, blocks = Scoring(engine_of(experiment, executor), fitted, layout), found.blocks()
    many = len(blocks) >= TASKS_FROM
    texts = _in_tasks(here, probes, found, blocks, executor) if many else here.lines(probes.files, found)
    with progress(f"{probes.name} scores", len(probes), delay=2) as bar:
        for images, text in texts:
            bar.update(images)
            yield text


def _in_tasks(
    here: Scoring, probes: ImageSet, found: Processed, blocks: list[slice], executor: Executor
) -> Iterator[tuple[int, str]]:
    experiment = here.engine.experiment
    key = digest(setup_of(experiment).key, repr(here.layout), *here.fitted.values())
    setup = Setup(key, partial(_scoring, experiment, here.fitted, here.layout))
    step = 1 if probes.rules.scores_everyone else BLOCKS_PER_TASK  # such lines are a hundred times as long
    starts = [block.start for block in blocks[::step]]
    runs = map(slice, starts, [*starts[1:], len(probes)])
    parts = [(number, probes.files[run], found[run]) for number, run in enumerate(runs)]
    tasks = [[part] for part in parts]
    with threadpool_limits(1, "blas"), closing(executor.map(setup, Scoring.texts, tasks)) as finished:
        numbered = ((part[0], here.texts([part])[0] if text is None else text) for part, text in finished)
        yield from zip((len(files) for _, files, _ in parts), in_order(numbered, found.store.work), strict=True)


def _scoring(experiment: Experiment, fitted: Fitted, layout: Layout, device: torch.device) -> Scoring:
    """Each task gets one core, on the CPU, since products round differently when they are split over more."""
    threadpool_limits(1, "blas")
    return Scoring(Engine(experiment, torch.device("cpu")), fitted, layout)
