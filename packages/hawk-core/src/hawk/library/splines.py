"""SciPy's piecewise polynomials, `PPoly` and the splines that derive from it, as constants."""

import contextlib
import inspect
import math
import operator
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from hawk.frontend.evaluate import calls
from hawk.frontend.evaluate.frame import Frame, Implementation
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import sweeps, tensors
from hawk.frontend.values.identity import dissolved, made_from
from hawk.frontend.values.model import Pair
from hawk.frontend.values.objects import from_python, is_scalar
from hawk.frontend.values.table_arrays import as_array
from hawk.frontend.values.trees import as_python
from hawk.ir import Array
from hawk.ir.seams import KINK
from hawk.library import builtins
from hawk.math import lookup

_SIGNATURE = inspect.signature(lambda self, x, nu=0, extrapolate=None: None)
#: These methods run in Python, on constants.
_ON_CONSTANTS = "antiderivative", "derivative", "integrate", "roots", "solve"
#: Two pieces meet if they differ by no more than this share of their terms.
_ROUNDING = 1e-12
#: A piece hides a bump if it bends so many times more than the values at the knots do anywhere.
_HIDDEN = 8


def is_spline(value: object) -> bool:
    """Whether it is a `PPoly`."""
    base = getattr(sys.modules.get("scipy.interpolate"), "PPoly", None)
    return base is not None and issubclass(type(value), base)


def implementation(function: Any) -> Implementation | None:
    """What stands for a spline, or for a method that SciPy gave it. A user's own is inlined."""
    base = getattr(sys.modules["scipy.interpolate"], "PPoly", None)
    if base is None:  # another thread is still importing it
        return None
    if function is base.__call__:
        return _call
    if is_spline(function):
        return partial(_call_with, function) if type(function).__call__ is base.__call__ else None
    if isinstance(function, MethodType) and is_spline(function.__self__):
        if function.__func__ is base.__call__:
            return partial(_call_with, function.__self__)
        if any(function.__func__ is getattr(base, name) for name in _ON_CONSTANTS):
            return partial(_on_constants, function)
    return None


def _on_constants(
    method: object, frame: Frame, args: Sequence[object], named: Mapping[str, object]
) -> object:
    return builtins.on_constants(method, frame.scalars, *args, **named)


def _call_with(
    spline: object, frame: Frame, args: Sequence[object], named: Mapping[str, object]
) -> object:
    return _call(frame, [spline, *args], named)


def _call(frame: Frame, args: Sequence[object], named: Mapping[str, object]) -> object:
    """`spline(x, nu, extrapolate)`, whose `axis` says where the axes of `x` go."""
    scalars = frame.scalars
    bound = in_python(_SIGNATURE.bind, *args, **named)
    bound.apply_defaults()
    spline, x, nu, extrapolate = bound.args
    nu, extrapolate = as_python((nu, extrapolate), "a spline's nu, and its extrapolate,")
    if in_python(operator.index, nu) < 0:
        raise Refusal("a spline's nu is negative; call its .antiderivative()")
    extrapolate = spline.extrapolate if extrapolate is None else extrapolate
    points, pieces = _tables(spline, nu)
    x = from_python(as_array(scalars, x))
    parts = pieces.real, pieces.imag
    found = [
        _values(frame, x, points, np.ascontiguousarray(part), nu, extrapolate, spline.axis)
        for part in parts[: 1 + np.iscomplexobj(pieces)]
    ]
    return Pair(*found) if found[1:] else found[0]


