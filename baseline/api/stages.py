"""The stages as users call them: on a data folder, with a pipeline."""

from pathlib import Path

from baseline.api.pipeline import Data, Pipeline
from baseline.core.errors import BaselineError, some
from baseline.formats.folders import person_id
from baseline.formats.protocol import Protocol
from baseline.scoring.templates import Templates
from baseline.stages import detect as detection
from baseline.stages import enroll as enrolment
from baseline.stages import extract as extraction
from baseline.stages import run as whole
from baseline.stages import score as scoring
from baseline.stages.extract import Features
from baseline.stages.results import Outcome

File = str | Path | None


def detect(
    data: Data,
    system: Pipeline | None = None,
    *,
    which: str = "validation",
    output: File = None,
    limit: int | None = None,
    display: bool = False,
    results: str | Path = "results",
    name: str | None = None,
) -> Outcome:
    """Writes the detection score file of one set, or of a plain folder. `display` adds pictures of the boxes."""
    call = (system or Pipeline()).on(data, {"detections": output}, results, name, limit=limit, detects_only=True)
    images = call.work.probes(call.experiment, which)
    found = detection.detect(images, *call)
    if display:
        detection.draw_detections(images, found, call.results)
    return call.results.outcome


def extract(
    data: Data,
    system: Pipeline | None = None,
    *,
    which: str = "validation",
    output: File = None,
    limit: int | None = None,
    subjects: int | None = None,
) -> Outcome:
    """Stores the features of one set in the work folder. `output` exports them as one HDF5 file."""
    call = (system or Pipeline()).on(data, {"exported features": output}, limit=limit, subjects=subjects)
    store = extraction.extract(call.work.probes(call.experiment, which), *call).store
    call.results.outcome.files["features"] = call.work.folder / store.folder.relative_to(store.work)
    return call.results.outcome


def enroll(data: Data, system: Pipeline | None = None, *, output: File = None, subjects: int | None = None) -> Outcome:
    """Builds the templates from the training set, in the work folder. `output` exports a copy."""
    call = (system or Pipeline()).on(data, {"exported templates": output}, subjects=subjects)
    enrolment.enroll(call.work.gallery(call.experiment), *call)
    return call.results.outcome


def score(
    data: Data,
    system: Pipeline | None = None,
    *,
    which: str = "validation",
    output: File = None,
    limit: int | None = None,
    subjects: int | None = None,
    results: str | Path = "results",
    name: str | None = None,
    features_file: File = None,
    models_file: File = None,
    probes_file: File = None,
) -> Outcome:
    """Writes the recognition score file. The three `_file`s export the training features, templates and probes."""
    system, fitted = _with_templates(data, system, subjects)
    if fitted and (features_file or models_file):
        raise BaselineError("a fitted pipeline enrols nobody; save its templates with `pipeline.templates.save(FILE)`")
    named = {"scores": output, "exported features": probes_file}
    named |= {"exported training features": features_file, "exported templates": models_file}
    call = system.on(data, named, results, name, limit=limit, subjects=subjects, fitted=fitted and fitted.digest())
    scoring.score(call.work.probes(call.experiment, which), fitted or call.work.gallery(call.experiment), *call)
    return call.results.outcome


def run(
    data: Data,
    system: Pipeline | None = None,
    *,
    which: str = "validation",
    output: File = None,
    limit: int | None = None,
    subjects: int | None = None,
    results: str | Path = "results",
    name: str | None = None,
) -> Outcome:
    """Writes both score files and, if the set has labels, curves and report. `output` names the recognition file."""
    system, fitted = _with_templates(data, system, subjects)
    named = {"scores": output, "detections": None}
    call = system.on(data, named, results, name, limit=limit, subjects=subjects, fitted=fitted and fitted.digest())
    whole.run(call.work.probes(call.experiment, which), fitted or call.work.gallery(call.experiment), *call)
    return call.results.outcome


def load_features(source: Data, system: Pipeline | None = None, *, which: str = "validation") -> Features:
    """The features in an exported file, or those of one set of a data folder, which are extracted if need be."""
    if isinstance(source, str | Path) and Path(source).is_file():
        return extraction.read_export(source)
    call = (system or Pipeline()).on(source)
    images = call.work.probes(call.experiment, which)
    found = extraction.extract(images, *call)
    if found.failures:
        raise BaselineError(f"these images could not be processed: {some(found.failures)}")
    return extraction.gather(images, found)


def _with_templates(data: Data, system: Pipeline | None, subjects: int | None) -> tuple[Pipeline, Templates | None]:
    """A fitted pipeline keeps its templates, unless `subjects` asks for another gallery."""
    system, protocol = system or Pipeline(), Protocol(data)
    if not system.templates or subjects:
        return system, None
    templates = system.usable_templates(protocol.directory)
    if protocol.edition:
        _check_ids(templates.names, protocol)
    return system, templates


def _check_ids(names: dict[int, str], protocol: Protocol) -> None:
    """Scores are rated by id, so an id must stand for one person in the templates and in the labels."""
    their_names = protocol.names
    their_ids = {name: subject for subject, name in their_names.items()}
    for subject, name in names.items():
        clashes = their_names.get(subject, name) != name or their_ids.get(name, subject) != subject
        if clashes or subject == person_id(name):  # the ids of a folder of people are in no protocol
            raise BaselineError(
                f"the pipeline was fitted on a gallery that numbers its people, such as {name}, otherwise than "
                f"{protocol.directory} does. Use a pipeline that is not fitted, or `identify` to name the faces"
            )
