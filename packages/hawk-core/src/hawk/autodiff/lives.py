"""Gives each life of a scratch array an array of its own, which a reverse can reason about."""

from collections.abc import Iterable, Sequence

from hawk.autodiff.refusals import refuse_array_in_rule
from hawk.autodiff.rules import rule_modes
from hawk.autodiff.scratch import ScratchArrays, begin
from hawk.ir import If, Loop, Op, Program, Region, Scratch, Statement, Value
from hawk.ir.builder import Block
from hawk.ir.copier import Copier
from hawk.ir.nodes import ops_in, scratch_in


def with_single_lives(program: Program) -> Program:
    """Gives the program with one `scratch_new` for each array, in its body or in that of a loop.

    None stays in a branch, since the reverse of a branch is a second one, which reads its arrays.
    The users' rules stay as they are.
    """
    renamer = _Renamer(program)
    return renamer.program(program) if renamer.arrays.own else program


def arrays_of(statements: Iterable[Statement], *names: str) -> dict[Scratch, None]:
    """Gives the arrays on which these operations work, as an ordered set."""
    places = (op.attribute for op in ops_in(*statements) if op.name in names)
    return dict.fromkeys(place for place in places if isinstance(place, Scratch))


class _Renamer(Copier):
    """Copies a program. `lives` has the array that stands for each of its own at present."""

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.arrays, self.modes = ScratchArrays(program), rule_modes(program)
        self.lives: dict[Scratch, Scratch] = {}
        #: Those that live as long as the sample.
        self.lasting: dict[Scratch, Scratch] = {}
        #: The program's body, and those of the loops that are being copied.
        self.homes: list[Block] = [self.builder.block]
        self.enters_loop = False

    def inline(self, region: Region) -> list[Value]:
        outer, is_body, self.enters_loop = dict(self.lives), self.enters_loop, False
        if is_body:
            self.homes.append(self.builder.block)
        values = super().inline(region)
        if is_body:
            self.homes.pop()
        self.lives = outer
        return values

    def loop(self, loop: Loop) -> Sequence[Value]:
        self.enters_loop = True
        results = super().loop(loop)
        self.enters_loop = False  # one that makes no iteration is not entered
        return results

    def branch(self, branch: If) -> Sequence[Value]:
        if branch.condition not in self.modes:
            return super().branch(branch)
        read = scratch_in(branch.then, "scratch_load")
        if read.keys() - scratch_in(branch.then, "scratch_store") & {*self.lives, *self.lasting}:
            refuse_array_in_rule(branch)
        plain = Copier(self.builder)
        plain.values = self.values
        return plain.branch(branch)

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        array = op.attribute
        if not isinstance(array, Scratch):
            return super().op(op, operands)
        if op.name == "scratch_new":
            if array in self.arrays.own:
                self.lives[array] = begin(self.homes[-1], self.arrays.like(array))
            return ()
        if array not in self.lives and array not in self.lasting:
            self.lasting[array] = begin(self.homes[0], self.arrays.like(array))
        life = self.lives.get(array) or self.lasting[array]
        return super().op(op._replace(attribute=life), operands)
