"""Writes IR statements as the scalar code of one thread."""

from collections.abc import Iterable, Sequence

from hawk.backend import ControlBlock
from hawk.codegen import llvm
from hawk.codegen.layout import Layout, position
from hawk.codegen.llvm import literal, spelling
from hawk.ir import Axis, Const, Constants, Element, If, Loop, Op, Program, Role, Row, Scratch
from hawk.ir.nodes import NO_LIMIT, Region, Statement, Value, free_variables, regions_of, walk
from hawk.ir.types import Type
from hawk_cuda.codegen import atomics
from hawk_cuda.codegen.block import Control, Header, slot_words
from hawk_cuda.codegen.division import divide, suits
from hawk_cuda.codegen.writer import CONSTANT, GLOBAL, Variable, Writer

# An innermost loop polls for a cancellation once in this many turns, and a loop around others
# eight times as often for each level.
_POLLED = 256
# The constants that the nearest cache of constant memory holds.
_POOLED = 256


def poll_period(loop: Loop) -> int:
    return max(1, _POLLED >> 3 * _height(loop.body))


def _height(region: Region) -> int:
    heights = (
        _height(inner) + isinstance(statement, Loop)
        for statement in region.statements
        for inner in regions_of(statement)
    )
    return max(heights, default=0)


class Emitter:
    """`index` is the sample's place in the launch, and `%block` the address of its words."""

    def __init__(self, program: Program) -> None:
        self.out, self.program = Writer(), program
        self.slots = {slot.name: slot for slot in program.slots}
        self.places, _ = slot_words(program)
        self.control = self.word(Header.CONTROL)
        self.index = "poison"
        self.values: dict[Value, str] = {}
        self.constants: dict[tuple[Constants, Type], str] = {}
        #: The place in `@pool` of each float64 that a loop reads from there, by its literal.
        self.pool: dict[str, int] = {}
        self._depth = 0  # of loops
        self._scratch: dict[Scratch, Variable] = {}
        # A loop may go through a table at every turn, so these stay in registers.
        self._tables = {slot.name: self._layout(slot.name) for slot in program.slots if slot.axes}
        self._contended = {
            op.attribute.slot
            for op in walk(program.body)
            if isinstance(op, Op) and isinstance(op.attribute, Element) and "atomic" in op.name
        }

    def word(self, index: int) -> str:
        return self.out.word("%block", index)

    def _layout(self, name: str) -> Layout[str]:
        return Layout.of(self.slots[name], [self.word(index) for index in self.places[name]])

    def __getitem__(self, value: Value) -> str:
        return literal(value) if isinstance(value, Const) else self.values[value]

    def variables(self, like: Iterable[Value]) -> list[Variable]:
        return [self.out.variable(spelling(value.type)) for value in like]

    def save(self, variables: Iterable[Variable], values: Iterable[Value]) -> None:
        for variable, value in zip(variables, values, strict=True):
            self.out.set(variable, self[value])

    def restore(self, variables: Iterable[Variable], values: Iterable[Value]) -> None:
        for variable, value in zip(variables, values, strict=True):
            self.values[value] = self.out.get(variable)

    def poll(self) -> None:
        """A sample that is cancelled stores nothing: its thread just ends."""
        flag = self.out.word(self.control, Control.CANCEL, volatile=True)
        self.out.leave(self.out.let(f"icmp ne i64 {flag}, 0"))

    def statements(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            if isinstance(statement, If):
                self._branch(statement)
            elif isinstance(statement, Loop):
                self._loop(statement)
            else:
                self.values.update(dict.fromkeys(statement.results, self._op(statement)))

    def store_results(self) -> None:
        # No load can pass a store that might change it, so they all come first and wait together.
        names = dict.fromkeys(row.slot for row in self.program.stores)
        layouts = {name: self._layout(name) for name in names}
        for row, value in zip(self.program.stores, self.program.body.yields, strict=True):
            type, pointer = value.type, self._pointer(row, layouts[row.slot])
            llvm.change(self.out, "write", type, pointer, [self[value]], type.bits // 8)

    def _branch(self, branch: If) -> None:
        out, results, after = self.out, self.variables(branch.results), self.out.name()
        with out.when(self[branch.condition], rarely=branch.rare):
            self.statements(branch.then.statements)
            self.save(results, branch.then.yields)
            out.go(after)
        self.statements(branch.otherwise.statements)
        self.save(results, branch.otherwise.yields)
        out.label(after)
        self.restore(results, branch.results)

    def begin(self, loop: Loop, carried: Sequence[Variable]) -> str:
        """Set what a loop carries, its turn first. Gives whether it makes any turn."""
        self.save(carried, [Const(Type.I64, 0), *loop.initial])
        return self.out.let(f"icmp sgt i64 {self[loop.limit]}, 0")

    def burst(self, loop: Loop, carried: Sequence[Variable], limit: Value, most: int) -> str:
        """Make from one to `most` turns. Gives whether another follows.

        One 32-bit counter stands for both bounds, since 64 bits take two instructions.
        """
        out, first = self.out, self.out.get(carried[0])
        length = str(most)
        if limit != NO_LIMIT and most > 1:
            room = out.let(f"sub i64 {self[limit]}, {first}")
            room = out.let(f"call i64 @llvm.smin(i64 {room}, i64 {most})")
            length = out.let(f"trunc i64 {room} to i32")
        counter = out.variable("i32", length)
        top = out.label()
        self.restore(carried, loop.arguments)
        self._depth += 1
        self.statements(loop.body.statements)
        self._depth -= 1
        self.save(carried[1:], loop.body.yields[1:])
        again, turn = self[loop.body.yields[0]], loop.arguments[0]
        turns = out.let(f"add nuw nsw i64 {self[turn]}, 1")
        if most > 1:
            out.set(counter, left := out.let(f"add i32 {out.get(counter)}, -1"))
            if is_read := turn in free_variables(loop.body):
                out.set(carried[0], turns)
            out.go(top, out.let(f"and i1 {again}, {out.let(f'icmp sgt i32 {left}, 0')}"))
            if not is_read:
                left = out.let(f"freeze i32 {left}")  # or LLVM counts in 64 bits after all
                made = out.let(f"zext i32 {out.let(f'sub i32 {length}, {left}')} to i64")
                turns = out.let(f"add i64 {first}, {made}")
        out.set(carried[0], turns)
        if limit != NO_LIMIT:
            again = out.let(f"and i1 {again}, {out.let(f'icmp slt i64 {turns}, {self[limit]}')}")
        return again

    def _loop(self, loop: Loop) -> None:
        out, carried = self.out, self.variables(loop.arguments)
        with out.when(self.begin(loop, carried)):
            top = out.label()
            with out.when(self.burst(loop, carried, loop.limit, poll_period(loop)), rarely=True):
                self.poll()
                out.go(top)
        self.restore(carried, loop.results)

    def _operand(self, value: Value) -> str:
        """An instruction holds only the high half of a float64, and two more build a whole one.

        So a loop reads a constant with a low half from constant memory.
        """
        if not (self._depth and isinstance(value, Const) and value.type is Type.F64):
            return self[value]
        bits = literal(value)
        if bits.endswith("0" * 8) or (len(self.pool) == _POOLED and bits not in self.pool):
            return bits
        place = 8 * self.pool.setdefault(bits, len(self.pool))
        pointer = self.out.let(f"getelementptr i8, {CONSTANT} @pool, i64 {place}")
        return self.out.let(f"load double, {CONSTANT} {pointer}, align 8")

    def _op(self, op: Op) -> str:
        out, operands = self.out, [self._operand(value) for value in op.operands]
        type = (op.results or op.operands)[-1].type
        match op.name, op.attribute:
            case "load", Row(name, component) if self.slots[name].role is Role.PARAM:
                pointer = out.pointer("%block", 8 * self.places[name][component])
                return llvm.load(out, type, pointer, 8)
            case "load", Row(name) as row:
                return llvm.load(out, type, self._pointer(row, self._layout(name)), type.bits // 8)
            case "step", _:
                return self.word(Header.STEP)
            case "sample", _:
                return out.let(f"add i64 {self.index}, {self.word(Header.FIRST_SAMPLE)}")
            case "div", _ if self._depth and isinstance(by := op.operands[1], Const) and suits(by):
                return divide(out, operands[0], by, self._operand)
            case "report", _:
                return self._report(operands[0])
            case _, Axis(name, number):
                return self._tables[name].lengths[number]
            case _, Element() as element:
                return self._access(op.name, element, type, operands)
            case _, Constants() as table:
                name = self.constants.setdefault((table, type), f"@constants{len(self.constants)}")
                pointer = self._item(f"{GLOBAL} {name}", type, operands[0], len(table.exact(type)))
                return llvm.load(out, type, f"{GLOBAL} {pointer}", type.bits // 8)
            case _, Scratch(_, size) as array:
                if array not in self._scratch:
                    self._scratch[array] = out.variable(f"[{size} x {llvm.element(type)}]")
                base = f"ptr {self._scratch[array].address}"
                pointer = f"ptr {self._item(base, type, operands[0], size)}"
                if op.results:
                    return llvm.load(out, type, pointer, type.bits // 8)
                return llvm.change(out, "write", type, pointer, operands[1:], type.bits // 8)
        return llvm.primitive(out, op.name, operands, op.operands[-1].type, type, None)

    def _access(self, name: str, element: Element, type: Type, operands: Sequence[str]) -> str:
        out, axes = self.out, self.slots[element.slot].axes
        pointer = self._pointer(element, self._tables[element.slot], operands[:axes])
        if name not in ("read", "peek"):
            return atomics.change(out, name, type, pointer, operands[axes:])
        if element.slot in self._contended:
            return atomics.latest(out, type, pointer)
        # What the launch never writes may come through the read-only cache.
        note = ", !invariant.load !1" * (name == "read")
        return llvm.load(out, type, pointer, type.bits // 8, note)

    def _item(self, base: str, type: Type, index: str, length: int) -> str:
        index = self.out.let(f"call i64 @llvm.smax(i64 {index}, i64 0)")
        index = self.out.let(f"call i64 @llvm.smin(i64 {index}, i64 {length - 1})")
        return self.out.let(f"getelementptr inbounds {llvm.element(type)}, {base}, i64 {index}")

    def _pointer(
        self, part: Row | Element, layout: Layout[str], indices: Sequence[str] = ()
    ) -> str:
        out, slot = self.out, self.slots[part.slot]
        address, lengths, strides = layout
        counts: list[object] = [
            out.let(f"select i1 {out.let(f'icmp ult i64 {index}, {length}')}, i64 {index}, i64 0")
            for index, length in zip(indices, lengths, strict=True)
        ]
        counts += [*position(slot, part.component), self.index]
        for count, stride in zip(counts, strides, strict=False):
            address = out.let(f"add i64 {address}, {out.let(f'mul i64 {count}, {stride}')}")
        return out.pointer(address)

    def _report(self, number: str) -> str:
        out = self.out
        with out.when(out.let(f"icmp ne i64 {number}, 0"), rarely=True):
            sample = out.let(f"shl i64 {self.index}, {ControlBlock.FAULT_BITS}")
            word = out.let(f"or i64 {sample}, {number}")
            fault, culprit = (
                out.pointer(self.control, 8 * i) for i in (Control.FAULT, Control.CULPRIT)
            )
            # Launches may overlap, and a fault's number means something only to its own.
            first = llvm.change(out, "atomic_cas", Type.I64, culprit, ["0", "%block"])
            is_new, is_own = (out.let(f"icmp eq i64 {first}, {block}") for block in (0, "%block"))
            with out.when(out.let(f"or i1 {is_new}, {is_own}")):
                llvm.change(out, "atomic_min", Type.I64, fault, [word])
        return "poison"

    def count_done(self, samples: object) -> None:
        progress = self.out.pointer(self.control, 8 * Control.PROGRESS)
        llvm.change(self.out, "atomic_add", Type.I64, progress, [str(samples)])
