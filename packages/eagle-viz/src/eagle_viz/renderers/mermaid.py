"""Writes a diagram as a Mermaid flowchart."""

import re

from eagle.drawing import Diagram
from eagle_viz import wording
from eagle_viz.layout.outline import outline, walk

# Mermaid reads HTML, Markdown, formulas, icons and even `direction TB` inside quotes. So all of
# ASCII's punctuation goes by number, unless it stands where it is known to mean nothing.
_MEANINGFUL = re.compile(
    r"""
      [!-+/:-@\[-^`{-~]
    | (?<![^\W_]) [-._] | [-._] (?![^\W_])
    | ^\s | \s$ | (?<=\s)\s | (?<=direction)\s
    """,
    re.VERBOSE,
)
# Even once it has decoded the numbers, it looks for line breaks, formulas, icons and its own
# stand-ins for a number. An invisible tag in the middle of each hides it.
_SEAMS = re.compile(r"(?<=\\)(?=n)|(?<=\$)(?=\$)|(?<=:)(?=fa-)|(?<=\ufb02)(?=°)|(?<=¶)(?=ß)")


def draw(diagram: Diagram) -> str:
    """Gives the flowchart's source: its boxes in their frames, and then its links."""
    shape = outline(diagram)
    lines = ["flowchart TD"]
    for event, index, depth in walk(shape.root.layers):
        indent = "  " * (depth + 1)
        if event == "open":
            lines.append(f'{indent}subgraph f{index}["{_literal(diagram.frames[index].label)}"]')
        elif event == "close":
            lines.append(f"{indent}end")
        else:
            box = diagram.boxes[index]
            schedule = wording.schedule(diagram, box.stage)
            below = f"<br/>{_literal(schedule)}" if schedule else ""
            lines.append(f'{indent}n{index}["{_literal(box.name)}{below}"]')
    for (src, dst), planes in sorted(shape.links.items()):
        lines.append(f'  n{src} -->|"{_literal(wording.plane_list(planes))}"| n{dst}')
    if opaque := [f"n{i}" for i, box in enumerate(diagram.boxes) if box.opaque]:
        lines += ["  classDef opaque stroke-dasharray: 4 2", f"  class {','.join(opaque)} opaque"]
    return "\n".join(lines)


def _literal(text: str) -> str:
    """Spells text so that Mermaid shows it as it is."""
    # Mermaid refuses an empty string.
    pieces = _SEAMS.split(wording.escaped(text) or " ")
    return "<wbr>".join(_MEANINGFUL.sub(lambda found: f"#{ord(found[0])};", p) for p in pieces)
