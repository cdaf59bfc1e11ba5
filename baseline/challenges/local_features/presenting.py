"""The table of average precisions, and the precision-recall plots."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from baseline.challenges.local_features.precision import MEASURES, Rating
from baseline.evaluation.plots import plotting
from baseline.evaluation.tables import format_table


def precision_table(ratings: Sequence[Rating], measure: str) -> str:
    def cell(value: float | None) -> str:
        return "not scored" if value is None else f"{value:.4f}"

    rows = [[f"{MEASURES[measure]} AP", *(rating.label for rating in ratings)]]
    rows += [[name, *(cell(rating.ap(name, measure)) for rating in ratings)] for name in ratings[0].classes]
    rows += [[name, *["no positives"] * len(ratings)] for name in ratings[0].without_positives]
    return format_table([*rows, ["mAP", *(cell(rating.mean(measure)) for rating in ratings)]])


def plot_precision(ratings: Sequence[Rating], name: str, measure: str, path: Path) -> None:
    """One class. Between two positives, precision sinks with each negative and rises with the next positive."""
    with plotting(path, name, "Recall", "Precision", "best") as axes:
        for number, rating in enumerate(ratings):
            if ranking := rating.classes[name]:
                hits = np.arange(1, len(ranking.precision) + 1)
                before = (hits - 1) / np.maximum(hits / ranking.precision - 1, 1)
                x = np.column_stack([hits - 1, hits]).ravel() / len(hits)
                y = np.column_stack([before, ranking.precision]).ravel()
                label = f"{rating.label} ({MEASURES[measure]} AP {rating.ap(name, measure):.3f})"
                axes.plot(x[1:], y[1:], color=f"C{number}", label=label, marker="o", markersize=3, markevery=[-1])
        axes.set(xlim=(0, 1.01), ylim=(0, 1.02))
