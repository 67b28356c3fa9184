"""Reverse mode: run a region, keeping its values, and then go through its statements backwards.

A branch hands out the values that it makes, so only loops recompute.
"""

from collections.abc import Iterable, Sequence

from hawk.autodiff.activity import varied
from hawk.autodiff.derivatives import Arithmetic, Derivative
from hawk.autodiff.effects import isolated
from hawk.autodiff.independence import is_independent
from hawk.autodiff.induction import Induction
from hawk.autodiff.lives import arrays_of, with_single_lives
from hawk.autodiff.memory import Memory
from hawk.autodiff.plateaus import with_plateaus
from hawk.autodiff.recording import Recorder, Sources
from hawk.autodiff.request import Request, assembled, check_lengths, joint
from hawk.autodiff.rules import contributions, rule_modes
from hawk.autodiff.tapes import Planner
from hawk.ir.builder import Block, Builder
from hawk.ir.memory import Element, Row, Scratch
from hawk.ir.nodes import If, Loop, Op, Program, Region, Statement, free_variables
from hawk.ir.values import TRUE, Value
from hawk.passes.bounds import drop_needless_checks
from hawk.passes.loops.accesses import Indices

#: The cotangents of the original's values, and of the rows that it loads.
_Bars = dict[Value | Row, Derivative | None]
#: What a statement adds to them.
_Contributions = Iterable[tuple[Value | Row, Derivative | None]]


def pull_back(program: Program, request: Request) -> Program:
    """Gives the program from the cotangents of the outputs to those of the inputs.

    The original must have no draws. A table's cotangent is added to, and any other overwritten.
    """
    reverse = _Reverse(program, request)
    stores = reverse.stores()
    return assembled(request.name, reverse.program, [reverse.memory.slots], reverse.builder, stores)


def with_cotangents(program: Program, request: Request) -> Program:
    """Gives the program with its stores and prints, which also makes the cotangents of its inputs.

    The original must change no table or series, and draw in no loop.
    """
    reverse = _Reverse(program, request)
    reverse.recorder.prints = True
    stores, program = reverse.stores(), reverse.program
    stores |= zip(program.stores, map(reverse.value, program.body.yields), strict=True)
    return joint(request.name, program, reverse.memory.slots.values(), reverse.builder, stores)


