"""Wraps kernels in the program that runs: one launch, or steps until each sample finishes."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from hawk.ir import (
    FALSE,
    TRUE,
    Const,
    Element,
    Program,
    Region,
    Role,
    Row,
    Scratch,
    Slot,
    Type,
    Value,
)
from hawk.ir.builder import Block, Builder
from hawk.ir.memory import SMALL
from hawk.ir.nodes import slots_in_memory
from hawk.passes.draws import at_position, count_draws
from hawk.passes.inline import Inliner
from hawk.passes.slot_arrays import copy_array, for_each_item, to_memory

__all__ = [
    "FINISHED",
    "MAX_STEPS",
    "RECORDED_STEPS",
    "RESUMED",
    "SAVE_EVERY",
    "STEPS",
    "STOP_STEPS",
    "advance",
    "final",
    "frames",
    "one_step",
]

# The slots that `advance` adds. No parameter can have these names.
MAX_STEPS = Slot(".max_steps", Role.PARAM, Type.I64)
FINISHED = Slot(".finished", Role.RESULT, Type.BOOL)
STEPS = Slot(".steps", Role.RESULT, Type.I64)
SAVE_EVERY = Slot(".save_every", Role.PARAM, Type.I64)
#: The steps that each sample has made before, and whether it has finished.
RESUMED = (
    Slot("resume.sample_steps", Role.INPUT, Type.I64),
    Slot("resume.finished", Role.INPUT, Type.BOOL),
)
#: What `STEPS` was in a run that is now made again.
RECORDED_STEPS = Slot(".known", Role.INPUT, Type.I64)
#: The state that `refine_stop` adds: the count of steps, with the share of the last that was made.
STOP_STEPS = Slot("stop_steps", Role.MUTABLE, Type.FLOAT)

_ONE = Const(Type.I64, 1)


@lru_cache(maxsize=1024)
def final(slot: Slot) -> Slot:
    """Gives the slot where `advance` puts a state's last value, unless it works in place."""
    return slot._replace(name=f"{slot.name}.final", role=Role.RESULT)


def single_launch(kernel: Program) -> Program:
    """Gives the program of one launch of a kernel, which skips the samples that have finished."""
    kernel = count_draws(kernel)
    if not kernel.slots_of(Role.MASK):
        return kernel
    builder = Builder()
    in_memory = slots_in_memory(kernel)
    rows = load_all(builder, [slot for slot in kernel.slots if slot.name not in in_memory])
    stored = unless_finished(Inliner(builder, rows), kernel)
    return replace(kernel, body=builder.block.region([stored[row] for row in kernel.stores]))


def frames(slot: Slot) -> Slot:
    """Gives the slot where `advance` saves a piece of state every `SAVE_EVERY` steps."""
    if math.prod(slot.shape) > SMALL:  # so that a loop can index its items
        return Slot(f"saved.{slot.name}", Role.MUTABLE_SERIES, slot.type, (), 1 + len(slot.shape))
    return slot._replace(name=f"saved.{slot.name}", role=Role.MUTABLE_SERIES, axes=1)


