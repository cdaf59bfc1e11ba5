"""Counts the people in a generated 1080p video, and times that against facenet-pytorch's `MTCNN.detect`.

python -m baseline.benchmark.audience DATA, where DATA has the UCCS layout and one labelled head per validation image.
Other options, such as --extractor, go to `baseline audience`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import av
import numpy as np

from baseline import Protocol, read_image
from baseline.api.pipeline import Pipeline
from baseline.challenges.audience.estimates import read_estimates
from baseline.challenges.audience.models import SETTINGS, load_models
from baseline.challenges.audience.watch import Audience
from baseline.challenges.video.reader import open_video
from baseline.core.opencv import cv2
from baseline.detection.stock import facenet_cascade
from baseline.samples import compose

WIDTH, HEIGHT, RATE, LANES = 1920, 1080, 30, 4
CROSSING, AWAY, EVERY = 2 * RATE, 3 * RATE // 2, RATE // 2  # frames


def heads(data: Path) -> list[list[np.ndarray]]:
    """The photographs of each known subject, cut to the head."""
    images = Protocol(data).load("validation")
    labels, found = images.labelled(), dict[int, list[np.ndarray]]()
    for image, (x, y, width, height), subject in zip(
        labels.image, labels.boxes.astype(int), labels.subjects, strict=True
    ):
        if subject > 0:
            found.setdefault(subject, []).append(
                read_image(images.paths[image])[max(y, 0) : y + height, max(x, 0) : x + width]
            )
    return list(found.values())


def make_video(path: Path, people: list[list[np.ndarray]], other_photograph: bool, seed: int) -> None:
    """Each person walks in from the left and out again, then returns from the right in another lane and size."""
    rng, visits = np.random.default_rng(seed), []
    for place, person in enumerate(rng.permutation(len(people))):
        chosen = rng.choice(len(people[person]), 2, replace=False)
        for again in (0, 1):
            head = people[person][chosen[again * other_photograph]] * rng.uniform(0.85, 1.1)
            scale = rng.uniform(130, 250) / len(head)
            head = cv2.resize(
                head.clip(0, 255).astype(np.uint8), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
            )
            visits.append((place * EVERY + again * (CROSSING + AWAY), (place + again) % LANES, again, head))
    ground, _ = compose([], (WIDTH + 600, HEIGHT), (1, 1), rng)
    with av.open(path, "w") as container:
        stream = container.add_stream("h264", RATE, {"preset": "veryfast"}, width=WIDTH, height=HEIGHT)
        for frame in range(visits[-1][0] + CROSSING + 5):
            scene = ground.copy()
            for start, lane, again, head in visits:
                if 0 <= frame - start < CROSSING:
                    height, width = head.shape[:2]
                    inside = round(11 * (CROSSING / 2 - abs(frame - start - CROSSING / 2)))
                    left, top = 300 + (WIDTH - inside if again else inside - width), lane * HEIGHT // LANES + 10
                    scene[top : top + height, left : left + width] = head
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene[:, 300:-300].copy(), "rgb24")))
        container.mux(stream.encode())


def compare(video: Path) -> None:
    """All take turns on each frame, so that other load on the machine slows them alike. Only ours decodes."""
    # 20 is the peer's default. At 32 its pyramid starts at the scale that ours has at 40.
    peers = {f"MTCNN.detect, min_face_size={size}": facenet_cascade(min_face_size=size) for size in (20, 32)}
    spent: dict[str, list[np.ndarray]] = {name: [] for name in ("ours", *peers)}
    with open_video(video) as opened:
        settings: dict[str, Any] = SETTINGS | {"device": "cpu"}
        audience = Audience(load_models(Pipeline(**settings), start_score=0.9), opened.rate)
        start = clocks()
        for number, (now, pixels) in enumerate(opened.frames()):
            audience(number, now, pixels)
            spent["ours"].append(clocks() - start)
            for name, peer in peers.items() if number % 10 == 0 else ():
                picture, start = pixels[..., :3].copy(), clocks()
                peer.detect(picture)
                spent[name].append(clocks() - start)
            start = clocks()
    means = {name: np.mean(times[1:], 0) for name, times in spent.items()}
    for name, mean in means.items():
        (wall, cpu), ratios = 1000 * mean, mean / means["ours"]
        print(f"{name}: {wall:.0f} ms per frame ({ratios[0]:.1f} times ours), {cpu:.0f} ms of CPU ({ratios[1]:.1f})")


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--other-photograph", action="store_true", help="People return in another of their photographs."
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peer", action="store_true")
    given, options = parser.parse_known_args()
    people = heads(given.data)
    with tempfile.TemporaryDirectory() as folder:
        video, output = Path(folder, "visits.mp4"), Path(folder, "visits.csv")
        make_video(video, people, given.other_photograph, given.seed)
        command = ["audience", str(video), "-w", str(output), "--device", "cpu", *options]
        subprocess.run([sys.executable, "-m", "baseline", *command], check=True)
        print(f"counted {len(set(read_estimates(output).people.ids))} of {len(people)} people")
        if not given.no_peer:
            compare(video)


if __name__ == "__main__":
    main()
