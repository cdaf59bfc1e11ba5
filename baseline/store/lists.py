"""Where the lists of forgotten faces are kept: one with each data set, and one in each work folder that was cleared."""

import logging
import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
from platformdirs import user_data_path

from baseline.core.errors import BaselineError
from baseline.core.files import digest, writing
from baseline.formats.protocol import ImageSet
from baseline.store.forgotten import Forgotten, Mark, mark_of, spellings

log = logging.getLogger(__name__)
FORMAT, NAME = 2, "forgotten.json"


def forgotten_in(*folders: str | Path, work: str | Path | None = None) -> Forgotten:
    """All that is forgotten in these folders of images or data sets, in those around them, and in the work folder."""
    around = {place for folder in folders for name in spellings(folder) for place in (Path(name), *Path(name).parents)}
    lists = [_read(place / NAME, place) for place in sorted(around) if os.path.isfile(place / NAME)]
    for file in sorted(_elsewhere().glob("[!.]*.json")) if folders else ():
        kept = _read(file, Path())
        # A read-only data set that is no longer where it was may be any of these, under another name.
        if Path(kept.folder) in around or not os.path.exists(kept.folder):
            lists.append(_placed(kept, Path(kept.folder)))
    if work is not None:
        lists.append(work_list(Path(work)))
        if lists[-1].pending:
            raise BaselineError(f"`baseline forget` has not finished with {work}; if it was stopped, run it again")
    return Forgotten.join(lists)


def forgotten_among(paths: Iterable[str | Path], work: str | Path | None = None) -> Forgotten:
    """The same for the folders of these images, and for those that they link to, as an imported set's do."""
    names = defaultdict(set)
    for path in paths:
        folder, slash, name = str(path).rpartition(os.sep)
        names[folder + slash].add(name)
    links = ((folder, os.readlink(folder + name)) for folder in names for name in _links(folder, names[folder]))
    return forgotten_in(*names, *{os.path.dirname(os.path.join(*link)) for link in links}, work=work)


def forgotten_of(*sets: ImageSet | None, work: str | Path | None = None) -> Forgotten:
    return forgotten_among((f"{images.directory}/{name}" for images in sets if images for name in images.files), work)


def work_list(work: Path) -> Forgotten:
    return _read(work / NAME, Path()) if (work / NAME).exists() else Forgotten()


def save_work_list(work: Path, forgotten: Forgotten) -> None:
    _save(work / NAME, forgotten, private=True)


def list_file(data: Path) -> Path:
    """In the data folder or, if that is read-only, in the user's data directory."""
    if os.access(data, os.W_OK) and data.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
        return data / NAME
    return _elsewhere() / f"{digest(str(data.resolve()))}.json"


def add_to_data_list(data: Path, images: Iterable[Path], forgotten: Forgotten, subjects: Iterable[int]) -> None:
    """Adds what is forgotten of these images. They are named from within the data folder, so that it can be moved."""
    marks = [_within(data, path, mark) for path in images for mark in forgotten.marks_on(path)]
    if not marks:
        return
    file = list_file(data)
    before = _read(file, Path()) if file.exists() else Forgotten()
    after = Forgotten.join([before, Forgotten(tuple(marks), tuple((".", subject) for subject in subjects))])
    # Everyone who may read the data must be able to read its list.
    is_inside = file == data / NAME
    _save(file, after if is_inside else replace(after, folder=str(data.resolve())), private=not is_inside)


def adopt_work_list(data: Path, work: Path) -> None:
    """Release 0.1.0 kept the list in the work folder alone. From now on it holds with any other too."""
    data, kept, known = data.resolve(), work_list(work), forgotten_in(data)
    ours = [Path(path) for mark in kept.marks for path in mark.paths if Path(path).is_relative_to(data)]
    if data.is_dir() and not all(map(known.marks_on, ours)):
        with suppress(BaselineError):  # it still holds with this work folder
            add_to_data_list(data, ours, kept, kept.ids_in(data))
            log.info("The list of forgotten faces in %s is now also kept in %s", work, list_file(data))


def _elsewhere() -> Path:
    return user_data_path("uccs-baseline") / "forgotten"


def _within(data: Path, path: Path, mark: Mark) -> Mark:
    name, now = Path(os.path.abspath(path)), mark_of(path)
    name = name.relative_to(data) if name.is_relative_to(data) else name
    size, content = (now.size, now.content) if now.content else (mark.size, mark.content)
    return msgspec.structs.replace(mark, paths=(name.as_posix(),), former=(), size=size, content=content)


def _placed(forgotten: Forgotten, folder: Path) -> Forgotten:
    """With the names that are relative to the data folder made whole."""
    marks = tuple(
        msgspec.structs.replace(mark, paths=tuple(name for path in mark.paths for name in spellings(folder / path)))
        for mark in forgotten.marks
    )
    subjects = tuple((os.path.realpath(folder / data), subject) for data, subject in forgotten.subjects)
    return Forgotten(marks, subjects)


def _read(file: Path, folder: Path) -> Forgotten:
    try:
        content = msgspec.json.decode(file.read_bytes())
        if content["format"] > FORMAT:
            raise BaselineError(f"{file} has format {content['format']}; upgrade uccs-baseline to read it")
        forgotten = msgspec.convert(content, Forgotten)
    except (msgspec.DecodeError, KeyError, TypeError) as error:
        raise BaselineError(f"{file} is damaged ({error}); delete it and repeat each `baseline forget`") from None
    except OSError as error:
        raise BaselineError(f"cannot read {file}, the list of forgotten faces: {error.strerror}") from None
    return _placed(forgotten, folder) if folder.is_absolute() else forgotten


def _save(file: Path, forgotten: Forgotten, private: bool) -> None:
    with writing(file, "wb", private=private) as stream:
        stream.write(msgspec.json.encode({"format": FORMAT, **msgspec.to_builtins(forgotten)}))


def _links(folder: str, names: set[str]) -> list[str]:
    """Those of the names that are symbolic links. For many, a listing of the folder tells sooner."""
    if len(names) > 1000:
        with suppress(OSError), os.scandir(folder or ".") as entries:
            names = names - {entry.name for entry in entries if not entry.is_symlink()}
    return [name for name in names if os.path.islink(folder + name)]
