"""Loading the models that watch a video. By default none needs a download."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from baseline.api.pipeline import Pipeline
from baseline.challenges.audience.appearance import EDGES
from baseline.challenges.audience.attributes import AgeGender
from baseline.core.faces import Faces
from baseline.detection.catalog import load_detector
from baseline.detection.detector import Finder
from baseline.extraction.embedder import Embedder
from baseline.imaging.frames import Frames

SETTINGS = {"config": Path(__file__).with_name("audience.toml"), "extractor": EDGES}


@dataclass(frozen=True)
class Models:
    faces: Finder
    appearance: Embedder
    same_person: float  # the least cosine between two looks at one person
    start_score: float  # the least that starts a face's track
    persons: Finder | None
    age_gender: Callable[[Frames, Faces], np.ndarray] | None

    @property
    def settings(self) -> list[dict[str, Any]]:
        return [model.settings for model in (self.faces, self.appearance, self.persons) if model]


def load_models(
    system: Pipeline,
    start_score: float | None = None,
    same_person: float | None = None,
    person_detector: str | None = None,
    age_gender: Sequence[Path] = (),
    age_gender_preset: str | None = None,
) -> Models:
    attributes = AgeGender(age_gender, age_gender_preset) if age_gender or age_gender_preset else None
    persons = load_detector(person_detector, system.engine.request) if person_detector else None
    same_person = system.extractor.strangers.cosine if same_person is None else same_person
    start_score = system.detector.declared.confident if start_score is None else start_score
    return Models(system.detector, system.extractor, same_person, start_score, persons, attributes)
