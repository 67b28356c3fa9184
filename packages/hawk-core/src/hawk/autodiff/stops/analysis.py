"""Finds what a step advances, and how its mask follows from that."""

import linecache
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import cache
from itertools import filterfalse
from typing import Any, NamedTuple, NoReturn

from hawk.autodiff.stops.flattening import flattened, is_rule
from hawk.errors import BadValue
from hawk.ir import FALSE, Const, If, Op, Program, Region, Row, Scratch, Statement, Type, Value
from hawk.ir.coverage import coverage
from hawk.ir.dataflow import reachable
from hawk.ir.nodes import ops_in, ops_named, regions_of, scratch_in
from hawk.passes.conditions import Conditions
from hawk.passes.simplify import needs_of

_LOGIC = "and", "or", "xor", "not", "select"
_KEEP_IT = "assign what it compares to a Mutable, and compare that at the end of the step"


class Advance(NamedTuple):
    """A value that a row reaches gradually over the step, from its old one."""

    row: Row
    #: If given, it does so only where these selections choose it at the step's start. Elsewhere it
    #: is what an event does, such as `hits += 1`.
    choices: Value | None = None
    #: Whether the row's value before the first step means anything.
    has_start: bool = True


class Memory(NamedTuple):
    """An array that holds state: a slot's own, or a work array that ends up in some `rows`."""

    rows: list[Row]
    has_start: bool


