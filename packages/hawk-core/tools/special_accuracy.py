"""Measure the largest error of each special function against mpmath, for docs/special.md.

An error is in ulp of the exact value, or of a wider `scale` where the function's own condition
allows no better. The tests use these references and samples too.
"""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from mpmath import mp, mpf
from numpy.typing import NDArray

import hawk

Floats = NDArray[np.floating]
#: Draws so many arguments, for a float type.
Sampler = Callable[[np.random.Generator, int, np.finfo], list[Floats]]
# From this shape on mpmath's series are slow, and a quadrature takes over.
_LARGE = 300


class Function(NamedTuple):
    exact: Callable[..., mpf]
    sampler: Sampler
    #: The size in whose ulp an error counts, from the exact value and the arguments.
    scale: Callable[..., mpf] = lambda y, *_: y


def _spread(rng: np.random.Generator, n: int, low: float, high: float) -> Floats:
    return np.exp2(rng.uniform(np.log2(low), np.log2(high), n))


def _mixed(rng: np.random.Generator, *parts: Floats) -> Floats:
    """Each item from one of the parts."""
    return np.choose(rng.integers(len(parts), size=len(parts[0])), parts)


def line(*widths: float, near: tuple[float, ...] = ()) -> Sampler:
    """Floats of any size and sign, uniform ones of some widths, and those near some points."""

    def draw(rng: np.random.Generator, n: int, info: np.finfo) -> list[Floats]:
        signs = rng.choice([-1, 1], n)
        parts = [signs * _spread(rng, n, float(info.smallest_subnormal), float(info.max) / 2)]
        parts += [rng.uniform(-width, width, n) for width in widths]
        parts += [x + signs * _spread(rng, n, float(info.eps), 1) for x in near]
        return [_mixed(rng, *parts)]

    return draw


def chances(rng: np.random.Generator, n: int, info: np.finfo) -> list[Floats]:
    small = _spread(rng, n, float(info.eps), 0.5)
    tiny = _spread(rng, n, float(info.smallest_subnormal), 1)
    return [_mixed(rng, rng.random(n), small, 1 - small, 0.5 + small, tiny)]


def signed_chances(rng: np.random.Generator, n: int, info: np.finfo) -> list[Floats]:
    return [chances(rng, n, info)[0] * rng.choice([-1, 1], n)]


def pairs(rng: np.random.Generator, n: int, info: np.finfo) -> list[Floats]:
    return [line(1, 5, 50)(rng, n, info)[0] for _ in range(2)]


def _shapes(rng: np.random.Generator, n: int, highest: float) -> Floats:
    parts = [rng.uniform(0, width, n) for width in (2, 10, 100)]
    whole = rng.integers(1, 60, n) / 2
    return _mixed(rng, *parts, whole, _spread(rng, n, 1e-12, 1), _spread(rng, n, 1, highest))


def beta_shapes(rng: np.random.Generator, n: int, info: np.finfo) -> list[Floats]:
    wide = [_spread(rng, n, float(info.tiny), float(info.max) / 1e3) for _ in range(2)]
    return [_mixed(rng, _shapes(rng, n, 1e9), w, rng.uniform(-20, 20, n)) for w in wide]


def gamma_points(rng: np.random.Generator, n: int, info: np.finfo) -> list[Floats]:
    a = _shapes(rng, n, 1e18)
    around = [abs(a + width * rng.normal(size=n) * np.sqrt(a)) for width in (1, 12)]
    parts = rng.uniform(0, 5, n), a * _spread(rng, n, 0.1, 10), _spread(rng, n, 1e-30, 1e3)
    return [a, _mixed(rng, *around, *parts)]


def beta_points(rng: np.random.Generator, n: int, info: np.finfo) -> list[Floats]:
    a, b = _shapes(rng, n, 1e15), _shapes(rng, n, 1e15)
    spread = np.sqrt(1 / (a + 1) + 1 / (b + 1))
    odds = [(a + 1) / (b + 1) * np.exp(w * spread * rng.normal(size=n)) for w in (1, 10)]
    x = _mixed(rng, *(r / (1 + r) for r in odds), rng.random(n), chances(rng, n, info)[0])
    return [a, b, x]


