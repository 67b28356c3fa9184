"""What the operators, `cmath` and NumPy do with complex numbers and arrays.

A function works item by item, or on each part alone, or is written in the kernel language.
"""

import ast
import cmath
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

import hawk.math
from hawk.frontend.evaluate import calls
from hawk.frontend.evaluate.frame import Frame, Implementation, Staged
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import operators, pairs, products
from hawk.frontend.values.identity import made_from
from hawk.frontend.values.model import Pair
from hawk.frontend.values.objects import describe, from_python, is_array, is_scalar
from hawk.frontend.values.pairs import dtype_named, has_pair, is_complex_type, parts_of, real_of
from hawk.frontend.values.table_arrays import as_array
from hawk.library import arrays, numerics, written
from hawk.math import complex_arrays, complex_functions, intrinsics

_Args = Sequence[Any]
_Named = Mapping[str, Any]
_NO_ORDER = "complex numbers have no order; compare their abs, .real or .imag"


def _inline(function: Any, frame: Frame, /, *args: object, **named: object) -> Any:
    return calls.inline(frame, function, args, named, is_library=True, has_arrays=False)


def _pair(frame: Frame, x: object) -> Pair:
    return Pair(*parts_of(frame.scalars, x))


# As in NumPy, a real operand has the imaginary part 0.0. It decides the signs of a result's zeros,
# and those the side of a branch cut, as in `sqrt(1 - z)`.
def _on_both(name: str, frame: Frame, a: object, b: object) -> Pair:
    return Pair(*map(partial(frame.scalars.binary, name), *(_pair(frame, x).parts for x in (a, b))))


def _multiply(frame: Frame, a: Any, b: Any) -> Pair:
    """A product with no fma, so that `z * conj(z)` is real."""
    binary, times = frame.scalars.binary, partial(frame.scalars.binary, "mul")
    a, b = _pair(frame, a), _pair(frame, b)
    real = binary("sub", times(a.real, b.real), times(a.imag, b.imag))
    return Pair(real, binary("add", times(a.real, b.imag), times(a.imag, b.real)))


def _divide(frame: Frame, a: Any, b: Any) -> object:
    quotient = complex_functions.divide if isinstance(b, Pair) else complex_functions.divide_by_real
    return _inline(quotient, frame, _pair(frame, a), b)


def _on_parts(test: Callable[..., object], link: str, frame: Frame, *operands: object) -> object:
    """Joins a test of the real parts and one of the imaginary parts."""
    columns = zip(*(parts_of(frame.scalars, x) for x in operands), strict=True)
    return frame.scalars.binary(link, *(test(frame.scalars, *column) for column in columns))


def _where(frame: Frame, test: object, a: object, b: object) -> Pair:
    holds = frame.scalars.flag(operators.truth(frame.scalars, test))
    sides = zip(parts_of(frame.scalars, a), parts_of(frame.scalars, b), strict=True)
    return Pair(*(frame.scalars.select(holds, x, y) for x, y in sides))


def _conjugate(frame: Frame, z: object) -> object:
    return Pair(z.real, frame.scalars.negative(z.imag)) if isinstance(z, Pair) else z


def _absolute(frame: Frame, z: object) -> object:
    return numerics.real_function("hypot", frame.scalars, *parts_of(frame.scalars, z))


def _angle(frame: Frame, z: object, deg: object = False) -> object:
    angle = numerics.real_function("arctan2", frame.scalars, *parts_of(frame.scalars, z)[::-1])
    return frame.scalars.select(deg, frame.scalars.binary("mul", angle, 180 / np.pi), angle)


def _written(name: str, frame: Frame, z: object) -> object:
    return _inline(getattr(complex_functions, name), frame, _pair(frame, z))


_ELEMENTARY = (
    *("sqrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sign"),
    *(f"{arc}{f}{h}" for arc in ("", "arc") for f in ("sin", "cos", "tan") for h in ("", "h")),
)
#: By NumPy's names, the functions of single numbers.
_ITEMWISE: dict[str, Callable[..., object]] = {
    **{name: partial(_written, name) for name in _ELEMENTARY},
    "add": partial(_on_both, "add"),
    "subtract": partial(_on_both, "sub"),
    "multiply": _multiply,
    "divide": _divide,
    "power": lambda frame, a, b: _inline(complex_functions.power, frame, a, b),
    "negative": lambda frame, z: z.map(frame.scalars.negative),
    "positive": lambda frame, z: z,
    "square": lambda frame, z: _multiply(frame, z, z),
    "reciprocal": lambda frame, z: _divide(frame, 1.0, z),
    "conjugate": _conjugate,
    "absolute": _absolute,
    "angle": _angle,
    "where": _where,
    "equal": partial(_on_parts, lambda scalars, a, b: scalars.compare("eq", a, b), "and"),
    "not_equal": partial(_on_parts, lambda scalars, a, b: scalars.compare("ne", a, b), "or"),
    "isnan": partial(_on_parts, numerics.isnan, "or"),
    "isinf": partial(_on_parts, numerics.isinf, "or"),
    "isfinite": partial(_on_parts, numerics.isfinite, "and"),
}
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}