def _values(
    frame: Frame, x: object, points: Array, pieces: Array, nu: int, extrapolate: object, axis: int
) -> object:
    """The values of a real spline."""
    scalars, shape, is_periodic = frame.scalars, pieces.shape[2:], extrapolate == "periodic"
    # A solver lands on every knot that is no seam.
    has_seams = scalars.marks_seams and _is_continuous(points, pieces, nu, is_periodic=is_periodic)

    def inlined(function: Any, *operands: object) -> object:
        return calls.inline(frame, function, operands, {}, is_library=True, has_arrays=False)

    def value_at(pieces: Array, x: object) -> object:
        x = inlined(lookup.wrapped, x, float(points[0]), float(points[-1])) if is_periodic else x
        values = _at_knots(points, pieces, nu) if has_seams else None
        operands = x, points, pieces, nu, bool(extrapolate), values
        with scalars.at_seam(KINK) if has_seams else contextlib.nullcontext():
            return inlined(lookup.piecewise_polynomial, *operands)

    if is_scalar(x):
        return made_from(scalars, value_at(pieces, x), [], by_numpy=True)
    if not shape:
        return made_from(scalars, builtins.each(scalars, partial(value_at, pieces), x), [x])
    if scalars.has_arrays and sweeps.is_large(x):  # a loop for each component
        columns = np.moveaxis(pieces.reshape(*pieces.shape[:2], -1), 2, 0)
        parts = [builtins.each(scalars, partial(value_at, column), x) for column in columns]
        places = calls.call(frame, np.shape, [x], {})
        assert isinstance(places, tuple)
        values = calls.call(frame, np.stack, [parts], {"axis": -1})
        values = calls.call(frame, np.reshape, [values, (*places, *shape)], {})
    else:
        items = tensors.items_of(dissolved(x))
        rows = (tensors.items_of(value_at(pieces, item)) for item in items.flat)
        places = items.shape
        values = tensors.shaped([item for row in rows for item in row.flat], (*places, *shape))
    if axis:
        own, count = [*range(len(places) + len(shape))], len(places)
        order = own[count : count + axis] + own[:count] + own[count + axis :]
        values = calls.call(frame, np.transpose, [values, order], {})
    return made_from(scalars, values, [x], by_numpy=True)


def _tables(spline: Any, nu: int) -> tuple[Array, Array]:
    """The breakpoints, and for each piece its coefficients from the power `nu` up."""
    base = sys.modules["scipy.interpolate"].PPoly
    if not is_spline(spline) or type(spline)._evaluate is not base._evaluate:
        raise Refusal(
            f"a kernel cannot evaluate a {type(spline).__name__} as it does a PPoly; "
            "make a PPoly or a CubicSpline of it above the kernel"
        )
    points, powers = np.asarray(spline.x, float), np.asarray(spline.c)[::-1]
    powers = powers[nu:] if nu < len(powers) else np.zeros_like(powers[:1])
    return points, np.swapaxes(powers, 0, 1).astype(complex if np.iscomplexobj(powers) else float)


def _at_knots(points: Array, pieces: Array, nu: int) -> Array | None:
    """The values at the breakpoints, if those show the shape of each piece."""
    terms = _terms(points, pieces, nu)
    values = np.vstack([terms[:, 0], terms[-1].sum(0)])
    with np.errstate(all="ignore"):
        is_shown = abs(terms[:, 2:]).sum(1).max(0) <= _HIDDEN * abs(np.diff(values, 2, 0)).max(
            0, initial=0
        )
    return values if is_shown.all() else None


def _terms(points: Array, pieces: Array, nu: int) -> Array:
    """The terms of each piece at its end, by the piece, the power and the component."""
    powers = np.arange(pieces.shape[1])
    with np.errstate(all="ignore"):
        factors = np.diff(points)[:, None] ** powers * [math.perm(nu + k, nu) for k in powers]
        terms: Array = pieces.reshape(*factors.shape, -1) * factors[..., None]
    return terms


def _is_continuous(points: Array, pieces: Array, nu: int, *, is_periodic: bool) -> bool:
    """Whether each piece ends where the next begins."""
    terms = _terms(points, pieces, nu)
    with np.errstate(all="ignore"):
        gaps = abs(terms.sum(1) - np.roll(terms[:, 0], -1, 0))
        meets = gaps <= _ROUNDING * abs(terms).sum(1).max(0)
    return bool(np.all(meets if is_periodic else meets[:-1]))
