"""Mermaid and DOT text, and what Mermaid and Graphviz themselves make of it."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from eagle.plugins import render


@pytest.fixture
def nested(diagram):
    """Unbuilt, with frames two deep in a branch of a group, and an arrow to a sibling."""
    boxes = [("a", 0, 0, False), ("b", 1, 0, False, (0,)), ("c", 1, 0, True, (0, 1))]
    boxes += [("d", 1, 0, False, (0,)), ("e", 1, 1, False), ("f", 2, 0, False)]
    arrows = [(0, 1, "x"), (0, 1, "x"), (0, 1, "v"), (1, 2, "y"), (2, 4, "z"), (0, 5, "x")]
    return diagram(boxes, arrows, ["repeat ≤ 9", "skip if guard"], built=False)


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def run(command, text):
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_mermaid_of_a_fork_that_joins_in_a_conditional(diagram):
    boxes = [("seed", 0, 0, True), ("left", 1, 0, True), ("right", 1, 1, True)]
    arrows = [(0, 1, "x"), (0, 2, "x"), (1, 3, "left_out"), (2, 3, "right_out")]
    drawn = diagram([*boxes, ("combine", 2, 0, True, (0,))], arrows, ["skip if guard"])
    assert render("mermaid", drawn).split("\n") == [
        "flowchart TD",
        '  n0["seed<br/>work_share"]',
        '  n1["left<br/>work_share"]',
        '  n2["right<br/>work_share"]',
        '  subgraph f0["skip if guard"]',
        '    n3["combine<br/>work_share"]',
        "  end",
        '  n0 -->|"x"| n1',
        '  n0 -->|"x"| n2',
        '  n1 -->|"left_out"| n3',
        '  n2 -->|"right_out"| n3',
        "  classDef opaque stroke-dasharray: 4 2",
        "  class n0,n1,n2,n3 opaque",
    ]


def test_mermaid_nests_frames(nested):
    assert render("mermaid", nested).split("\n")[2:10] == [
        '  subgraph f0["repeat ≤ 9"]',
        '    n1["b"]',
        '    subgraph f1["skip if guard"]',
        '      n2["c"]',
        "    end",
        '    n3["d"]',
        "  end",
        '  n4["e"]',
    ]


def test_mermaid_itself_shows_names_literally(diagram, chain, awkward, nested):
    folder = os.environ.get("MERMAID_DIR")
    require(
        shutil.which("node") and folder and Path(folder, "node_modules", "mermaid").is_dir(),
        "node, and MERMAID_DIR set to a folder with npm's mermaid and jsdom",
    )
    drawings = [chain(list(awkward)), nested, chain([""]), diagram([])]
    sources = [*(render("mermaid", drawn) for drawn in drawings), 'flowchart TD\n  n0["a"b"]']
    script = Path(__file__).with_name("read_mermaid.mjs")
    names, nest, blank, empty, bad = json.loads(run(["node", script], json.dumps(sources)))

    assert "error" in bad
    assert [shown.get("error") for shown in (names, nest, blank, empty)] == [None] * 4
    shown = list(awkward.values())
    assert sorted(names["boxes"]) == sorted(f"{name}\nwork_share" for name in [*shown, "last"])
    assert sorted(names["frames"]) == sorted(names["edges"]) == sorted(shown)
    assert {kind: sorted(words) for kind, words in nest.items()} == {
        "boxes": list("abcdef"),
        "opaque": ["c"],
        "frames": ["repeat ≤ 9", "skip if guard"],
        "edges": ["x", "x,v", "y", "z"],
    }


def test_graphviz_itself_shows_names_literally(diagram, chain, awkward, nested):
    require(shutil.which("dot"), "Graphviz's dot on the PATH")

    def read(drawn):
        svg = ElementTree.fromstring(run(["dot", "-Tsvg"], render("dot", drawn)))
        parts = (g for g in svg.findall(".//{*}g") if g.get("class") in ("node", "edge", "cluster"))
        return {g.findtext("{*}title"): [t.text for t in g.findall(".//{*}text")] for g in parts}

    shown = read(chain(list(awkward)))
    for i, name in enumerate(awkward.values()):
        assert shown[f"n{i}"] == [name, "work_share"]
        assert shown[f"cluster_f{i}"] == shown[f"n{i}->n{i + 1}"] == [name]
    assert read(diagram([])) == {}
    assert read(diagram([("力" * 6000, 0, 0, False)], built=False)) == {"n0": ["力" * 6000]}

    graph = json.loads(run(["dot", "-Tjson"], render("dot", nested)))
    labels = {part["_gvid"]: part["label"] for part in graph["objects"]}
    assert {
        part["label"]: sorted(labels[i] for i in part["nodes"])
        for part in graph["objects"]
        if "nodes" in part
    } == {"group": list("bcde"), "repeat ≤ 9": list("bcd"), "skip if guard": ["c"]}
    assert [part["label"] for part in graph["objects"] if part.get("style") == "dashed"] == ["c"]
    edges = sorted((labels[e["tail"]], labels[e["head"]], e["label"]) for e in graph["edges"])
    assert edges == [("a", "b", "x,v"), ("a", "f", "x"), ("b", "c", "y"), ("c", "e", "z")]
