"""Scores that come from memory: arrays, or a table with the columns of `to_dataframe`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baseline.core.editions import EDITIONS
from baseline.core.errors import BaselineError, some
from baseline.core.faces import UNKNOWN
from baseline.formats import scores as score_files
from baseline.formats.coverage import WHOLE
from baseline.formats.scores import NO_SUBJECT, ScoreFile, Scores, best_first, read_scores
from baseline.formats.tables import repeats

BOX_COLUMNS = ("x", "y", "width", "height")
IN_MEMORY = Path("scores")  # their label, and their name in messages


def make_scores(
    files: ArrayLike,
    boxes: ArrayLike,
    detection_scores: ArrayLike,
    subjects: ArrayLike | None = None,
    similarities: ArrayLike | None = None,
) -> ScoreFile:
    """A row per face: its image's name in the protocol, its box as left, top, width and height, and its score.

    `similarities` is faces x K, with NaN for no entry. `subjects` holds their ids: K of them, or faces x K.
    """
    if (subjects is None) != (similarities is None):
        raise BaselineError("give both the subjects and the similarities, or neither")
    names, image = np.unique(np.asarray(files, str), return_inverse=True)
    count = image.size
    try:
        boxes, scores = np.asarray(boxes, float), np.asarray(detection_scores, float)
        values = np.zeros((count, 0)) if similarities is None else np.asarray(similarities, float)
        ids = np.broadcast_to(np.asarray(() if subjects is None else subjects, float), values.shape)
    except (TypeError, ValueError) as error:
        raise BaselineError(f"the scores must be numbers, with a subject for each similarity: {error}") from None
    if (image.shape, boxes.shape, scores.shape, values.shape[:-1]) != ((count,), (count, 4), (count,), (count,)):
        raise BaselineError(
            f"for {count} file names, the boxes must be {count} x 4, the detection scores {count} and the similarities "
            f"{count} x K; they are {boxes.shape}, {scores.shape} and {values.shape}"
        )
    named = ~np.isnan(values)
    faults = {
        "a box or a detection score is not finite": ~np.isfinite(np.column_stack([boxes, scores])),
        "a box's width or height is negative": boxes[:, 2:] < 0,
        "a similarity is infinite": np.isinf(values),
        "a subject is not a whole number from -1 on": named & ~((ids >= UNKNOWN) & (ids < 1e15) & (ids == ids.round())),
        "a subject is named twice": np.diff(np.sort(np.where(named, ids, np.nan))) == 0,
    }
    for fault, cells in faults.items():
        if cells.any():
            raise BaselineError(f"{fault}, in row {some(np.flatnonzero(cells.any(1)))} of the scores")
    ids = np.where(named, np.nan_to_num(ids).astype(np.int64), NO_SUBJECT)
    ids, values = best_first(ids, np.where(named, values, -np.inf), values.shape[1])
    best = np.nan_to_num(values[:, :1], neginf=0)
    for row, earlier in repeats(np.column_stack([image, boxes, scores, best, ids[:, :1].clip(-2)])):
        raise BaselineError(f"row {row} of the scores repeats row {earlier}")
    return ScoreFile(IN_MEMORY, names.tolist(), Scores(image, boxes, scores, ids, values))


def with_paths(scores: Any) -> list[tuple[Any, Path]]:
    """One or several files or tables, each with the path that it is known by."""
    is_one = isinstance(scores, str | Path | ScoreFile) or hasattr(scores, "columns")
    listed = [scores] if is_one else list(scores)
    paths = [Path(one) if isinstance(one, str | Path) else getattr(one, "path", IN_MEMORY) for one in listed]
    if not is_one:
        paths = [Path(f"{path} {at}") if path is IN_MEMORY else path for at, path in enumerate(paths, 1)]
    return list(zip(listed, paths, strict=True))


def as_score_file(scores: Any, edition: int, keep: int) -> ScoreFile:
    """From a path, a DataFrame or a ScoreFile. Its rows hold at least the `keep` best subjects, if they have them."""
    if isinstance(scores, str | Path):
        return read_scores(scores, edition, keep)
    found = scores if isinstance(scores, ScoreFile) else _from_table(scores)
    rows = found.rows
    if rows.subjects.shape[1] < min(keep, len(found.columns)):
        raise BaselineError(f"{found.path} was read without some of its subjects; use read_scores(..., keep=None)")
    subjects, similarities = best_first(rows.subjects, rows.similarities, rows.subjects.shape[1])
    return replace(found, rows=replace(rows, subjects=subjects, similarities=similarities), edition=edition)


def write_scores(path: str | Path, scores: Any, edition: int = 2018, max_scores: int = 10) -> None:
    """Writes a score file of the challenge. A 2018 row gets its `max_scores` best entries, and a 2024 row all."""
    if edition not in EDITIONS or max_scores < 1:
        raise BaselineError(f"the editions are {some(EDITIONS)}, and max_scores is at least 1")
    everyone = EDITIONS[edition].scores_everyone
    found = as_score_file(scores, edition, 10**9 if everyone else max_scores)
    rows = found.rows[np.lexsort((-found.rows.scores, np.array(found.files, str)[found.rows.image]))]
    gallery = np.unique(rows.subjects[rows.subjects > UNKNOWN])
    if everyone and len(gallery):
        known = rows.subjects > UNKNOWN
        if (known.sum(1) < len(gallery)).any():
            raise BaselineError("a 2024 file needs a similarity for every subject in every row")
        order = np.argsort(rows.subjects)[:, -len(gallery) :]
        rows = replace(rows, similarities=np.take_along_axis(rows.similarities, order, 1))
    else:
        rows = replace(rows, subjects=rows.subjects[:, :max_scores], similarities=rows.similarities[:, :max_scores])
    only_boxes = not rows.subjects.size and (not everyone or rows.landmarks is not None)
    columns = None if only_boxes else gallery.tolist()
    score_files.write_scores(path, [(found.files, rows)], edition, columns, coverage=found.coverage)


def _from_table(table: Any) -> ScoreFile:
    wanted, names = ("file", *BOX_COLUMNS, "detection_score"), list(map(str, getattr(table, "columns", ())))
    places = [name.removeprefix("subject_") for name in names if re.fullmatch(r"subject_\d+", name)]
    subjects, similarities = ([f"{kind}_{place}" for place in places] for kind in ("subject", "score"))
    if missing := [name for name in (*wanted, *similarities) if name not in names]:
        raise BaselineError(f"scores are a file, the result of make_scores, or a DataFrame with {some(missing)}")
    try:
        columns = (list(BOX_COLUMNS), "detection_score", subjects, similarities)
        numbers = [table[part].to_numpy(float, na_value=np.nan) for part in columns]
    except (TypeError, ValueError) as error:
        raise BaselineError(f"the DataFrame's boxes, subjects and scores must be numbers: {error}") from None
    return replace(make_scores(table["file"], *numbers), coverage=table.attrs.get("coverage", WHOLE))
