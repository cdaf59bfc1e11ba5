"""Times the evaluators and the report, as whole commands, on made-up 2018 score files.

python -m baseline.benchmark.evaluation [--rows 100000 1000000] [--keep FOLDER]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from baseline.evaluation.tables import format_table
from baseline.formats.rows import LABELLED
from baseline.formats.scores import Scores, write_scores

ROWS_PER_IMAGE, FACES_PER_IMAGE, SUBJECTS, PAIRS = 5, 2, 1000, 10
JOBS = {
    "evaluate detection": "evaluate detection -r detections.txt",
    "  with intervals": "evaluate detection -r detections.txt --intervals",
    "evaluate recognition": "evaluate recognition -r scores.txt",
    "  with intervals and JSON": "evaluate recognition -r scores.txt --intervals --json out.json",
    "report, no images": "report -r scores.txt -o report.html",
}


def lay_out(folder: Path, rows: int) -> None:
    """Each image has two faces and five rows. Half of the faces are known, and every row has ten pairs."""
    rng = np.random.default_rng(0)
    image, place = np.divmod(np.arange(rows), ROWS_PER_IMAGE)
    files = [f"{number:032x}.jpg" for number in range(image[-1] + 1)]
    side, is_face = rng.uniform(80, 400, rows), place < FACES_PER_IMAGE
    boxes = np.column_stack([900 * place + rng.uniform(0, 400, rows), rng.uniform(0, 3000, rows), side, side])
    subject = np.where(is_face & (rng.random(rows) < 0.5), rng.integers(1, SUBJECTS + 1, rows), -1)
    (folder / "protocol").mkdir(parents=True, exist_ok=True)
    with open(folder / "protocol/validation.csv", "w") as stream:
        print(*LABELLED, sep=",", file=stream)
        for row in np.flatnonzero(is_face):
            print(row, files[image[row]], subject[row], *boxes[row].round(1), sep=",", file=stream)

    boxes[:, :2] += rng.normal(0, 12, (rows, 2))
    scores = rng.normal(2.5 * is_face)
    right = (subject > 0) & (rng.random(rows) < 0.8)
    first = np.where(right, subject, rng.integers(1, SUBJECTS + 1, rows))
    named = (first[:, None] - 1 + np.arange(PAIRS)) % SUBJECTS + 1
    similarities = rng.normal(0.4 + 0.25 * right, 0.08)[:, None] - 0.02 * np.arange(PAIRS)
    write_scores(folder / "detections.txt", [(files, Scores(image, boxes, scores, named[:, :0], similarities[:, :0]))])
    rows_with_pairs = Scores(image, boxes, scores, named, similarities)
    write_scores(folder / "scores.txt", [(files, rows_with_pairs)], gallery=[], decimals=(None, 6))


def measure(job: str, folder: Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MiB."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "baseline", *job.split(), "-d", "."]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{job}: {process.communicate()[1].decode()}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3, help="the best is shown")
    parser.add_argument("--keep", type=Path, help="make the files here, and reuse them")
    args = parser.parse_args()
    table: list[list[object]] = [["command", "rows", "wall s", "CPU s", "peak MiB"]]
    with tempfile.TemporaryDirectory() as scratch:
        for rows in args.rows:
            folder = (args.keep or Path(scratch)) / str(rows)
            if not (folder / "scores.txt").exists():
                with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at its parent's
                    pool.submit(lay_out, folder, rows).result()
            for name, job in JOBS.items():
                wall, cpu, memory = np.min([measure(job, folder) for _ in range(args.repeats)], 0)
                table.append([name, f"{rows:,}", f"{wall:.2f}", f"{cpu:.2f}", f"{memory:.0f}"])
            print(f"The report of {rows:,} rows has {(folder / 'report.html').stat().st_size / 1e6:.2f} MB")
    print(format_table(table))


if __name__ == "__main__":
    main()
