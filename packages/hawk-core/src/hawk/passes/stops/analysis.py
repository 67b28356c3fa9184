"""Finds the tests of which a step's mask is made, and how each follows from the new state."""

import enum
import linecache
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import NamedTuple, NoReturn

from hawk.errors import BadValue
from hawk.ir import (
    FALSE,
    Const,
    If,
    Loop,
    Op,
    Program,
    Region,
    Row,
    Scratch,
    Statement,
    Type,
    Value,
)
from hawk.ir.dataflow import downstream
from hawk.ir.nodes import ops_in, ops_named, regions_of, scratch_in
from hawk.passes.conditions import Conditions
from hawk.passes.simplify import needs_of

_LOGIC, _ORDERINGS = ("and", "or", "xor", "not"), ("lt", "le")
_KEEP_IT = "assign what it compares to a Mutable, and compare that at the end of the step"


class Kind(enum.Enum):
    """What can be told of a test's truth within a step."""

    CROSSING = "it compares floats of the state, so it changes where their difference is 0"
    JUMP = "it follows from the state, and changes at the step's end"
    CAUSE = "it does not follow from the state, and stops a sample at the step's end"
    GUARD = "it does not follow from the state, and holds for the whole step"


class Test(NamedTuple):
    """A bool that goes into the mask, and is not made of other bools."""

    value: Value
    kind: Kind
    #: The condition of each branch around it, with the truth that leads there.
    path: dict[Value, Value]
    #: Its truth in a sample that goes on, if that is certain.
    going: bool | None
    #: The two sides of a crossing.
    sides: tuple[Value, ...] = ()


