"""Training one network, with its stock self as the teacher of box framing and landmarks."""

import math
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from baseline.detection.mtcnn import SIDES, normalise
from baseline.imaging.frames import Frames
from baseline.samples import HEIGHT, PEOPLE, PICTURES, WIDTH, portraits
from baseline.training.blending import blended
from baseline.training.looks import Dice, degrade, restore
from baseline.training.mtcnn.examples import draw
from baseline.training.mtcnn.mining import FACE, NO_FACE, PART, Windows

BATCH, LEARNING_RATE, AVERAGED_STEPS, GEOMETRY_WEIGHT = 96, 1e-3, 200, 2.5
RESTORED = 0.15  # the share of crops that look as from a good camera, so that clean images are not forgotten
STOCK_SHARE = 0.15
TRUSTED = 0.9  # from this score the teacher's box counts, and below it the label's
PIXELS_AT_ONCE = {"cpu": BATCH * 48 * 48, "cuda": 8_000_000}  # of the crops that are cut and augmented together


class Lesson(NamedTuple):
    """Inputs and what to answer. A weight of zero leaves that answer free."""

    inputs: Tensor
    face: Tensor
    face_weight: Tensor
    geometry: Tensor  # the box's four offsets, then O-Net's ten for the landmarks
    geometry_weight: Tensor


class PRelu(torch.autograd.Function):
    """PReLU with a backward pass that vectorises. On a CPU, torch's own takes as long as all the convolutions."""

    @staticmethod
    def forward(context: Any, x: Tensor, slopes: Tensor) -> Tensor:
        context.save_for_backward(x, slopes)
        return functional.prelu(x, slopes)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        x, slopes = context.saved_tensors
        x, gradient = x.movedim(1, -1), gradient.movedim(1, -1)
        below = x.clamp(max=0)
        passed = below.sign().mul_(1 - slopes).add_(1).mul_(gradient)
        return passed.movedim(-1, 1), below.mul_(gradient).flatten(0, -2).sum(0)


class Student:
    """`averaged` follows the trained weights smoothly. It is what mines."""

    def __init__(self, name: str, stock: nn.Module, rounds: int, steps: int, device: torch.device) -> None:
        self.side, self.stock, self.device = SIDES[name], stock, device
        self.rounds, self.steps = rounds, steps * (1 if name == "onet" else 3)
        self.network, self.averaged = deepcopy(stock), deepcopy(stock)
        for layer in self.network.children():
            if isinstance(layer, nn.PReLU) and device.type == "cpu":
                layer.forward = lambda x, layer=layer: PRelu.apply(x, layer.weight)  # type: ignore
        self.optimizer = torch.optim.Adam(self.network.parameters(), fused=True)
        self._samples = Frames.of(list(portraits().reshape(-1, HEIGHT, WIDTH, 3)), device)

    def train(self, frames: Frames, windows: Windows, round_number: int, rng: np.random.Generator) -> float:
        """One round. Gives its mean loss."""
        total = torch.zeros((), device=self.device)
        trained, averaged = list[Tensor](self.network.parameters()), list[Tensor](self.averaged.parameters())
        for step, lesson in enumerate(self._lessons(frames, windows, rng), round_number * self.steps):
            done = step / (self.rounds * self.steps)
            warming, cooling = min(0.05 + 30 * done, 1), (1 + math.cos(math.pi * done)) / 2
            self.optimizer.param_groups[0]["lr"] = LEARNING_RATE * warming * cooling
            loss = self._loss(lesson)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            with torch.no_grad():
                torch._foreach_lerp_(averaged, trained, max(1 / AVERAGED_STEPS, 4 / (step + 10)))
                total += loss
        return total.item() / self.steps

    def tuned(self) -> nn.Module:
        """A little of the stock weights costs nothing on the user's camera, and keeps most of what was known."""
        return blended(self.averaged, self.stock, STOCK_SHARE)

    def _loss(self, lesson: Lesson) -> Tensor:
        classes, geometry = _answers(self.network, lesson.inputs)
        mistakes = -(torch.stack([1 - lesson.face, lesson.face], 1) * (classes + 1e-9).log()).sum(1)
        misplaced = functional.smooth_l1_loss(geometry, lesson.geometry, reduction="none", beta=0.05)
        return (mistakes * lesson.face_weight).mean() + GEOMETRY_WEIGHT * (misplaced * lesson.geometry_weight).mean()

    def _lessons(self, frames: Frames, windows: Windows, rng: np.random.Generator) -> Iterator[Lesson]:
        dice = Dice(int(rng.integers(2**62)), self.device)
        at_once = PIXELS_AT_ONCE[self.device.type] // (BATCH * self.side**2)
        for first in range(0, self.steps, at_once):
            steps = min(at_once, self.steps - first)
            lesson = self._prepare(frames, windows, steps * BATCH, dice, rng)
            for step in range(steps):
                yield Lesson(*(column[step::steps] for column in lesson))

    @torch.no_grad()
    def _prepare(self, frames: Frames, windows: Windows, count: int, dice: Dice, rng: np.random.Generator) -> Lesson:
        crops, kind, offsets = draw(frames, windows, count, self.side, rng)
        clear, on_face = restore(crops, dice), kind != NO_FACE
        inputs = torch.where(dice.chance(RESTORED, count), clear, degrade(crops, dice))
        classes, geometry = _answers(self.stock, clear)
        geometry[:, :4] = torch.where(classes[:, 1:] > TRUSTED, geometry[:, :4], offsets)
        placed = (classes[:, 1] * on_face)[:, None].repeat(1, geometry.shape[1])
        placed[:, :4] = on_face[:, None]
        own = Lesson(inputs, (kind == FACE).float(), (kind != PART).float(), geometry, placed)

        # Clean faces, which the user's set may lack altogether, get the teacher's answers throughout.
        samples = degrade(draw(self._samples, _sample_windows(rng), count // 8, self.side, rng).crops, dice)
        classes, geometry = _answers(self.stock, samples)
        face = classes[:, 1]
        clean = Lesson(samples, face, torch.full_like(face, 0.5), geometry, face[:, None].expand_as(geometry))
        return Lesson(*map(torch.cat, zip(own, clean, strict=True)))


def _answers(network: nn.Module, crops: Tensor) -> tuple[Tensor, Tensor]:
    *geometry, classes = network(normalise(crops).contiguous(memory_format=torch.channels_last))
    return classes.flatten(1), torch.cat([part.flatten(1) for part in geometry], 1)


def _sample_windows(rng: np.random.Generator, count: int = 512) -> Windows:
    side, image = rng.uniform(70, 115, (count, 1)), rng.integers(PEOPLE * PICTURES, size=count)
    boxes = np.hstack([rng.normal((46, 62), 6, (count, 2)) - side / 2, side, side])
    return Windows(image, boxes, np.full(count, FACE), boxes, np.ones(count))
