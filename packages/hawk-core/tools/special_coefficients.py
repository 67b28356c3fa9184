"""Generate the polynomials of the special functions, by the fits of `coefficients.py`.

Run with no argument to rewrite their module, or with `--print` to see its text.
"""

import functools
from collections.abc import Iterator

from coefficients import (
    ERFC_CENTRE,
    PRECISIONS,
    Fit,
    Function,
    Grid,
    erfc_slope,
    erfc_weight,
    of_square,
    polynomial_lines,
    tuple_lines,
    write,
)
from mpmath import mp, mpf

WORKING_BITS = 192
# Where Stirling's series and the expansions of the Bessel functions take over.
STIRLING_FROM, BESSEL_I_FROM, BESSEL_J_FROM = 8, 8, 4
GAUSS_POINTS, EULER_TERMS = 26, 9


def relative(
    name: str, meaning: str, target: Function, terms: tuple[int, int], low: float, high: float
) -> Fit:
    """A fit whose own relative error is that of the result."""
    known = functools.cache(target)
    return Fit(name, meaning, known, lambda t: 1 / known(t), terms, (mpf(low), mpf(high)))


def digamma_root() -> mpf:
    return mp.findroot(mp.digamma, 1.46)


def stirling_rest(x: mpf) -> mpf:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def gamma_fits() -> Iterator[Fit]:
    """Fits with no terms for float32 serve routines that always work in float64."""
    root, half, far = digamma_root(), mpf(0.5), (mpf(0), mpf(STIRLING_FROM) ** -2)
    yield relative(
        "LGAMMA", "lgamma(2 + t) = t P(t)", lambda t: mp.loggamma(2 + t) / t, (19, 0), -0.5, 0.5
    )
    yield Fit(
        "RGAMMA",
        "1 / gamma(2 + t) = 1 + t P(t)",
        lambda t: (mp.rgamma(2 + t) - 1) / t,
        lambda t: t * mp.gamma(2 + t),
        (15, 0),
        (-half, half),
    )
    yield relative(
        "DIGAMMA",
        "digamma(z) = (z - root) P(z - 3/2) / z",
        lambda t: mp.digamma(t + 1.5) * (t + 1.5) / (t + 1.5 - root),
        (17, 0),
        -0.5,
        0.5,
    )
    yield Fit(
        "STIRLING",
        "lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x",
        of_square(lambda r: stirling_rest(1 / r) / r),
        mp.sqrt,
        (7, 0),
        far,
    )
    yield Fit(
        "DIGAMMA_FAR",
        "digamma(x) = log(x) - 1 / (2 x) - P(1 / x^2) / x^2",
        of_square(lambda r: (-mp.log(r) - r / 2 - mp.digamma(1 / r)) / r**2),
        lambda z: z,
        (6, 0),
        far,
    )
    yield Fit(
        "ATANH",
        "2 atanh(s) = 2 s + s^3 P(s^2), for |s| <= 1/2",
        of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        mp.sqrt,
        (15, 0),
        (mpf(0), half**2),
    )


def inverse_erf_factor(w: mpf) -> mpf:
    """erfinv(x) / x, where w = -log(1 - x^2). Newton's method works on log(erfc)."""
    x = mp.sqrt(-mp.expm1(-w))
    goal, y = -w - mp.log1p(x), mp.sqrt(w)
    while True:
        tail = mp.erfc(y)
        step = (mp.log(tail) - goal) * tail * mp.exp(y * y) * mp.sqrt(mp.pi) / 2
        y += step
        if abs(step) < y * 2**-50:  # the next would be its square
            return y / x


def inverse_erf_tail(name: str, centre: float, reach: float, terms: tuple[int, int]) -> Fit:
    def target(t: mpf) -> mpf:
        w = mp.exp(t + centre)
        return inverse_erf_factor(w) / mp.sqrt(w)

    meaning = f"erfinv(x) = x sqrt(w) P(log(w) - {centre})"
    return relative(name, meaning, target, terms, -reach, reach)


def probability_fits() -> Iterator[Fit]:
    yield Fit(
        "ERFCX",
        f"erfcx(a) = 1 / (1 + a P(t)), where t = (a - {ERFC_CENTRE}) / (a + {ERFC_CENTRE})",
        erfc_slope,
        erfc_weight,
        (28, 12),
        (mpf(-1), mpf(1)),
    )
    yield relative(
        "ERFINV",
        "erfinv(x) = x P(w - 3.125), where w = -log(1 - x^2)",
        lambda t: inverse_erf_factor(t + 3.125),
        (25, 11),
        -3.125,
        3.125,
    )
    yield inverse_erf_tail("ERFINV_TAIL", 2.75, 0.92, (27, 11))
    yield inverse_erf_tail("ERFINV_FAR", 5.125, 1.5, (19, 8))
    yield Fit(
        "SINC",
        "sin(pi r) / (pi r) = 1 + r^2 P(r^2)",
        of_square(lambda r: (mp.sincpi(r) - 1) / r**2),
        lambda z: z,
        (8, 4),
        (mpf(0), mpf(0.25)),
    )


