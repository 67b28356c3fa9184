"""Collects the LLVM text of one function: its values, its blocks and its branches."""

from collections.abc import Iterator
from contextlib import contextmanager

_WEIGHTS = {None: "", True: ", !prof !0", False: ", !prof !1"}


class Function:
    """The lines of a function's body. `block` is the label of the block that is being written.

    A method that computes a value returns the value's name. Types are i64 unless they are given.
    """

    #: What a module must define for the weights of its branches.
    METADATA = '!0 = !{!"branch_weights", i32 2000, i32 1}\n'
    METADATA += '!1 = !{!"branch_weights", i32 1, i32 2000}\n'

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._count = 0
        self.enter(self.name())

    def name(self) -> str:
        """A fresh name, for a value or a block."""
        self._count += 1
        return f"%v{self._count}"

    def do(self, instruction: str) -> None:
        """Writes an instruction that has no result."""
        self.lines.append(f"  {instruction}")

    def let(self, instruction: str) -> str:
        """Writes an instruction that has a result."""
        name = self.name()
        self.lines.append(f"  {name} = {instruction}")
        return name

    def op(self, opcode: str, a: object, b: object, type: str = "i64") -> str:
        """Writes an instruction of two operands, such as "add" or "icmp slt"."""
        return self.let(f"{opcode} {type} {a}, {b}")

    def select(self, test: str, a: object, b: object, type: str = "i64") -> str:
        return self.let(f"select i1 {test}, {type} {a}, {type} {b}")

    def call(self, intrinsic: str, *operands: object, type: str = "i64") -> str:
        """Calls an intrinsic whose operands and result have one type."""
        arguments = ", ".join([f"{type} {operand}" for operand in operands])
        return self.let(f"call {type} @llvm.{intrinsic}({arguments})")

    def enter(self, block: str) -> None:
        """Begins a block."""
        self.block, self.block_start = block, len(self.lines)
        self.lines.append(f"{block[1:]}:")

    def jump(self, block: str) -> str:
        """Ends the block with a jump, and returns its label."""
        self.do(f"br label {block}")
        return self.block

    def branch(self, test: str, yes: str, no: str, likely: bool | None = None) -> str:
        """Ends the block with a conditional branch, and returns its label."""
        self.do(f"br i1 {test}, label {yes}, label {no}{_WEIGHTS[likely]}")
        return self.block

    @contextmanager
    def when(self, test: str, likely: bool | None = None) -> Iterator[list[str]]:
        """Runs the body only if `test` holds.

        At its end, the list holds the labels of the blocks that skip the body and that leave it.
        """
        body, after = self.name(), self.name()
        blocks = [self.branch(test, body, after, likely)]
        self.enter(body)
        yield blocks
        blocks.append(self.jump(after))
        self.enter(after)
