"""Figures: literal words, fonts, sizes, notebooks and the density of samples."""

import base64
import io
import re

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from eagle.drawing import Scatter
from eagle.plugins import render
from eagle_viz.figures import fonts
from eagle_viz.figures.picture import Picture


def words(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def png(figure):
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()


def test_awkward_names_are_literal(chain, awkward, caplog):
    figure = render("plot", chain(list(awkward)))
    assert type(figure) is Picture and isinstance(figure, Figure)
    png(figure)  # A missing glyph would warn, and a formula that does not parse would raise.
    assert not caplog.records
    for shown in awkward.values():
        # Which fonts are installed decides between a character and its escape.
        either = "".join(f"({re.escape(c)}|{re.escape(ascii(c)[1:-1])})" for c in shown)
        pattern = re.escape(shown) if shown.isascii() else either
        assert sum(bool(re.fullmatch(pattern, word)) for word in words(figure)) == 3, shown


def test_a_glyph_comes_from_another_font_or_is_escaped(chain):
    # Of matplotlib's own fonts, STIX has this one and DejaVu Sans does not.
    figure = render("plot", chain(["\u24b6"]))
    png(figure)
    assert "\u24b6" in words(figure)
    # matplotlib's font of placeholders claims these rare scripts, and no machine has them all.
    rare = [chr(code) for code in (0x16A40, 0x11D00, 0x1B170, 0x18800, 0x2CEB0)]
    assert any(fonts.escaped(char) == ascii(char)[1:-1] for char in rare)


def test_the_users_settings_neither_matter_nor_change(chain):
    plain = png(render("plot", chain(["$a_$"])))
    settings = {"text.usetex": True, "font.size": 30, "font.family": "serif", "font.weight": "bold"}
    with matplotlib.rc_context(settings | {"figure.autolayout": True}):
        before = dict(matplotlib.rcParams.copy().items())
        assert png(render("plot", chain(["$a_$"]))) == plain
        assert dict(matplotlib.rcParams.copy().items()) == before


def test_stages_have_their_schedule_and_groups_are_named(diagram):
    boxes = [("a", 0, 0, False), ("b", 1, 0, False), ("c", 1, 1, True)]
    drawn = diagram(boxes)._replace(backend="cuda", schedule=("capture", "eager_host"))
    assert words(render("plot", drawn))[:5] == [
        "eagle.Graph   3 nodes · 1 group · backend: cuda",
        *("stage 0", "capture", "stage 1 · group", "eager_host"),
    ]


def test_an_empty_graph(diagram):
    figure = render("plot", diagram([], built=False))
    assert words(figure) == ["eagle.Graph   0 nodes · 0 groups · backend: (not built)"]
    assert png(figure).startswith(b"\x89PNG")


def test_a_long_chain_continues_in_strips(chain):
    names = [f"n{i}" for i in range(400)]
    figure = render("plot", chain(names, framed=False))
    assert max(figure.get_size_inches()) < 60
    assert set(names) < set(words(figure))
    assert min(text.get_fontsize() for text in figure.axes[0].texts) == 8


def test_a_very_wide_graph_gets_a_bounded_canvas_and_says_what_it_lacks(diagram):
    figure = render("plot", diagram([("node", 0, i, False) for i in range(2000)]))
    assert max(figure.get_size_inches()) < 151
    (header,) = words(figure)
    assert "too large to letter" in header


def test_a_notebook_gets_a_picture(chain):
    bundle = render("notebook", chain(["a"]))
    assert set(bundle) == {"image/png", "text/plain"}
    assert base64.b64decode(bundle["image/png"]) == png(render("plot", chain(["a"])))
    assert bundle["text/plain"] == render("text", chain(["a"]))


def test_a_notebook_gets_a_large_graph_as_text(chain):
    bundle = render("notebook", chain([f"n{i}" for i in range(300)]))
    assert set(bundle) == {"text/html", "text/plain"}
    assert " n299 " in bundle["text/html"]


@pytest.mark.parametrize("n", [0, 1, 100_000])
def test_a_scatter_counts_every_finite_sample(n):
    x, y = np.random.default_rng(0).normal(size=(2, n + 2))
    x[0], y[1] = np.nan, np.inf
    figure = render("scatter", Scatter(10 + x, y, "$a_$", "km east", "km north"))
    png(figure)
    axes, bar = figure.axes
    (mesh,) = axes.collections
    assert mesh.get_array().filled(0).sum() == n
    assert n == 0 or axes.get_xlim()[0] > axes.get_ylim()[1]
    assert axes.get_title() == "$a_$ (2 not finite, and not shown)"
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("km east", "km north")
    assert bar.get_ylabel() == "samples per cell"
