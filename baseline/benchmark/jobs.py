"""The benchmark's jobs. Each gives named figures."""

import logging
import math
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from baseline.api.pipeline import Pipeline
from baseline.benchmark import inputs, measure, operations
from baseline.benchmark.measure import Figures
from baseline.benchmark.parity import parity
from baseline.benchmark.peer import Facenet, InsightFace, Peer, peer_rate, plain_network
from baseline.core.config import load_config
from baseline.core.errors import BaselineError
from baseline.detection.scrfd.network import MULTIPLE
from baseline.detection.scrfd.search import Scrfd
from baseline.extraction.export import extractor_onnx
from baseline.formats.protocol import ImageSet, Protocol
from baseline.imaging.decoder import decode
from baseline.imaging.reader import read_image
from baseline.stages.process import MOST_IMAGES

log = logging.getLogger(__name__)
PICTURES_PER_FRAME = 32  # the job on small pictures takes this many times as many


@dataclass
class Benchmark:
    folder: Path  # for its inputs and outputs
    device: torch.device
    config: str
    frames: int
    data: Path | None = None  # images to use instead of made ones
    own_weights: Path | None = None
    peer_processes: tuple[int, ...] = (1,)
    gpu_gib: float | None = None
    rows: int = 100_000
    probes: int = 500_000
    images: int = 200_000

    def run(self) -> Figures:
        return self._pipeline("run", self._frames, self.frames)

    def detect(self) -> Figures:
        return self._pipeline("detect", self._frames, self.frames)

    def pictures(self) -> Figures:
        images = Protocol(self.data).validation if self.data else inputs.make_pictures(self.folder / "pictures")
        return self._pipeline("extract", images, self.frames * PICTURES_PER_FRAME)

    def operations(self) -> Figures:
        system, paths = Pipeline(**self._settings), self._frames.paths[: operations.FRAMES]
        return operations.counts(self._settings, decode(measure.opened(system, paths), self.device)[0])

    def network(self) -> Figures:
        if self._weights is None:
            raise BaselineError("the job `network` times SE-VGG2, which this config does not use")
        extractor, plain = Pipeline(**self._settings).extractor, plain_network(self._weights, self.device)
        crops = torch.rand(2 * extractor.chunk, 3, 224, 224, device=self.device) * 255
        with torch.inference_mode():
            ours = len(crops) / measure.best_seconds(lambda: extractor.embed(crops))
            theirs = len(crops) / measure.best_seconds(lambda: plain(extractor.declared.pixels(crops)).cpu())
        precision = extractor.settings["precision"]
        return {f"faces/s in {precision}": ours, "plain float32, faces/s": theirs, "ratio": ours / theirs}

    def score(self) -> Figures:
        store, images = Pipeline(**self._settings).stores()[-1], {"training": 1000, "validation": self.probes // 25}
        inputs.make_stored(self.folder / "score", store, images, per_image=25, values=2048)
        return {"probes": self.probes} | measure.isolated(
            measure.stored, "score", self.folder / "score", self._settings
        )

    def again(self) -> Figures:
        """`detect` with nothing to do, in the shards that small pictures get."""
        store = Pipeline(**self._settings).stores()[0]
        inputs.make_stored(self.folder / "again", store, {"validation": self.images}, 2, per_shard=MOST_IMAGES)
        return {"images": self.images} | measure.isolated(
            measure.stored, "detect", self.folder / "again", self._settings
        )

    def enroll(self) -> Figures:
        settings: dict[str, Any] = self._settings | {"extractor": "lbphs", "weights": None}
        system, data = Pipeline(**settings), self.folder / "enroll"
        values = system.extractor.dimensions
        inputs.make_stored(data, system.stores()[-1], {"training": self.images}, 1, values, MOST_IMAGES)
        return {"faces": self.images} | measure.isolated(measure.stored, "enroll", data, settings)

    def evaluate(self) -> Figures:
        scores = inputs.make_score_file(self.folder / "evaluate", self.rows)
        arguments = "-d", scores.parent, "-r", scores, "-w", scores.with_suffix(".pdf"), "--work", self.folder
        return {"rows": self.rows} | {
            f"{kind}, seconds": measure.command_seconds("evaluate", kind, *arguments, repeats=3)
            for kind in ("detection", "recognition")
        }

    def help(self) -> Figures:
        return {"seconds": measure.command_seconds("--help", repeats=5)}

    def parity(self) -> Figures:
        """An exact config has no fast path, so the default's are checked."""
        settings = self._settings | {"config": "default"} if load_config(self.config).exact else self._settings
        return parity(inputs.repeat(self._frames, self.folder / "parity", len(self._frames)), settings)

    def _pipeline(self, stage: str, images: ImageSet, count: int) -> Figures:
        system, extracts, folder = Pipeline(**self._settings), stage != "detect", self.folder / stage
        inputs.repeat(images, folder / "warm-up", max(count // 4, 1))  # enough for each lane to meet most shapes
        paths = Protocol(inputs.repeat(images, folder / "timed", count)).validation.paths
        figures = {"images": len(paths), "start-up and one image, seconds": self._start_up(stage, folder)}
        used = measure.used_gib(self.device)
        figures |= measure.isolated(measure.pipeline, stage, folder, self._settings, self.gpu_gib, used)
        limit = measure.decoding_limit(system, paths)
        figures[f"decoding limit with {system.engine.decoder}, images/s"] = limit
        if not self.gpu_gib:  # the limit is that of the whole GPU
            figures["share of the decoding limit"] = figures["images/s"] / limit
        if stage != "extract":
            limit = figures["limit of verifying for a GPU, images/s"] = measure.verifying_limit(paths)
            figures["the first pass's share of that"] = figures["images/s on the first pass"] / limit
        few = max(2 * system.engine.batch_size, 8) * count // self.frames
        figures |= measure.stage_milliseconds(system, paths[:few], extracts)
        if self.peer_processes and (peer := self._peer(system, paths[0], extracts)):
            figures |= self._beside(peer, paths, figures)
        return figures

    def _start_up(self, stage: str, folder: Path) -> float:
        arguments = ["-d", folder / "warm-up", "-c", self.config, "--device", self.device, "--work", folder / "start"]
        arguments += [] if stage == "extract" else ["--results", folder / "start"]
        arguments += ["--weights", self._weights] if self._weights and stage != "detect" else []
        return measure.command_seconds(stage, *arguments, "--limit", 1)

    def _beside(self, peer: Peer, paths: list[Path], ours: Figures) -> Figures:
        rates, costs = {}, []
        for count in self.peer_processes:
            few = max(2 * count, 8) if self.device.type == "cuda" else 32  # facenet-pytorch takes a second for each
            rates[count], cost = peer_rate(peer, paths[:few] if isinstance(peer, Facenet) else paths, count)
            costs.append(cost)
        return {f"peer in {count} processes, images/s": rate for count, rate in rates.items()} | {
            "peer's least CPU ms per image": min(costs),
            "ratio to the peer's best": ours["images/s"] / max(rates.values()),
            "the same in CPU time": min(costs) / ours["CPU ms per image"],
        }

    def _peer(self, system: Pipeline, path: Path, extracts: bool) -> Peer | None:
        scrfd = system.detector.declared.batched
        if not isinstance(scrfd, Scrfd):
            return Facenet(self.device, self._weights if extracts else None)
        if not find_spec("insightface"):
            log.warning("There is no peer without the insightface package; `make peer` installs it")
            return None
        if self.device.type == "cuda" and not InsightFace.has_cuda():
            log.warning("There is no peer on a GPU without the extra `onnx-gpu`")
            return None
        detector, extractor = self.folder / "detector.onnx", self.folder / "extractor.onnx"
        detector.write_bytes(scrfd.network.as_onnx().SerializeToString())
        if extracts:
            extractor.write_bytes(extractor_onnx(system.extractor)[0].SerializeToString())
        sides = read_image(path).shape[:2]
        height, width = (math.ceil(round(side * scrfd.scale(*sides)) / MULTIPLE) * MULTIPLE for side in sides)
        mirror = system.config.extractor.mirror
        return InsightFace(
            self.device, detector, extractor if extracts else None, (width, height), scrfd.threshold, mirror
        )

    @cached_property
    def _frames(self) -> ImageSet:
        if self.data:
            return Protocol(self.data).validation
        return inputs.make_frames(self.folder / "frames", min(self.frames, 48))

    @cached_property
    def _weights(self) -> Path | None:
        """SE-VGG2 gets untrained ones. Other extractors find their own."""
        if self.own_weights or load_config(self.config).extractor.name != "se-vgg2":
            return self.own_weights
        return inputs.make_weights(self.folder / "untrained.pth")

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return {
            "config": self.config,
            "device": str(self.device),
            "weights": self._weights,
            "work": self.folder / "work",
        }
