"""Polynomial evaluation with a short dependency chain."""

from hawk.math import fma


def polynomial(x: float, terms: tuple[float, ...]) -> float:
    """The sum of `terms[i] * x**i`, by Estrin's scheme.

    The last three terms go by Horner's rule, which is as shallow and saves a squaring.
    """
    if len(terms) == 1:
        return terms[0]
    if len(terms) <= 3:
        return fma(polynomial(x, terms[1:]), x, terms[0])
    return polynomial(
        x * x, tuple([polynomial(x, terms[i : i + 2]) for i in range(0, len(terms), 2)])
    )
