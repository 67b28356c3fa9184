"""Writes a program for several sets of its variables at once, so that they meet at each jump.

One copy can so take its choices from another, however many a loop makes, with none of them stored.
"""

from collections.abc import Callable, Mapping, Sequence

from hawk.ir import If, Loop, Op, Program, Region, Row, Scratch, Slot, Statement, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier
from hawk.ir.nodes import ops_in
from hawk.passes.jumps import Jump

#: Takes a jump, its operation, each copy's operands and the state. Gives each copy's result, and
#: the new state.
Meeting = Callable[
    [Jump, Op, Sequence[Sequence[Value]], Sequence[Value]],
    tuple[Sequence[Value], Sequence[Value]],
]


class Lockstep:
    """Copies a program once for each of the `points`, which give some planes other slots.

    A result in memory is stored only by the copies that have a slot for it.

    A branch or a loop with a jump inside goes the way of the last copy, which is the lead. A
    `state` is threaded through the meetings. If it `has_effects`, the lead prints, and checks
    while the state's first value holds.
    """

    def __init__(
        self,
        builder: Builder,
        jumps: Mapping[Value, Jump],
        points: Sequence[Mapping[str, Slot]],
        meeting: Meeting,
        state: Sequence[Value],
        *,
        has_effects: bool = False,
    ) -> None:
        self.builder, self.jumps, self.meeting, self.state = builder, jumps, meeting, state
        self.copies = [_Copy(builder, slots, number) for number, slots in enumerate(points)]
        self.lead, self.has_effects = self.copies[-1], has_effects

    def run(self, program: Program) -> list[Value]:
        """Writes the copies, and gives what the lead would store."""
        self._region(program.body)
        return [*map(self.lead.value, program.body.yields)]

    def _region(self, region: Region) -> None:
        for statement in region.statements:
            self.builder.location = statement.location or self.builder.location
            if not self._has_jump(statement):
                self.lead.effects_need = self.state[0] if self.has_effects else None
                for copy in self.copies:
                    copy.inline(Region((statement,), ()))
            elif isinstance(statement, Op):
                self._meet(statement)
            elif isinstance(statement, If):
                self._branch(statement)
            else:
                self._loop(statement)

    def _has_jump(self, statement: Statement) -> bool:
        return any(result in self.jumps for op in ops_in(statement) for result in op.results)

    def _meet(self, op: Op) -> None:
        operands = [[*map(copy.value, op.operands)] for copy in self.copies]
        results, state = self.meeting(self.jumps[op.results[0]], op, operands, self.state)
        self._receive(op.results, [*results, *state])

    def _handed(self, values: Sequence[Value]) -> list[Value]:
        """Gives each copy's version of some values, and then the state."""
        return [*(copy.value(value) for copy in self.copies for value in values), *self.state]

    def _receive(self, variables: Sequence[Value], handed: Sequence[Value]) -> None:
        """Undoes `_handed`."""
        rest = iter(handed)
        for copy in self.copies:
            copy.values.update({variable: next(rest) for variable in variables})
        self.state = [*rest]

    def _branch(self, branch: If) -> None:
        before = self.state

        def side(region: Region) -> list[Value]:
            self.state = before
            self._region(region)
            return self._handed(region.yields)

        then = self.builder.region(lambda: side(branch.then))
        otherwise = self.builder.region(lambda: side(branch.otherwise))
        condition = self.lead.value(branch.condition)
        results = self.builder.branch(condition, then, otherwise, rare=branch.rare)
        self._receive(branch.results, results)

    def _loop(self, loop: Loop) -> None:
        def enter(variables: Sequence[Value], number: Value, handed: Sequence[Value]) -> None:
            for copy in self.copies:
                copy.values[variables[0]] = number
            self._receive(variables[1:], handed)

        def iteration(number: Value, *handed: Value) -> list[Value]:
            enter(loop.arguments, number, handed)
            self._region(loop.body)
            again, *following = loop.body.yields
            return [self.lead.value(again), *self._handed(following)]

        limit, initial = self.lead.value(loop.limit), self._handed(loop.initial)
        count, *results = self.builder.repeat(limit, initial, iteration)
        enter(loop.results, count, results)


class _Copy(Copier):
    """One copy, with work arrays of its own."""

    def __init__(self, builder: Builder, slots: Mapping[str, Slot], number: int) -> None:
        super().__init__(builder)
        self.slots, self.number = slots, number
        #: What must hold for it to check and to print, or None if it never does.
        self.effects_need: Value | None = None

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        builder = self.builder
        match op.name, op.attribute:
            case _, Row(name, component) if name in self.slots:
                op = op._replace(attribute=Row(self.slots[name].name, component))
            case _, Scratch(slot=str(name)) if name in self.slots:
                op = op._replace(attribute=self.slots[name].array)
            case "scratch_store", Scratch(slot=str()):
                return ()
            case _, Scratch(slot=None) as array:
                op = op._replace(attribute=array._replace(name=f"at{self.number}_{array.name}"))
            case "check" | "print", _ if self.effects_need is None:
                return ()
            case "check", _ if self.effects_need:
                operands = [builder.op("or", operands[0], builder.op("not", self.effects_need))]
        return super().op(op, operands)
