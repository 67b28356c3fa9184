"""Finds a free column for each line that skips layers."""

from dataclasses import dataclass

_CLEARANCE = 3
_SPACING = 2


@dataclass(eq=False)
class Bypass:
    """A vertical line beside the layers that an edge skips."""

    #: -1 on the left of the boxes, 1 on their right.
    side: int
    #: The layers that it passes.
    first: int
    last: int
    #: Its column; until `place` has run, the one that its line comes from.
    x: int


def place(bypasses: list[Bypass], extents: list[tuple[int, int]]) -> None:
    """Gives each bypass a free column, clear of the extent of every layer that it passes."""
    # The layers in which a column is taken, one bit each.
    taken: dict[int, int] = {}
    # Short ones go first and so lie inside, where long ones need not cross them.
    for bypass in sorted(bypasses, key=lambda bypass: bypass.last - bypass.first):
        side, passed = bypass.side, extents[bypass.first : bypass.last + 1]
        layers = ((1 << len(passed)) - 1) << bypass.first
        edge = max(right if side > 0 else -left for left, right in passed)
        x = side * max(side * bypass.x, edge + _CLEARANCE)
        while taken.get(x, 0) & layers:
            x += side
        for near in range(x - _SPACING + 1, x + _SPACING):
            taken[near] = taken.get(near, 0) | layers
        bypass.x = x
