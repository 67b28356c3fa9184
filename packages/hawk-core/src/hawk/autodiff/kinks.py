"""Gives the square of a length its smooth derivatives.

`abs`, `norm` and `hypot` have the slope 0 at 0. By the chain rule `(norm(v) / width) ** 2` would
have no curvature there, so it gets the derivatives of the sum of squares instead.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import reduce

from hawk.autodiff.activity import varied
from hawk.ir import Const, Op, Program, Value, ops_named
from hawk.ir.copier import Copier

#: The operands that each operation only scales.
_SCALED = {"mul": (0, 1), "div": (0,), "neg": (0,)}
_DEEPEST = 4

#: The way from a multiple of a length down to that: each operation, and which operand leads on.
_Path = tuple[tuple[Op, int], ...]


def with_smooth_squares(program: Program, inputs: Collection[str]) -> Program:
    """Gives the program with those derivatives. `inputs` are the slots to differentiate by."""
    if not any(ops_named(program.body, "abs", "hypot", "root")):
        return program
    smoother = _Smoother(program, varied(program, inputs))
    return smoother.program(program) if smoother.squares else program


class _Smoother(Copier):
    def __init__(self, program: Program, varying: Collection[object]) -> None:
        super().__init__()
        ops = ops_named(program.body, "abs", "hypot", "root", *_SCALED)
        self._origins: dict[Value, Op] = {
            op.results[0]: op for op in ops if op.results[0] in varying
        }
        #: The products whose two factors are multiples of one length, with it and the ways to it.
        self.squares: dict[Value, tuple[Value, _Path, _Path]] = {}
        for op in ops_named(program.body, "mul", "fma"):
            left, right = (dict(self._lengths(factor, ())) for factor in op.operands[:2])
            if length := next((value for value in left if value in right), None):
                self.squares[op.results[0]] = length, left[length], right[length]

    def _lengths(self, value: Value, path: _Path) -> Iterator[tuple[Value, _Path]]:
        """Yields the lengths of which a value is a multiple."""
        op = self._origins.get(value)
        if op and op.name not in _SCALED:
            yield value, path
        elif op and value not in self.squares and len(path) < _DEEPEST:
            for place in _SCALED[op.name]:
                yield from self._lengths(op.operands[place], (*path, (op, place)))

    def _multiple(self, path: _Path, value: Value) -> Value:
        """Writes the multiple of a value that a path makes of its length."""
        for op, place in reversed(path):
            operands = [*map(self.value, op.operands)]
            operands[place] = value
            value = self.builder.op(op.name, *operands)
        return value

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        results, write = super().op(op, operands), self.builder.op
        if not op.results or op.results[0] not in self.squares:
            return results
        length, left, right = self.squares[op.results[0]]
        origin = self._origins[length]
        parts = [*map(self.value, origin.operands)]
        others = [Const(length.type, 1)] if origin.name == "root" else parts
        terms = (
            write("mul", self._multiple(left, a), self._multiple(right, b))
            for a, b in zip(parts, others, strict=True)
        )
        smooth = reduce(lambda a, b: write("add", a, b), [*terms, *operands[2:]])
        return [write("surrogate", results[0], smooth)]
