"""Lays out a box or a frame as a block, which has lines in at the top and out at the bottom."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

from eagle_viz.layout.marks import BoxShape, FrameShape, Label, Mark, SizedText

# Wide enough that one of two inlets can move to the middle, under a line from the box above.
_INLET_SPACING = 4


class Inlet(NamedTuple):
    """Where a line enters a block. `feed` is its index among the lines into that block."""

    x: int
    y: int
    feed: int
    tip: bool = False
    #: How far it may move to the left and to the right, to meet its line without a bend.
    slack: tuple[int, int] = (0, 0)


class Outlet(NamedTuple):
    """Where a line leaves a block, and the boxes that it goes to, one bit each."""

    x: int
    y: int
    targets: int


@dataclass
class Block:
    """A piece of a layout. Columns count from its axis, and rows from its top."""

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

    def widen(self, columns: list[int]) -> None:
        """Widens the block until it has these columns."""
        self.left, self.right = min([self.left, *columns]), max([self.right, *columns])


def box(
    name: SizedText, opaque: bool, feeds: int, sends: dict[SizedText, int], min_width: int
) -> Block:
    """Makes a box with an inlet for each feed, and an outlet for each label in `sends`."""
    # Lines that go far leave on the right, where they can turn aside without a crossing.
    labels = sorted(sends, key=lambda label: sends[label].bit_length())
    starts = [0, *itertools.accumulate(label.width + 2 for label in labels[:-1])]
    inside = max(name.width, starts[-1] + 1, _INLET_SPACING * (feeds - 1) + 1)
    half = max(inside + 4, min_width) // 2
    block = Block(-half, half, 4 if labels else 3)
    block.marks.append(BoxShape(-half, 0, 2 * half + 1, name, opaque))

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


def framed(inner: Block, title: SizedText, title_on_line: bool) -> Block:
    """Puts a frame around a block, wide enough for a title that keeps clear of the lines."""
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
    block = Block(left, right, inner.height + 2, inner.head + 1, inner=[(0, 1, inner)])
    block.inlets = [Inlet(inlet.x, inlet.y + 1, inlet.feed, inlet.tip) for inlet in inner.inlets]
    block.outlets = [outlet._replace(y=outlet.y + 1) for outlet in inner.outlets]
    block.marks = [FrameShape(left, 0, right - left + 1, block.height, title, start - left)]
    return block


def flattened(block: Block) -> list[Mark]:
    """Lists every mark, outer ones first, with columns counted from the block's left."""
    marks: list[Mark] = []
    pending = [(-block.left, 0, block)]
    while pending:
        x, y, block = pending.pop()
        marks += [mark._replace(x=mark.x + x, y=mark.y + y) for mark in block.marks]
        pending += [(x + dx, y + dy, inner) for dx, dy, inner in reversed(block.inner)]
    return marks
