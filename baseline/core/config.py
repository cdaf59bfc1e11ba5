"""Settings: TOML files laid over configs/default.toml. An unknown key is an error."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from baseline.core.errors import BaselineError

Probability = Annotated[float, Meta(ge=0, le=1)]
Decimals = Annotated[int, Meta(ge=1, le=12)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a config file."""


class DetectorConfig(Section, frozen=True):
    name: str
    thresholds: tuple[Probability, Probability, Probability]
    factor: Annotated[float, Meta(ge=0.1, le=0.95)]
    min_face: Annotated[float, Meta(gt=0, le=100_000)]
    max_faces: Annotated[int, Meta(ge=0)]


class ExtractorConfig(Section, frozen=True):
    name: str
    mirror: bool
    antialias: bool
    weights: str | None = None
    preset: str | None = None


class SeVgg2Config(Section, frozen=True):
    crop: Literal["upright", "2018"]
    channels: Literal["BGR", "RGB"]


class ScoringConfig(Section, frozen=True):
    max_scores: Annotated[int, Meta(ge=1)]
    unknown_templates: bool
    scorer: str
    template: str | None = None
    similarity: str | None = None
    detection_decimals: Decimals | None = None
    recognition_decimals: Decimals | None = None


class ComputeConfig(Section, frozen=True):
    images: Annotated[int, Meta(ge=0, le=1024)]
    faces: Annotated[int, Meta(ge=0, le=65536)]


class ClusterConfig(Section, frozen=True):
    kind: Literal["slurm", "sge", "pbs", "lsf", "oar", "moab"]
    jobs: Annotated[int, Meta(ge=1, le=10_000)]
    cores: Annotated[int, Meta(ge=1, le=1024)]
    memory: str
    device: Literal["cpu", "cuda"] | None = None
    wait_minutes: Annotated[float, Meta(gt=0, le=100_000)] = 720
    options: dict[str, Any] = {}  # for dask-jobqueue


class Config(Section, frozen=True):
    exact: bool
    detector: DetectorConfig
    extractor: ExtractorConfig
    se_vgg2: SeVgg2Config
    scoring: ScoringConfig
    compute: ComputeConfig
    edition: Literal[2018, 2024] | None = None
    cluster: ClusterConfig | None = None


def named_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("baseline.configs"))).glob("*.toml"))}


def load_config(name: str | Path = "default", overrides: dict[str, Any] | None = None) -> Config:
    """Reads a named config or a file. `overrides` has the shape of the file; its None values are skipped."""
    try:
        return msgspec.convert(_merge(_read(name), overrides or {}), Config)
    except msgspec.ValidationError as error:
        raise BaselineError(f"config {name}: {error}. docs/configs.md lists the keys and their values") from None


def _read(name: str | Path, is_base: bool = False) -> dict[str, Any]:
    named = named_configs()
    path = named.get(str(name), Path(name))
    if str(name) not in named and (is_base or not path.is_file()):
        raise BaselineError(f"no config called {name}; the named ones are {', '.join(named)}")
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise BaselineError(f"{path} is not a TOML file in UTF-8: {error}") from None
    return values if name == "default" else _merge(_read(str(values.pop("base", "default")), is_base=True), values)


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(merged.get(key, {}), dict):
            merged[key] = _merge(merged.get(key, {}), value)
        elif value is not None:
            merged[key] = value
    return merged
