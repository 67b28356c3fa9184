"""Executes `for` and `while`: short constant loops unroll, and the rest stay loops."""

import ast
from collections.abc import Callable, Sequence
from functools import partial

from hawk.frontend.evaluate import aliases, assignment, expressions, owners
from hawk.frontend.evaluate.frame import Frame, overriding
from hawk.frontend.evaluate.joins import UNREACHED
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.source.names import indexed_names
from hawk.frontend.values import indexing
from hawk.frontend.values.budget import MAX_COPIES, MAX_UNROLLED, SHORT_LOOP, require_unrollable
from hawk.frontend.values.buffers import FEW
from hawk.frontend.values.identity import is_value, to_memory
from hawk.frontend.values.intervals import CARRIED
from hawk.frontend.values.iteration import (
    LazySequence,
    LoopedRange,
    RuntimeSequence,
    WrittenOut,
    loop_items,
)
from hawk.frontend.values.model import Num, Tensor
from hawk.frontend.values.trees import leaves, lists_in
from hawk.ir import FALSE, NO_LIMIT, TRUE, Const, Type, Value

_Execute = Callable[[Frame, Sequence[ast.stmt]], None]

#: A loop of more work than this in all stays one if it can, unless it is short and each iteration
#: is light. Work is counted in operations.
_MOST_UNROLLED, _HEAVY = 1500, 200


class _Loop:
    """One execution of a loop statement. `execute` runs a list of statements."""

    def __init__(self, frame: Frame, node: ast.For | ast.While, execute: _Execute) -> None:
        self.frame, self.flow, self.scalars = frame, frame.flow, frame.scalars
        self.node, self.execute = node, execute
        self.names = [n for n in frame.closure.usage.carried_by(node) if n in frame.flow.variables]

    def body(self) -> None:
        with overriding(self.frame, loop=(self.node, self.names)):
            self.execute(self.frame, self.node.body)
        self.flow.rejoin((self.node, ast.Continue))

    def roll(self, limit: Value, start: Callable[[Num], None], test: Callable[[], Value]) -> None:
        """Writes a loop of the IR. `start` begins an iteration, and `test` asks for another."""
        frame, node, flow, scalars = self.frame, self.node, self.flow, self.scalars
        endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant)
        memo = frame.translation.memo.inner(node)
        for name in self.names:
            frame.own(name)

        def iteration(number: Num) -> Value:
            memo.visits.clear()
            frame.move(node.lineno)
            start(number)
            self.body()
            holds = flow.guarded(lambda: scalars.flag(test()))
            again: Value = FALSE
            if holds is not UNREACHED:
                again = frame.builder.op("and", flow.alive, scalars.truth(holds))
            if not node.orelse and not endless:
                # Cheaper here, where it needs no second copy of each variable.
                flow.rejoin((node, ast.Break))
            return again

        with overriding(frame.translation, memo=memo):
            flow.loop(self.names, limit, iteration, memo.results, endless=endless)
        aliases.after_loop(frame, node)

    def finish(self) -> None:
        """Runs the `else`, and then takes back the samples that left by `break`."""
        if self.node.orelse:
            self.flow.guarded(partial(self.execute, self.frame, self.node.orelse))
        self.flow.rejoin((self.node, ast.Break))


class WhileLoop(_Loop):
    """A `while`, which is never unrolled."""

    node: ast.While

    def run(self) -> None:
        entered = self._test()
        if entered == FALSE:
            self.execute(self.frame, self.node.orelse)
            return
        limit = self.frame.builder.select(entered, NO_LIMIT, Const(Type.I64, 0))
        self.roll(limit, lambda iteration: None, self._test)
        self.finish()

    def _test(self) -> Value:
        self.frame.move(self.node.lineno)
        return expressions.condition(self.frame, self.node.test)


