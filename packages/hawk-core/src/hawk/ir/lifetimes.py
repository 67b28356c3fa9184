"""Finds when each scratch array is live, so that others may have its room before and after.

A life takes in whole statements of the region that scopes it. So it lasts through every iteration
of a loop that uses it, and through both sides of a branch, in whichever order a vector runs them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from hawk.ir.memory import Scratch
from hawk.ir.nodes import Op, Region, regions_of


@dataclass(eq=False)
class Life:
    """One life of an array. Statements are numbered from 0 in the order of `walk`.

    Attributes:
        array: The array.
        scope: The number of its `scratch_new`, or None if it may live as long as the sample.
        accesses: The numbers of its loads and stores.
        span: The numbers of the statements during which it holds its items.
        item_bytes: The room of one item.
    """

    array: Scratch
    scope: int | None
    accesses: list[int]
    span: range = range(0)
    item_bytes: int = 0


def lives_in(body: Region) -> list[Life]:
    """Gives the lives that have an access, in the order of their beginnings.

    A pass may have put a part of a scope into a region of its own. So an array with any access
    outside its scopes has one life, and a `scratch_new` deeper inside a scope begins no other.
    """
    tracer = _Tracer(body, set())
    if any(array in tracer.unscoped for array in tracer.scoped):
        tracer = _Tracer(body, tracer.unscoped)
    return sorted((life for life in tracer.lives if life.accesses), key=lambda one: one.span.start)


def most_live(lives: Iterable[Life], size: Callable[[Scratch], int] = lambda a: a.size) -> int:
    """Counts the most items that are live at once."""
    changes: list[tuple[int, int]] = []
    for life in lives:
        changes += (life.span.start, size(life.array)), (life.span.stop, -size(life.array))
    most = live = 0
    for _, change in sorted(changes):
        live += change
        most = max(most, live)
    return most


class _Tracer:
    """Walks a program, and gathers its lives. The arrays in `unscoped` have no scope."""

    def __init__(self, body: Region, unscoped: set[Scratch]) -> None:
        self.lives: list[Life] = []
        self.scoped: set[Scratch] = set()
        self.unscoped, self._number = unscoped, 0
        #: The life of each array that is in scope, with the depth of its region.
        self._open: dict[Scratch, tuple[Life, int]] = {}
        #: For each open region, its lives that the statement at hand uses.
        self._used: list[dict[Life, None]] = []
        self._region(body)

    def _region(self, region: Region) -> None:
        depth, own = len(self._used), set()
        used: dict[Life, None] = {}
        self._used.append(used)
        for statement in region.statements:
            start = self._number
            self._number += 1
            if isinstance(statement, Op) and isinstance(array := statement.attribute, Scratch):
                if statement.name != "scratch_new":
                    self._access(statement, array, start)
                elif array in own or not (array in self._open or array in self.unscoped):
                    self._begin(Life(array, start, []), depth)
                    self.scoped.add(array)
                    own.add(array)
            for inner in regions_of(statement):
                self._region(inner)
            for life in used:
                life.span = range(life.span.start if life.span else start, self._number)
            used.clear()
        self._used.pop()
        for array in own:
            del self._open[array]

    def _begin(self, life: Life, depth: int) -> None:
        self.lives.append(life)
        self._open[life.array] = life, depth

    def _access(self, op: Op, array: Scratch, number: int) -> None:
        if array not in self._open:
            self.unscoped.add(array)
            self._begin(Life(array, None, []), 0)
        life, depth = self._open[array]
        life.accesses.append(number)
        # The verifier asks for this before it has checked the operation.
        item_bytes = (value.type.bits // 8 for value in (*op.operands, *op.results)[1:])
        life.item_bytes = max(1, life.item_bytes, *item_bytes)
        self._used[depth][life] = None
