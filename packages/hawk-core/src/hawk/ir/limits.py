"""Bounds a program's size, so that no pass runs out of stack or takes many minutes."""

import math

from hawk.errors import IRError
from hawk.ir.lifetimes import lives_in, most_live
from hawk.ir.memory import Scratch
from hawk.ir.nodes import Loop, Op, Program, Statement, regions_of, slots_in_memory, walk
from hawk.ir.operations import OPERATIONS, Category
from hawk.ir.values import Const

#: The most operations in a program.
MAX_SIZE = 250_000
#: The most rows of the planes that are not in memory. All are live at once, and LLVM's time to
#: place what is live grows with its square.
MAX_ROWS = 20_000
#: How deep branches may nest. A loop takes more of Python's stack, in a derivative above all.
MAX_NESTING, LOOP_LEVELS = 120, 2
#: The most numbers of one sample's scratch that are live at once.
MAX_SCRATCH = 1 << 24
#: What an elementary function counts as: its routine takes as long to compile as this many.
_ROUTINE_SIZE = 30

SMALLER = (
    "use for loops over a Table or a Series in place of wide vectors and repeated code, or split "
    "the work among several kernels"
)
_LEANER = (
    "make its arrays smaller, keep large ones in a Mutable[Series[...]], or carry fewer numbers "
    "through the loops of a gradient"
)
FLATTER = "join conditions with 'and', return early, or split the work among several kernels"


def require_within_limits(program: Program) -> None:
    """Refuses a program that is too large. It is safe on any, however deep."""
    size, scratch = 0, set()
    pending = [(program.body, 0)]
    while pending:
        region, depth = pending.pop()
        _require(program, depth, MAX_NESTING, "levels of branches and loops", FLATTER)
        for statement in region.statements:
            size += _size(statement)
            if isinstance(statement, Op):
                if isinstance(statement.attribute, Scratch):
                    scratch.add(statement.attribute)
            else:
                inner = depth + (LOOP_LEVELS if isinstance(statement, Loop) else 1)
                pending += [(own, inner) for own in regions_of(statement)]
    _require(program, size, MAX_SIZE, "operations", SMALLER)
    planes = {slot.name: math.prod(slot.shape) for slot in program.slots if not slot.axes}
    if sum(planes.values()) > MAX_ROWS:
        rows = sum(planes[name] for name in planes.keys() - slots_in_memory(program))
        _require(program, rows, MAX_ROWS, "numbers in a sample's arguments and results", SMALLER)
    if sum(array.size for array in scratch) > MAX_SCRATCH:
        held = most_live(lives_in(program.body))
        _require(program, held, MAX_SCRATCH, "numbers of scratch in use at once", _LEANER)


def size_of(program: Program) -> int:
    """Counts a program's operations, by how long they take to compile."""
    return sum(map(_size, walk(program.body)))


def _size(statement: Statement) -> int:
    if isinstance(statement, Op):
        return _ROUTINE_SIZE if _is_long(statement) else 1
    return max(1, len(statement.results))


def _is_long(op: Op) -> bool:
    """Tells whether an operation will be expanded to a long routine."""
    operation = OPERATIONS.get(op.name)
    if not operation or operation.category is not Category.ROUTINE or not op.operands:
        return False
    last = op.operands[-1]
    is_product = op.name == "power" and isinstance(last, Const) and last.value in range(-4, 6)
    return last.type.is_float and not is_product


def _require(program: Program, count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise IRError(
            f"{program.name!r} is too large to compile: it has {count:,} {what}, and the limit "
            f"is {limit:,}; {remedy}"
        )
