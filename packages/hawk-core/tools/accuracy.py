"""Measure the largest error of each elementary function, for the table in docs/math.md.

float32 results are judged by NumPy's float64 functions, and float64 results by its long double
ones. NumPy lacks erf and erfc, so those go to `math` and mpmath, on fewer points.
"""

import argparse
import math
from collections.abc import Callable, Iterator

import mpmath
import numpy as np
from numpy.typing import NDArray

import hawk
from hawk import Scalar

Floats = NDArray[np.floating]
Batches = Iterator[tuple[Floats, ...]]

BATCH = 1 << 16
BINARY = ["power", "arctan2", "hypot"]
ERROR_FUNCTIONS = ["erf", "erfc"]
NAMES = [
    *["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt"],
    *["sin", "cos", "tan", "arcsin", "arccos", "arctan"],
    *["sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"],
    *ERROR_FUNCTIONS,
    *BINARY,
]
MPMATH_SLOWDOWN = 32


def kernel_of(name: str) -> Callable[..., Floats]:
    function = getattr(hawk.math, name)

    def unary(x: Scalar):
        return function(x)

    def binary(x: Scalar, y: Scalar):
        return function(x, y)

    return hawk.kernel(binary if name in BINARY else unary)


def draw(rng: np.random.Generator, dtype: np.dtype) -> Floats:
    """A batch in equal parts: any bit pattern, uniform at several scales, near 0 and near 1."""
    info, size = np.finfo(dtype), BATCH // 8
    signs = rng.choice([-1, 1], size)
    parts = [
        np.frombuffer(rng.bytes(size * dtype.itemsize), dtype),
        *(rng.uniform(-width, width, size) for width in (1, 2, 6, 30, 1.1 * info.maxexp)),
        signs * 2 ** rng.uniform(-60, 60, size),
        1 + signs * 2 ** rng.uniform(-info.nmant, 0, size),
    ]
    return np.concatenate([part.astype(dtype) for part in parts])


def random_batches(name: str, dtype: np.dtype, points: int) -> Batches:
    rng = np.random.default_rng(0)
    for _ in range(max(1, points // BATCH)):
        x = draw(rng, dtype)
        if name not in BINARY:
            yield (x,)
            continue
        y = draw(rng, dtype)
        if name == "power":
            # Half of the exponents spread the results over the whole range.
            x = np.where(rng.random(BATCH) < 0.1, x, abs(x))
            aimed = rng.uniform(-1.1, 1.1, BATCH) * np.finfo(dtype).maxexp / np.log2(abs(x))
            y = np.where(rng.random(BATCH) < 0.5, aimed, rng.permutation(y))
            y = np.where(x < 0, np.rint(y), y).astype(dtype)
        yield x, y


def every_float32(low: float, high: float) -> Batches:
    first, last = np.array([low, high], np.float32).view(np.uint32).tolist()
    for start in range(first, last + 1, BATCH):
        x = np.arange(start, min(start + BATCH, last + 1), dtype=np.uint32).view(np.float32)
        yield (x,)
        yield (-x,)


def long_error_function(name: str, x: float) -> np.longdouble:
    with mpmath.workprec(80):
        # Clipping changes no rounded result, and spares mpmath the huge arguments.
        value = getattr(mpmath, name)(min(max(x, -30.0), 30.0))
        return np.longdouble(mpmath.nstr(value, 24))


def reference(name: str, operands: tuple[Floats, ...]) -> Floats:
    is_single = operands[0].dtype == np.float32
    if name not in ERROR_FUNCTIONS:
        wide = np.float64 if is_single else np.longdouble
        return getattr(np, name)(*(operand.astype(wide) for operand in operands))
    if is_single:
        return np.fromiter(map(getattr(math, name), operands[0].tolist()), np.float64)
    return np.array([long_error_function(name, x) for x in operands[0].tolist()])


def ulps(got: Floats, exact: Floats) -> Floats:
    """Errors in units of the spacing at the exact value. A wrong special value counts as inf."""
    info, nearest = np.finfo(got.dtype), exact.astype(got.dtype)
    binade = np.frexp(np.maximum(abs(exact), info.smallest_normal))[1] - 1
    errors = np.ldexp(abs(got - exact), info.nmant - binade)
    errors[np.isnan(errors)] = np.inf
    errors[(np.isinf(got) & (got == nearest)) | (np.isnan(got) & np.isnan(exact))] = 0
    return errors


def worst(name: str, batches: Batches) -> str:
    kernel, largest, place = kernel_of(name), -1.0, ""
    for operands in batches:
        errors = ulps(kernel(*operands), reference(name, operands))
        at = errors.argmax()
        if errors[at] > largest:
            largest, place = float(errors[at]), ", ".join(str(x[at]) for x in operands)
    return f"{largest:5.3f} ulp at {place}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help="functions (default: all)")
    parser.add_argument("--points", type=int, default=1 << 24, help="random points for each")
    parser.add_argument(
        "--every-float32",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="try instead each float32 of these magnitudes, on the functions of one argument",
    )
    options = parser.parse_args()
    if not options.every_float32 and np.finfo(np.longdouble).nmant < 63:
        parser.error("long double is too short here to judge float64; use --every-float32")
    for name in options.names:
        if options.every_float32:
            if name not in BINARY:
                print(f"{name:8} float32", worst(name, every_float32(*options.every_float32)))
            continue
        for dtype in np.dtype(np.float64), np.dtype(np.float32):
            by_mpmath = name in ERROR_FUNCTIONS and dtype == np.float64
            points = options.points // (MPMATH_SLOWDOWN if by_mpmath else 1)
            print(f"{name:8} {dtype}", worst(name, random_batches(name, dtype, points)))


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main()
