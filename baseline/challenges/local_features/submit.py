"""Making a submission: a feature file for each image, and their archive."""

import logging
import re
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from baseline.challenges.local_features.feature_file import MAX_FEATURES, format_features
from baseline.challenges.local_features.features import PARAMETERS, Features
from baseline.challenges.local_features.packing import MAX_ARCHIVE, check_archive_name, pack, packed_size
from baseline.challenges.local_features.voc import Voc
from baseline.core.errors import BaselineError, ImageError, some
from baseline.core.files import digest, writing
from baseline.core.guard import check_outputs
from baseline.core.progress import progress
from baseline.execution.lanes import in_lanes
from baseline.imaging.reader import read_image
from baseline.store.folders import result_name

log = logging.getLogger(__name__)
TRIAL_STEP = 300  # the trial takes every 300th image: 34 of VOC 2007


def submit(
    data: str | Path,
    detector: Any = "sift",
    descriptor: Any = "sift",
    *,
    institution: str = "baseline",
    which: str = "test",
    max_features: int = MAX_FEATURES,
    folder: str | Path | None = None,
    archive: str | Path | None = None,
    packed: bool = True,
    results: str | Path = "results",
) -> dict[str, Path]:
    """Returns the paths of the "features" folder and, if `packed`, of the "submission"."""
    if not re.fullmatch(r"[\w-]+", institution) or institution.lower().startswith("jpg"):
        raise BaselineError(f"the institution's id ends each file's name: use letters and digits, not {institution!r}")
    if not 1 <= max_features <= MAX_FEATURES:
        raise BaselineError(f"a file may have 1 to {MAX_FEATURES} features, not {max_features}")
    if archive:
        check_archive_name(Path(archive))
    voc, features = Voc(data), Features(detector, descriptor, max_features)
    pictures = {image: voc.picture(image) for image in voc.both(which)}
    parts = [features.detector.name, features.descriptor.name, str(max_features), which, institution]
    name = "-".join(part for part in parts if part not in (str(MAX_FEATURES), "test", "baseline"))
    texts = _trial(features, list(pictures.values()), packed)
    if not features.builtin:
        # An edited plug-in is another experiment. Its output shows changes that its code does not, such as weights.
        name = result_name(name, details=[features.detector.source, features.descriptor.source, digest(*texts)])
    folder = Path(folder or Path(results, "local-features", re.sub(r"[^\w-]", "_", name)))
    archive = Path(archive or f"{folder.resolve() if folder.name in ('', '..') else folder}.tar.gz")
    files = {picture: folder / f"{image}.{institution}" for image, picture in pictures.items()}
    check_outputs([*files.values(), archive if packed else None], files)
    _refuse_other_features(folder, voc, set(files.values()))
    for earlier in files.values():  # an interrupted run must not leave a mixture of two
        earlier.unlink(missing_ok=True)
    if packed:
        archive.unlink(missing_ok=True)
    _write(features, files)
    if not packed:
        return {"features": folder}
    pack(list(files.values()), archive)
    return {"features": folder, "submission": archive}


def _refuse_other_features(folder: Path, voc: Voc, replaced: set[Path]) -> None:
    """Files with another id, or of another set's images, would be rated together with the new ones."""
    kept = sorted(file for file in folder.glob("*.*") if file not in replaced)
    if others := [file.name for file in kept if voc.picture(file.name.partition(".")[0]).exists()]:
        raise BaselineError(
            f"{folder} holds {len(others)} files of another --id or set, which this run would not replace: "
            f"{some(others, 3)}. Delete them, or name another folder with -o"
        )


def _text(features: Features, picture: Path) -> tuple[bytes, int] | ImageError | None:
    """The feature file and its n. None for an image without features, whose n only the other images can tell."""
    try:
        parameters, descriptors = features(read_image(picture))
    except ImageError as error:
        return error
    except BaselineError as error:
        raise BaselineError(f"{picture}: {error}") from error
    return None if descriptors is None else (_formatted(features, parameters, descriptors), descriptors.shape[1])


def _formatted(features: Features, parameters: np.ndarray, descriptors: np.ndarray) -> bytes:
    comment = f"{PARAMETERS} ...descriptor ({features.detector.title}, {features.descriptor.title})"
    return format_features(comment, parameters, descriptors)


def _trial(features: Features, pictures: list[Path], packed: bool) -> list[bytes]:
    """A few feature files. They show a faulty plug-in, or too large an archive, before anything is replaced."""
    made = [_text(features, picture) for picture in pictures[::TRIAL_STEP]]
    texts = [result[0] for result in made if isinstance(result, tuple)]
    size = sum(map(packed_size, texts)) / len(made) * len(pictures)
    if packed and size > MAX_ARCHIVE:
        fitting = np.mean([text.count(b"\n") for text in texts]) * 0.9 * MAX_ARCHIVE / size
        raise BaselineError(
            f"the archive would have about {size / 1e9:.1f} GB, and the benchmark takes {MAX_ARCHIVE / 1e9:g}; "
            f"give --max-features {fitting:.0f}, or --no-archive to rate the features here"
        )
    return texts


def _write(features: Features, files: dict[Path, Path]) -> None:
    def write(picture: Path) -> int | ImageError | None:
        if not isinstance(made := _text(features, picture), tuple):
            return made
        with writing(files[picture], "wb") as stream:
            stream.write(made[0])
        return made[1]

    pictures, dimensions, bare, failed = list(files), set(), [], []
    with closing(in_lanes(write, pictures, torch.device("cpu"), thread_safe=features.builtin)) as finished:
        for at, result in progress("features", len(pictures), iterable=finished):
            if result is None:
                bare.append(files[pictures[at]])
            elif isinstance(result, ImageError):
                log.warning("%s", result)
                failed.append(pictures[at].name)
            else:
                dimensions.add(result)
            if len(dimensions) > 1:
                raise BaselineError(f"{features.descriptor.title} gave rows of different lengths: {some(dimensions)}")
    for n in dimensions:
        for path in bare:
            with writing(path, "wb") as stream:
                stream.write(_formatted(features, np.zeros((0, 4)), np.zeros((0, n))))
    if failed:
        raise BaselineError(
            f"{len(failed)} of the images could not be read, so there is no complete submission: "
            f"{some(sorted(failed), 3)}. Mend them and run the command again"
        )
    if not dimensions:
        raise BaselineError(f"{features.detector.title} and {features.descriptor.title} found nothing in any image")
