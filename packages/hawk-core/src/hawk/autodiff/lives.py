"""Gives each life of a scratch array an array of its own, which a reverse can reason about."""

from collections.abc import Iterable, Sequence

from hawk.autodiff.refusals import refuse_array_in_rule
from hawk.autodiff.rules import rule_modes
from hawk.autodiff.scratch import ScratchArrays, begin
from hawk.ir import If, Loop, Op, Program, Region, Scratch, Statement, Value, walk
from hawk.ir.copier import Copier
from hawk.ir.nodes import ops_in
from hawk.passes.scopes import separate_scopes


def with_single_lives(program: Program) -> Program:
    """Gives the program with one `scratch_new` for each array, in its body or in that of a loop.

    None stays in a branch, since the reverse of a branch is a second one, which reads its arrays.
    The users' rules keep theirs.
    """
    if not arrays_of(program.body.statements, "scratch_load", "scratch_store"):
        return program
    program = separate_scopes(program)
    return _Renamer(program).program(program)


def arrays_of(statements: Iterable[Statement], *names: str) -> dict[Scratch, None]:
    """Gives the arrays on which these operations work, as an ordered set."""
    places = (op.attribute for op in ops_in(*statements) if op.name in names)
    return dict.fromkeys(place for place in places if isinstance(place, Scratch))


class _Renamer(Copier):
    """Copies a program. `lives` has the array that stands for each of its own."""

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.arrays, self.modes = ScratchArrays(program), rule_modes(program)
        self.lives: dict[Scratch, Scratch] = {}
        self.bodies = {id(loop.body) for loop in walk(program.body) if isinstance(loop, Loop)}
        #: The program's body, and those of the loops that are being copied.
        self.homes = [self.builder.block]

    def inline(self, region: Region) -> list[Value]:
        self.homes.append(self.builder.block if id(region) in self.bodies else self.homes[-1])
        values = super().inline(region)
        self.homes.pop()
        return values

    def branch(self, branch: If) -> Sequence[Value]:
        if branch.condition not in self.modes:
            return super().branch(branch)
        read, stored = (arrays_of([branch], name) for name in ("scratch_load", "scratch_store"))
        if any(array in self.lives and array not in stored for array in read):
            refuse_array_in_rule(branch)
        plain = Copier(self.builder)
        plain.values = self.values
        return plain.branch(branch)

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        array = op.attribute
        if not isinstance(array, Scratch) or array.slot:
            return super().op(op, operands)
        if array not in self.lives:
            home = self.homes[-1 if op.name == "scratch_new" else 0]
            self.lives[array] = begin(home, self.arrays.like(array))
        if op.name == "scratch_new":
            return ()
        return super().op(op._replace(attribute=self.lives[array]), operands)
