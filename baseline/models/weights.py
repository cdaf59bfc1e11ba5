"""Finding a weight file: the one named, else ./models, else the user's cache, else a checksummed download."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

import pooch

from baseline.core.cache import cache_folder
from baseline.core.errors import BaselineError
from baseline.core.files import writing

log = logging.getLogger(__name__)
MODELS = Path("models")


@dataclass(frozen=True)
class Weights:
    """A model's published weights. The first of `names` is what `url` serves, alone or inside a zip file."""

    model: str
    names: tuple[str, ...]
    publisher: str
    url: str | None = None
    sha256: str | None = None  # of what `url` serves
    option: str = "--weights FILE"  # how the user names a copy
    terms: str = ""  # shown before the download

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
        if self.terms:
            log.warning("The terms of the %s weights: %s", self.model, self.terms)
        pooch.get_logger().setLevel(logging.WARNING)
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=15)
        # A zip file is kept under its own name, since it may hold another model too.
        name = PurePosixPath(self.url).name if self.url.endswith(".zip") else self.names[0]
        try:
            path = Path(pooch.retrieve(self.url, self.sha256, name, cache_folder(), downloader=downloader))
            return _unpack(path, self.names[0]) if name != self.names[0] else path
        except OSError as error:
            cause = f"the download from {self.url} failed ({type(error).__name__})"
        except ValueError:
            cause = f"{self.url} served a file whose checksum is not {self.sha256}"
        instead = ". `--extractor lbphs` needs none" if self.option == Weights.option else ""
        raise BaselineError(f"{self.model} has no weights: {cause}. {self.advice()}{instead}")


def _unpack(pack: Path, name: str) -> Path:
    """Takes the file of that name from whichever folder of the pack, and puts it beside the pack."""
    with ZipFile(pack) as archive:
        members = [member for member in archive.namelist() if PurePosixPath(member).name == name]
        if not members:
            raise BaselineError(f"{pack} holds no {name}")
        with archive.open(members[0]) as source, writing(pack.with_name(name), "wb") as target:
            shutil.copyfileobj(source, target)
    return pack.with_name(name)


def existing(named: str | Path) -> Path:
    if not Path(named).is_file():
        raise BaselineError(f"the weights file {named} does not exist")
    return Path(named)
