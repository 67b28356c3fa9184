"""The declarations as a user meets them: their help, and what a type checker takes them for.

Python binds each name here to its value in `hawk.declarations`, with the class's docstring. A
checker sees what the parameter is inside the body. It must also let the body assign what NumPy
gives, as in `y = np.where(...)`, where NumPy's hints promise only an array. Each checker needs its
own way, and `tests/hints/check.py` holds both to it:

- pyright sees the classes. It reads `Scalar(float, Protocol)` as a float, and lets it be assigned
  whatever has the class's own methods. `__class_getitem__` allows a number as a subscript.
- mypy allows such a number only after `Any`, so that is what a vector or a table is.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, cast, overload

from hawk import declarations

MYPY = False  # mypy takes this name for true
_Item = TypeVar("_Item")

if TYPE_CHECKING:
    from builtins import bool as _Bool
    from collections.abc import Iterator
    from typing import Protocol

    import numpy as np
    import typing_extensions
    from numpy import ndarray as _Array

    _Shared = typing_extensions.TypeVar("_Shared", default=float)
    Param: TypeAlias = _Shared
    """`Param` is one float that all samples share, and `Param[T]` one `T`."""
    Mutable: TypeAlias = _Item
    """`Mutable[T]` is a `T` that the kernel writes."""
else:
    Protocol, _Array, _Bool = object, tuple, int


def _declaration(cls: _Item) -> _Item:
    """Gives the declaration of the class's name, with the class's docstring."""
    declaration = getattr(declarations, cast(type, cls).__name__)
    declaration.__doc__ = cls.__doc__
    return cast(_Item, declaration)


if MYPY:

    class FromNumPy(Any, Protocol):  # type: ignore[misc]
        """Any array or scalar of NumPy's."""

        def __array__(self) -> Any: ...

    Scalar: TypeAlias = float | FromNumPy
    Index: TypeAlias = int | FromNumPy
    Int32: TypeAlias = Index
    UInt32: TypeAlias = Index
    Bool: TypeAlias = bool | FromNumPy
    Terminated: TypeAlias = Bool
    Complex: Any
    Vector: Any
    Matrix: Any
    Quat: Any
    Table: Any
    Series: Any
