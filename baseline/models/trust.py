"""A tuned file names the plug-in that it adapts. A stranger's model file must not be able to run code that way."""

import re
from contextlib import suppress
from pathlib import Path

from baseline.core.files import digest
from baseline.models import weights

PLUGIN = re.compile(r"(.*\.py)(:.*)", re.DOTALL)


def vouch_for(name: str) -> str:
    """Notes that this user has tuned the model `name`. Gives the name that finds it from any folder."""
    if not (plugin := PLUGIN.fullmatch(name)):
        return name
    name = f"{Path(plugin[1]).resolve()}{plugin[2]}"
    with suppress(OSError):  # without the note, the user is asked to name the plug-in
        _note(name).parent.mkdir(parents=True, exist_ok=True)
        _note(name).touch()
    return name


def is_trusted(name: str) -> bool:
    """Built-in and installed models are, and a plug-in file is if this user has tuned it."""
    return not PLUGIN.fullmatch(name) or _note(name).exists()


def _note(name: str) -> Path:
    return weights.cache_folder() / "tuned-plug-ins" / digest(name)
