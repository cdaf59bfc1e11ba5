"""The peer: facenet-pytorch's own `MTCNN.detect` on our pyramid, then a plain float32 network."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from facenet_pytorch import MTCNN
from PIL import Image

from baseline.detection.stock import facenet_cascade
from baseline.extraction.se_vgg2 import MEAN
from baseline.extraction.se_vgg2.formats import read_network


def plain_network(weights: Path, device: torch.device) -> torch.nn.Module:
    return read_network(weights).eval().to(device)


def peer_rate(paths: list[Path], weights: Path | None, device: torch.device, processes: int) -> float:
    """Frames per second once every process is warm. Without `weights` it only detects."""
    context = multiprocessing.get_context("spawn")
    threads, warm = max(torch.get_num_threads() // processes, 1), context.Barrier(processes)
    with ProcessPoolExecutor(processes, context, _start, (paths[0], weights, device, threads, warm)) as pool:
        work = partial(_process, weights=weights, device=device)
        list(pool.map(time.sleep, [0.1] * processes))
        start = time.perf_counter()
        list(pool.map(work, paths))
        return len(paths) / (time.perf_counter() - start)


def _start(path: Path, weights: Path | None, device: torch.device, threads: int, warm: Any) -> None:
    torch.set_num_threads(threads)
    _process(path, weights, device)
    warm.wait()


@cache
def _models(weights: Path | None, device: torch.device) -> tuple[MTCNN, torch.nn.Module | None]:
    detector = facenet_cascade(thresholds=[0.1, 0.2, 0.2], keep_all=True, device=device)
    return detector, None if weights is None else plain_network(weights, device)


@torch.inference_mode()
def _process(path: Path, weights: Path | None, device: torch.device) -> None:
    (detector, network), image = _models(weights, device), Image.open(path).convert("RGB")
    detector.min_face_size = 0.04 * min(image.size)  # its smallest face fills 12 pixels where ours fills 15
    boxes, _ = detector.detect(image)
    if network is not None and boxes is not None:
        crops = np.array([image.crop(tuple(box)).resize((224, 224), Image.Resampling.BILINEAR) for box in boxes])
        inputs = torch.tensor(crops[..., ::-1] - np.array(MEAN, np.float32), device=device)
        network(inputs.permute(0, 3, 1, 2).contiguous()).cpu()
