"""Executes IR on NumPy arrays. A region sees only the samples that really enter it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hawk import ir
from hawk.backend import Arguments
from hawk.ir import Array, Slot
from hawk.ir.operations import OPERATIONS


class _Samples:
    """Some of the batch's samples, and the values that they have."""

    def __init__(
        self, samples: ir.Array, outer: _Samples | None = None, picks: ir.Array | None = None
    ) -> None:
        self.samples, self.outer, self.picks = samples, outer, picks
        self.values: dict[ir.Value, ir.Array] = {}

    def subset(self, picks: ir.Array) -> _Samples:
        return _Samples(self.samples[picks], self, picks)

    def __getitem__(self, value: ir.Value) -> ir.Array:
        if value not in self.values:
            if isinstance(value, ir.Const):
                self.values[value] = np.full(len(self.samples), value.value, value.type.dtype)
            else:
                assert self.outer is not None
                self.values[value] = self.outer[value][self.picks]
        return self.values[value]


class Machine:
    """One run of a program over a batch of samples."""

    def __init__(self, program: ir.Program, arguments: Arguments, batch: range, step: int) -> None:
        self.program, self.arguments, self.batch, self.step = program, arguments, batch, step
        self.slots = {slot.name: slot for slot in program.slots}
        self.scratch: dict[ir.Scratch, ir.Array] = {}
        self.printed: list[tuple[int, str]] = []

    def run(self) -> None:
        """Executes the body, and makes the stores."""
        values = self.region(self.program.body, _Samples(np.arange(len(self.batch))))
        for row, value in zip(self.program.stores, values, strict=True):
            self.row(row)[...] = value

    def row(self, row: ir.Row) -> ir.Array:
        """Gives the batch's part of a row, or a param's one value."""
        slot = self.slots[row.slot]
        part = None if slot.role is ir.Role.PARAM else slice(self.batch.start, self.batch.stop)
        return self.arguments.arrays[row.slot][(*np.unravel_index(row.component, slot.shape), part)]

    def region(self, region: ir.Region, group: _Samples) -> list[ir.Array]:
        """Executes a region for a group of samples, and gives what it yields."""
        for statement in region.statements:
            if isinstance(statement, ir.Op):
                results = self.op(statement, group)
            elif isinstance(statement, ir.If):
                results = self.branch(statement, group)
            else:
                results = self.loop(statement, group)
            group.values.update(zip(statement.results, results, strict=True))
        return [group[value] for value in region.yields]

    def branch(self, branch: ir.If, group: _Samples) -> Sequence[ir.Array]:
        condition = group[branch.condition]
        results = [np.empty(len(condition), result.type.dtype) for result in branch.results]
        for region, taken in ((branch.then, condition), (branch.otherwise, ~condition)):
            picks = np.flatnonzero(taken)
            if picks.size:
                values = self.region(region, group.subset(picks))
                for result, value in zip(results, values, strict=True):
                    result[picks] = value
        return results

    def loop(self, loop: ir.Loop, group: _Samples) -> Sequence[ir.Array]:
        limit = group[loop.limit]
        results = [np.zeros_like(limit), *(group[value].copy() for value in loop.initial)]
        picks = np.flatnonzero(limit > 0)
        while picks.size:
            # The same samples go round together until one of them leaves.
            inner, limits = group.subset(picks), limit[picks]
            state = [result[picks] for result in results]
            while True:
                inner.values.update(zip(loop.arguments, state, strict=True))
                again, *carried = self.region(loop.body, inner)
                state = [state[0] + 1, *carried]
                again = again & (state[0] < limits)
                if not again.all():
                    break
            for result, value in zip(results, state, strict=True):
                result[picks] = value
            picks = picks[again]
        return results

    def op(self, op: ir.Op, group: _Samples) -> Sequence[ir.Array]:
        operands, samples = [group[value] for value in op.operands], group.samples
        match op.name, op.attribute:
            case "load", ir.Row() as row:
                # A copy, since the stores may change the plane. A bool's byte may be any number.
                values = np.broadcast_to(self.row(row), len(samples))
                return [values.view(np.uint8) != 0 if values.dtype == bool else values.copy()]
            case "load_at", ir.Row(name):
                return [self.arguments.arrays[name].take(operands[0], mode="clip")]
            case "sample", _:
                return [samples + (self.batch.start + self.arguments.first_sample)]
            case "step", _:
                return [np.full(len(samples), self.step, np.int64)]
            case "gather", ir.Constants() as table:
                type = op.results[0].type  # a table may be long, so pick first and convert after
                return [table.exact(type).take(operands[0], mode="clip").astype(type.dtype)]
            case "length", ir.Axis(name, number):
                return [np.full(len(samples), self.arguments.arrays[name].shape[number], np.int64)]
            case _, ir.Element(name, component):
                array, slot = self.arguments.arrays[name], self.slots[name]
                return access(op.name, array, slot, component, operands, samples + self.batch.start)
            case "scratch_new", ir.Scratch() as scratch:
                if scratch in self.scratch:
                    self.scratch[scratch][:, samples] = _junk(self.scratch[scratch].dtype)
            case _, ir.Scratch(_, size) as scratch:
                if scratch not in self.scratch:
                    dtype = [*op.operands, *op.results][1].type.dtype
                    self.scratch[scratch] = np.full((size, len(self.batch)), _junk(dtype), dtype)
                place = operands[0].clip(0, size - 1), samples
                if op.results:
                    return [self.scratch[scratch][place]]
                self.scratch[scratch][place] = operands[1]
            case "report", _:
                if (faulty := np.flatnonzero(operands[0])).size:
                    i = faulty[0]
                    sample = self.batch.start + int(samples[i])
                    self.arguments.control.report(sample, int(operands[0][i]))
            case "print", (str(template),):
                columns = (array.tolist() for array in (samples, *operands))
                for sample, *numbers in zip(*columns, strict=True):
                    self.printed.append((sample, template.format(*numbers)))
            case _:
                return [OPERATIONS[op.name].evaluate(operands, op.results[0].type)]
        return ()


