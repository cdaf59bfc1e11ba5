"""The one reader of images: any supported file to upright 8-bit RGB, or an ImageError."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from baseline.core.errors import ImageError
from baseline.imaging.damage import DAMAGE, has_hole, hidden_damage
from baseline.imaging.depth import to_bytes, with_low_bits

MAX_PIXELS = 160_000_000  # nine UCCS frames
MAX_BYTES = 1 << 30
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
DEEP_FORMATS = ("PNG", "TIFF", "PPM", "JPEG2000")  # those with 16-bit colour
# For each EXIF orientation: whether to mirror, then how many quarter turns to the left.
TURNS = {2: (True, 0), 3: (False, 2), 4: (True, 2), 5: (True, 1), 6: (False, 3), 7: (True, 3), 8: (False, 1)}

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is our limit


def read_image(path: str | Path) -> np.ndarray:
    """The picture as height x width x 3 RGB bytes, turned upright by its EXIF orientation."""
    try:
        return np.ascontiguousarray(decode_rgbx(read_bytes(path))[..., :3])
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from None


def reading_threads(most: int = 16) -> int:
    """The cores that this process may use, up to `most`, since each thread holds a frame."""
    from joblib import cpu_count

    return min(cpu_count(), most)


def read_bytes(path: str | Path) -> bytes:
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise ImageError(f"larger than the limit of {MAX_BYTES:,} bytes")
        if not Path(path).is_file():
            raise ImageError("not a file")
        return Path(path).read_bytes()
    except OSError as error:
        raise ImageError(error.strerror) from None


def open_header(data: bytes) -> ImageFile.ImageFile:
    """Parses the header alone, and refuses what is no image or too large."""
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
    except UnidentifiedImageError:
        raise ImageError("not an image in a supported format" if data else "the file is empty") from None
    except Image.DecompressionBombError:
        raise ImageError(f"more than the limit of {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Pillow's parsers raise many kinds
        raise ImageError(f"damaged or cut off ({error})") from None
    if image.width * image.height > MAX_PIXELS:
        raise ImageError(f"{image.width} x {image.height} is more than the limit of {MAX_PIXELS:,} pixels")
    return image


def is_jpeg(image: Image.Image) -> bool:
    return image.format in ("JPEG", "MPO")


def orientation(image: Image.Image) -> int:
    try:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # like a viewer, show the picture as it is stored
        return 1


def decode_rgbx(data: bytes, allocate: Callable[[int], np.ndarray] | None = None) -> np.ndarray:
    """Height x width x 4: RGB and a spare byte, so that one pixel is one word. `allocate` supplies the memory."""
    image = open_header(data)
    buffer = allocate(image.width * image.height * 4) if allocate and is_jpeg(image) else None
    try:
        pixels = _decode_jpeg(data, image, buffer) if is_jpeg(image) else None
        return _decode_other(data, image) if pixels is None else pixels
    except (ImageError, MemoryError):
        raise
    except Exception as error:
        raise ImageError(f"damaged or cut off ({error})") from None


def _decode_jpeg(data: bytes, image: ImageFile.ImageFile, buffer: np.ndarray | None) -> np.ndarray | None:
    """libjpeg-turbo, which here reports the damage that other front ends paint grey. None leaves it to Pillow."""
    if has_hole(data):
        raise ValueError("a part of the file is blank")
    try:
        pixels = simplejpeg.decode_jpeg(data, "RGBX", buffer=buffer, strict=True)
    except ValueError as error:
        if DAMAGE.search(str(error)):
            raise
        if damage := hidden_damage(data):
            raise ValueError(damage) from None
        return None
    mirror, turns = TURNS.get(orientation(image), (False, 0))
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirror else pixels, turns))


def _decode_other(data: bytes, stored: Image.Image) -> np.ndarray:
    image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I;16") or image.mode == "I":
        image = Image.fromarray(to_bytes(np.asarray(image)))
    elif image.mode == "F":
        raise ImageError("has floating-point pixels; save it with 8 or 16 bits")
    pixels = np.array(image.convert("RGBA" if image.mode in ("P", "RGBA") else "RGB").convert("RGBX"))
    if stored.format in DEEP_FORMATS and image.mode in ("RGB", "RGBA"):
        pixels[..., :3] = with_low_bits(data, pixels[..., :3])
    return pixels
