"""OpenCV, or the way to repair it. Its two builds overwrite each other, and one of them needs display libraries."""

from baseline.core.errors import BaselineError

REPAIR = "pip uninstall -y opencv-python && pip install --force-reinstall --no-deps opencv-python-headless"

try:
    import cv2
    from cv2 import resize as _  # noqa: F401  Uninstalling one build can leave an empty folder, which imports.
except ImportError as error:
    raise BaselineError(f"OpenCV does not load ({error}). Repair it with: {REPAIR}") from None

__all__ = ["cv2"]
