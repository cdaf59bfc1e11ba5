"""Training a network's first layers, so that every view of a face lands on that person's target."""

from copy import deepcopy

import torch
from timm.optim import Muon
from torch import Tensor, nn
from torch.nn import functional

from baseline.extraction.extractor import Pixels
from baseline.training.blending import blended

EARLY_SHARE = 0.065  # of the weights. The later ones know faces, and a few hundred people would only spoil that
MATRIX_RATE, OTHER_RATE = 0.02, 0.005  # as shares of each tensor's size, so that they suit any network
WARM_STEPS = 20
STOCK_SHARE = 0.15
SCALE, MARGIN, CONTRAST_WEIGHT = 16, 0.1, 0.2
SAME_PERSON = 0.5  # two unknown faces this alike may be one person, so they are not pushed apart


class Student:
    """It computes in `half` precision, if that is not None."""

    def __init__(self, stock: nn.Module, pixels: Pixels, steps: int, half: torch.dtype | None) -> None:
        self.stock, self.pixels, self.steps, self.half = stock, pixels, steps, half
        self.network = deepcopy(stock).eval().requires_grad_(False)
        early = [weights.requires_grad_() for weights in _early(self.network)]
        groups = [{"params": [weights], "size": weights.detach().square().mean().sqrt().item()} for weights in early]
        self.optimizer = Muon(groups, momentum=0.9, nesterov=True, betas=(0.9, 0.98))
        self.scaler = torch.amp.GradScaler(early[0].device.type, enabled=half == torch.float16)

    def step(self, number: int, views: Tensor, people: Tensor, targets: Tensor) -> Tensor:
        """`people` gives each view's row of `targets`. Returns the loss."""
        rate = min((number + 1) / WARM_STEPS, 1) * (1 - number / self.steps)
        for group in self.optimizer.param_groups:
            is_matrix = min(group["params"][0].shape[:2]) > 1 and group["params"][0].ndim > 1
            group["lr"] = rate * group["size"] * (MATRIX_RATE if is_matrix else OTHER_RATE)
        loss = _loss(self.features(self.network, views), people, targets)
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.detach()

    def features(self, network: nn.Module, crops: Tensor) -> Tensor:
        """At unit length."""
        with torch.autocast(crops.device.type, self.half, enabled=self.half is not None):
            output = network(self.pixels(crops))
        output = output[0] if isinstance(output, tuple) else output
        return functional.normalize(output.flatten(1).float())

    def tuned(self) -> nn.Module:
        """A little of the stock weights keeps more of what was known about sharp faces."""
        return blended(self.network, self.stock, STOCK_SHARE)


def _loss(features: Tensor, people: Tensor, targets: Tensor) -> Tensor:
    """A pull toward the person's target, and a push from those of others."""
    cosines, own = features @ targets.T, functional.one_hot(people, len(targets)).bool()
    doubtful = (targets[people] @ targets.T > SAME_PERSON) & ~own
    logits = (SCALE * (cosines - MARGIN * own)).masked_fill(doubtful, -torch.inf)
    pull = 1 - (features * targets[people]).sum(1).mean()
    return pull + CONTRAST_WEIGHT * functional.cross_entropy(logits, people)


def _early(network: nn.Module) -> list[nn.Parameter]:
    """The weights that come first in the network. Single numbers are constants, such as a pixel scale."""
    weights = [one for one in network.parameters() if one.numel() > 1]
    left, early = EARLY_SHARE * sum(one.numel() for one in weights), list[nn.Parameter]()
    for one in weights:
        if early and one.numel() > left:
            break
        early.append(one)
        left -= one.numel()
    return early
