"""The operations of the IR, one record each.

Every operation without an effect is total: it gives a value for any operands and cannot trap. So
a pass may move it anywhere, and a vector may run it in lanes that do not need it.
"""

import enum
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hawk.ir import meanings, slopes
from hawk.ir.memory import Axis, Constants, Element, Extent, Row, Scratch
from hawk.ir.nodes import Op
from hawk.ir.slopes import Slope, opposite, over, same, sign, special
from hawk.ir.types import ANY, BITS, FLOATS, INTEGERS, NUMBERS, Array, Type


class Generic(enum.Enum):
    """A place in a type rule that more than one type may fill."""

    T = "the same type in each such place"
    FREE = "any type"


T, FREE, BOOL, I64 = Generic.T, Generic.FREE, Type.BOOL, Type.I64


class Rule(NamedTuple):
    """The type rule of an operation. `operands` is None where it takes any number, of any type.

    `over` has the types that `T` may be. An operation on an `Element` takes an i64 for each axis
    of its slot before these operands.
    """

    operands: tuple[Type | Generic, ...] | None
    result: Type | Generic | None
    over: frozenset[Type] = ANY

    def infer(self, operands: Sequence[Type]) -> Type | None:
        """Gives the result's type, unless there is no result or the operands leave it open."""
        if isinstance(self.result, Type):
            return self.result
        if self.result is T and self.operands and T in self.operands:
            return operands[self.operands.index(T)]
        return None

    def accepts(self, operands: Sequence[Type], results: Sequence[Type]) -> bool:
        """Tells whether the operation can take these types to those."""
        places = [FREE] * len(operands) if self.operands is None else list(self.operands)
        if len(operands) != len(places) or len(results) != (self.result is not None):
            return False
        pairs = list(zip([*places, self.result], [*operands, *results], strict=False))
        generic = {type for place, type in pairs if place is T}
        fixed = all(place is type for place, type in pairs if isinstance(place, Type))
        return fixed and len(generic) <= 1 and generic <= self.over


class Category(enum.Enum):
    """Who implements an operation."""

    PRIMITIVE = "every backend, to the bit"
    ROUTINE = "a routine in hawk.math.routines, unless the backend calls it native"
    SOURCE = "the backend, from the launch's arguments or the program's constants"
    MEMORY = "the backend; it sees earlier effects, so it keeps its place"
    EFFECT = "the backend or a pass; it is kept though nothing uses it"
    HINT = "a backend that calls it native; for any other it is its operand"
    SCOPE = "a backend that calls it native; for any other the passes drop it"
    MARK = "nobody: it guides `hawk.diff`, and `passes.specialize` removes it"


class Trait(enum.Flag):
    """How a routine behaves far out, for `autodiff.plateaus` and `passes.jumps`."""

    NONE = 0
    #: An infinite operand may give an infinity.
    GROWS = enum.auto()
    #: An infinite operand may give a finite number.
    SETTLES = enum.auto()
    #: A finite operand may make it overflow.
    STEEP = enum.auto()
    #: It is flat on a side, far from an operand of 0, as the foot of a peak or a step is.
    FLAT = enum.auto()
    #: It is infinite at some operands that are not positive.
    POLES = enum.auto()


GROWS, SETTLES, STEEP, FLAT, POLES = Trait
_EXPONENTIAL, _SIGMOID = GROWS | SETTLES | STEEP | FLAT, SETTLES | FLAT
_IMPURE = (Category.MEMORY, Category.EFFECT, Category.SCOPE, Category.MARK)


class Operation(NamedTuple):
    """What an operation takes, gives, means and costs.

    A primitive's `meaning` is exact. A routine's is NumPy's, which the routine stays close to.
    A special function has none. One that `is_wide` works in float64, and rounds once to float32.
    `cost` is a rough count of simple instructions. `slopes` has a derivative rule for each
    operand, or None where the result is piecewise constant.
    """

    name: str
    category: Category
    rule: Rule
    meaning: Callable[..., Array] | None = None
    cost: int = 1
    attribute: type | None = None
    slopes: tuple[Slope | None, ...] = ()
    traits: Trait = Trait.NONE
    is_wide: bool = False

    @property
    def is_pure(self) -> bool:
        """Whether it may be moved, shared and dropped."""
        return self.category not in _IMPURE

    def evaluate(self, operands: Sequence[Array], type: Type) -> Array:
        """Computes it on NumPy arrays, for a result of `type`."""
        assert self.meaning is not None
        if self.rule.operands == (FREE,):
            return self.meaning(*operands, type)
        return self.meaning(*operands)


