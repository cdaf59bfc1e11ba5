"""What the header of a score file says, also in other words than the challenge's."""

import re
from collections.abc import Sequence

from baseline.core.errors import BaselineError, some
from baseline.formats.tables import NUMBER, Table

OTHER_WORDS = {
    "FILE": "file filename fname image imagename imageid img imgname name path filepath imagepath frame picture",
    "BB_X": "bbx x x0 x1 xmin left bboxx boxx facex bbleft",
    "BB_Y": "bby y y0 y1 ymin top bboxy boxy facey bbtop",
    "BB_WIDTH": "bbwidth w width bbw bboxw bboxwidth boxw boxwidth facewidth",
    "BB_HEIGHT": "bbheight h height bbh bboxh bboxheight boxh boxheight faceheight",
    "DETECTION_SCORE": "detectionscore score conf confidence prob probability detscore quality",
    "something else": "x2 y2 xmax ymax right bottom cx cy xc yc xcenter ycenter centerx centery xcentre ycentre",
}
MEANINGS = {word: column for column, words in OTHER_WORDS.items() for word in words.split()}


def check_commented_header(table: Table, columns: Sequence[str]) -> None:
    """A file that is read by position must not have a comment that names its columns in another order."""
    for number, line in [] if table.named else table.title:
        words = _column_names(line)
        meant = [MEANINGS.get(re.sub(r"[\W_]", "", word.lower())) for word in words[: len(columns)]]
        if missing := [column for column, meaning in zip(columns, meant, strict=False) if column != meaning]:
            raise BaselineError(
                f"{table.path}, line {number}: no column {', '.join(missing)}; its header has {some(words, 12)}. "
                f"Name the columns {', '.join(columns)}, in any order; a box is its top left corner and its size"
            )


def headed_subjects(table: Table) -> dict[int, int]:
    """The subject of each column that has one. R and MATLAB put an X before a heading that starts with a digit."""
    matches = enumerate(re.fullmatch(r"(X|ID_?|SUBJECT_?)?(\d{1,15})(_0)?", name) for name in table.names)
    headed = {at: int(match[2]) for at, match in matches if match}
    if len(set(headed.values())) < len(headed):
        raise BaselineError(f"{table.path}, line {table.header_line}: two columns are for the same subject")
    return headed


def _column_names(comment: str) -> list[str]:
    """The names in a comment that lists columns; none for a sentence or a list of settings."""
    text = comment.rpartition(":")[2].strip('#"\t ,;|')
    cells = [cell.strip("\"' ") for cell in re.split(r"[,;\t|]", text)]
    words = cells if len(cells) > 1 else text.split()
    known = sum(re.sub(r"[\W_]", "", word.lower()) in MEANINGS for word in words[:6])
    terse = all(len(cell.split()) == 1 and "=" not in cell and not NUMBER.fullmatch(cell) for cell in cells[:6])
    return words if known >= 4 or (len(cells) >= 6 and terse and ":" not in comment) else []
