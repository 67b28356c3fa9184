"""`grad`, `value_and_grad`, `jacobian` and `hessian`: derivatives of plain helpers."""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

from hawk.diff.calling import call_now
from hawk.errors import BadType, BadValue, can_call
from hawk.frontend.derivatives.tracing import Call, differentiate
from hawk.frontend.evaluate.frame import Frame, Staged, at_translation
from hawk.frontend.refusal import Refusal

_Function = Callable[..., Any]


@at_translation
def grad(function: _Function, argnums: int | Sequence[int] = 0) -> _Function:
    """Makes the gradient of a function that returns one float.

    It can be made and called inside a kernel or outside, and differentiated again.

    Args:
        function: A helper in the kernel language. It may use the values around it.
        argnums: The position of the argument to differentiate by, or several. That is a float, an
            array, or a tuple or a dict of those.

    Returns:
        A function of the same arguments. It gives the slopes in the form of that argument, or a
        tuple with those of each.

    Examples:
        >>> def energy(x, v):
        ...     return (x * x + v * v) / 2
        >>> grad(energy)(3.0, 4.0), grad(energy, (0, 1))(3.0, 4.0)
        (3.0, (3.0, 4.0))
    """
    return Derivative("grad", function, argnums)


@at_translation
def value_and_grad(function: _Function, argnums: int | Sequence[int] = 0) -> _Function:
    """Makes a function that gives a helper's value and its gradient, from one evaluation.

    Args:
        function: A helper that returns one float.
        argnums: The position of the argument to differentiate by, or several.

    Returns:
        A function of the same arguments, which gives the value and what `grad` would.

    Examples:
        >>> value_and_grad(lambda x: x**3)(2.0)
        (8.0, 12.0)
    """
    return Derivative("value_and_grad", function, argnums)


@at_translation
def jacobian(function: _Function, argnums: int | Sequence[int] = 0) -> _Function:
    """Makes the Jacobian of a function. All its entries share one evaluation of that.

    Args:
        function: A helper that returns a float, an array, or a tuple or a dict of those.
        argnums: The position of the argument to differentiate by, or several.

    Returns:
        A function of the same arguments. In the place of each array of the result it gives what
        `grad` would, with the axes of the result before those of the argument.

    Examples:
        >>> import numpy as np
        >>> jacobian(lambda v: v * v[0])(np.array([2.0, 3.0]))
        array([[4., 0.],
               [3., 2.]])
    """
    return Derivative("jacobian", function, argnums)


@at_translation
def hessian(function: _Function, argnums: int | Sequence[int] = 0) -> _Function:
    """Makes the matrix of a function's second derivatives: the Jacobian of its Jacobian.

    Args:
        function: A helper, which as a rule returns one float.
        argnums: The position of the argument to differentiate by, or several.

    Returns:
        A function of the same arguments. Its result has the axes of the argument twice.

    Examples:
        >>> import numpy as np
        >>> hessian(lambda v: v[0] ** 2 * v[1])(np.array([2.0, 3.0]))
        array([[6., 4.],
               [4., 0.]])
    """
    return Derivative("hessian", function, argnums)


class Derivative(Staged):
    """A derivative of a helper. `kind` names the function that made it."""

    def __init__(self, kind: str, function: _Function, argnums: Any) -> None:
        if not can_call(function):
            raise BadType(
                f"hawk.diff.{kind}: {reprlib.repr(function)} is not a function; write "
                f"{kind}(f)(x), and not {kind}(f(x))"
            )
        places: Any = argnums if isinstance(argnums, tuple | list | range) else [argnums]
        if not places or not all(map(_is_position, places)):
            raise BadValue(
                f"hawk.diff.{kind}: argnums is {reprlib.repr(argnums)}; give the position of an "
                "argument, from 0, or a tuple of such constants"
            )
        self.kind, self.places, self.is_single = kind, [*map(int, places)], places is not argnums
        self.__wrapped__ = function  # so that `inspect.signature` gives the function's
        self.__name__ = f"{kind}({_name_of(function)})"
        self._differentiated = function
        if kind == "hessian":
            self._differentiated = Derivative("jacobian", function, argnums)
            self._differentiated.__name__ = self.__name__

    def __repr__(self) -> str:
        return f"<{self.__name__}>"

    def __call__(self, *args: Any, **named: Any) -> Any:
        return call_now(self.__name__, self, args, named, self.places)

    def evaluate(self, frame: Frame, args: Sequence[object], named: Mapping[str, object]) -> object:
        places = [*map(self._position, self.places, [len(args)] * len(self.places))]
        is_gradient = self.kind in ("grad", "value_and_grad")
        call = Call(self.__name__, self._differentiated, args, named, places, is_gradient)
        value, slopes = differentiate(frame, call, is_single=self.is_single)
        return (value, slopes) if self.kind == "value_and_grad" else slopes

    def _position(self, place: int, count: int) -> int:
        if not -count <= place < count:
            raise Refusal(
                f"{self.__name__} differentiates by argument {place}, but gets {count} by "
                "position; pass that one by position, or mend argnums"
            )
        return place % count


def _is_position(value: object) -> bool:
    return not isinstance(value, bool) and isinstance(value, Integral)


def _name_of(function: object) -> str:
    name = getattr(function, "name", None) or getattr(function, "__name__", None)
    return name.strip("<>") if isinstance(name, str) else type(function).__name__
