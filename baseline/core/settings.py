"""An experiment's settings under dotted keys, such as `detector.min_face`, and short words for them."""

import json
import re
from collections.abc import Mapping
from typing import Any

MODELS = ("detector.name", "extractor.name", "scoring.scorer")


def settings_of(record: Mapping[str, Any]) -> dict[str, Any]:
    """What was asked for, from an experiment's record. Where the work is done makes no other experiment."""
    config = {key: value for key, value in record["config"].items() if key not in ("compute", "cluster")}
    return {key: record.get(key) for key in ("data", "limit", "subjects")} | flat(config)


def flat(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in table.items():
        settings |= flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return settings


def options_of(extractor: str) -> dict[str, Any]:
    """The pipeline's options for NAME[,weights=FILE][,preset=NAME]. Any other parameter stays with the extractor."""
    ours = r",(weights|preset)=(.*?)(?=,\w+=|$)"
    return {"extractor": re.sub(ours, "", extractor), **dict(re.findall(ours, extractor))}


def in_words(key: str, value: Any) -> str:
    """Such as `min_face=20`. Paths lose their folders, and a model's name speaks for itself."""
    if isinstance(value, str):
        text = re.sub(r"[^,=:]*[/\\]", "", value).replace(".py:", "-")
    else:
        text = "none" if value is None else re.sub(r"\.0\b| ", "", json.dumps(value))
    return text if key in MODELS else f"{key.rpartition('.')[2]}={text}"
