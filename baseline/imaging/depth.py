"""From pictures with more than 8 bits per value to bytes."""

import numpy as np

from baseline.core.errors import ImageError

DEPTHS = (8, 10, 12, 14, 16)  # of sensors


def to_bytes(values: np.ndarray) -> np.ndarray:
    """Cameras put their 10 or 12 bits into 16-bit files unscaled and do not say so. The largest value tells."""
    if values.min() < 0 or values.max() > 65535:
        raise ImageError("has more than 16 bits per value; save it with 8 or 16")
    depth = next(depth for depth in DEPTHS if int(values.max()) < 2**depth)
    return (values >> (depth - 8)).astype(np.uint8)


def with_low_bits(data: bytes, rgb: np.ndarray) -> np.ndarray:
    """Of 16-bit colour, Pillow gives only the upper bytes, `rgb`. OpenCV reads the rest, if they were few."""
    if rgb.max() > 2 ** (DEPTHS[-2] - 8):
        return rgb
    from baseline.core.opencv import cv2

    values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if values is None or values.dtype != np.uint16 or values.shape != rgb.shape:
        return rgb
    values = values[..., ::-1]
    same_picture = np.abs((values // 256).astype(np.int16) - rgb).max() <= 1  # OpenCV misreads TIFF's separate planes
    return to_bytes(values) if same_picture else rgb
