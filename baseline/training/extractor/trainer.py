"""A torch extractor in the training loop. It learns from some subjects, and is judged on the others."""

from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from baseline.core.devices import half_precision
from baseline.core.errors import BaselineError
from baseline.core.faces import UNKNOWN, Faces
from baseline.core.files import digest
from baseline.evaluation.curves import Curve
from baseline.extraction.extractor import Extractor
from baseline.extraction.tuned import Levelled
from baseline.models.identity import weights_digest
from baseline.models.trust import vouch_for
from baseline.training.extractor import judging
from baseline.training.extractor.crops import Crops
from baseline.training.extractor.student import Student, centres_of
from baseline.training.extractor.views import other_view
from baseline.training.looks import Dice
from baseline.training.trainer import Candidate, Job, Material, State, Trainer

BATCH, LEAST_SUBJECTS = 32, 8
MOST_JUDGED = 2000  # held-out faces


def check_tunable(extractor: Extractor) -> None:
    if isinstance(extractor.model, Levelled):
        raise BaselineError(f"{extractor.name} is tuned already; start from the extractor that it was made from")
    if not isinstance(extractor.model, nn.Module) or all(one.numel() < 2 for one in extractor.model.parameters()):
        raise BaselineError(
            f"the extractor {extractor.name} cannot be fine-tuned, since it is not a torch network with weights. "
            "Choose another with --extractor, such as edgeface-xxs"
        )


class ExtractorTrainer(Trainer):
    role = "extractor"
    rounds, steps = 14, 150

    def __init__(self, stock: Extractor, found: Iterable[Faces], job: Job) -> None:
        """`found` holds the detections in each of the job's images."""
        assert isinstance(stock.model, nn.Module)
        self.job, self.rounds, self.steps = job, job.rounds or self.rounds, job.steps or self.steps
        self.model, self._pixels = vouch_for(job.name), stock.pixels
        self._crops = crops = Crops(job, found, stock.crop)
        self._training, self._held_out = self._split()
        counts = (len(np.setdiff1d(crops.subjects[rows], [UNKNOWN])) for rows in (self._training, self._held_out))
        content = digest(crops.content, weights_digest(stock.model))
        self.material = Material(content, "subjects", next(counts), next(counts), crops.failures)

        self._stock = deepcopy(stock.model).to(job.device).eval()
        teacher, half = Levelled(self._stock, stock.pixels).to(job.device), half_precision(job.device)
        self._student = Student(teacher, stock.pixels, self.rounds * self.steps, None if job.config.exact else half)
        subjects = crops.subjects[self._training]
        people = np.where(subjects == UNKNOWN, -1 - np.arange(len(subjects)), subjects)  # each unknown face is one
        self._people = torch.as_tensor(np.unique(people, return_inverse=True)[1], device=job.device)
        self._centres = centres_of(self._features(teacher, self._training), self._people)

    def train(self, number: int, rng: np.random.Generator) -> dict[str, float]:
        dice, total = Dice(int(rng.integers(2**62)), self.job.device), torch.zeros((), device=self.job.device)
        for step in range(number * self.steps, (number + 1) * self.steps):
            at = rng.integers(len(self._training), size=BATCH)
            views = other_view(self._crops[self._training[at]], dice)
            total += self._student.step(step, views, self._people[at], self._centres)
        return {"loss": total.item() / self.steps}

    def parts(self) -> dict[str, Any]:
        return {name: getattr(self._student, name) for name in ("network", "optimizer", "scaler")}

    def stock(self) -> Candidate:
        return self._candidate(self._stock, levelled=False)

    def weights(self) -> State:
        return self._student.tuned().get_submodule("network").state_dict()

    def judge(self, weights: State) -> Candidate:
        network = deepcopy(self._stock)
        network.load_state_dict(weights)
        return self._candidate(network, levelled=True)

    def merit(self, curve: Curve) -> float:
        return judging.merit(curve)

    def _split(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows to train on and rows to hold out. Unknown faces are split like subjects of one face each."""
        subjects = self._crops.subjects
        known, unknown = np.unique(subjects[subjects >= 0]), np.flatnonzero(subjects == UNKNOWN)
        if len(known) < LEAST_SUBJECTS:
            raise BaselineError(
                f"fine-tuning an extractor needs at least {LEAST_SUBJECTS} known subjects with a detected face, "
                f"and the {self.job.images.name} set has {len(known)}"
            )
        held_known, held_unknown = self.job.hold_out(len(known))[0], self.job.hold_out(len(unknown))[0]
        held = np.concatenate([*(np.flatnonzero(subjects == known[at]) for at in held_known), unknown[held_unknown]])
        held = held[:MOST_JUDGED]
        return np.flatnonzero(~np.isin(subjects, known[held_known]) & ~np.isin(np.arange(len(subjects)), held)), held

    def _candidate(self, network: nn.Module, levelled: bool) -> Candidate:
        """The probes are the faces as they are, and a worse view of each, which a sharp gallery needs."""
        subjects, dice = self._crops.subjects[self._held_out], Dice(self.job.seed, self.job.device)
        whole = Levelled(network, self._pixels).to(self.job.device) if levelled else network
        plain, worse = (self._features(whole, self._held_out, one).cpu().numpy() for one in (None, dice))
        curve = judging.open_set_curve(plain, np.stack([plain, worse]), subjects, self.job.images.edition)
        stock = self.job.config.extractor
        settings = {
            "levelled": levelled,
            "strangers": judging.strangers_among(plain, subjects),
            "preset": stock.preset,
            "stock weights": stock.weights and str(Path(stock.weights).resolve()),
        }
        return Candidate(curve, network.state_dict(), settings)

    @torch.no_grad()
    def _features(self, network: nn.Module, rows: np.ndarray, dice: Dice | None = None) -> Tensor:
        """Of each crop together with its mirror image. With `dice`, of another view of it."""
        parts = []
        for start in range(0, len(rows), BATCH):
            crops = self._crops[rows[start : start + BATCH]]
            crops = other_view(crops, dice) if dice else crops
            parts.append(self._student.features(network, crops) + self._student.features(network, crops.flip(3)))
        return nn.functional.normalize(torch.cat(parts))
