"""Every default name under results/. One experiment never gets the name of another."""

import json
import platform
import re
import secrets
from contextlib import suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from baseline import __version__
from baseline.core.errors import BaselineError
from baseline.core.experiment import PARTS, Experiment, is_identified
from baseline.core.files import digest, write_json, writing
from baseline.formats.folders import RECORD

LIBRARIES = ("torch", "facenet-pytorch", "numpy", "simplejpeg", "pillow", "scikit-learn", "h5py")
FOUND_BY_LOADING = ("decoder", *PARTS)


def result_name(*words: str, details: Any, joiner: str = "-") -> str:
    """The words, then a digest of the details that they do not tell. Unidentified models get a new one each time."""
    mark = digest(details) if is_identified(details) else secrets.token_hex()
    return joiner.join([*map(_plain, words), mark[:6]])


def experiment_folder(results: Path, names: list[str], record: dict[str, Any]) -> Path:
    """The folder that holds this experiment, or else the first free one. Its record is brought up to date."""
    stem = "_".join(map(_plain, names))
    for number in count(1):
        folder = results / (stem if number == 1 else f"{stem}_{number}")
        if not any(folder.glob("[!.]*")):
            with suppress(FileExistsError):  # of runs that start together, one gets the folder
                with writing(folder / RECORD, exclusive=True) as stream:
                    json.dump(record, stream, indent=2)
                break
        if joint := _joined(folder / RECORD, record):
            write_json(folder / RECORD, joint, indent=2)
            break
    return folder


def provenance(experiment: Experiment) -> dict[str, Any]:
    versions = {"uccs-baseline": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in LIBRARIES}
    runs = [{"device": experiment.hardware, "versions": versions}]
    return {"format": 2, "experiment": _essence(experiment.record()), "runs": runs}


def _joined(path: Path, record: dict[str, Any]) -> dict[str, Any] | None:
    """Both records as one, if they are of the same experiment. `detect` leaves the later parts open."""
    try:
        earlier = json.loads(path.read_bytes())
        theirs, ours = _essence(Experiment.from_record(earlier["experiment"]).record()), record["experiment"]
    except (OSError, ValueError, KeyError, TypeError, msgspec.ValidationError, BaselineError):
        return None
    both = {key: theirs[key] if key in FOUND_BY_LOADING and ours[key] is None else ours[key] for key in ours}
    open_before = {key for key in FOUND_BY_LOADING if theirs[key] is None} | {"config_name", "own_thresholds"}
    if not is_identified(both) or any(both[key] != theirs[key] for key in both.keys() - open_before):
        return None
    # Stored results may be reused, so every device and version that worked here stays on record.
    runs = [*earlier["runs"], *(run for run in record["runs"] if run not in earlier["runs"])]
    return record | {"experiment": both, "runs": runs}


def _essence(record: dict[str, Any]) -> dict[str, Any]:
    """Where the work is done, and in which batches, makes no other experiment."""
    config = {key: value for key, value in record["config"].items() if key not in ("compute", "cluster")}
    return record | {"config": config}


def _plain(word: str) -> str:
    return re.sub(r"[^\w.-]+", "-", word)
