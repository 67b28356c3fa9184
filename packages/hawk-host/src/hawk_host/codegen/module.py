"""Collects the parts of a kernel's LLVM module that lie outside its entry function."""

import numpy as np

from hawk.codegen import Function, llvm
from hawk.ir import Const, Constants, Type
from hawk_host.codegen.abi import LINE, whole_lines
from hawk_host.codegen.processor import Processor

# Left to itself, LLVM spills vectors wherever the stack happens to lie, across cache lines.
ATTRIBUTES = (
    'attributes #0 = { nounwind alignstack=64 "stackrealign" '
    '"min-legal-vector-width"="512" "no-jump-tables"="true" }'
)
# LLVM searches its pool of constants from the start for each new one.
_MOST_POOLED = 256


class Module:
    """A kernel's outlined functions, its constants, and the layout of each thread's state."""

    def __init__(self, processor: Processor) -> None:
        self.processor = processor
        self._functions: dict[str, str] = {}
        self._tables: dict[tuple[Constants, Type], str] = {}
        self._constants: dict[Const, int] = {}
        self._places: dict[object, int] = {}
        #: The bytes that each thread needs. The runtime zeroes the first line before a run.
        self.state_size = LINE

    def function(self, text: str) -> str:
        """The name of a function whose text calls it `@`. Equal functions are compiled once."""
        return self._functions.setdefault(text, f"@outlined{len(self._functions)}")

    def table(self, table: Constants, type: Type) -> str:
        """The name of the global that holds some constants."""
        return self._tables.setdefault((table, type), f"@table{len(self._tables)}")

    def spilled(self, constant: Const) -> int | None:
        """A constant's word in `@constants`, if there are too many for it to be a literal."""
        if constant.type is Type.BOOL:
            return None
        index = self._constants.setdefault(constant, len(self._constants)) - _MOST_POOLED
        return index if index >= 0 else None

    def reserve(self, key: object, size: int) -> int:
        """The offset of `size` bytes in each thread's state: the same for the same key."""
        if key not in self._places:
            self._places[key] = self.state_size
            self.state_size += whole_lines(size)
        return self._places[key]

    def text(self, entry: str) -> str:
        """The whole module, given the text of its entry."""
        lines = [entry, *(text.replace("@", name, 1) for text, name in self._functions.items())]
        lines += [llvm.constants(name, c.values(t)) for (c, t), name in self._tables.items()]
        if spilled := list(self._constants)[_MOST_POOLED:]:
            words = (np.array(c.value, c.type.dtype).tobytes().ljust(8, b"\0") for c in spilled)
            lines.append(llvm.constants("@constants", np.frombuffer(b"".join(words), np.uint8)))
            lines.append("@constants.address = private constant ptr @constants")
        return "\n".join([*lines, ATTRIBUTES, Function.METADATA])
