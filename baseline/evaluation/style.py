"""How plots look: sized for one column of a paper, and legible in grey and to the colour-blind."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import rc_context, rcParams, rcParamsDefault
from matplotlib.rcsetup import cycler

from baseline.core.errors import BaselineError

# Okabe and Ito's colours, less the yellow. With one dash fewer than colours, 42 curves differ.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DASHES = ("-", "--", "-.", (0, (1, 1)), (0, (7, 1.5)), (0, (3, 1, 1, 1, 1, 1)))
LINES: dict[Any, Any] = {"axes.prop_cycle": cycler(color=COLOURS), "legend.handlelength": 3}
PAGE: dict[Any, Any] = {
    **{"figure.figsize": (3.4, 2.7), "savefig.dpi": 300, "font.size": 8, "axes.titlesize": "medium"},
    **{"lines.linewidth": 1.2, "axes.grid": True, "grid.color": "0.9"},
    **{"legend.fontsize": 7, "legend.labelspacing": 0.3, "legend.columnspacing": 1},
}
# Publishers refuse Type 3 fonts, and LaTeX would act on users' text.
FIXED: dict[Any, Any] = {"pdf.fonttype": 42, "text.usetex": False, "text.parse_math": False}


@contextmanager
def styled(style: str | Path | None = None, only_lines: bool = False) -> Iterator[None]:
    """Our defaults yield to the user's matplotlib settings, and those to `style`: a style file or a style's name."""
    wanted = LINES if only_lines else LINES | PAGE
    ours = {key: value for key, value in wanted.items() if rcParams[key] == rcParamsDefault[key]}
    with rc_context(ours), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        if style is not None:
            if not Path(style).is_file() and style not in matplotlib.style.available:
                raise BaselineError(f"{style} is neither a matplotlib style file nor the name of one of its styles")
            try:
                matplotlib.style.use(Path(style) if Path(style).is_file() else style)
            except UnicodeDecodeError:
                raise BaselineError(f"the style file {style} is not UTF-8 text") from None
        rcParams.update(FIXED)
        yield


def line_style(number: int) -> dict[str, Any]:
    """A style's own colours and dashes win."""
    styles = list(rcParams["axes.prop_cycle"])
    return {"linestyle": DASHES[number % len(DASHES)], **styles[number % len(styles)]}
