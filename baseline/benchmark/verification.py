"""Times `baseline evaluate verification` against scikit-learn's roc_curve, on a matrix of FRGC's size.

python -m baseline.benchmark.verification [--queries 8014] [--no-peer]

Ours is timed as a whole command: start, reading, table and plot. Of the peer, only the call to roc_curve is timed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from baseline.challenges.verification.masks import MATCH, NON_MATCH
from baseline.challenges.verification.matrices import open_matrix, row_blocks, write_matrix

QUERIES, TARGETS, PEOPLE = 8014, 16028, 315  # about FRGC's number of matches


def make(folder: Path, queries: int) -> None:
    rng, shape, lists = np.random.default_rng(0), (queries, TARGETS), ("target.xml", "query.xml")
    rows, columns = (rng.integers(PEOPLE, size=count) for count in shape)

    def same() -> Iterator[np.ndarray]:
        return (rows[block, None] == columns for block in row_blocks(shape))

    scores = (np.float32(0.1) * rng.standard_normal(block.shape, np.float32) + 0.35 * block for block in same())
    write_matrix(folder / "scores.mtx", lists, shape, scores)
    write_matrix(folder / "mask.mtx", lists, shape, (np.where(block, MATCH, NON_MATCH) for block in same()), mask=True)


def peer(folder: Path) -> None:
    from sklearn.metrics import auc, roc_curve

    scores = open_matrix(folder / "scores.mtx").read().ravel()
    same = open_matrix(folder / "mask.mtx", mask=True).read().ravel() == MATCH
    wall, cpu = time.perf_counter(), time.process_time()
    far, vr, thresholds = roc_curve(same, scores, drop_intermediate=False)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    at = np.searchsorted(far, 0.001, "right") - 1
    point = {"vr": vr[at], "far": far[at], "threshold": float(thresholds[at])}
    found = {"wall": wall, "cpu": cpu, "roc_points": len(far), "auc": auc(far, vr), "point": point}
    (folder / "peer.json").write_text(json.dumps(found))


def timed(*arguments: object) -> tuple[float, float, float]:
    """Wall time, CPU time and peak memory in GiB."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, *map(str, arguments)]).pid, 0)
    if status:
        sys.exit(f"{arguments[:4]} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=QUERIES, help="fewer, if scikit-learn runs out of memory")
    parser.add_argument("--no-peer", action="store_true", help="time only the command")
    parser.add_argument("--peer-on", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer_on:
        return peer(options.peer_on)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make(folder, options.queries)
        files = {"-r": "scores.mtx", "--mask": "mask.mtx", "-w": "roc.pdf", "--json": "ours.json"}
        arguments = [part for option, file in files.items() for part in (option, folder / file)]
        wall, cpu, memory = timed("-m", "baseline", "evaluate", "verification", *arguments)
        print(f"{options.queries * TARGETS:,} pairs\nours: {wall:.1f} s, {cpu:.1f} s of CPU, {memory:.2f} GiB")
        if options.no_peer:
            return None
        memory = timed("-m", "baseline.benchmark.verification", "--peer-on", folder)[2]
        ours = json.loads((folder / "ours.json").read_text())["results"][0]
        theirs = json.loads((folder / "peer.json").read_text())
    print(f"roc_curve: {theirs['wall']:.1f} s, {theirs['cpu']:.1f} s of CPU, {memory:.2f} GiB")
    print(f"ratio: {theirs['wall'] / wall:.1f}, or {theirs['cpu'] / cpu:.1f} by CPU time")
    equal = (ours["roc_points"], ours["at_far"]["0.001"]) == (theirs["roc_points"], theirs["point"])
    print(f"same point count and point at FAR 0.001: {equal}; AUCs differ by {abs(ours['auc'] - theirs['auc']):.1e}")


if __name__ == "__main__":
    main()
