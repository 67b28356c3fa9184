"""The renderers as a user reaches them, through `eagle.Graph`."""

import numpy as np

import eagle
from eagle.graph import opaque


def node(reads=(), **writes):
    return opaque(lambda: None, reads=dict(reads), writes=writes)


def test_a_fork_that_joins_in_a_conditional(capsys):
    x, a, b, out = np.zeros((4, 8))
    guard = eagle.SkipGuard.nonzero(np.ones(1, np.uint32))
    graph = eagle.Graph().add_node(node(x=x), name="seed")
    graph.add_group([node({"x": x}, a=a), node({"x": x}, b=b)], names=["left", "right"])
    graph.add_node(eagle.skippable(node({"a": a, "b": b}, out=out), guard), name="combine")
    graph.build().show()
    assert capsys.readouterr().out.split("\n") == [
        "eagle.Graph  4 nodes · 1 group · backend: cpu",
        "",
        "  stage 0 work_share       ┌╌╌╌╌╌╌╌┐",
        "                           ╎ seed  ╎",
        "                           └╌╌╌┬╌╌╌┘",
        "                               x",
        "                         ┌─────┴─────┐",
        "  stage 1 work_share ┌╌╌╌┴╌╌╌┐   ┌╌╌╌┴╌╌╌┐",
        "                     ╎ left  ╎   ╎ right ╎",
        "                     └╌╌╌┬╌╌╌┘   └╌╌╌┬╌╌╌┘",
        "                         a           b",
        "                         └─────┬─────┘",
        "                      ╭─ skip if guard ─╮",
        "  stage 2 work_share  │ ┌╌╌╌╌╌╌┴╌╌╌╌╌╌┐ │",
        "                      │ ╎   combine   ╎ │",
        "                      │ └╌╌╌╌╌╌╌╌╌╌╌╌╌┘ │",
        "                      ╰─────────────────╯",
        "",
    ]
    assert '  n1 -->|"a"| n3' in graph.to_mermaid().split("\n")
    assert '  n1 -> n3 [label="a"];' in graph.to_dot().split("\n")
    words = {text.get_text() for text in graph.plot().axes[0].texts}
    assert {"seed", "left", "right", "combine", "skip if guard", "work_share"} < words
    assert "image/png" in graph._repr_mimebundle_()


def test_siblings_that_build_would_refuse(capsys):
    shared = np.zeros(8)
    siblings = [node(out=shared), node({"in": shared[2:]})]
    eagle.Graph().add_group(siblings, names=["first", "second"]).show()
    assert capsys.readouterr().out.split("\n")[2:] == [
        "  stage 0  ┌╌╌╌╌╌╌╌┐",
        "           ╎ first ╎",
        "           └╌╌╌┬╌╌╌┘",
        "               out",
        "               │",
        "          ┌╌╌╌╌┴╌╌╌╌┐",
        "          ╎ second  ╎",
        "          └╌╌╌╌╌╌╌╌╌┘",
        "",
    ]
