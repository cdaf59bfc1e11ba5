"""The one training loop: rounds, checkpoints, resuming, and the comparison with the stock model."""

import io
import logging
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import msgspec
import numpy as np
import torch

import baseline
from baseline.core.config import Config
from baseline.core.devices import describe
from baseline.core.errors import BaselineError
from baseline.core.experiment import is_identified
from baseline.core.files import digest, writing
from baseline.core.progress import progress
from baseline.evaluation.curves import Curve
from baseline.evaluation.plots import plot_curves
from baseline.formats.protocol import ImageSet
from baseline.models.checkpoints import read_checkpoint
from baseline.models.tuned import TunedModel
from baseline.training.trainer import NOISE, Job, State, Trainer

log = logging.getLogger(__name__)
CHECKS = 3  # how often the model is judged while it trains
CHECKPOINT_FORMAT = 2


@dataclass(frozen=True)
class Stock:
    """The model to start from."""

    trainer: Callable[[Job], Trainer]
    name: str
    identity: Any  # all that its output depends on


@dataclass(frozen=True)
class Tuning:
    improved: bool  # if not, the model file holds the stock model
    curves: list[Curve]  # stock and tuned, on the held-out part
    files: dict[str, Path]
    failures: dict[str, str]
    held_out: str  # such as "22 held-out images"


def tune(
    stock: Stock,
    images: ImageSet,
    config: Config,
    device: torch.device,
    checkpoints: Path,
    output: Path,
    plot: Path,
    *,
    force: bool = False,
    seed: int = 0,
    rounds: int | None = None,
    steps: int | None = None,
) -> Tuning:
    """Writes the tuned model, or the stock one if nothing beats it. `force` ignores an earlier checkpoint."""
    checkpoints.mkdir(parents=True, exist_ok=True)
    repeatable = torch.backends.cudnn.flags(True, deterministic=True, allow_tf32=False)
    callers_seed = torch.random.fork_rng([device] if device.type == "cuda" else [])
    with TemporaryFile(dir=checkpoints) as scratch, repeatable, callers_seed:
        torch.manual_seed(seed)
        trainer = stock.trainer(Job(images, config, device, scratch, stock.name, seed, rounds, steps))
        material, schedule = trainer.material, {"seed": seed, "rounds": trainer.rounds, "steps": trainer.steps}
        log.info("Training on %d %s and holding out %d", material.trained_on, material.unit, material.held_out)
        if material.held_out < 10:
            log.warning("So few held-out %s say little about the gain; confirm it on another set", material.unit)
        key = digest(CHECKPOINT_FORMAT, stock.identity, schedule, msgspec.json.encode(config), material.digest)
        checkpoint = checkpoints / f"{key}.pt"
        if force or not is_identified(stock.identity):  # the checkpoint may be another model's
            checkpoint.unlink(missing_ok=True)
        before = trainer.stock()
        after = trainer.finish(_train(trainer, seed, device, checkpoint))

    merits = {"stock": trainer.merit(before.curve), "tuned": trainer.merit(after.curve)}
    improved, held_out = merits["tuned"] > merits["stock"] + NOISE, f"held-out {material.unit}"
    if not improved and output.exists():
        raise BaselineError(f"nothing beat the stock {trainer.role} on the {held_out}, so {output} is left as it was")
    origin = {
        "improved": improved,
        "stock": {"name": stock.name, "identity": stock.identity},
        "data": images.directory.parent.resolve().name,
        "set": images.name,
        "labels": digest(images.files, *images.labelled().columns().values()),
        material.unit: {"trained on": material.trained_on, "held out": material.held_out},
        "held-out merit": merits,
        "schedule": schedule,
        "min_face": config.detector.min_face,
        "device": describe(device),
        "versions": {"uccs-baseline": baseline.__version__, "torch": str(torch.__version__)},
    }
    chosen = after if improved else before
    TunedModel(trainer.role, trainer.model, chosen.weights, chosen.settings, origin).save(output)
    curves = [replace(before.curve, label="stock"), replace(after.curve, label="tuned")]
    plot_curves(curves, plot)
    checkpoint.unlink()
    files = {"model": output, "FROC" if before.curve.kind == "detection" else "DIR": plot}
    return Tuning(improved, curves, files, material.failures, f"{material.held_out} {held_out}")


def _train(trainer: Trainer, seed: int, device: torch.device, checkpoint: Path) -> State:
    """The best weights. Every round has its own seed and ends with a save, so a resumed run ends the same."""
    state: dict[str, Any] = {"format": CHECKPOINT_FORMAT, "rounds": 0, "merit": 0.0}
    if checkpoint.exists():
        state = read_checkpoint(checkpoint)
        log.info("Resuming after round %d", state["rounds"])
        for name, part in trainer.parts().items():
            if saved := state["parts"][name]:  # a CPU leaves nothing for a GPU's gradient scaler
                part.load_state_dict(saved)
    with progress(f"training on {describe(device)}", trainer.rounds, "round", initial=state["rounds"]) as bar:
        for number in range(state["rounds"], trainer.rounds):
            torch.manual_seed(int(np.random.SeedSequence([seed, number]).generate_state(1)[0]))
            losses = trainer.train(number, np.random.default_rng([seed, number]))
            if (number + 1) * CHECKS // trainer.rounds > number * CHECKS // trainer.rounds:
                weights = trainer.weights()
                reached = trainer.merit(trainer.judge(weights).curve)
                log.debug("Round %d: the held-out merit is %.3f", number + 1, reached)
                # Little is held out, so earlier weights stay only if they are clearly better.
                if reached >= state["merit"] - 4 * NOISE:
                    state |= {"merit": max(reached, state["merit"]), "best": deepcopy(weights)}
            parts = {name: part.state_dict() for name, part in trainer.parts().items()}
            state |= {"rounds": number + 1, "parts": parts}
            _save(state, checkpoint)
            bar.set_postfix({name: f"{loss:.3f}" for name, loss in losses.items()}, refresh=False)
            bar.update()
    return state["best"]


def _save(state: dict[str, Any], path: Path) -> None:
    """Through memory, since torch.save reports a full disk as a puzzle."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    with writing(path, "wb", private=True) as stream:
        stream.write(buffer.getbuffer())
