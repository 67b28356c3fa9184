"""Writes operations on values that span several LLVM vectors.

Several vectors are in flight at once, since one alone would wait on its own latency.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Literal, NamedTuple

from hawk.codegen import llvm
from hawk.ir import Const, Type
from hawk_host.codegen.writer import Writer

#: One LLVM value for each vector in flight.
Parts = Sequence[str]
#: The lanes that are at work, or None for all. The others compute garbage, harmlessly.
Mask = Parts | None
#: How memory holds a bool, and how it is written. A plane has a byte, of which any but 0 is true,
#: and a queue of our own has a lane. A stream is a plane whose whole lines go past the caches.
Storage = Literal["plane", "queue", "stream"]
_EVERY_LANE = "splat (i1 true)"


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
    """Writes operations on all the lanes of a shape.

    A mask has lanes of `mask_bits`. Flags are LLVM's own form of it, a vector of i1.
    """

    def __init__(self, out: Writer, shape: Shape) -> None:
        self.out, self.shape = out, shape
        self.flags, self.mask = llvm.spelling(Type.BOOL, shape.width), f"i{shape.mask_bits}"

    def type(self, type: Type) -> str:
        """The LLVM type of one vector."""
        return llvm.spelling(self.mask if type is Type.BOOL else type, self.shape.width)

    def element(self, type: Type, storage: Storage = "queue") -> str:
        """The LLVM type of one lane in memory."""
        if type is Type.BOOL and storage == "queue":
            return f"i{max(self.shape.mask_bits, 8)}"
        return llvm.element(type)

    def constant(self, constant: Const) -> Parts:
        if constant.type is Type.BOOL:
            return [f"splat ({self.mask} {-int(constant.value)})"] * self.shape.parts
        return [llvm.literal(constant, self.shape.width)] * self.shape.parts

    def integer(self, value: int) -> Parts:
        """A constant of 64 bits."""
        return self.constant(Const(Type.I64, value))

    def splat(self, scalar: str, type: Type = Type.I64) -> Parts:
        """A scalar in every lane."""
        vector, element = self.type(type), llvm.spelling(type)
        if type is Type.BOOL:
            scalar, element = self.widened(scalar, "i1", self.mask), self.mask
        first = self.out.let(f"insertelement {vector} poison, {element} {scalar}, i32 0")
        zeros = f"<{self.shape.width} x i32> zeroinitializer"
        every = self.out.let(f"shufflevector {vector} {first}, {vector} poison, {zeros}")
        return [every] * self.shape.parts

    def count_from(self, first: str) -> Parts:
        """`first`, `first + 1` and so on, lane by lane."""
        width = self.shape.width
        steps = [
            "<" + ", ".join(f"i64 {part * width + lane}" for lane in range(width)) + ">"
            for part in range(self.shape.parts)
        ]
        return self.op("add", Type.I64, self.splat(first), steps)

    def widened(self, flags: str, source: str, result: str) -> str:
        """Extends the sign of a value of the LLVM type `source`, if `result` is another."""
        return flags if source == result else self.out.let(f"sext {source} {flags} to {result}")

    def to_flags(self, mask: str) -> str:
        if self.shape.mask_bits == 1:
            return mask
        return self.out.op("icmp slt", mask, "zeroinitializer", self.type(Type.BOOL))

    def from_flags(self, flags: str) -> str:
        return self.widened(flags, self.flags, self.type(Type.BOOL))

    def op(self, name: str, source: Type, *operands: Parts, result: Type | None = None) -> Parts:
        """Writes a primitive whose last operand has the type `source`."""
        compares, width = name in ("eq", "ne", "lt", "le"), self.shape.width
        if source is Type.BOOL and name != "convert" and self.shape.mask_bits > 1:
            source = Type.I64 if self.shape.mask_bits == 64 else Type.I32
        if (name, source, result) == ("convert", Type.I64, Type.F64) and self.shape.mask_bits > 1:
            return self._to_float(operands[0])
        parts = []
        for first, *rest in zip(*operands, strict=True):
            if name == "select" or source is Type.BOOL:
                first = self.to_flags(first)
            part = llvm.primitive(self.out, name, [first, *rest], source, result or source, width)
            parts.append(self.from_flags(part) if compares else part)
        return parts

    def select(self, mask: Parts, a: Parts, b: Parts, type: Type = Type.I64) -> Parts:
        return self.op("select", type, mask, a, b)

    def _to_float(self, whole: Parts) -> Parts:
        """Converts i64 to f64, for which no instruction exists before AVX-512.

        Each half converts exactly, so only their sum rounds.
        """

        def as_float(half: Parts, exponent: int) -> Parts:
            bits = self.op("xor", Type.U64, half, self.integer(exponent))
            return self.op("bitcast", Type.U64, bits, result=Type.F64)

        low = as_float(self.op("and", Type.U64, whole, self.integer(2**32 - 1)), 0x433 << 52)
        high = as_float(self.op("shr", Type.U64, whole, self.integer(32)), 0x453 << 52 | 1 << 31)
        offset = self.constant(Const(Type.F64, 2.0**84 + 2.0**63 + 2.0**52))
        return self.op("add", Type.F64, self.op("sub", Type.F64, high, offset), low)

    def both(self, mask: Mask, other: Parts) -> Parts:
        """The lanes that are in both masks."""
        return other if mask is None else self.op("and", Type.BOOL, mask, other)

    def any(self, mask: Parts) -> str:
        return self.out.op("icmp ne", self._reduced("or", mask), 0, f"i{self.shape.width}")

    def all(self, mask: Parts) -> str:
        return self.out.op("icmp eq", self._reduced("and", mask), -1, f"i{self.shape.width}")

    def bits(self, mask: Parts) -> str:
        """An i64 with one bit for each lane."""
        out, width, total = self.out, self.shape.width, "0"
        for i, part in enumerate(mask):
            bits = self._packed(part)
            bits = bits if width == 64 else out.let(f"zext i{width} {bits} to i64")
            total = out.op("or", total, out.op("shl", bits, i * width))
        return total

    def from_bits(self, bits: str) -> Parts:
        """The mask that `bits` came from."""
        shifted = self.op("shr", Type.U64, self.splat(bits), self.count_from("0"))
        one = self.integer(1)
        return self.op("eq", Type.U64, self.op("and", Type.U64, shifted, one), one)

    def least(self, values: Parts) -> str:
        """The least of the lanes' i64 values."""
        type = self.type(Type.I64)
        smaller = reduce(lambda a, b: self.out.call("smin", a, b, type=type), values)
        return self.out.let(f"call i64 @llvm.vector.reduce.smin({type} {smaller})")

    def _reduced(self, name: str, mask: Parts) -> str:
        """Combines the vectors of a mask by a primitive, and packs the result."""
        return self._packed(reduce(lambda a, b: self.op(name, Type.BOOL, [a], [b])[0], mask))

    def _packed(self, mask: str) -> str:
        """One vector of a mask as an integer of `width` bits."""
        return self.out.let(f"bitcast {self.flags} {self.to_flags(mask)} to i{self.shape.width}")

    def load(self, type: Type, base: str, index: object, storage: Storage = "queue") -> Parts:
        """Loads the elements from `index` on."""
        element = self.element(type, storage)
        stored = llvm.spelling(element, self.shape.width)
        parts = [self.out.load(stored, at) for at in self._addresses(element, base, index)]
        if stored != self.type(type):
            tests = [self.out.op("icmp ne", part, "zeroinitializer", stored) for part in parts]
            return [self.from_flags(test) for test in tests]
        return parts

    def store(
        self, type: Type, values: Parts, base: str, index: object, storage: Storage = "queue"
    ) -> None:
        """Stores to the elements from `index` on."""
        size = min(self.shape.width * type.bits // 8, 64)
        how = f"align {size}, !nontemporal !{{i32 1}}" if storage == "stream" else "align 1"
        element = self.element(type, storage)
        stored = llvm.spelling(element, self.shape.width)
        for value, address in zip(values, self._addresses(element, base, index), strict=True):
            self.out.store(stored, self._as_stored(type, value, stored), address, how)

    def load_first(self, type: Type, base: str, count: str, others: Parts) -> Parts:
        """Loads so many elements of a plane, and touches no more. The other lanes get `others`."""
        element, parts = llvm.element(type), []
        stored = llvm.spelling(element, self.shape.width)
        mask = self.op("lt", Type.I64, self.count_from("0"), self.splat(count))
        for at, lanes, other in zip(self._addresses(element, base, 0), mask, others, strict=True):
            rest = f"{self._flags(lanes)}, {stored} {self._as_stored(type, other, stored)}"
            part = self.out.let(f"call {stored} @llvm.masked.load(ptr align 1 {at}, {rest})")
            parts.append(self._from_stored(type, part, stored))
        return parts

    def store_some(self, type: Type, values: Parts, base: str, mask: Parts) -> None:
        """Stores the lanes of `mask` to a plane, and touches no other element."""
        element = llvm.element(type)
        stored = llvm.spelling(element, self.shape.width)
        for value, at, lanes in zip(values, self._addresses(element, base, 0), mask, strict=True):
            value, flags = self._as_stored(type, value, stored), self._flags(lanes)
            self.out.do(
                f"call void @llvm.masked.store({stored} {value}, ptr align 1 {at}, {flags})"
            )

    def scatter_some(
        self, type: Type, values: Parts, base: str, offsets: Parts, mask: Parts
    ) -> None:
        """Stores the lanes of `mask`, each so many bytes from `base`."""
        stored = llvm.spelling(llvm.element(type), self.shape.width)
        for value, offset, lanes in zip(values, offsets, mask, strict=True):
            # A scatter takes as long for no lane as for all.
            with self.out.when(self.any([lanes])):
                value = self._as_stored(type, value, stored)
                pointers = self._pointers("i8", base, offset, self.to_flags(lanes))
                self.out.do(f"call void @llvm.masked.scatter({stored} {value}, {pointers})")

    def gather(self, type: Type, base: str, positions: Parts, unit: str) -> Parts:
        """Loads each lane's element. Its position counts items of the LLVM type `unit`."""
        stored, parts = llvm.spelling(llvm.element(type), self.shape.width), []
        for position in positions:
            pointers = self._pointers(unit, base, position)
            part = self.out.let(f"call {stored} @llvm.masked.gather({pointers}, {stored} poison)")
            parts.append(self._from_stored(type, part, stored))
        return parts

    def scatter(
        self, type: Type, values: Parts, base: str, positions: Parts, mask: Mask, spare: str
    ) -> None:
        """Stores each lane's element. Its position counts elements.

        The lanes outside `mask` store to `spare`, since to skip them takes a branch for each.
        """
        out, element = self.out, llvm.element(type)
        if mask is not None:
            first, other = (out.let(f"ptrtoint ptr {at} to i64") for at in (base, spare))
            way = out.op("sdiv exact", out.op("sub", other, first), max(type.bits // 8, 1))
            positions = self.select(mask, positions, self.splat(way))
        stored = llvm.spelling(element, self.shape.width)
        for value, position in zip(values, positions, strict=True):
            value = self._as_stored(type, value, stored)
            pointers = self._pointers(element, base, position)
            out.do(f"call void @llvm.masked.scatter({stored} {value}, {pointers})")

    def _as_stored(self, type: Type, value: str, stored: str) -> str:
        """One vector in the LLVM type that memory holds, which differs only for a mask."""
        if stored == self.type(type):
            return value
        return self.out.let(f"zext {self.flags} {self.to_flags(value)} to {stored}")

    def _from_stored(self, type: Type, value: str, stored: str) -> str:
        """The value of one vector that has been loaded from a plane."""
        if type is not Type.BOOL:
            return value
        return self.from_flags(self.out.op("icmp ne", value, "zeroinitializer", stored))

    def _flags(self, mask: str) -> str:
        """One vector of a mask, as the argument of an intrinsic."""
        return f"{self.flags} {self.to_flags(mask)}"

    def _pointers(self, unit: str, base: str, positions: str, flags: str = _EVERY_LANE) -> str:
        """The address and mask arguments of a gather or a scatter."""
        width = self.shape.width
        pointers = self.out.let(f"getelementptr {unit}, ptr {base}, <{width} x i64> {positions}")
        return f"<{width} x ptr> align 1 {pointers}, {self.flags} {flags}"

    def _addresses(self, element: str, base: str, index: object) -> list[str]:
        first, (width, parts, _) = self.out.at(base, index, element), self.shape
        # Not `inbounds`, since under a mask the later vectors may lie past an array's end.
        steps = (f"{element}, ptr {first}, i64 {part * width}" for part in range(1, parts))
        return [first, *(self.out.let(f"getelementptr {step}") for step in steps)]