def _closed(count: int, over: frozenset[Type]) -> Rule:
    """Gives the rule that takes `count` operands of one type to that type."""
    return Rule((T,) * count, T, over)


def _primitive(
    name: str, rule: Rule, meaning: Callable[..., Array], *slopes: Slope | None, cost: int = 1
) -> Operation:
    return Operation(name, Category.PRIMITIVE, rule, meaning, cost, slopes=slopes)


def _routine(
    name: str,
    meaning: np.ufunc,
    *slopes: Slope | None,
    over: frozenset[Type] = FLOATS,
    far: Trait = Trait.NONE,
) -> Operation:
    rule = _closed(meaning.nin, over)
    return Operation(name, Category.ROUTINE, rule, meaning, 40, slopes=slopes, traits=far)


def _special(name: str, *slopes: Slope | None, far: Trait = Trait.NONE) -> Operation:
    rule = _closed(len(slopes), FLOATS)
    return Operation(name, Category.ROUTINE, rule, None, 80, slopes=slopes, traits=far)


def _wide(name: str, *slopes: Slope | None, far: Trait = Trait.NONE) -> Operation:
    return _special(name, *slopes, far=far)._replace(is_wide=True)


def _atomic(name: str, values: int, over: frozenset[Type] = ANY) -> Operation:
    return Operation(f"atomic_{name}", Category.EFFECT, _closed(values, over), None, 40, Element)


def _mark(name: str, rule: Rule, *slopes: Slope | None) -> Operation:
    return Operation(name, Category.MARK, rule, slopes=slopes)


def _philox(name: str, half: int) -> Operation:
    meaning = functools.partial(meanings.philox, half=half)
    return Operation(name, Category.ROUTINE, _closed(3, frozenset({Type.U64})), meaning, cost=80)


