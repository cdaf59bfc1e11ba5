"""A new data folder, whose images are links to the source's."""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import count
from os.path import commonpath
from pathlib import Path
from tempfile import TemporaryDirectory

from baseline.core.editions import EDITIONS
from baseline.core.errors import BaselineError
from baseline.core.faces import UNKNOWN
from baseline.core.files import write_rows
from baseline.datasets.source import Picture
from baseline.formats.about import About
from baseline.formats.rows import IGNORE, LABELLED, as_cells

RULES = EDITIONS[2018]


def check_output(output: Path, *sources: Path) -> None:
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise BaselineError(f"{output} already holds something; name a new folder")
    if inside := [source for source in sources if output.resolve().is_relative_to(source.resolve())]:
        raise BaselineError(f"{output} lies inside {inside[0]}, which stays as it is; name a folder outside it")


def write_data(output: Path, pictures: list[Picture], known: Collection[str], main_faces_only: bool = False) -> None:
    """People who are not `known` are labelled as unknown. The folder appears only once it is complete."""
    numbered = all(re.fullmatch(r"0|[1-9]\d{0,8}", person) for person in known) and not main_faces_only
    ids = {person: int(person) if numbered else number for number, person in enumerate(sorted(known), 1)}
    strangers, face_ids = defaultdict(list), count(1)
    output = output.resolve()
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".importing-", dir=output.parent) as scratch:
        data = Path(scratch, "data")
        for part in sorted({str(picture.part) for picture in pictures}):
            members = [picture for picture in pictures if picture.part == part]
            rows: list[tuple] = []
            for name, picture in _link(members, RULES.image_folder(data, part)).items():
                for box in picture.boxes:
                    face_id, subject = next(face_ids), ids.get(box.person or "", UNKNOWN)
                    rows.append((face_id, name, subject, *as_cells(box.box), int(box.ignored)))
                    if box.person and subject == UNKNOWN:
                        strangers[box.person].append(face_id)
                if not picture.boxes:
                    rows.append(("", name, *[""] * 6))
            write_rows(RULES.table_folder(data) / f"{part}.csv", _table(part, rows))
        names = {} if numbered else {subject: person for person, subject in ids.items()}
        About(main_faces_only=main_faces_only, names=names, strangers=dict(strangers)).save(RULES.table_folder(data))
        data.replace(output)


def _table(part: str, rows: list[tuple]) -> list[tuple]:
    """With only the columns that it needs."""
    table = [(*LABELLED, IGNORE), *rows]
    if part == "test" and not any(row[0] for row in rows):
        return [row[1:2] for row in table]
    return table if any(row[-1] for row in rows) else [row[:-1] for row in table]


def _link(pictures: list[Picture], folder: Path) -> dict[str, Picture]:
    """Names them from the folder that they share. None starts like a comment or a spreadsheet's formula."""
    shared, named = commonpath([picture.path.absolute().parent for picture in pictures]), dict[str, Picture]()
    for picture in sorted(pictures, key=lambda picture: picture.path):
        name = picture.path.absolute().relative_to(shared).as_posix()
        name = re.sub(r"[\\\x00-\x1f]", "_", re.sub(r"^(?=[-=+@#\s])", "_", name))
        if name in named:
            raise BaselineError(f"{picture.path} and {named[name].path} would both be called {name}; rename one")
        named[name] = picture
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(picture.path.resolve())
    return named
