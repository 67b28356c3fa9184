"""The seeds of a bound kernel, as far as its arguments tell them before it runs."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from hawk.backend.device import on_host
from hawk.backend.tasks import Arguments
from hawk.ir.nodes import Const, Element, Op, Program, Role, Row, Value, walk
from hawk.ir.operations import OPERATIONS
from hawk.ir.types import Array
from hawk.passes.draws import seeded_ops


class Seeds(NamedTuple):
    """Each of the `values` has one seed, or one for each sample. They are None if unknown."""

    values: list[Array] | None
    samples: range

    @property
    def numbers(self) -> set[int] | None:
        """The seeds, if all its samples have the same."""
        if self.values is None or any(value.size != 1 for value in self.values):
            return None
        return {value.item() for value in self.values}

    def meet(self, other: "Seeds") -> bool:
        """Whether some sample may have one seed in both."""
        a, b = self.samples, other.samples
        both = range(max(a.start, b.start), min(a.stop, b.stop))
        if not both or self.values is None or other.values is None:
            return bool(both)
        return any((x == y).any() for x in self._of(both) for y in other._of(both))

    def _of(self, samples: range) -> list[Array]:
        part = slice(samples.start - self.samples.start, samples.stop - self.samples.start)
        return [value if value.size == 1 else value[part] for value in self.values or ()]


class SeedRecipe:
    """The integer operations that make a kernel's seeds, and the `slots` that those read."""

    def __init__(self, kernel: Program) -> None:
        self._seeds = {op.operands[-1] for op in seeded_ops(kernel.body)}
        self._steps = _steps_to(kernel, self._seeds)
        places = (op.attribute for op in self._steps or ())
        self.slots = {place.slot for place in places if isinstance(place, Row | Element)}
        self.memory = self.slots - {slot.name for slot in kernel.slots_of(Role.PARAM)}

    def seeds(self, arguments: Arguments, changing: Collection[str]) -> Seeds:
        """`changing` names the arrays that the graph writes."""
        samples = range(arguments.first_sample, arguments.first_sample + arguments.samples)
        if self._steps is None or not self.slots.isdisjoint(changing):
            return Seeds(None, samples)
        known: dict[Value, Array] = {}

        def value(operand: Value) -> Array:
            if isinstance(operand, Const):
                return np.array([operand.value], operand.type.dtype)
            return known[operand]

        with np.errstate(all="ignore"):
            for op in self._steps:
                result = _result(op, [*map(value, op.operands)], arguments.arrays, samples)
                known[op.results[0]] = np.atleast_1d(result)
        return Seeds([*map(value, self._seeds)], samples)


def _steps_to(kernel: Program, values: Iterable[Value]) -> list[Op] | None:
    """Gives None if a value depends on a branch, a loop, a float or the step."""
    needed, steps = {value for value in values if not isinstance(value, Const)}, []
    for op in reversed([*walk(kernel.body)]):
        if isinstance(op, Op) and not needed.isdisjoint(op.results):
            can_run = op.name in ("load", "read", "sample") or OPERATIONS[op.name].meaning
            if not can_run or op.results[0].type.is_float:
                return None
            needed -= {*op.results}
            needed |= {operand for operand in op.operands if not isinstance(operand, Const)}
            steps.append(op)
    return None if needed else steps[::-1]


def _result(op: Op, operands: list[Array], arrays: Mapping[str, Array], samples: range) -> Array:
    if op.name == "sample":
        return np.arange(samples.start, samples.stop)
    if not isinstance(op.attribute, Row | Element):
        return OPERATIONS[op.name].evaluate(operands, op.results[0].type)
    array = on_host(arrays[op.attribute.slot])
    if operands and array.ndim > len(operands):  # a series
        operands.append(np.arange(len(samples)))
    if operands and not array.size:
        return np.zeros(1, array.dtype)
    inside = (np.clip(i, 0, size - 1) for i, size in zip(operands, array.shape, strict=False))
    return np.array(array[(*inside,)])
