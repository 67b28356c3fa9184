"""Visits the iterations of a loop backwards, from a fixed stack of checkpoints in scratch.

To reverse a stretch of iterations, run through it once and keep the state at every stride, then
reverse each piece in the same way, the last first. With a stride of one there is nothing left to
split. The strides are 1, R, R**2, R**3, and then double, so k iterations take O(k log k): with
R = 64 the body runs twice more for up to 4,096, and three times more for up to 262,144.

The schedule changes no bit of a result. So all the lanes of a vector follow that of the longest,
and share their places in the stack.
"""

from collections.abc import Callable, Sequence
from functools import partial

from hawk.autodiff.scratch import ScratchArrays, length
from hawk.ir import NO_LIMIT, TRUE, Const, Loop, Region, Scratch, Type, Value
from hawk.ir.builder import Builder, Work
from hawk.ir.nodes import scratch_in
from hawk.ir.terms import Term

#: `forward(iteration, state)` gives the next state.
Forward = Callable[[Value, Sequence[Value]], Sequence[Value]]
#: `backward(iteration, state, carried)` gives what to carry to the iteration before.
Backward = Callable[[Value, Sequence[Value], Sequence[Value]], Sequence[Value]]

_WIDE_LEVELS = 3
_ZERO = Const(Type.I64, 0)


def _radix(width: int) -> int:
    """Gives R: as long a stretch as keeps a vector's states near the first-level cache."""
    return 64 if width <= 8 else 32 if width <= 32 else 16 if width <= 128 else 4


class Checkpoints:
    """The stack of one loop's states. A state is what it carries, and the scratch that it reads."""

    def __init__(self, builder: Builder, arrays: ScratchArrays, loop: Loop) -> None:
        self.builder = builder
        self.read = scratch_in(loop.body, "scratch_load")
        self.changed = [a for a in scratch_in(loop.body, "scratch_store") if a in self.read]
        self.radix = 2 if self.changed else _radix(len(loop.initial))
        self.bound = int(loop.limit.value if isinstance(loop.limit, Const) else NO_LIMIT.value)
        doublings = (self.bound // self.radix**_WIDE_LEVELS).bit_length()
        depth = max(1, min(self.bound, 1 + _WIDE_LEVELS * (self.radix - 1) + doublings))
        self.columns = [(arrays.new(v.type, depth), v.type) for v in loop.initial]
        self.copies = {
            array: arrays.new(type, array.size * (depth if array in self.changed else 1), array.per)
            for array, type in self.read.items()
        }
        # This stands where the loop begins, and later code may change its arrays.
        for array in self.read:
            self._move(array, _ZERO, restore=False)

    def _move(self, array: Scratch, place: Value, *, restore: bool) -> None:
        """Copies an array to its place in the stack, or back."""
        builder, size = self.builder, length(self.builder, array)

        def move(index: Value) -> None:
            kept = builder.op("add", builder.op("mul", place, size), index), self.copies[array]
            own = index, array
            (i, source), (j, target) = (kept, own) if restore else (own, kept)
            item = builder.op("scratch_load", i, type=self.read[array], attribute=source)
            builder.effect("scratch_store", j, item, attribute=target)

        builder.for_each(size, move)

    def _save(self, place: Value, state: Sequence[Value]) -> None:
        for (column, _), value in zip(self.columns, state, strict=True):
            self.builder.effect("scratch_store", place, value, attribute=column)

    def _restore(self, place: Value) -> list[Value]:
        for array in self.changed:
            self._move(array, place, restore=True)
        load = partial(self.builder.op, "scratch_load", place)
        return [load(type=type, attribute=column) for column, type in self.columns]

    def _stride(self, most: Term) -> Term:
        """Writes the longest stride up to `most`, or 1."""
        stride, widest = Term(self.builder, Const(Type.I64, 1)), self.radix**_WIDE_LEVELS
        for wide in (self.radix ** (level + 1) for level in range(_WIDE_LEVELS)):
            if wide < self.bound:
                stride = most.lt(wide).select(stride, wide)
        if 2 * widest < self.bound:
            ones = most
            for shift in (1, 2, 4, 8, 16, 32):
                ones |= ones.shr(shift)
            stride = most.lt(widest).select(stride, ones - ones.shr(1))
        return stride

    def reverse(
        self,
        iterations: Value,
        first: Sequence[Value],
        carried: Sequence[Value],
        forward: Forward,
        backward: Backward,
    ) -> Sequence[Value]:
        """Writes `backward` for each iteration, from the last, and gives what it carries out."""
        builder, term = self.builder, partial(Term, self.builder)

        def if_made(i: Term, work: Work, *other: Value) -> list[Value]:
            """Does the work of iteration `i`, unless this sample's loop ended before that."""
            made = builder.region(work)
            return builder.branch(i.lt(term(iterations)).value, made, Region((), other))

        def stretch(_: Value, *arguments: Value) -> list[Value]:
            """Splits the stretch from `start` to `end`, or reverses it if the stride is 1.

            The checkpoint at `top` is that of `start`. The iterations from `end` on are done.
            """
            top, start, end = map(term, arguments[:3])
            stride = self._stride(end - start - 1)
            count = (end - start - 1).quotient(stride)

            def step(base: Term, number: Value, *state: Value) -> list[Value]:
                i, unused = base + term(number), (Const(v.type, undefined=True) for v in state)
                return [TRUE, *if_made(i, partial(forward, i.value, state), *unused)]

            def leap(number: Value, *state: Value) -> list[Value]:
                base, place = start + term(number) * stride, (top + term(number) + 1).value
                state = builder.repeat(stride.value, state, partial(step, base))[1:]
                self._save(place, state)
                for array in self.changed:
                    self._move(array, place, restore=False)
                return [TRUE, *state]

            def step_back(number: Value, *carried: Value) -> list[Value]:
                i = start + count - term(number)
                state = self._restore((top + count - term(number)).value)
                work = partial(backward, i.value, state, carried)
                return [TRUE, *if_made(i, work, *carried)]

            builder.repeat(count.value, self._restore(top.value), leap)
            is_last = stride.eq(1)
            carried = builder.repeat(is_last.select(count + 1, 0).value, arguments[3:], step_back)
            popped = top - 1, start - self._stride(start & -start), start
            pushed = top + count, start + count * stride, end
            top, start, end = map(is_last.select, popped, pushed)
            return [(~end.le(0)).value, top.value, start.value, end.value, *carried[1:]]

        self._save(_ZERO, first)
        for array in self.read:
            if array not in self.changed:
                self._move(array, _ZERO, restore=True)
        end = iterations if isinstance(iterations, Const) else builder.op("most", iterations)
        if self.bound <= self.radix:
            return stretch(_ZERO, _ZERO, _ZERO, end, *carried)[4:]
        limit = builder.select(builder.op("lt", _ZERO, end), NO_LIMIT, _ZERO)
        return builder.repeat(limit, [_ZERO, _ZERO, end, *carried], stretch)[4:]