def _itemwise(name: str, frame: Frame, /, *operands: object, **named: object) -> object:
    function = partial(_ITEMWISE[name], frame)
    _require_fit(name, function, operands, named)
    return pairs.each(frame.scalars, partial(function, **named), *operands)


def _require_fit(name: str, function: Callable[..., object], args: _Args, named: _Named) -> None:
    try:
        inspect.signature(function).bind(*args, **named)
    except TypeError as error:
        raise Refusal(f"in a kernel, {name}() cannot be called like this: {error}") from None


def operator(frame: Frame, op: ast.AST, operands: Sequence[object]) -> object:
    """Gives the result of an operator, some operand of which is complex."""
    if isinstance(op, ast.MatMult):
        return _matmul(frame, *operands)
    if isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
        raise Refusal(_NO_ORDER)
    if type(op) not in _OPERATORS:
        raise Refusal("complex numbers have only + - * / ** and @; apply this to .real and .imag")
    for sequence in (x for x in operands if isinstance(x, tuple | list)):
        if not any(is_array(real_of(x)) for x in operands):
            raise Refusal(f"{describe(sequence)} has no arithmetic; make it an array")
    return pairs.each(frame.scalars, partial(_ITEMWISE[_OPERATORS[type(op)]], frame), *operands)


def _matmul(frame: Frame, a: Any, b: Any) -> Pair:
    """Gives `a @ b` from two or four real products."""
    scalars = frame.scalars
    a, b = (calls.call(frame, np.asarray, [x], {}) if type(x) is not Pair else x for x in (a, b))

    def times(x: object, y: object) -> object:
        x, y = as_array(scalars, x), as_array(scalars, y)
        return made_from(scalars, products.matmul(scalars, x, y), (x, y))

    if not (isinstance(a, Pair) and isinstance(b, Pair)):
        return a.map(lambda x: times(x, b)) if isinstance(a, Pair) else b.map(partial(times, a))
    real = operators.combine(scalars, ast.Sub(), times(a.real, b.real), times(a.imag, b.imag))
    imag = operators.combine(scalars, ast.Add(), times(a.real, b.imag), times(a.imag, b.real))
    return Pair(real, imag).map(partial(operators.materialize, scalars))


def _dot(frame: Frame, a: object, b: object) -> object:
    is_scaled = any(is_scalar(real_of(from_python(x))) for x in (a, b))
    return _itemwise("multiply", frame, a, b) if is_scaled else _matmul(frame, a, b)


def _complex(frame: Frame, real: object = 0.0, imag: object = None) -> object:
    if isinstance(real, str):
        return from_python(in_python(complex, real))
    for part in (real, imag):
        frame.scalars.kind(0.0 if part is None else real_of(part))
    z = _pair(frame, real)
    if imag is None:
        return z
    if isinstance(imag, Pair):
        return _on_both("add", frame, real, Pair(frame.scalars.negative(imag.imag), imag.real))
    extra = frame.scalars.to_float(imag)
    return Pair(z.real, frame.scalars.binary("add", z.imag, extra) if has_pair(real) else extra)


def _part(number: int, frame: Frame, val: object) -> object:
    if isinstance(val, tuple | list):
        val = calls.call(frame, np.array, [val], {})
    return (
        val if number == 0 and not isinstance(val, Pair) else parts_of(frame.scalars, val)[number]
    )


def _of_cmath(function: Callable[..., object], frame: Frame, /, *args: Any, **named: Any) -> object:
    for arg in args:
        frame.scalars.kind(real_of(arg))
    return function(frame, *args, **named)


def _log(frame: Frame, z: object, base: object = None) -> object:
    log = _written("log", frame, z)
    return log if base is None else _divide(frame, log, _written("log", frame, base))


def _by_parts(function: Any, data: slice, frame: Frame, args: _Args, named: _Named) -> object:
    """Calls a function that is linear in the `data` among its arguments, once for each part."""
    given: dict[int | str, object] = {**dict(enumerate(args)), **named}  # type: ignore[dict-item]
    keys = [*range(len(args))[data], *(_DATA & named.keys())]
    split = {key: given.pop(key) for key in keys if given[key] is not None}
    if has_pair([*given.values()]):
        raise Refusal(f"in a kernel, {function.__name__} takes no complex value there; use .real")
    if has_pair([*split.values()]):
        if any(map(_is_real_type, given.values())):
            raise Refusal("a real type would drop the imaginary parts; take .real, or abs")
    elif function is np.asarray:
        function = np.array
    given = {key: float if is_complex_type(x) else x for key, x in given.items()}
    results = []
    for parts in parts_of(frame.scalars, [*split.values()]):
        own = given | dict(zip(split, parts, strict=True))
        first = [own[place] for place in range(len(args))]
        results.append(calls.call(frame, function, first, {name: own[name] for name in named}))
    return Pair(*results)