else:

    class _Items(_Array, Generic[_Item]):
        """An array whose first axis gives an `_Item`."""

        @overload
        def __getitem__(self, index: int | np.integer, /) -> _Item: ...
        @overload
        def __getitem__(
            self, index: slice | tuple[Any, ...] | list[int] | np.ndarray, /
        ) -> Any: ...
        def __getitem__(self, index: object, /) -> Any: ...
        def __iter__(self) -> Iterator[_Item]: ...
        def __matmul__(self, other: Any, /) -> Any: ...

    @_declaration
    class Scalar(float, Protocol):
        """A float for each sample: an `(n,)` array. In the body it is a float, which is read-only.

        Examples:
            >>> import hawk
            >>> @hawk.kernel
            ... def half(x: Scalar):
            ...     return x / 2
            >>> half([1, 5])
            array([0.5, 2.5])
        """

        def __float__(self) -> float: ...

    @_declaration
    class Index(int, Protocol):
        """An int64 for each sample: an `(n,)` array. In the body it is an integer, which wraps.

        Examples:
            >>> import hawk
            >>> @hawk.kernel
            ... def half(k: Index):
            ...     return k // 2
            >>> half([1, 5])
            array([0, 2])
        """

        def __index__(self) -> int: ...

    @_declaration
    class Int32(int, Protocol):
        """An int32 for each sample: an `(n,)` array. In the body it is an integer, which wraps.

        Examples:
            >>> import hawk
            >>> @hawk.kernel
            ... def successor(k: Int32):
            ...     return k + 1
            >>> successor([1, 2**31 - 1]).tolist()
            [2, -2147483648]
        """

        def __index__(self) -> int: ...

    @_declaration
    class UInt32(int, Protocol):
        """A uint32 for each sample: an `(n,)` array. In the body it is an integer, which wraps.

        Examples:
            >>> import hawk
            >>> @hawk.kernel
            ... def predecessor(k: UInt32):
            ...     return k - 1
            >>> predecessor([1, 0]).tolist()
            [0, 4294967295]
        """

        def __index__(self) -> int: ...

    @_declaration
    class Bool(_Bool, Protocol):
        """A bool for each sample: an `(n,)` array.

        Examples:
            >>> import hawk
            >>> @hawk.kernel
            ... def sign(is_up: Bool):
            ...     return 1 if is_up else -1
            >>> sign([True, False])
            array([ 1, -1])
        """

        def __invert__(self) -> Any: ...

    @_declaration
    class Terminated(_Bool, Protocol):
        """Whether each sample has finished: an `(n,)` array of bools. A kernel has at most one.

        A finished sample is skipped. Assigning true finishes a sample after this step's writes.

        Examples:
            >>> import hawk, numpy as np
            >>> @hawk.kernel
            ... def halve(x: Mutable[Scalar], done: Terminated):
            ...     x /= 2
            ...     done = x < 1
            >>> halve(np.array([8.0, 8.0]), np.array([False, True]))
            array([4., 8.])
        """

        def __invert__(self) -> Any: ...

    @_declaration
    class Complex(_Items[Any], Protocol):
        """A complex number for each sample: an `(n,)` array of complex128 or complex64.

        `Complex[W]` is a vector of them, and `Complex[R, C]` a matrix. No array is copied.

        Examples:
            >>> import hawk
            >>> @hawk.kernel
            ... def turn(z: Complex):
            ...     return 1j * z
            >>> turn([1 + 2j, 3 - 1j])
            array([-2.+1.j,  1.+3.j])
        """

        real: Any
        imag: Any

        def __class_getitem__(cls, sizes: int | tuple[int, int]) -> Any: ...
        def __complex__(self) -> complex: ...

    @_declaration
    class Vector(_Items[float], Protocol):
        """`Vector[W]` is a vector of `W` floats for each sample: a `(W, n)` array.

        In the body a vector has NumPy's arithmetic, indices and methods. It is a value, so
        `v += w` and `v[i] = x` rebind the name `v` and change nothing else.

        Examples:
            >>> import hawk
            >>> @hawk.kernel
            ... def length(v: Vector[2]):
            ...     return (v @ v) ** 0.5
            >>> length([[3, 5], [4, 12]])
            array([ 5., 13.])
        """

        def __class_getitem__(cls, width: int) -> Any: ...
        def __iter__(self) -> Iterator[float]: ...

    @_declaration
    class Matrix(_Items["Vector"], Protocol):
        """`Matrix[R, C]` is a matrix of `R` rows and `C` columns for each sample: `(R, C, n)`.

        In the body a matrix has NumPy's arithmetic, indices and methods. Like a vector, it is a
        value.

        Examples:
            >>> import hawk
            >>> @hawk.kernel
            ... def apply(a: Matrix[2, 2], v: Vector[2]):
            ...     return a @ v
            >>> apply([[0, -1], [1, 0]], [[1], [2]]).tolist()
            [[-2.0], [1.0]]
        """

        def __class_getitem__(cls, sizes: tuple[int, int]) -> Any: ...
        def __iter__(self) -> Iterator[Vector]: ...

    @_declaration
    class Table(_Items[Any], Protocol):
        """`Table[T]` is any number of items that all samples share: an `(m, ...)` array.

        `Table[T, 2]` has two such axes, and so on up to 32. The body reads `t[i]`, `t[i, j]`,
        `len(t)` and `t.shape`, and may loop over the items. A negative index is a fault.

        Examples:
            >>> import hawk
            >>> @hawk.kernel
            ... def price(item: Index, prices: Table[Scalar]):
            ...     return prices[item]
            >>> price([2, 0], [1.5, 2.5, 4.0])
            array([4. , 1.5])
        """

        def __class_getitem__(cls, item: object) -> Any: ...
        def __len__(self) -> int: ...

    @_declaration
    class Quat(_Items[float], Protocol):
        """A quaternion for each sample, its scalar part first: a `(4, n)` array.

        It is a `Vector[4]`, so its `*` is item by item. `hawk.math.quat_mul` multiplies two.

        Examples:
            >>> import hawk
            >>> @hawk.kernel
            ... def square(q: Quat):
            ...     return hawk.math.quat_mul(q, q)
            >>> square([[0], [1], [0], [0]]).T
            array([[-1.,  0.,  0.,  0.]])
        """

        def __iter__(self) -> Iterator[float]: ...

    @_declaration
    class Series(_Items[_Item], Generic[_Item], Protocol):
        """`Series[T]` is any number of items for each sample: an `(m, ..., n)` array.

        The body reads `s[i]` and `len(s)`, and may loop over them. A negative index is a fault.

        Examples:
            >>> import hawk
            >>> @hawk.kernel
            ... def last(s: Series[Scalar]):
            ...     return s[len(s) - 1]
            >>> last([[1, 2], [3, 4], [5, 6]])
            array([5., 6.])
        """

        def __len__(self) -> int: ...


if not TYPE_CHECKING:

    @_declaration
    class Param:
        """`Param` is one float that all samples share, and `Param[T]` one `T`.

        It is read-only in the body. A new value never recompiles the kernel.

        Examples:
            >>> import hawk
            >>> @hawk.kernel
            ... def scale(x: Scalar, gain: Param, power: Param[Index]):
            ...     return gain * x**power
            >>> scale([1, 2], 0.5, 2)
            array([0.5, 2. ])
        """

    @_declaration
    class Mutable:
        """`Mutable[T]` is a `T` that the kernel writes.

        In the body it is a local that starts at the plane's value, and is stored when the body
        ends. The items of a `Mutable` table or series are changed in place.

        Examples:
            >>> import hawk, numpy as np
            >>> @hawk.kernel
            ... def grow(x: Mutable[Scalar]):
            ...     x += 1
            >>> grow(np.array([1.0, 2.0]))
            array([2., 3.])
        """
