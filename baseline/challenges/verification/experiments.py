"""An experiment's config: the files of its lists, mask and eye coordinates."""

import tomllib
from importlib.resources import files
from pathlib import Path

import msgspec

from baseline.core.config import Section
from baseline.core.errors import BaselineError


class Experiment(Section, frozen=True):
    """The paths are relative to the data folder."""

    target: str | None = None
    query: str | None = None
    mask: str | None = None
    eyes: tuple[str, ...] | str = ()
    training: str | None = None


def named_experiments() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("baseline.configs")), "verification").glob("*.toml"))}


def load_experiment(name: str | Path) -> Experiment:
    named = named_experiments()
    path = named.get(str(name), Path(name))
    if not path.is_file():
        raise BaselineError(f"no experiment called {name}; give a file, or one of {', '.join(named)}")
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), Experiment)
    except (ValueError, msgspec.ValidationError) as error:
        raise BaselineError(f"experiment {path}: {error}. docs/verification.md lists the keys") from None
