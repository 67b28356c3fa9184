"""Divergence analysis: which values differ between the samples in a vector or a warp."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from hawk.ir import Const, Element, If, Loop, Op, Program, Region, Role, Row, Statement, Value, walk
from hawk.ir.dataflow import joins, reachable
from hawk.ir.lifetimes import lives_in
from hawk.ir.nodes import free_variables, operands_of, ops_named, regions_of
from hawk.ir.operations import OPERATIONS, Category
from hawk.passes.conditions import Conditions

if TYPE_CHECKING:
    from hawk.passes.ranges import Ranges

# In a loop this short, masked lanes waste less than refilling them would cost.
_FEW_ITERATIONS = 16


def cost(statements: Iterable[Statement]) -> int:
    """A rough count of the instructions that some statements take, less their rare paths."""
    total = 0
    for statement in statements:
        if isinstance(statement, Op):
            total += OPERATIONS[statement.name].cost
        elif isinstance(statement, If) and statement.rare:
            total += 2 + cost(statement.otherwise.statements)
        else:
            inside = sum(cost(region.statements) for region in regions_of(statement))
            total += 2 + len(statement.results) + inside
    return total


def is_speculatable(region: Region) -> bool:
    """Whether lanes that do not need a region may run it all the same."""
    return not any(
        isinstance(statement, Loop)
        or (isinstance(statement, Op) and not OPERATIONS[statement.name].is_pure)
        or (isinstance(statement, Op) and statement.name == "load_at")  # it may skip its clamp
        for statement in walk(region)
    )


def is_self_contained(region: Region) -> bool:
    """Whether a region only computes, and so needs nothing of the launch or of its arrays."""
    names = (op.name for op in walk(region) if isinstance(op, Op) and op.name != "gather")
    return all(OPERATIONS[name].category is Category.PRIMITIVE for name in names)


class Analysis:
    """A program, split into what is `shared` by all samples and the `rest`.

    A value that is not `varying` is the same in every lane that needs it, and stays a scalar.
    `refilled` is the loop, if any, whose lanes take new samples as their own finish.
    Each scratch array of the program must have one life, as `separate_scopes` sees to.
    """

    def __init__(self, program: Program, *, refills: bool = True) -> None:
        self.program = program
        self.slots = {slot.name: slot for slot in program.slots}
        self.params = {slot.name for slot in program.slots_of(Role.PARAM)}
        self.changes_tables = any(slot.axes and slot.role.is_written for slot in program.slots)
        self.origins: dict[Value, Op] = {}
        self.used: set[Value] = set(program.body.yields)
        self.varying: set[Value] = set()
        #: The names of the program's operations.
        self.operations: set[str] = set()
        self.has_loops = False
        self.lives = lives_in(program.body)
        #: The step of each carried integer that is its first value plus so much for each iteration.
        #: The lanes that are still in its loop may share it, though they leave with others.
        self.counters: dict[Value, int] = {}
        self._conditions = Conditions(program.body) if self.lives else None
        self._users: dict[Value, list[Value]] = defaultdict(list)
        for statement in walk(program.body):
            self._note(statement)

        self.may_fault = "report" in self.operations
        self.shared: list[Statement] = []
        self.rest: list[Statement] = []
        known: set[Value] = set()
        for statement in program.body.statements:
            alone = Region((statement,), ())
            needs_sample = any(map(self._is_per_sample, walk(alone)))
            if not needs_sample and known.issuperset(free_variables(alone)):
                self.shared.append(statement)
                known.update(statement.results)
            else:
                self.rest.append(statement)
                if refills:  # only what varies goes through the queues of a refill
                    self._spread(statement.results)
        for statement in walk(program.body):
            if self._is_per_sample(statement):
                self._spread(statement.results)

        self.refilled = self._refilled() if refills else None
        if self.refilled:
            self._spread(self.refilled.arguments)

    @functools.cached_property
    def ranges(self) -> "Ranges":
        """What is sure of the program's indices, and of the lengths of its loops."""
        from hawk.passes.ranges import Ranges

        return Ranges(self.program.body)

    @functools.cached_property
    def fault_numbers(self) -> set[Value]:
        """The values that hold the number of a sample's first fault so far."""
        sources = defaultdict(list)
        for statement in walk(self.program.body):
            for source, target in joins(statement):
                sources[target].append(source)
            if isinstance(statement, Op) and statement.name == "select":
                sources[statement.results[0]] += statement.operands[1:]
        return reachable((op.operands[0] for op in ops_named(self.program.body, "report")), sources)

    def diverges(self, loop: Loop) -> bool:
        """Whether samples may leave a loop at different iterations."""
        return loop.limit in self.varying or loop.body.yields[0] in self.varying

    def around(self, loop: Loop) -> tuple[list[Statement], list[Statement]]:
        """The statements of `rest` before one of its loops, and those after it."""
        index = next(i for i, statement in enumerate(self.rest) if statement is loop)
        return self.rest[:index], self.rest[index + 1 :]

    def split_limit(self, limit: Value) -> tuple[list[Value], Value]:
        """Splits a limit of the form `n if c else 0` into its conditions `c`, and `n`."""
        conditions = []
        while (op := self.origins.get(limit)) and op.name == "select":
            if op.operands[2] != Const(limit.type, 0):
                break
            conditions.append(op.operands[0])
            limit = op.operands[1]
        return conditions, limit

    def _is_per_sample(self, statement: Statement) -> bool:
        """Whether a statement belongs to one sample, whatever its operands."""
        if not isinstance(statement, Op):
            return False
        if statement.name == "sample" or not OPERATIONS[statement.name].is_pure:
            return True
        place = statement.attribute
        return isinstance(place, Row | Element) and not self.slots[place.slot].role.is_shared

    def _note(self, statement: Statement) -> None:
        """Records what a statement uses and defines, and which values depend on which."""
        self.used.update(operands_of(statement), *(r.yields for r in regions_of(statement)))
        match statement:
            case Op(name, operands, results):
                self.operations.add(name)
                self.origins.update(dict.fromkeys(results, statement))
                self._depend(results, () if name == "most" else operands)
            case If(condition, then, otherwise, results):
                for result, a, b in zip(results, then.yields, otherwise.yields, strict=True):
                    self._depend([result], [condition, a, b])
            case Loop(limit, initial, (_, *carried), body, (iterations, *finals)):
                # The iteration's number is the same in all the lanes that are still in the loop.
                again, *following = body.yields
                self.has_loops = True
                self._depend([iterations], [limit, again])
                if self._conditions:
                    steps = self._conditions.counters(statement).items()
                    self.counters |= {v: step.start for v, step in steps if step.start == step[-1]}
                for argument, first, later, final in zip(
                    carried, initial, following, finals, strict=True
                ):
                    changing = final if argument in self.counters else argument
                    self._depend([changing], [later, limit, again])
                    self._depend([argument], [first])
                    self._depend([final], [argument])

    def _depend(self, results: Sequence[Value], operands: Sequence[Value]) -> None:
        for operand in operands:
            self._users[operand].extend(results)

    def _spread(self, values: Iterable[Value]) -> None:
        """Marks some values as varying, and all that depend on them."""
        pending = list(values)
        while pending:
            value = pending.pop()
            if value not in self.varying:
                self.varying.add(value)
                pending.extend(self._users[value])

    def _refilled(self) -> Loop | None:
        """The costliest top-level loop that diverges and may be long."""

        def is_long(loop: Loop) -> bool:
            limit = self.split_limit(loop.limit)[1]
            return not isinstance(limit, Const) or limit.value > _FEW_ITERATIONS

        loops = [s for s in self.rest if isinstance(s, Loop) and self.diverges(s) and is_long(s)]
        return max(loops, key=lambda loop: cost(loop.body.statements), default=None)
