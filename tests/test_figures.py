"""Plots, LaTeX tables and drawn pictures that go into a paper as they are."""

import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from score_files import lay_out, random_case, write_rows

import baseline
from baseline.evaluation.plots import plot_curves
from baseline.imaging.drawing import picture_name, with_boxes


@pytest.fixture
def case():
    (faces, weak), (_, strong) = random_case(80, 0, 1), random_case(80, 1, 3)
    return lay_out(faces), [write_rows("$w$.txt", weak), write_rows("strong.txt", strong)]


@pytest.fixture
def evaluate(cli, case):
    return lambda *options, **how: cli("evaluate", "recognition", "-d", case[0], "-r", *case[1], *options, **how)


def test_a_pdf_has_the_given_size_and_no_type_3_font(evaluate):
    Path("old.mplstyle").write_text("pdf.fonttype: 3")
    evaluate("-w", "plot.pdf", "--size", 3, 2, "-l", r"$\alpha$", "b", "--style", "old.mplstyle")
    pdf = Path("plot.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 216 144 ]" in pdf
    assert b"/FontFile2" in pdf
    assert b"Type3" not in pdf


def test_a_style_file_and_a_title_are_honoured(evaluate):
    Path("mine.mplstyle").write_text("font.size: 11\nsvg.fonttype: none\naxes.prop_cycle: cycler(color=['123456'])")
    evaluate("-w", "plot.svg", "--style", "mine.mplstyle", "--title", "Costs $5")
    svg = Path("plot.svg").read_text()
    assert re.search(r"11px.*>Costs \$5<", svg)
    assert re.search("stroke-dasharray.*stroke: #123456", svg)
    assert ">$w$<" in svg  # a file's name is no formula


def test_curves_go_into_the_users_axes_with_their_bands(case):
    curves = baseline.evaluate("recognition", *case, resamples=200, points=[5])
    axes = Figure().add_subplot()
    for curve in curves:
        plot_curves(curve, axes, bands=True, xlim=(2, 50), ylim=(0.1, 0.9))
    lines = [line for line in axes.lines if line.get_gid() != "guide"]
    assert len({line.get_color() for line in lines}) == len({line.get_linestyle() for line in lines}) == 2
    assert (axes.get_xlim(), axes.get_ylim()) == ((2, 50), (0.1, 0.9))
    for curve, band in zip(curves, axes.collections, strict=True):
        x, y = band.get_paths()[0].vertices.T
        assert (y[x == 5].min(), y[x == 5].max()) == curve.operating_points()[0].interval


@pytest.mark.parametrize(
    ("label", "latex"),
    [
        (r"a_1 $\lambda_2=10^{-3}$", r"a\_1 $\lambda_2=10^{-3}$"),
        (r"$\input{x}$ 5$", r"\$\textbackslash{}input\{x\}\$ 5\$"),
        (r"$\text{\input x}$", r"\$\textbackslash{}text\{\textbackslash{}input x\}\$"),
        ("[1] $a#b$ x--y", r"{}[1] \$a\#b\$ x-{}-y"),
    ],
)
def test_only_a_formula_is_typeset(evaluate, label, latex):
    Path("text.mplstyle").write_text("svg.fonttype: none")
    evaluate("-l", label, "b", "--table", "t.tex", "-w", "p.svg", "--style", "text.mplstyle")
    assert f"\n{latex} & " in Path("t.tex").read_text()
    assert (f">{label}</text>" in Path("p.svg").read_text()) == ("lambda" not in label)


def test_the_latex_table_has_a_row_per_system_and_the_best_in_bold(evaluate, case):
    evaluate("--table", "t.tex", "--at", 3, "0.5/image", "-w", "p.svg")
    weak, strong = ([100 * curve.at(n).rate for n in (3, 40)] for curve in baseline.evaluate("recognition", *case))
    table = Path("t.tex").read_text()
    assert table.count(r"\begin{tabular}") == 1
    assert table[table.index("System") :].splitlines()[:5] == [
        r"System & 3 & 0.5/image \\",
        r"\midrule",
        rf"\$w\$ & {weak[0]:.1f} & {weak[1]:.1f} \\",
        rf"strong & \textbf{{{strong[0]:.1f}}} & \textbf{{{strong[1]:.1f}}} \\",
        r"\bottomrule",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [("--size 0 3", "inches"), ("--xlim 0 10", "logarithmic"), ("--ylim 1 0", "lower one"), ("--style no", "neither")],
)
def test_refusals(evaluate, options, message):
    assert message in evaluate(*options.split(), status=1).stderr


def test_curves_of_different_measures_share_no_plot_or_table(case):
    curves = [baseline.evaluate(kind, *case)[0] for kind in ("detection", "recognition")]
    for write, name in (baseline.plot_curves, "p.pdf"), (baseline.write_table, "t.tex"):
        with pytest.raises(baseline.BaselineError, match="same measure"):
            write(curves, name)


def test_a_weak_box_looks_weak():
    boxes = np.array([[10, 40, 40, 40], [110, 40, 40, 40]])
    picture = with_boxes(np.zeros((100, 200, 3), np.uint8), boxes, ["", ""], scores=np.array([0.99, 0.3]))
    strong, weak = (np.sum(half) for half in np.hsplit(np.array(picture.convert("L")), 2))
    assert 0 < weak < strong / 4


def test_drawn_pictures_have_one_ending_and_are_forgotten_with_those_of_the_last_release(cli, data):
    drawn = baseline.detect(data, limit=2, display=True).files["pictures"]
    first, second = baseline.Protocol(data).validation.files[:2]
    assert sorted(file.name for file in drawn.iterdir()) == [first, second]
    (drawn / f"{first}.jpg").write_bytes((drawn / first).read_bytes())
    cli("forget", "-d", data, "-f", first, "--yes")
    assert [file.name for file in drawn.iterdir()] == [second]
    assert [picture_name(name, {"a.png", "a.png.jpg"}) for name in ("a.png", "a.png.jpg", "b.JPG")] == [
        *("a.png.jpg", "a.png.jpg.jpg", "b.JPG")
    ]
