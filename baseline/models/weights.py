"""Finding a weight file: the one named, else ./models, else the user's cache, else a checksummed download."""

import logging
from dataclasses import dataclass
from pathlib import Path

import pooch

from baseline.core.cache import cache_folder
from baseline.core.errors import BaselineError

log = logging.getLogger(__name__)
MODELS = Path("models")


@dataclass(frozen=True)
class Weights:
    """A model's published weights. The first of `names` is what `url` serves."""

    model: str
    names: tuple[str, ...]
    publisher: str
    url: str | None = None
    sha256: str | None = None
    option: str = "--weights FILE"  # how the user names a copy

    def present(self) -> Path | None:
        places = (folder / name for folder in (MODELS, cache_folder()) for name in self.names)
        return next((place for place in places if place.is_file()), None)

    def locate(self, named: str | Path | None = None) -> Path:
        if named is None:
            return self.present() or self._download()
        return existing(named)

    def advice(self) -> str:
        return f"Get {self.names[0]} from {self.publisher} and put it in ./models, or name it with {self.option}"

    def _download(self) -> Path:
        if self.url is None or self.sha256 is None:
            raise BaselineError(f"{self.model} has no weights. {self.advice()}")
        log.info("Downloading the %s weights from %s", self.model, self.url)
        pooch.get_logger().setLevel(logging.WARNING)
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=15)
        try:
            return Path(pooch.retrieve(self.url, self.sha256, self.names[0], cache_folder(), downloader=downloader))
        except OSError as error:
            cause = f"the download from {self.url} failed ({type(error).__name__})"
        except ValueError:
            cause = f"{self.url} served a file whose checksum is not {self.sha256}"
        instead = ". `--extractor lbphs` needs none" if self.option == Weights.option else ""
        raise BaselineError(f"{self.model} has no weights: {cause}. {self.advice()}{instead}")


def existing(named: str | Path) -> Path:
    if not Path(named).is_file():
        raise BaselineError(f"the weights file {named} does not exist")
    return Path(named)
