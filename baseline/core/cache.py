"""Where the package keeps what belongs to no data set and can be fetched or computed again."""

from pathlib import Path

import pooch


def cache_folder() -> Path:
    return Path(pooch.os_cache("uccs-baseline"))
