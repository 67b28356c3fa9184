"""Checks that a program is well formed, so that no backend has to."""

import math
import re
import string
from collections.abc import Iterable

from hawk.errors import IRError
from hawk.ir.faults import is_kind
from hawk.ir.limits import MAX_SCRATCH, require_within_limits
from hawk.ir.memory import GREATEST, Axis, Constants, Element, Extent, Role, Row, Scratch
from hawk.ir.nodes import If, Location, Loop, Op, Program, Region, operands_of, slots_in
from hawk.ir.operations import OPERATIONS, USES, Category
from hawk.ir.types import Type
from hawk.ir.values import Const, Value, Var

#: The most scalars that one sample's value may hold.
MAX_WIDTH = 1 << 16
#: The most axes of a table, and of one value. NumPy has room for 64 in all, and a run adds a few.
MAX_AXES = 32
_MOST_IN_ALL = 48
_INDEXED = Role.TABLE, Role.MUTABLE_TABLE, Role.SERIES, Role.MUTABLE_SERIES
_AXES = dict.fromkeys(_INDEXED, range(1, MAX_AXES + 1))


def verify(program: Program) -> None:
    """Checks that each value is defined once, before its uses, and that all types agree.

    Args:
        program: The program to check.

    Raises:
        HawkError: If it is ill formed, or too large to compile.

    Examples:
        >>> verify(Program("empty", (), Region((), ()), ()))
    """
    require_within_limits(program)
    _Verifier(program).run()


def _types(values: Iterable[Value]) -> list[Type]:
    return [value.type for value in values]


def _listed(types: Iterable[Type]) -> str:
    return f"({', '.join(map(str, types))})"


def formats(template: str, types: Iterable[Type]) -> bool:
    """Tells whether a format string makes a short text of any values of these types."""
    try:
        for _, field, spec, _ in string.Formatter().parse(template):
            if field or re.search(r"[{]|\d{5}|c$", spec or ""):
                return False
        template.format(*(type.wrap(0) for type in types))
    except (AttributeError, LookupError, TypeError, ValueError):
        return False
    return True


