"""The generator's draws of a whole vector."""

import math
from typing import Any

import numpy as np

from hawk.ir import Type
from hawk.math.draws import (
    Generator,
    Shape,
    binomials,
    for_each,
    gammas,
    item,
    rounded,
    shape_of,
    wide,
)
from hawk.math.intrinsics import epsilon, indexable, looped, require, unset

_CHANCES = "the pvals of multinomial must be from 0 to 1"


def multinomial(self: Generator, n: Any, pvals: Any, size: Any = None) -> Any:
    """Draws how many of some trials have each outcome.

    Args:
        n: The number of trials, a whole number from 0 up.
        pvals: The outcomes' chances, along the last axis. The last has what the others leave.
        size: The shape of several draws, to which the items add a last axis.

    Returns:
        A vector of int64s that add up to `n`, or an array of such vectors.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).multinomial(9, [0.5, 0.3, 0.2])")(samples=1).T
        array([[4, 4, 1]])
    """
    require(
        np.ndim(pvals) > 0, "the pvals of multinomial are a vector, with a chance for each outcome"
    )
    shape, length = shape_of(size, np.shape(n), np.shape(pvals)[:-1]), np.shape(pvals)[-1]
    require(length > 0, "multinomial needs at least one outcome")
    totals, chances = (
        indexable(n, is_wide=True) if np.ndim(n) else n,
        indexable(pvals, is_wide=True),
    )
    result = unset(*shape, length, type=Type.I64)

    def fill(at: Shape) -> None:
        left, row = binomials.trials(item(totals, at), "multinomial"), item(chances, at, 1)
        tails = _tails(row)
        for i in looped(length - 1):
            count = 0
            if left > 0 and row[i] > 0:
                p, q = wide(row[i]) / tails[i], tails[i + 1] / tails[i]
                count = binomials.binomial(self.bits, left, p, q)
            result[(*at, i)] = count
            left -= count
        result[(*at, length - 1)] = left

    for_each(shape, fill)
    return result


def _tails(chances: Any) -> Any:
    """The chance of each outcome or a later one. Summed from the end, a small one stays exact."""
    last, others = len(chances) - 1, wide(0)
    for i in looped(last):
        require((chances[i] >= 0) & (chances[i] <= 1), _CHANCES)
        others += chances[i]
    given, slack = wide(chances[last]), wide(len(chances) * epsilon()) + 1e-12
    require((given >= 0) & (given <= 1), _CHANCES)
    require(others <= 1 + slack, "the pvals of multinomial add up to over 1; divide by their sum")
    tails = unset(len(chances), type=Type.F64)
    # What rounding leaves over must not go to an outcome that has no chance.
    tails[last] = given if abs(1 - others - given) <= slack else max(1 - others, 0.0)
    for i in looped(last):
        tails[last - 1 - i] = tails[last - i] + chances[last - 1 - i]
    return tails


def dirichlet(self: Generator, alpha: Any, size: Any = None) -> Any:
    """Draws shares that add up to 1 from a Dirichlet distribution.

    Args:
        alpha: A vector of weights, which are at least 0 and not all 0.
        size: The shape of several draws, to which the items add a last axis.

    Returns:
        A vector whose mean is `alpha / sum(alpha)`, or an array of such vectors.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).dirichlet([1, 2, 5])")(samples=1).T.round(2)
        array([[0.09, 0.22, 0.68]])
    """
    require(np.ndim(alpha) == 1, "the alpha of dirichlet is one vector; loop over several")
    shape, length, weights = shape_of(size), len(alpha), indexable(alpha, is_wide=True)
    problem = "the alpha of dirichlet must be at least 0, and not all 0"
    require(np.logical_not(np.any(np.less(alpha, 0)) | np.all(np.equal(alpha, 0))), problem)
    result = unset(*shape, length)

    def fill(at: Shape) -> None:
        parts, exponents = unset(length, type=Type.F64), unset(length, type=Type.F64)
        top, total = wide(-math.inf), wide(0)
        for i in looped(length):
            parts[i], exponents[i] = gammas.gamma(self.bits, wide(weights[i]))
            top = max(top, exponents[i])
        for i in looped(length):
            # Scaled, so that the sum cannot overflow.
            parts[i] = gammas.Gamma(parts[i], exponents[i]).value(top) / length
            total += parts[i]
        for i in looped(length):
            result[(*at, i)] = rounded(parts[i] / total)

    for_each(shape, fill)
    return result
