"""The fitted step of `lbphs`: PCA, then LDA. Unknown and background count as one class each."""

import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from baseline.core.errors import BaselineError
from baseline.core.vectors import Projection

KEPT_VARIANCE = 0.99
SHRINKAGE = 0.1  # keeps LDA stable when faces are few
Block = tuple[np.ndarray, np.ndarray]  # features and subjects


@dataclass(frozen=True)
class PcaLda:
    def __call__(self, features: np.ndarray, subjects: np.ndarray) -> Projection:
        from sklearn.decomposition import PCA
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

        classes = len(np.unique(subjects))
        _check(len(features), classes)
        pca = PCA(KEPT_VARIANCE, svd_solver="full" if len(features) < 5000 else "covariance_eigh")
        reduced = pca.fit_transform(features.astype(float))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Only one sample|The number of unique classes")
            lda = LinearDiscriminantAnalysis(solver="eigen", shrinkage=SHRINKAGE).fit(reduced, subjects)
        matrix = pca.components_.T @ lda.scalings_[:, : classes - 1]
        return Projection(pca.mean_.astype(np.float32), matrix.astype(np.float32))

    def in_blocks(self, blocks: Iterable[Block]) -> Projection:
        """The same from sums over the blocks, if there are several. scikit-learn needs all the faces at once."""
        from scipy.linalg import eigh
        from sklearn.covariance import shrunk_covariance

        first = next(blocks := iter(blocks))
        if (second := next(blocks, None)) is None:
            return self(*first)
        mean, total, within, classes = _moments(chain([first, second], blocks))
        variances, axes = (part[..., ::-1] for part in np.linalg.eigh(total))
        axes = axes[:, : np.searchsorted(variances.cumsum() / variances.sum(), KEPT_VARIANCE, "right") + 1]
        total, within = (shrunk_covariance(axes.T @ scatter @ axes, SHRINKAGE) for scatter in (total, within))
        directions = eigh(total - within, within)[1][:, ::-1][:, : classes - 1]
        return Projection(mean.astype(np.float32), (axes @ directions).astype(np.float32))


def _moments(blocks: Iterable[Block]) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The mean, the covariance of all faces, that within the classes, and the number of classes."""
    products, sums, counts = np.zeros(()), dict[int, np.ndarray](), Counter[int]()
    for features, subjects in blocks:
        features = features.astype(float)
        products = products + features.T @ features
        counts.update(subjects.tolist())
        for subject in np.unique(subjects).tolist():
            sums[subject] = sums.get(subject, 0) + features[subjects == subject].sum(0)
    _check(faces := counts.total(), len(counts))
    totals, sizes = np.stack([sums[subject] for subject in counts]), np.array(list(counts.values()))
    mean = totals.sum(0) / faces
    return mean, products / faces - np.outer(mean, mean), (products - totals.T / sizes @ totals) / faces, len(counts)


def _check(faces: int, classes: int) -> None:
    if classes < 3 or faces <= classes:
        raise BaselineError(
            f"lbphs needs at least 3 classes and more faces than classes to fit; it has {faces} in {classes}"
        )
