"""Writes a diagram in Graphviz's DOT language."""

import itertools

from eagle.drawing import Diagram
from eagle_viz import wording
from eagle_viz.layout.outline import outline, walk

# Graphviz reads escapes such as \N, and HTML's entities, in a plain label too.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
# Its scanner refuses a string of more than 16,384 bytes, but joins shorter ones.
_PIECE = 2000
_GROUP = 'style=filled; color="#eef2f7"; labeljust=l;'
# Graphviz lets edges cross a title. A small one in a wide margin is mostly out of their way.
_FRAME = 'style=rounded; color="#b4690e"; labeljust=l; fontsize=9; margin=26;'


def draw(diagram: Diagram) -> str:
    """Gives the graph's source, in which groups and frames are clusters."""
    shape = outline(diagram)
    lines = [
        "digraph eagle {",
        '  graph [fontname="Helvetica", fontsize=11];',
        '  node [shape=box, fontname="Helvetica", fontsize=12];',
        '  edge [fontname="Helvetica", fontsize=10];',
    ]
    groups = set(diagram.groups)
    layers = zip(shape.stages, shape.root.layers, strict=True)
    for stage, members in itertools.groupby(layers, lambda pair: pair[0]):
        if stage in groups:
            lines.append(f'  subgraph cluster_g{stage} {{ label="group"; {_GROUP}')
        for event, index, depth in walk(layer for _, layer in members):
            indent = "  " * (depth + (2 if stage in groups else 1))
            if event == "open":
                label = _literal(diagram.frames[index].label)
                lines.append(f"{indent}subgraph cluster_f{index} {{ label={label}; {_FRAME}")
            elif event == "close":
                lines.append(f"{indent}}}")
            else:
                box, schedule = diagram.boxes[index], wording.schedule(diagram, stage)
                label = _literal(box.name, schedule) if schedule else _literal(box.name)
                dashed = ", style=dashed" if box.opaque else ""
                lines.append(f"{indent}n{index} [label={label}{dashed}];")
        if stage in groups:
            lines.append("  }")
    for (src, dst), planes in sorted(shape.links.items()):
        lines.append(f"  n{src} -> n{dst} [label={_literal(wording.plane_list(planes))}];")
    return "\n".join([*lines, "}"])


def _literal(*lines: str) -> str:
    """Quotes lines of text so that Graphviz shows them as they are."""
    text = "\n".join(map(wording.escaped, lines))
    pieces = [text[i : i + _PIECE] for i in range(0, len(text), _PIECE)] or [""]
    return " + ".join('"' + p.translate(_ESCAPES).replace("\n", "\\n") + '"' for p in pieces)
