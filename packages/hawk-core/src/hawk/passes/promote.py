"""Keeps in registers the arrays of scratch whose indices are all constants."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from hawk.ir import Const, If, Loop, Op, Program, Row, Scratch, Statement, Type, Value, ops_named
from hawk.ir.builder import Builder
from hawk.ir.copier import Threader
from hawk.ir.nodes import ops_in

#: More items than this would only be spilled, and would take long to compile.
MOST_ITEMS = 256

_Cell = tuple[Scratch, int]


def promote(program: Program, arrays: Collection[Scratch], most: float = MOST_ITEMS) -> Program:
    """Gives the program with a variable for each item of those `arrays` that need no memory.

    A slot whose array needs none gets its rows back.
    """
    cells: dict[Scratch, dict[_Cell, Type]] = defaultdict(dict)
    kept = {array for array in arrays if array.size > most or array.per}
    for op in ops_named(program.body, "scratch_load", "scratch_store"):
        if isinstance(op.attribute, Scratch) and op.attribute in arrays:
            if isinstance(op.operands[0], Const):
                cells[op.attribute][_cell(op)] = (op.results or op.operands)[-1].type
            else:
                kept.add(op.attribute)
    types = {cell: t for array in cells if array not in kept for cell, t in cells[array].items()}
    return _Promoter(types).program(program) if types else program


def _cell(op: Op) -> _Cell:
    array, index = op.attribute, op.operands[0]
    assert isinstance(array, Scratch) and isinstance(index, Const)
    return array, min(max(int(index.value), 0), array.size - 1)


class _Promoter(Threader):
    """Its state is the items. A branch or a loop threads only those that it stores to."""

    def __init__(self, types: dict[_Cell, Type]) -> None:
        super().__init__(Builder(), {})
        self._arrays = {array for array, _ in types}
        self._rows = {(a, i): Row(a.slot, i) for a, i in types if a.slot}
        self._outside: dict[object, Value] = {
            cell: self.builder.op("load", type=type, attribute=self._rows[cell])
            if cell in self._rows
            else Const(type, undefined=True)
            for cell, type in types.items()
        }

    def program(self, program: Program) -> Program:
        firsts, values = dict(self._outside), self.inline(program.body)
        stores = dict(zip(program.stores, values, strict=True))
        for cell, row in sorted(self._rows.items(), key=lambda pair: pair[1]):
            if self._outside[cell] is not firsts[cell]:
                stores[row] = self._outside[cell]
        body = self.builder.block.region([*stores.values()])
        return replace(program, body=body, stores=(*stores,))

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.attribute not in self._arrays or not isinstance(op.attribute, Scratch):
            return super().op(op, operands)
        if op.name == "scratch_new":
            return ()
        cell = _cell(op)
        home = self.state if cell in self.state else self._outside
        if op.results:
            return [home[cell]]
        home[cell] = operands[1]
        return ()

    def branch(self, branch: If) -> Sequence[Value]:
        outer = self._enter(branch)
        return self._leave(outer, super().branch(branch))

    def loop(self, loop: Loop) -> Sequence[Value]:
        outer = self._enter(loop)
        return self._leave(outer, super().loop(loop))

    def _enter(self, statement: Statement) -> Iterable[object]:
        outer = [*self.state]
        self._outside |= self.state
        stores = (op for op in ops_in(statement) if op.name == "scratch_store")
        cells = (_cell(op) for op in stores if op.attribute in self._arrays)
        self.state = {cell: self._outside[cell] for cell in cells}
        return outer

    def _leave(self, outer: Iterable[object], results: Sequence[Value]) -> Sequence[Value]:
        self._outside |= self.state
        self.state = {cell: self._outside[cell] for cell in outer}
        return results
