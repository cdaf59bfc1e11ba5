"""From a gallery's faces to templates, with an engine's models."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.faces import BACKGROUND, UNKNOWN
from baseline.scoring.calibration import calibrate
from baseline.scoring.scorer import Gallery, LabelledFaces
from baseline.scoring.templates import Templates
from baseline.stages.engine import Engine


def gallery_of(engine: Engine, per_image: Callable[[], Iterable[LabelledFaces]]) -> Gallery:
    fit = engine.extractor.declared.fit
    return Gallery(per_image, engine.extractor.fit if fit else None, getattr(fit, "in_blocks", None))


def fit_templates(
    engine: Engine, gallery: Gallery, labelled: np.ndarray, settings: dict[str, Any], calibrated: bool
) -> Templates:
    """`labelled` holds the subjects that the gallery should have, and `settings` are those of its features."""
    scorer = engine.scorer
    fitted = scorer.fit(gallery)
    if not np.isin(fitted["subjects"], [BACKGROUND, UNKNOWN, *np.unique(labelled)]).all():
        raise BaselineError(f"`subjects` of {scorer.name} holds ids that the gallery lacks")
    missing = np.setdiff1d(labelled[labelled >= 0], fitted["subjects"])
    calibration = calibrate(gallery, scorer.known_scores) if calibrated else None
    return Templates(fitted, missing, settings | {"scorer": scorer.name}, engine.extractor.sample_features, calibration)
