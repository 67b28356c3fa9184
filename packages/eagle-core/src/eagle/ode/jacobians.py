"""Finds the sparsity of df/dy, and makes the kernels that compute its entries and df/dt."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

import hawk
from eagle.ode.functions import STATE, TIME
from hawk import Kernel
from hawk.generating import (
    Builder,
    Term,
    column_colours,
    directional,
    inline,
    kernel_from,
    load_all,
    looped,
    rarely,
    rewrite,
    size_of,
    sparsity,
    unset,
)
from hawk.ir import Array, Const, Op, Program, Role, Row, Slot, Type, Value
from hawk.math import isfinite, stop_gradient, where

# A loop over so few directions costs little, and spares unrolling `f`.
_FEW_DIRECTIONS = 8
# Entries are written out while the operations times the directions stay below this.
_MOST_WORK, _MOST_WRITTEN = 500_000, 4000
# The search for the pattern may take its usual time again for so many components.
_COMPONENTS_PER_PATIENCE = 100


@dataclass(frozen=True, eq=False)
class Jacobian:
    """Columns that share no row share a direction of the derivative, and so a colour."""

    #: Where each entry lies in the array of them, or -1 for a zero.
    sources: Array
    size: int
    #: It gives all the entries, or if there are `colours`, the derivative in one direction.
    kernel: Kernel
    colours: Array | None
    slope: Kernel

    @cached_property
    def _careful(self) -> Kernel:
        """Takes a seed of -0.0 for no seed, which adds nothing even beside an infinite slope."""
        return kernel_from(directional(self.slope.program, [STATE], is_signed=True))

    @cached_property
    def by_state(self) -> Kernel:
        """The jvp by the state, which unlike the entries has derivatives."""
        return hawk.diff.jvp(self.slope, STATE, "_d_")

    @cached_property
    def by_time(self) -> Kernel | None:
        is_timed = TIME in self.slope.program.slots_read()
        return hawk.diff.jvp(self.slope, TIME, "_d_") if is_timed else None

    def entries(self, point: Sequence[object]) -> Array:
        """Gives the entries as constants, for the arguments of `f`.

        An infinite one, as of `sqrt(y)` at 0, counts as 0. The control of the error mends that.
        """
        if self.colours is None:
            written: Array = self.kernel(*point)
            return written
        entries: Array = unset(self.size)
        table = entries.reshape(len(self.colours), -1)
        for colour in looped(table.shape[1]):
            seed = where(self.colours == colour, 1.0, -0.0)
            table[:, colour] = column = stop_gradient(self.kernel(*point, seed)[0])
            if rarely(not isfinite(np.sum(column))):
                table[:, colour] = stop_gradient(_finite(self._careful(*point, seed)[0]))
        return entries

    def drift(self, point: Sequence[object]) -> Array | None:
        """Gives df/dt, or None for zeros."""
        return _finite(self.by_time(*point, 1.0)) if self.by_time else None


def _finite(x: Array) -> Array:
    return where(isfinite(x), x, 0.0)


def jacobian_of(slope: Kernel, flat: Program | None, is_constant: Array) -> Jacobian:
    """Differentiates a slope, whose program with no array is `flat`, if there is a short one.

    A component that `is_constant` gets no column, so that no pivot mixes rounding errors into it.
    """
    program, width = slope.program, len(is_constant)
    result, patience = program.slots_of(Role.RESULT)[0], 1 + width // _COMPONENTS_PER_PATIENCE
    sizes = {STATE: width}, {result.name: width}
    found = sparsity(program, *sizes, patience=patience, trusts_zeros=True)
    pattern = np.ones((width, width), bool) if found is None else found
    colours = column_colours(pattern)
    pattern, count = pattern & ~is_constant, int(colours.max()) + 1

    is_worthwhile = flat is program or count > _FEW_DIRECTIONS
    if (
        flat
        and is_worthwhile
        and size_of(flat) * count <= _MOST_WORK
        and pattern.sum() <= _MOST_WRITTEN
    ):
        sources = np.where(pattern, pattern.cumsum().reshape(pattern.shape) - 1, -1)
        kernel = _written_out(flat, pattern, colours)
        return Jacobian(sources, max(int(pattern.sum()), 1), kernel, None, slope)
    if count == width and 3 * pattern.sum() > pattern.size:  # whole rows are the quicker to copy
        pattern = np.broadcast_to(~is_constant, pattern.shape)
    sources = np.where(pattern, np.arange(width)[:, None] * count + colours, -1)
    kernel = kernel_from(directional(program, [STATE], is_hasty=True))
    return Jacobian(sources, width * count, kernel, colours, slope)


def _written_out(program: Program, pattern: Array, colours: Array) -> Kernel:
    """Gives the kernel of all the entries, in which a zero has no code."""
    result = program.slots_of(Role.RESULT)[0]
    # A derivative tells what varies by slots, so each colour becomes one.
    parts = [Slot(f"{STATE}{c}", Role.INPUT, Type.FLOAT, result.shape) for c in np.unique(colours)]

    def split(builder: Builder, op: Op, _: list[Value]) -> Sequence[Value] | None:
        if not isinstance(row := op.attribute, Row) or row.slot != STATE:
            return None
        return builder.copy(op._replace(attribute=parts[colours[row.component]].rows[row[1]]), [])

    directions = [part.name for part in parts]
    derivative = directional(rewrite(program, split, parts), directions)
    builder, slots = Builder(), [slot for slot in program.slots if slot != result]
    rows = load_all(builder, slots)
    rows |= {row: rows[row._replace(slot=STATE)] for part in parts for row in part.rows}
    seeds = (row for slot in derivative.slots_of(Role.INPUT) for row in slot.rows)
    found = inline(builder, derivative, dict.fromkeys(seeds, Const(Type.FLOAT, 1)) | rows)
    columns = derivative.slots_of(Role.RESULT)
    values = (found[Row(columns[colours[j]].name, i)] for i, j in np.argwhere(pattern).tolist())
    entries = [Term(builder, builder.op("detach", x, type=Type.FLOAT)) for x in values]
    entries = [x.abs().lt(inf).select(x, 0) for x in entries] or [Term(builder, Const(Type.FLOAT))]
    body, result = (
        builder.block.region([x.value for x in entries]),
        result._replace(shape=(len(entries),)),
    )
    return kernel_from(Program(program.name, (*slots, result), body, (*result.rows,)))
