"""Bounds a run-time length by a formula of what all samples share: the room for an array."""

from functools import partial, reduce

from hawk.frontend.refusal import Refusal
from hawk.ir import Axis, Const, Op, Row, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.extents import Size, applied, larger, size_of
from hawk.ir.memory import Extent
from hawk.ir.operations import OPERATIONS, Category

_LONGEST_FORMULA = 400
_EXACT_ROUTINES = "floordiv", "mod", "fmod"

_Interval = tuple[Size, Size]


class _Unbounded(Exception):
    """A value differs between samples, or depends on more than can be followed."""


class Sizes:
    """What is known of one translation's integers. `params` names the slots that all share."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.params: set[str] = set()
        #: The limit of the loop that each iteration's number belongs to.
        self.limits: dict[Value, Value] = {}
        #: The most items of each slice whose length only a run can tell.
        self.slices: dict[Value, Size] = {}
        #: The ends of each run-time range, by its length, from the lower.
        self.spans: dict[Value, tuple[Value, Value]] = {}
        #: The results of branches, each as the selection that it amounts to.
        self.choices: dict[Value, Op] = {}
        self._steps = 0

    def bound(self, length: Value) -> Size:
        """Gives a size that a length never exceeds, in any sample."""
        self._steps = 0
        try:
            return self._interval(length)[1]
        except (_Unbounded, RecursionError):
            raise _refusal() from None

    def formula(self, value: Value) -> Extent | Const:
        """Gives the formula of a value that all samples share."""
        self._steps = 0
        try:
            return self._formula(value)
        except (_Unbounded, RecursionError):
            raise _refusal() from None

    def _origin(self, value: Value) -> Op:
        self._steps += 1
        op = self._builder.origin(value) or self.choices.get(value)
        if self._steps > _LONGEST_FORMULA or not op:
            raise _Unbounded
        return op

    def _formula(self, value: Value) -> Extent | Const:
        if isinstance(value, Const):
            return value
        match op := self._origin(value):
            case Op("load", _, _, Row(slot) as row) if slot in self.params:
                return Extent(op.name, value.type, (), row)
            case Op("length", _, _, Axis() as axis):
                return Extent(op.name, value.type, (), axis)
            case Op(name, operands) if OPERATIONS[name].meaning and name != "bitcast":
                return Extent(name, value.type, (*map(self._formula, operands),))
        raise _Unbounded

    def _interval(self, value: Value) -> _Interval:
        if value in self.limits:
            return 0, applied("sub", self._interval(self.limits[value])[1], 1)
        if isinstance(most := self.slices.get(value), int):
            return 0, most
        steps = self._steps
        try:
            formula = self._formula(value)
        except _Unbounded:
            self._steps = steps
            if value in self.spans:
                low, high = map(self._interval, self.spans[value])
                return 0, larger(applied("sub", high[1], low[0]), 0)
            if value in self.slices:
                return 0, self.slices[value]
            return self._of_operation(self._origin(value))
        if isinstance(formula, Const) or not any(map(_is_rounded, formula.nodes())):
            return size_of(formula), size_of(formula)
        # A routine's last bit may differ from NumPy's, and move the integer that is made of it.
        op = self._origin(value)
        if op.name == "convert" and op.operands[0].type.is_float:
            return applied("sub", formula, 1), applied("add", formula, 1)
        return self._of_operation(op)

    def _of_operation(self, op: Op) -> _Interval:
        operands = op.operands[1:] if op.name == "select" else op.operands
        if not operands or any(operand.type is not Type.I64 for operand in operands):
            raise _Unbounded
        ends = [*map(self._interval, operands)]
        match op.name, ends:
            case "add", [(a, b), (c, d)]:
                return applied("add", a, c), applied("add", b, d)
            case "sub", [(a, b), (c, d)]:
                return applied("sub", a, d), applied("sub", b, c)
            case "neg", [(a, b)]:
                return _negative(b), _negative(a)
            case "mul", [(a, b), (c, d)]:
                return _hull([applied("mul", x, y) for x in {a: 0, b: 0} for y in {c: 0, d: 0}])
            case "select", [first, second]:
                return _hull([*first, *second])
            case "floordiv" | "quotient", [(a, b), (int(c), d)] if 0 < c == d:
                return applied(op.name, a, c), applied(op.name, b, c)
        raise _Unbounded


def _is_rounded(node: Extent) -> bool:
    is_routine = node.type.is_float and OPERATIONS[node.name].category is Category.ROUTINE
    return is_routine and node.name not in _EXACT_ROUTINES


_negative = partial(applied, "sub", 0)


def _hull(sizes: list[Size]) -> _Interval:
    return _negative(reduce(larger, map(_negative, sizes))), reduce(larger, sizes)


def _refusal() -> Refusal:
    return Refusal(
        "an array's size must be the same for all samples, and this one may differ; compute it "
        "from constants, a Param[Index] or len(table), or make the array at its greatest size and "
        "use a slice of it, as in np.zeros(100)[:n]"
    )
