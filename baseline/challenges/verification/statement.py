"""How a matrix was made: a record for scripts, and the statement that goes with an entry."""

import json
import logging
from pathlib import Path
from typing import Any

import baseline
from baseline.challenges.verification.features import NO_FACE, Features
from baseline.challenges.verification.lists import NOTRE_DAME, Listed
from baseline.challenges.verification.presenting import roc_table
from baseline.challenges.verification.roc import Roc
from baseline.core.errors import some
from baseline.core.experiment import Experiment
from baseline.core.files import checksum
from baseline.stages.engine import Engine

log = logging.getLogger(__name__)


def provenance(
    experiment: Experiment, data: Path, inputs: dict[str, Path], training_images: str | Path | None
) -> dict[str, Any]:
    settings = {
        "data": str(data.resolve()),
        "training_images": str(Path(training_images or data).resolve()) if "training" in inputs else None,
        "files": {key: {"name": path.name, "sha256": checksum(path)} for key, path in inputs.items()},
        **experiment.store_settings()["features"],
    }
    return {
        "format": 1,
        "eye_coordinates_used": "eyes 1" in inputs,
        "experiment": settings,
        "device": experiment.hardware,
        "versions": {"uccs-baseline": baseline.__version__},
    }


def findings(features: Features, lists: list[Listed], trained: list[Listed]) -> dict[str, Any]:
    images = [*(lists[0].images | lists[1].images)]
    forgotten = [str(path) for path in images if path in features.forgotten]
    explained = {*forgotten, *features.failures}
    faceless = [str(path) for path in images if path not in features.vectors and str(path) not in explained]
    if forgotten:
        log.warning("%d images show forgotten faces, and count as faceless: %s", len(forgotten), some(forgotten, 3))
    if faceless:
        log.warning("No face was found in %d images: %s", len(faceless), some(faceless, 3))
    notre_dame = any(NOTRE_DAME.fullmatch(subject) for listed in trained for subject in listed.sigset.subjects)
    if notre_dame:
        log.warning("The training set has Notre Dame subjects, which the challenge forbids")
    return {
        "targets": len(lists[0].sigset),
        "queries": len(lists[1].sigset),
        "images": len(images),
        "images_with_eyes": sum(path in features.supplied for path in images),
        "no_face": faceless,
        "forgotten": len(forgotten),
        "unreadable": features.failures,
        "notre_dame_training": notre_dame,
    }


def unreadable_images(matrix: Path) -> int | None:
    """How many images the run that wrote a matrix could not read. None if there is no such matrix."""
    try:
        record = json.loads(matrix.with_name(f"{matrix.stem}-provenance.json").read_bytes())
        return len(record["unreadable"]) if matrix.exists() else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def statement(record: dict[str, Any], engine: Engine, written: dict[str, Path], roc: Roc | None) -> str:
    names = {key: file["name"] for key, file in record["experiment"]["files"].items()}
    faces = f"no. Faces were found automatically, by {engine.detector.name}."
    if record["eye_coordinates_used"]:
        files = ", ".join(name for key, name in names.items() if key.startswith("eyes"))
        faces = f"yes, from {files}, for {record['images_with_eyes']} of {record['images']} images."
        if record["images_with_eyes"] < record["images"]:
            faces += f" The others went to {engine.detector.name}."
    training = names.get("training", "none")
    if record["notre_dame_training"]:
        training += ". It has Notre Dame subjects, which the challenge forbids."
    lines = [
        f"Eye coordinates used: {faces}",
        f"Matrix: {written['scores by target'].name}, a row per target and a column per query. Higher is more alike.",
        f"The same in BEE's format, with a row per query: {written['scores'].name}",
        f"Targets: {record['targets']}, from {names['target']}",
        f"Queries: {record['queries']}, from {names['query']}",
        f"Mask: {names.get('mask', 'unofficial, built from the subject names')}",
        f"Extractor: {engine.extractor.name}, in uccs-baseline {baseline.__version__}",
        f"Training set for fitting: {training}",
        f"Images without a face: {len(record['no_face'])}. Unreadable images: {len(record['unreadable'])}. "
        f"A signature with no face scores {NO_FACE:g}.",
    ]
    if record["forgotten"]:
        lines.append(f"Images that count as faceless, since they show forgotten faces: {record['forgotten']}.")
    if roc:
        lines += ["", roc_table([roc])]
    return "\n".join(lines) + "\n"