def _integral(log_density: Callable[[mpf], mpf], step: mpf) -> mpf:
    """Of a density that falls from 0 on, over stretches that double."""
    start, ends = log_density(mpf(0)), [mpf(0), step]
    while log_density(ends[-1]) > start - 100:
        ends.append(2 * ends[-1])

    def ratio(u: mpf) -> mpf:
        with mp.workdps(70):
            return mp.exp(log_density(u * step) - start)

    with mp.workdps(24):
        area = mp.quad(ratio, [end / step for end in ends], method="gauss-legendre")
    return area * step * mp.exp(start)


def gamma_tails(a: mpf, x: mpf) -> tuple[mpf, mpf]:
    """P and Q."""
    way = 1 if x > a else -1
    if a < _LARGE:
        lesser = mp.gammainc(a, *((x, mp.inf) if x > a else (0, x)), regularized=True)
    else:
        log_x, norm = mp.log(x), mp.loggamma(a)
        lesser = _integral(
            lambda u: a * (log_x + way * u) - x * mp.exp(way * u) - norm,
            1 / (abs(x - a) + mp.sqrt(a)),
        )
    return (1 - lesser, lesser) if x > a else (lesser, 1 - lesser)


def betainc(a: mpf, b: mpf, x: mpf) -> mpf:
    if x in (0, 1):
        return x
    if max(a, b) < _LARGE:
        return mp.betainc(a, b, 0, x, regularized=True)
    way, start, norm = 1 if x > a / (a + b) else -1, mp.log(x / (1 - x)), betaln(a, b)

    def log_density(u: mpf) -> mpf:
        v = start + way * u
        return -a * mp.log1p(mp.exp(-v)) - b * mp.log1p(mp.exp(v)) - norm

    lesser = _integral(log_density, 1 / (abs(a - (a + b) * x) + mp.sqrt(min(a, b)) + 1))
    return 1 - lesser if way > 0 else lesser


def _is_pole(x: mpf) -> bool:
    return bool(x <= 0 and x == int(x))


def lgamma(x: mpf) -> mpf:
    return mp.inf if _is_pole(x) else mp.loggamma(x).real


def digamma(x: mpf) -> mpf:
    if _is_pole(x):
        return mp.nan
    return mp.digamma(x) if x > 0 else mp.digamma(1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x)


def betaln(a: mpf, b: mpf) -> mpf:
    with mp.extraprec(max(0, mp.mag(abs(a) + abs(b)))):
        return lgamma(a) + lgamma(b) - lgamma(a + b)


def erfcx(x: mpf) -> mpf:
    if x > 1e8:
        return (1 - 1 / (2 * x * x) + 3 / (4 * x**4)) / (x * mp.sqrt(mp.pi))
    return mp.exp(x * x) * mp.erfc(x) if x > -1e3 else mp.inf


def ndtr(x: mpf) -> mpf:
    return mp.ncdf(min(max(x, -1e3), 1e3))


def log_ndtr(x: mpf) -> mpf:
    return mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2 if x < 0 else mp.log1p(-ndtr(-x))


def ndtri(p: mpf) -> mpf:
    if p > 1e-10:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)
    return mp.findroot(lambda x: log_ndtr(x) - mp.log(p), -mp.sqrt(-2 * mp.log(p)))


def logaddexp(a: mpf, b: mpf) -> mpf:
    return max(a, b) + mp.log1p(mp.exp(-min(abs(a - b), 1e4)))


def scaled_bessel(n: int, x: mpf) -> mpf:
    return mp.besseli(n, x) * mp.exp(-abs(x))


def _beside_zeros(y: mpf, *arguments: mpf) -> mpf:
    """Reflection makes zeros out of terms that cancel, which are about as large as this."""
    return y if min(arguments) > 0 else max(abs(y), 1 + mp.log1p(-min(arguments)))


def _wave(y: mpf, x: mpf) -> mpf:
    return y if abs(x) < 1 else mp.sqrt(2 / (mp.pi * abs(x)))


def _tail(y: mpf, *_: mpf) -> mpf:
    """A tail is an exponential, which magnifies the rounding of its exponent."""
    return y * (1 - mp.log(y)) if y else y


