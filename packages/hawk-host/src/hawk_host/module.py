"""The parts of a kernel's LLVM module that lie outside its entry function."""

from hawk.backend.llvm import literal, spelling
from hawk.ir.nodes import Const, Table
from hawk.ir.types import Type
from hawk_host.writer import METADATA

ATTRIBUTES = 'attributes #0 = { nounwind "min-legal-vector-width"="512" "no-jump-tables"="true" }'
#: Memory is handed out in whole cache lines, so that no vector straddles two.
LINE = 64


class Module:
    def __init__(self) -> None:
        self._functions: dict[str, str] = {}
        self._tables: dict[tuple[Table, Type], str] = {}
        self._places: dict[object, int] = {}
        #: The bytes that each thread needs. The runtime zeroes the first line before a run.
        self.state_size = LINE

    def function(self, text: str) -> str:
        """The name of a function whose text calls it `@`. Equal functions are compiled once."""
        return self._functions.setdefault(text, f"@aside{len(self._functions)}")

    def table(self, table: Table, type: Type) -> str:
        return self._tables.setdefault((table, type), f"@table{len(self._tables)}")

    def reserve(self, key: object, size: int) -> int:
        """The offset of `size` bytes in each thread's state: the same for the same key."""
        if key not in self._places:
            self._places[key] = self.state_size
            self.state_size += -(-size // LINE) * LINE
        return self._places[key]

    def text(self, entry: str) -> str:
        lines = [entry, *(text.replace("@", name, 1) for text, name in self._functions.items())]
        for (table, type), name in self._tables.items():
            values = table.values(type).tolist()
            element = "i8" if type is Type.BOOL else spelling(type)
            items = ", ".join(f"{element} {literal(Const(type, value))}" for value in values)
            lines.append(f"{name} = private constant [{len(values)} x {element}] [{items}]")
        return "\n".join([*lines, ATTRIBUTES, METADATA, ""])
