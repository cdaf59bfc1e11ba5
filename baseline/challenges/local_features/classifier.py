"""The fixed classifier that rates a submission: words, histograms, a kernel, then SRKDA and an SVM."""

import logging

import numpy as np
import torch
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC

from baseline.challenges.local_features.codebook import Codebook, Sample, cluster
from baseline.challenges.local_features.kernel import kernels
from baseline.challenges.local_features.submission import Submission
from baseline.challenges.local_features.voc import ImageSet
from baseline.core.devices import describe
from baseline.core.errors import BaselineError
from baseline.core.progress import progress

log = logging.getLogger(__name__)
RIDGE, COST = 0.01, 10


def srkda(among: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    """With two classes, SRKDA is ridge regression on the centred labels."""
    return KernelRidge(alpha=RIDGE, kernel="precomputed").fit(among, labels - labels.mean()).predict(test)


def svm(among: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    return SVC(kernel="precomputed", C=COST).fit(among, labels).decision_function(test)


CLASSIFIERS = {"srkda": srkda, "svm": svm}


def classify(
    submission: Submission, training: ImageSet, test: ImageSet, words: int, seed: int, device: torch.device
) -> dict[str, dict[str, np.ndarray]]:
    """For each classifier and each class with positives in `test`, the scores of the test images."""
    names = [name for name, labels in test.labels.items() if (labels == 1).any()]
    for name in names:
        if not {-1, 1} <= set(training.labels[name]):
            raise BaselineError(f"{name}_{training.name}.txt needs both positive and negative images")
    codebook = Codebook(fit_words(submission, training, words, seed), device)
    rows = {image: row for row, image in enumerate(training.images + test.images)}
    histograms = np.empty((len(rows), words))
    for image, descriptors in submission.read(f"histograms on {describe(device)}"):
        histograms[rows[image]] = codebook.histogram(descriptors)
    log.info("computing the kernel")
    among, across = kernels(histograms[: len(training.images)], histograms[len(training.images) :], device)
    scores: dict[str, dict[str, np.ndarray]] = {classifier: {} for classifier in CLASSIFIERS}
    for name in progress("classifying", len(names), "class", iterable=names):
        clear = np.flatnonzero(training.labels[name])
        given = among[np.ix_(clear, clear)], training.labels[name][clear], across.take(clear, 1)
        for classifier, predict in CLASSIFIERS.items():
            scores[classifier][name] = predict(*given)
    return scores


def fit_words(submission: Submission, training: ImageSet, words: int, seed: int) -> np.ndarray:
    """Passes over the test files too, but only to find a broken one before the long work."""
    sample, known = Sample(seed), set(training.images)

    def pick(image: str, count: int) -> np.ndarray:
        return sample.pick(image, count) if image in known else np.zeros(0, int)

    for image, descriptors in submission.read("sampling", pick):
        if image in known:
            sample.add(descriptors)
    descriptors = sample.descriptors()
    log.info("clustering %s descriptors into %s words", f"{len(descriptors):,}", f"{words:,}")
    return cluster(descriptors, words, seed)
