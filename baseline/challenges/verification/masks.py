"""Masks: which pairs are matches, which are non-matches, and which do not count."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from baseline.challenges.verification.experiments import load_experiment, named_experiments
from baseline.challenges.verification.matrices import check_size, open_matrix, row_blocks, write_matrix
from baseline.challenges.verification.names import bare_name
from baseline.challenges.verification.sigsets import Sigset
from baseline.core.errors import BaselineError

log = logging.getLogger(__name__)
MATCH, NON_MATCH, IGNORED = np.uint8(0xFF), np.uint8(0x7F), np.uint8(0)
UNOFFICIAL = " (unofficial mask)"  # follows the lists' names in a file, so that the label survives
MOST_ERRATA = 0.01  # of the matches; a mask may correct a few subject names


@dataclass(frozen=True)
class Mask:
    name: str
    lists: tuple[str, str]
    shape: tuple[int, int]
    blocks: Callable[[], Iterator[np.ndarray]]
    unofficial: bool

    def count(self) -> tuple[int, int]:
        """The matches and the non-matches. Any unknown byte is refused."""
        matches = non_matches = 0
        for rows, block in zip(row_blocks(self.shape), self.blocks(), strict=True):
            same, different = int(np.count_nonzero(block == MATCH)), int(np.count_nonzero(block == NON_MATCH))
            if same + different != np.count_nonzero(block):
                row, column = np.argwhere(~np.isin(block, (MATCH, NON_MATCH, IGNORED)))[0]
                raise BaselineError(
                    f"{self.name}, query {rows.start + row + 1}, target {column + 1}: the byte "
                    f"0x{block[row, column]:02x} is none of 0xff (match), 0x7f (non-match) and 0x00 (ignore)"
                )
            matches, non_matches = matches + same, non_matches + different
        return matches, non_matches

    def save(self, path: Path) -> None:
        target, query = (name + UNOFFICIAL * self.unofficial for name in self.lists)
        write_matrix(path, (target, query), self.shape, self.blocks(), mask=True)


def read_mask(path: str | Path) -> Mask:
    matrix = open_matrix(path, mask=True)
    target, query = (name.removesuffix(UNOFFICIAL) for name in matrix.lists)
    return Mask(str(path), (target, query), matrix.shape, matrix.blocks, target != matrix.lists[0])


def mask_from_subjects(targets: Sigset, queries: Sigset) -> Mask:
    """Equal subject names are a match. A pair that shares an image is ignored, since it would be a free match."""
    name, shape = f"{queries.path} against {targets.path}", (len(queries), len(targets))
    check_size(shape, name)
    numbers = np.unique(targets.subjects + queries.subjects, return_inverse=True)[1].astype(np.int32)
    columns: dict[str, list[int]] = {}
    for column, signature in enumerate(targets.signatures):
        for recording in signature.recordings:
            columns.setdefault(recording.file, []).append(column)

    def blocks() -> Iterator[np.ndarray]:
        for rows in row_blocks(shape):
            block = np.where(numbers[len(targets) :][rows, None] == numbers[: len(targets)], MATCH, NON_MATCH)
            for row, signature in zip(block, queries.signatures[rows], strict=True):
                row[[at for recording in signature.recordings for at in columns.get(recording.file, ())]] = IGNORED
            yield block

    return Mask(name, (targets.path.name, queries.path.name), shape, blocks, unofficial=True)


def choose_mask(path: str | Path | None, targets: Sigset, queries: Sigset) -> Mask:
    """The file's mask, which must fit the sigsets; without a file, the unofficial one."""
    by_name = mask_from_subjects(targets, queries)
    if path is None:
        return by_name
    mask = read_mask(path)
    check_fit(by_name.name, by_name.shape, by_name.lists, mask)
    matches, contrary = mask.count()[0], 0
    for ours, theirs in zip(by_name.blocks(), mask.blocks(), strict=True):
        contrary += int(np.count_nonzero((ours ^ theirs) == (MATCH ^ NON_MATCH)))
    if contrary and set(targets.subjects) & set(queries.subjects):  # sequestered lists hide who is who
        message = f"{path} contradicts the subject names of {by_name.name} in {contrary:,} pairs"
        if contrary > MOST_ERRATA * matches:
            raise BaselineError(f"{message}; it is another experiment's mask, or the lists are swapped or reordered")
        log.warning("%s; the mask counts", message)
    return mask


def check_fit(
    name: object, shape: tuple[int, int], lists: Sequence[str], mask: Mask, others: Sequence[Mask] = ()
) -> None:
    """GBU's matrices are all square and of one size, so only the lists' names can show a mix-up."""
    if shape != mask.shape:
        hint = "; one of them is transposed, or the lists are swapped" if shape == mask.shape[::-1] else ""
        raise BaselineError(
            f"{name} has {shape[0]} queries x {shape[1]} targets, "
            f"but {mask.name} has {mask.shape[0]} x {mask.shape[1]}{hint}"
        )
    ours, theirs = _stems(lists), _stems(mask.lists)
    if ours == theirs or not all(ours + theirs):
        return
    message = f"{name} is for the lists {' and '.join(ours)}, but {mask.name} is for {' and '.join(theirs)}"
    if ours == theirs[::-1]:
        raise BaselineError(f"{message}; targets and queries are swapped")
    if any(ours == _stems(one.lists) for one in others):
        raise BaselineError(f"{message}; give the masks or sigsets in the order of the matrices")
    if _experiment(ours) and (other := _experiment(theirs)):
        raise BaselineError(f"{message}; it is the mask of {other}")
    log.warning("%s", message)  # the names are free text, so they prove nothing more


def _experiment(stems: Sequence[str]) -> str | None:
    """The built-in experiment that has these lists."""
    known = {name: load_experiment(name) for name in named_experiments()}
    return next((name for name, one in known.items() if _stems([one.target or "", one.query or ""]) == stems), None)


def _stems(names: Sequence[str]) -> list[str]:
    return [bare_name(name).lower() for name in names]