def _is_real_type(value: object) -> bool:
    return dtype_named(value) is not None and not is_complex_type(value)


def _real_valued(function: Any, frame: Frame, args: _Args, named: _Named) -> object:
    """Calls a function that makes a complex array of real numbers, such as `np.ones`."""
    has_real_type = any(map(_is_real_type, (*args, *named.values())))
    real = _of_real_parts(function, frame, args, named)
    return real if has_real_type else Pair(real, pairs.zeros_for(frame.scalars, real))


def _of_real_parts(function: Any, frame: Frame, args: _Args, named: _Named) -> object:
    def real(x: object) -> object:
        return float if is_complex_type(x) else parts_of(frame.scalars, x)[0] if has_pair(x) else x

    return calls.call(frame, function, [*map(real, args)], {k: real(x) for k, x in named.items()})


def _full_like(frame: Frame, a: object, fill_value: object, dtype: object = None) -> object:
    if not (is_complex_type(dtype) or (dtype is None and has_pair(a))):
        if has_pair(fill_value):
            raise Refusal("a real array would drop the imaginary part; give dtype=complex")
        return _of_real_parts(np.full_like, frame, [a, fill_value, dtype], {})
    fill = _pair(frame, fill_value)
    return fill.map(lambda part: _of_real_parts(np.full_like, frame, [a, part, float], {}))


def _whole(function: Any, frame: Frame, args: _Args, named: _Named) -> object:
    """Inlines a function of `complex_arrays`. A tuple that it gives is the two parts."""
    scalars = frame.scalars
    given = [x.map(partial(as_array, scalars)) if isinstance(x, Pair) else x for x in args]
    result = calls.inline(frame, function, given, named, is_library=True)
    if isinstance(result, tuple):
        result = Pair(*result).map(lambda part: calls.call(frame, np.multiply, [part, 1.0], {}))
    return made_from(scalars, result, [*given, *named.values()])


def _of_truths(function: Any, frame: Frame, args: _Args, named: _Named) -> object:
    truths = [_itemwise("not_equal", frame, z, 0.0) for z in args[:1]]
    return calls.call(frame, function, [*truths, *args[1:]], named)


def _unordered(frame: Frame, args: _Args, named: _Named) -> object:
    raise Refusal(_NO_ORDER)


def _spread(function: Callable[..., object]) -> Implementation:
    """Makes an implementation of a function that takes the frame and then a call's arguments."""

    def implementation(frame: Frame, args: _Args, named: _Named) -> object:
        _require_fit("this function", partial(function, frame), args, named)
        return function(frame, *args, **named)

    return implementation


def _namesakes(*names: str, modules: Sequence[object] = (np, np.linalg, hawk.math)) -> Any:
    """Yields each function of these modules that has one of the names, with that."""
    return ((vars(m)[name], name) for name in names for m in modules if name in vars(m))


