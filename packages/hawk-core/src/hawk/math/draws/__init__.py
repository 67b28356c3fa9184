"""What `rng(seed)` is inside a kernel, and what its methods share.

Each method is a function in one of this package's modules, with the signature of NumPy's.
`hawk.library.generator` names them, and loads a module at its first use. All of it is in the kernel
language, and is contracted whether or not the kernel is, so that option changes no draw.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hawk.frontend.evaluate.streams import PossibleStreams
from hawk.ir import Type
from hawk.math.intrinsics import convert, draw, indexable, is_known, looped, require, unset

Shape = tuple[Any, ...]


class Generator(NamedTuple):
    """A seed and a stream. The stream is the one of the `candidates` that has the `tag`."""

    seed: int
    tag: int
    candidates: PossibleStreams

    def bits(self) -> int:
        """The next 64 random bits."""
        for tag in self.candidates.tags[:-1]:
            if self.tag == tag:
                return draw(self.seed, tag)
        return draw(self.seed, self.candidates.tags[-1])


def each(
    one: Callable[..., Any],
    size: Any,
    *parameters: Any,
    type: Type = Type.FLOAT,
    copies: int = 2,
    is_wide: bool = True,
) -> Any:
    """Draws `one` for each item of the shape `size`, or else of the parameters', in NumPy's order.

    More than so many `copies` of its code become a loop, which fills an array of this `type`.
    `is_wide` tells that `one` takes its parameters in float64.
    """
    shape = shape_of(size, *[np.shape(p) for p in parameters])
    if len(shape) == 0:
        return one(*parameters)
    if is_known(shape) and math.prod(shape) <= copies:
        # A number stays as it is: an array could not hold the bound 2**63.
        columns = [np.broadcast_to(p, shape).ravel() if np.ndim(p) else p for p in parameters]
        places = range(math.prod(shape))
        items = [one(*[c[i] if np.ndim(c) else c for c in columns]) for i in places]
        return np.reshape(items, shape)
    result, arrays = (
        unset(*shape, type=type),
        [indexable(p, is_wide) if np.ndim(p) else p for p in parameters],
    )

    def fill(at: Shape) -> None:
        result[at] = one(*[item(p, at) for p in arrays])

    for_each(shape, fill)
    return result


def shape_of(size: Any, *shapes: Shape) -> Shape:
    """Gives the shape of the draws for a `size`, and for parameters of these shapes."""
    if is_known(size):
        asked = () if size is None else np.broadcast_shapes(size)
    else:
        asked = (*size,) if np.ndim(size) else (size,)
    problem = f"the size {asked} cannot hold parameters of the shapes {[*shapes]}; leave it out"
    if is_known((asked, shapes)):
        shape = np.broadcast_shapes(asked, *shapes)
        require(size is None or shape == asked, problem)
        require(math.prod(shape) > 0, "a kernel has no empty draw; give a size from 1 up")
        return shape
    axes = range(max([0, *[len(own) for own in shapes]]), 0, -1)
    shape = tuple([_longest(shapes, axis) for axis in axes]) if size is None else asked
    for own in shapes:
        require(len(own) <= len(shape), problem)
        for length, wanted in zip(own[::-1], shape[::-1], strict=False):
            require((length == 1) | (length == wanted), problem)
    return shape


def _longest(shapes: tuple[Shape, ...], axis: int) -> Any:
    """The length to which some shapes broadcast, along an axis that is counted from the end."""
    lengths = [own[-axis] for own in shapes if len(own) >= axis]
    return max([n for n in lengths if not (is_known(n) and n == 1)] or [1])


def for_each(shape: Shape, work: Callable[[Shape], None], at: Shape = ()) -> None:
    """Calls `work` with the indices of each item of a shape, in loops."""
    if len(at) == len(shape):
        work(at)
    else:
        for i in looped(shape[len(at)]):
            for_each(shape, work, (*at, i))


def item(p: Any, at: Shape, own_axes: int = 0) -> Any:
    """Reads a parameter as if it were broadcast. Its last `own_axes` are not indexed."""
    lengths = np.shape(p)[: np.ndim(p) - own_axes]
    pairs = zip(lengths, at[len(at) - len(lengths) :], strict=True)
    return p[tuple([np.where(n == 1, 0, i) for n, i in pairs])] if len(lengths) else p


def wide(x: Any) -> Any:
    """`x` in float64, in which all draws are made, so that both precisions agree."""
    return convert(x, Type.F64)


def rounded(x: Any, dtype: Any = float) -> Any:
    """A draw in the kernel's precision."""
    is_float = np.dtype(dtype).name in ("float64", "float32")
    require(is_float, "a draw has the kernel's precision; leave dtype out")
    return convert(x, Type.FLOAT)


def not_negative(x: Any, name: str) -> Any:
    """`x` as a float, which must not be negative. NaN passes, and gives NaN."""
    require(np.logical_not(x < 0), f"{name} is negative; it must be at least 0")
    return float(x)
