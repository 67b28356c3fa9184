"""Writes a program as a C function of one sample."""

from collections.abc import Sequence
from importlib import resources

import numpy as np

from hawk import ir
from hawk_c.arithmetic import CHANGES, literal, primitive


class Emitter:
    """Writes a program's C as `source`. No name of the user's is in it, so none can break it."""

    def __init__(self, program: ir.Program) -> None:
        self.slots = {slot.name: slot for slot in program.slots}
        self.arrays = {slot.name: f"arrays[{k}]" for k, slot in enumerate(program.slots)}
        self.scratch_offsets: dict[ir.Scratch, int] = {}
        self.scratch_bytes = 0
        self.names: dict[ir.Var, str] = {}
        self.tables: dict[tuple[ir.Constants, ir.Type], str] = {}
        self.head = [resources.files("hawk_c").joinpath("prelude.h").read_text("utf-8")]
        self.lines = ["RUN_SAMPLE {", "i64 fault = 0;"]

        self.region(program.body)
        for row, value in zip(program.stores, program.body.yields, strict=True):
            self.lines.append(f"put_{value.type}({self.address(row, [])}, {self.name(value)});")
        self.source = "\n".join([*self.head, *self.lines, "return fault;", "}", ""])

    def name(self, value: ir.Value) -> str:
        """A value as a C expression."""
        if isinstance(value, ir.Const):
            return literal(value)
        return self.names.setdefault(value, f"v{len(self.names)}")

    def define(self, variable: ir.Var, expression: str) -> None:
        self.lines.append(f"{variable.type} {self.name(variable)} = {expression};")

    def region(self, region: ir.Region, targets: Sequence[str] = ()) -> None:
        """Writes its statements, and assigns what it yields to `targets`."""
        for statement in region.statements:
            match statement:
                case ir.If():
                    self.branch(statement)
                case ir.Loop():
                    self.loop(statement)
                case ir.Op():
                    self.operation(statement)
        for target, value in zip(targets, region.yields, strict=False):
            self.lines.append(f"{target} = {self.name(value)};")

    def branch(self, branch: ir.If) -> None:
        for result in branch.results:
            self.define(result, "0")
        results = [self.name(result) for result in branch.results]
        self.lines.append(f"if ({self.name(branch.condition)}) {{")
        self.region(branch.then, results)
        self.lines.append("} else {")
        self.region(branch.otherwise, results)
        self.lines.append("}")

    def loop(self, loop: ir.Loop) -> None:
        for result, start in zip(loop.results, ["0", *map(self.name, loop.initial)], strict=True):
            self.define(result, start)
        count, *carried = map(self.name, loop.results)
        limit = self.name(loop.limit)
        self.lines.append(f"for (bool again = true; again && {count} < {limit}; {count}++) {{")
        self.lines.append("if (*cancel) return CUT_SHORT;")
        # The body reads copies, since it may yield its arguments in another order.
        for argument, result in zip(loop.arguments, loop.results, strict=True):
            self.define(argument, self.name(result))
        self.region(loop.body, ["again", *carried])
        self.lines.append("}")

    def operation(self, op: ir.Op) -> None:
        operands = [self.name(value) for value in op.operands]
        type = op.results[0].type if op.results else op.operands[-1].type
        match op.name, op.attribute:
            case "sample", _:
                self.define(op.results[0], "first + i")
            case "step", _:
                self.define(op.results[0], "step")
            case "report", _:
                self.lines.append(f"if (!fault) fault = {operands[0]};")
            case "length", ir.Axis(slot, number):
                self.define(op.results[0], f"{self.arrays[slot]}.shape[{number}]")
            case "gather", ir.Constants() as constants:
                table = self.table(constants, type)
                index = f"CLAMP({operands[0]}, (i64)(sizeof {table} / sizeof *{table}))"
                self.define(op.results[0], f"{table}[{index}]")
            case _, ir.Scratch() as scratch:
                self.access(op, type, self.scratch_address(scratch, operands[0]), operands[1:])
            case _, ir.Row() | ir.Element() as place:
                axes = self.slots[place.slot].axes
                self.access(op, type, self.address(place, operands[:axes]), operands[axes:])
            case _:
                self.define(op.results[0], primitive(op.name, operands, op.operands[0].type, type))

    def access(self, op: ir.Op, type: ir.Type, address: str, values: list[str]) -> None:
        """Reads an item if there is a result, and then changes it if there are values."""
        old = self.name(op.results[0]) if op.results else None
        if old:
            self.define(op.results[0], f"get_{type}({address})")
        if values:
            new = CHANGES[op.name].format(*values, old=old, T=type) if old else values[0]
            self.lines.append(f"put_{type}({address}, {new});")

    def address(self, place: ir.Row | ir.Element, indices: list[str]) -> str:
        """An array's data and an offset in bytes, as `get` and `put` take them."""
        slot, array = self.slots[place.slot], self.arrays[place.slot]
        position = [f"INSIDE({i}, {array}.shape[{axis}])" for axis, i in enumerate(indices)]
        position += map(str, np.unravel_index(place.component, slot.shape))
        if not slot.role.is_shared:
            position.append("i")
        steps = [f"{i} * {array}.strides[{axis}]" for axis, i in enumerate(position)]
        return f"{array}.data, {' + '.join(steps) or 0}"

    def scratch_address(self, scratch: ir.Scratch, index: str) -> str:
        """As `address`, for an element of the sample's scratch."""
        offset = self.scratch_offsets.setdefault(scratch, self.scratch_bytes)
        self.scratch_bytes = max(self.scratch_bytes, offset + 8 * scratch.size)
        return f"scratch, {offset} + 8 * CLAMP({index}, {scratch.size})"

    def table(self, constants: ir.Constants, type: ir.Type) -> str:
        """The name of a static array of constants, which is defined at its first use."""
        if (constants, type) not in self.tables:
            name = self.tables[constants, type] = f"table{len(self.tables)}"
            items = (literal(ir.Const(type, item)) for item in constants.values(type).tolist())
            self.head.append(f"static const {type} {name}[] = {{{', '.join(items)}}};")
        return self.tables[constants, type]
