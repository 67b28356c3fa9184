"""Values as LLVM vectors: several in flight, since one alone would wait on its own latency."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from hawk.codegen.llvm import literal, primitive, spelling
from hawk.ir.nodes import Const
from hawk.ir.types import Type
from hawk_host.codegen.writer import Writer

#: One LLVM value for each vector in flight.
Parts = Sequence[str]


class Shape(NamedTuple):
    """`parts` vectors of `width` lanes each.

    A bool is a lane of `mask_bits` equal bits. Without mask registers that is as wide as a float:
    LLVM would otherwise repack it wherever it crosses from one block to another.
    """

    width: int
    parts: int
    mask_bits: int

    @property
    def lanes(self) -> int:
        return self.width * self.parts


class Vectors:
    """Writes operations on all the lanes of a shape."""

    def __init__(self, out: Writer, shape: Shape) -> None:
        self.out, self.shape = out, shape
        self.flags = spelling(Type.BOOL, shape.width)
        self.mask = f"i{shape.mask_bits}"

    def type(self, type: Type) -> str:
        return spelling(self.mask if type is Type.BOOL else type, self.shape.width)

    def element(self, type: Type) -> str:
        """How one lane is kept in our own memory."""
        return f"i{max(self.shape.mask_bits, 8)}" if type is Type.BOOL else spelling(type)

    def constant(self, constant: Const) -> Parts:
        if constant.type is Type.BOOL:
            return [f"splat ({self.mask} {-int(constant.value)})"] * self.shape.parts
        return [literal(constant, self.shape.width)] * self.shape.parts

    def splat(self, scalar: str, type: Type) -> Parts:
        out, vector = self.out, self.type(type)
        element = self.mask if type is Type.BOOL else spelling(type)
        if type is Type.BOOL:
            scalar = self.resized(scalar, "i1", element)
        first = out.let(f"insertelement {vector} poison, {element} {scalar}, i32 0")
        zeros = f"{spelling('i32', self.shape.width)} zeroinitializer"
        return [
            out.let(f"shufflevector {vector} {first}, {vector} poison, {zeros}")
        ] * self.shape.parts

    def count_from(self, first: str) -> Parts:
        """`first`, `first + 1` and so on, lane by lane."""
        width = self.shape.width
        steps = [
            "<" + ", ".join(f"i64 {part * width + lane}" for lane in range(width)) + ">"
            for part in range(self.shape.parts)
        ]
        return self.op("add", Type.I64, self.splat(first, Type.I64), steps)

    def resized(self, flags: str, source: str, result: str) -> str:
        return flags if source == result else self.out.let(f"sext {source} {flags} to {result}")

    def to_flags(self, mask: str) -> str:
        if self.shape.mask_bits == 1:
            return mask
        return self.out.let(f"icmp slt {self.type(Type.BOOL)} {mask}, zeroinitializer")

    def from_flags(self, flags: str) -> str:
        return self.resized(flags, self.flags, self.type(Type.BOOL))

    def op(self, name: str, source: Type, *operands: Parts, result: Type | None = None) -> Parts:
        """A primitive whose last operand has the type `source`."""
        compares, width = name in ("eq", "ne", "lt", "le"), self.shape.width
        if source is Type.BOOL and name != "convert" and self.shape.mask_bits > 1:
            source = Type.I64 if self.shape.mask_bits == 64 else Type.I32
        if (name, source, result) == ("convert", Type.I64, Type.F64) and self.shape.mask_bits > 1:
            return self._to_float(operands[0])
        parts = []
        for first, *rest in zip(*operands, strict=True):
            if name == "select" or source is Type.BOOL:
                first = self.to_flags(first)
            part = primitive(self.out, name, [first, *rest], source, result or source, width)
            parts.append(self.from_flags(part) if compares else part)
        return parts

    def _to_float(self, whole: Parts) -> Parts:
        """Before AVX-512 no instruction does it. Each half is exact, so only their sum rounds."""

        def word(value: int) -> Parts:
            return self.constant(Const(Type.U64, value))

        def as_float(half: Parts, exponent: int) -> Parts:
            bits = self.op("xor", Type.U64, half, word(exponent))
            return self.op("bitcast", Type.U64, bits, result=Type.F64)

        low = as_float(self.op("and", Type.U64, whole, word(2**32 - 1)), 0x433 << 52)
        high = as_float(self.op("shr", Type.U64, whole, word(32)), 0x453 << 52 | 1 << 31)
        offset = self.constant(Const(Type.F64, 2.0**84 + 2.0**63 + 2.0**52))
        return self.op("add", Type.F64, self.op("sub", Type.F64, high, offset), low)

    def both(self, mask: Parts | None, other: Parts) -> Parts:
        return other if mask is None else self.op("and", Type.BOOL, mask, other)

    def any(self, mask: Parts) -> str:
        return self.out.let(f"icmp ne i{self.shape.width} {self._folded('or', mask)}, 0")

    def all(self, mask: Parts) -> str:
        return self.out.let(f"icmp eq i{self.shape.width} {self._folded('and', mask)}, -1")

    def bits(self, mask: Parts) -> str:
        """An i64 with one bit for each lane."""
        out, width, total = self.out, self.shape.width, "0"
        for i, part in enumerate(mask):
            bits = self._packed(part)
            bits = bits if width == 64 else out.let(f"zext i{width} {bits} to i64")
            total = out.let(f"or i64 {total}, {out.let(f'shl i64 {bits}, {i * width}')}")
        return total

    def from_bits(self, bits: str) -> Parts:
        """The mask that `bits` came from."""
        shifted = self.op("shr", Type.U64, self.splat(bits, Type.U64), self.count_from("0"))
        one = self.constant(Const(Type.U64, 1))
        return self.op("eq", Type.U64, self.op("and", Type.U64, shifted, one), one)

    def least(self, values: Parts) -> str:
        """The least of the lanes' i64 values."""
        type = self.type(Type.I64)
        smaller = reduce(
            lambda a, b: self.out.let(f"call {type} @llvm.smin({type} {a}, {type} {b})"), values
        )
        return self.out.let(f"call i64 @llvm.vector.reduce.smin({type} {smaller})")

    def _folded(self, name: str, mask: Parts) -> str:
        return self._packed(reduce(lambda a, b: self.op(name, Type.BOOL, [a], [b])[0], mask))

    def _packed(self, mask: str) -> str:
        return self.out.let(f"bitcast {self.flags} {self.to_flags(mask)} to i{self.shape.width}")

    def load(self, type: Type, base: str, index: object, *, plane: bool = False) -> Parts:
        """The elements from `index` on. In a `plane` a bool is a byte, and any but 0 is true."""
        element = "i8" if plane and type is Type.BOOL else self.element(type)
        stored = spelling(element, self.shape.width)
        parts = [
            self.out.load(stored, address) for address in self._addresses(element, base, index)
        ]
        if type is Type.BOOL and stored != self.type(type):
            tests = [self.out.let(f"icmp ne {stored} {part}, zeroinitializer") for part in parts]
            return [self.from_flags(test) for test in tests]
        return parts

    def store(
        self,
        type: Type,
        values: Parts,
        base: str,
        index: object,
        *,
        plane: bool = False,
        streams: bool = False,
    ) -> None:
        """If it `streams`, whole aligned lines go past the caches."""
        size = min(self.shape.width * type.bits // 8, 64)
        how = f"align {size}, !nontemporal !2" if streams else "align 1"
        element = "i8" if plane and type is Type.BOOL else self.element(type)
        stored = spelling(element, self.shape.width)
        for value, address in zip(values, self._addresses(element, base, index), strict=True):
            if type is Type.BOOL and stored != self.type(type):
                value = self.out.let(f"zext {self.flags} {self.to_flags(value)} to {stored}")
            self.out.store(stored, value, address, how)

    def _addresses(self, element: str, base: str, index: object) -> list[str]:
        first, width = self.out.at(base, index, element), self.shape.width
        return [
            first,
            *(self.out.at(first, part * width, element) for part in range(1, self.shape.parts)),
        ]
