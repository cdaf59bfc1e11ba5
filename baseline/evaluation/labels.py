"""Users' labels in a plot and in LaTeX. With `math`, a formula between dollars is typeset; all else stays text."""

import re
from collections.abc import Iterator

from matplotlib.mathtext import MathTextParser

FORMULA = re.compile(r"((?<!\\)\$[^$]+(?<!\\)\$)")
# matplotlib draws these as they are, whereas LaTeX would act on them.
NOT_PORTABLE = re.compile(r"(?<!\\)[%#&]|\^\^|\\text\s*\{[^}]*[\\_^]")
LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
}


def for_plot(label: str, math: bool = False) -> str:
    return "".join(part if formula else part.replace("$", r"\$") for part, formula in _parts(label, math))


def for_latex(label: str, math: bool = False) -> str:
    parts = _parts(" ".join(label.split()), math)
    text = "".join(part if formula else _escaped(part) for part, formula in parts)
    return re.sub(r"^(?=[\[*])", "{}", text)  # or the end of the row above would take it for its argument


def _escaped(text: str) -> str:
    text = re.sub(r"(?<![^\s\[=])-(?=\d)", "$-$", text.translate(str.maketrans(LATEX)))
    return re.sub("-(?=-)", "-{}", text)  # two hyphens would become a dash


def _parts(label: str, math: bool) -> Iterator[tuple[str, bool]]:
    """The label's pieces, and whether each is a formula."""
    for at, part in enumerate(FORMULA.split(label)):
        yield part, math and at % 2 == 1 and _is_formula(part)


def _is_formula(text: str) -> bool:
    try:
        MathTextParser("path").parse(text)
    except ValueError:
        return False
    return not NOT_PORTABLE.search(text)
