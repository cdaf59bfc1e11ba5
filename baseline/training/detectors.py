"""What the trainers of all detectors share: the frames, and judging on held-out images."""

from collections.abc import Callable

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.faces import Faces
from baseline.core.files import digest
from baseline.evaluation.curves import Curve, count_events
from baseline.evaluation.matching import detection_events
from baseline.formats.scores import Scores
from baseline.imaging.frames import Frames
from baseline.training.cache import Cache, Reduction
from baseline.training.trainer import Job, Material, Trainer

LEAST_IMAGES = 5
ROUND_PIXELS = 32_000_000  # about 40 reduced frames: all that is in memory at once
HELD_OUT_PIXELS = 100_000_000
# False alarms per image. The upper ones still tell detectors apart where unlabelled faces count as false.
RATES = (0, 0.1, 0.25, 0.5, 1, 2, 4, 8)


class DetectorTrainer(Trainer):
    """`training` and `held_out` number images of `cache`, and `groups` holds each round's share of `training`.

    A subclass states its usual `rounds` and `steps`, which the job's replace.
    """

    role = "detector"

    def __init__(self, job: Job, reduce: Reduction) -> None:
        images = job.images
        if images.fully_labelled().landmarks is not None or len(images) < LEAST_IMAGES:
            raise BaselineError(f"fine-tuning a detector needs at least {LEAST_IMAGES} images with labelled boxes")
        self.job, self.rounds, self.steps = job, job.rounds or self.rounds, job.steps or self.steps
        self.cache = cache = Cache(images, reduce, job.device, job.scratch)
        held_out, training = job.hold_out(len(images))
        self.held_out = cache.fill(held_out, HELD_OUT_PIXELS, "held-out")
        self.training = cache.fill(training, self.rounds * ROUND_PIXELS, "training")
        if not self.training or not self.held_out:
            raise BaselineError(f"too few images in {images.directory} can be read")
        if not len(cache.labels(self.training)) or not len(cache.labels(self.held_out)):
            raise BaselineError(f"too few images of the {images.name} set have a labelled face")
        numbers = [*self.held_out, *self.training]
        content = digest(cache.content, cache.labels(numbers).boxes, cache.ignored(numbers).boxes)
        self.material = Material(content, "images", len(self.training), len(self.held_out), cache.failures)
        self.groups = self._groups()

    def curve(self, detector: Callable[[Frames], Faces]) -> Curve:
        """The FROC on the held-out images."""
        faces = Faces.join(self.cache.detect(detector, self.held_out)).best(self.job.config.detector.max_faces)
        edition, ignored = self.job.images.edition, self.cache.ignored(self.held_out)
        events = detection_events(self.cache.labels(self.held_out), ignored, Scores.of(faces), edition)
        counts = count_events(events.scores, events.correct)
        return Curve("", "detection", edition, len(self.held_out), len(events.counted), *counts)

    def merit(self, curve: Curve) -> float:
        return float(np.mean([curve.at(rate * curve.images).rate for rate in RATES]))

    def _groups(self) -> list[list[int]]:
        """Every image comes once before any comes again."""
        rng, numbers, groups = np.random.default_rng(self.job.seed), self.training, []
        shares = -(-sum(map(self.cache.pixels, numbers)) // ROUND_PIXELS)
        for _ in range(0, self.rounds, shares):
            groups += [group.tolist() for group in np.array_split(rng.permutation(numbers), min(shares, len(numbers)))]
        return (groups * self.rounds)[: self.rounds]
