"""A submission: the estimates of several videos, in a zip file or a folder."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from baseline.challenges.archives import Member, members
from baseline.challenges.audience.estimates import Estimates, format_row, read_estimates
from baseline.core.errors import BaselineError, some
from baseline.core.files import writing


def read_submission(source: Path, truth: Path) -> list[Estimates]:
    """From a CSV file, a zip file or a folder. Where `truth` is one video's file, a submission gives that video's."""
    if not (source.is_dir() or source.suffix.lower() == ".zip"):
        return [read_estimates(source)]
    found = [_read(member) for member in members(source) if member.path.suffix.lower() == ".csv"]
    if not found:
        raise BaselineError(f"{source} holds no estimates; each video needs a file VIDEO.csv")
    if truth.is_dir() or len(found) == 1:
        return found
    if own := [one for one in found if one.path.stem == truth.stem]:
        return own
    raise BaselineError(f"{source} has no {truth.stem}.csv for {truth}, only {some(one.path.name for one in found)}")


def check_names(videos: Sequence[str]) -> None:
    if twice := [name for name in videos if videos.count(name) > 1]:
        raise BaselineError(f"a submission has one file per video, but several would be called {twice[0]}.csv")


def write_zip(path: Path, estimates: Sequence[Estimates], videos: Sequence[str]) -> None:
    """The rows are written anew, since the organisers' reader takes none of the variations that ours does."""
    check_names(videos)
    with writing(path, "wb") as stream, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for video, one in zip(videos, estimates, strict=True):
            rows = map(format_row, one.times, one.people.per_image(len(one.times)))
            archive.writestr(f"{video}.csv", "".join(rows))


def _read(member: Member) -> Estimates:
    """Tables are read from files, so a member gets a copy. Messages name the member."""
    with TemporaryDirectory() as folder:
        copy = Path(folder, "estimates.csv")
        copy.write_bytes(member.read())
        try:
            return replace(read_estimates(copy), path=member.path)
        except BaselineError as error:
            raise BaselineError(str(error).replace(str(copy), str(member.path))) from None
