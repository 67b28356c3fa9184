"""Tells of a kernel that draws what its seeds will be, and whose draws it repeats."""

from collections.abc import Callable, Iterable

import numpy as np

from hawk.definition import Definition, Lineage
from hawk.ir import Array, Const, Element, Op, Program, Role, Row, Value, walk
from hawk.ir.operations import OPERATIONS
from hawk.passes.derived_draws import DrawRelation, draw_relation
from hawk.passes.draws import seeded_ops, stream_keys


class Seeding:
    """How a kernel makes its seeds: the integer operations, and the slots that those read."""

    def __init__(self, kernel: Definition) -> None:
        self._kernel, program = kernel, kernel.program
        self._seeds = {op.operands[-1] for op in seeded_ops(program.body)}
        self._slice = _backward_slice(program, self._seeds)
        places = (op.attribute for op in self._slice or ())
        self.slots = {place.slot for place in places if isinstance(place, Row | Element)}
        #: Those of the `slots` that are arrays, which may change between two launches.
        self.memory = self.slots - {slot.name for slot in program.slots_of(Role.PARAM)}
        #: Whether it holds a derivative of code that draws.
        self.repeats_draws = any(stream_keys(program.body))
        #: How many times it has been differentiated.
        self.order = len(Lineage.of(kernel).steps)

    def may_repeat(self, other: "Seeding") -> bool:
        """Tells whether it holds a derivative of code that draws in the other kernel."""
        return draw_relation(self._kernel, other._kernel) is not DrawRelation.NONE

    def is_derivative_of(self, other: "Seeding") -> bool:
        """Tells whether it was made by differentiating the other kernel itself."""
        return draw_relation(self._kernel, other._kernel) is DrawRelation.DERIVED

    def seeds(self, argument: Callable[[str], Array], samples: range) -> list[Array] | None:
        """Computes each seed, as one number or one for each sample, unless only a run can tell.

        `argument` gives a slot's array, in main memory.
        """
        if self._slice is None:
            return None
        known: dict[Value, Array] = {}

        def value(operand: Value) -> Array:
            if isinstance(operand, Const):
                return np.array([operand.value], operand.type.dtype)
            return known[operand]

        with np.errstate(all="ignore"):
            for op in self._slice:
                result = _evaluate(op, [*map(value, op.operands)], argument, samples)
                known[op.results[0]] = np.atleast_1d(result)
        return [*map(value, self._seeds)]


def _backward_slice(kernel: Program, values: Iterable[Value]) -> list[Op] | None:
    """Gives the operations that make some values.

    It gives None if one depends on a branch, a loop, a float or the step.
    """
    needed, ops = {value for value in values if not isinstance(value, Const)}, []
    for op in reversed([*walk(kernel.body)]):
        if isinstance(op, Op) and not needed.isdisjoint(op.results):
            can_run = op.name in ("load", "read", "sample") or OPERATIONS[op.name].meaning
            if not can_run or op.results[0].type.is_float:
                return None
            needed -= {*op.results}
            needed |= {operand for operand in op.operands if not isinstance(operand, Const)}
            ops.append(op)
    return None if needed else ops[::-1]


def _evaluate(
    op: Op, operands: list[Array], argument: Callable[[str], Array], samples: range
) -> Array:
    """Computes one operation for all the samples. An index outside its array is clamped."""
    if op.name == "sample":
        return np.arange(samples.start, samples.stop)
    if not isinstance(op.attribute, Row | Element):
        return OPERATIONS[op.name].evaluate(operands, op.results[0].type)
    array = argument(op.attribute.slot)
    if operands and array.ndim > len(operands):  # a series
        operands.append(np.arange(len(samples)))
    if operands and not array.size:
        return np.zeros(1, array.dtype)
    inside = (np.clip(i, 0, size - 1) for i, size in zip(operands, array.shape, strict=False))
    return np.array(array[(*inside,)])
