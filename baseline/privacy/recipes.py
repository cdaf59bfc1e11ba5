"""A system as plain data, from which `forget` sets it up again."""

from pathlib import Path
from typing import Any

import msgspec

from baseline.core.config import Config
from baseline.core.errors import BaselineError
from baseline.core.files import digest
from baseline.stages.system import System

OBJECT = "<object>"  # a config's entry for a model that has no name


def recipe_of(system: System) -> dict[str, Any]:
    return {
        "config": msgspec.to_builtins(system.config),
        "config_name": system.config_name,
        "own_thresholds": system.own_thresholds,
        "device": system.profile(embed=True).device if system.workers else str(system.device),
        "models": _models(system),
    }


def named_options(recipe: dict[str, Any]) -> dict[str, str]:
    """What names the system's models, by System's keyword, which is also the command line's option."""
    config = recipe["config"]
    named = {part: config[part]["name"] for part in ("detector", "extractor")}
    named |= {key: config["extractor"][key] for key in ("weights", "preset")}
    named |= {key: config["scoring"][key] for key in ("template", "similarity")}
    return {key: value for key, value in named.items() if value}


def system_of(recipe: dict[str, Any], work: Path) -> System:
    """Refuses models that are not what they were, since their results would pass for the old system's."""
    config = msgspec.convert(recipe["config"], Config)
    named: dict[str, Any] = named_options(recipe)
    if OBJECT in named.values():
        raise BaselineError("a part of its system was a Python object")
    thresholds = config.detector.thresholds if recipe["own_thresholds"] else None
    sizes: dict[str, Any] = {"exact": config.exact, "batch_size": config.compute.images}
    system = System(**named, **sizes, thresholds=thresholds, device=recipe["device"], work=work)
    system.config, system.config_name = config, recipe["config_name"]
    if _models(system) != recipe["models"]:
        raise BaselineError("its models, their code or the device have changed since")
    return system


def _models(system: System) -> str:
    return digest(system.features.settings, [found and found.source for found in (system.template, system.similarity)])