class ForLoop(_Loop):
    """A `for`. Over constant items it unrolls if it is short, or if it cannot stay rolled."""

    node: ast.For

    def run(self) -> None:
        given = expressions.evaluate(self.frame, self.node.iter)
        items = loop_items(self.scalars, owners.kept(self.scalars, given))
        if isinstance(given, WrittenOut):
            self._unrolled(given)
        elif isinstance(given, LoopedRange):
            if not (isinstance(given.length, int) and given.length <= 0):
                self._rolled(given.length, partial(self._item_of_looped, given))
        elif isinstance(items, RuntimeSequence):
            length, item = items
            if not (isinstance(length, int) and self.scalars.heap.buffers):
                self._rolled(length, item)
            elif not self._try_rolled(range(length), item):  # the items of an array
                require_unrollable(length * self.frame.translation.copies, "this loop")
                self._unrolled(LazySequence(lambda: length, item))
        else:
            count = in_python(len, items)
            copies = count * self.frame.translation.copies
            is_long = count > 1 and (count > SHORT_LOOP or copies > MAX_COPIES)
            if not (
                is_long and self._try_rolled(items, partial(indexing.pick, self.scalars, items))
            ):
                self._unrolled_if_cheap(items, was_tried=is_long)
        self.finish()

    def _item_of_looped(self, given: LoopedRange, iteration: Num) -> object:
        if given.is_flattened:
            self.frame.translation.flattened.add(iteration.value)
        return given.item(self.scalars, iteration)

    def _assign(self, item: object) -> None:
        assignment.assign(self.frame, self.node.target, item)
        parts = ast.walk(self.node.target)
        self.frame.loop_items.update(part.id for part in parts if isinstance(part, ast.Name))

    def _rolled(self, count: object, item: Callable[[Num], object]) -> None:
        limit = self.scalars.lift(count, Type.I64)
        self.roll(limit, lambda iteration: self._assign(item(iteration)), lambda: TRUE)

    def _try_rolled(self, items: Sequence[object], pick: Callable[[Num], object]) -> bool:
        """Writes the loop rolled, or undoes the attempt and gives False.

        What was refused may pass when the loop unrolls, since its variable is then a constant.
        """
        flow, scalars, count = self.flow, self.scalars, len(items)
        intervals = scalars.intervals
        before = {name: flow.get(name) for name in self.names}
        values = [*before.values()]
        if count <= MAX_UNROLLED and not isinstance(items, range):
            values += items
        lists = [(found, found.block) for found in lists_in(values)]

        def item(iteration: Num) -> object:
            intervals.record(iteration, (0, count - 1))
            for name, value in before.items():
                for first, carried in zip(leaves(value), leaves(flow.get(name)), strict=False):
                    if intervals.of(first) is not None:
                        intervals.record(carried, CARRIED)
            return pick(iteration)

        fewest = min(count, scalars.shortest_rolled)
        copies = count * (intervals.copies or self.frame.translation.copies)
        try:
            with overriding(scalars, shortest_rolled=fewest), overriding(intervals, copies=copies):
                self._rolled(count, item)
        except Refusal:
            if count > MAX_UNROLLED:
                raise
            for name, value in before.items():
                flow.assign(name, value)
            for found, block in lists:
                found.block = block  # the copies for which it was frozen are gone
            self.frame.move(self.node.lineno)
            return False
        return True

    def _unrolled_if_cheap(self, items: Sequence[object], *, was_tried: bool) -> None:
        """Writes the first iteration. If copies of that would be much code, the rest is a loop."""
        frame, count = self.frame, len(items)
        may_roll = self.scalars.has_arrays and self.scalars.rolls_by_choice
        if count < 3 or not may_roll or not isinstance(items, range):
            require_unrollable(count * frame.translation.copies, "this loop")
            self._unrolled(items)
            return
        work = self.scalars.builder.work
        self._unrolled(items, range(1))
        each, rest = self.scalars.builder.work - work, items[1:]
        is_costly = each * count > _MOST_UNROLLED and (was_tried or each > _HEAVY)

        def others() -> None:
            # With no copies to spare, the loops inside it stay loops too.
            with overriding(frame.translation, copies=max(frame.translation.copies, MAX_COPIES)):
                is_rolled = is_costly and self._try_rolled_in_memory(rest)
            self.scalars.has_rolled_by_choice |= is_rolled
            if not is_rolled:
                require_unrollable(count * frame.translation.copies, "this loop")
                self._unrolled(items, range(1, count))

        self.flow.guarded(others)

    def _try_rolled_in_memory(self, items: range) -> bool:
        """As `_try_rolled`, with the long vectors that the loop indexes in memory."""
        flow, scalars = self.flow, self.scalars
        before = {
            name: value
            for name in indexed_names(self.node)
            if isinstance(value := flow.variables.get(name), Tensor) and value.items.size > FEW
        }
        for name, value in before.items():
            if is_value(value) and name in self.names:
                flow.assign(name, owners.owned(scalars, (self.frame, name), value))
            else:
                view = to_memory(scalars, value)
                view.buffers[0].stays_in_memory = True
                flow.assign(name, view.with_origins(value.origins if is_value(value) else None))
        is_rolled = self._try_rolled(items, partial(indexing.pick, scalars, items))
        for name, value in before.items():
            if not is_rolled or name not in self.names:
                flow.assign(name, value)
        return is_rolled

    def _unrolled(self, items: Sequence[object], indices: range | None = None) -> None:
        count = len(items)

        def iteration(index: int) -> None:
            self.frame.move(self.node.lineno)
            self._assign(items[index])
            self.body()
            if len(items) != count:
                self.frame.move(self.node.lineno)
                raise Refusal("this loop changes the length of its own list; loop over a copy")

        with overriding(self.frame.translation, copies=self.frame.translation.copies * count):
            self.flow.sequence(partial(iteration, index) for index in indices or range(count))
