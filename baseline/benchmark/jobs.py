"""The benchmark's jobs. Each gives named figures."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from baseline.api.pipeline import Pipeline
from baseline.benchmark import inputs, measure
from baseline.benchmark.measure import Figures
from baseline.benchmark.parity import parity
from baseline.benchmark.peer import peer_rate, plain_network
from baseline.formats.protocol import ImageSet, Protocol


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

    def run(self) -> Figures:
        return self._pipeline("run")

    def detect(self) -> Figures:
        return self._pipeline("detect")

    def network(self) -> Figures:
        extractor, plain = Pipeline(**self._settings).extractor, plain_network(self._weights, self.device)
        crops = torch.rand(2 * extractor.chunk, 3, 224, 224, device=self.device) * 255
        with torch.inference_mode():
            ours = len(crops) / measure.best_seconds(lambda: extractor.embed(crops))
            theirs = len(crops) / measure.best_seconds(lambda: plain(extractor.declared.pixels(crops)).cpu())
        precision = extractor.settings["precision"]
        return {f"faces/s in {precision}": ours, "plain float32, faces/s": theirs, "ratio": ours / theirs}

    def score(self) -> Figures:
        inputs.make_features(self.folder / "features", Pipeline(**self._settings).stores()[-1], self.probes)
        return {"probes": self.probes} | measure.isolated(measure.scoring, self.folder / "features", self._settings)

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
        return parity(
            inputs.repeat(self._images, self.folder / "parity", len(self._images)),
            self._settings | {"config": "default"},
        )

    def _pipeline(self, stage: str) -> Figures:
        system, extracts = Pipeline(**self._settings), stage == "run"
        data = inputs.repeat(self._images, self.folder / stage, self.frames)
        paths, scratch = Protocol(data).validation.paths, self.folder / f"{stage}-start"
        arguments = "-d", data, "-c", self.config, "--device", self.device, "--work", scratch, "--results", scratch
        weights = ("--weights", self._weights) if extracts else ()
        start_up = measure.command_seconds(stage, *arguments, "--limit", 1, *weights)
        figures = {"frames": len(paths), "start-up and one frame, seconds": start_up}
        used = measure.used_gib(self.device)
        figures |= measure.isolated(measure.pipeline, stage, data, self._settings, self.gpu_gib, used)
        limit = figures[f"decoding limit with {system.engine.decoder}, frames/s"] = measure.decoding_limit(
            system, paths
        )
        if not self.gpu_gib:  # the limit is that of the whole GPU
            figures["share of the decoding limit"] = figures["frames/s"] / limit
        figures |= measure.stage_milliseconds(system, paths[: max(2 * system.engine.batch_size, 8)], extracts)
        for count in self.peer_processes:
            sample = paths[: max(2 * count, 8) if system.device.type == "cuda" else 32]
            figures[f"peer in {count} processes, frames/s"] = peer_rate(
                sample, self._weights if extracts else None, self.device, count
            )
        if peers := [value for name, value in figures.items() if name.startswith("peer")]:
            figures["ratio to the peer's best"] = figures["frames/s"] / max(peers)
        return figures

    @cached_property
    def _images(self) -> ImageSet:
        if self.data:
            return Protocol(self.data).validation
        return inputs.make_frames(self.folder / "frames", min(self.frames, 48))

    @cached_property
    def _weights(self) -> Path:
        return self.own_weights or inputs.make_weights(self.folder / "untrained.pth")

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return {
            "config": self.config,
            "device": str(self.device),
            "weights": self._weights,
            "work": self.folder / "work",
        }
