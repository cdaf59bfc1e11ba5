"""`baseline report`: a page for any score files."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from baseline.core.errors import BaselineError, some
from baseline.core.guard import check_outputs
from baseline.evaluation.bootstrap import RESAMPLES
from baseline.evaluation.evaluate import labels_for, match
from baseline.evaluation.mixups import check_boxes, check_subjects
from baseline.formats.protocol import ImageSet, Protocol
from baseline.formats.scores import ScoreFile, read_scores
from baseline.report.page import Page
from baseline.store.ledger import note_output, note_written
from baseline.store.lists import forgotten_of

log = logging.getLogger(__name__)
MOST_FILES = 10  # which keeps the page to a size that a browser opens at once


def report(
    data: str | Path | Protocol,
    files: str | Path | Sequence[str | Path],
    output: str | Path,
    labels: Sequence[str] = (),
    *,
    which: str = "validation",
    rank: int = 1,
    overlap: float = 0.5,
    only_present: bool = False,
    as_whole: bool = False,
    resamples: int = RESAMPLES,
    seed: int = 0,
    with_images: bool = True,
    blur_images: int = 256,
    work: str | Path = "work",
) -> Path:
    """Every file is evaluated for detection, and also for recognition if it names subjects."""
    protocol, output = Protocol(data), Path(output)
    paths = [Path(files)] if isinstance(files, str | Path) else [Path(file) for file in files]
    if not 1 <= len(paths) <= MOST_FILES:
        raise BaselineError(f"a report compares 1 to {MOST_FILES} score files, not {len(paths)}")
    if output.suffix.lower() not in (".html", ".htm"):
        raise BaselineError(f"{output}: a report's name must end in .html")
    check_outputs([output], [*paths, protocol.reads])
    listed = protocol.load(which)
    enrolled = protocol.training if with_images and protocol.rules.training in protocol.tables() else None
    forgotten = forgotten_of(listed, enrolled, work=work)
    images = forgotten.without(listed)
    page = Page(images, enrolled and forgotten.without(enrolled), with_images, forgotten)
    for path, label in zip(paths, labels_for(paths, labels), strict=True):
        scores = forgotten.without_rows(read_scores(path, images.edition, rank + 1), listed)
        check_boxes(scores, images)
        for kind in _kinds(scores, images):
            matched = match(kind, images, scores, rank, overlap, only_present, as_whole)
            if kind == "recognition":
                check_subjects(scores, images, forgotten)
            page.add(matched, label, resamples, seed)
    if with_images and not page.pictures:
        log.info("The images are not in %s, so the page has no galleries and no rates by blur", images.directory)
    note_output(Path(work), output, "report", data=str(protocol.directory.resolve()), set=images.name)
    failures = page.write(output, blur_images)
    note_written(Path(work), output)
    if failures:
        causes = some((f"{path} ({cause})" for path, cause in sorted(failures.items())), 3)
        raise BaselineError(f"{output} was written without the pictures of these unreadable images: {causes}")
    return output


def _kinds(scores: ScoreFile, images: ImageSet) -> list[str]:
    if images.main_faces_only:
        return ["recognition"]
    if not np.isfinite(scores.rows.similarities).any():
        if scores.unread:
            log.warning("%s has no recognition curve: its columns %s name no subject", scores.path, some(scores.unread))
        return ["detection"]
    if not (images.labelled().subjects >= 0).any():
        log.warning("%s has no recognition curve: the %s set has no known face to find", scores.path, images.name)
        return ["detection"]
    return ["detection", "recognition"]
