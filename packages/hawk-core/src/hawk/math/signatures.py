"""The static types of the functions of `hawk.math`. Only type checkers import this."""

# Every overload for numbers overlaps the one for arrays, and the first that fits is meant.
# mypy: disable-error-code="overload-overlap"

from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from hawk.ir import Array

_Function = TypeVar("_Function")
_OfWhole = TypeVar("_OfWhole", covariant=True)
_OfReal = TypeVar("_OfReal", covariant=True)


class _HasArray(Protocol):
    def __array__(self) -> Array: ...


Whole: TypeAlias = int | np.integer[Any] | np.bool_
Real: TypeAlias = Whole | float | np.floating[Any]
#: A number, a vector, a matrix or a table, or a sequence that stands for one.
Numbers: TypeAlias = float | _HasArray | list[Any] | tuple[Any, ...] | range
Floats: TypeAlias = NDArray[np.float64]
Position: TypeAlias = Whole | tuple[Whole, Whole]
Order: TypeAlias = float | Literal["fro"] | None
#: A decorator that gives a function this type.
Typing: TypeAlias = Callable[[object], _Function]


class Unary(Protocol[_OfWhole, _OfReal]):
    """A function of one number, or of each item. It gives `_OfWhole` for an integer."""

    @overload
    def __call__(self, x: Whole, /) -> _OfWhole: ...
    @overload
    def __call__(self, x: Real, /) -> _OfReal: ...
    @overload
    def __call__(self, x: Numbers, /) -> Array: ...


class Binary(Protocol[_OfWhole]):
    """A function of two numbers, or of each pair of items. It gives `_OfWhole` for integers."""

    @overload
    def __call__(self, x: Whole, y: Whole, /) -> _OfWhole: ...
    @overload
    def __call__(self, x: Real, y: Real, /) -> float: ...
    @overload
    def __call__(self, x: Numbers, y: Numbers, /) -> Array: ...


class Ternary(Protocol):
    """A function of three numbers, or of each set of three items."""

    @overload
    def __call__(self, a: Real, b: Real, c: Real, /) -> float: ...
    @overload
    def __call__(self, a: Numbers, b: Numbers, c: Numbers, /) -> Array: ...


class Where(Protocol):
    """The type of `where`."""

    @overload
    def __call__(self, test: Real, a: bool | np.bool_, b: bool | np.bool_, /) -> bool: ...
    @overload
    def __call__(self, test: Real, a: Whole, b: Whole, /) -> int: ...
    @overload
    def __call__(self, test: Real, a: Real, b: Real, /) -> float: ...
    @overload
    def __call__(self, test: Numbers, a: Numbers, b: Numbers, /) -> Array: ...


class Clip(Protocol):
    """The type of `clip`."""

    @overload
    def __call__(self, a: Whole, a_min: Whole | None = ..., a_max: Whole | None = ...) -> int: ...
    @overload
    def __call__(self, a: Real, a_min: Real | None = ..., a_max: Real | None = ...) -> float: ...
    @overload
    def __call__(
        self, a: Numbers, a_min: Numbers | None = ..., a_max: Numbers | None = ...
    ) -> Array: ...


class Norm(Protocol):
    """The type of `norm`."""

    @overload
    def __call__(self, x: Numbers, ord: Order = ...) -> float: ...
    @overload
    def __call__(
        self, x: Numbers, ord: Order = ..., axis: int | None = ..., keepdims: bool = ...
    ) -> Any: ...