class Stop:
    """The analysis of one step, whose draws have been counted.

    Attributes:
        body: The step, flattened. It is never run as it is, but evaluated in parts.
        guessed: Its values that a run of the step may have skipped.
        mask: What it stores to its mask.
        ends: What it stores to each other row.
        going: The bools whose truth is certain in a sample that goes on, and `of_stop` all that is
            made from them.
        advances: The floats that are interpolated, and `arrays` those in memory.
        new_loads: The loads from those arrays that come after their last store.
        counters: The integers and bools of the state that the step changes, with their rows.
        counted: What is made of those and of the step's `numbers` alone.
        clocks: The first floats among that. They are interpolated too.
        held: The tests that act at the step's end. Before, each has the truth given, or with None
            that of the step before.
        moving: All that changes within the step.
        orderings: The comparisons of floats among that, and `crossings` those of the mask.
    """

    def __init__(self, step: Program) -> None:
        self._step, self.guessed = step, set[Value]()
        self.body = body = Region((*flattened(step.body, self.guessed),), step.body.yields)
        self.ends = dict(zip(step.stores, body.yields, strict=True))
        self.mask = self.ends.pop(step.mask.rows[0], FALSE) if step.mask else FALSE
        self._made: dict[Value, Statement] = {v: s for s in body.statements for v in s.results}
        self.conditions = Conditions(
            Region((*(s for s in body.statements if isinstance(s, Op)),), ())
        )
        self.going = self.conditions.implied(self.mask, False, {})
        self.loads = {op.attribute: op.results[0] for op in ops_named(body, "load")}
        self._following = {r: self.conditions.resolved(v, self.going) for r, v in self.ends.items()}
        # A rule leads back from a result to its arguments, which no value does.
        self._needs = needs_of(Region((*filterfalse(is_rule, body.statements),), body.yields))
        self._users: dict[Hashable, list[Hashable]] = defaultdict(list)
        for own, needs in self._needs.items():
            for need in needs:
                self._users[need].append(own)
        self.of_stop = self._after(self.going)

        self._find_arrays()
        self.advances: dict[Value, Advance] = {}
        self.counters: dict[Value, Row] = {}
        for row in self.ends:
            self._find_advances(row)
        self._find_sources()
        self._find_tests()
        self._require_refinable()

    def _after(self, starts: Iterable[Hashable], walls: Collection[Hashable] = ()) -> set[Hashable]:
        """Gives all that is made from some values, by ways that enter none of the `walls`."""
        if not walls:
            return reachable(starts, self._users)
        users = {own: [v for v in them if v not in walls] for own, them in self._users.items()}
        return reachable(starts, users)

    def _before(self, ends: Iterable[Hashable], walls: Collection[Hashable]) -> set[Hashable]:
        """Gives all that some values are made from, as far back as the `walls`."""
        return reachable(
            ends, {own: needs for own, needs in self._needs.items() if own not in walls}
        )

    def _find_arrays(self) -> None:
        late = {*_late_loads(self.body, set())}
        items: dict[Scratch, dict[int, Row]] = defaultdict(dict)
        for row, value in self._following.items():
            match self._made.get(value) if value in late and value.type.is_float else None:
                case Op("scratch_load", (Const() as index,), _, Scratch(slot=None) as array):
                    items[array][int(index.value)] = row
        self.arrays = {
            array: Memory([rows[i] for i in sorted(rows)], any(map(self._is_read, rows.values())))
            for array, rows in items.items()
            if len(rows) == array.size
        }
        for array in scratch_in(self.body, "scratch_store"):
            if array.slot:
                self.arrays[array] = Memory([], coverage(self._step, array).may_read)
        loads = [op for op in ops_named(self.body, "scratch_load") if op.attribute in self.arrays]
        self.new_loads: dict[Value, Any] = {
            op.results[0]: op.attribute for op in loads if op.results[0] in late
        }
        self._old_loads = [op.results[0] for op in loads if op.results[0] not in late]

    def _is_read(self, row: Row) -> bool:
        return bool(self._users.get(self.loads.get(row)))

    def _arms(self, value: Value) -> set[Value]:
        """Gives a value, and all that selections may choose for it."""
        return reachable([value], {v: choice[1:] for v, choice in self.conditions.choices.items()})

    def _find_advances(self, row: Row) -> None:
        """Finds what becomes of a row's old value, before any clamp or reset."""
        old, new = self.loads.get(row), self._following[row]
        own = self._after([old]) - {old}
        if not new.type.is_float:
            self.counters.update([(new, row)] if new in own else ())
            return

        @cache
        def advances(value: Value) -> frozenset[Value]:
            if choice := self.conditions.choices.get(value):
                a, b = advances(choice.then), advances(choice.otherwise)
                # Between two ways to advance, the choice is itself part of the advance.
                if not a or not b or a <= self._after(b) or b <= self._after(a):
                    return a | b
            return frozenset([value] if value in own and value not in self.new_loads else [])

        found = advances(new)
        choices = [self.conditions.choices.get(arm) for arm in self._arms(new)]
        tested = [*found, *(choice.condition for choice in choices if choice)]
        is_skipped = new is not self.ends[row] and old in self._arms(self.ends[row])
        for value in found:
            is_sure = value is new or not (self._after([value]) - {value}).isdisjoint(tested)
            if value not in self.of_stop or is_skipped or isinstance(self._made[value], If):
                self.advances.setdefault(value, Advance(row, None if is_sure else new))

    def _find_sources(self) -> None:
        """Finds what needs the old state or a draw, and interpolates the outputs among that."""
        advanced = {advance.row for advance in self.advances.values()}
        # What a row keeps until an event sets it holds throughout the step.
        changed = (
            self.loads.get(row)
            for row, new in self._following.items()
            if row in advanced or self.loads.get(row) not in self._arms(new)
        )
        olds = [*changed, *self._old_loads, *_results(self.body, "peek")]
        draws = _results(self.body, "philox_low", "philox_high")
        walls = {*self.advances, *self.counters, *self.new_loads}
        unknown = self._after([*olds, *draws], walls) - self.of_stop
        for row, new in self._following.items():
            op = self.conditions.origins.get(new)
            is_flag = any(isinstance(v, Const) or v is self.loads.get(row) for v in self._arms(new))
            is_plain = op is not None and op.name in ("load", "convert")
            is_output = new in unknown and walls.isdisjoint(self._arms(new))
            if new.type.is_float and is_output and not (is_flag or is_plain):
                self.advances.setdefault(new, Advance(row, None, self._is_read(row)))
        walls.update(self.advances)
        self._of_old, self._of_draws = self._after(olds, walls), self._after(draws, walls)

    def _find_tests(self) -> None:
        floats = {*self.advances, *self.new_loads}
        fixed = self._after(floats) | self._of_old | self._of_draws
        self.numbers = _results(self.body, "step")
        self.counted = counted = self._after([*self.numbers, *self.counters]) - fixed
        self.clocks = {
            value: op
            for value, op in self.conditions.origins.items()
            if value in counted
            and value.type.is_float
            and not any(v.type.is_float for v in op.operands)
        }
        floats.update(self.clocks)
        moving, self._cone = self._after(floats), self._before([self.mask], floats)
        # What chooses between a row's advances must choose as it did.
        choices = (
            self.conditions.choices.get(v)
            for a in self.advances.values()
            if a.choices
            for v in self._arms(a.choices)
        )
        choosing = self._before([choice.condition for choice in choices if choice], floats)
        self.held: dict[Value, bool | None] = {}
        for value, statement in self._made.items():
            is_test = value.type is Type.BOOL and getattr(statement, "name", None) not in _LOGIC
            if not is_test or value not in self._cone:
                continue
            if value in self.going and (value not in moving or value in self._of_draws):
                self.held[value] = self.going[value]
            elif value in counted and value not in moving and value not in choosing:
                self.held[value] = None
        self.moving = self._after([*floats, *self.held])
        orderings = (op for op in self.conditions.origins.values() if _orders_floats(op))
        self.orderings = [op for op in orderings if op.results[0] in moving - self.held.keys()]
        self.crossings = [op for op in self.orderings if op.results[0] in self._cone]

    @property
    def can_start_beyond(self) -> bool:
        """Whether the mask means anything for the state before the first step."""
        unset = {value for value, advance in self.advances.items() if not advance.has_start}
        unset.update(v for v, array in self.new_loads.items() if not self.arrays[array].has_start)
        return self._cone.isdisjoint(unset)

    def _logic_leaves(self) -> Iterator[Value]:
        parts = {
            value: op.operands
            for value, op in self._made.items()
            if isinstance(op, Op) and op.name in _LOGIC and value.type is Type.BOOL
        }
        found = reachable([self.mask], parts)
        return (value for value in self._made if value in found and value not in parts)

    def _require_refinable(self) -> None:
        for value in self._logic_leaves():
            statement, is_cause = self._made[value], value in self.going or not self.crossings
            if value in self._of_draws or not any(map(_orders_floats, ops_in(statement))):
                continue
            if not isinstance(statement, Op) and (is_cause or value in self.moving):
                self._refuse(statement, "the comparison lies in a loop, or in a branch with one")
            if is_cause and value in self._of_old:
                self._refuse(statement, "the comparison reads a value from before the step's end")
        if not self.crossings:
            return
        remedy = "change it after the run instead"
        for array in self.of_stop.intersection(self.arrays):
            assert isinstance(array, Scratch)
            name = array.slot or self.arrays[array].rows[0].slot
            self._refuse(None, f"the stop decides what the long vector {name!r} holds", remedy)
        problem = "the stop decides whether this branch runs, which has a loop of unknown length"
        needed = self.of_stop & self._before(self.advances, ())
        for value, statement in self._made.items():
            if value in needed and isinstance(statement, If):
                self._refuse(statement, problem, "test for the stop at the end of the step")

    def _refuse(
        self, statement: Statement | None, problem: str, remedy: str = _KEEP_IT
    ) -> NoReturn:
        text = f"refine_stop cannot find where {self._step.name!r} stops: {problem}; {remedy}"
        if statement and statement.location:
            line = linecache.getline(*statement.location).strip()
            text = f"{statement.location}: {text}\n    {line}".rstrip()
        raise BadValue(text)


def _results(body: Region, *names: str) -> list[Value]:
    return [op.results[0] for op in ops_named(body, *names)]


def _orders_floats(op: Op) -> bool:
    return op.name in ("lt", "le") and op.operands[0].type.is_float


def _late_loads(region: Region, stored: set[object]) -> Iterator[Value]:
    """Yields the loads that no store to their array can follow. `stored` has the later ones."""
    for statement in reversed(region.statements):
        if not isinstance(statement, If):
            stored.update(op.attribute for op in ops_in(statement) if op.name == "scratch_store")
        if isinstance(statement, Op) and statement.name == "scratch_load":
            yield from () if statement.attribute in stored else statement.results
        for inner in regions_of(statement):
            yield from _late_loads(inner, stored)
