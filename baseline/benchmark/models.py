"""The figures of docs/models.md. Speed is CPU time on one thread, which a busy machine hardly changes.

python -m baseline.benchmark.models accuracy DATA EXTRACTOR... [--detector NAME]
python -m baseline.benchmark.models speed EXTRACTOR...    as for `baseline compare`, or untrained:magface|facenet
python -m baseline.benchmark.models detectors DATA DETECTOR... [-c CONFIG]
python -m baseline.benchmark.models wide-scores           the figure of docs/edition-2024.md
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import torch
from facenet_pytorch import InceptionResnetV1

import baseline
from baseline.core.editions import EDITIONS
from baseline.core.opencv import cv2
from baseline.core.settings import options_of
from baseline.evaluation.tables import format_table
from baseline.extraction.magface import IResNet100
from baseline.formats.rows import LABELLED
from baseline.imaging.frames import Frames
from baseline.samples import compose, portraits

FACES = 16
MEASURED = """
import re, sys, time
from baseline.cli import main
main(["evaluate", "recognition", *sys.argv[1:]], standalone_mode=False)
print(f"{time.process_time():.1f} s,", re.search(r"VmHWM:\\s*(.*)", open("/proc/self/status").read())[1])
"""
UNTRAINED = {
    "magface": lambda: IResNet100().state_dict(prefix="features.module."),
    "facenet": lambda: InceptionResnetV1().state_dict(),
}


@click.group()
def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


@main.command()
@click.argument("data")
@click.argument("extractors", nargs=-1)
@click.option("--detector")
def accuracy(data: str, extractors: tuple[str, ...], detector: str | None) -> None:
    """Known faces identified at 0, 2 and 10 false identifications."""
    systems = (baseline.Pipeline(detector=detector, **options_of(entry)) for entry in extractors)
    curves = baseline.compare(data, systems).curves.values()
    rows = [[curve.label, curve.total, *(curve.at(false).correct for false in (0, 2, 10))] for curve in curves]
    print(format_table([["extractor", "known", "0 false", "2 false", "10 false"], *rows]))


@main.command()
@click.argument("extractors", nargs=-1)
def speed(extractors: tuple[str, ...]) -> None:
    """Cropping and embedding, per face."""
    scene, _ = compose(list(portraits()[:4, 0]), (960, 540), (1.3, 2.1), np.random.default_rng(0))
    frames = Frames.of([scene], torch.device("cpu"))
    faces = baseline.Pipeline(device="cpu").detect(scene)[np.arange(FACES) % 4]
    for entry in extractors:
        with tempfile.TemporaryDirectory() as folder:
            if (name := entry.removeprefix("untrained:")) != entry:
                torch.save(UNTRAINED[name](), Path(folder, "weights.pt"))
                name += f",weights={folder}/weights.pt"
            extractor = baseline.Pipeline(device="cpu", **options_of(name)).extractor
        extractor(frames, faces[:8])
        start = time.process_time()
        extractor(frames, faces)
        taken = (time.process_time() - start) / FACES
        print(f"{entry}: {1000 * taken:.1f} ms per face in {extractor.settings['precision']}", flush=True)


@main.command()
@click.argument("data")
@click.argument("names", nargs=-1)
@click.option("-c", "--config", default="default")
@click.option("--limit", type=int)
def detectors(data: str, names: tuple[str, ...], config: str, limit: int | None) -> None:
    """Faces found at 10 and 100 false alarms, and the time per image with decoding and storing."""
    images = baseline.Protocol(data).validation.first(limit)
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            system = baseline.Pipeline(config, detector=name, extractor="lbphs", device="cpu", work=folder)
            system.detect(portraits()[0, 0])
            start = time.process_time()
            file = baseline.detect(data, system, limit=limit, results=folder).files["detections"]
            taken = (time.process_time() - start) / len(images)
            (curve,) = baseline.evaluate("detection", images, file)
        found = " and ".join(str(curve.at(false).correct) for false in (10, 100))
        print(f"{name}: {found} of {curve.total} faces, {1000 * taken:.0f} ms per image", flush=True)


@main.command()
@click.option("--rows", default=100_000)
def wide_scores(rows: int) -> None:
    """Evaluating a made-up 2024 score file of 1,000 subjects, as a whole command."""
    subjects = [f"{subject:04d}" for subject in range(1, 1001)]
    tails = [",".join(f"{value:.6f}" for value in row) for row in np.random.default_rng(0).normal(0, 0.1, (500, 1000))]
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/validation.csv", "w") as labels, open(f"{folder}/scores.txt", "w") as scores:
            print(*LABELLED, sep=",", file=labels)
            print(*EDITIONS[2024].columns, *subjects, sep=",", file=scores)
            for row in range(rows):
                image, box = row // 10, f"{row % 10 * 300},10,200,200"
                scores.write(f"{image},0.9,{box},{tails[row % len(tails)]}\n")
                if row % 10 < 3:
                    labels.write(f"{row},{image}.jpg,{row % 1000 + 1},{box}\n")
        subprocess.run([sys.executable, "-c", MEASURED, "-d", ".", "-r", "scores.txt"], cwd=folder, check=True)


if __name__ == "__main__":
    main()