def _junk(dtype: np.dtype[Any]) -> float:
    """Gives what an item of scratch holds until it is stored, so that a use of it shows."""
    return np.nan if dtype.kind == "f" else 0x5A5A5A5A


def _least(a: Any, b: Any) -> Any:
    return b if b != b or b < a or (a == b and np.signbit(b)) else a


def _greatest(a: Any, b: Any) -> Any:
    return b if b != b or a < b or (a == b and np.signbit(a)) else a


_CHANGES: dict[str, Callable[..., Any]] = {
    "write": lambda old, new: new,
    "atomic_add": np.add,
    "atomic_min": _least,
    "atomic_max": _greatest,
    "atomic_exchange": lambda old, new: new,
    "atomic_cas": lambda old, expected, new: new if old.tobytes() == expected.tobytes() else old,
}


def access(
    name: str, array: Array, slot: Slot, component: int, operands: list[Array], samples: Array
) -> Sequence[Array]:
    """Does the operation `name` for each of the samples, and gives its results."""
    indices, values = operands[: slot.axes], operands[slot.axes :]
    if not array.size:
        array = np.zeros([max(length, 1) for length in array.shape], array.dtype)
    place = [np.where((i >= 0) & (i < n), i, 0) for i, n in zip(indices, array.shape, strict=False)]
    place += [np.full(len(samples), i) for i in np.unravel_index(component, slot.shape)]
    if not slot.role.is_shared:
        place.append(samples)

    old = array[tuple(place)]
    if values and not slot.role.is_shared:
        array[tuple(place)] = values[0]
    elif values:
        for i, where in enumerate(zip(*place, strict=True)):
            old[i] = array[where]
            array[where] = _CHANGES[name](old[i], *(value[i] for value in values))
    # A bool's byte may be any number.
    return () if name == "write" else [old.view(np.uint8) != 0 if old.dtype == bool else old]
