"""The peers: what a user would otherwise write with facenet-pytorch or InsightFace, for the same networks."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from baseline.core.errors import BaselineError
from baseline.core.opencv import cv2
from baseline.detection.stock import facenet_cascade
from baseline.extraction.onnx import CPU, CUDA
from baseline.extraction.se_vgg2 import MEAN
from baseline.extraction.se_vgg2.formats import read_network

_loaded: list[Callable[[Path], None]] = []  # in each of the peer's processes


@dataclass(frozen=True)
class Facenet:
    """`MTCNN.detect` on our pyramid, then a plain float32 SE-VGG2. Without `weights` it only detects."""

    device: torch.device
    weights: Path | None

    def load(self, threads: int) -> Callable[[Path], None]:
        detector = facenet_cascade(thresholds=[0.1, 0.2, 0.2], keep_all=True, device=self.device)
        network = plain_network(self.weights, self.device) if self.weights else None

        @torch.inference_mode()
        def process(path: Path) -> None:
            image = Image.open(path).convert("RGB")
            detector.min_face_size = 0.04 * min(image.size)  # its smallest face fills 12 pixels where ours fills 15
            boxes, _ = detector.detect(image)
            if network is not None and boxes is not None:
                crops = np.array(
                    [image.crop(tuple(box)).resize((224, 224), Image.Resampling.BILINEAR) for box in boxes]
                )
                inputs = torch.tensor(crops[..., ::-1] - np.array(MEAN, np.float32), device=self.device)
                network(inputs.permute(0, 3, 1, 2).contiguous()).cpu()

        return process


@dataclass(frozen=True)
class InsightFace:
    """Its SCRFD and `norm_crop`, and all of a picture's faces in one call of ONNX Runtime."""

    device: torch.device
    detector: Path
    extractor: Path | None
    size: tuple[int, int]  # of the detector's input: width and height
    threshold: float
    mirror: bool

    @staticmethod
    def has_cuda() -> bool:
        import onnxruntime

        return CUDA in onnxruntime.get_available_providers()

    def load(self, threads: int) -> Callable[[Path], None]:
        from insightface.model_zoo import SCRFD, ArcFaceONNX
        from insightface.utils.face_align import norm_crop

        detector = SCRFD(str(self.detector), self._session(self.detector, threads))
        detector.prepare(0, input_size=self.size, det_thresh=self.threshold)
        extractor = self.extractor and ArcFaceONNX(str(self.extractor), self._session(self.extractor, threads))

        def process(path: Path) -> None:
            _, landmarks = detector.detect(image := cv2.imread(str(path)))
            if extractor and len(landmarks):
                crops = [norm_crop(image, points) for points in landmarks]
                extractor.get_feat([*crops, *(cv2.flip(crop, 1) for crop in crops if self.mirror)])

        return process

    def _session(self, path: Path, threads: int) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        providers = [CUDA] if self.device.type == "cuda" else []
        session = onnxruntime.InferenceSession(path, options, [*providers, CPU])
        if not set(providers) <= set(session.get_providers()):  # a ratio to a peer on the CPU would flatter us
            raise BaselineError(f"ONNX Runtime cannot use {self.device}, so there is no peer; add --peer-processes 0")
        return session


Peer = Facenet | InsightFace


def plain_network(weights: Path, device: torch.device) -> torch.nn.Module:
    return read_network(weights).eval().to(device)


def peer_rate(peer: Peer, paths: list[Path], processes: int) -> tuple[float, float]:
    """Images per second once every process is warm, and the CPU's milliseconds for each."""
    context = multiprocessing.get_context("spawn")
    threads, warm = max(torch.get_num_threads() // processes, 1), context.Barrier(processes)
    with ProcessPoolExecutor(processes, context, _start, (peer, paths[0], threads, warm)) as pool:
        list(pool.map(time.sleep, [0.1] * processes))
        start = time.perf_counter()
        seconds = sum(pool.map(_process, paths, chunksize=len(paths) // (32 * processes) + 1))
        return len(paths) / (time.perf_counter() - start), 1000 * seconds / len(paths)


def _start(peer: Peer, path: Path, threads: int, warm: Any) -> None:
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    _loaded.append(peer.load(threads))
    _process(path)
    warm.wait()


def _process(path: Path) -> float:
    start = time.process_time()
    _loaded[0](path)
    return time.process_time() - start
