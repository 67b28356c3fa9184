"""Polynomial evaluation with a short dependency chain."""

from hawk.math import fma


def polynomial(x: float, terms: tuple[float, ...]) -> float:
    """The sum of `terms[i] * x**i`, by Estrin's scheme.

    The last three terms go by Horner's rule, which is as shallow and saves a squaring.
    """
    if len(terms) > 3:
        pairs = [fma(high, x, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        return polynomial(x * x, (*pairs, *terms[2 * len(pairs) :]))
    return horner(x, terms)


def horner(x: float, terms: tuple[float, ...]) -> float:
    """The sum of `terms[i] * x**i`, by Horner's rule."""
    total = terms[-1]
    for term in terms[-2::-1]:
        total = fma(total, x, term)
    return total
