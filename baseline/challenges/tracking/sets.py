"""Telling the two layouts of a tracking set apart."""

from pathlib import Path

from baseline.challenges.tracking.clips import Clip
from baseline.challenges.tracking.mot import read_sequences
from baseline.challenges.tracking.seadronessee import read_annotations
from baseline.core.errors import BaselineError


def is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def read_clips(path: Path, frames: Path | None = None) -> list[Clip]:
    """From a SeaDronesSee annotation file and its folder of `frames`, or from MOTChallenge files."""
    if not path.exists():
        raise BaselineError(f"{path} does not exist")
    if is_json(path):
        return read_annotations(path, frames)
    if frames:
        raise BaselineError("--frames goes with an annotation file; a MOTChallenge folder has its frames in img1")
    return read_sequences(path)
