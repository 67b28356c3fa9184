"""Turns checks into plain data flow, so that no backend needs a way to stop a sample.

Each sample carries the number of its first fault, or zero. Once that is set its loops end, its
effects are skipped and its planes keep their values. One `report` at the end tells the caller.

In a program with work arrays, it goes on through a `for` loop of bounded length. The lanes of a
vector then stay together there, so they need no mask and their stores no blend.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from hawk.ir import TRUE, Const, If, Loop, Op, Program, Region, Role, Type, Value, ops_named, walk
from hawk.ir.builder import Block
from hawk.ir.copier import Copier
from hawk.ir.nodes import Location
from hawk.ir.operations import OPERATIONS, Category

_NONE = Const(Type.I64, 0)
_BOUNDED = 1 << 16  # iterations


class FaultSite(NamedTuple):
    """A check that can fail. The first site is fault number 1."""

    kind: str
    message: str
    location: Location | None


def thread_faults(program: Program, sites: list[FaultSite]) -> Program:
    """Gives the program without checks, and adds to `sites` what each fault's number means."""
    if not any(ops_named(program.body, "check")):
        return program
    threader = _FaultThreader(_bounded_loops(program))
    program = threader.program(program)
    sites += threader.sites
    return program


def _bounded_loops(program: Program) -> set[Value]:
    """Gives the first argument of each loop that a sample goes through in spite of a fault."""
    counted = [s for s in walk(program.body) if isinstance(s, Loop) and s.body.yields[0] == TRUE]
    if not counted or not any(ops_named(program.body, "scratch_new")):
        return set()
    from hawk.passes.ranges import Ranges

    iterations = Ranges(program.body, trusts_checks=False).iterations
    return {loop.arguments[0] for loop in counted if iterations[loop.arguments[0]] <= _BOUNDED}


class _FaultThreader(Copier):
    """Copies a program with `fault`, the number of the sample's first fault so far."""

    def __init__(self, bounded: set[Value]) -> None:
        super().__init__()
        self.bounded = bounded
        self.fault: Value = _NONE
        self.sites: dict[FaultSite, int] = {}

    def has_no_fault(self) -> Value:
        return self.builder.op("eq", self.fault, _NONE)

    def program(self, program: Program) -> Program:
        """Copies the program. A sample with a fault stores the values that it loaded."""
        builder, values = self.builder, self.inline(program.body)
        builder.effect("report", self.fault)
        results = {slot.name for slot in program.slots_of(Role.RESULT)}
        for i, row in enumerate(program.stores):
            if row.slot not in results:
                old = builder.op("load", type=values[i].type, attribute=row)
                values[i] = builder.select(self.has_no_fault(), values[i], old)
        return replace(program, body=builder.block.region(values))

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        builder = self.builder
        if op.name == "check":
            kind, message = map(str, op.attribute or ())
            site = FaultSite(kind, message, op.location)
            number = Const(Type.I64, self.sites.setdefault(site, len(self.sites) + 1))
            fails = builder.op("and", self.has_no_fault(), builder.op("not", operands[0]))
            self.fault = builder.select(fails, number, self.fault)
            return ()
        if op.name == "most":  # or the others would wait out the iterations that a fault cuts off
            operands = [builder.select(self.has_no_fault(), operands[0], _NONE)]
        copy = partial(super().op, op, operands)
        is_visible = OPERATIONS[op.name].category is Category.EFFECT and op.name != "scratch_store"
        return builder.when(self.has_no_fault(), copy) if is_visible else copy()

    def branch(self, branch: If) -> Sequence[Value]:
        before = self.fault

        def fault_after(_: Region) -> list[Value]:
            after, self.fault = self.fault, before
            return [after]

        *results, self.fault = self.widened(branch, fault_after)
        return results

    def loop(self, loop: Loop) -> Sequence[Value]:
        if loop.arguments[0] in self.bounded:
            return self.bounded_loop(loop)
        builder, before = self.builder, self.fault
        limit = builder.select(self.has_no_fault(), self.value(loop.limit), _NONE)
        with builder.inside(Block()) as block:
            arguments = [builder.variable(argument.type) for argument in loop.arguments]
            self.values.update(zip(loop.arguments, arguments, strict=True))
            self.fault = _NONE  # a sample with a fault makes no further iteration
            again, *carried = self.inline(loop.body)
            again = builder.op("and", again, self.has_no_fault())
            body = block.region([again, *carried, self.fault])
            arguments.append(builder.variable(Type.I64))
        checks = self.fault != _NONE
        builder.location = loop.location
        initial = [*(self.value(value) for value in loop.initial), before]
        *results, after = builder.loop(limit, initial, arguments, body)
        self.fault = after if checks else before
        return results

    def bounded_loop(self, loop: Loop) -> Sequence[Value]:
        """Copies a loop that no fault ends. If it has checks, it carries the fault's number."""
        if not any(ops_named(loop.body, "check")):
            return super().loop(loop)

        def iteration(*arguments: Value) -> list[Value]:
            self.values.update(zip(loop.arguments, arguments, strict=False))
            self.fault = arguments[-1]
            yields = self.inline(loop.body)
            self.builder.location = loop.location
            return [*yields, self.fault]

        initial = [*map(self.value, loop.initial), self.fault]
        *finals, self.fault = self.builder.repeat(self.value(loop.limit), initial, iteration)
        return finals
