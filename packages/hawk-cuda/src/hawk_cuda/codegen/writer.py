"""Writes one thread's code. What changes lives in variables, which LLVM turns into registers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from hawk.codegen.llvm import Function

GLOBAL, CONSTANT = "ptr addrspace(1)", "ptr addrspace(4)"
#: What a module needs for the weights of its branches, and for loads of what never changes.
METADATA = '!0 = !{!"branch_weights", i32 1, i32 2000}\n!1 = !{}'


class Variable(NamedTuple):
    type: str
    address: str


class Writer(Function):
    def __init__(self) -> None:
        super().__init__()
        self._variables: list[str] = []

    def text(self, header: str) -> str:
        return "\n".join([f"define {header} {{", *self._variables, *self.lines, "  ret void", "}"])

    def variable(self, type: str, value: object = None) -> Variable:
        variable = Variable(type, self.name())
        self._variables.append(f"  {variable.address} = alloca {type}")
        if value is not None:
            self.set(variable, value)
        return variable

    def get(self, variable: Variable) -> str:
        return self.let(f"load {variable.type}, ptr {variable.address}")

    def set(self, variable: Variable, value: object) -> None:
        self.do(f"store {variable.type} {value}, ptr {variable.address}")

    def enter(self, block: str) -> None:
        self.lines.append(f"{block[1:]}:")

    def go(self, block: str, test: str | None = None, *, rarely: bool = False) -> None:
        """Jump: always, or if the test holds. What follows is a block of its own."""
        rest, weights = self.name(), ", !prof !0" * rarely
        self.do(
            f"br i1 {test}, label {block}, label {rest}{weights}" if test else f"br label {block}"
        )
        self.enter(rest)

    def label(self, block: str | None = None) -> str:
        """Begin a block that others may jump to."""
        block = block or self.name()
        self.do(f"br label {block}")
        self.enter(block)
        return block

    @contextmanager
    def when(self, test: str, *, rarely: bool = False) -> Iterator[None]:
        body, after = self.name(), self.name()
        self.do(f"br i1 {test}, label {body}, label {after}{', !prof !0' * rarely}")
        self.enter(body)
        yield
        self.label(after)

    def leave(self, test: str) -> None:
        """End the thread if the test holds."""
        with self.when(test, rarely=True):
            self.do("ret void")
            self.enter(self.name())

    def pointer(self, address: str, offset: object = 0) -> str:
        """A typed pointer into global memory, from an integer and some bytes more."""
        base = self.let(f"inttoptr i64 {address} to {GLOBAL}")
        return f"{GLOBAL} {self.let(f'getelementptr i8, {GLOBAL} {base}, i64 {offset}')}"

    def word(self, address: str, index: int, *, volatile: bool = False) -> str:
        pointer = self.pointer(address, 8 * index)
        return self.let(f"load {'volatile ' * volatile}i64, {pointer}, align 8")

    def register(self, name: str) -> str:
        """One of the special registers, as an i64."""
        return self.let(
            f"zext i32 {self.let(f'call i32 @llvm.nvvm.read.ptx.sreg.{name}()')} to i64"
        )
