"""What the fast paths change, against `--exact` on the same device, and what the device changes, against the CPU."""

from pathlib import Path
from typing import Any

import numpy as np

import baseline
from baseline.api.pipeline import Pipeline
from baseline.benchmark.measure import Figures
from baseline.core.boxes import iou, same_image_pairs
from baseline.core.faces import Faces
from baseline.evaluation.reproduction import diff
from baseline.formats.protocol import Protocol
from baseline.imaging.frames import Frames

KEPT = "share of confident boxes that are kept at IoU 0.7"
RATE = "change of the detection rate at one false alarm per image"
COSINE = "lowest cosine to float32 on the same crop"
ROWS = "share of the CPU's uccs-2018 rows reproduced"
ALLOWED = {KEPT: (1, 1), RATE: (-0.01, 0.01), COSINE: (0.999, 1.001), ROWS: (0.99, 1)}


def parity(data: Path, settings: dict[str, Any]) -> Figures:
    fast, exact = Pipeline(**settings), Pipeline(**settings, exact=True)
    images = Protocol(data).validation

    def detections(system: Pipeline, name: str) -> Path:
        return baseline.detect(data, system, output=system.work / f"{name}.txt").files["detections"]

    files = [detections(fast, "fast"), detections(exact, "exact")]
    ours, wanted = (baseline.read_scores(file).on(images.files) for file in files)
    wanted = wanted[wanted.scores >= exact.detector.declared.confident]
    first, second = same_image_pairs(wanted.image, ours.image)
    kept = np.unique(first[iou(wanted.boxes[first], ours.boxes[second]) >= 0.7])
    rates = [curve.at(len(images)).rate for curve in baseline.evaluate("detection", data, files, work=None)]
    cosines = []
    for path in images.paths[:16]:
        frames = Frames.of([baseline.read_image(path)], fast.device)
        faces: Faces = exact.detector(frames)
        cosines += (fast.extractor(frames, faces) * exact.extractor(frames, faces)).sum(1).tolist()
    figures = {KEPT: len(kept) / max(len(wanted), 1), RATE: rates[0] - rates[1], COSINE: min(cosines, default=np.nan)}
    if fast.device.type != "cpu":
        # Each in a work folder of its own, or the second would reuse the first.
        here, cpu = (
            Pipeline("uccs-2018", device=device, work=fast.work / device.replace(":", ""))
            for device in (str(fast.device), "cpu")
        )
        figures[ROWS] = diff(detections(here, "2018"), detections(cpu, "2018")).share
    return figures


def breaches(figures: Figures) -> list[str]:
    return [name for name, value in figures.items() if not ALLOWED[name][0] <= value <= ALLOWED[name][1]]
