"""`baseline finetune`, from the protocol to the model file."""

import io
import logging
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import msgspec
import numpy as np
import torch
from torch import nn

import baseline
from baseline.core.devices import describe
from baseline.core.errors import BaselineError
from baseline.core.faces import Faces
from baseline.core.files import check_outputs, digest, writing
from baseline.core.progress import progress
from baseline.detection.mtcnn import Mtcnn
from baseline.detection.tuned import Tuned
from baseline.evaluation.curves import Curve
from baseline.evaluation.plots import plot_curves
from baseline.formats.protocol import ImageSet, Protocol
from baseline.models.checkpoints import read_checkpoint
from baseline.stages.experiment import Data
from baseline.stages.system import System
from baseline.store.forgotten import Forgotten
from baseline.store.ledger import note_output
from baseline.training.cache import Cache
from baseline.training.mining import learn_framing, mine
from baseline.training.recipe import Recipe
from baseline.training.selection import NOISE, HeldOut, merit
from baseline.training.training import Trainer

log = logging.getLogger(__name__)
LEAST_IMAGES, HELD_OUT = 5, 0.2
ROUND_PIXELS = 32_000_000  # about 40 reduced frames: all that is in memory at once
HELD_OUT_PIXELS = 100_000_000
CHECKS = 3  # checkpoints that are judged


@dataclass(frozen=True)
class Tuning:
    improved: bool  # if not, the model file holds the stock detector
    curves: list[Curve]  # stock and tuned, on the held-out images
    files: dict[str, Path]
    failures: dict[str, str]


def finetune(
    data: Data, output: str | Path, system: System | None = None, *, which: str | None = None, **recipe: Any
) -> Tuning:
    """Trains on the labelled set `which`, by default the training set. Keywords replace values of the Recipe."""
    system, protocol, plan, output = system or System(), Protocol(data), Recipe(**recipe), Path(output)
    system.check_edition(protocol.edition)
    images, plot = _labelled_set(protocol, which, system.work), output.with_name(f"{output.name}-FROC.pdf")
    check_outputs([output, plot], protocol.tables().values())
    config, order = system.config.detector, np.random.default_rng(plan.seed).permutation(len(images)).tolist()
    split = round(HELD_OUT * len(images))
    system.work.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=system.work) as file, torch.backends.cudnn.flags(True, deterministic=True, allow_tf32=False):
        cache = Cache(images, config.min_face, system.device, file)
        held_out = HeldOut(cache, cache.fill(order[:split], HELD_OUT_PIXELS, "held-out"), config)
        numbers = cache.fill(order[split:], plan.rounds * ROUND_PIXELS, "training")
        if not numbers or not held_out.numbers:
            raise BaselineError(f"too few images in {images.directory} can be read")
        log.info("Training on %d images and holding out %d, of %d", len(numbers), len(held_out.numbers), len(images))
        if len(held_out.numbers) < 10:
            log.warning("So few held-out images say little about the gain; confirm it on another labelled set")
        used = [*held_out.numbers, *numbers]
        key = digest(asdict(plan), msgspec.json.encode(config), cache.content, cache.labels(used).boxes)
        checkpoint = system.work / "finetuning" / f"{key}.pt"
        if system.force:
            checkpoint.unlink(missing_ok=True)
        networks = _train(cache, numbers, held_out, plan, checkpoint)
        stock = Mtcnn(config, system.device)
        before = held_out.curve("stock", stock)
        tuned, after = held_out.choose(networks)

    improved = merit(after) > merit(before) + NOISE
    if not improved and output.exists():
        raise BaselineError(f"nothing beat the stock detector on the held-out images, so {output} is left as it was")
    origin = {
        "improved": improved,
        "data": protocol.directory.resolve().name,
        "set": images.name,
        "labels": digest(images.files, images.labelled().boxes),
        "images": {"trained on": len(numbers), "held out": len(held_out.numbers)},
        "held-out merit": {"stock": merit(before), "tuned": merit(after)},
        "recipe": asdict(plan),
        "min_face": config.min_face,
        "device": describe(system.device),
        "versions": {"uccs-baseline": baseline.__version__, "torch": str(torch.__version__)},
    }
    chosen = tuned if improved else stock
    Tuned(chosen.networks, chosen.config.thresholds, chosen.joint, origin).save(output)
    plot_curves([before, after], plot)
    checkpoint.unlink()
    note_output(system.work, output, "tuned model", data=str(protocol.directory.resolve()), set=images.name)
    return Tuning(improved, [before, after], {"model": output, "FROC": plot}, cache.failures)


