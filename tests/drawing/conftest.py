"""Diagrams made by hand, and names that are awkward to draw."""

import pytest

from eagle.drawing import Arrow, Box, Diagram, Frame

_AWKWARD = [
    *('say "hi"', "it's", "a[0]", "f(x) {y}", "C:\\new\\N", "end\\", "<b>bold</b>", "<br/>"),
    *("#35;", "#1", "a & b", "&amp;", "&#60;", "`code`", "%% no", "%%{init: {}}%%", "a|b", "a;b"),
    *("$a_$", "$$x^2$$", "\\$", "*a*", "__init__", "_a_", "1. one", "- dash", "a --> b", "end"),
    *("fa:fa-user", "direction LR", "style:#f;", "www.example.org", "\ufb02°°35\xb6ß", "~~a~~"),
    *("推力", "θ̇", "e\u0301", "🚀", "👩\u200d🔬", "❤\ufe0f"),
]
_ESCAPED = {
    "two\nlines": "two\\nlines",
    "a\tb\r": "a\\tb\\r",
    "\x1b[31m\x00": "\\x1b[31m\\x00",
    "\u202eabc\u2028": "\\u202eabc\\u2028",
    "\ud800": "\\ud800",
    "\u0301a\u200d": "\\u0301a\\u200d",
}


@pytest.fixture(scope="session")
def awkward():
    """Each name, and how it must appear."""
    return {name: name for name in _AWKWARD} | _ESCAPED


@pytest.fixture(scope="session")
def diagram():
    """Makes a diagram of `Box` tuples, `(src, dst, plane)` arrows and frames' labels."""

    def make(boxes, arrows=(), frames=(), built=True):
        boxes = tuple(Box(*box) for box in boxes)
        stages = boxes[-1].stage + 1 if boxes else 0
        return Diagram(
            boxes,
            tuple(map(Frame, frames)),
            tuple(Arrow(*arrow, "RAW") for arrow in arrows),
            len({box.frames[:1] or i for i, box in enumerate(boxes)}),
            tuple(sorted({box.stage for box in boxes if box.branch})),
            "cpu" if built else None,
            ("work_share",) * stages if built else (),
        )

    return make


@pytest.fixture(scope="session")
def chain(diagram):
    """Makes a chain in which each name is that of a box, its frame and the plane it writes."""

    def make(names, framed=True):
        boxes = [(name, i, 0, i % 2 == 1, (i,) * framed) for i, name in enumerate(names)]
        arrows = [(i, i + 1, name) for i, name in enumerate(names)]
        return diagram([*boxes, ("last", len(boxes), 0, False)], arrows, names)

    return make
