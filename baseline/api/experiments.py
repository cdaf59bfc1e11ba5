"""The experiments in a folder of results. Their rates come from the score files as they are now."""

import json
import logging
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from baseline.core.config import load_config, named_configs
from baseline.core.errors import BaselineError
from baseline.core.experiment import Experiment
from baseline.core.settings import MODELS, flat, in_words, settings_of
from baseline.evaluation.evaluate import check_measure, evaluate
from baseline.evaluation.tables import format_table
from baseline.formats.folders import RECORD
from baseline.formats.protocol import Protocol

log = logging.getLogger(__name__)
RATES = {"detection": ("detection", "detections.txt"), "identification": ("recognition", "scores.txt")}


def experiments(
    results: str | Path = "results",
    *,
    which: str = "validation",
    point: str | float = "0.1/image",
    work: str | Path | None = "work",
) -> list[dict[str, Any]]:
    """One entry per result folder, oldest first. A rate is None where there is no score file, or no label."""
    check_measure("detection", None, [point])
    records = sorted(Path(results).rglob(RECORD), key=lambda path: path.stat().st_mtime)
    found = []
    for path in records:
        try:
            experiment = Experiment.from_record(json.loads(path.read_bytes())["experiment"])
        except (ValueError, KeyError, TypeError, BaselineError):
            log.warning("%s is not the record of an experiment, and is left out", path)
            continue
        entry = {"experiment": path.parent.relative_to(results).as_posix(), **_settings(experiment)}
        entry["last run"] = datetime.fromtimestamp(path.stat().st_mtime).isoformat(" ", "minutes")
        found.append(entry | {name: _rate(path.parent, experiment, name, which, point, work) for name in RATES})
    if not found:
        raise BaselineError(f"{results} holds no experiment; `baseline run` makes one, and --results names the folder")
    return found


def experiments_table(entries: list[dict[str, Any]], which: str, point: str | float) -> str:
    def text(value: Any) -> str:
        return f"{value:.4f}" if isinstance(value, float) else value or "-"

    table = format_table([list(entries[0]), *([text(value) for value in entry.values()] for entry in entries)])
    return f"{table}\n\nThe rates are on the {which} set, with false events up to {point}."


def _settings(experiment: Experiment) -> dict[str, str | None]:
    """Its models, and what else differs from its config, or from `default` if that was a file."""
    settings, name = settings_of(experiment.record()), experiment.config_name
    usual = flat(msgspec.to_builtins(load_config(name if name in named_configs() else "default")))
    usual = msgspec.json.decode(msgspec.json.encode(usual))  # in which lists are not tuples
    detector, extractor, scorer = (in_words(key, settings.pop(key)) for key in MODELS)
    data = Path(settings.pop("data")).name
    others = [in_words(key, value) for key, value in settings.items() if value != usual.get(key)]
    models = (
        {"extractor": extractor, "scorer": scorer} if experiment.extractor else dict.fromkeys(["extractor", "scorer"])
    )
    return {"data": data, "config": name, "detector": detector, **models, "other settings": ", ".join(others)}


def _rate(
    folder: Path, experiment: Experiment, name: str, which: str, point: str | float, work: str | Path | None
) -> float | None:
    """A trial is rated on its part of the set, and an unreadable image's faces are missed, as in `run`."""
    kind, ending = RATES[name]
    files = [file for file in (folder / f"{which}-{ending}", folder / f"{which}-scores.txt") if file.is_file()]
    if not files:
        return None
    try:
        images = Protocol(experiment.data).load(which).of_subjects(experiment.subjects).first(experiment.limit)
        if images.labels is None or (kind == "detection" and images.main_faces_only):
            return None
        [curve] = evaluate(kind, images, files[0], points=[point], as_whole=True, work=work)
    except BaselineError as error:
        log.warning("%s has no %s rate: %s", folder, name, error)
        return None
    return float(curve.operating_points()[0].rate)