def _labelled_set(protocol: Protocol, which: str | None, work: Path) -> ImageSet:
    if which is None and protocol.rules.has_gallery:
        raise BaselineError("the 2024 edition has no training set; name a set with labelled boxes, with -y")
    images = protocol.load(which or "training")
    if forgotten := Forgotten.of(work):  # whole frames, or the faces would be mined as background
        images = forgotten.without_faces(images)
        images = images.only(np.array([not forgotten.cover(path) for path in images.paths]))
    if images.labelled().landmarks is not None or len(images) < LEAST_IMAGES:
        raise BaselineError(f"fine-tuning needs at least {LEAST_IMAGES} images with labelled boxes")
    if images.name == "validation":
        log.warning("A model tuned on the validation set must not be rated on it")
    return images


def _train(cache: Cache, numbers: list[int], held_out: HeldOut, recipe: Recipe, checkpoint: Path) -> nn.ModuleDict:
    """The best checkpoint. Every round has its own seed and ends with a save, so a resumed run ends the same."""
    config, device = held_out.config, cache.device
    stock = Mtcnn(config, device)
    found = dict(
        zip(numbers, cache.detect(stock, progress("stock detector", len(numbers), iterable=numbers)), strict=True)
    )
    framing = learn_framing(cache.labels(numbers), Faces.join(list(found.values())))
    trainers = {name: Trainer(name, network, recipe, device) for name, network in stock.networks.items()}
    cascade = Mtcnn(config, device, nn.ModuleDict({name: trainer.averaged for name, trainer in trainers.items()}))
    state: dict[str, Any] = {"format": 1, "rounds": 0, "merit": 0.0, "best": None}
    if checkpoint.exists():
        state = read_checkpoint(checkpoint)
        log.info("Resuming after round %d", state["rounds"])
        for name, trainer in trainers.items():
            trainer.resume(state[name])
    groups = _rounds(cache, numbers, recipe)
    with progress(f"training on {describe(device)}", recipe.rounds, "round", initial=state["rounds"]) as bar:
        for number in range(state["rounds"], recipe.rounds):
            rng, group = np.random.default_rng([recipe.seed, number]), groups[number]
            windows = mine(cascade, cache, group, [found[image] for image in group], framing, rng)
            frames = cache.frames(group)
            losses = {name: trainer.train(frames, windows[name], number, rng) for name, trainer in trainers.items()}
            del frames
            if (number + 1) * CHECKS // recipe.rounds > number * CHECKS // recipe.rounds:
                tuned = nn.ModuleDict({name: trainer.tuned() for name, trainer in trainers.items()})
                reached = merit(held_out.curve("", held_out.calibrated(tuned)[0]))
                log.debug("Round %d: the held-out merit is %.3f", number + 1, reached)
                # Few images are held out, so an earlier checkpoint stays only if it is clearly the better one.
                if reached >= state["merit"] - 4 * NOISE:
                    state |= {"merit": max(reached, state["merit"]), "best": tuned.state_dict()}
            state |= {"rounds": number + 1} | {name: trainer.state() for name, trainer in trainers.items()}
            with writing(checkpoint, "wb", private=True) as stream:
                stream.write(_serialised(state))
            bar.set_postfix({f"{name} loss": f"{loss:.3f}" for name, loss in losses.items()}, refresh=False)
            bar.update()
    cascade.networks.load_state_dict(state["best"])
    return cascade.networks


def _rounds(cache: Cache, numbers: list[int], recipe: Recipe) -> list[list[int]]:
    """Each round's images. Every image comes once before any comes again."""
    rng, groups = np.random.default_rng(recipe.seed), []
    shares = -(-sum(map(cache.pixels, numbers)) // ROUND_PIXELS)
    for _ in range(0, recipe.rounds, shares):
        groups += [group.tolist() for group in np.array_split(rng.permutation(numbers), min(shares, len(numbers)))]
    return (groups * recipe.rounds)[: recipe.rounds]


def _serialised(state: dict[str, Any]) -> bytes:
    """In memory first, since torch.save reports a full disk as a puzzle."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()
