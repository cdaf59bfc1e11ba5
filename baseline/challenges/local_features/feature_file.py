"""The benchmark's feature file: a comment, the counts k, n and m, then m rows of k parameters and n values."""

import codecs
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from baseline.core.errors import BaselineError

MAX_PARAMETERS, MAX_DIMENSIONS, MAX_FEATURES = 10, 500, 5000
COUNTS = (
    ("k, the parameters per feature,", 0, MAX_PARAMETERS),
    ("n, the descriptor's dimensions,", 1, MAX_DIMENSIONS),
    ("m, the number of features,", 0, MAX_FEATURES),
)
FIRST_ROW = 5
BYTE_TEXTS = np.array([b" %d" % value for value in range(256)], "S4")


class Breaches(BaselineError):
    """Everything that is wrong with a file or a submission."""

    def __init__(self, messages: Sequence[str]) -> None:
        super().__init__("\n  ".join(["the benchmark's format is broken:", *messages]))
        self.messages = messages


def format_features(comment: str, parameters: np.ndarray, descriptors: np.ndarray) -> bytes:
    (count, k), n = parameters.shape, descriptors.shape[1]
    starts = _rows(parameters, b" %.6g")
    if ((descriptors >= 0) & (descriptors <= 255) & (descriptors == descriptors.round())).all():  # as SIFT's are
        ends = [row.tobytes().translate(None, b"\0") for row in BYTE_TEXTS[descriptors.astype(np.uint8, order="C")]]
    else:
        ends = _rows(descriptors, b" %.8g")
    rows = ((start + end)[1:] for start, end in zip(starts, ends, strict=True))
    return b"\n".join([f"#comments: {comment}\n{k}\n{n}\n{count}".encode(), *rows, b""])


def parse_features(path: Path, text: bytes, pick: Callable[[int], np.ndarray] | None = None) -> np.ndarray:
    """The descriptors, m x n. With `pick`, only the rows that it chooses among m are parsed, checked and returned."""
    lines = text.removeprefix(codecs.BOM_UTF8).rstrip().splitlines()
    k, n, m, faults = _header(path, lines)
    rows = lines[FIRST_ROW - 1 :]
    if len(rows) != m:
        faults.append(f"{path}, line 4: m is {m}, but {len(rows)} rows follow")
    numbers = pick(m).tolist() if pick and not faults else range(min(len(rows), 2 * MAX_FEATURES))
    values = _values([rows[number] for number in numbers], k + n)
    if values is None:
        raise Breaches(faults + _row_faults(path, {number + FIRST_ROW: rows[number] for number in numbers}, k + n))
    if faults:
        raise Breaches(faults)
    return values[:, k:]


def _rows(values: np.ndarray, number: bytes) -> list[bytes]:
    layout = number * values.shape[1]
    return [layout % tuple(row) for row in values.tolist()]


def _header(path: Path, lines: list[bytes]) -> tuple[int, int, int, list[str]]:
    """k, n and m, and the limits that they break. Without all three, the rows cannot be judged."""
    if not lines or not lines[0].lstrip().startswith(b"#"):
        oxford = len(lines) > 2 and _values(lines[:2], 1) is not None and len(lines[2].split()) >= 5
        hint = ". This looks like Oxford's region format: put a comment line and a line with 5 (for k) above it"
        has = _shown(lines[0] if lines else b"")
        raise Breaches([f"{path}, line 1: needs a comment that starts with #, but has {has}{hint * oxford}"])
    counts, faults = [], []
    for number, line, (name, least, most) in zip((2, 3, 4), [*lines[1:4], b"", b"", b""], COUNTS, strict=False):
        value = _values([line], 1)
        if value is None or value.item() % 1 or value.item() < least:
            faults.append(f"{path}, line {number}: {name} needs a whole number from {least}, but has {_shown(line)}")
            continue
        counts.append(int(value.item()))
        if counts[-1] > most:
            faults.append(f"{path}, line {number}: {name} is {counts[-1]}; the limit is {most}")
    if len(counts) < 3:
        raise Breaches(faults)
    return counts[0], counts[1], counts[2], faults


def _values(rows: Sequence[bytes], width: int) -> np.ndarray | None:
    """None unless each row has `width` numbers that are finite in float32."""
    if not rows:
        return np.zeros((0, min(width, MAX_PARAMETERS + MAX_DIMENSIONS)), np.float32)
    if not rows[0].strip():
        return None
    try:
        values = np.loadtxt(rows, np.float32, comments=None, ndmin=2, encoding="latin-1")
    except ValueError:
        return None
    return values if values.shape == (len(rows), width) and np.isfinite(values).all() else None


def _row_faults(path: Path, rows: dict[int, bytes], width: int) -> list[str]:
    """One message for each kind of fault, with all its lines: a faulty writer spoils millions of rows."""
    lengths, spoilt = {}, {}
    for line, row in rows.items():
        if _values([row], width) is None:
            cells = row.split()
            if len(cells) != width:
                lengths[line] = len(cells)
            if len(cells) == width or (cells and _values([row], len(cells)) is None):
                spoilt[line] = row
    faults = []
    if lengths:
        found = " or ".join(map(str, sorted(set(lengths.values()))))
        faults.append(f"{path}, {_spans(list(lengths))}: {found} values separated by whitespace, but k + n is {width}")
    if spoilt:
        row = spoilt[min(spoilt)]
        cell = next((cell for cell in row.split() if _values([cell], 1) is None), row)
        faults.append(f"{path}, {_spans(list(spoilt))}: a value is not a finite number, such as {_shown(cell)}")
    return faults


def _spans(lines: list[int]) -> str:
    runs = ([line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0]))
    spans = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"line{'s' * (len(lines) > 1)} {spans}"


def _shown(text: bytes) -> str:
    return repr(text.strip()[:40].decode(errors="replace")) if text.strip() else "nothing"