class _Reverse:
    """The backward sweep. A `bar` is a cotangent, and a `seed` is that of a result."""

    def __init__(self, program: Program, request: Request) -> None:
        # With no choice left for a negative index, that of `a[i]` is plain, and a map is seen.
        program = drop_needless_checks(isolated(program, request.inputs))
        program = with_plateaus(program, request.inputs)
        planner = Planner(with_single_lives(program))
        self.program = program = planner.program
        self.request, self.indices = request, Indices(program)
        self.builder, self.modes = Builder(), rule_modes(program)
        self.arithmetic, self.varied = (
            Arithmetic(self.builder),
            varied(program, request.inputs),
        )
        self.memory = Memory(self.arithmetic, program, request, self.varied)
        self.recorder = Recorder(self.builder, self.memory.arrays, planner, self.modes)
        self.value = self.recorder.value

    def stores(self) -> dict[Row, Value]:
        """Writes the program and then its reverse, and gives the cotangents to store."""
        program, request, slots = self.program, self.request, self.memory.slots
        if request.checks:
            check_lengths(self.builder, slots)
        self.memory.clear()
        in_memory, is_signed = self.memory.in_memory, request.is_signed

        bars: _Bars = {}
        for name in (name for name in request.outputs if name not in in_memory):
            for row in slots[name].rows:
                seed = self.builder.op("load", type=slots[name].type, attribute=row)
                bars[row._replace(slot=name)] = self.arithmetic.loaded(seed, is_signed=is_signed)
        seeds = [bars.pop(row, None) for row in program.stores]
        self.recorder.record(program.body, Sources({}, {}), checks=request.checks)
        self.region(program.body, seeds, bars)

        stores = {}
        for name in (name for name in request.inputs if name not in in_memory):
            for row in slots[name].rows:
                bar = bars.get(row._replace(slot=name))
                stores[row] = self.arithmetic.stored(bar, slots[name].type, is_signed=is_signed)
        return stores

    def region(self, region: Region, seeds: Sequence[Derivative | None], bars: _Bars) -> None:
        """Adds to `bars` what a recorded region contributes to the values from outside it."""
        self._add(bars, zip(region.yields, seeds, strict=True))
        begun = (s for s in region.statements if isinstance(s, Op))
        unused = arrays_of(begun, "scratch_new")
        for statement in reversed(region.statements):
            self.builder.location = statement.location or self.builder.location
            # A shadow's life begins where that of its array is last seen.
            for array in arrays_of([statement], "scratch_load", "scratch_store") if unused else ():
                if array in unused:
                    del unused[array]
                    self.memory.begin_shadow(array)
            self._add(bars, self._statement(statement, bars))

    def _add(self, bars: _Bars, added: _Contributions) -> None:
        for value, bar in added:
            if bar and (isinstance(value, Row) or value in self.varied):
                bars[value] = self.arithmetic.add(bars.get(value), bar)

    def _statement(self, statement: Statement, bars: _Bars) -> _Contributions:
        """Reverses a statement, and gives what it adds to the cotangents of its operands."""
        if isinstance(statement, If) and statement.condition in self.modes:
            if self.modes[statement.condition] != "vjp":
                return ()
            return contributions(statement, self.arithmetic, self.recorder.values, bars.get)
        seeds = [bars.pop(result, None) for result in statement.results]
        if not any(seeds) and not self.memory.is_changed_by(statement):
            return ()
        if isinstance(statement, Op):
            return self._op(statement, *seeds)
        if isinstance(statement, If):
            return self._branch(statement, seeds)
        return self._loop(statement, seeds[1:], bars)

    def _op(self, op: Op, bar: Derivative | None = None) -> _Contributions:
        operands = [*map(self.value, op.operands)]
        match op.attribute:
            case Row() as row:
                return [(row, bar)]
            case Scratch() as array:
                return [(op.operands[-1], self.memory.undo_scratch(op, array, operands[0], bar))]
            case Element() as element:
                return [(op.operands[-1], self.memory.undo_element(op, element, operands, bar))]
        assert bar is not None
        if op.name == "select":
            return zip(op.operands[1:], self.arithmetic.split(bar, operands[0]), strict=True)
        values = [*operands, self.value(op.results[0])]
        return (
            (operand, self.arithmetic.chain(op, values, place, bar, operand.type))
            for place, operand in enumerate(op.operands)
            if operand in self.varied
        )

    def _branch(self, branch: If, seeds: list[Derivative | None]) -> _Contributions:
        """Reverses each side. Both then yield a cotangent for all that either has added to."""
        builder, sides = self.builder, [(Block(), _Bars()), (Block(), _Bars())]
        for (block, inner), region in zip(sides, (branch.then, branch.otherwise), strict=True):
            with builder.inside(block):
                self.region(region, seeds, inner)
        primals = [v for v in sides[0][1] | sides[1][1] if not isinstance(v, Row)]
        regions = []
        for block, inner in sides:
            with builder.inside(block):
                regions.append(block.region(self.arithmetic.flat(map(inner.get, primals), primals)))
        results = builder.branch(self.value(branch.condition), *regions, rare=branch.rare)
        return zip(primals, self.arithmetic.paired(results), strict=True)

    def _loop(self, loop: Loop, seeds: list[Derivative | None], bars: _Bars) -> _Contributions:
        """Reverses a loop. It carries the cotangents of its state, and of what it reads."""
        arithmetic, recorder = self.arithmetic, self.recorder
        carried, (again, *following) = loop.arguments[1:], loop.body.yields
        places = [i for i, argument in enumerate(carried) if argument in self.varied]
        inside = Region((loop._replace(initial=()),), ())
        outer = [value for value in free_variables(inside) if value in self.varied]
        primals = [*(carried[i] for i in places), *outer]
        checkpoints, sources = recorder.kept[loop.results[0]]
        initial = [*map(self.value, loop.initial)]
        induction = Induction(loop) if arrays_of([loop], "scratch_load", "scratch_store") else None

        def enter(number: Value, state: Sequence[Value]) -> None:
            if induction:
                state = induction.state(self.builder, number, initial, state)
            recorder.values.update(zip(loop.arguments, [number, *state], strict=True))

        def forward(number: Value, state: Sequence[Value]) -> Sequence[Value]:
            enter(number, state)
            return recorder.plain(sources).inline(loop.body)[1:]

        def backward(number: Value, state: Sequence[Value], flat: Sequence[Value]) -> list[Value]:
            enter(number, state)
            recorder.record(loop.body, sources)
            later = arithmetic.paired(flat)
            inner: _Bars = dict(zip(outer, later[len(places) :], strict=True))
            body = loop.body._replace(yields=tuple(following[i] for i in places))
            self.region(body, later[: len(places)], inner)
            return arithmetic.flat(map(inner.get, primals), primals)

        last = [*(seeds[i] for i in places), *(bars.pop(value, None) for value in outer)]
        # Where the limit tells the iterations, the first run through the loop may be dead code.
        count = self.value(loop.limit if again == TRUE else loop.results[0])
        flat = arithmetic.flat(last, primals)
        if is_independent(loop, self.indices):
            # No slope needs a partial sum, so any value may stand for it.
            first: Sequence[Value] = self.builder.repeat(
                count, flat, lambda number, *bars: [TRUE, *backward(number, initial, bars)]
            )[1:]
        else:
            first = checkpoints.reverse(count, initial, flat, forward, backward)
        targets = [*(loop.initial[i] for i in places), *outer]
        return zip(targets, arithmetic.paired(first), strict=True)
