"""The baseline's scorer: a mean template for each subject, compared by the cosine."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.faces import Faces
from baseline.core.vectors import Projection, unit_length
from baseline.scoring.scorer import Fitted, Gallery


@dataclass(frozen=True)
class Cosine:
    """The user's own functions may replace the mean and the cosine."""

    unknown_templates: bool = True
    template: Callable[[np.ndarray], np.ndarray] | None = None
    similarity: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None

    @property
    def version(self) -> str | None:
        return None if self.template else "cosine 1"

    @property
    def thread_safe(self) -> bool:
        return self.similarity is None

    def fit(self, gallery: Gallery) -> Fitted:
        """Means are summed as the features stream past. A user's function needs them all."""
        parts = [(gallery.features, gallery.subjects)] if self.template else gallery.blocks()
        if projection := gallery.projection:
            arrays = {"projection_mean": projection.mean, "projection_matrix": projection.matrix}
            return arrays | self._templates((projection(features), subjects) for features, subjects in parts)
        return self._templates(parts)

    def score(self, fitted: Fitted, faces: Faces) -> np.ndarray:
        features, vectors = np.asarray(faces.features), fitted["vectors"]
        if projection := projection_of(fitted):
            features = projection(features)
        if self.similarity:
            return np.asarray(self.similarity(features, vectors.copy()), float)
        if features.shape[1] != vectors.shape[1]:
            raise BaselineError("the templates are not as long as the features, so they need their own --similarity")
        return unit_length(features) @ unit_length(vectors).T

    def gives_cosines(self, fitted: Fitted) -> bool:
        return not self.template and not self.similarity

    def _templates(self, parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> dict[str, np.ndarray]:
        vectors: dict[int, np.ndarray] = {}
        for features, subjects in parts:
            for subject in np.unique(subjects if self.unknown_templates else subjects[subjects >= 0]).tolist():
                own = features[subjects == subject]
                if self.template:
                    vectors[subject] = np.asarray(self.template(own), np.float32)
                else:
                    vectors[subject] = vectors.get(subject, 0) + own.sum(0, dtype=float)
        sound = all(vector.ndim == 1 and np.isfinite(vector).all() for vector in vectors.values())
        if not sound or len({vector.shape for vector in vectors.values()}) > 1:
            raise BaselineError("each template must be one vector of finite numbers, and all of one length")
        stacked = np.stack([vectors[subject] for subject in sorted(vectors)])
        return {"subjects": np.array(sorted(vectors)), "vectors": stacked if self.template else unit_length(stacked)}


def projection_of(fitted: Fitted) -> Projection | None:
    return Projection(fitted["projection_mean"], fitted["projection_matrix"]) if "projection_mean" in fitted else None
