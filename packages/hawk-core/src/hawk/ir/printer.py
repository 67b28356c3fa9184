"""Writes a program as text, which `hawk.ir.parser` reads back."""

from collections.abc import Iterable

from hawk.ir.memory import Axis, Constants, Element, Extent, Row, Scratch
from hawk.ir.nodes import If, Loop, Op, Program, Region, Statement
from hawk.ir.values import Const, Value


def to_text(program: Program, *, locations: bool = True) -> str:
    """Writes a program as text. Values are numbered in order, so equal programs print alike.

    Args:
        program: The program, such as a kernel's `program`.
        locations: Whether each statement ends with the line of source that it came from.

    Returns:
        The text, which `parse` reads back.

    Examples:
        >>> from hawk.ir import parse
        >>> print(to_text(parse("program p { result n: i64 %n: i64 = sample() store n[0] = %n }")))
        program p {
          result n: i64
          %0: i64 = sample()
          store n[0] = %0
        }
        <BLANKLINE>
    """
    printer = _Printer(locations)
    printer.lines.append(f"program {_name(program.name)} {{")
    for slot in program.slots:
        sizes = ["*"] * slot.axes + [*map(str, slot.shape)]
        shape = f"[{', '.join(sizes)}]" if sizes else ""
        printer.lines.append(f"  {slot.role.value} {_name(slot.name)}: {slot.type}{shape}")
    for statement in program.body.statements:
        printer.statement(statement, "  ")
    for (name, component), value in zip(program.stores, program.body.yields, strict=True):
        printer.lines.append(f"  store {_name(name)}[{component}] = {printer.values([value])}")
    return "\n".join([*printer.lines, "}", ""])


def _quoted(text: str) -> str:
    import json  # a first run prints nothing, and need not wait for this

    return json.dumps(text)


def _name(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _quoted(name)


def _formula(extent: Extent | Const) -> str:
    if isinstance(extent, Const):
        return repr(extent)
    place = f" <{_name(extent.place[0])}[{extent.place[1]}]>" if extent.place else ""
    return f"{extent.type} {extent.name}({', '.join(map(_formula, extent.operands))}){place}"


class _Printer:
    """Collects the lines, and numbers the variables and the tables of constants as they come."""

    def __init__(self, locations: bool) -> None:
        self.locations = locations
        self.lines: list[str] = []
        self.names: dict[Value, str] = {}
        self.constants: dict[tuple[Constants, bool], int] = {}

    def attribute(self, op: Op) -> str:
        match op.attribute:
            case Scratch(name, size, Extent("length", _, _, Axis(series, 0))):
                return f" <{_name(name)}[{size}] per {_name(series)}>"
            case Scratch(name, size, Extent() as per):
                return f" <{_name(name)}[{size}] per ({_formula(per)})>"
            case Extent() as extent:
                return f" <{_formula(extent)}>"
            case Row(name, n) | Element(name, n) | Axis(name, n) | Scratch(name, n):
                return f" <{_name(name)}[{n}]>"
            case Constants() as constants:
                # They may be many, so a later use refers to the first.
                key = constants, op.results[0].type.is_float
                if key in self.constants:
                    return f" <#{self.constants[key]}>"
                self.constants[key] = len(self.constants)
                return f" <{', '.join(map(repr, constants.exact(op.results[0].type).tolist()))}>"
            case None:
                return ""
            case strings:
                return f" <{', '.join(map(_quoted, strings))}>"

    def values(self, values: Iterable[Value]) -> str:
        return ", ".join(
            repr(value) if isinstance(value, Const) else self.names.get(value, "%unknown")
            for value in values
        )

    def define(self, variables: Iterable[Value]) -> str:
        names = [(self.names.setdefault(v, f"%{len(self.names)}"), v.type) for v in variables]
        return ", ".join(f"{name}: {type}" for name, type in names)

    def statement(self, statement: Statement, indent: str) -> None:
        start = indent + (f"{self.define(statement.results)} = " if statement.results else "")
        end = ""
        if self.locations and statement.location:
            end = f" @ {_quoted(statement.location.file)}:{statement.location.line}"
        match statement:
            case Op(name, operands):
                line = f"{start}{name}({self.values(operands)}){self.attribute(statement)}"
                self.lines.append(line + end)
            case If(condition, then, otherwise, rare=rare):
                keyword = "if rarely" if rare else "if"
                self.lines.append(f"{start}{keyword} {self.values([condition])}{end} {{")
                self.region(then, indent, "} else {")
                self.region(otherwise, indent, "}")
            case Loop(limit, initial, arguments, body):
                header = f"loop({self.values([limit, *initial])}) as ({self.define(arguments)})"
                self.lines.append(f"{start}{header}{end} {{")
                self.region(body, indent, "}")

    def region(self, region: Region, indent: str, closing: str) -> None:
        for statement in region.statements:
            self.statement(statement, indent + "  ")
        if region.yields:
            self.lines.append(f"{indent}  yield({self.values(region.yields)})")
        self.lines.append(indent + closing)
