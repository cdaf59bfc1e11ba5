"""Progress bars, on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress(description: str, total: int | None, unit: str = "image", **options: Any) -> tqdm:
    """A log file gets a line now and then, where a terminal gets a moving bar."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(desc=description, total=total, unit=unit, smoothing=0.05, mininterval=0.2 if watched else 15, **options)
