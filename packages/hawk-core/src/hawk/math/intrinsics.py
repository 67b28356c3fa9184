"""Operations below the kernel language, for the functions of `hawk.math` and for solvers.

`hawk.library` knows each by identity, and writes its IR. The bodies here are for plain Python.
"""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import numpy as np

from hawk.errors import BadType, BadValue
from hawk.ir import Array, Type
from hawk.passes.sortedness import order_of

_T = TypeVar("_T")


def only_in_kernels(name: str) -> NoReturn:
    """Raises the error of a function that has no meaning in plain Python."""
    raise BadType(f"{name}() has a value only inside a kernel; pass the number to a helper instead")


def type_of(x: object) -> Type:
    """The IR type of a number: a constant."""
    only_in_kernels("type_of")


def bitcast(x: object, type: Type) -> Any:
    """The same bits as another type of the same width."""
    only_in_kernels("bitcast")


def convert(x: object, type: Type) -> Any:
    """The same numbers as another type. An integer wraps; a float that does not fit gives 0."""
    only_in_kernels("convert")


def mulhi(a: int, b: int) -> int:
    """The high half of the product of two unsigned integers."""
    only_in_kernels("mulhi")


def quotient(a: Any, b: Any) -> int:
    """Integer division towards zero. It never faults."""
    only_in_kernels("quotient")


def rarely(condition: bool) -> bool:
    """The condition. As the whole test of an `if`, it moves that rare branch out of the way."""
    return condition


def known(value: object, what: str) -> Any:
    """The value, which must be a constant. `what` names it in the refusal."""
    return value


def require(condition: object, problem: str) -> None:
    """Unless the condition holds, refuse the kernel, or fault if only a run can tell."""
    if not condition:
        raise BadValue(problem)


def draw(seed: int, tag: int) -> int:
    """The next 64 random bits of the stream that has this constant tag."""
    only_in_kernels("draw")


def order(points: Any) -> Any:
    """Whether a row of numbers rises, falls, or both: the bits of `hawk.passes.sortedness`."""
    return int(order_of(points))


def limited(x: object, orders: int, is_sound: object) -> Any:
    """0, as are its first `orders` derivatives by `x`. A further one faults unless `is_sound`."""
    return 0.0


def stop_gradient(x: _T) -> _T:
    """Has derivatives take a value for a constant.

    Args:
        x: A number, a vector, a matrix or a tuple of those.

    Returns:
        `x`.

    Examples:
        >>> import hawk
        >>> square = hawk.kernel("def square(x: Scalar): return x * stop_gradient(x)")
        >>> hawk.diff.vjp(square)([3.0], 1.0)
        array([3.])
    """
    return x


def surrogate(value: Any, like: Any) -> Any:
    """`value`, item by item with the derivatives of `like`."""
    return value


def with_slope(value: _T, x: object, slope: Callable[[_T], Any]) -> _T:
    """`value`, whose only derivative is `slope(value)`, by `x`. A plain run never computes that.

    Later derivatives are those of `slope`, to which `value` comes with this same rule.
    """
    return value


def no_slope(reason: str) -> float:
    """A slope for `with_slope` that refuses any derivative which needs it."""
    only_in_kernels("no_slope")


def epsilon() -> float:
    """The distance from 1 to the next float of the kernel's precision."""
    one = 1.0 + limited(0.0, 0, True)  # which folds only once that precision is fixed
    return 2.0**-23 if one + 2.0**-30 == one else 2.0**-52


def folded(function: Callable[..., _T], *constants: Any) -> _T:
    """`function` of constants, as Python computes it. That is far quicker than to translate it."""
    return function(*constants)


def tangent_error(error: Any, first: Any, last: Any, floor: Any, rtol: Any) -> Any:
    """0 for each item, to which forward mode adds the squared size of the error's tangents.

    Each is measured against that of `floor`, plus `rtol` times that of `first` or `last`.
    """
    return 0.0 * error


def is_known(value: object) -> bool:
    """Whether a value is a constant of the kernel."""
    return True


def is_writable(value: object) -> bool:
    """Whether it is an array, which a helper can change in place, and not a value."""
    return isinstance(value, np.ndarray)


def looped(*bounds: Any) -> range:
    """A `range` with the step 1, for a loop that is never unrolled."""
    return range(*bounds)


def flattened(*bounds: Any) -> range:
    """As `looped`, but the IR of the loop is unrolled once its bounds are constants.

    That is far quicker than to translate each iteration, and its arrays may then be registers.
    """
    return range(*bounds)


def written_out(*bounds: Any) -> range:
    """`range(*bounds)`, for a loop whose variable must be a constant."""
    return range(*bounds)


def unset(*shape: int, type: Type = Type.FLOAT) -> Any:
    """An array in memory, whose items must be written before they are read. Nothing clears it."""
    only_in_kernels("unset")


def indexable(v: _T, is_wide: bool = False) -> _T:
    """A vector where a loop can read it. One that could stay in registers does, and is copied.

    With `is_wide`, a float32 kernel does not round the constants among its items.
    """
    return v


def as_vector(items: Any) -> Array:
    """Floats that will not change while this is in use, as a value. Many stay where they lie."""
    return np.asarray(items)


def housed(values: _T, homes: _T | None = None) -> _T:
    """Nested values whose large vectors are copied over those of the `homes`, or else to new ones.

    A loop that carries them then knows where each lies. None may be read from another's home.
    """
    return values


def as_determinant(value: Any, rows: object) -> Any:
    """`value`, with the derivatives of the determinant of the `rows` as a sum of products."""
    return value
