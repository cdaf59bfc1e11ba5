"""The one description of an experiment. It names the stores, goes to workers, and is kept beside every result."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from baseline.core.config import Config, load_config
from baseline.core.errors import BaselineError

OBJECT = "<object>"  # the config's entry for a model that was given as a Python object
UNIDENTIFIED = "not identified"  # the identity of a model that could change without our noticing
PARTS = ("detector", "extractor", "scorer", "template", "similarity")
UNRECORDED = ("detects_only", "config_file", "device", "hardware", "objects")
# The config key behind each keyword of Pipeline. The commands' options have the same names.
KEYS = {
    "detector": "detector.name",
    "thresholds": "detector.thresholds",
    "min_face": "detector.min_face",
    "max_faces": "detector.max_faces",
    "extractor": "extractor.name",
    "weights": "extractor.weights",
    "preset": "extractor.preset",
    "scorer": "scoring.scorer",
    "template": "scoring.template",
    "similarity": "scoring.similarity",
    "max_scores": "scoring.max_scores",
    "unknown_templates": "scoring.unknown_templates",
    "exact": "exact",
    "batch_size": "compute.images",
}


class Experiment(msgspec.Struct, frozen=True, kw_only=True):
    # What was asked for.
    data: str = ""
    limit: int | None = None
    subjects: int | None = None
    config: Config
    config_name: str = "default"
    own_thresholds: bool = False  # the user gave them, so they beat a tuned model's
    fitted: str | None = None  # a digest of the templates, if they were not enrolled from `data`
    # What each part turned out to be, on the device that does the work; None until it has been loaded.
    decoder: str | None = None
    detector: dict[str, Any] | None = None
    extractor: dict[str, Any] | None = None
    scorer: str | None = None
    template: str | None = None
    similarity: str | None = None
    # For this call only, and so left out of the record.
    detects_only: bool = False
    config_file: str = ""
    device: str = ""
    hardware: str = ""  # in words
    objects: dict[str, Any] = {}  # the models that have no name, by part

    def but(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

    def option(self, keyword: str) -> Any:
        """The value of one of KEYS: the object itself, for a model that was given as one."""
        value: Any = self.config
        for name in KEYS[keyword].split("."):
            value = getattr(value, name)
        return self.objects.get(keyword, value)

    def store_settings(self) -> dict[str, dict[str, Any]]:
        """All that each kind of stored result depends on, in the order of the stages."""
        detections: dict[str, Any] = {"decoder": self.decoder, "detector": self.detector}
        if self.decoder == "nvjpeg":
            detections["verified"] = True  # what 0.1.0 stored may come from damaged files
        if self.detects_only:
            return {"detections": detections}
        return {"detections": detections, "features": detections | {"extractor": self.extractor}}

    def record(self) -> dict[str, Any]:
        plain = self.but(data=self.data and str(Path(self.data).resolve()), objects={})
        record = msgspec.json.decode(msgspec.json.encode(plain))
        return {key: value for key, value in record.items() if key not in UNRECORDED}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Config keys that are newer than the record get their defaults."""
        config = msgspec.to_builtins(load_config("default", record["config"]))
        return msgspec.convert({**record, "config": config}, cls)

    def check_edition(self, edition: int | None) -> None:
        if edition and self.config.edition not in (None, edition):
            raise BaselineError(
                f"the config {self.config_name} is for the {self.config.edition} edition, but the data has the "
                f"{edition} layout; use -c default or -c uccs-{edition}"
            )


def describe(config: str | Path = "default", **options: Any) -> Experiment:
    """A config with some values replaced. An option is one of KEYS, or any config key, such as `detector.factor`."""
    objects, changes = {}, dict[str, Any]()
    for keyword, value in options.items():
        if keyword in PARTS and not isinstance(value, str | Path | None):
            objects[keyword], value = value, OBJECT
        *sections, key = KEYS.get(keyword, keyword).split(".")
        table = changes
        for section in sections:
            table = table.setdefault(section, {})
        table[key] = str(value) if isinstance(value, Path) else np.asarray(value).tolist()
    own_thresholds = changes.get("detector", {}).get("thresholds") is not None
    return Experiment(
        config=load_config(config, changes),
        config_name=Path(config).stem,
        config_file=str(config),
        own_thresholds=own_thresholds,
        objects=objects,
    )


def is_identified(identity: Any) -> bool:
    """Whether what was made by these parts may be taken for what they would make now."""
    if isinstance(identity, dict | list):
        return all(map(is_identified, identity.values() if isinstance(identity, dict) else identity))
    return bool(identity != UNIDENTIFIED)