def advance(
    kernels: Sequence[Program],
    slots: Sequence[Slot],
    *,
    inplace: bool,
    saved: Collection[str] = (),
    resumed: bool = False,
    counted: bool = False,
    replayed: bool = False,
) -> Program:
    """Gives the program that repeats the kernels until the sample finishes or has made `MAX_STEPS`.

    `slots` are the kernels' slots merged by name, less their masks: those are all one flag.
    Tables and series are always written in place. The state named in `saved` gets `frames`.
    Samples go on from `RESUMED` if it is `resumed`, and stop at `RECORDED_STEPS` if `counted`.
    A run that is `replayed` reads the state of each step from the `frames` of an earlier one, and
    carries its own only for the derivatives. Its reverse then needs no run to find checkpoints.
    """
    builder = Builder()
    state = [slot for slot in slots if slot.role is Role.MUTABLE]
    kept = [slot for slot in state if slot.name in saved]
    added = [RECORDED_STEPS if counted else MAX_STEPS]
    if resumed:
        added += RESUMED
    if kept:
        added.append(SAVE_EVERY)
    in_memory = slots_in_memory(*kernels) | {
        s.name for s in kept if not frames(s).shape and s.shape
    }
    kernels = [to_memory(kernel, in_memory) for kernel in kernels] if in_memory else kernels
    rows = load_all(builder, [slot for slot in (*slots, *added) if slot.name not in in_memory])
    limit, zero = rows[added[0].rows[0]], Const(Type.I64, 0)
    made, done = (rows[slot.rows[0]] for slot in RESUMED) if resumed else (zero, FALSE)
    limit = builder.op("sub", limit, made) if counted else builder.select(done, zero, limit)
    by_rows = [slot for slot in state if slot.name not in in_memory]
    carried = [row for slot in by_rows for row in slot.rows]
    # The steps change a copy of each array in memory, unless they work in place.
    copies = {s: _working_copy(s) for s in state if s.name in in_memory and not inplace}
    for slot, copy in copies.items():
        copy_array(builder, slot, slot.array, copy)
    arrays = {slot.array: copy for slot, copy in copies.items()}
    saver = _FrameSaver(builder, kept, rows, arrays)

    def step(number: Value, *values: Value) -> list[Value]:
        """Writes one step: each kernel in order, and then a frame if one is due."""
        rows.update(zip(carried, values, strict=False))
        for slot in by_rows if replayed else ():
            rows.update(
                {row: _replayed(builder, slot, row, number, rows[row]) for row in slot.rows}
            )
        finished = _in_turn(builder, kernels, rows, builder.op("add", number, made), slots, arrays)
        again = TRUE if counted else builder.op("not", finished)
        clock = saver.tick(*values[len(carried) : -1]) if kept else ()
        return [again, *(rows[row] for row in carried), *clock, finished]

    initial = [*(rows[row] for row in carried), *(saver.start() if kept else ()), done]
    count, *ends, finished = builder.repeat(limit, initial, step)
    rows.update(zip(carried, ends, strict=False))
    if kept:
        saver.pad(ends[-1])

    if not inplace:
        slots = [slot._replace(role=Role.INPUT) if slot in state else slot for slot in slots]
        slots += map(final, state)
        by_rows = [final(slot) for slot in by_rows]
    for slot, copy in copies.items():
        copy_array(builder, slot, copy, final(slot).array)
    stores = tuple(row for slot in [*by_rows, FINISHED, STEPS] for row in slot.rows)
    body = builder.block.region([*ends[: len(carried)], finished, builder.op("add", count, made)])
    if replayed:
        added += (frames(slot)._replace(role=Role.SERIES) for slot in state)
    every = (*slots, *map(frames, kept), *added, FINISHED, STEPS)
    return Program("+".join(kernel.name for kernel in kernels), every, body, stores)


def _in_turn(
    builder: Builder,
    kernels: Sequence[Program],
    rows: dict[Row, Value],
    step: Value | None,
    slots: Sequence[Slot],
    arrays: Mapping[Scratch, Scratch] = {},
) -> Value:
    """Writes each kernel in order, updates the `rows`, and gives whether the sample is done."""
    finished: Value = FALSE
    for position, kernel in enumerate(kernels):
        inliner = Inliner(builder, rows, step, slots, arrays)
        if mask := kernel.mask:
            inliner.rows[mask.rows[0]] = finished
        stored = unless_finished(inliner, at_position(count_draws(kernel), position))
        if mask:
            finished = stored.pop(mask.rows[0], finished)
        rows.update(stored)
    return finished


def one_step(kernels: Sequence[Program]) -> Program:
    """Gives the one kernel that does a step of a simulation of these. Its draws are counted."""
    merged: dict[str, Slot] = {}
    for slot in (slot for kernel in kernels for slot in kernel.slots if not slot.role.is_mask):
        if slot.name not in merged or slot.role.is_mutable:
            merged[slot.name] = slot
    builder, slots, in_memory = Builder(), [*merged.values()], slots_in_memory(*kernels)
    loads = load_all(builder, [slot for slot in slots if slot.name not in in_memory])
    rows, kernels = dict(loads), [to_memory(kernel, in_memory) for kernel in kernels]
    finished = _in_turn(builder, kernels, rows, None, slots)
    stores = {row: value for row, value in rows.items() if value is not loads[row]}
    if mask := next((kernel.mask for kernel in kernels if kernel.mask), None):
        slots.append(mask._replace(role=Role.MASK))
        stores[mask.rows[0]] = finished
    name, body = "+".join(k.name for k in kernels), builder.block.region([*stores.values()])
    return Program(name, (*slots,), body, (*stores,))


