"""Math functions for kernels, under NumPy's names and those of `math`.

Each works on numbers and, item by item, on vectors. Outside a kernel they run on plain floats and
arrays through NumPy, so a helper can be called and debugged as it is. As in a kernel, a domain
error gives inf or NaN.

>>> float(norm(vec(3, 4)))
5.0
>>> log(0.0), clip(7, 0, 5)
(-inf, 5)
"""

import functools as _functools
import math as _math
from collections.abc import Callable as _Callable
from typing import Any as _Any

import numpy as _np

from hawk.errors import BadType as _BadType
from hawk.ir import meanings as _meanings
from hawk.math import linear as _linear
from hawk.math import lookup as _lookup
from hawk.math import quaternions as _quaternions
from hawk.math.intrinsics import only_in_kernels as _only_in_kernels

__all__ = [
    *("abs", "absolute", "acos", "acosh", "arccos", "arccosh", "arcsin", "arcsinh", "arctan"),
    *("arctan2", "arctanh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "ceil", "clip"),
    *("copysign", "cos", "cosh", "e", "erf", "erfc", "exp", "exp2", "expm1", "fabs", "floor"),
    *("fma", "fmod", "hypot", "inf", "isfinite", "isinf", "isnan", "log", "log1p", "log2"),
    *("log10", "maximum", "minimum", "nan", "pi", "pow", "power", "rint", "sign", "sin", "sinh"),
    *("sqrt", "tan", "tanh", "tau", "trunc", "where"),
    *("cholesky", "cross", "det", "dot", "eye", "inv", "mat", "norm", "normalize", "outer"),
    *("solve", "trace", "vec", "zeros"),
    *("quat_conj", "quat_from_matrix", "quat_mul", "quat_rotate", "quat_to_matrix"),
    *("interp", "interp2", "searchsorted"),
    *("atomic_add", "atomic_cas", "atomic_exchange", "atomic_max", "atomic_min"),
    *("rng", "sample_index", "step_index", "stop_gradient"),
]

e, inf, nan, pi, tau = _math.e, _math.inf, _math.nan, _math.pi, _math.tau


def _function(name: str, meaning: str, plain: _Any = None) -> _Callable[..., _Any]:
    """The function that Python calls. The front end knows it by identity, and never does."""
    plain = plain or getattr(_np, name)

    def function(*args: _Any, **named: _Any) -> _Any:
        with _np.errstate(all="ignore"):
            result = _np.asarray(plain(*args, **named))[()]
        return result.item() if isinstance(result, _np.generic) else result

    function.__name__ = function.__qualname__ = name
    function.__doc__ = meaning
    return function


def _written(plain: _Callable[..., _Any]) -> _Callable[..., _Any]:
    """For a function in the kernel language. Python runs the very code that a kernel inlines."""
    return _functools.wraps(plain)(_function(plain.__name__, "", plain))


def _fma(*operands: _Any) -> _Any:
    arrays = _np.broadcast_arrays(
        *(_np.asarray(x, _np.result_type(*operands, 1.0)) for x in operands)
    )
    return _meanings.fma(*(array.ravel() for array in arrays)).reshape(arrays[0].shape)


def _power(x: _Any, y: _Any) -> _Any:
    return _np.power(x, y * 1.0 if isinstance(y, int) and y < 0 else y)


def _on_floats(function: _Callable[[_Any], _Any]) -> _Callable[[_Any], _Any]:
    return lambda x: function(_np.multiply(x, 1.0))


sqrt = _function("sqrt", "The square root, correctly rounded.")
cbrt = _function("cbrt", "The cube root.")
exp = _function("exp", "e to the power x.")
exp2 = _function("exp2", "2 to the power x.")
expm1 = _function("expm1", "exp(x) - 1, accurate near 0.")
log = _function("log", "The natural logarithm.")
log2 = _function("log2", "The logarithm to base 2.")
log10 = _function("log10", "The logarithm to base 10.")
log1p = _function("log1p", "log(1 + x), accurate near 0.")
pow = power = _function("power", "x ** y.", _power)
sin = _function("sin", "The sine of an angle in radians.")
cos = _function("cos", "The cosine of an angle in radians.")
tan = _function("tan", "The tangent of an angle in radians.")
asin = arcsin = _function("arcsin", "The inverse sine, from -pi/2 to pi/2.")
acos = arccos = _function("arccos", "The inverse cosine, from 0 to pi.")
atan = arctan = _function("arctan", "The inverse tangent, from -pi/2 to pi/2.")
atan2 = arctan2 = _function("arctan2", "arctan2(y, x) is the angle of (x, y), from -pi to pi.")
sinh = _function("sinh", "The hyperbolic sine.")
cosh = _function("cosh", "The hyperbolic cosine.")
tanh = _function("tanh", "The hyperbolic tangent.")
asinh = arcsinh = _function("arcsinh", "The inverse hyperbolic sine.")
acosh = arccosh = _function("arccosh", "The inverse hyperbolic cosine.")
atanh = arctanh = _function("arctanh", "The inverse hyperbolic tangent.")
hypot = _function("hypot", "sqrt(x*x + y*y), without overflow or underflow on the way.")
erf = _function("erf", "The error function.", _np.vectorize(_math.erf, otypes=[float]))
erfc = _function("erfc", "1 - erf(x), accurate for large x.", _np.vectorize(_math.erfc, [float]))
floor = _function("floor", "The greatest whole float that is at most x.", _on_floats(_np.floor))
ceil = _function("ceil", "The least whole float that is at least x.", _on_floats(_np.ceil))
trunc = _function("trunc", "The nearest whole float towards 0.", _on_floats(_np.trunc))
rint = _function("rint", "The nearest whole float; a tie goes to the even one.")
fmod = _function("fmod", "The exact remainder of x / y, with the sign of x.")
fma = _function("fma", "a * b + c, rounded once.", _fma)
abs = absolute = _function("absolute", "The magnitude.")
fabs = _function("fabs", "The magnitude, as a float.")
sign = _function("sign", "-1, 0 or 1, or NaN for NaN.")
copysign = _function("copysign", "The magnitude of x with the sign of y.")
minimum = _function("minimum", "The lesser of two, or NaN if either is.")
maximum = _function("maximum", "The greater of two, or NaN if either is.")
clip = _function("clip", "clip(x, low, high) is minimum(maximum(x, low), high).")
where = _function("where", "where(test, a, b) is a if test else b, but evaluates both.")
isnan = _function("isnan", "Whether x is NaN.")
isinf = _function("isinf", "Whether x is infinite.")
isfinite = _function("isfinite", "Whether x is neither infinite nor NaN.")
dot = _function("dot", "The scalar product of two vectors.")
cross = _function("cross", "The cross product of two vectors of 3.")
norm = _function("norm", "The length of a vector: sqrt(dot(v, v)).", _np.linalg.norm)

normalize = _written(_linear.normalize)
outer = _written(_linear.outer)
trace = _written(_linear.trace)
det = _written(_linear.det)
inv = _written(_linear.inv)
solve = _written(_linear.solve)
cholesky = _written(_linear.cholesky)
quat_mul = _written(_quaternions.quat_mul)
quat_conj = _written(_quaternions.quat_conj)
quat_rotate = _written(_quaternions.quat_rotate)
quat_to_matrix = _written(_quaternions.quat_to_matrix)
quat_from_matrix = _written(_quaternions.quat_from_matrix)
searchsorted = _written(_lookup.searchsorted)
interp = _written(_lookup.interp)
interp2 = _written(_lookup.interp2)


def vec(*parts: _Any) -> _Any:
    """A vector of floats from numbers, and from vectors or sequences laid end to end."""
    return _np.hstack(parts).astype(float)


def mat(*rows: _Any) -> _Any:
    """A matrix of floats from its rows: `mat([a, b], [c, d])`, or one sequence of them."""
    return _np.array(rows if len(rows) > 1 else rows[0], float, ndmin=2)


def eye(size: int) -> _Any:
    """The identity matrix."""
    return _np.eye(size)


def zeros(*shape: _Any) -> _Any:
    """A vector or a matrix of zeros: `zeros(3)`, `zeros(3, 2)` or `zeros((3, 2))`."""
    return _np.zeros(shape[0] if len(shape) == 1 else shape)


def _exchange(table: _Any, index: _Any, change: _Callable[[_Any], _Any]) -> _Any:
    old = _np.array(table[index])[()]
    table[index] = change(old)
    return old


def atomic_add(table: _Any, index: _Any, value: _Any) -> _Any:
    """`table[index] += value` in one indivisible step. It gives what the item held before."""
    return _exchange(table, index, lambda old: old + value)


def atomic_min(table: _Any, index: _Any, value: _Any) -> _Any:
    """Lower an item to `value`, as `minimum` does. It gives what the item held before."""
    return _exchange(table, index, lambda old: minimum(old, value))


def atomic_max(table: _Any, index: _Any, value: _Any) -> _Any:
    """Raise an item to `value`, as `maximum` does. It gives what the item held before."""
    return _exchange(table, index, lambda old: maximum(old, value))


def atomic_exchange(table: _Any, index: _Any, value: _Any) -> _Any:
    """Store `value` in an item. It gives what the item held before."""
    return _exchange(table, index, lambda old: value)


def atomic_cas(table: _Any, index: _Any, expected: _Any, value: _Any) -> _Any:
    """Store `value` in an item if that holds `expected`. It gives what the item held before."""
    return _exchange(table, index, lambda old: where(old == expected, value, old))


def rng(seed: int) -> "_np.random.Generator":
    """A generator with the methods of NumPy's, whose draws are the sample's and the step's own.

    Outside a kernel it is NumPy's generator, which has the same distributions and other draws.
    """
    if not hasattr(seed, "__index__"):
        raise _BadType(f"rng: the seed is {seed!r}; give an integer")
    return _np.random.Generator(_np.random.Philox(int(seed) % 2**64))


def sample_index() -> int:
    """The sample's number in the whole ensemble: its place in the planes plus `first_sample`."""
    _only_in_kernels("sample_index")


def step_index() -> int:
    """The sample's own step in `simulate`, a bound kernel's earlier launches, and 0 in a call."""
    _only_in_kernels("step_index")


def stop_gradient(x: _Any) -> _Any:
    """`x`, which derivatives take for a constant. It may be a number, a vector or a tuple."""
    return x
