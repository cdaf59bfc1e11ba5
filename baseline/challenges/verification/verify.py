"""A submission: the similarity matrix of two sigsets, its ROC data, and a statement of how it was made."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from baseline.api.pipeline import Pipeline
from baseline.challenges.verification.by_target import ENDING, FORMATS, write_by_target
from baseline.challenges.verification.experiments import Experiment, load_experiment
from baseline.challenges.verification.eyes import supplied_faces
from baseline.challenges.verification.features import NO_FACE, Features
from baseline.challenges.verification.lists import Listed, check_separate, find_images
from baseline.challenges.verification.masks import choose_mask
from baseline.challenges.verification.matrices import open_matrix, row_blocks, write_matrix
from baseline.challenges.verification.names import bare_name
from baseline.challenges.verification.presenting import plot_rocs, write_roc
from baseline.challenges.verification.roc import Roc, measure
from baseline.challenges.verification.sigsets import read_sigset
from baseline.challenges.verification.statement import findings, provenance, statement, unreadable_images
from baseline.core.errors import BaselineError, some
from baseline.core.faces import Faces
from baseline.core.files import partial_name, write_json, writing
from baseline.core.guard import check_outputs, is_among
from baseline.stages.engine import identified
from baseline.stages.results import Outcome
from baseline.store.folders import result_name
from baseline.store.ledger import note_output, note_written
from baseline.store.work import Work

log = logging.getLogger(__name__)
BESIDE = {
    "scores by target": f"{ENDING}.csv",
    "statement": "statement.txt",
    "provenance": "provenance.json",
    "ROC data": "roc.csv",
    "plot": "roc.pdf",
    "unofficial mask": "unofficial-mask.mtx",
}
File = str | Path | None


def verify(
    data: str | Path,
    system: Pipeline | None = None,
    *,
    experiment: File = None,
    target: File = None,
    query: File = None,
    mask: File = None,
    eyes: Sequence[str | Path] = (),
    use_eyes: bool = False,
    training: File = None,
    training_images: File = None,
    output: File = None,
    transposed: File = None,
    results: str | Path = "results",
) -> tuple[Outcome, Roc | None]:
    """The keywords replace the experiment's files. There is no ROC if the subject names give no pairs of both kinds."""
    data, system = Path(data), system or Pipeline()
    config = load_experiment(experiment) if experiment else Experiment()
    named = {"target": target, "query": query, "mask": mask, "training": training}
    inputs = _inputs(data, config, named, [*eyes], use_eyes)
    eye_files = [path for key, path in inputs.items() if key.startswith("eyes")]
    if transposed and Path(transposed).suffix.lower() not in FORMATS:
        raise BaselineError(f"{transposed}: the transposed matrix's name must end in {' or '.join(FORMATS)}")
    _check_system(system, inputs)

    targets, queries = lists = find_images(data, [read_sigset(inputs[key]) for key in ("target", "query")])
    pairs = choose_mask(inputs.get("mask"), targets.sigset, queries.sigset)
    trained = []
    if "training" in inputs:
        trained = find_images(Path(training_images or data), [read_sigset(inputs["training"])])
        check_separate(trained[0], lists)
    supplied = _supplied(eye_files, lists, trained) if eye_files else {}
    described = identified(system.experiment, system.executor)
    features = Features(described, Work.open(system.work, data, system.force), system.executor, supplied)

    name = bare_name(experiment or inputs["query"])
    record = provenance(described, data, inputs, training_images)
    matrix = Path(output) if output else Path(results) / _folder(name, system, record) / f"{name}.mtx"
    files = _outputs(matrix, transposed, "mask" in inputs)
    pictures = [path for listed in (*lists, *trained) for path in listed.images]
    sources = [*inputs.values(), experiment, system.reads, partial(is_among, files=pictures)]
    check_outputs(files.values(), sources)

    if trained:
        features.fit(trained[0])
    columns, rows = features.of(targets, "targets"), features.of(queries, "queries")
    if (earlier := unreadable_images(matrix)) is not None and earlier < len(features.failures):
        log.warning("%s was made from more images, so it stays", matrix)
        matrix = partial_name(matrix)
        files = _outputs(matrix, transposed and partial_name(Path(transposed)), "mask" in inputs)
        check_outputs(files.values(), sources)
    for kind, path in _outputs(matrix, None, "mask" in inputs).items():
        if kind in BESIDE:  # an earlier run's entry must never lie beside new scores
            path.unlink(missing_ok=True)
    for kind, path in files.items():
        note_output(system.work, path, f"verification {kind}", data=str(data.resolve()))
    write_matrix(matrix, (inputs["target"].name, inputs["query"].name), pairs.shape, _similarities(rows, columns))
    write_by_target(open_matrix(matrix), files["scores by target"])
    if "unofficial mask" in files:
        pairs.save(files["unofficial mask"])
    roc = measure(open_matrix(matrix), pairs, name) if "mask" in inputs or all(pairs.count()) else None
    if roc:
        write_roc(roc, files["ROC data"])
        plot_rocs([roc], files["plot"])
    else:
        log.warning("There is no ROC: the subject names do not give both matching and non-matching pairs")
        del files["ROC data"], files["plot"]
    record |= findings(features, lists, trained) | {"results": [roc.as_json()] if roc else []}
    write_json(files["provenance"], record, indent=2)
    with writing(files["statement"]) as stream:
        stream.write(statement(record, system.engine, files, roc))
    for path in files.values():
        note_written(system.work, path)
    return Outcome(files, features.failures), roc


