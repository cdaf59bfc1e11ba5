"""Moving a trained network a little of the way back to the stock one."""

from copy import deepcopy

import torch
from torch import nn


@torch.no_grad()
def blended(trained: nn.Module, stock: nn.Module, stock_share: float) -> nn.Module:
    network = deepcopy(trained)
    for ours, theirs in zip(network.parameters(), stock.parameters(), strict=True):
        ours.lerp_(theirs, stock_share)
    return network
