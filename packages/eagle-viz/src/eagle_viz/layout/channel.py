"""Routes the lines: between two layers, as on a chip, and in a free column past those they skip."""

import bisect
import itertools
from dataclasses import dataclass, field

from eagle_viz.layout.marks import Drop, Mark, Track

_CLEARANCE = 3
_SPACING = 2


@dataclass(eq=False)
class Net:
    """Lines that join. Everything that comes in from above goes to everything below."""

    #: The row at which each column's line began.
    above: dict[int, int]
    #: The columns that it leaves by.
    below: list[int]
    #: The row at which the lines below begin. `route` sets it.
    row: int = 0
    left: int = field(init=False)
    right: int = field(init=False)

    def __post_init__(self) -> None:
        self.left, self.right = min(*self.above, *self.below), max(*self.above, *self.below)


def route(nets: list[Net], top: int) -> tuple[list[Mark], int]:
    """Gives each net that bends a row from `top` on. Returns the marks and the rows used."""
    bent, straight = [], []
    for net in nets:
        if net.left == net.right:
            net.row = net.above[net.left]
            straight.append(net.left)
        else:
            bent.append(net)
    detours = _break_cycles(bent, straight)
    bent += detours.values()

    near = _overlaps(bent)
    placed: set[Net] = set()
    for net in _ordered(bent, near, _constraints(bent, detours)):
        net.row = top
        for other in placed.intersection(near[net]):
            # Two lines that end in one column keep a row between them, or they would look joined.
            shared = any(x in other.above for x in net.below)
            net.row = max(net.row, other.row + (2 if shared else 1))
        placed.add(net)
    for net, upper in detours.items():
        net.above = {upper.below[0]: upper.row}

    marks: list[Mark] = []
    straight.sort()
    for net in bent:
        passing = straight[bisect.bisect(straight, net.left) : bisect.bisect(straight, net.right)]
        for other in near[net]:
            passing += other.above if other.row > net.row else other.below
        crossings = {x for x in passing if net.left < x < net.right} - {*net.above, *net.below}
        above, below, crossed = (
            tuple(sorted(x - net.left for x in xs)) for xs in (net.above, net.below, crossings)
        )
        marks += [Drop(x, y, net.row - y) for x, y in net.above.items()]
        marks.append(Track(net.left, net.row, above, below, crossed))
    return marks, max((net.row for net in bent), default=top) - top + 1


def _constraints(nets: list[Net], detours: dict[Net, Net]) -> dict[Net, set[Net]]:
    """Gives the nets that must lie above each: those that enter by a column that it leaves by."""
    entering = {x: net for net in nets if net not in detours for x in net.above}
    constraints = {net: {entering[x] for x in net.below if x in entering} - {net} for net in nets}
    for lower, upper in detours.items():
        constraints[lower].add(upper)
    return constraints


def _break_cycles(nets: list[Net], straight: list[int]) -> dict[Net, Net]:
    """Splits nets until they can be ordered. Each keeps its lower half, and maps to its upper."""
    used = {*straight, *(x for net in nets for x in (*net.above, *net.below))}
    waiting = {net: above for net, above in _constraints(nets, {}).items() if above}
    detours = {}
    while waiting:
        free = [net for net, above in waiting.items() if not any(n in waiting for n in above)]
        if not free:
            net = next(iter(waiting))
            middle = (net.left + net.right) // 2
            around = (middle + side * step for step in itertools.count() for side in (1, -1))
            column = next(x for x in around if used.isdisjoint((x - 1, x, x + 1)))
            used.add(column)
            detours[net] = Net(net.above, [column])
            net.above = {column: 0}
            net.left, net.right = min(column, *net.below), max(column, *net.below)
            free = [net]
        for net in free:
            del waiting[net]
    return detours


def _overlaps(nets: list[Net]) -> dict[Net, list[Net]]:
    """Gives, for each net, those that are too near to share its row."""
    near: dict[Net, list[Net]] = {net: [] for net in nets}
    passing: list[Net] = []
    for net in sorted(nets, key=lambda net: net.left):
        passing = [other for other in passing if other.right + 1 >= net.left]
        for other in passing:
            near[net].append(other)
            near[other].append(net)
        passing.append(net)
    return near


def _ordered(nets: list[Net], near: dict[Net, list[Net]], above: dict[Net, set[Net]]) -> list[Net]:
    """Sorts nets from top to bottom, always taking one that adds the fewest avoidable crossings."""

    def crossings(upper: Net, lower: Net) -> int:
        down = sum(lower.left < x < lower.right for x in upper.below)
        return down + sum(upper.left < x < upper.right for x in lower.above)

    def regret(upper: Net, lower: Net) -> int:
        return max(0, crossings(upper, lower) - crossings(lower, upper))

    regrets = {net: sum(regret(net, other) for other in near[net]) for net in nets}
    order = []
    while regrets:
        net = min((net for net in regrets if not above[net]), key=regrets.__getitem__)
        order.append(net)
        del regrets[net]
        for other in near[net]:
            if other in regrets:
                regrets[other] -= regret(other, net)
                above[other].discard(net)
    return order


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
