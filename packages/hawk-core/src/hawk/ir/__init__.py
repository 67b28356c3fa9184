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
from hawk.ir.memory import Axis, Constants, Element, Role, Row, Scratch, Slot
from hawk.ir.nodes import If, Loop, Op, Program, Region, Statement, ops_named, walk
from hawk.ir.parser import parse
from hawk.ir.printer import to_text
from hawk.ir.types import Array, Type
from hawk.ir.values import FALSE, NO_LIMIT, TRUE, Const, Value, Var
from hawk.ir.verifier import verify

__all__ = [
    "FALSE",
    "NO_LIMIT",
    "TRUE",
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
