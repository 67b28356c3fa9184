"""Blocks: pieces of a layout with lines in at the top and out at the bottom; a box, a frame."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

from eagle_viz.layout.marks import Border, Label, Mark, Tile, Words

# Wide enough that one of two inlets can move to the middle, under a line from the box above.
_INLET_SPACING = 4


class Inlet(NamedTuple):
    """Where a line must come down to. `feed` counts among the lines that the block was offered."""

    x: int
    y: int
    feed: int
    tip: bool = False
    #: How far it may move to the left and to the right, to meet its line without a bend.
    slack: tuple[int, int] = (0, 0)


class Outlet(NamedTuple):
    """The top of a line that is still to be drawn, and the boxes it goes to, one bit each."""

    x: int
    y: int
    targets: int


@dataclass
class Block:
    """Columns count from the block's axis, and rows from its top."""

    left: int = 0
    right: int = 0
    height: int = 0
    #: The top row of its first box.
    head: int = 0
    inlets: list[Inlet] = field(default_factory=list)
    outlets: list[Outlet] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    #: Inner blocks with their offsets, so that no mark moves until the layout is complete.
    inner: list[tuple[int, int, "Block"]] = field(default_factory=list)


def box(name: Words, opaque: bool, feeds: int, sends: dict[Words, int], min_width: int) -> Block:
    """A box with an inlet for each feed, and an outlet for each label in `sends`."""
    # Lines that go far leave on the right, where they can turn aside without a crossing.
    labels = sorted(sends, key=lambda label: sends[label].bit_length())
    starts = [0, *itertools.accumulate(label.width + 2 for label in labels[:-1])]
    inside = max(name.width, starts[-1] + 1, _INLET_SPACING * (feeds - 1) + 1)
    half = max(inside + 4, min_width) // 2
    block = Block(-half, half, 4 if labels else 3)
    block.marks.append(Tile(-half, 0, 2 * half + 1, name, opaque))

    spacing = max(_INLET_SPACING, 2 * half // (feeds + 1))
    for feed in range(feeds):
        x = feed * spacing - (feeds - 1) * spacing // 2
        block.inlets.append(Inlet(x, 0, feed, True, (half - 2 + x, half - 2 - x)))
    for label, start in zip(labels, starts, strict=False):
        x = start - starts[-1] // 2
        block.marks.append(Label(x, 3, label))
        block.outlets.append(Outlet(x, 2, sends[label]))
        block.right = max(block.right, x + label.width - 1)
    return block


def framed(inner: Block, title: Words, title_on_line: bool) -> Block:
    left, right = inner.left - 2, inner.right + 2
    lines = sorted(inlet.x for inlet in inner.inlets)
    # A title keeps a space and a piece of the border between itself and a corner or a line.
    room = title.width + 5
    gaps = [a for a, b in itertools.pairwise([left, *lines, right]) if b - a >= room]
    if gaps:
        start = gaps[0] + 3
    elif not lines or (title_on_line and len(lines) == 1):
        right = max(right, left + room)
        start = left + 3
    elif lines == [0] or lines[0] - left >= right - lines[-1]:
        left = lines[0] - room
        start = left + 3
        if lines == [0]:
            right = max(right, -left)
    else:
        right = lines[-1] + room
        start = lines[-1] + 3
    height = inner.height + 2
    return Block(
        left,
        right,
        height,
        inner.head + 1,
        [Inlet(i.x, i.y + 1, i.feed, i.tip) for i in inner.inlets],
        [outlet._replace(y=outlet.y + 1) for outlet in inner.outlets],
        [Border(left, 0, right - left + 1, height, title, start - left)],
        [(0, 1, inner)],
    )


def flattened(block: Block) -> list[Mark]:
    """Every mark, outer ones first, with columns counted from the block's left."""
    marks: list[Mark] = []
    pending = [(-block.left, 0, block)]
    while pending:
        x, y, block = pending.pop()
        marks += [mark._replace(x=mark.x + x, y=mark.y + y) for mark in block.marks]
        pending += [(x + dx, y + dy, inner) for dx, dy, inner in reversed(block.inner)]
    return marks