FUNCTIONS = {
    "gamma": Function(
        lambda x: mp.nan if _is_pole(x) else mp.gamma(min(x, 1e3)), line(3, 12, 40, 190, near=(-3,))
    ),
    "lgamma": Function(lgamma, line(3, 12, 200, near=(1, 2, -3)), _beside_zeros),
    "digamma": Function(digamma, line(3, 12, 200, near=(1.4616321449683623, -3)), _beside_zeros),
    "betaln": Function(betaln, beta_shapes, lambda y, a, b: max(abs(y), 1, abs(lgamma(min(a, b))))),
    "gammainc": Function(lambda a, x: gamma_tails(a, x)[0], gamma_points, _tail),
    "gammaincc": Function(lambda a, x: gamma_tails(a, x)[1], gamma_points, _tail),
    "betainc": Function(betainc, beta_points, _tail),
    "erfcx": Function(erfcx, line(1, 5, 30, 1000)),
    "erfinv": Function(mp.erfinv, signed_chances),
    "ndtr": Function(ndtr, line(1, 5, 15, 40)),
    "ndtri": Function(ndtri, chances),
    "log_ndtr": Function(log_ndtr, line(1, 5, 15, 40, 1000)),
    "expit": Function(lambda x: 1 / (1 + mp.exp(-max(min(x, 1e4), -1e4))), line(1, 5, 100, 800)),
    "logit": Function(lambda p: mp.log(p) - mp.log1p(-p) if p != 0.5 else mpf(0), chances),
    "logaddexp": Function(logaddexp, pairs, lambda y, a, b: max(abs(y), min(1, abs(max(a, b))))),
    "xlogy": Function(lambda x, y: x * mp.log(y) if y > 0 else mp.nan, pairs),
    "i0": Function(lambda x: mp.besseli(0, x), line(2, 10, 100, 720)),
    "i1": Function(lambda x: mp.besseli(1, x), line(2, 10, 100, 720)),
    "i0e": Function(lambda x: scaled_bessel(0, x), line(2, 10, 100)),
    "i1e": Function(lambda x: scaled_bessel(1, x), line(2, 10, 100)),
    "j0": Function(mp.j0, line(2, 6, 20, 1000), _wave),
    "j1": Function(mp.j1, line(2, 6, 20, 1000), _wave),
    "sinc": Function(mp.sincpi, line(1, 5, 1000, near=(1, 2))),
}


def arguments_of(name: str, dtype: Any, points: int) -> list[Floats]:
    drawn = FUNCTIONS[name].sampler(np.random.default_rng(0), points, np.finfo(dtype))
    return [x.astype(dtype) for x in drawn]


def error(name: str, got: np.floating, *arguments: np.floating) -> float:
    """In ulp. A wrong infinity or NaN counts as inf."""
    function, info = FUNCTIONS[name], np.finfo(got.dtype)
    with mp.workdps(70):
        given = [mpf(float(x)) for x in arguments]
        exact = function.exact(*given)
        if mp.isnan(exact) or np.isnan(got):
            return 0.0 if mp.isnan(exact) and np.isnan(got) else np.inf
        if abs(exact) > float(info.max):
            return 0.0 if got == np.inf * float(mp.sign(exact)) else np.inf
        size = max(abs(function.scale(exact, *given)), float(info.tiny))
        return float(mp.ldexp(abs(float(got) - exact), info.nmant + 1 - mp.frexp(size)[1]))


def worst(name: str, dtype: Any, points: int) -> tuple[float, list[float]]:
    """The largest error, and the arguments that have it."""
    arguments = arguments_of(name, dtype, points)
    rows = zip(getattr(hawk.math, name)(*arguments), *arguments, strict=True)
    return max((error(name, *row), [*map(float, row[1:])]) for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=FUNCTIONS, help="functions (default: all)")
    parser.add_argument("--points", type=int, default=4000, help="random points for each")
    options = parser.parse_args()
    for name in options.names:
        for dtype in np.dtype(np.float64), np.dtype(np.float32):
            largest, place = worst(name, dtype, options.points)
            print(f"{name:9} {dtype} {largest:6.2f} ulp at {place}", flush=True)


if __name__ == "__main__":
    main()
