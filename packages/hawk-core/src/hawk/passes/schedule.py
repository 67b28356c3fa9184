"""Makes of kernels the program that runs: one launch, or steps until each sample finishes."""

import functools
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from hawk.ir.builder import Block, Builder
from hawk.ir.nodes import FALSE, TRUE, Axis, Const, Element, Program, Region, Role, Row, Slot, Value
from hawk.ir.types import Type
from hawk.passes.draws import at_position, count_draws
from hawk.passes.inline import Inliner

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

_ONE = Const(Type.I64, 1)


@functools.lru_cache(maxsize=1024)
def final(slot: Slot) -> Slot:
    """Where `advance` puts the last value of a piece of state, unless it works in place."""
    return slot._replace(name=f"{slot.name}.final", role=Role.RESULT)


def single_launch(kernel: Program) -> Program:
    """One launch of a kernel: it skips the samples that have finished."""
    kernel = count_draws(kernel)
    if not kernel.slots_of(Role.MASK):
        return kernel
    builder = Builder()
    rows = load_all(builder, kernel.slots)
    stored = unless_finished(Inliner(builder, rows), kernel)
    body = builder.block.region([stored[row] for row in kernel.stores])
    return Program(kernel.name, kernel.slots, body, kernel.stores)


def frames(slot: Slot) -> Slot:
    """Where `advance` saves a piece of state every `SAVE_EVERY` steps."""
    return slot._replace(name=f"saved.{slot.name}", role=Role.MUTABLE_SERIES, axes=1)


def advance(
    kernels: Sequence[Program],
    slots: Sequence[Slot],
    *,
    inplace: bool,
    saved: Collection[str] = (),
    resumed: bool = False,
    counted: bool = False,
) -> Program:
    """Steps of the kernels, in order, until the sample finishes or has made `MAX_STEPS`.

    `slots` are the kernels' slots merged by name, less their masks: those are all one flag.
    Tables and series are always written in place. The state named in `saved` gets `frames`.
    Samples go on from `RESUMED` if it is `resumed`, and stop at `RECORDED_STEPS` if `counted`.
    """
    builder = Builder()
    state = [slot for slot in slots if slot.role is Role.MUTABLE]
    kept = [slot for slot in state if slot.name in saved]
    added = [
        RECORDED_STEPS if counted else MAX_STEPS,
        *RESUMED * resumed,
        *[SAVE_EVERY] * bool(kept),
    ]
    rows = load_all(builder, [*slots, *added])
    limit, zero = rows[added[0].rows[0]], Const(Type.I64, 0)
    made, done = (rows[slot.rows[0]] for slot in RESUMED) if resumed else (zero, FALSE)
    limit = builder.op("sub", limit, made) if counted else builder.select(done, zero, limit)
    carried = [row for slot in state for row in slot.rows]
    camera = _Camera(builder, kept, rows)

    def step(turn: Value, *values: Value) -> list[Value]:
        rows.update(zip(carried, values, strict=False))
        finished: Value = FALSE
        for position, kernel in enumerate(kernels):
            mask = dict.fromkeys(kernel.mask.rows if kernel.mask else (), finished)
            inliner = Inliner(builder, rows | mask, builder.op("add", turn, made), slots)
            stored = unless_finished(inliner, at_position(count_draws(kernel), position))
            for row in mask:
                finished = stored.pop(row, finished)
            rows.update(stored)
        again = TRUE if counted else builder.op("not", finished)
        clock = camera.tick(*values[len(carried) : -1]) if kept else ()
        return [again, *(rows[row] for row in carried), *clock, finished]

    initial = [*(rows[row] for row in carried), *(camera.start() if kept else ()), done]
    turns, *ends, finished = builder.repeat(limit, initial, step)
    rows.update(zip(carried, ends, strict=False))
    if kept:
        camera.hold(ends[-1])

    if not inplace:
        slots = [slot._replace(role=Role.INPUT) if slot in state else slot for slot in slots]
        state = [final(slot) for slot in state]
        slots += state
    stores = tuple(row for slot in [*state, FINISHED, STEPS] for row in slot.rows)
    body = builder.block.region([*ends[: len(carried)], finished, builder.op("add", turns, made)])
    every = (*slots, *map(frames, kept), *added, FINISHED, STEPS)
    return Program("+".join(kernel.name for kernel in kernels), every, body, stores)


class _Camera:
    """Saves frames of `rows` as they are then. Its clock is the steps to go and the next frame."""

    def __init__(self, builder: Builder, slots: Sequence[Slot], rows: Mapping[Row, Value]) -> None:
        self.builder, self.slots, self.rows = builder, slots, rows

    def _take(self, frame: Value) -> list[Value]:
        for slot in self.slots:
            for row in slot.rows:
                place = Element(frames(slot).name, row.component)
                self.builder.effect("write", frame, self.rows[row], attribute=place)
        return []

    def start(self) -> list[Value]:
        self._take(Const(Type.I64, 0))
        return [self.rows[SAVE_EVERY.rows[0]], _ONE]

    def tick(self, left: Value, frame: Value) -> list[Value]:
        op, is_due = self.builder.op, self.builder.op("eq", left, _ONE)
        self.builder.when(is_due, partial(self._take, frame))
        due, later = (
            (self.rows[SAVE_EVERY.rows[0]], op("add", frame, _ONE)),
            (op("sub", left, _ONE), frame),
        )
        return [*map(partial(self.builder.select, is_due), due, later)]

    def hold(self, frame: Value) -> None:
        """A sample that has stopped repeats its last state."""
        op = self.builder.op
        left = op("sub", op("length", attribute=Axis(frames(self.slots[0]).name, 0)), frame)
        self.builder.repeat(left, [], lambda turn: [TRUE, *self._take(op("add", frame, turn))])


def load_all(builder: Builder, slots: Sequence[Slot]) -> dict[Row, Value]:
    return {
        row: builder.op("load", type=slot.type, attribute=row)
        for slot in slots
        if slot.role is not Role.RESULT
        for row in slot.rows
    }


def unless_finished(inliner: Inliner, kernel: Program) -> dict[Row, Value]:
    """What a kernel stores. If it has a mask it skips a finished sample, whose results are 0."""
    builder, before = inliner.builder, dict(inliner.rows)
    masks = [mask.rows[0] for mask in kernel.slots_of(Role.MASK)]
    if not masks or before[masks[0]] == FALSE:
        return inliner.stores(kernel)

    inliner.rows[masks[0]] = FALSE
    with builder.inside(Block()) as block:
        stored = inliner.stores(kernel)
    kept = tuple(before.get(row, Const(value.type)) for row, value in stored.items())
    values = builder.branch(before[masks[0]], Region((), kept), block.region([*stored.values()]))
    return dict(zip(stored, values, strict=True))
