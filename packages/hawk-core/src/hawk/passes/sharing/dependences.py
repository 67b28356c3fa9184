"""Finds what depends on what in a region. A set of sources is a bit mask."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

from hawk.ir import Element, If, Loop, Op, Region, Scratch, Value, walk
from hawk.ir.operations import OPERATIONS


class Dependences:
    """Tells which of some operations, the `sources`, a value or an effect depends on.

    Each source has a second bit, `earlier` places higher, for its run in an earlier iteration of a
    loop around it. A dependence passes through a sample's own memory, but no `shared` table.

    With `control` it also passes through conditions, indices and the lengths of loops. With
    `carried` it is followed from one iteration of a loop to the next.
    """

    def __init__(
        self, region: Region, sources: list[Op], shared: set[str], *, control: bool, carried: bool
    ) -> None:
        self.earlier = len(sources)
        self._shared, self._is_control, self._is_carried = shared, control, carried
        self._bits = {id(op): 1 << place for place, op in enumerate(sources)}
        #: For each node its users, each with the sources that become earlier ones on the way.
        self._users: dict[Hashable, list[tuple[Hashable, int]]] = defaultdict(list)
        self._trace(region, ())
        self._masks = self._spread({op.results[0]: self._bits[id(op)] for op in sources})

    def bit(self, source: Op) -> int:
        return self._bits[id(source)]

    def of(self, *values: Value) -> int:
        """Gives the sources that any of the values depends on."""
        mask = 0
        for value in values:
            mask |= self._masks.get(value, 0)
        return mask

    def of_running(self, statement: Op | Loop) -> int:
        """Gives the sources that decide whether, and how often, a loop or an impure op runs."""
        return self._masks.get(id(statement), 0)

    def _link(self, user: Hashable, *used: Hashable, aging: int = 0) -> None:
        for node in used:
            self._users[node].append((user, aging))

    def _choices(self, *values: Value) -> tuple[Value, ...]:
        return values if self._is_control else ()

    def _trace(self, region: Region, control: tuple[Value, ...]) -> None:
        """Links each value to what it depends on. `control` decides whether the region runs."""
        for statement in region.statements:
            match statement:
                case Op():
                    self._trace_op(statement, control)
                case If(condition, then, otherwise, results):
                    for result, a, b in zip(results, then.yields, otherwise.yields, strict=True):
                        self._link(result, a, b, *self._choices(condition))
                    self._trace(then, control + self._choices(condition))
                    self._trace(otherwise, control + self._choices(condition))
                case Loop():
                    self._trace_loop(statement, control)

    def _trace_op(self, op: Op, control: tuple[Value, ...]) -> None:
        place, used = op.attribute, op.operands
        if op.name == "select":
            used = used[1:] + self._choices(used[0])
        elif op.name in ("read", "peek", "gather", "scratch_load"):
            used = self._choices(*used)
        if not OPERATIONS[op.name].is_pure:
            self._link(id(op), *control)
            used += control
        is_series = isinstance(place, Element) and place.slot not in self._shared
        is_own = is_series or isinstance(place, Scratch)
        if op.results:
            self._link(op.results[0], *used)
            if is_own:
                self._link(op.results[0], place)
        elif is_own:
            self._link(place, *used)

    def _trace_loop(self, loop: Loop, control: tuple[Value, ...]) -> None:
        (number, *carried), (again, *following) = loop.arguments, loop.body.yields
        self._link(id(loop), *control)
        self._link(number, *self._choices(loop.limit))
        for argument, first in zip(carried, loop.initial, strict=True):
            self._link(argument, first)
        if self._is_carried:
            inside = sum(self._bits.get(id(statement), 0) for statement in walk(loop.body))
            self._link(number, *self._choices(again), aging=inside)
            for argument, later in zip(carried, following, strict=True):
                self._link(argument, later, aging=inside)
            for result, argument, last in zip(loop.results[1:], carried, following, strict=True):
                self._link(result, argument, last, number)
            self._link(loop.results[0], number)
        else:  # with no way round, any result may have come of anything in the loop
            self._link(loop.results[0], *loop.arguments, *loop.body.yields)
            for result in loop.results[1:]:
                self._link(result, loop.results[0])
        self._trace(loop.body, control + self._choices(number))

    def _spread(self, seeds: Mapping[Hashable, int]) -> dict[Hashable, int]:
        """Carries the sources' bits along the links until nothing changes."""
        masks, pending = dict(seeds), list(seeds)
        while pending:
            node = pending.pop()
            for user, aging in self._users.get(node, ()):
                mask = masks[node] & ~aging | (masks[node] & aging) << self.earlier
                if mask & ~masks.get(user, 0):
                    masks[user] = mask | masks.get(user, 0)
                    pending.append(user)
        return masks
