"""The intermediate representation: what the front end writes and a backend compiles.

>>> program = parse('''program double {
...   mutable x: float
...   %0: float = load() <x[0]>
...   %1: float = add(%0, %0)
...   store x[0] = %1
... }''')
>>> [op.name for op in walk(program.body)]
['load', 'add']
"""

from hawk.errors import HawkError
from hawk.ir.nodes import (
    Axis,
    Const,
    Constants,
    Element,
    If,
    Loop,
    Op,
    Program,
    Region,
    Role,
    Row,
    Scratch,
    Slot,
    Statement,
    Value,
    Var,
    ops_named,
    walk,
)
from hawk.ir.parser import parse
from hawk.ir.printer import to_text
from hawk.ir.types import Array, Type
from hawk.ir.verifier import verify

__all__ = [
    "Array",
    "Axis",
    "Const",
    "Constants",
    "Element",
    "HawkError",
    "If",
    "Loop",
    "Op",
    "Program",
    "Region",
    "Role",
    "Row",
    "Scratch",
    "Slot",
    "Statement",
    "Type",
    "Value",
    "Var",
    "ops_named",
    "parse",
    "to_text",
    "verify",
    "walk",
]
