"""Checks the chi-square kernel and the word assignment against scikit-learn, for equal values and for speed.

    python -m baseline.benchmark.local_features [--device cuda]
    python -m baseline.benchmark.local_features --scaled [--dimensions 500]

--scaled measures the evaluator's time and memory instead, on an archive with VOC 2007's numbers of images and
classes, in which every 50th file has 5,000 descriptors and the others have 100.

The inputs are random and made here. The exit status is 1 if any value differs.
"""

import argparse
import io
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import pairwise_distances_argmin
from sklearn.metrics.pairwise import additive_chi2_kernel

from baseline.challenges.local_features.codebook import Codebook
from baseline.challenges.local_features.feature_file import format_features
from baseline.challenges.local_features.kernel import chi_square
from baseline.core.devices import choose_device, describe

WORDS, FEATURES, DIMENSIONS = 4000, 5000, 128


def timed(work: Callable[[], Any]) -> tuple[Any, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


def compare(name: str, ours: Callable[[], np.ndarray], theirs: Callable[[], np.ndarray]) -> tuple[np.ndarray, ...]:
    (found, wall, cpu), (wanted, their_wall, their_cpu) = timed(ours), timed(theirs)
    print(
        f"{name}: {wall:.3f} s ({cpu:.2f} s of CPU), scikit-learn {their_wall:.2f} s ({their_cpu:.2f} s of CPU): "
        f"{their_wall / wall:.1f} times as fast, {their_cpu / cpu:.1f} by CPU time"
    )
    return found, wanted


def peer_kernel(x: np.ndarray, y: np.ndarray | None) -> np.ndarray:
    return -0.5 * additive_chi2_kernel(x, y)


def kernel_is_equal(count: int, device: torch.device, rng: np.random.Generator) -> bool:
    """Rich and poor images, and one without features."""
    equal = True
    for features in (FEATURES, 500):
        x, y = (rng.multinomial(features, rng.dirichlet(np.ones(WORDS), count)) / features for _ in range(2))
        x[0] = y[1] = 0
        chi_square(x[:200], None, device)  # warm-up
        for name, other in (("one set", None), ("two sets", y)):
            found, wanted = compare(
                f"kernel, {name} of {count} histograms of {features} features",
                partial(chi_square, x, other, device),
                partial(peer_kernel, x, other),
            )
            print(f"  largest difference: {np.abs(found - wanted).max():.1e}")
            equal &= np.allclose(found, wanted, rtol=0, atol=1e-12)
    return equal


def words_are_equal(files: int, device: torch.device, rng: np.random.Generator) -> bool:
    """Words may differ only where two are equally near, within the precision of float32."""
    centres = rng.uniform(0, 255, (WORDS, DIMENSIONS)).astype(np.float32)
    images = rng.integers(0, 256, (files, FEATURES, DIMENSIONS)).astype(np.float32)
    codebook = Codebook(centres, device)
    codebook.assign(images[0])  # warm-up
    found, wanted = compare(
        f"words, {files} files of {FEATURES} descriptors",
        lambda: np.concatenate([codebook.assign(image) for image in images]),
        lambda: np.concatenate([pairwise_distances_argmin(image, centres) for image in images]),
    )
    rows = images.reshape(-1, DIMENSIONS)[differ := found != wanted].astype(float)
    ours, theirs = (np.linalg.norm(rows - centres[words[differ]], axis=1) for words in (found, wanted))
    excess = (ours / theirs - 1).max(initial=0)
    print(f"  {differ.sum()} of {len(found)} words differ, and are at most {excess:.1e} of the distance farther")
    return excess < 1e-6


def scaled_run(folder: Path, dimensions: int, device: torch.device, rng: np.random.Generator) -> None:
    lists, images = folder / "ImageSets/Main", [f"{number:06}" for number in range(9963)]
    lists.mkdir(parents=True)
    for which, listed in (("trainval", images[:5011]), ("test", images[5011:])):
        (lists / f"{which}.txt").write_text("\n".join(listed))
        for number in range(20):
            rows = (f"{image} {1 if rng.random() < 0.07 else -1}" for image in listed)
            (lists / f"class{number}_{which}.txt").write_text("\n".join(rows))
    centres = rng.integers(0, 100, (WORDS, dimensions))
    with tarfile.open(folder / "made.tar.gz", "w:gz", compresslevel=1) as tar:
        for number, image in enumerate(images):
            count = 100 if number % 50 else FEATURES
            values = centres[rng.integers(WORDS, size=count)] + rng.integers(0, 40, (count, dimensions))
            text, entry = format_features("made", np.zeros((count, 4)), values), tarfile.TarInfo(f"{image}.made")
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text))
    command = ["evaluate", "local-features", "-d", ".", "-r", "made.tar.gz", "--device", str(device)]
    _, wall, _ = timed(lambda: subprocess.run([sys.executable, "-m", "baseline", *command], cwd=folder, check=True))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{wall:.0f} s ({used.ru_utime + used.ru_stime:.0f} s of CPU), at most {used.ru_maxrss / 2**20:.2f} GiB")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", help="cpu or cuda; without it, a GPU if there is one")
    parser.add_argument("--histograms", type=int, default=2000)
    parser.add_argument("--files", type=int, default=40)
    parser.add_argument("--scaled", action="store_true")
    parser.add_argument("--dimensions", type=int, default=DIMENSIONS, help="of the scaled run's descriptors")
    given = parser.parse_args()
    device, rng = choose_device(given.device), np.random.default_rng(0)
    print(f"on {describe(device)}")
    if given.scaled:
        with tempfile.TemporaryDirectory() as folder:
            scaled_run(Path(folder), given.dimensions, device, rng)
        return 0
    equal = kernel_is_equal(given.histograms, device, rng) & words_are_equal(given.files, device, rng)
    print("equal" if equal else "DIFFERENT")
    return 0 if equal else 1


if __name__ == "__main__":
    sys.exit(main())
