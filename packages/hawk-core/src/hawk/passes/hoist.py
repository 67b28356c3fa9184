"""Moves work out of loops that do not change it, and to the front where no sample does."""

from dataclasses import replace

from hawk.ir import Element, If, Loop, Op, Program, Region, Row, Statement, Value
from hawk.ir.operations import OPERATIONS

_SHARED = 0  # the depth of what is the same for all samples; a program's own statements are at 1


def hoist(program: Program) -> Program:
    """Gives the program with each pure operation as far out as its operands allow."""
    hoister = _Hoister({slot.name for slot in program.slots if slot.role.is_shared})
    body = hoister.region(program.body, repeats=False)
    return replace(program, body=Region((*hoister.blocks[_SHARED], *body.statements), body.yields))


def is_per_sample(op: Op, shared: set[str]) -> bool:
    """Tells whether a pure operation differs by sample even where its operands do not."""
    place = op.attribute
    return op.name == "sample" or (isinstance(place, Row | Element) and place.slot not in shared)


class _Hoister:
    """Moves each pure operation out to one of the open regions around it.

    `blocks` has the statements of each of those, and `repeats` whether it is a loop's body.
    """

    def __init__(self, shared: set[str]) -> None:
        self.shared = shared
        self.blocks: list[list[Statement]] = [[]]
        self.repeats = [False]
        self.depths: dict[Value, int] = {}

    def region(self, region: Region, *, repeats: bool) -> Region:
        """Gives a region without the operations that have moved to the blocks around it."""
        here = len(self.blocks)
        self.blocks.append([])
        self.repeats.append(repeats)
        for statement in region.statements:
            depth = here
            if isinstance(statement, If):
                then = self.region(statement.then, repeats=False)
                otherwise = self.region(statement.otherwise, repeats=False)
                statement = statement._replace(then=then, otherwise=otherwise)
            elif isinstance(statement, Loop):
                self.depths.update(dict.fromkeys(statement.arguments, here + 1))
                statement = statement._replace(body=self.region(statement.body, repeats=True))
            elif OPERATIONS[statement.name].is_pure and statement.name != "most":
                # Outside a loop, `most` would count the lanes that never enter it.
                depth = self.place(statement, here)
            self.blocks[depth].append(statement)
            self.depths.update(dict.fromkeys(statement.results, depth))
        self.repeats.pop()
        return Region(tuple(self.blocks.pop()), region.yields)

    def place(self, op: Op, depth: int) -> int:
        """Gives the depth to which a pure operation moves."""
        needed = 1 if is_per_sample(op, self.shared) else _SHARED
        needed = max([needed, *(self.depths.get(operand, _SHARED) for operand in op.operands)])
        if needed == _SHARED:
            return _SHARED
        # Per-sample work stays under its `if`: most samples may never need it.
        while depth > needed and self.repeats[depth]:
            depth -= 1
        return depth
