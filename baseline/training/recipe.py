"""How long to train, and with which seed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    rounds: int = 14  # each takes fresh frames and mines them with the cascade as it then is
    steps: int = 130  # of O-Net in each round; the cheaper networks take three times as many
