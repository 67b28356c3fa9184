"""Writes IR statements as the scalar code of one thread."""

from collections.abc import Iterable, Sequence

from hawk import ir
from hawk.backend import ControlBlock
from hawk.codegen import Analysis, Storage, free_variables, layout, llvm, regions_of
from hawk_cuda.codegen import atomics
from hawk_cuda.codegen.block import BlockLayout, Control, Header
from hawk_cuda.codegen.division import divide, suits
from hawk_cuda.codegen.writer import CONSTANT, GLOBAL, Variable, Writer

# An innermost loop polls for a cancellation once in this many iterations, and a loop around others
# eight times as often for each level.
_POLLED = 256
# The constants that the nearest cache of constant memory holds.
_POOLED = 256


def poll_period(loop: ir.Loop) -> int:
    """After how many iterations a loop polls the cancel flag."""
    return max(1, _POLLED >> 3 * loop_depth(loop.body))


def loop_depth(region: ir.Region) -> int:
    """How deep the loops in a region nest."""
    depths = (
        loop_depth(inner) + (1 if isinstance(statement, ir.Loop) else 0)
        for statement in region.statements
        for inner in regions_of(statement)
    )
    return max(depths, default=0)


class Emitter:
    """A kernel that is being written, and the LLVM value of each IR value so far.

    `index` is the sample's place in the launch, and `%block` the address of the launch's words.
    """

    def __init__(self, analysis: Analysis) -> None:
        self.out, self.analysis, program = Writer(), analysis, analysis.program
        self.slots, self.places = analysis.slots, BlockLayout(program).places
        self.control = self.word(Header.CONTROL)
        self.index = "poison"
        self.values: dict[ir.Value, str] = {}
        self.constants: dict[tuple[ir.Constants, ir.Type], str] = {}
        #: The place in `@pool` of each float64 that a loop reads from there, by its literal.
        self.pool: dict[str, int] = {}
        self._depth = 0  # of loops
        self._storage = Storage(analysis.lives)
        if size := self._storage.size:
            self._scratch = self.out.variable(f"[{size // 8} x i64]").address
        # A loop may go through a table at every iteration, so these stay in registers.
        self._tables = {slot.name: self._layout(slot.name) for slot in program.slots if slot.axes}
        self._contended = {
            op.attribute.slot
            for op in ir.walk(program.body)
            if isinstance(op, ir.Op)
            and isinstance(op.attribute, ir.Element)
            and "atomic" in op.name
        }

    def word(self, index: int) -> str:
        """Loads a word of the block."""
        return self.out.word("%block", index)

    def _layout(self, name: str) -> layout.Layout:
        return layout.Layout.of(self.slots[name], [*map(self.word, self.places[name])])

    def __getitem__(self, value: ir.Value) -> str:
        return llvm.literal(value) if isinstance(value, ir.Const) else self.values[value]

    def variables(self, like: Iterable[ir.Value]) -> list[Variable]:
        """A new variable for each of some values."""
        return [self.out.variable(llvm.spelling(value.type)) for value in like]

    def save(self, variables: Iterable[Variable], values: Iterable[ir.Value]) -> None:
        for variable, value in zip(variables, values, strict=True):
            self.out.set(variable, self[value])

    def restore(self, variables: Iterable[Variable], values: Iterable[ir.Value]) -> None:
        """Defines some values as what their variables hold now."""
        for variable, value in zip(variables, values, strict=True):
            self.values[value] = self.out.get(variable)

    def poll(self) -> None:
        """Ends the thread if the launch has been cancelled. Its sample then stores nothing."""
        flag = self.out.word(self.control, Control.CANCEL, volatile=True)
        self.out.leave(self.out.op("icmp ne", flag, 0))

    def statements(self, statements: Sequence[ir.Statement]) -> None:
        for statement in statements:
            if isinstance(statement, ir.If):
                self._branch(statement)
            elif isinstance(statement, ir.Loop):
                self._loop(statement)
            elif statement.name != "scratch_new":
                self.values.update(dict.fromkeys(statement.results, self._op(statement)))

    def store_results(self) -> None:
        """Stores what the program yields in the sample's rows."""
        # No load can pass a store that might change it, so they all come first and wait together.
        program = self.analysis.program
        names = dict.fromkeys(row.slot for row in program.stores)
        layouts = {name: self._layout(name) for name in names}
        for row, value in zip(program.stores, program.body.yields, strict=True):
            type, pointer = value.type, self._pointer(row, layouts[row.slot])
            llvm.change(self.out, "write", type, pointer, [self[value]], type.bits // 8)

    def _branch(self, branch: ir.If) -> None:
        out, results, after = self.out, self.variables(branch.results), self.out.name()
        with out.when(self[branch.condition], False if branch.rare else None):
            self.statements(branch.then.statements)
            self.save(results, branch.then.yields)
            out.go(after)
        self.statements(branch.otherwise.statements)
        self.save(results, branch.otherwise.yields)
        out.label(after)
        self.restore(results, branch.results)

    def enter_loop(self, loop: ir.Loop, carried: Sequence[Variable]) -> str:
        """Sets the variables of a loop to their first values. Gives whether it runs at all."""
        self.save(carried, [ir.Const(ir.Type.I64, 0), *loop.initial])
        return self.out.op("icmp sgt", self[loop.limit], 0)

    def burst(self, loop: ir.Loop, carried: Sequence[Variable], limit: ir.Value, most: int) -> str:
        """Makes from one to `most` iterations. Gives whether another follows.

        One 32-bit counter stands for both bounds, since 64 bits take two instructions.
        """
        out, first = self.out, self.out.get(carried[0])
        length = str(most)
        if limit != ir.NO_LIMIT and most > 1:
            length = out.narrow(out.call("smin", out.op("sub", self[limit], first), most))
        counter = out.variable("i32", length)
        top = out.label()
        self.restore(carried, loop.arguments)
        self._depth += 1
        self.statements(loop.body.statements)
        self._depth -= 1
        self.save(carried[1:], loop.body.yields[1:])
        again, iteration = self[loop.body.yields[0]], loop.arguments[0]
        iterations = out.op("add nuw nsw", self[iteration], 1)
        if most > 1:
            out.set(counter, left := out.op("add", out.get(counter), -1, "i32"))
            if is_read := iteration in free_variables(loop.body):
                out.set(carried[0], iterations)
            out.go(top, out.op("and", again, out.op("icmp sgt", left, 0, "i32"), "i1"))
            if not is_read:
                left = out.let(f"freeze i32 {left}")  # or LLVM counts in 64 bits after all
                iterations = out.op("add", first, out.wide(out.op("sub", length, left, "i32")))
        out.set(carried[0], iterations)
        if limit != ir.NO_LIMIT:
            again = out.op("and", again, out.op("icmp slt", iterations, self[limit]), "i1")
        return again

    def _loop(self, loop: ir.Loop) -> None:
        out, carried = self.out, self.variables(loop.arguments)
        with out.when(self.enter_loop(loop, carried)):
            top = out.label()
            with out.when(self.burst(loop, carried, loop.limit, poll_period(loop)), likely=False):
                self.poll()
                out.go(top)
        self.restore(carried, loop.results)

    def _operand(self, value: ir.Value) -> str:
        """The LLVM value of an operand. In a loop, a float64 constant may come from the pool.

        An instruction holds only the high half of a float64, and two more build a whole one. So a
        constant that has a low half is cheaper to read from constant memory.
        """
        if not (self._depth and isinstance(value, ir.Const) and value.type is ir.Type.F64):
            return self[value]
        bits = llvm.literal(value)
        if bits.endswith("0" * 8) or (len(self.pool) == _POOLED and bits not in self.pool):
            return bits
        place = 8 * self.pool.setdefault(bits, len(self.pool))
        pointer = self.out.let(f"getelementptr i8, {CONSTANT} @pool, i64 {place}")
        return self.out.let(f"load double, {CONSTANT} {pointer}, align 8")

    def _op(self, op: ir.Op) -> str:
        """Writes an operation, and gives its result."""
        out, operands = self.out, [self._operand(value) for value in op.operands]
        type = (op.results or op.operands)[-1].type
        match op.name, op.attribute:
            case "load", ir.Row(name, component) if self.slots[name].role is ir.Role.PARAM:
                pointer = out.pointer("%block", 8 * self.places[name][component])
                return llvm.load(out, type, pointer, 8)
            case "load_at", ir.Row(name):
                words = self.places[name]
                index = llvm.clamped(out, operands[0], len(words) - 1)
                address = out.op("add", "%block", out.op("shl", index, 3))
                return llvm.load(out, type, out.pointer(address, 8 * words.start), 8)
            case "load", ir.Row(name) as row:
                return llvm.load(out, type, self._pointer(row, self._layout(name)), type.bits // 8)
            case "step", _:
                return self.word(Header.STEP)
            case "sample", _:
                return out.op("add", self.index, self.word(Header.FIRST_SAMPLE))
            case "div", _ if (
                self._depth and isinstance(by := op.operands[1], ir.Const) and suits(by)
            ):
                return divide(out, operands[0], by, self._operand)
            case "report", _:
                return self._report(operands[0])
            case _, ir.Axis(name, number):
                return self._tables[name].lengths[number]
            case _, ir.Element() as element:
                return self._access(op.name, element, type, operands)
            case _, ir.Constants() as table:
                name = self.constants.setdefault((table, type), f"@constants{len(self.constants)}")
                pointer = self._item(f"{GLOBAL} {name}", type, operands[0], len(table.exact(type)))
                return llvm.load(out, type, f"{GLOBAL} {pointer}", type.bits // 8)
            case _, ir.Scratch(_, size) as array:
                offset = self._storage.offsets[array]
                base = out.let(f"getelementptr inbounds i8, ptr {self._scratch}, i64 {offset}")
                pointer = f"ptr {self._item(f'ptr {base}', type, operands[0], size)}"
                if op.results:
                    return llvm.load(out, type, pointer, type.bits // 8)
                return llvm.change(out, "write", type, pointer, operands[1:], type.bits // 8)
        return llvm.primitive(out, op.name, operands, op.operands[-1].type, type, None)

    def _access(
        self, name: str, element: ir.Element, type: ir.Type, operands: Sequence[str]
    ) -> str:
        """Reads or changes an item of a table or a series."""
        out, axes = self.out, self.slots[element.slot].axes
        pointer = self._pointer(element, self._tables[element.slot], *operands[:axes])
        if name not in ("read", "peek"):
            return atomics.change(out, name, type, pointer, operands[axes:])
        if element.slot in self._contended:
            return atomics.latest(out, type, pointer)
        # What the launch never writes may come through the read-only cache.
        note = ", !invariant.load !{}" if name == "read" else ""
        return llvm.load(out, type, pointer, type.bits // 8, note)

    def _item(self, base: str, type: ir.Type, index: str, length: int) -> str:
        """The address of an element of an array, whose index is clamped to its length."""
        index = llvm.clamped(self.out, index, length - 1)
        return self.out.let(f"getelementptr inbounds {llvm.element(type)}, {base}, i64 {index}")

    def _pointer(self, part: ir.Row | ir.Element, array: layout.Layout, *indices: str) -> str:
        """A pointer to the sample's element of a row, or of the item at some indices."""
        out, pairs = self.out, zip(indices, array.lengths, strict=True)
        counts: list[object] = [layout.in_bounds(out, index, length) for index, length in pairs]
        counts += [*layout.position(self.slots[part.slot], part.component), self.index]
        steps = zip(counts, array.strides, strict=False)  # a shared array has none for the sample
        return out.pointer(layout.advanced(out, array.address, steps))

    def _report(self, number: str) -> str:
        """Records the sample's fault in the control words, if its number is not 0."""
        out = self.out
        with out.when(out.op("icmp ne", number, 0), likely=False):
            word = out.op("or", out.op("shl", self.index, ControlBlock.FAULT_BITS), number)
            fault = out.pointer(self.control, 8 * Control.FAULT)
            culprit = out.pointer(self.control, 8 * Control.CULPRIT)
            # Launches may overlap, and a fault's number means something only to its own.
            first = llvm.change(out, "atomic_cas", ir.Type.I64, culprit, ["0", "%block"])
            is_new, is_own = (out.op("icmp eq", first, block) for block in (0, "%block"))
            with out.when(out.op("or", is_new, is_own, "i1")):
                llvm.change(out, "atomic_min", ir.Type.I64, fault, [word])
        return "poison"

    def count_done(self, samples: object) -> None:
        """Adds some samples to the launch's progress."""
        progress = self.out.pointer(self.control, 8 * Control.PROGRESS)
        llvm.change(self.out, "atomic_add", ir.Type.I64, progress, [str(samples)])
