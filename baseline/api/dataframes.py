"""Whatever the package gives, as a pandas DataFrame."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from baseline.api.pipeline import Prediction
from baseline.core.errors import BaselineError, require
from baseline.core.faces import Faces, label_boxes
from baseline.evaluation.differences import Rated
from baseline.evaluation.export import COLUMNS, records
from baseline.formats.memory import BOX_COLUMNS
from baseline.formats.names import read_names
from baseline.formats.protocol import ImageSet
from baseline.formats.scores import NO_SUBJECT, ScoreFile, Scores, best_first
from baseline.stages.extract import Features
from baseline.stages.results import Outcome

LANDMARKS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")  # as the picture shows them
Columns = dict[str, Any]


def to_dataframe(result: Any, files: str | Path | Sequence[str | Path] | None = None) -> Any:
    """A row per face, or per operating point. `files` names the pictures of a list with one result for each."""
    pandas = require("pandas", "notebook")
    if isinstance(result, Outcome):
        if "names" in result.files:
            return pandas.DataFrame(_names(result.files["names"]))
        if not result.curves:
            raise BaselineError("this outcome has no curves; for its faces, use read_scores on one of its `files`")
        result = result.curves
    if isinstance(result, Mapping) and _is_list_of([*result.values()], Rated):
        result = list(result.values())
    if isinstance(result, ScoreFile):
        frame = pandas.DataFrame(_rows(result.files, result.rows))
        frame.attrs["coverage"] = result.coverage  # so that part of a set is not rated as the whole
    elif isinstance(result, ImageSet):
        frame = pandas.DataFrame(_labels(result))
    elif isinstance(result, Features):
        frame = pandas.DataFrame(_faces(result.files, result) | _subjects(result))
    elif isinstance(result, Rated) or _is_list_of(result, Rated):
        frame = pandas.DataFrame(_points([result] if isinstance(result, Rated) else result), columns=["kind", *COLUMNS])
    elif _is_list_of(result, Mapping):
        frame = pandas.DataFrame(result)
    else:
        frame = pandas.DataFrame(_per_picture(result, [files] if isinstance(files, str | Path) else files))
    return frame.astype({name: "Int64" for name in frame.columns if name.startswith("subject_")})


def _names(path: Path) -> Columns:
    faces = read_names(path)
    columns = {"file": [face.file for face in faces], **_boxes([face.box for face in faces])}
    columns["detection_score"] = [face.detection_score for face in faces]
    return columns | {"name": [face.name or None for face in faces], "score": [face.score for face in faces]}


def _is_list_of(result: Any, kind: Any) -> bool:
    return isinstance(result, list | tuple) and bool(result) and all(isinstance(item, kind) for item in result)


def _points(curves: Sequence[Rated]) -> list[dict[str, Any]]:
    """Differences are from the first curve of the same kind."""
    kinds = dict.fromkeys(curve.kind for curve in curves)
    return [row | {"kind": kind} for kind in kinds for row in records([one for one in curves if one.kind == kind])]


def _per_picture(result: Any, files: Sequence[str | Path] | None) -> Columns:
    is_one = isinstance(result, Faces) or _is_list_of(result, Prediction) or (isinstance(result, list) and not result)
    pictures = [result] if is_one else result
    if not _is_list_of(pictures, Faces | list):
        raise BaselineError(
            f"a {type(result).__name__} does not turn into a DataFrame; faces, predictions, features, labelled sets, "
            "curves and what read_scores gives do"
        )
    if files is not None and len(files) != len(pictures):
        raise BaselineError(f"{len(files)} file names were given for {len(pictures)} pictures")
    names = np.arange(len(pictures)) if files is None else np.array(list(map(str, files)))
    each = names.repeat([len(picture) for picture in pictures])
    if isinstance(pictures[0], Faces):
        return _faces(each, Faces.join(pictures))
    return {"file": each, **_predictions([face for picture in pictures for face in picture])}


def _boxes(boxes: Any) -> Columns:
    return dict(zip(BOX_COLUMNS, np.reshape(boxes, (-1, 4)).T, strict=True))


def _faces(files: np.ndarray, faces: Faces | Features) -> Columns:
    columns = {"file": files, **_boxes(faces.boxes), "detection_score": faces.scores}
    for name, (x, y) in zip(LANDMARKS, faces.landmarks.transpose(1, 2, 0), strict=True):
        columns |= {f"{name}_x": x, f"{name}_y": y}
    return columns if faces.features is None else columns | {"features": list(faces.features)}


def _subjects(features: Features) -> Columns:
    return {} if features.subjects is None else {"subject": features.subjects}


def _labels(images: ImageSet) -> Columns:
    labels = images.labelled()
    columns = {"file": np.array(images.files)[labels.image], **_boxes(label_boxes(labels))}
    return columns | {"subject": labels.subjects, "face_id": labels.face_ids, "excluded": labels.excluded}


def _rows(files: list[str], rows: Scores) -> Columns:
    columns = {"file": np.array(files, str)[rows.image], **_boxes(rows.boxes), "detection_score": rows.scores}
    return columns | _pairs(*best_first(rows.subjects, rows.similarities, rows.subjects.shape[1]))


def _predictions(faces: list[Prediction]) -> Columns:
    shape = len(faces), max((len(face.scores) for face in faces), default=0)
    subjects, similarities = np.full(shape, NO_SUBJECT), np.zeros(shape)
    for at, face in enumerate(faces):
        subjects[at, : len(face.scores)] = list(face.scores)
        similarities[at, : len(face.scores)] = list(face.scores.values())
    plain = [field.name for field in fields(Prediction) if field.name not in ("box", "scores")]
    columns = _boxes([face.box for face in faces]) | {name: [getattr(face, name) for face in faces] for name in plain}
    return columns | _pairs(subjects, similarities)


def _pairs(subjects: np.ndarray, similarities: np.ndarray) -> Columns:
    columns = {}
    for place, (ids, values) in enumerate(zip(subjects.T, similarities.T, strict=True), 1):
        columns[f"subject_{place}"] = np.where(ids == NO_SUBJECT, np.nan, ids)
        columns[f"score_{place}"] = np.where(ids == NO_SUBJECT, np.nan, values)
    return columns
