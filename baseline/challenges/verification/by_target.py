"""Scores with a row per target, as the challenge asks for them: CSV or NPY. The rows of an .mtx file are queries."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from baseline.challenges.verification.matrices import Matrix, check_size, open_matrix, row_blocks
from baseline.core.errors import BaselineError
from baseline.core.files import writing
from baseline.formats.tables import Table

FORMATS = (".csv", ".npy")
ENDING = "by-target"


def write_by_target(scores: Matrix, path: Path) -> None:
    values = np.empty(scores.shape[::-1], np.float32)
    for rows, block in zip(row_blocks(scores.shape), scores.blocks(), strict=True):
        values[:, rows] = block.T
    with writing(path, "wb") as stream:
        if path.suffix.lower() == ".npy":
            np.save(stream, values)
        else:
            np.savetxt(stream, values, "%.9g", ",")


def open_scores(path: str | Path) -> Matrix:
    """The file's extension tells its orientation, since a square matrix's shape cannot."""
    path = Path(path)
    if path.suffix.lower() not in FORMATS:
        return open_matrix(path)
    values = _read_npy(path) if path.suffix.lower() == ".npy" else _read_csv(path)
    shape = values.shape[1], values.shape[0]
    check_size(shape, path)
    return Matrix(path, _lists(path), shape, lambda: (values.T[rows] for rows in row_blocks(shape)))


def _lists(path: Path) -> tuple[str, str]:
    """These formats cannot name their sigsets, but the matrix that `verify` wrote beside the file does."""
    if path.stem.endswith(f"-{ENDING}"):
        with suppress(BaselineError):
            return open_matrix(path.with_name(f"{path.stem.removesuffix(f'-{ENDING}')}.mtx")).lists
    return "", ""


def _read_npy(path: Path) -> np.ndarray:
    try:
        values = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError) as error:
        raise BaselineError(f"cannot read {path} as a NumPy array: {error}") from None
    if values.ndim != 2 or values.dtype.kind not in "fiu":
        raise BaselineError(f"{path} must hold numbers with a row per target, not {values.dtype} {values.shape}")
    return values


def _read_csv(path: Path) -> np.ndarray:
    table, parts, width = Table(path, ["SCORE"], positional=True), [], 0
    first = table.names.index("SCORE")  # after the row names of R or pandas
    for block in filter(len, table.blocks()):
        width = width or block.lengths[0]
        block.refuse(block.lengths != width, f"each row needs a score for each query; the first has {width - first}")
        parts.append(block.numbers(*range(first, width)).astype(np.float32))
    if not parts:
        raise BaselineError(f"{path} is empty; it needs a row of scores for each target")
    return np.concatenate(parts)
