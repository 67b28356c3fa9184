"""The generator's counts of successes and failures."""

import math
from typing import Any

from hawk.ir import Type
from hawk.math import distributions
from hawk.math.draws import Generator, binomials, each, gammas, wide
from hawk.math.intrinsics import require, stop_gradient


def binomial(self: Generator, n: Any, p: Any, size: Any = None) -> Any:
    """Draws the number of successes in some trials.

    Args:
        n: The number of trials, a whole number from 0 up.
        p: The chance of a success, from 0 to 1.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        An int64, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).binomial(100, 0.25)")(samples=3)
        array([23, 19, 19])
    """

    def one(n: int, p: float) -> Any:
        count, chance = binomials.trials(n, "binomial"), wide(p)
        require((chance >= 0) & (chance <= 1), "binomial needs 0 <= p <= 1")
        return binomials.binomial(self.bits, count, chance, 1 - chance)

    return each(one, size, n, p, type=Type.I64)


def negative_binomial(self: Generator, n: Any, p: Any, size: Any = None) -> Any:
    """Draws the number of failures before some number of successes.

    Args:
        n: The number of successes, above 0. It need not be whole.
        p: The chance of a success, above 0 and at most 1.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        An int64, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).negative_binomial(5, 0.25)")(samples=3)
        array([8, 8, 4])
    """

    def one(n: float, p: float) -> Any:
        shape, chance = stop_gradient(wide(n)), wide(p)
        is_sound = (shape > 0) & (chance > 0) & (chance <= 1)
        require(is_sound, "negative_binomial needs n > 0 and 0 < p <= 1")
        odds = (1 - chance) / chance
        most = shape + 10 * math.sqrt(shape) + 60  # which no gamma draw reaches
        problem = "the count of negative_binomial could pass 9e18; lower n, or raise p"
        require(most * odds <= 9e18, problem)
        return distributions.poisson(self.bits, odds * gammas.gamma(self.bits, shape).value())

    return each(one, size, n, p, type=Type.I64)
