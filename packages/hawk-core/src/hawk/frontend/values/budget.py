"""Stops the evaluator soon where a short text would make a huge kernel, or never end."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from hawk.frontend.refusal import Refusal
from hawk.ir import Region, Type, Value, Var
from hawk.ir.builder import Block, Builder
from hawk.ir.limits import FLATTER, MAX_SIZE, SMALLER
from hawk.ir.memory import Attribute
from hawk.ir.seams import CHOOSING, at_seam

#: How deep helpers may call helpers, and how many calls of them one kernel may inline.
MAX_DEPTH, MAX_CALLS = 40, 20_000
#: How many expressions and operations may be evaluated, whether or not they leave any code.
MAX_STEPS = 1_000_000
#: The most items that a loop, a comprehension or an array may dissolve into.
MAX_UNROLLED = 20_000
#: A loop unrolls by choice up to this many iterations, and copies of its body in all.
SHORT_LOOP, MAX_COPIES = 16, 64
#: The most constants in a list that a loop or a run-time index goes over.
MAX_GATHERED = 1 << 20
#: How deep run-time branches and loops may nest. It leaves a derivative room to add its own.
MAX_NESTING = 50
_LOOP_WORK = 100


class MeteredBuilder(Builder):
    """A builder that counts the evaluator's work, and refuses too much of it.

    Nothing is given back when a loop's body is evaluated again, so retries are bounded too.
    """

    def __init__(self) -> None:
        super().__init__()
        self._steps = self._calls = self._nesting = 0
        #: Roughly the operations written so far, where a loop counts as many.
        self.work = 0
        #: If the choices that are written now make no jump, how their pieces meet.
        self.seam: tuple[str, ...] | None = None

    def op(
        self, name: str, *operands: Value, type: Type | None = None, attribute: Attribute = None
    ) -> Value:
        if self.seam and name in CHOOSING:
            operands = (*map(partial(at_seam, self, self.seam), operands),)
        return Builder.op(self, name, *operands, type=type, attribute=attribute)

    def step(self) -> None:
        """Counts one expression or operation."""
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise Refusal(
                f"the kernel is too large to compile: with its helpers inlined and its loops and "
                f"vectors spelt out, it takes over {MAX_STEPS:,} steps to evaluate; compute "
                f"constants above the kernel, {SMALLER}"
            )

    def call(self, depth: int, *, is_library: bool) -> None:
        """Counts one inlined call. Of the library's, only the depth counts."""
        self._calls += not is_library
        if depth >= MAX_DEPTH:
            raise Refusal(
                f"helpers call each other more than {MAX_DEPTH} deep, as a recursion does when "
                "only run-time values end it; write a loop"
            )
        if self._calls > MAX_CALLS:
            raise Refusal(
                f"the kernel is too large to compile: each call of a helper is a copy of it, and "
                f"there are over {MAX_CALLS:,}; call it in a for loop, or keep a result in a name"
            )

    def variable(self, type: Type) -> Var:
        self.step()
        self.work += 1
        return super().variable(type)

    def loop(
        self, limit: Value, initial: Sequence[Value], arguments: Sequence[Var], body: Region
    ) -> tuple[Var, ...]:
        self.work += _LOOP_WORK
        return super().loop(limit, initial, arguments, body)

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        if self._nesting >= MAX_NESTING:
            raise Refusal(f"branches and loops nest more than {MAX_NESTING} deep here; {FLATTER}")
        self._nesting += 1
        try:
            with super().inside(block):
                yield block
        finally:
            self._nesting -= 1


def require_room(count: int, what: str) -> None:
    """Refuses at once what is known to take `count` operations."""
    if count > MAX_SIZE:
        raise Refusal(
            f"{what} is too large to compile: it takes {count:,} operations, and the limit is "
            f"{MAX_SIZE:,}; {SMALLER}"
        )


def require_unrollable(count: int, what: str) -> None:
    """Refuses `what` if it would take too many copies."""
    if count > MAX_UNROLLED:
        raise Refusal(
            f"{what} would unroll into {count:,} copies, and the limit is {MAX_UNROLLED:,}; "
            "write a for loop that uses its variable only as a number"
        )