def _replayed(builder: Builder, slot: Slot, row: Row, frame: Value, carried: Value) -> Value:
    place = Element(frames(slot).name, row.component)
    value = builder.op("read", frame, type=slot.type, attribute=place)
    return builder.op("surrogate", value, carried) if slot.type.is_float else value


def _working_copy(slot: Slot) -> Scratch:
    return slot.array._replace(name=f"state {slot.name}")


class _FrameSaver:
    """Saves frames of `rows`, and of the slots in memory, as they are then.

    The loop carries its clock, which is the steps to go and the number of the next frame.
    """

    def __init__(
        self,
        builder: Builder,
        slots: Sequence[Slot],
        rows: Mapping[Row, Value],
        arrays: Mapping[Scratch, Scratch],
    ) -> None:
        self.builder, self.slots, self.rows, self.arrays = builder, slots, rows, arrays

    def _save(self, frame: Value) -> None:
        for slot in self.slots:
            if frames(slot).shape != slot.shape:
                for_each_item(self.builder, slot, partial(self._save_item, slot, frame))
                continue
            for row in slot.rows:
                value = self.rows.get(row) or self._item(slot, Const(Type.I64, row.component))
                place = Element(frames(slot).name, row.component)
                self.builder.effect("write", frame, value, attribute=place)

    def _item(self, slot: Slot, position: Value) -> Value:
        array = self.arrays.get(slot.array, slot.array)
        return self.builder.op("scratch_load", position, type=slot.type, attribute=array)

    def _save_item(self, slot: Slot, frame: Value, position: Value, at: Sequence[Value]) -> None:
        place = Element(frames(slot).name, 0)
        self.builder.effect("write", frame, *at, self._item(slot, position), attribute=place)

    def start(self) -> list[Value]:
        """Saves the first state, and gives the first clock."""
        self._save(Const(Type.I64, 0))
        return [self.rows[SAVE_EVERY.rows[0]], _ONE]

    def tick(self, left: Value, frame: Value) -> list[Value]:
        """Saves a frame if one is due after this step, and gives the next clock."""
        op, is_due = self.builder.op, self.builder.op("eq", left, _ONE)
        self.builder.when(is_due, partial(self._save, frame))
        due = self.rows[SAVE_EVERY.rows[0]], op("add", frame, _ONE)
        later = op("sub", left, _ONE), frame
        return [*map(partial(self.builder.select, is_due), due, later)]

    def pad(self, frame: Value) -> None:
        """Fills the remaining frames of a sample that has stopped with its last state."""
        op = self.builder.op
        left = op("sub", self.builder.length(frames(self.slots[0]).name), frame)
        self.builder.for_each(left, lambda index: self._save(op("add", frame, index)))


def load_all(builder: Builder, slots: Sequence[Slot]) -> dict[Row, Value]:
    """Writes a load of each row of the slots, apart from the results."""
    return {
        row: builder.op("load", type=slot.type, attribute=row)
        for slot in slots
        if slot.role is not Role.RESULT
        for row in slot.rows
    }


def unless_finished(inliner: Inliner, kernel: Program) -> dict[Row, Value]:
    """Inlines a kernel, and gives what it stores. A finished sample skips it, with results of 0."""
    builder, before = inliner.builder, dict(inliner.rows)
    mask = next((slot.rows[0] for slot in kernel.slots_of(Role.MASK)), None)
    if mask is None or before[mask] == FALSE:
        return inliner.stores(kernel)

    inliner.rows[mask] = FALSE
    with builder.inside(Block()) as block:
        stored = inliner.stores(kernel)
    kept = tuple(before.get(row, Const(value.type)) for row, value in stored.items())
    values = builder.branch(before[mask], Region((), kept), block.region([*stored.values()]))
    return dict(zip(stored, values, strict=True))