class Stop:
    """The analysis of one step, whose draws have been counted.

    Attributes:
        mask: What it stores to its mask.
        ends: What it stores to each other row.
        following: The value that each row gets in a sample that goes on. A row whose value is
            made from the stop itself, as in `hit = float(done)`, has none.
        new_values: Those of them that only the row can give, since they need the old state.
        arrays: The arrays that hold state, each with the row of each item. A slot's has no rows.
        new_loads: The loads from those arrays that come after their last store.
        tests: What the mask is made of.
    """

    def __init__(self, step: Program) -> None:
        self._name, body = step.name, step.body
        self.ends = dict(zip(step.stores, body.yields, strict=True))
        self.mask = self.ends.pop(step.mask.rows[0], FALSE) if step.mask else FALSE
        self._conditions, self._needs = Conditions(body), needs_of(body)
        self._places = dict(_places(body, {}))
        self._going = self._conditions.implied(self.mask, False, {})
        self._of_stop = self._reached(self._going, ())
        following = {row: self._conditions.resolved(v, self._going) for row, v in self.ends.items()}
        self.following = {row: v for row, v in following.items() if v not in self._of_stop}

        late = {*_late_loads(body, set())}
        self.arrays = self._state_arrays(body, late)
        loads = [op for op in ops_named(body, "scratch_load") if op.attribute in self.arrays]
        self.new_loads = {op.results[0] for op in loads} & late
        for op in loads:
            if op.results[0] in late:
                self._needs[op.results[0]].remove(op.attribute)
        self._require_plain_memory(following.values())

        #: What a second evaluation of the step cannot have, as memory has changed since.
        gone = [op.results[0] for op in loads if op.results[0] not in late]
        gone += (op.results[0] for op in ops_named(body, "peek"))
        changed = [
            op.results[0]
            for op in ops_named(body, "load")
            if isinstance(op.attribute, Row)
            and self.following.get(op.attribute) is not op.results[0]
            and op.attribute in self.ends
        ]
        draws = [op.results[0] for op in ops_named(body, "philox_low", "philox_high")]
        ends = {*self.following.values()}
        self._of_old, self._of_draws = (
            self._reached(some, ends) for some in (gone + changed, draws)
        )
        self.new_values = ends & (self._of_old | self._of_draws)
        self.tests = [*map(self._test, self._leaves())]
        self._require_refinable(self._reached(gone, ends) - ends)

    def _reached(self, starts: Iterable[Hashable], walls: Collection[Value]) -> set[Hashable]:
        """Gives all that needs one of some values, by a way that passes none of the `walls`."""
        edges = ((need, own) for own, needs in self._needs.items() for need in needs)
        return downstream(starts, (edge for edge in edges if edge[0] not in walls))

    def _state_arrays(self, body: Region, late: set[Value]) -> dict[Scratch, list[Row]]:
        """Gives the slots' arrays that change, and the work arrays that end up in rows."""
        items: dict[Scratch, dict[int, Row]] = defaultdict(dict)
        for row, value in self.following.items():
            match self._conditions.origins.get(value):
                case Op("scratch_load", (Const() as i,), _, Scratch(slot=None) as array) if (
                    value in late
                ):
                    items[array][int(i.value)] = row
        whole = {array: rows for array, rows in items.items() if len(rows) == array.size}
        found = {array: [rows[i] for i in sorted(rows)] for array, rows in whole.items()}
        return found | {array: [] for array in scratch_in(body, "scratch_store") if array.slot}

    def _leaves(self) -> Iterator[Value]:
        pending, seen = [self.mask], set[Value]()
        while pending:
            value = pending.pop()
            if isinstance(value, Const) or value in seen:
                continue
            seen.add(value)
            op = self._conditions.origins.get(value)
            if choice := self._conditions.choices.get(value):
                pending += reversed(choice)
            elif op and op.name in _LOGIC and value.type is Type.BOOL:
                pending += reversed(op.operands)
            else:
                yield value

    def _test(self, value: Value) -> Test:
        statement, path = self._places[value]
        going = self._going.get(value)
        is_ordering = isinstance(statement, Op) and _orders_floats(statement)
        reads = statement.operands if isinstance(statement, Op) and is_ordering else (value,)
        others = {*reads} - self.new_values
        if not (others.isdisjoint(self._of_old) and others.isdisjoint(self._of_draws)):
            return Test(value, Kind.GUARD if going is None else Kind.CAUSE, path, going)
        if is_ordering:
            return Test(value, Kind.CROSSING, path, going, reads)
        return Test(value, Kind.JUMP, path, going)

    def _require_plain_memory(self, following: Iterable[Value]) -> None:
        """Refuses a stop that changes a vector in memory, whose items have no separate values."""
        for value in following:
            statement = self._places[value][0] if value in self._of_stop else None
            is_load = isinstance(statement, Op) and statement.name == "scratch_load"
            if value.type.is_float and statement and (is_load or isinstance(statement, Loop)):
                self._refuse(statement, "the stop decides what this loop or long vector holds")
        for array in self._of_stop.intersection(self.arrays):
            assert isinstance(array, Scratch)
            self._refuse(None, f"the stop decides what the long vector {array.slot!r} holds")

    def _require_refinable(self, gone: set[Hashable]) -> None:
        has_crossing = any(test.kind is Kind.CROSSING for test in self.tests)
        for test in self.tests:
            statement = self._places[test.value][0]
            is_needed = test.going is not None or not has_crossing
            is_random = test.value in self._of_draws
            if test.kind is Kind.CROSSING or is_random or not is_needed:
                continue
            if isinstance(statement, Loop) and any(map(_orders_floats, ops_in(statement))):
                self._refuse(statement, "the comparison lies in a loop", _KEEP_IT)
            if isinstance(statement, Op) and _orders_floats(statement):
                self._refuse(
                    statement, "the comparison reads the state from before the step", _KEEP_IT
                )
        for row, value in self.ends.items():
            if value in gone and self.following.get(row) is not value:
                self._refuse(
                    self._places[value][0], f"{row.slot!r} then needs memory that has changed"
                )

    def _refuse(self, statement: Statement | None, problem: str, remedy: str = "") -> NoReturn:
        text = f"refine_stop cannot find where {self._name!r} stops: {problem}; "
        text += remedy or "change it after the run instead"
        if statement and statement.location:
            line = linecache.getline(*statement.location).strip()
            text = f"{statement.location}: {text}\n    {line}".rstrip()
        raise BadValue(text)


def _orders_floats(op: Op) -> bool:
    return op.name in _ORDERINGS and op.operands[0].type.is_float


def _places(
    region: Region, path: dict[Value, Value]
) -> Iterator[tuple[Value, tuple[Statement, dict[Value, Value]]]]:
    """Yields each value outside the loops, with its statement and the way to that."""
    for statement in region.statements:
        yield from ((result, (statement, path)) for result in statement.results)
        if isinstance(statement, If):
            for side, truth in (statement.then, True), (statement.otherwise, False):
                yield from _places(side, {**path, statement.condition: Const(Type.BOOL, truth)})


def _late_loads(region: Region, stored: set[object]) -> Iterator[Value]:
    """Yields the loads that no store to their array can follow. `stored` has the later ones."""
    for statement in reversed(region.statements):
        if not isinstance(statement, If):
            stored.update(op.attribute for op in ops_in(statement) if op.name == "scratch_store")
        if isinstance(statement, Op) and statement.name == "scratch_load":
            yield from () if statement.attribute in stored else statement.results
        for inner in regions_of(statement):
            yield from _late_loads(inner, stored)
