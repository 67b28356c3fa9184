"""Writes the blocks, branches and memory accesses of one LLVM function."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from hawk.codegen.llvm import Function

#: LLVM's time for a block grows faster than its lines.
LONGEST_BLOCK = 800
_WEIGHTS = {None: "", True: ", !prof !0", False: ", !prof !1"}
#: What a module needs for the weights of its branches, and for stores past the caches.
METADATA = '!0 = !{!"branch_weights", i32 2000, i32 1}\n!1 = !{!"branch_weights", i32 1, i32 2000}'
METADATA += "\n!2 = !{i32 1}"


class Phi:
    """A phi whose inputs may be added after the code that uses it."""

    def __init__(self, out: "Writer", type: str) -> None:
        self.out, self.line, self.name = out, len(out.lines), out.name()
        self.separator = " "
        out.do(f"{self.name} = phi {type}")

    def add(self, value: str, block: str) -> None:
        self.out.lines[self.line] += f"{self.separator}[{value}, {block}]"
        self.separator = ", "

    def __str__(self) -> str:
        return self.name


class Writer(Function):
    """`block` is the label of the block that is being written."""

    def __init__(self) -> None:
        super().__init__()
        self.enter(self.name())

    def text(self, header: str) -> str:
        return "\n".join([f"define {header} #0 {{", *self.lines, "}"])

    def enter(self, block: str) -> None:
        self.block, self._block_start = block, len(self.lines)
        self.lines.append(f"{block[1:]}:")

    @property
    def block_length(self) -> int:
        return len(self.lines) - self._block_start

    def jump(self, block: str) -> str:
        """End the block, and return its label."""
        self.do(f"br label {block}")
        return self.block

    def branch(self, test: str, yes: str, no: str, likely: bool | None = None) -> str:
        """End the block, and return its label."""
        self.do(f"br i1 {test}, label {yes}, label {no}{_WEIGHTS[likely]}")
        return self.block

    def loop_back(self, tests: Sequence[str], body: str, after: str) -> str:
        """Go to `body` if all the tests hold. Ends the block, and returns its label."""
        every = reduce(lambda a, b: self.let(f"and i1 {a}, {b}"), tests)
        return self.branch(every, body, after, likely=True)

    def phi(self, type: str, *inputs: tuple[str, str]) -> Phi:
        phi = Phi(self, type)
        for value, block in inputs:
            phi.add(value, block)
        return phi

    @contextmanager
    def when(self, test: str, likely: bool | None = None) -> Iterator[list[str]]:
        """Run the body only if `test` holds. Gives the labels of the ways round and through."""
        body, after = self.name(), self.name()
        ways = [self.branch(test, body, after, likely)]
        self.enter(body)
        yield ways
        ways.append(self.jump(after))
        self.enter(after)

    @contextmanager
    def counting(self, stop: object, step: int = 1) -> Iterator[str]:
        """Run the body for 0, `step`, ... below `stop`."""
        body, after = self.name(), self.name()
        before = self.branch(self.let(f"icmp sgt i64 {stop}, 0"), body, after)
        self.enter(body)
        index = self.phi("i64", ("0", before))
        yield index.name
        following = self.let(f"add nuw nsw i64 {index}, {step}")
        index.add(
            following, self.branch(self.let(f"icmp slt i64 {following}, {stop}"), body, after)
        )
        self.enter(after)

    @contextmanager
    def each_bit(self, bits: str) -> Iterator[str]:
        """Run the body for the number of each bit that is set, from the lowest. One must be."""
        body, after = self.name(), self.name()
        before = self.jump(body)
        self.enter(body)
        left = self.phi("i64", (bits, before))
        yield self.let(f"call i64 @llvm.cttz(i64 {left}, i1 true)")
        rest = self.let(f"and i64 {left}, {self.let(f'add i64 {left}, -1')}")
        left.add(rest, self.branch(self.let(f"icmp ne i64 {rest}, 0"), body, after))
        self.enter(after)

    def split(self, pinned: Iterable[str] = ()) -> None:
        """End the block, by a branch that is never taken but that LLVM cannot see through.

        The branch uses the `pinned` typed values, or their work could all sink to a later block.
        """
        never = self.let('call i32 asm sideeffect "", "=r,0"(i32 0)')
        with self.when(self.let(f"icmp ne i32 {never}, 0"), likely=False):
            for value in ("i8 0", *pinned):
                self.do(f"store volatile {value}, ptr null")

    def at(self, base: str, index: object, element: str = "i8") -> str:
        """The address of an element. An index of bytes, by default."""
        return self.let(f"getelementptr inbounds {element}, ptr {base}, i64 {index}")

    def load(self, type: str, address: str, align: int = 1) -> str:
        if self.block_length > 1.25 * LONGEST_BLOCK:
            self.split()
        return self.let(f"load {type}, ptr {address}, align {align}")

    def store(self, type: str, value: object, address: str, how: str = "align 1") -> None:
        if self.block_length > 1.25 * LONGEST_BLOCK:
            self.split()
        self.do(f"store {type} {value}, ptr {address}, {how}")
