"""Every default name under results/. One experiment never gets the name of another."""

import json
import platform
import re
import secrets
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from baseline import __version__
from baseline.core.errors import BaselineError, some
from baseline.core.experiment import PARTS, Experiment, is_identified
from baseline.core.files import digest, write_json, writing
from baseline.core.settings import in_words, settings_of
from baseline.formats.folders import RECORD

LIBRARIES = ("torch", "facenet-pytorch", "numpy", "simplejpeg", "pillow", "scikit-learn", "h5py")
FOUND_BY_LOADING = ("decoder", *PARTS)
MOST_ADDED = 80  # letters that a folder's name may gain


def result_name(*words: str, details: Any, joiner: str = "-") -> str:
    """The words, then a digest of the details that they do not tell. Unidentified models get a new one each time."""
    mark = digest(details) if is_identified(details) else secrets.token_hex()
    return joiner.join([*map(_plain, words), mark[:6]])


def experiment_folder(results: Path, names: list[str], record: dict[str, Any]) -> Path:
    """The folder that holds this experiment, or else a new one. If its name is taken, it adds what differs."""
    name = "_".join(map(_plain, names))
    if _take(results / name, record):
        return results / name
    name = "_".join([name, *map(_plain, _differences(results / name, record))])[: len(name) + MOST_ADDED]
    while not _take(results / name, record):
        name = result_name(name, details=record["experiment"])
    return results / name


def check_name(results: Path, name: str, record: dict[str, Any]) -> None:
    """Refuses a name that the user chose, if another experiment has it."""
    folder = results / name
    if name != _plain(name) or name.startswith(".") or not 0 < len(name.encode()) <= 200:
        raise BaselineError(f"{name!r} cannot name an experiment; use letters, digits, dots, hyphens and underscores")
    if not _is_free(folder) and not _joined(folder / RECORD, record):
        words = _differences(folder, record)
        why = f", from which this one differs in {some(words)}" if words else ", or one whose models have no version"
        raise BaselineError(f"{folder} holds another experiment{why}; choose another name, or delete that folder")


def named_folder(results: Path, name: str, record: dict[str, Any]) -> Path:
    while not _take(results / name, record):
        check_name(results, name, record)
    return results / name


def provenance(experiment: Experiment) -> dict[str, Any]:
    versions = {"uccs-baseline": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in LIBRARIES}
    runs = [{"device": experiment.hardware, "versions": versions}]
    return {"format": 2, "experiment": _essence(experiment.record()), "runs": runs}


def free_if_empty(folder: Path) -> None:
    """Gives the name back if nothing but the record was written."""
    with suppress(OSError):
        if [path.name for path in folder.iterdir()] == [RECORD]:
            (folder / RECORD).unlink()
            folder.rmdir()


def _is_free(folder: Path) -> bool:
    return not any(folder.glob("[!.]*"))


def _take(folder: Path, record: dict[str, Any]) -> bool:
    """Whether the folder was free or holds this experiment. If so, its record is brought up to date."""
    if _is_free(folder):
        # Of runs that start together, one gets the folder.
        with suppress(FileExistsError):
            with writing(folder / RECORD, exclusive=True) as stream:
                json.dump(record, stream, indent=2)
            return True
    if joint := _joined(folder / RECORD, record):
        write_json(folder / RECORD, joint, indent=2)
    return bool(joint)


def _read(path: Path) -> dict[str, Any] | None:
    """A record, with its experiment in today's form."""
    try:
        earlier = json.loads(path.read_bytes())
        return earlier | {"experiment": _essence(Experiment.from_record(earlier["experiment"]).record())}
    except (OSError, ValueError, KeyError, TypeError, msgspec.ValidationError, BaselineError):
        return None


def _differences(folder: Path, record: dict[str, Any]) -> list[str]:
    """This experiment's settings that differ from the folder's, or else its parts whose code or weights do."""
    if not (earlier := _read(folder / RECORD)):
        return []
    ours, theirs = record["experiment"], earlier["experiment"]
    settings = settings_of(theirs)
    if words := [in_words(key, value) for key, value in settings_of(ours).items() if value != settings.get(key)]:
        return words
    parts = [part for part in FOUND_BY_LOADING if ours[part] and theirs[part] and ours[part] != theirs[part]]
    parts += ["fitted"] if ours["fitted"] != theirs["fitted"] else []
    return [result_name(part, details=ours[part]) for part in parts]


def _joined(path: Path, record: dict[str, Any]) -> dict[str, Any] | None:
    """Both records as one, if they are of the same experiment. `detect` leaves the later parts open."""
    if not (earlier := _read(path)):
        return None
    theirs, ours = earlier["experiment"], record["experiment"]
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
