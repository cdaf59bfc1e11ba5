"""BEE matrices (.mtx): scores or masks, with a row per query and a column per target."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.files import writing

BLOCK_CELLS = 1 << 20  # stays in the processor's cache
MAX_CELLS = 4_000_000_000  # thirty times FRGC
MAX_HEADER = 1 << 14
LITTLE, BIG = b"\x78\x56\x34\x12", b"\x12\x34\x56\x78"
HEADER = re.compile(rb"([SDM])2\n(.*)\n(.*)\nM([FB]) (\d{1,12}) (\d{1,12}) ((?s:.{4}))\n")


@dataclass(frozen=True)
class Matrix:
    """Values that are read in blocks, since FRGC's have 514 MB."""

    path: Path
    lists: tuple[str, str]  # free text, meant for the names of the target and query sigsets
    shape: tuple[int, int]
    blocks: Callable[[], Iterator[np.ndarray]]  # whole rows, as cut by `row_blocks`

    def read(self) -> np.ndarray:
        return np.concatenate(list(self.blocks()))


def row_blocks(shape: tuple[int, int], scale: int = 1) -> list[slice]:
    step = max(scale * BLOCK_CELLS // shape[1], 1)
    return [slice(start, min(start + step, shape[0])) for start in range(0, shape[0], step)]


def check_size(shape: tuple[int, int], name: object) -> None:
    if not 0 < shape[0] * shape[1] <= MAX_CELLS:
        raise BaselineError(f"{name}: {shape[0]:,} x {shape[1]:,} pairs; there must be from 1 to {MAX_CELLS:,}")


def open_matrix(path: str | Path, mask: bool = False) -> Matrix:
    """A mask is known by its bytes, since OpenBR starts masks like scores. Distances are negated."""
    path = Path(path)
    try:
        with open(path, "rb") as stream:
            header = HEADER.match(stream.read(MAX_HEADER))
    except OSError as error:
        raise BaselineError(f"cannot read {path}: {error.strerror}") from None
    if header is None:
        raise BaselineError(
            f"{path} is not a BEE matrix, or its line ends were changed. It must start with four lines: S2, D2 or M2; "
            "the two sigsets' names; and MF or MB with the size"
        )
    kind, target, query, cell, rows, columns, magic = header.groups()
    if magic not in (LITTLE, BIG):
        raise BaselineError(f"{path}, line 4: the magic number is 0x{magic.hex()}, not 0x12345678 in either byte order")
    if (cell == b"B") != mask:
        raise BaselineError(f"{path} holds {'scores (MF), not a mask' if mask else 'a mask (MB), not scores'}")
    shape, dtype = (int(rows), int(columns)), np.dtype("u1" if mask else "<f4" if magic == LITTLE else ">f4")
    check_size(shape, path)
    found, needed = path.stat().st_size - header.end(), shape[0] * shape[1] * dtype.itemsize
    if found != needed:
        raise BaselineError(f"{path} has {found:,} bytes of values, but {shape[0]} x {shape[1]} need {needed:,}")
    lists = target.decode(errors="replace"), query.decode(errors="replace")
    offset, distances = header.end(), kind == b"D" and not mask

    def blocks() -> Iterator[np.ndarray]:
        with open(path, "rb") as stream:
            stream.seek(offset)
            for rows in row_blocks(shape):
                block = np.fromfile(stream, dtype, (rows.stop - rows.start) * shape[1])
                yield (0 - block if distances else block).reshape(-1, shape[1])

    return Matrix(path, lists, shape, blocks)


def write_matrix(
    path: str | Path, lists: tuple[str, str], shape: tuple[int, int], blocks: Iterable[np.ndarray], mask: bool = False
) -> None:
    """`lists` names the target and the query sigset; `blocks` gives the rows in order."""
    target, query = (" ".join(name.splitlines()) for name in lists)
    header = f"{'M' if mask else 'S'}2\n{target}\n{query}\nM{'B' if mask else 'F'} {shape[0]} {shape[1]} "
    with writing(path, "wb") as stream:
        stream.write(header.encode(errors="replace") + LITTLE + b"\n")
        for block in blocks:
            stream.write(np.ascontiguousarray(block, "u1" if mask else "<f4").data)
