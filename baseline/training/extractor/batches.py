"""One round's batches: views of faces, and where each should land."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from baseline.training.extractor.crops import Crops
from baseline.training.extractor.views import clear_view, other_view
from baseline.training.looks import Dice

PLAIN, BLENDED, SAMPLES = 16, 16, 4  # of each kind of face in a batch


class Batch(NamedTuple):
    views: Tensor
    people: Tensor  # each view's row of `targets`
    targets: Tensor  # unit features


class Samples(NamedTuple):
    """The package's sharp faces with their stock features, so that good pictures are not forgotten."""

    crops: Tensor
    features: Tensor


class Batches:
    """From the faces in `rows` of `crops`, whose `people` count from 0, and whose present `features` are given."""

    def __init__(self, crops: Crops, rows: np.ndarray, people: np.ndarray, features: Tensor, samples: Samples) -> None:
        self.crops, self.rows, self.people, self.samples = crops, rows, people, samples
        # What all faces share is the camera's mark, so it is taken out.
        features = normalize(features - features.mean(0)).cpu()
        sums = torch.zeros(people.max() + 1, features.shape[1]).index_add_(0, torch.from_numpy(people), features)
        self.centres = normalize(sums).to(crops.device)

    def draw(self, rng: np.random.Generator, dice: Dice) -> Batch:
        """A blend of two faces is a new person between them, which keeps the network from learning faces by heart."""
        plain, first, second = (rng.integers(len(self.rows), size=count) for count in (PLAIN, BLENDED, BLENDED))
        share, shown = dice.between(0.1, 0.5, BLENDED), rng.integers(len(self.samples.crops), size=SAMPLES)
        blends = torch.lerp(self.crops[self.rows[first]], self.crops[self.rows[second]], share)
        between = torch.lerp(self.centres[self.people[first]], self.centres[self.people[second]], share.view(-1, 1))

        own = other_view(torch.cat([self.crops[self.rows[plain]], blends]), dice)
        views = torch.cat([own, clear_view(self.samples.crops[shown], dice)])
        targets = torch.cat([self.centres, normalize(between), self.samples.features])
        added = len(self.centres) + np.concatenate([np.arange(BLENDED), BLENDED + shown])
        return Batch(views, torch.as_tensor(np.concatenate([self.people[plain], added]), device=views.device), targets)
