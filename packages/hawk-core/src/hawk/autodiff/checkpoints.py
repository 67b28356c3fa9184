"""Visits the iterations of a loop backwards, from a fixed stack of checkpoints in scratch.

To reverse a stretch of iterations, run through it once and keep the state at every stride, then
reverse each piece in the same way, the last first. With a stride of one there is nothing left to
split. The strides are 1, R, R**2, R**3, and then double, so k iterations take O(k log k): with
R = 64 the body runs twice more for up to 4,096, and three times more for up to 262,144.

The schedule changes no bit of a result. So all the lanes of a vector follow that of the longest,
and share their places in the stack.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from hawk.autodiff.scratch import ZERO, ScratchArrays, begin, copy_items, length
from hawk.ir import NO_LIMIT, TRUE, Const, Loop, Region, Scratch, Type, Value, ops_named, walk
from hawk.ir.builder import Builder, Work
from hawk.ir.nodes import slots_in
from hawk.ir.terms import Term

#: `forward(iteration, state)` gives the next state.
Forward = Callable[[Value, Sequence[Value]], Sequence[Value]]
#: `backward(iteration, state, carried)` gives what to carry to the iteration before.
Backward = Callable[[Value, Sequence[Value], Sequence[Value]], Sequence[Value]]

#: `batching` groups so many iterations of a reverse. Every schedule must make the same groups.
BATCH = 4
_WIDE_LEVELS = 3
#: The numbers in a stack of arrays that stays in cache, and fits a thread of a GPU.
_SMALL_STACK = 1 << 15


def _radix(loop: Loop) -> int:
    """Gives R: as long a stretch as keeps a vector's states near the first-level cache.

    A body that sweeps over arrays evicts them anyway, and costs the more to run again.
    """
    width = len(loop.initial)
    if width <= 8 and any(ops_named(loop.body, "scratch_new")):
        return 128
    return 64 if width <= 8 else 32 if width <= 32 else 16 if width <= 128 else 4


def _depth(radix: int, bound: int) -> int:
    """Gives the most checkpoints that are held at once."""
    depth, rest = 1, bound - 1
    for _ in range(_WIDE_LEVELS):
        depth, rest = depth + min(radix - 1, rest), rest // radix
    return depth + rest.bit_length()


def _radix_of_arrays(arrays: Collection[Scratch], carried: int, bound: int) -> int:
    """Gives the greatest R whose stack is small, or hardly larger than it has to be."""
    if any(array.per for array in arrays):
        return 2
    width = carried + sum(array.size for array in arrays)
    most = max(_SMALL_STACK // width, _depth(2, bound) * 5 // 4)
    return next(radix for radix in (32, 16, 8, 4, 2) if _depth(radix, bound) <= most)


class Checkpoints:
    """The stack of one loop's states. A state is what it carries, and the `changed` arrays.

    Those hold their first values when the reverse begins. `bound` is one on the iterations.
    """

    def __init__(
        self,
        builder: Builder,
        arrays: ScratchArrays,
        loop: Loop,
        changed: Mapping[Scratch, Type],
        bound: int | None,
    ) -> None:
        self.builder, self.changed = builder, changed
        self.bound = bound or int((loop.limit if isinstance(loop.limit, Const) else NO_LIMIT).value)
        inner = (one for one in walk(loop.body) if isinstance(one, Loop))
        self.is_batched = any(slots_in(one.body, "scratch_load") for one in inner)
        if self.is_batched:
            self.bound = min(self.bound + -self.bound % BATCH, Type.I64.highest)
        carried = len(loop.initial)
        self.radix = _radix_of_arrays(changed, carried, self.bound) if changed else _radix(loop)
        depth = _depth(self.radix, max(1, self.bound))
        self.columns = [(arrays.new(v.type, depth), v.type) for v in loop.initial]
        self.copies = {a: arrays.new(type, a.size * depth, a.per) for a, type in changed.items()}

    def _move(self, place: Value, where: Value, *, restore: bool) -> None:
        """Copies the arrays to a place in the stack, or back, `where` that is needed."""
        builder = self.builder
        for array, type in self.changed.items():
            size = length(builder, array)
            own, kept = (array, ZERO), (self.copies[array], builder.op("mul", place, size))
            ends = (kept, own) if restore else (own, kept)
            builder.when(where, partial(copy_items, builder, type, size, *ends))

    def _save(self, place: Value, state: Sequence[Value]) -> None:
        for (column, _), value in zip(self.columns, state, strict=True):
            self.builder.effect("scratch_store", place, value, attribute=column)

    def _restore(self, place: Value, number: Value) -> list[Value]:
        """Gives a state, in a loop's iteration `number`. The first finds the arrays ready."""
        self._move(place, self.builder.op("lt", ZERO, number), restore=True)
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

        def stretch(visit: Value, *arguments: Value) -> list[Value]:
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
                self._move(place, TRUE, restore=False)
                return [TRUE, *state]

            def step_back(number: Value, *carried: Value) -> list[Value]:
                i = start + count - term(number)
                state = self._restore((top + count - term(number)).value, number)
                work = partial(backward, i.value, state, carried)
                return [TRUE, *if_made(i, work, *carried)]

            builder.repeat(count.value, self._restore(top.value, visit), leap)
            is_last = stride.eq(1)
            carried = builder.repeat(is_last.select(count + 1, 0).value, arguments[3:], step_back)
            popped = top - 1, start - self._stride(start & -start), start
            pushed = top + count, start + count * stride, end
            top, start, end = map(is_last.select, popped, pushed)
            return [(~end.le(0)).value, top.value, start.value, end.value, *carried[1:]]

        for array in (*(column for column, _ in self.columns), *self.copies.values()):
            begin(builder.block, array)
        self._save(ZERO, first)
        end = iterations
        if not isinstance(iterations, Const):
            end = builder.op("most", iterations)
            end = ((term(end) + BATCH - 1) & -BATCH).value if self.is_batched else end
        self._move(ZERO, (~term(end).le(1)).value, restore=False)
        if self.bound <= self.radix:
            return stretch(ZERO, ZERO, ZERO, end, *carried)[4:]
        limit = builder.select(builder.op("lt", ZERO, end), NO_LIMIT, ZERO)
        return builder.repeat(limit, [ZERO, ZERO, end, *carried], stretch)[4:]