_FIRST, _ALL = slice(0, 1), slice(0, 1 << 30)
#: The functions that are linear in some of their arguments, or only move them.
_LINEAR: dict[object, slice] = {
    **dict.fromkeys(arrays.REARRANGING, _FIRST),
    **{f: _FIRST for f, _ in _namesakes("sum", "mean", "cumsum", "trace", "diff", "copy")},
    **dict.fromkeys((np.array, np.asarray, np.astype, hawk.math.stop_gradient), _FIRST),
    **dict.fromkeys((hawk.math.vec, hawk.math.mat), _ALL),
    **dict.fromkeys((np.append, np.linspace), slice(0, 2)),
    **dict.fromkeys((np.interp, hawk.math.interp), slice(2, 5)),
    np.full: slice(1, 2),
    sum: slice(0, 2),
}
#: The names by which those take such arguments.
_DATA = {
    *("a", "append", "arr", "arrays", "fill_value", "fp", "initial", "left", "m", "object"),
    *("prepend", "right", "start", "stop", "tup", "v", "values"),
}
_REAL_VALUED = "zeros", "ones", "empty", "eye", "identity", "arange"
_ORDERING = (
    "min",
    "max",
    "argmin",
    "argmax",
    "minimum",
    "maximum",
    "clip",
    "sort",
    "argsort",
    "median",
)
_WHOLE = (
    "solve",
    "inv",
    "det",
    "vdot",
    "cross",
    "norm",
    "normalize",
    "prod",
    "var",
    "std",
    "polyval",
)
#: The library's own forms of these are right for complex arrays too.
_GENERIC = {f for f, _ in _namesakes("isclose", "allclose", "outer", "kron", "average", "cumprod")}
_OF_CMATH: dict[object, Callable[..., object]] = {
    **{
        vars(cmath)[spelling]: _ITEMWISE[name]
        for name in _ITEMWISE
        if (spelling := name.replace("arc", "a")) in vars(cmath)
    },
    cmath.log: _log,
    cmath.phase: _angle,
    cmath.polar: lambda frame, z: (_absolute(frame, z), _angle(frame, z)),
    cmath.rect: partial(_inline, complex_functions.rect),
    cmath.isclose: partial(_inline, complex_functions.isclose),
}
_IMPLEMENTATIONS: dict[object, Implementation] = {
    **{f: _spread(partial(_itemwise, name)) for f, name in _namesakes(*_ITEMWISE)},
    **{f: _spread(partial(_of_cmath, own)) for f, own in _OF_CMATH.items()},
    **{f: partial(_by_parts, f, data) for f, data in _LINEAR.items()},
    **{f: partial(_real_valued, f) for f, _ in _namesakes(*_REAL_VALUED, modules=[np])},
    **{f: partial(_real_valued, f) for f in (np.zeros_like, np.ones_like, np.empty_like)},
    **{f: partial(_of_real_parts, f) for f in (len, np.shape, np.ndim, np.size)},
    **{f: partial(_whole, getattr(complex_arrays, name)) for f, name in _namesakes(*_WHOLE)},
    **dict.fromkeys((min, max, *(f for f, _ in _namesakes(*_ORDERING))), _unordered),
    **{f: _spread(_dot) for f, _ in _namesakes("dot")},
    **{f: _spread(_matmul) for f, _ in _namesakes("matmul")},
    **dict.fromkeys((complex, np.complex128), _spread(_complex)),
    abs: _spread(partial(_itemwise, "absolute")),
    pow: _spread(partial(_itemwise, "power")),
    np.real: _spread(partial(_part, 0)),
    np.imag: _spread(partial(_part, 1)),
    np.iscomplexobj: _spread(lambda frame, x: has_pair(x)),
    np.full_like: _spread(_full_like),
    **{f: partial(_of_truths, f) for f in (np.all, np.any, np.count_nonzero)},
}


def implementation(function: Any) -> Implementation | None:
    """Finds what stands for a call with something complex, unless its plain form serves."""
    if function in _IMPLEMENTATIONS:
        return _IMPLEMENTATIONS[function]
    name, form = getattr(function, "__name__", ""), written.form_of(function)
    if form and name in ("expm", "matrix_power"):
        return lambda frame, args, named: _whole(
            complex_arrays.of_matrix, frame, [function, *args], named
        )
    if not form or function in _GENERIC or form.__module__ == intrinsics.__name__:
        return None

    def refuse(frame: Frame, args: _Args, named: _Named) -> object:
        if frame.scalars.checked:
            raise Refusal(f"{name} takes no complex numbers in a kernel; use .real and .imag")
        return written.inline(form, frame, args, named)

    return refuse


class _OnParts(Staged):
    """A method of both parts of an array. Some arguments are `data`, which have parts too."""

    def __init__(self, methods: Pair, *, takes_data: bool) -> None:
        self.methods, self.takes_data = methods, takes_data

    def evaluate(self, frame: Frame, args: _Args, named: _Named) -> object:
        sides = parts_of(frame.scalars, args) if self.takes_data else (args, args)
        both = zip(self.methods.parts, sides, strict=True)
        real, imag = (calls.call(frame, method, own, named) for method, own in both)
        return None if real is None else Pair(real, imag)


_AS_FUNCTIONS = {
    *("all", "any", "astype", "conjugate", "conj", "cumprod", "dot", "prod", "std", "var"),
    *("argmax", "argmin", "argsort", "clip", "max", "min", "sort"),
}
_OF_PARTS = {*arrays.MOVING_METHODS, "copy", "cumsum", "fill", "item", "mean", "sum", "trace"}


def attribute(frame: Frame, z: Pair, name: str) -> object:
    """Gives `z.name`."""

    def of_part(part: object) -> object:
        return frame.library.attribute(frame.scalars, part, name)

    if name in ("real", "imag"):
        return getattr(z, name)
    if name in ("shape", "ndim", "size"):
        return of_part(z.real)
    if name in _AS_FUNCTIONS:
        return partial(getattr(np, name), z)
    if name in _OF_PARTS:
        return _OnParts(z.map(of_part), takes_data=name == "fill")
    if name == "T":
        return z.map(of_part)
    if name == "dtype":
        return np.dtype(complex)
    raise Refusal(f"{describe(z)} has no attribute {name!r} in a kernel; use its .real and .imag")
