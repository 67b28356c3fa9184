"""Writes the phis, loops and memory accesses of one LLVM function."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from hawk.codegen import Function

#: LLVM's time for a block grows faster than its lines.
LONGEST_BLOCK = 800

#: Writes the code of one case, and gives the vectors of its value if it has one.
Case = Callable[[], Sequence[str] | None]


class Carried:
    """The phis of a loop-carried value, which is `first` when the loop is entered from `block`."""

    def __init__(self, out: Function, type: str, first: Sequence[str], block: str) -> None:
        self.type, self.first = type, first
        self._lines, self._start = out.lines, len(out.lines)
        self.parts = [out.let(f"phi {type} [{part}, {block}]") for part in first]

    def close(self, following: Sequence[str], block: str) -> None:
        """Gives the value for the next iteration, which `block` goes on to."""
        for line, part in enumerate(following, self._start):
            self._lines[line] += f", [{part}, {block}]"


class Writer(Function):
    """A function whose values stay in SSA form, and whose blocks are kept short."""

    def text(self, header: str) -> str:
        return "\n".join([f"define {header} #0 {{", *self.lines, "}"])

    @property
    def block_length(self) -> int:
        return len(self.lines) - self.block_start

    def loop_back(self, tests: Sequence[str], body: str, after: str) -> str:
        """Ends the block with a branch to `body` if all the tests hold, and returns its label."""
        every = reduce(lambda a, b: self.op("and", a, b, "i1"), tests or ["true"])
        return self.branch(every, body, after, likely=True)

    def merge(self, type: str, blocks: Sequence[str], a: str, b: str) -> str:
        """The value that is `a` after the first of two blocks, and `b` after the second."""
        return self.let(f"phi {type} [{a}, {blocks[0]}], [{b}, {blocks[1]}]")

    def first_of(self, type: str, *cases: tuple[str, Case], otherwise: Case) -> list[str]:
        """Runs the first case whose test holds, and gives its value, whose vectors have `type`."""
        after, ends = self.name(), []
        for test, write in cases:
            yes, no = self.name(), self.name()
            self.branch(test, yes, no)
            self.enter(yes)
            ends.append((write() or (), self.jump(after)))
            self.enter(no)
        ends.append((otherwise() or (), self.jump(after)))
        self.enter(after)
        sources = ([f"[{part}, {block}]" for part in parts] for parts, block in ends)
        return [self.let(f"phi {type} {', '.join(each)}") for each in zip(*sources, strict=True)]

    @contextmanager
    def counting(self, stop: str, step: int) -> Iterator[str]:
        """Runs the body for 0, `step`, ... below `stop`."""
        body, after = self.name(), self.name()
        before = self.branch(self.op("icmp sgt", stop, 0), body, after)
        self.enter(body)
        index = Carried(self, "i64", ["0"], before)
        yield index.parts[0]
        following = self.op("add nuw nsw", index.parts[0], step)
        index.close([following], self.branch(self.op("icmp slt", following, stop), body, after))
        self.enter(after)

    @contextmanager
    def each_bit(self, bits: str) -> Iterator[str]:
        """Runs the body for the number of each bit that is set, from the lowest. One must be."""
        body, after = self.name(), self.name()
        before = self.jump(body)
        self.enter(body)
        left = Carried(self, "i64", [bits], before)
        yield self.let(f"call i64 @llvm.cttz(i64 {left.parts[0]}, i1 true)")
        rest = self.op("and", left.parts[0], self.op("add", left.parts[0], -1))
        left.close([rest], self.branch(self.op("icmp ne", rest, 0), body, after))
        self.enter(after)

    def split(self, pinned: Iterable[str] = ()) -> None:
        """Ends the block, by a branch that is never taken but that LLVM cannot see through.

        The branch uses the `pinned` typed values, or their work could all sink to a later block.
        """
        never = self.let('call i32 asm sideeffect "", "=r,0"(i32 0)')
        with self.when(self.op("icmp ne", never, 0, "i32"), likely=False):
            for value in ("i8 0", *pinned):
                self.do(f"store volatile {value}, ptr null")

    def at(self, base: str, index: object, element: str = "i8") -> str:
        """The address of an element. By default the index counts bytes."""
        return self.let(f"getelementptr inbounds {element}, ptr {base}, i64 {index}")

    def load(self, type: str, address: str, align: int = 1) -> str:
        if self.block_length > 1.25 * LONGEST_BLOCK:
            self.split()
        return self.let(f"load {type}, ptr {address}, align {align}")

    def store(self, type: str, value: object, address: str, how: str = "align 1") -> None:
        if self.block_length > 1.25 * LONGEST_BLOCK:
            self.split()
        self.do(f"store {type} {value}, ptr {address}, {how}")