_RECORDS = [
    _primitive("add", _closed(2, NUMBERS), np.add, same, same),
    _primitive("sub", _closed(2, NUMBERS), np.subtract, same, opposite),
    _primitive("mul", _closed(2, NUMBERS), np.multiply, *slopes.FACTORS),
    _primitive("neg", _closed(1, NUMBERS), np.negative, opposite, cost=0),
    _primitive("div", _closed(2, FLOATS), np.divide, *slopes.QUOTIENT, cost=8),
    _primitive("fma", _closed(3, FLOATS), meanings.fma, *slopes.FACTORS, same),
    _primitive("sqrt", _closed(1, FLOATS), np.sqrt, lambda d, x, y: d * (0.5 / y), cost=12),
    _primitive("abs", _closed(1, FLOATS), np.absolute, lambda d, x, y: d * sign(x)),
    _primitive("copysign", _closed(2, FLOATS), np.copysign, slopes.of_magnitude, None, cost=2),
    _primitive("floor", _closed(1, FLOATS), np.floor, None),
    _primitive("ceil", _closed(1, FLOATS), np.ceil, None),
    _primitive("trunc", _closed(1, FLOATS), np.trunc, None),
    _primitive("rint", _closed(1, FLOATS), np.rint, None),
    _primitive("eq", Rule((T, T), BOOL, NUMBERS), np.equal),
    _primitive("ne", Rule((T, T), BOOL, NUMBERS), np.not_equal),
    _primitive("lt", Rule((T, T), BOOL, NUMBERS), np.less),
    _primitive("le", Rule((T, T), BOOL, NUMBERS), np.less_equal),
    _primitive("select", Rule((BOOL, T, T), T), np.where),
    _primitive("and", _closed(2, BITS), np.bitwise_and),
    _primitive("or", _closed(2, BITS), np.bitwise_or),
    _primitive("xor", _closed(2, BITS), np.bitwise_xor),
    _primitive("not", _closed(1, BITS), np.invert),
    _primitive("shl", _closed(2, INTEGERS), meanings.shift_left),
    _primitive("shr", _closed(2, INTEGERS), meanings.shift_right),
    _primitive("quotient", _closed(2, INTEGERS), meanings.quotient, cost=30),
    _primitive("mulhi", _closed(2, frozenset({Type.U32, Type.U64})), meanings.mulhi, cost=6),
    _primitive("convert", Rule((FREE,), T, NUMBERS), meanings.convert, same, cost=4),
    _primitive("bitcast", Rule((FREE,), T, NUMBERS - {Type.FLOAT}), meanings.bitcast, None, cost=0),
    _routine("floordiv", np.floor_divide, None, None, over=NUMBERS),
    _routine("mod", np.remainder, same, slopes.of_modulus, over=NUMBERS),
    _routine("fmod", np.fmod, same, slopes.of_modulus, over=NUMBERS),
    _routine(
        "power",
        np.power,
        slopes.of_base,
        slopes.of_exponent,
        over=NUMBERS,
        far=GROWS | SETTLES | STEEP,
    ),
    _routine("cbrt", np.cbrt, lambda d, x, y: d / (3 * y * y), far=GROWS),
    _routine("hypot", np.hypot, *slopes.HYPOT, far=GROWS),
    _routine("exp", np.exp, lambda d, x, y: d * y, far=_EXPONENTIAL),
    _routine("exp2", np.exp2, lambda d, x, y: d * (y * slopes.LN2), far=_EXPONENTIAL),
    _routine("expm1", np.expm1, lambda d, x, y: d * x.exp(), far=_EXPONENTIAL),
    _routine("log", np.log, lambda d, x, y: d / x, far=GROWS),
    _routine("log2", np.log2, lambda d, x, y: d / x / slopes.LN2, far=GROWS),
    _routine("log10", np.log10, lambda d, x, y: d / x / slopes.LN10, far=GROWS),
    _routine("log1p", np.log1p, lambda d, x, y: d / (1 + x), far=GROWS),
    _routine("sin", np.sin, lambda d, x, y: d * x.cos()),
    _routine("cos", np.cos, lambda d, x, y: -d * x.sin()),
    _routine("tan", np.tan, lambda d, x, y: d * y.fma(y, 1)),
    _routine("arcsin", np.arcsin, lambda d, x, y: d / ((1 - x) * (1 + x)).sqrt()),
    _routine("arccos", np.arccos, lambda d, x, y: -d / ((1 - x) * (1 + x)).sqrt()),
    _routine("arctan", np.arctan, lambda d, x, y: d / x.fma(x, 1), far=SETTLES),
    _routine("arctan2", np.arctan2, *slopes.ANGLE, far=SETTLES),
    _routine("sinh", np.sinh, lambda d, x, y: d * x.cosh(), far=GROWS | STEEP),
    _routine("cosh", np.cosh, lambda d, x, y: d * x.sinh(), far=GROWS | STEEP),
    _routine("tanh", np.tanh, slopes.of_tanh, far=_SIGMOID),
    _routine("arcsinh", np.arcsinh, lambda d, x, y: d / x.hypot(1), far=GROWS),
    _routine(
        "arccosh", np.arccosh, lambda d, x, y: d / ((x - 1).sqrt() * (x + 1).sqrt()), far=GROWS
    ),
    _routine("arctanh", np.arctanh, lambda d, x, y: d / ((1 - x) * (1 + x))),
    _routine("erf", np.frompyfunc(math.erf, 1, 1), slopes.of_erf, far=_SIGMOID),
    _routine(
        "erfc",
        np.frompyfunc(math.erfc, 1, 1),
        lambda d, x, y: slopes.of_erf(-d, x, y),
        far=_SIGMOID,
    ),
    _routine("gcd", np.gcd, over=INTEGERS),
    _routine("ldexp", np.ldexp, lambda d, x, n, y: d.ldexp(n), None),  # n is a whole float
    _routine("nextafter", np.nextafter, same, None),
    _special("sinc", special("of_sinc")),
    _special("expit", lambda d, x, y: d * (y * (-x).expit()), far=_SIGMOID),
    _special("logit", lambda d, x, y: d * (1 / x + 1 / (1 - x))),
    _special(
        "logaddexp", special("of_logaddexp_by_a"), special("of_logaddexp_by_b"), far=GROWS | SETTLES
    ),
    _special("xlogy", lambda d, x, y, _: d * y.log(), slopes.of_xlogy),
    _special("erfcx", special("of_erfcx"), far=GROWS | SETTLES | STEEP),
    _special("erfinv", lambda d, x, y: d * (math.sqrt(math.pi) / 2 * (y * y).exp())),
    _special("ndtr", special("of_ndtr"), far=_SIGMOID),
    _special("ndtri", lambda d, x, y: d * (math.sqrt(math.tau) * (0.5 * y * y).exp())),
    _special("log_ndtr", special("of_log_ndtr"), far=_EXPONENTIAL),
    _wide("gamma", lambda d, x, y: d * (y * x.digamma()), far=GROWS | STEEP | POLES),
    _wide("lgamma", lambda d, x, y: d * x.digamma(), far=GROWS | STEEP | POLES),
    _wide("digamma", special("of_digamma"), far=GROWS | POLES),
    _wide("betaln", special("of_betaln_by_a"), special("of_betaln_by_b")),
    _wide("i0", lambda d, x, y: d * x.i1(), far=GROWS | STEEP),
    _wide("i1", special("of_i1"), far=GROWS | STEEP),
    _wide("i0e", special("of_i0e"), far=SETTLES),
    _wide("i1e", special("of_i1e"), far=SETTLES),
    _wide("j0", lambda d, x, y: -d * x.j1()),
    _wide("j1", special("of_j1")),
    _wide("gammainc", *slopes.LOWER_GAMMA, far=SETTLES),
    _wide("gammaincc", *slopes.UPPER_GAMMA, far=SETTLES),
    _wide(
        "betainc",
        *[special("of_beta_by_shape")] * 2,
        lambda d, a, b, x, y: d * a.beta_density(b, x),
    ),
    # What the derivatives of those are made of. An order, which has no slope, is a constant.
    _wide("zeta", None, special("of_zeta")),
    _wide("zeta_gap", None, special("of_gap_by_start"), special("of_gap_by_step")),
    _wide("erfc_ratio", None, special("of_erfc_ratio")),
    _wide("gammainc_by_shape", special("of_shape_slope_by_shape"), special("of_shape_slope_by_x")),
    _wide("gamma_density", special("of_gamma_density_by_shape"), special("of_gamma_density_by_x")),
    _wide("gamma_score", special("of_score_by_shape"), lambda d, a, x, y: d / x),
    _wide("beta_density", *[special("of_beta_by_shape")] * 2, special("of_beta_density")),
    # The halves of a block of Philox4x32-10, from the halves of its counter and from its key.
    _philox("philox_low", 0),
    _philox("philox_high", 1),
    # A row's value at the launch. It stands only at a program's top level.
    Operation("load", Category.SOURCE, Rule((), T), attribute=Row),
    # A param's component, at a clamped index. Only a backend that calls it native sees one.
    Operation("load_at", Category.SOURCE, Rule((I64,), T), attribute=Row),
    # The room for an array's `per`, which is at least its value. `passes.extents` removes it.
    Operation("extent", Category.SOURCE, Rule((), I64), attribute=Extent),
    # The sample's number in the whole ensemble, and the launch's step.
    Operation("sample", Category.SOURCE, Rule((), I64)),
    Operation("step", Category.SOURCE, Rule((), I64)),
    # These three clamp their index to the array, so that no lane can touch other memory.
    Operation("gather", Category.SOURCE, Rule((I64,), T), cost=12, attribute=Constants),
    Operation("scratch_load", Category.MEMORY, Rule((I64,), T), cost=12, attribute=Scratch),
    Operation("scratch_store", Category.EFFECT, Rule((I64, T), None), cost=12, attribute=Scratch),
    # The array's life begins here, with any contents, and ends with the region that holds this.
    Operation("scratch_new", Category.SCOPE, Rule((), None), cost=0, attribute=Scratch),
    # Tables and series. An index outside its axis counts as 0, and an empty array touches no
    # one's memory. `read` is for a read-only slot, and `peek` for a written one.
    Operation("length", Category.SOURCE, Rule((), I64), attribute=Axis),
    Operation("read", Category.SOURCE, Rule((), T), cost=12, attribute=Element),
    Operation("peek", Category.MEMORY, Rule((), T), cost=12, attribute=Element),
    Operation("write", Category.EFFECT, Rule((T,), None), cost=20, attribute=Element),
    # Whether a read-only row rises or falls, by the indices of the other axes: `passes.sortedness`.
    Operation("order", Category.SOURCE, Rule(None, I64), attribute=Axis),
    # Faults if another sample has used an item in another way: `passes.sharing.claims`.
    Operation("claim", Category.EFFECT, Rule(None, None), attribute=tuple),
    # Each is one indivisible change of a table's item, and gives what that held before.
    _atomic("add", 1, NUMBERS),
    _atomic("min", 1),  # of floats, a NaN wins, and -0.0 is below 0.0
    _atomic("max", 1),
    _atomic("exchange", 1),
    _atomic("cas", 2),  # the second value, if the item has the bits of the first
    # The next 64 random bits for a seed. The attribute is the stream's number.
    # `passes.draws` removes it, so no backend sees one.
    Operation("draw", Category.EFFECT, _closed(1, frozenset({Type.U64})), attribute=tuple),
    # How often the sample has come here before in this step. It counts as a stream does.
    Operation("calls", Category.EFFECT, Rule((), Type.U64), attribute=tuple),
    # Stops the sample unless the operand holds. The attribute is (kind of fault, message).
    # `passes.faults` removes it, so no backend sees one.
    Operation("check", Category.EFFECT, Rule((BOOL,), None), attribute=tuple),
    # Records a fault in the control block unless the operand, the fault's number, is zero.
    Operation("report", Category.EFFECT, Rule((I64,), None)),
    # The attribute holds a format string for `str.format`.
    Operation("print", Category.EFFECT, Rule(None, None), attribute=tuple),
    # Any number from its operand up. Vectors give the greatest in their lanes, to stay in step.
    Operation("most", Category.HINT, _closed(1, frozenset({I64}))),
    # The square root of a sum of squares, whose slope at 0 counts as 0.
    _mark("root", _closed(1, FLOATS), lambda d, x, y: d * over(0.5, y)),
    # Its first operand, with no derivative. A rule may give it one from the other operands.
    _mark("detach", Rule(None, T, FLOATS)),
    # Its second operand, a root of the first that is 0 and cannot change: `autodiff.plateaus`.
    _mark("level", _closed(2, FLOATS), lambda d, x, root, y: d * root, None),
    # Its first operand, with the derivatives of the second.
    _mark("surrogate", _closed(2, FLOATS), None, same),
    # Its operand, for a choice between pieces that meet as the attribute says: `passes.jumps`.
    Operation("seam", Category.MARK, _closed(1, FLOATS), attribute=tuple, slopes=(same,)),
    # 0. Of an error, the two ends of its step, a floor and a relative tolerance, forward mode adds
    # to it the squared size of the error's tangent. So a step control can see the derivatives.
    _mark("tangent_error", _closed(5, FLOATS)),
    # 0, and so are as many derivatives as the second operand says. Later ones need the third.
    _mark("limited", Rule((T, T, BOOL), T, FLOATS), slopes.of_limited, None, None),
    # False in a run. An `if` on it holds a user's rule for the mode "jvp" or "vjp", which reads
    # the `derivative` of some values, and may `contribute` to that of others.
    Operation("mode", Category.MARK, Rule((), BOOL), attribute=tuple),
    Operation("derivative", Category.EFFECT, _closed(1, FLOATS)),
    Operation("contribute", Category.EFFECT, Rule((FREE, FREE), None)),
    # What a derivative cannot have. One that needs it is refused, with the attribute's reason.
    Operation("missing", Category.MARK, Rule((), T), attribute=tuple),
]

OPERATIONS = {operation.name: operation for operation in _RECORDS}


def having(trait: Trait) -> dict[str, tuple[int, ...]]:
    """Gives the routines that have a trait, each with the places of its operands."""
    return {op.name: (*range(len(op.slopes)),) for op in _RECORDS if trait in op.traits}


#: The ways in which a `claim` uses an item. Any number of samples may share each, but for the last.
USES = "read", "atomic", "store", "own"


class Claim(NamedTuple):
    """The attribute of a `claim`. Its operands are the item's indices."""

    table: str
    component: str
    use: str
    message: str

    @classmethod
    def of(cls, op: Op) -> "Claim":
        return cls(*map(str, op.attribute or ()))


#: What every backend implements.
REQUIRED = frozenset(
    name
    for name, operation in OPERATIONS.items()
    if operation.category not in (Category.ROUTINE, Category.HINT, Category.SCOPE, Category.MARK)
).difference(
    ("calls", "check", "claim", "contribute", "derivative", "draw", "extent", "order"),
    ("load_at", "print"),
)
