"""A torch extractor in the training loop. It learns from some subjects, and is judged on the others."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import partial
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
from baseline.extraction.embedder import Embedder
from baseline.extraction.extractor import Extractor
from baseline.extraction.tuned import Levelled
from baseline.models.identity import weights_digest
from baseline.models.trust import vouch_for
from baseline.samples import portraits
from baseline.training.extractor import judging
from baseline.training.extractor.batches import Batches, Samples
from baseline.training.extractor.crops import Crops
from baseline.training.extractor.student import Student
from baseline.training.extractor.views import other_view
from baseline.training.looks import Dice
from baseline.training.trainer import Candidate, Job, Material, State, Trainer

CHUNK, LEAST_SUBJECTS = 32, 8
ROUND_FACES = 1500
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
    rounds, steps = 10, 110

    def __init__(self, extractor: Embedder, found: Iterable[Faces], job: Job) -> None:
        """`found` holds the detections in each of the job's images."""
        stock = extractor.declared
        assert isinstance(stock.model, nn.Module)
        self.job, self.rounds, self.steps = job, job.rounds or self.rounds, job.steps or self.steps
        self.model, self._pixels = vouch_for(job.name), stock.pixels
        self._crops = crops = Crops(job, found, stock.crop)
        self._training, self._held_out = self._split()
        taught, held = (np.setdiff1d(crops.subjects[rows], [UNKNOWN]) for rows in (self._training, self._held_out))
        content = digest(crops.content, weights_digest(stock.model))
        self.material = Material(content, "subjects", len(taught), len(held), crops.failures)

        self._stock = deepcopy(stock.model).to(job.device).eval()
        teacher, half = Levelled(self._stock, stock.pixels).to(job.device), half_precision(job.device)
        may_overflow = half == torch.float16 and extractor.precision != half  # it has not passed the check
        half = None if job.config.exact or may_overflow else half
        self._student = Student(teacher, stock.pixels, self.rounds * self.steps, half)
        samples = extractor.sample_crops(np.concatenate(portraits()))
        self._samples = Samples(samples, self._features(teacher, samples.split(CHUNK)))

    def train(self, number: int, rng: np.random.Generator) -> dict[str, float]:
        """The targets come from the network as it now is, so they get better as it learns the camera."""
        rows, people = self._choose(rng)
        features = self._features(self._student.tuned(), self._chunks(rows))
        batches = Batches(self._crops, rows, people, features, self._samples)
        dice, total = Dice(int(rng.integers(2**62)), self.job.device), torch.zeros((), device=self.job.device)
        for step in range(number * self.steps, (number + 1) * self.steps):
            total += self._student.step(step, *batches.draw(rng, dice))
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
        return np.setdiff1d(np.arange(len(subjects)), held), held[:MOST_JUDGED]

    def _candidate(self, network: nn.Module, levelled: bool) -> Candidate:
        """The probes are the faces as they are, and a worse view of each, which a sharp gallery needs."""
        subjects, dice = self._crops.subjects[self._held_out], Dice(self.job.seed, self.job.device)
        whole = Levelled(network, self._pixels).to(self.job.device) if levelled else network
        views = (other_view(crops, dice) for crops in self._chunks(self._held_out))
        plain, worse = (self._features(whole, one).cpu().numpy() for one in (self._chunks(self._held_out), views))
        curve = judging.open_set_curve(plain, np.stack([plain, worse]), subjects, self.job.images.edition)
        stock = self.job.config.extractor
        settings = {
            "levelled": levelled,
            "strangers": judging.strangers_among(plain, subjects),
            "preset": stock.preset,
            "stock weights": stock.weights and str(Path(stock.weights).resolve()),
        }
        return Candidate(curve, network.state_dict(), settings)

    def _choose(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A round's rows and their people. Each unknown face is a person."""
        subjects = self._crops.subjects[self._training]
        people = np.unique(np.where(subjects == UNKNOWN, -1 - self._training, subjects), return_inverse=True)[1]
        people = rng.permutation(people.max() + 1)[people]
        first = np.argsort(people, kind="stable")[:ROUND_FACES]
        return self._training[first], people[first]

    def _chunks(self, rows: np.ndarray) -> Iterator[Tensor]:
        return (self._crops[rows[start : start + CHUNK]] for start in range(0, len(rows), CHUNK))

    @torch.no_grad()
    def _features(self, network: nn.Module, chunks: Iterable[Tensor]) -> Tensor:
        """Of each crop together with its mirror image."""
        features = partial(self._student.features, network)
        sums = torch.cat([features(crops) + features(crops.flip(3)) for crops in chunks])
        if not sums.isfinite().all():
            raise BaselineError(f"training {self.job.name} failed, since its features are no longer finite numbers")
        return nn.functional.normalize(sums)
