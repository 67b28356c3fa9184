"""For backends that run samples in lanes: which values differ between those, and what runs when."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from hawk.ir.nodes import (
    Const,
    Element,
    If,
    Loop,
    Op,
    Program,
    Region,
    Role,
    Row,
    Statement,
    Value,
    free_variables,
    operands_of,
    ops_named,
    regions_of,
    walk,
)
from hawk.ir.operations import OPERATIONS

# In a loop this short, masked lanes waste less than refilling them would cost.
_FEW_TURNS = 16


def region_of(statements: Iterable[Statement], yields: Iterable[Value] = ()) -> Region:
    return Region(tuple(statements), tuple(yields))


def cost(region: Region) -> int:
    """A rough count of the instructions that one pass over a region takes, less its rare paths."""
    total = 0
    for statement in region.statements:
        if isinstance(statement, Op):
            total += OPERATIONS[statement.name].cost
        elif isinstance(statement, If) and statement.rare:
            total += 2 + cost(statement.otherwise)
        else:
            total += 2 + len(statement.results) + sum(map(cost, regions_of(statement)))
    return total


def is_speculative(region: Region) -> bool:
    """Whether lanes that do not need a region may run it all the same."""
    return not any(
        isinstance(statement, Loop)
        or (isinstance(statement, Op) and not OPERATIONS[statement.name].is_pure)
        for statement in walk(region)
    )


class Analysis:
    """A program, split into what is `shared` by all samples and the `rest`.

    A value that is not `varying` is the same in every lane that needs it, and stays a scalar.
    `refilled` is the loop, if any, whose lanes take new samples as their own finish.
    `keeps_lane` says that a sample runs in one lane from start to end, so its scratch does too.
    """

    def __init__(self, program: Program, *, keeps_lane: bool = False, refills: bool = True) -> None:
        self.program = program
        self.slots = {slot.name: slot for slot in program.slots}
        self.params = {slot.name for slot in program.slots_of(Role.PARAM)}
        self.changes_tables = any(slot.axes and slot.role.is_written for slot in program.slots)
        self.origins: dict[Value, Op] = {}
        self.used: set[Value] = set(program.body.yields)
        self.varying: set[Value] = set()
        self._users: dict[Value, list[Value]] = defaultdict(list)
        for statement in walk(program.body):
            self._note(statement)

        has_scratch = any(ops_named(program.body, "scratch_load", "scratch_store"))
        may_refill = refills and (keeps_lane or not has_scratch)
        self.shared: list[Statement] = []
        self.rest: list[Statement] = []
        known: set[Value] = set()
        for statement in program.body.statements:
            alone = region_of([statement])
            if known.issuperset(free_variables(alone)) and not any(
                map(self._is_source, walk(alone))
            ):
                self.shared.append(statement)
                known.update(statement.results)
            else:
                self.rest.append(statement)
                # Only what varies goes through the queues of a refill.
                self._spread(statement.results if may_refill else ())
        for statement in walk(program.body):
            if self._is_source(statement):
                self._spread(statement.results)

        self.refilled = self._refilled() if may_refill else None
        if self.refilled:
            self._spread(self.refilled.arguments)

    def diverges(self, loop: Loop) -> bool:
        return loop.limit in self.varying or loop.body.yields[0] in self.varying

    def gates(self, limit: Value) -> tuple[list[Value], Value]:
        """A loop's limit as conditions for entering at all, and the limit when they hold."""
        conditions = []
        while (op := self.origins.get(limit)) and op.name == "select":
            if op.operands[2] != Const(limit.type, 0):
                break
            conditions.append(op.operands[0])
            limit = op.operands[1]
        return conditions, limit

    def _is_source(self, statement: Statement) -> bool:
        """Whether a statement belongs to one sample, whatever its operands."""
        if not isinstance(statement, Op):
            return False
        if statement.name == "sample" or not OPERATIONS[statement.name].is_pure:
            return True
        place = statement.attribute
        return isinstance(place, Row | Element) and not self.slots[place.slot].role.is_shared

    def _note(self, statement: Statement) -> None:
        self.used.update(operands_of(statement), *(r.yields for r in regions_of(statement)))
        match statement:
            case Op(name, operands, results):
                self.origins.update(dict.fromkeys(results, statement))
                self._depend(results, () if name == "most" else operands)
            case If(condition, then, otherwise, results):
                for result, a, b in zip(results, then.yields, otherwise.yields, strict=True):
                    self._depend([result], [condition, a, b])
            case Loop(limit, initial, (_, *carried), body, (turns, *finals)):
                # The turn's number is the same in all the lanes that are still going round.
                again, *following = body.yields
                self._depend([turns, *carried], [limit, again])
                for argument, first, later, final in zip(
                    carried, initial, following, finals, strict=True
                ):
                    self._depend([argument], [first, later])
                    self._depend([final], [argument])

    def _depend(self, results: Sequence[Value], operands: Sequence[Value]) -> None:
        for operand in operands:
            self._users[operand].extend(results)

    def _spread(self, values: Iterable[Value]) -> None:
        pending = list(values)
        while pending:
            value = pending.pop()
            if value not in self.varying:
                self.varying.add(value)
                pending.extend(self._users[value])

    def _refilled(self) -> Loop | None:
        def is_long(loop: Loop) -> bool:
            limit = self.gates(loop.limit)[1]
            return not isinstance(limit, Const) or limit.value > _FEW_TURNS

        loops = [s for s in self.rest if isinstance(s, Loop) and self.diverges(s) and is_long(s)]
        return max(loops, key=lambda loop: cost(loop.body), default=None)
