"""The text picture: its look, awkward names and terminals without Unicode."""

import io
import sys

import pytest
from wcwidth import wcswidth

from eagle.plugins import render

PAIR = [("scale", 0, 0, False), ("shift", 1, 0, False)], [(0, 1, "y")]
GUARDED = (
    [("reset", 0, 0, True), ("refine", 1, 0, True, (0,))],
    [(0, 1, "field"), (0, 1, "field")],
    ["skip if guard"],
)


@pytest.fixture
def text(monkeypatch):
    """Draws as for a terminal with the given encoding."""

    def draw(diagram, encoding="utf-8"):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
            return render("text", diagram)

    return draw


def test_an_unbuilt_pair(text, diagram):
    assert text(diagram(*PAIR, built=False)).split("\n") == [
        "eagle.Graph  2 nodes · 0 groups · backend: (not built)",
        "",
        "  stage 0 ┌───────┐",
        "          │ scale │",
        "          └───┬───┘",
        "              y",
        "              │",
        "  stage 1 ┌───┴───┐",
        "          │ shift │",
        "          └───────┘",
    ]


def test_a_built_pair_has_its_schedule(text, diagram):
    assert text(diagram(*PAIR)).split("\n") == [
        "eagle.Graph  2 nodes · 0 groups · backend: cpu",
        "",
        "  stage 0 work_share ┌───────┐",
        "                     │ scale │",
        "                     └───┬───┘",
        "                         y",
        "                         │",
        "  stage 1 work_share ┌───┴───┐",
        "                     │ shift │",
        "                     └───────┘",
    ]


def test_a_join(text, diagram):
    boxes = [("square", 0, 0, True), ("root", 0, 1, True), ("combine", 1, 0, True)]
    assert text(diagram(boxes, [(0, 2, "left"), (1, 2, "right")])).split("\n") == [
        "eagle.Graph  3 nodes · 1 group · backend: cpu",
        "",
        "  stage 0 work_share ┌╌╌╌╌╌╌╌╌╌┐   ┌╌╌╌╌╌╌╌┐",
        "                     ╎ square  ╎   ╎ root  ╎",
        "                     └╌╌╌╌┬╌╌╌╌┘   └╌╌╌┬╌╌╌┘",
        "                          left         right",
        "                          └─────┬──────┘",
        "  stage 1 work_share       ┌╌╌╌╌┴╌╌╌╌┐",
        "                           ╎ combine ╎",
        "                           └╌╌╌╌╌╌╌╌╌┘",
    ]


def test_a_conditional(text, diagram):
    assert text(diagram(*GUARDED)).split("\n") == [
        "eagle.Graph  2 nodes · 0 groups · backend: cpu",
        "",
        "  stage 0 work_share      ┌╌╌╌╌╌╌╌┐",
        "                          ╎ reset ╎",
        "                          └╌╌╌┬╌╌╌┘",
        "                              field,fiel…",
        "                              │",
        "                     ╭─ skip if guard ─╮",
        "  stage 1 work_share │ ┌╌╌╌╌╌╌┴╌╌╌╌╌╌┐ │",
        "                     │ ╎   refine    ╎ │",
        "                     │ └╌╌╌╌╌╌╌╌╌╌╌╌╌┘ │",
        "                     ╰─────────────────╯",
    ]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437"])
def test_ascii_where_the_encoding_lacks_a_character(text, diagram, encoding):
    assert text(diagram(*GUARDED[:2], ["repeat ≤ 10"]), encoding).split("\n") == [
        "eagle.Graph  2 nodes | 0 groups | backend: cpu",
        "",
        "  stage 0 work_share      +.......+",
        "                          : reset :",
        "                          +...+...+",
        "                              field,fiel...",
        "                              |",
        "                     .- repeat <= 10 --.",
        "  stage 1 work_share | +......+......+ |",
        "                     | :   refine    : |",
        "                     | +.............+ |",
        "                     '-----------------'",
    ]


def test_ascii_escapes_names(text, chain, awkward):
    picture = text(chain([*awkward, "─┼─"]), "ascii")
    assert picture.isascii()
    assert " \\u63a8\\u529b " in picture
    assert " \\u2500\\u253c\\u2500 " in picture


@pytest.mark.parametrize("stdout", [None, io.StringIO()])
def test_unicode_where_there_is_no_encoding(diagram, monkeypatch, stdout):
    monkeypatch.setattr(sys, "stdout", stdout)
    assert "┌───────┐" in render("text", diagram(*PAIR))


def test_an_empty_graph(text, diagram):
    assert (
        text(diagram([], built=False)) == "eagle.Graph  0 nodes · 0 groups · backend: (not built)"
    )


def test_awkward_names_are_literal_and_aligned(text, chain, awkward):
    for name, shown in (awkward | {"": ""}).items():
        title, top, middle, bottom, label, end = text(chain([name])).split("\n")[2:8]
        assert f" {shown} " in title
        assert middle.strip(" │") == shown
        assert label.strip(" │") == shown
        assert len({wcswidth(row) for row in (title, top, middle, bottom, label, end)}) == 1, name


@pytest.mark.parametrize(
    ("planes", "label"),
    [
        (["x", "x", "v"], "x,x,v"),
        (["temperature"], "temperature"),
        (["position", "position", "velocity"], "position,velocity…"),
        (["p" * 33], "p" * 32 + "…"),
        (["x" + "力" * 20], "x" + "力" * 15 + "…"),
    ],
)
def test_a_long_label_loses_its_repeats_first(text, diagram, planes, label):
    picture = text(diagram(PAIR[0], [(0, 1, plane) for plane in planes]))
    assert picture.split("\n")[5].strip() == label


def test_frames_nest_deeper_than_python_recurses(text, diagram):
    depth = sys.getrecursionlimit() // 2 + 50
    nested = diagram([("core", 0, 0, False, tuple(range(depth)))], frames=["f"] * depth)
    assert text(nested).count("╭─ f ") == depth
    assert render("mermaid", nested).count("subgraph") == depth
    assert render("dot", nested).count("subgraph") == depth


def test_edges_over_a_long_chain_do_not_widen_it(text, diagram):
    """One node feeds all, all feed the last, and each feeds the next and the third next."""

    def size(n):
        arrows = [(0, i, "dt") for i in range(1, n)] + [(i, n - 1, "w") for i in range(n - 1)]
        arrows += [(i, i + k, f"x{k}") for k in (1, 3) for i in range(n - k)]
        rows = text(diagram([("node", i, 0, False) for i in range(n)], arrows)).split("\n")
        return max(map(len, rows)), len(rows) / n

    (width, rows_each), (long_width, long_rows_each) = size(200), size(2000)
    assert long_width <= width + 2 < 80
    assert long_rows_each < rows_each * 1.1
