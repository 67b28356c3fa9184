"""Writes one thread's code. What changes lives in variables, which LLVM turns into registers."""

from typing import NamedTuple

from hawk.codegen import Function

GLOBAL, CONSTANT = "ptr addrspace(1)", "ptr addrspace(4)"


class Variable(NamedTuple):
    """A stack slot, and the LLVM type that it holds."""

    type: str
    address: str


class Writer(Function):
    """A function that has variables and `goto`, and needs no phi."""

    def __init__(self) -> None:
        super().__init__()
        self._variables: list[str] = []

    def text(self, header: str) -> str:
        label, *body = self.lines
        return "\n".join([f"define {header} {{", label, *self._variables, *body, "  ret void", "}"])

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

    def go(self, block: str, test: str | None = None) -> None:
        """Jump: always, or if the test holds. What follows is a block of its own."""
        rest = self.name()
        if test:
            self.branch(test, block, rest)
        else:
            self.jump(block)
        self.enter(rest)

    def label(self, block: str | None = None) -> str:
        """Begins a block that others may jump to."""
        block = block or self.name()
        self.jump(block)
        self.enter(block)
        return block

    def leave(self, test: str) -> None:
        """Ends the thread if the test holds."""
        with self.when(test, likely=False):
            self.do("ret void")
            self.enter(self.name())

    def wide(self, value: str) -> str:
        """An unsigned i32 as an i64."""
        return self.let(f"zext i32 {value} to i64")

    def narrow(self, value: str) -> str:
        """The low half of an i64."""
        return self.let(f"trunc i64 {value} to i32")

    def pointer(self, address: str, offset: object = 0) -> str:
        """A typed pointer into global memory, from an integer and some bytes more."""
        base = self.let(f"inttoptr i64 {address} to {GLOBAL}")
        return f"{GLOBAL} {self.let(f'getelementptr i8, {GLOBAL} {base}, i64 {offset}')}"

    def word(self, address: str, index: int, *, volatile: bool = False) -> str:
        """Loads one of the i64s at an address."""
        load = "load volatile" if volatile else "load"
        return self.let(f"{load} i64, {self.pointer(address, 8 * index)}, align 8")

    def register(self, name: str) -> str:
        """Reads one of the special registers, which are i32s."""
        return self.call(f"nvvm.read.ptx.sreg.{name}", type="i32")
