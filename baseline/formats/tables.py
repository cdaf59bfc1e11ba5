"""The one reader of tables, as people, spreadsheets, R and MATLAB save them."""

import csv
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from baseline.core.errors import BaselineError, some

MAX_LINE = 1_000_000  # characters; a 2024 score row of 1,000 subjects has about 12,000
MAX_TITLE = 200  # lines that may stand above the header, blank ones aside
BLOCK_CHARACTERS = 500_000  # below MAX_LINE, so only the line at the end of a block can pass that
SEPARATORS = ",;\t| "
NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")
GROUPED = re.compile(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*")  # 1,234 may be a thousand or a little over one
# A spreadsheet's error values are not comments.
COMMENT = re.compile(r"\s*#(?!(N/A|NV|NAME\?|[A-Z/0]+!)([,;\t]|$)|##+[,;\t])")
MARK = re.compile(r'#[,;\t|" ]+PARTIAL:')  # of a partial score file; a comment wherever a spreadsheet has put it
TOTALS = re.compile(r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|average|mean|count):?", re.IGNORECASE)
MADE_UP_NAME = re.compile(r"(V|VAR|X|COLUMN)_?\d+|")  # what R, MATLAB and Excel call columns that had no names


class Table:
    """A table whose header names `columns`. If `positional`, a file without a header has them in that order.

    A faulty row raises, unless `faults` is given: then the message is added to it and the value is NaN.
    `is_row` picks, of the lines that start with #, those in which it starts a file name.
    """

    def __init__(
        self,
        path: str | Path,
        columns: Sequence[str],
        positional: bool = False,
        faults: list[str] | None = None,
        is_row: Callable[[str], object] = lambda line: False,
    ) -> None:
        self.path, self.faults, self._is_row = Path(path), faults, is_row
        self.named = False  # whether a header gave the columns' places
        self.title: list[tuple[int, str]] = []  # the lines above the first row, with their numbers
        self.comments: list[tuple[int, str]] = []  # those that `blocks` has passed
        self.keyed_by_file = "FILE" in columns  # then no other column is read as text
        self.names = list(columns)  # of all the file's columns, in upper case
        self.separator, self.header_line = ",", 0
        self.decimal_mark: str | None = None
        with closing(self._pieces()) as pieces:
            lines = enumerate((line for _, piece in pieces for line in piece), 1)
            filled = ((number, line) for number, line in lines if line.strip(SEPARATORS + '"'))
            top = list(islice(filled, MAX_TITLE))
        self._find_header(top, columns, positional)
        self.title = [(number, line) for number, line in top if number <= self.header_line]

    def fault(self, line: int, message: str) -> None:
        message = f"{self.path}, line {line}: {message}"
        if self.faults is None:
            raise BaselineError(message)
        self.faults.append(message)

    def blocks(self) -> Iterator["Block"]:
        """The rows in file order, a bounded number at a time. There is always at least one block."""
        for first, lines in self._pieces():
            above = max(self.header_line + 1 - first, 0)
            yield self._plain_block(lines[above:], first + above) or self._block(lines[above:], first + above)

    def _is_comment(self, line: str) -> bool:
        return "#" in line and bool(MARK.search(line) or (COMMENT.match(line) and not self._is_row(line)))

    def _block(self, lines: list[str], first: int) -> "Block":
        comments = {number: line for number, line in enumerate(lines, first) if self._is_comment(line)}
        self.comments += comments.items()
        text = ["" if number in comments else line for number, line in enumerate(lines, first)]
        reader = csv.reader([*text, ""], delimiter=self.separator, skipinitialspace=True)
        cells, lengths, numbers = list[str](), [], []
        try:
            for count, row in enumerate(reader, 1):
                if reader.line_num != count:
                    raise BaselineError(f"{self.path}, line {first + count - 1}: a quote is never closed")
                while row and not row[-1].strip():
                    row.pop()
                if row:
                    cells += row
                    lengths.append(len(row))
                    numbers.append(first + count - 1)
        except csv.Error as error:
            line = numbers[-1] + 1 if numbers else first
            raise BaselineError(f"{self.path}, line {line}: {error}; is a quote never closed?") from None
        return Block(self, np.array([*cells, ""], object), np.array(lengths, int), np.array(numbers, int))

    def _plain_block(self, lines: list[str], first: int) -> "Block | None":
        """Three times as fast, for lines of finite numbers around a bare file name; None for any others."""
        if self.separator != "," or not self.keyed_by_file or not lines:
            return None
        place, names, rows = self.names.index("FILE"), [], []
        for line in lines:
            cells = line.split(",", place + 1)
            if len(cells) <= place:
                return None
            names.append(cells[place])
            cells[place] = "0"
            rows.append(",".join(cells))
        if re.search('["#]', "".join(names)) or not all(map(str.strip, names)):
            return None
        try:
            values = np.loadtxt([",".join(rows)], delimiter=",", comments=None, ndmin=1)
        except ValueError:
            return None
        lengths, numbers = np.array([row.count(",") for row in rows]) + 1, first + np.arange(len(lines))
        return Block(self, np.append(values, np.nan), lengths, numbers, names) if np.isfinite(values).all() else None

    def _pieces(self) -> Generator[tuple[int, list[str]], None, None]:
        """One or more lists of whole lines, each with the number of its first."""
        try:
            with open(self.path, encoding="utf-8-sig") as stream:
                first = 1
                while text := stream.read(BLOCK_CHARACTERS):
                    lines = (text + stream.readline(MAX_LINE + 1)).removesuffix("\n").split("\n")
                    if len(lines[-1]) > MAX_LINE:
                        last = first + len(lines) - 1
                        raise BaselineError(f"{self.path}, line {last}: longer than {MAX_LINE:,} characters")
                    yield first, lines
                    first += len(lines)
                if first == 1:
                    yield first, []
        except UnicodeDecodeError:
            raise BaselineError(f"{self.path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
        except OSError as error:
            raise BaselineError(f"cannot read {self.path}: {error.strerror}") from None

    def _find_header(self, top: list[tuple[int, str]], columns: Sequence[str], positional: bool) -> None:
        """The header is the line above the first row of numbers that names the most columns."""
        most, found, commented, rows_separator = 0, [], False, None
        for number, line in top:
            splits = {separator: _split(line, separator) for separator in SEPARATORS}
            numbers = {separator: _count_numbers(cells) for separator, cells in splits.items()}
            for separator, cells in splits.items():
                names = [re.sub(r"[\s.-]+", "_", cell.strip("#'\" \t")).upper() for cell in cells]
                named = len(set(columns) & set(names))
                prose = separator == " " and (named < len(columns) or (named == 1 and "_" not in line))
                if named > most and not prose:
                    most, found, commented = named, names, line.lstrip('" ').startswith("#")
                    self.separator, self.header_line = separator, number
            if max(numbers.values()) >= 3 and number != self.header_line and not self._is_comment(line):
                rows_separator = max(";\t|, ", key=numbers.__getitem__)
                break
            if most == len(columns) and not commented:
                break
        if rows_separator and (commented or not most):  # a spreadsheet leaves the commas in a comment as they are
            self.separator = rows_separator
        in_order = all(name not in columns or at == columns.index(name) for at, name in enumerate(found))
        self.named = most == len(columns)
        if self.named:
            below = [line for number, line in top if number > self.header_line and not self._is_comment(line)]
            self._take_names(found, columns, below)
        elif positional and (not most or (commented and in_order)):
            self.separator = rows_separator or ","
            self._skip_made_up_names(top)
        elif not top:
            raise BaselineError(f"{self.path} is empty")
        else:
            missing = [name for name in columns if name not in found]
            found = found or _split(top[0][1][:200], ",")
            raise BaselineError(f"{self.path}: no column {', '.join(missing)}; its header has {some(found, 12)}")

    def _take_names(self, names: list[str], columns: Sequence[str], below: list[str]) -> None:
        if twice := [name for name in columns if names.count(name) > 1]:
            raise BaselineError(f"{self.path}, line {self.header_line}: two columns are called {twice[0]}")
        rows = [_split(line, self.separator) for line in below]
        # R's write.table starts each row with its quoted number and gives that column no heading.
        numbered = all(re.match(r'"\d+"', line) for line in below)
        shifted = rows and numbered and all(len(row) == len(names) + 1 for row in rows)
        self.names = ["", *names] if shifted else names

    def _skip_made_up_names(self, top: list[tuple[int, str]]) -> None:
        for number, line in top:
            cells = [cell.strip().upper() for cell in _split(line, self.separator)]
            if len(cells) > 1 and all(MADE_UP_NAME.fullmatch(cell) for cell in cells):
                self.names = self.names if cells[0] else ["", *self.names]
            elif not (COMMENT.match(cells[0]) and _count_numbers(cells) < 3) and not self._is_comment(line):
                return
            self.header_line = number


@dataclass
class Block:
    """Consecutive rows of a table. Their cells lie end to end, with one empty cell last."""

    table: Table
    cells: np.ndarray
    lengths: np.ndarray  # without trailing empty cells
    lines: np.ndarray
    files: Sequence[str] | None = None  # the FILE column, if `cells` holds parsed numbers

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, name: str) -> list[str]:
        values = [cell.strip() for cell in self.files or self._cells([self.table.names.index(name)])[:, 0]]
        if not all(values):
            self.refuse(np.array(values) == "", f"{name} is empty")
        return values

    def file_names(self) -> list[str]:
        names = self.text("FILE")
        if totals := set(filter(TOTALS.fullmatch, set(names))):
            self.refuse(np.isin(names, list(totals)), "this row holds totals, not an image; delete it")
        return names

    def empty(self, *names: str) -> np.ndarray:
        """The rows that have nothing in any of these columns."""
        cells = self._cells([self.table.names.index(name) for name in names])
        return (np.isnan(cells) if self.files else np.char.strip(cells.astype(str)) == "").all(1)

    def numbers(self, *columns: str | int, wanted: np.ndarray | None = None, whole: bool = False) -> np.ndarray:
        """Finite numbers, rows by columns. Cells outside the mask `wanted` are not read and come back as NaN."""
        places = [self.table.names.index(column) if isinstance(column, str) else column for column in columns]
        cells = self._cells(places)
        wanted = np.ones(cells.shape, bool) if wanted is None else wanted
        values = np.where(wanted, cells if self.files else 0.0, np.nan)
        if not self.files:
            values[wanted] = self._parse(cells[wanted], np.broadcast_to(self.lines[:, None], cells.shape)[wanted])
        good = (np.abs(values) < 2**53) & (values == np.floor(values)) if whole else np.isfinite(values)
        for row, at in np.argwhere(wanted & ~good):
            place, cell = places[at], str(cells[row, at]).strip()[:40]
            name = f" ({self.table.names[place]})" if place < len(self.table.names) else ""
            has = repr(cell) if cell and place < self.lengths[row] else "nothing"
            needs = "a whole number" if whole else "a number"
            self.table.fault(self.lines[row], f"column {place + 1}{name} needs {needs} but has {has}")
            values[row, at] = np.nan
        return values

    def refuse(self, rows: np.ndarray | np.bool_, message: str) -> None:
        for line in self.lines[rows]:
            self.table.fault(line, message)

    def refuse_extra_cells(self) -> None:
        message = "more cells than the header has; quote names that hold the separator, and use decimal points"
        self.refuse(self.lengths > len(self.table.names), message)

    def _cells(self, places: Sequence[int]) -> np.ndarray:
        at, starts = np.asarray(places, int), np.cumsum(self.lengths) - self.lengths
        return self.cells[np.where(at < self.lengths[:, None], starts[:, None] + at, -1)]

    def _parse(self, cells: np.ndarray, lines: np.ndarray) -> np.ndarray:
        if self.table.separator != ",":
            self._check_decimal_mark(cells, lines)
            cells = np.array([cell.replace(",", ".") for cell in cells], object)
        with suppress(ValueError):
            if "_" not in "".join(cells.tolist()):  # Python alone reads 1_0 as a number
                return cells.astype(float)
        return np.array([float(c.strip()) if NUMBER.fullmatch(c) and "," not in c else np.nan for c in cells])

    def _check_decimal_mark(self, cells: np.ndarray, lines: np.ndarray) -> None:
        """Refuses a number whose comma or point may separate thousands: 1,234 counts only beside a clear 0,5."""
        table = self.table
        if table.decimal_mark is None:
            clear = (cell for cell in self.cells if NUMBER.fullmatch(cell) and not GROUPED.fullmatch(cell))
            table.decimal_mark = next((mark for cell in clear for mark in ".," if mark in cell), None)
        for cell, line in zip(cells, lines, strict=True):
            if (table.decimal_mark or "?") not in cell and ("," in cell or "." in cell) and NUMBER.fullmatch(cell):
                advice = "save the numbers with one kind of decimal mark and no thousands separators"
                table.fault(line, f"{cell.strip()} is ambiguous; {advice}")


def repeats(keys: np.ndarray) -> list[tuple[int, int]]:
    """Each row of `keys` that equals an earlier one, with the first of them."""
    mixed = (keys * np.sqrt(np.arange(2, 2 + keys.shape[1]))).sum(1)  # one number sorts faster than a row
    _, kind, counts = np.unique(mixed, return_inverse=True, return_counts=True)
    first: dict[tuple, int] = {}
    suspects = np.flatnonzero(counts[kind] > 1).tolist()
    pairs = [(row, first.setdefault(tuple(keys[row].tolist()), row)) for row in suspects]
    return [(row, earlier) for row, earlier in pairs if row != earlier]


def _split(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]
    while len(cells) > 1 and not cells[-1].strip():
        cells.pop()
    return cells


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