class _Verifier:
    """Walks a program once, and raises at the first rule that it breaks."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.slots = {slot.name: slot for slot in program.slots}
        self.defined: set[Var] = set()
        self.visible: set[Var] = set()
        self.scratch: dict[Scratch, Type] = {}
        self.modes: set[Value] = set()
        self.is_in_rule = False
        self.location: Location | None = None

    def require(self, condition: object, problem: str) -> None:
        if not condition:
            where = f" at {self.location}" if self.location else ""
            raise IRError(f"program {self.program.name!r} is ill formed{where}: {problem}")

    def run(self) -> None:
        program = self.program
        self.require(len(self.slots) == len(program.slots), "two slots have one name")
        for name, role, _, shape, axes in program.slots:
            self.require(axes in _AXES.get(role, (0,)), f"slot {name!r} cannot have {axes} axes")
            self.require(len(shape) <= MAX_AXES, f"slot {name!r} has {len(shape)} axes")
            self.require(axes + len(shape) <= _MOST_IN_ALL, f"slot {name!r} has too many axes")
            fits = min(shape, default=1) > 0 and math.prod(shape) <= MAX_WIDTH
            self.require(fits, f"slot {name!r} has the shape {shape}")
        masks = [(slot.type, slot.shape) for slot in program.slots if slot.role.is_mask]
        self.require(masks in ([], [(Type.BOOL, ())]), "there may be one mask, a scalar bool")

        stored = set(program.stores)
        self.require(len(stored) == len(program.stores), "a row is stored twice")
        types = [self.row(row) for row in program.stores]
        for name, _ in program.stores:
            self.require(self.slots[name].role.is_written, f"slot {name!r} is read-only")
        self.region(program.body, (), types)
        in_memory = {array.slot for array in self.scratch} - {None}
        if in_memory:
            by_rows = slots_in(program.body, "load") | {name for name, _ in stored}
            self.require(in_memory.isdisjoint(by_rows), "a slot has both rows and an array in use")
        for slot in program.slots_of(Role.RESULT):
            is_stored = slot.name in in_memory or stored.issuperset(slot.rows)
            self.require(is_stored, f"result {slot.name!r} is not stored")

    def row(self, row: Row) -> Type:
        """Checks that a row exists, and gives its type."""
        slot = self.slots.get(row.slot)
        exists = slot and not slot.axes and 0 <= row.component < math.prod(slot.shape)
        self.require(exists, f"there is no row {row.component} in a slot {row.slot!r}")
        return self.slots[row.slot].type

    def region(self, region: Region, arguments: tuple[Var, ...], yields: list[Type]) -> None:
        """Checks a region that must yield values of the types `yields`."""
        own = [*arguments]
        self.define(arguments)
        for statement in region.statements:
            self.location = statement.location
            self.use(operands_of(statement))
            if isinstance(statement, Op):
                self.op(statement, top=region is self.program.body)
            elif isinstance(statement, If):
                self.branch(statement)
            else:
                self.loop(statement)
            self.define(statement.results)
            own.extend(statement.results)
        self.use(region.yields)
        found = _types(region.yields)
        self.require(found == yields, f"a region yields {_listed(found)}, not {_listed(yields)}")
        self.visible.difference_update(own)

    def branch(self, branch: If) -> None:
        self.require(branch.condition.type is Type.BOOL, "an if needs a bool")
        is_rule = branch.condition in self.modes
        if is_rule:
            is_bare = not branch.results and not branch.otherwise.statements
            self.require(is_bare, "a rule has results, or an else")
        outer, self.is_in_rule = self.is_in_rule, self.is_in_rule or is_rule
        self.region(branch.then, (), _types(branch.results))
        self.is_in_rule = outer
        self.region(branch.otherwise, (), _types(branch.results))

    def loop(self, loop: Loop) -> None:
        carried = _types(loop.initial)
        for values in (operands_of(loop), loop.arguments, loop.results):
            self.require(_types(values) == [Type.I64, *carried], "a loop's types do not agree")
        self.region(loop.body, loop.arguments, [Type.BOOL, *carried])

    def op(self, op: Op, *, top: bool) -> None:
        self.require(op.name in OPERATIONS, f"there is no operation {op.name!r}")
        operation, operands, results = OPERATIONS[op.name], _types(op.operands), _types(op.results)
        if isinstance(op.attribute, Element):
            operands = self.access(op, op.attribute)
        if not operation.rule.accepts(operands, results):
            self.require(False, f"{op.name} cannot take {_listed(operands)} to {_listed(results)}")
        expected = operation.attribute or type(None)
        self.require(type(op.attribute) is expected, f"{op.name} has the wrong attribute")

        match op.attribute:
            case Row() as row:
                self.require(top or op.name == "load_at", "a load stands inside a region")
                self.require(self.row(row) is results[0], f"a load mistypes {row.slot!r}")
                self.require(self.slots[row.slot].role is not Role.RESULT, "a result is loaded")
                is_whole = self.slots[row.slot].role is Role.PARAM and not row.component
                self.require(is_whole or op.name == "load", "load_at needs a param's first row")
            case Extent() as extent:
                self.require(self.is_extent(extent), "an extent is ill formed")
            case Element():
                pass
            case Axis(name, number):
                exists = name in self.slots and 0 <= number < self.slots[name].axes
                self.require(exists, f"there is no axis {number} in a slot {name!r}")
                if op.name == "order":
                    _, role, _, shape, axes = self.slots[name]
                    fits = operands == [Type.I64] * number and axes == number + 1 and not shape
                    self.require(fits and not role.is_written, f"{name!r} has no such order")
            case Constants(data):
                self.require(data and len(data) % 8 == 0, "a table is empty or cut short")
            case Scratch(name, size, per) as array:
                fits = 0 < size <= MAX_SCRATCH
                if op.name != "scratch_new":
                    held = (operands + results)[1]
                    fits &= self.scratch.setdefault(array, held) is held
                fits &= per is None or self.is_extent(per)
                fits &= array.slot is None or self.may_use_slot(op, array)
                self.require(fits, f"scratch {name!r} is misdeclared")
            case tuple(strings) if op.name == "check":
                self.require(len(strings) == 2 and is_kind(strings[0]), "a check has no fault")
            case tuple(strings) if op.name == "claim":
                self.require(self.is_claim(strings, operands), "a claim names no item, or no use")
            case tuple(strings) if op.name in ("draw", "calls"):
                fits = len(strings) == 1 and bool(re.fullmatch("[0-9]{1,9}", strings[0]))
                self.require(fits, "a draw needs the number of its stream")
            case tuple(strings) if operation.category is Category.MARK:
                self.require(len(strings) == 1, f"{op.name} needs one string")
            case tuple(strings):
                fits = len(strings) == 1 and formats(strings[0], operands)
                self.require(fits, "a print needs one format, which fits its operands")
        if op.name == "mode":
            self.require(op.attribute in (("jvp",), ("vjp",)), "a mode is jvp or vjp")
            self.modes.add(op.results[0])
        if op.name in ("derivative", "contribute"):
            self.require(self.is_in_rule, f"{op.name} stands outside a rule")
            fits = operands[0].is_float and operands[0] is operands[-1]
            self.require(fits, f"{op.name} cannot take {_listed(operands)}")
        if op.name == "detach":
            self.require(operands and operands[0] is results[0], "a detach gives its first operand")
        if op.name == "bitcast":
            sized = operands[0] not in (Type.FLOAT, Type.BOOL)
            self.require(sized and operands[0].bits == results[0].bits, "a bitcast changes width")

    def may_use_slot(self, op: Op, array: Scratch) -> bool:
        """Tells whether an array is a plane's or a param's, and the operation suits that."""
        slot = self.slots.get(array.slot or "")
        if not slot or slot.axes or not slot.shape or slot.array != array:
            return False
        is_load = op.name == "scratch_load" and slot.role is not Role.RESULT
        is_store = op.name == "scratch_store" and slot.role.is_written
        return (is_load or is_store) and self.scratch[array] is slot.type

    def is_extent(self, extent: Extent) -> bool:
        """Tells whether a formula gives an i64, by pure operations on params and lengths."""
        for name, type, operands, place in extent.nodes():
            if (
                name == GREATEST
                and {x.type for x in operands} == {type} == {Type.I64}
                and not place
            ):
                continue
            operation, slot = OPERATIONS.get(name), self.slots.get(place[0]) if place else None
            if not operation or not operation.rule.accepts([x.type for x in operands], [type]):
                return False
            if isinstance(place, Row) and slot:
                fits = name == "load" and slot.role is Role.PARAM and self.row(place) is type
            elif isinstance(place, Axis) and slot:
                fits = name == "length" and 0 <= place.number < slot.axes
            else:
                fits = not place and name != "bitcast" and operation.meaning is not None
            if not fits:
                return False
        return extent.type is Type.I64

    def is_claim(self, strings: tuple[str, ...], indices: list[Type]) -> bool:
        if len(strings) != 4 or strings[0] not in self.slots or strings[2] not in USES:
            return False
        slot, component = self.slots[strings[0]], strings[1]
        exists = re.fullmatch("[0-9]{1,9}", component) and int(component) < math.prod(slot.shape)
        return (
            bool(exists and indices) and slot.role.is_shared and indices == [Type.I64] * slot.axes
        )

    def access(self, op: Op, element: Element) -> list[Type]:
        """Checks an access to a table or a series, and gives the types that follow its indices."""
        name, slot = element.slot, self.slots.get(element.slot)
        exists = slot and slot.axes and 0 <= element.component < math.prod(slot.shape)
        self.require(exists, f"there is no element {element.component} in a slot {name!r}")
        _, role, type, _, axes = self.slots[name]
        indices, values = _types(op.operands[:axes]), _types(op.operands[axes:])
        typed = indices == [Type.I64] * axes and {*values, *_types(op.results)} == {type}
        self.require(typed, f"{op.name} mistypes {name!r} or its indices")
        allowed = role.is_written != (op.name == "read")
        allowed &= role is Role.MUTABLE_TABLE or not op.name.startswith("atomic")
        self.require(allowed, f"{op.name} cannot take the {role.value} {name!r}")
        return values

    def define(self, variables: Iterable[Var]) -> None:
        for variable in variables:
            self.require(variable not in self.defined, "a value is defined twice")
            self.defined.add(variable)
            self.visible.add(variable)

    def use(self, values: Iterable[Value]) -> None:
        visible = all(isinstance(value, Const) or value in self.visible for value in values)
        self.require(visible, "a value is used where it is not defined")
