"""All that differs between the two editions of the challenge. Files and results name an edition by its year."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Edition:
    # The data folder.
    training: str  # the set that templates are built from
    has_gallery: bool  # that set holds portraits with landmarks, and others may list faces that count nowhere
    tables: str  # the folder of the protocol files
    folder_ending: str  # follows a set's name in the name of its image folder
    # Score files.
    columns: tuple[str, ...]
    scores_everyone: bool  # a column per subject under a plain header, or else the best few pairs under a comment
    dropped_suffix: str  # what a recognition file leaves off each image's name
    # The evaluation.
    one_to_one: bool  # faces and boxes are paired by intersection over union, or else by the lenient overlap
    per_image: bool  # curves show false events per image
    false_counts: tuple[int, ...]  # the operating points, as numbers of false events
    false_rates: tuple[float, ...]  # and as false events per image
    has_ranking_sum: bool  # entries are ranked by the sum of their rates at those points
    titles: Mapping[str, str]

    def table_folder(self, data: Path) -> Path:
        return data / self.tables

    def image_folder(self, data: Path, which: str) -> Path:
        return data / f"{which}{self.folder_ending}"


EDITIONS = {
    2018: Edition(
        training="training",
        has_gallery=False,
        tables="protocol",
        folder_ending="",
        columns=("FILE", "BB_X", "BB_Y", "BB_WIDTH", "BB_HEIGHT", "DETECTION_SCORE"),
        scores_everyone=False,
        dropped_suffix="",
        one_to_one=False,
        per_image=False,
        false_counts=(10, 100, 1000, 10000),
        false_rates=(0.1, 1),
        has_ranking_sum=False,
        titles={"detection": "FROC", "recognition": "DIR"},
    ),
    2024: Edition(
        training="gallery",
        has_gallery=True,
        tables="",
        folder_ending="_images",
        columns=("FILE", "DETECTION_SCORE", "BB_X", "BB_Y", "BB_WIDTH", "BB_HEIGHT"),
        scores_everyone=True,
        dropped_suffix=".jpg",
        one_to_one=True,
        per_image=True,
        false_counts=(),
        false_rates=(0.001, 0.01, 0.1, 1),
        has_ranking_sum=True,
        titles={"detection": "F-ROC", "recognition": "O-ROC"},
    ),
}
