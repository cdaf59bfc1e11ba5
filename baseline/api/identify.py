"""`baseline identify`, from a gallery and pictures to a table of names."""

import os
from collections.abc import Iterable
from pathlib import Path

from baseline.api.pipeline import Pipeline
from baseline.core.errors import BaselineError, some
from baseline.core.files import digest
from baseline.core.guard import check_outputs
from baseline.formats.folders import list_images
from baseline.formats.protocol import ImageSet
from baseline.stages import identify as naming
from baseline.stages.results import Outcome


def identify(
    gallery: str | Path,
    pictures: str | Path | Iterable[str | Path],
    system: Pipeline | None = None,
    *,
    output: str | Path | None = None,
    display: bool = False,
    results: str | Path = "results",
) -> Outcome:
    """Names the faces in files or folders. `gallery` is what `Pipeline.fit` takes, and `system` is fitted on it."""
    if not os.path.isdir(gallery):
        raise BaselineError(f"the gallery {gallery} is not a folder; it needs a subfolder or a picture for each person")
    system = system or Pipeline("light")
    images = _images([pictures] if isinstance(pictures, str | Path) else list(pictures))
    check_outputs([output], images.paths)
    system.on(gallery, {"names": output}, results)  # refuses a bad output before any work
    system.detector.check_searches()
    failures = system.enroll(gallery)
    namer = system.namer()
    fitted = digest(namer.templates.digest(), namer.threshold.value, list(map(str, images.paths)))
    call = system.on(gallery, {"names": output}, results, fitted=fitted)
    call.results.outcome.failures |= failures
    naming.identify(images, namer, display, *call)
    return call.results.outcome


def _images(given: list[str | Path]) -> ImageSet:
    """The files are named from the innermost folder that holds all that was given."""
    if missing := [place for place in given if not os.path.exists(place)]:
        raise BaselineError(f"there is no picture or folder {some(missing)}")
    places = [Path(os.path.abspath(place)) for place in given]
    paths = {place for place in places if not place.is_dir()}
    paths |= {place / file for place in places if place.is_dir() for file in list_images(place)}
    if not paths:
        raise BaselineError(f"there are no pictures in {some(given) or 'the empty list'}")
    folder = Path(os.path.commonpath([place if place.is_dir() else place.parent for place in places]))
    return ImageSet("images", folder, sorted(path.relative_to(folder).as_posix() for path in paths))
