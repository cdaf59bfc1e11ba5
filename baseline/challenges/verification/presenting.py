"""ROCs as a table, a plot and a CSV file."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from baseline.challenges.verification.masks import UNOFFICIAL
from baseline.challenges.verification.roc import Roc
from baseline.core.files import writing
from baseline.evaluation.plots import log_axis, plotting
from baseline.evaluation.tables import format_table

BLOCK = 100_000  # rows of the CSV file
LOWEST_FAR = 1e-6


def roc_table(rocs: Sequence[Roc]) -> str:
    """A row per experiment."""
    rows: list[list[object]] = [
        ["", *(f"VR at FAR {far:g}" for far in rocs[0].at_far), "AUC", "matches", "non-matches"]
    ]
    for roc in rocs:
        rates = [point.vr for point in roc.at_far.values()] + [roc.auc]
        rows.append([_name(roc), *(f"{rate:.4f}" for rate in rates), f"{roc.matches:,}", f"{roc.non_matches:,}"])
    return format_table(rows)


def plot_rocs(rocs: Sequence[Roc], path: str | Path) -> None:
    """Steps, since the verification rate is never interpolated."""
    low = min(max(0.5 / max(roc.non_matches for roc in rocs), LOWEST_FAR), 5e-4)
    legend = "upper left" if max(roc.at_far[0.01].vr for roc in rocs) < 0.7 else "lower right"
    with plotting(path, "ROC", "False accept rate", "Verification rate", legend) as axes:
        for roc in rocs:
            rises = np.append(np.flatnonzero(np.diff(roc.vr, prepend=-1)), -1)
            # A log axis has no zero: what is reached without a false accept is drawn from the left edge.
            axes.plot(np.maximum(roc.far[rises], low / 2), roc.vr[rises], drawstyle="steps-post", label=_name(roc))
        axes.axvline(0.001, linestyle=":", color="grey")
        axes.set_ylim(0, 1.02)
        log_axis(axes, low, 1)
        axes.xaxis.set_major_formatter(lambda value, _: np.format_float_positional(value, 10, trim="-"))


def write_roc(roc: Roc, path: str | Path) -> None:
    with writing(path, "wb") as stream:
        stream.write(b"threshold,far,vr\ninf,0.0,0.0\n")
        for start in range(1, len(roc.thresholds), BLOCK):
            columns = (column[start : start + BLOCK].tolist() for column in (roc.thresholds, roc.far, roc.vr))
            # The JSON encoder prints exact floats several times as fast as Python does.
            stream.write(msgspec.json.encode(list(zip(*columns, strict=True)))[2:-2].replace(b"],[", b"\n") + b"\n")


def _name(roc: Roc) -> str:
    return roc.label + UNOFFICIAL * roc.unofficial
