"""Reads the text that `hawk.ir.printer` writes."""

import re
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from hawk.errors import IRError
from hawk.ir.memory import Attribute, Axis, Constants, Element, Extent, Role, Row, Scratch, Slot
from hawk.ir.nodes import If, Location, Loop, Op, Program, Region, Statement
from hawk.ir.operations import OPERATIONS
from hawk.ir.types import Type
from hawk.ir.values import Const, Value, Var
from hawk.ir.verifier import verify

_Item = TypeVar("_Item")
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|[%\w.+-]+|\S')
_TYPES = {type.text: type for type in Type}
_ROLES = {role.value: role for role in Role}
_END = "the end of the text"


def parse(text: str) -> Program:
    """Reads a program from its text, and verifies it.

    Args:
        text: What `to_text` gives. Line breaks and indentation make no difference.

    Returns:
        The program.

    Raises:
        HawkError: If the text is no well-formed program.

    Examples:
        >>> parse("program clear { mutable x: f64 store x[0] = f64(0.0) }").name
        'clear'
    """
    parser = _Parser(text)
    try:
        program = parser.program()
    except RecursionError:
        raise parser.error("regions that nest less deeply") from None
    verify(program)
    return program


class _Parser:
    """A recursive descent over the tokens, with a method for each part of the grammar."""

    def __init__(self, text: str) -> None:
        lines = text.split("\n")
        self.tokens = [(m[0], n) for n, line in enumerate(lines, 1) for m in _TOKEN.finditer(line)]
        self.tokens.append((_END, len(lines)))
        self.position = 0
        self.variables: dict[str, Var] = {}
        self.constants: dict[str, Constants] = {}

    @property
    def next(self) -> str:
        return self.tokens[self.position][0]

    def error(self, expected: str) -> IRError:
        found, line = self.tokens[self.position]
        return IRError(f"line {line} of the IR text: expected {expected}, found {found}")

    def accept(self, token: str) -> bool:
        """Consumes the next token if it is this one, and tells whether it was."""
        if found := self.next == token:
            self.position += 1
        return found

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                raise self.error(repr(token))

    def read(self, convert: Callable[[str], _Item], expected: str) -> _Item:
        """Consumes the next token, as `convert` understands it."""
        try:
            item = convert(self.next)
        except (KeyError, ValueError):
            raise self.error(expected) from None
        self.position += 1
        return item

    def several(self, item: Callable[[], _Item], closing: str) -> tuple[_Item, ...]:
        """Reads items with commas between them, up to and including `closing`."""
        items: list[_Item] = []
        while not self.accept(closing):
            if items:
                self.expect(",")
            items.append(item())
        return tuple(items)

    def program(self) -> Program:
        self.expect("program")
        name = self.name()
        self.expect("{")
        slots = []
        while self.next in _ROLES:
            slots.append(self.slot())
        statements, stores, values = self.statements(), [], []
        while self.accept("store"):
            stores.append(Row(*self.subscript()))
            self.expect("=")
            values.append(self.value())
        self.expect("}")
        if self.next is not _END:
            raise self.error(_END)
        return Program(name, tuple(slots), Region(statements, tuple(values)), tuple(stores))

    def slot(self) -> Slot:
        role, name = self.read(_ROLES.__getitem__, "a role"), self.name()
        self.expect(":")
        type = self.type()
        if not self.accept("["):
            return Slot(name, role, type)
        axes = 0
        while self.accept("*"):
            axes += 1
            self.accept(",")
        return Slot(name, role, type, self.several(self.integer, "]"), axes)

    def statements(self) -> tuple[Statement, ...]:
        statements = []
        while self.next not in ("yield", "store", "}"):
            statements.append(self.statement())
        return tuple(statements)

    def statement(self) -> Statement:
        results = self.several(self.definition, "=") if self.next.startswith("%") else ()
        if self.accept("if"):
            rare, condition, location = self.accept("rarely"), self.value(), self.location()
            then = self.region()
            self.expect("else")
            return If(condition, then, self.region(), results, rare, location)
        if self.accept("loop"):
            self.expect("(")
            limit = self.value()
            self.accept(",")
            initial = self.several(self.value, ")")
            self.expect("as", "(")
            arguments, location = self.several(self.definition, ")"), self.location()
            return Loop(limit, initial, arguments, self.region(), results, location)
        operation = self.read(OPERATIONS.__getitem__, "an operation")
        operands = self.values()
        attribute = self.attribute(operation.attribute, results) if operation.attribute else None
        return Op(operation.name, operands, results, attribute, self.location())

    def region(self) -> Region:
        self.expect("{")
        region = Region(self.statements(), self.values() if self.accept("yield") else ())
        self.expect("}")
        return region

    def attribute(self, cls: type, results: tuple[Var, ...]) -> Attribute:
        self.expect("<")
        if cls in (Row, Element, Axis, Scratch):
            place: Attribute = cls(*self.subscript())
            if isinstance(place, Scratch) and self.accept("per"):
                place = place._replace(per=self.per())
            self.expect(">")
            return place
        if cls is Extent:
            extent = self.extent()
            self.expect(">")
            return extent
        if cls is not Constants:
            return self.several(self.name, ">")
        if self.accept("#"):
            constants = self.read(self.constants.__getitem__, "the number of earlier constants")
            self.expect(">")
            return constants
        if results and results[0].type.is_float:
            floats = self.several(lambda: self.read(float, "a number"), ">")
            constants = Constants.of(np.array(floats), Type.F64)
        else:
            constants = Constants.of(np.array(self.several(self.integer, ">"), np.int64), Type.I64)
        return self.constants.setdefault(str(len(self.constants)), constants)

    def per(self) -> Extent:
        """Reads a formula in brackets, or a name, which stands for that slot's length."""
        if not self.accept("("):
            return Extent.of_axis(self.name())
        extent = self.extent()
        self.expect(")")
        return extent

    def extent(self) -> Extent:
        type, name = self.type(), self.name()
        self.expect("(")
        extent = Extent(name, type, self.several(self.part_of_extent, ")"))
        if not self.accept("<"):
            return extent
        place = (Row if name == "load" else Axis)(*self.subscript())
        self.expect(">")
        return extent._replace(place=place)

    def part_of_extent(self) -> Extent | Const:
        is_constant = self.next in _TYPES and self.tokens[self.position + 1][0] == "("
        return self.constant() if is_constant else self.extent()

    def location(self) -> Location | None:
        if not self.accept("@"):
            return None
        file = self.name()
        self.expect(":")
        return Location(file, self.integer())

    def definition(self) -> Var:
        name = self.next
        if not name.startswith("%") or name in self.variables:
            raise self.error("a new name such as %1")
        self.expect(name, ":")
        self.variables[name] = Var(self.type())
        return self.variables[name]

    def values(self) -> tuple[Value, ...]:
        self.expect("(")
        return self.several(self.value, ")")

    def value(self) -> Value:
        if self.next not in _TYPES:
            return self.read(self.variables.__getitem__, "a defined value")
        return self.constant()

    def constant(self) -> Const:
        type = self.type()
        self.expect("(")
        if self.accept("undefined"):
            constant = Const(type, undefined=True)
        elif type is Type.BOOL:
            constant = Const(type, self.read({"True": 1, "False": 0}.__getitem__, "True or False"))
        else:
            number = self.read(float, "a number") if type.is_float else self.integer(type)
            constant = Const(type, number)
        self.expect(")")
        return constant

    def subscript(self) -> tuple[str, int]:
        name = self.name()
        self.expect("[")
        number = self.integer()
        self.expect("]")
        return name, number

    def type(self) -> Type:
        return self.read(_TYPES.__getitem__, "a type")

    def integer(self, type: Type = Type.I64) -> int:
        def checked(token: str) -> int:
            if not type.lowest <= int(token) <= type.highest:
                raise ValueError(token)
            return int(token)

        return self.read(checked, f"an integer that fits {type}")

    def name(self) -> str:
        import json

        def unquoted(token: str) -> str:
            name: str = token if token.isidentifier() else json.loads(token)
            if not isinstance(name, str):
                raise ValueError(token)
            return name

        return self.read(unquoted, "a name or a quoted string")
