"""Decoding a batch of files onto a device: nvJPEG through TorchCodec where it is safe, else the CPU reader."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple, TypeVar

import numpy as np
import simplejpeg
import torch
from torch import Tensor

from baseline.core.cuda import is_out_of_memory
from baseline.core.errors import ImageError
from baseline.core.files import digest
from baseline.imaging.frames import Frames, as_pixels
from baseline.imaging.reader import decode_rgbx, open_header, reading_threads
from baseline.imaging.verdicts import suits_nvjpeg, verify

log = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")

warnings.filterwarnings("ignore", "The given buffer is not writable", module=__name__)  # nvJPEG only reads it


class Opened(NamedTuple):
    """A picture that is ready for `decode`."""

    content: bytes | Tensor  # a file, or pixels already
    pixels: int
    for_nvjpeg: bool = False


def choose_decoder(device: torch.device, exact: bool) -> str:
    return "nvjpeg" if device.type == "cuda" and not exact and _nvjpeg_works(device) else "libjpeg"


def open_file(data: bytes, decoder: str, content: str | None = None) -> Opened:
    """All that the CPU must do before a GPU can decode. `content` is a digest of the file, if one is at hand."""
    header = open_header(data)
    if for_nvjpeg := decoder == "nvjpeg" and suits_nvjpeg(header):
        verify(data, content or digest(data))
    return Opened(data, header.width * header.height, for_nvjpeg)


def open_array(array: np.ndarray) -> Opened:
    pixels = as_pixels(array)
    return Opened(pixels, pixels.shape[0] * pixels.shape[1])


def decode(files: Sequence[Opened | ImageError], device: torch.device) -> tuple[Frames, dict[int, ImageError]]:
    """The readable files as frames, in their order, and the error of each other file by its position."""

    def on_cpu(at: int) -> Tensor | ImageError:
        file = files[at]
        if isinstance(file, ImageError):
            return file
        return file.content if isinstance(file.content, Tensor) else _libjpeg(file.content, device)

    opened = ((at, file) for at, file in enumerate(files) if isinstance(file, Opened) and file.for_nvjpeg)
    images: dict[int, Tensor | ImageError] = {**_nvjpeg({at: bytes(file.content) for at, file in opened}, device)}
    rest = [at for at in range(len(files)) if at not in images]
    images.update(zip(rest, each_file(on_cpu, rest, device, "decode"), strict=True))
    frames = Frames([image for _, image in sorted(images.items()) if isinstance(image, Tensor)], device)
    _wait(device)  # the images belong to other streams, which may reuse their memory once we return
    return frames, {at: error for at, error in images.items() if isinstance(error, ImageError)}


def each_file(
    work: Callable[[Item], Result], items: Iterable[Item], device: torch.device, pool: str = "read"
) -> Iterator[Result | ImageError]:
    """Does `work` for each file. Cores that serve a GPU run ahead; busy ones do each file when it is asked for."""

    def attempt(item: Item) -> Result | ImageError:
        try:
            return work(item)
        except ImageError as error:
            return ImageError(str(error))  # without the traceback, which holds pixels

    return _pool(pool).map(attempt, items) if device.type == "cuda" else map(attempt, items)


@cache
def _pool(name: str) -> ThreadPoolExecutor:
    """Decoding has its own, so that a batch does not queue behind the reading of later ones."""
    return ThreadPoolExecutor(reading_threads(most=32), name)


def _libjpeg(data: bytes, device: torch.device) -> Tensor:
    return torch.from_numpy(decode_rgbx(data, partial(_pinned, device) if device.type == "cuda" else None)).to(device)


def _pinned(device: torch.device, size: int) -> np.ndarray:
    """Pinned memory only speeds up the copy to the GPU, and the system may have none to spare."""
    try:
        with torch.cuda.device(device):
            return torch.empty(size, dtype=torch.uint8, pin_memory=True).numpy()
    except RuntimeError:
        return np.empty(size, np.uint8)


@cache
def _nvjpeg_works(device: torch.device) -> bool:
    """TorchCodec's wheels are for one version of CUDA, and not for every platform."""
    try:
        from torchcodec.decoders import decode_jpeg

        decode_jpeg(simplejpeg.encode_jpeg(np.zeros((64, 64, 3), np.uint8)), device=device)
    except Exception as error:
        log.warning("Decoding on the CPU, since TorchCodec cannot use %s: %s", device, str(error).partition("\n")[0])
        return False
    return True


def _nvjpeg(files: dict[int, bytes], device: torch.device) -> dict[int, Tensor]:
    """Leaves out the files that it refuses."""
    if not files:
        return {}
    from torchcodec.decoders import decode_jpeg

    try:
        images = decode_jpeg([torch.frombuffer(data, dtype=torch.uint8) for data in files.values()], device=device)
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise torch.OutOfMemoryError(str(error)) from None
        if len(files) == 1:
            log.warning("nvJPEG refused a file, which the CPU decodes instead: %s", error)
        singly = [_nvjpeg({at: data}, device) for at, data in files.items()] if len(files) > 1 else []
        return {at: image for decoded in singly for at, image in decoded.items()}
    return {at: image.permute(1, 2, 0) for at, image in zip(files, images, strict=True)}


def _wait(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()