def _outputs(matrix: Path, transposed: File, has_mask: bool) -> dict[str, Path]:
    files = {"scores": matrix} | {kind: matrix.with_name(f"{matrix.stem}-{end}") for kind, end in BESIDE.items()}
    if transposed:
        files["scores by target"] = Path(transposed)
    if has_mask:
        del files["unofficial mask"]
    return files


def _inputs(
    data: Path, config: Experiment, named: dict[str, File], own_eyes: list[str | Path], use_eyes: bool
) -> dict[str, Path]:
    """The files to read, by their role. The user's own beat the experiment's."""
    inputs = {key: data / name for key in named if (name := getattr(config, key))}
    inputs |= {key: Path(path) for key, path in named.items() if path}
    eyes = own_eyes
    if use_eyes and not eyes:
        eyes = [data / name for name in ([config.eyes] if isinstance(config.eyes, str) else config.eyes)]
        if not eyes:
            raise BaselineError("--use-eyes needs an experiment that names its eye coordinates; or give --eyes FILE")
    if "target" not in inputs or "query" not in inputs:
        raise BaselineError("give --experiment, or --target and --query")
    inputs |= {f"eyes {number}": Path(path) for number, path in enumerate(eyes, 1)}
    for key, path in inputs.items():
        if not path.is_file():
            option = key.split()[0]
            raise _missing(path, option, data, is_own=bool(own_eyes if option == "eyes" else named[option]))
    return inputs


def _missing(path: Path, option: str, data: Path, is_own: bool) -> BaselineError:
    looked = f"there is no file {path.absolute()}"
    if not is_own:
        return BaselineError(f"{looked}, where the experiment has it; check -d, or name the file with --{option}")
    if (data / path).is_file():
        return BaselineError(f"{looked}: --{option} starts from the current folder. Give --{option} {data / path}")
    return BaselineError(f"{looked}; check --{option}, which starts from the current folder and not from -d")


def _check_system(system: Pipeline, inputs: dict[str, Path]) -> None:
    """Also drops a training set that the extractor has no use for."""
    if any(map(system.experiment.option, ("template", "similarity"))):
        raise BaselineError("verification compares by cosine; take `template` and `similarity` out of the config")
    if system.detector.declared.listed:
        raise BaselineError(f"{system.detector.name} lists the faces of a UCCS set; give coordinates with --eyes")
    if system.extractor.declared.fit and "training" not in inputs:
        raise BaselineError(f"{system.extractor.name} needs fitting; give --training, a sigset of other people")
    if not system.extractor.declared.fit and "training" in inputs:
        del inputs["training"]
        log.info("%s needs no fitting, so the training set is not used", system.extractor.name)


def _supplied(files: list[Path], lists: list[Listed], trained: list[Listed]) -> dict[Path, Faces]:
    faces = supplied_faces(files, {path: id for listed in (*trained, *lists) for path, id in listed.images.items()})
    for listed in lists:
        lacking = [path for path in listed.images if path not in faces]
        message = f"{len(lacking)} of the {len(listed.images)} images of {listed.sigset.path} have no usable eyes"
        if 2 * len(lacking) > len(listed.images):
            raise BaselineError(
                f"{message} in {some(files)}: {some(lacking, 3)}. Each needs a row under its own name, with two "
                "different points inside the picture"
            )
        if lacking:
            log.warning("%s, so the detector looks for their faces: %s", message, some(lacking, 3))
    return faces


def _similarities(queries: np.ndarray, targets: np.ndarray) -> Iterator[np.ndarray]:
    for rows in row_blocks((len(queries), len(targets)), 16):
        block = queries[rows] @ targets.T
        block[np.isnan(queries[rows, 0])] = block[:, np.isnan(targets[:, 0])] = NO_FACE
        yield block


def _folder(name: str, system: Pipeline, record: dict[str, Any]) -> str:
    finder = "eyes" if record["eye_coordinates_used"] else system.detector.name
    words = name, system.experiment.config_name, finder, system.extractor.name
    return result_name(*words, details=record["experiment"], joiner="_")