def bessel_i_fits(n: int) -> Iterator[Fit]:
    def near(x: mpf) -> mpf:
        return mp.besseli(n, x) / (x / 2) ** n

    def far(t: mpf) -> mpf:
        x = 2 * BESSEL_I_FROM / (1 + t)
        return mp.besseli(n, x) * mp.exp(-x) * mp.sqrt(x)

    yield Fit(
        f"I{n}_NEAR",
        f"i{n}(x) = (x / 2)^{n} (1 + x^2 P(x^2))",
        of_square(lambda x: (near(x) - 1) / x**2),
        of_square(lambda x: x**2 / near(x)),
        (14, 0),
        (mpf(0), mpf(BESSEL_I_FROM**2)),
    )
    meaning = f"i{n}e(x) = P({2 * BESSEL_I_FROM} / x - 1) / sqrt(x)"
    yield relative(f"I{n}_FAR", meaning, far, (25, 0), -1, 1)


def bessel_j_fits(n: int) -> Iterator[Fit]:
    """Their errors are relative to the height of the waves."""
    half = mpf(BESSEL_J_FROM**2) / 2

    def near(t: mpf) -> mpf:
        x = mp.sqrt(t + half)
        return (mp.besselj(n, x) / (x / 2) ** n - 1) / x**2

    @functools.cache
    def amplitude(z: mpf) -> mpf:
        """P + i Q / x, which is Hankel's function without its waves."""
        x = 1 / mp.sqrt(z)
        u = -2j * x
        with mp.workprec(96):
            return mp.hyperu(n + 0.5, 2 * n + 1, u) * u ** (n + 0.5) / mp.sqrt(mp.pi)

    meaning = f"j{n}(x) = (x / 2)^{n} (1 + x^2 P(x^2 - {float(half)}))"
    yield Fit(f"J{n}_NEAR", meaning, near, lambda t: t + half, (11, 0), (-half, half))
    wave, far = f"x - {2 * n + 1} pi / 4", (mpf(0), 1 / (2 * half))
    meaning = f"j{n}(x) sqrt(x / 2) = P(1 / x^2) cos({wave}) - Q(1 / x^2) sin({wave}) / x"
    yield Fit(f"J{n}_COS", meaning, lambda z: amplitude(z).real, lambda z: 1, (20, 0), far)
    yield Fit(f"J{n}_SIN", "Q", lambda z: amplitude(z).imag / mp.sqrt(z), mp.sqrt, (20, 0), far)


def fit_lines(fit: Fit) -> Iterator[str]:
    if fit.terms[1]:
        yield from polynomial_lines(fit)
        return
    grid = Grid(fit, fit.interval, fit.terms[0])
    coefficients = grid.representable(grid.minimax(), PRECISIONS["F64"])
    error = float(mp.log(max(map(abs, grid.errors(coefficients))), 2))
    yield f"# {fit.meaning}"
    yield from tuple_lines(fit.name, f"error 2^{error:.1f}", coefficients)


def gauss_lines() -> Iterator[str]:
    n = GAUSS_POINTS
    starts = [-mp.cos(mp.pi * (i + 0.75) / (n + 0.5)) for i in range(n)]
    roots = [mp.findroot(lambda t: mp.legendre(n, t), (t, t * 0.9999)) for t in starts]
    weights = [(1 - t * t) / (n * mp.legendre(n - 1, t)) ** 2 for t in roots]
    yield from tuple_lines("GAUSS_NODES", "Gauss-Legendre, on [0, 1]", [(1 + t) / 2 for t in roots])
    yield from tuple_lines("GAUSS_WEIGHTS", "whose sum is 1", weights)


def sections() -> Iterator[Iterator[str]]:
    yield iter(
        [
            f"STIRLING_FROM = {float(STIRLING_FROM)}",
            f"BESSEL_I_FROM = {float(BESSEL_I_FROM)}",
            f"BESSEL_J_FROM = {float(BESSEL_J_FROM)}",
        ]
    )
    root = digamma_root() - 1
    yield tuple_lines("DIGAMMA_ROOT", "its positive root less 1, split", [root, root - float(root)])
    bernoulli = [mp.bernoulli(2 * k) / mp.factorial(2 * k) for k in range(1, EULER_TERMS + 1)]
    yield tuple_lines("EULER_MACLAURIN", "B(2k) / (2k)!, from k = 1", bernoulli)
    yield gauss_lines()
    yield from map(fit_lines, (*gamma_fits(), *probability_fits()))
    for n in 0, 1:
        yield from map(fit_lines, (*bessel_i_fits(n), *bessel_j_fits(n)))


HEADER = '''"""Constants of the special functions, written by tools/special_coefficients.py.

Edit that instead. A polynomial lists its lowest term first, and is for float64 if it has no type.
"""

from hawk.ir.types import Type'''


def module_text() -> str:
    with mp.workprec(WORKING_BITS):
        return "\n\n".join([HEADER, *("\n".join(lines) for lines in sections())]) + "\n"


if __name__ == "__main__":
    write("special_coefficients.py", module_text, __doc__)
