"""Generate the polynomials and split constants of `hawk.math.routines.coefficients`.

Run with no argument to rewrite that module, or with `--print` to see its text.
"""

import argparse
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mpmath import mp, mpf

ROUTINES = Path(__file__).parents[1] / "src/hawk/math/routines"
WORKING_BITS = 320
PRECISIONS = {"F64": 53, "F32": 24}
# Enough to reduce the greatest float64, with four floats to spare.
TWO_OVER_PI_BITS = 1280
GRID_POINTS_PER_TERM = 24

Function = Callable[[mpf], mpf]


@dataclass(frozen=True)
class Fit:
    """A polynomial P that makes `weight * (P - target)` least over an interval.

    The weight turns an error of P into the relative error of the routine's result.
    """

    name: str
    meaning: str
    target: Function
    weight: Function
    terms: tuple[int, int]
    interval: tuple[mpf, mpf]
    float32_interval: tuple[mpf, mpf] | None = None


def rounded(value: mpf, precision: int, rounding: str = "n") -> mpf:
    return mp.fadd(value, 0, prec=precision, rounding=rounding)


def extrema(errors: Sequence[mpf], count: int) -> list[int]:
    """Pick `count` places where the error peaks with alternating sign, keeping the largest."""
    peaks = [0]
    for place, error in enumerate(errors):
        if (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(place)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = place
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


class Grid:
    """A fit's target and weight at Chebyshev points, and the steps that work on them."""

    def __init__(self, fit: Fit, interval: tuple[mpf, mpf], terms: int) -> None:
        low, high = interval
        size = GRID_POINTS_PER_TERM * (terms + 1)
        angles = [mp.pi * (2 * i + 1) / (2 * size) for i in range(size)]
        self.terms = terms
        self.points = [(low + high) / 2 - (high - low) / 2 * mp.cos(angle) for angle in angles]
        self.targets = [fit.target(point) for point in self.points]
        self.weights = [abs(fit.weight(point)) for point in self.points]

    def errors(self, coefficients: Sequence[mpf]) -> list[mpf]:
        errors = []
        for point, target, weight in zip(self.points, self.targets, self.weights, strict=True):
            value = mpf(0)
            for coefficient in reversed(coefficients):
                value = value * point + coefficient
            errors.append(weight * (value - target))
        return errors

    def minimax(self) -> list[mpf]:
        """Remez's exchange, until the peaks of the error are level to one part in a thousand."""
        places = [
            GRID_POINTS_PER_TERM * i + GRID_POINTS_PER_TERM // 3 for i in range(self.terms + 1)
        ]
        for _ in range(40):
            rows = [
                [self.points[place] ** j for j in range(self.terms)]
                + [(-1) ** i / self.weights[place]]
                for i, place in enumerate(places)
            ]
            *coefficients, level = mp.lu_solve(rows, [self.targets[place] for place in places])
            errors = self.errors(coefficients)
            if max(map(abs, errors)) <= abs(level) * 1.001:
                return coefficients
            places = extrema(errors, self.terms + 1)
        raise ArithmeticError("the exchange did not converge")

    def representable(self, exact: Sequence[mpf], precision: int) -> list[mpf]:
        """Round from the lowest term up, letting the higher terms make up for each rounding.

        This is Babai's nearest plane, in the weighted least-squares norm over the grid.
        """
        last = self.terms - 1
        powers = [weight**2 for weight in self.weights]
        moments = []
        for _ in range(2 * last + 1):
            moments.append(mp.fsum(powers))
            powers = [power * point for power, point in zip(powers, self.points, strict=True)]
        falling = range(last, -1, -1)
        factor = mp.cholesky(mp.matrix([[moments[i + j] for j in falling] for i in falling]))
        chosen: list[mpf] = []
        for j in range(self.terms):
            drift = mp.fsum(factor[last - i, last - j] * (chosen[i] - exact[i]) for i in range(j))
            chosen.append(rounded(exact[j] - drift / factor[last - j, last - j], precision))
        return chosen


def of_square(function: Function) -> Function:
    """Restate a function of r as one of z = r*r."""
    return lambda z: function(mp.sqrt(z))


def erfc_fit_argument(t: mpf) -> mpf:
    return ERFC_CENTRE * (1 + t) / (1 - t)


def erfc_slope(t: mpf) -> mpf:
    a = erfc_fit_argument(t)
    return (mp.exp(-a * a) / mp.erfc(a) - 1) / a


def erfc_weight(t: mpf) -> mpf:
    a = erfc_fit_argument(t)
    return a * mp.exp(a * a) * mp.erfc(a)


ERFC_CENTRE = 3
# Beyond these, erf rounds to 1 and erfc to 0.
ERF_LIMITS = (6.0, 4.0)
ERFC_LIMITS = (27.5, 10.25)


def fits() -> list[Fit]:
    # Rounding in a range reduction lets the argument stray a little past its nominal interval.
    half_ln2 = mp.ln2 / 2 * mpf("1.0001")
    half = mpf("0.5011")
    log_square = ((mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)) ** 2 * mpf("1.00001")
    zero, quarter = mpf(0), mpf(1) / 4
    quadrant = (zero, (mp.pi / 4 * mpf("1.00001")) ** 2)
    wide_quadrant = (zero, (mp.pi / 4 * mpf("1.01")) ** 2)
    erfc_ends = [mpf(limit - ERFC_CENTRE) / (limit + ERFC_CENTRE) for limit in ERFC_LIMITS]
    return [
        Fit(
            "EXP",
            "exp(r) = 1 + r + r^2 P(r)",
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / mp.exp(r),
            (10, 5),
            (-half_ln2, half_ln2),
        ),
        Fit(
            "EXPM1",
            "expm1(r) = r + r^2 P(r)",
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / mp.expm1(r),
            (11, 6),
            (-half_ln2, half_ln2),
        ),
        Fit(
            "EXP2",
            "2^r = 1 + r P(r)",
            lambda r: mp.expm1(r * mp.ln2) / r,
            lambda r: r / 2**r,
            (11, 6),
            (-half, half),
        ),
        Fit(
            "LOG",
            "2 atanh(s) = 2 s + s^3 P(s^2)",
            of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
            lambda z: z / 2,
            (7, 3),
            (zero, log_square),
        ),
        Fit(
            "QUICK_LOG2",
            "2 atanh(s) / log(2) = s P(s^2), accurate beside 1",
            of_square(lambda s: 2 * mp.atanh(s) / s / mp.ln2),
            mp.sqrt,
            (7, 4),
            (zero, log_square),
        ),
        Fit(
            "PRECISE_LOG",
            "3 atanh(s) = 3 s + s^3 + s^5 P(s^2)",
            of_square(lambda s: (3 * (mp.atanh(s) - s) - s**3) / s**5),
            lambda z: z**2 / 3,
            (7, 3),
            (zero, log_square),
        ),
        Fit(
            "SIN",
            "sin(r) = r + r^3 P(r^2)",
            of_square(lambda r: (mp.sin(r) - r) / r**3),
            of_square(lambda r: r**3 / mp.sin(r)),
            (6, 3),
            quadrant,
            wide_quadrant,
        ),
        Fit(
            "COS",
            "cos(r) = 1 + r^2 P(r^2)",
            of_square(lambda r: (mp.cos(r) - 1) / r**2),
            of_square(lambda r: r**2 / mp.cos(r)),
            (7, 4),
            quadrant,
            wide_quadrant,
        ),
        Fit(
            "ARCSIN",
            "asin(r) = r + r^3 P(r^2)",
            of_square(lambda r: (mp.asin(r) - r) / r**3),
            of_square(lambda r: r**3 / mp.asin(r)),
            (12, 5),
            (zero, quarter),
        ),
        Fit(
            "ARCTAN",
            "atan(t) = t + t^3 P(t^2)",
            of_square(lambda t: (mp.atan(t) - t) / t**3),
            of_square(lambda t: t**3 / mp.atan(t)),
            (12, 5),
            (zero, quarter),
        ),
        Fit(
            "CBRT",
            "w^(-1/3) = P(1 - w)",
            lambda e: 1 / mp.cbrt(1 - e),
            lambda e: mp.cbrt(1 - e),
            (7, 4),
            (mpf("-0.11"), mpf("0.11")),
        ),
        Fit(
            "ERF",
            "erfc(a) = exp(-a - a P(a))",
            lambda a: -mp.log(mp.erfc(a)) / a - 1,
            lambda a: a * mp.erfc(a) / mp.erf(a),
            (25, 9),
            (zero, mpf(ERF_LIMITS[0])),
            (zero, mpf(ERF_LIMITS[1])),
        ),
        Fit(
            "ERFC",
            "erfc(a) = exp(-a^2) / (1 + a P(t)), where t = (a - ERFC_CENTRE) / (a + ERFC_CENTRE)",
            erfc_slope,
            erfc_weight,
            (26, 11),
            (mpf(-1), erfc_ends[0]),
            (mpf(-1), erfc_ends[1]),
        ),
    ]


def polynomial_lines(fit: Fit) -> Iterator[str]:
    yield f"# {fit.meaning}"
    yield f"{fit.name} = {{"
    intervals = (fit.interval, fit.float32_interval or fit.interval)
    for (name, bits), terms, interval in zip(PRECISIONS.items(), fit.terms, intervals, strict=True):
        grid = Grid(fit, interval, terms)
        coefficients = grid.representable(grid.minimax(), bits)
        error = max(map(abs, grid.errors(coefficients)))
        yield f"    Type.{name}: (  # relative error 2^{float(mp.log(error, 2)):.1f}"
        yield from (f"        {float(coefficient)!r}," for coefficient in coefficients)
        yield "    ),"
    yield "}"


def tuple_lines(name: str, note: str, values: Sequence[mpf]) -> Iterator[str]:
    yield f"{name} = (  # {note}"
    # The formatter spells an exponent with no plus sign.
    yield from (f"    {float(value)!r},".replace("e+", "e") for value in values)
    yield ")"


def normal_factor(w: mpf) -> mpf:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.sqrt(2) * mp.erfinv(x) / x


def normal_lines() -> Iterator[str]:
    """Random draws are made in float64 alone.

    The ratio interpolates at Chebyshev points of log(s), which comes within a bit of the best.
    """

    def slope(s: mpf) -> mpf:
        return (normal_factor(-2 * mp.log(s)) - mp.sqrt(mp.pi / 2)) / (1 - s)

    above, below = 11, 12
    count = above + below - 1
    angles = [mp.pi * (2 * i + 1) / (2 * count) for i in range(count)]
    points = [mp.exp(-mpf("3.125") * (1 + mp.cos(angle)) / 2) for angle in angles]
    values = [slope(s) for s in points]
    rows = [
        [s**j for j in range(above)] + [-value * s**j for j in range(1, below)]
        for s, value in zip(points, values, strict=True)
    ]
    solution = list(mp.lu_solve(rows, values))
    yield "# sqrt(2) erfinv(x) / x = sqrt(pi / 2) + (1 - s) P(s) / Q(s), where s = sqrt(1 - x^2)"
    yield from tuple_lines("NORMAL_ABOVE", "P", solution[:above])
    yield from tuple_lines("NORMAL_BELOW", "Q", [1, *solution[above:]])


def normal_tail_lines() -> Iterator[str]:
    yield "# sqrt(2) erfinv(x) = x P(t), where w = -log(1 - x^2)"
    for name, centre, reach, terms in (("NORMAL_TAIL", 3.25, 0.75, 19), ("NORMAL_FAR", 5, 1, 16)):
        target = functools.cache(lambda t, centre=centre: normal_factor((t + centre) ** 2))
        interval, variable = (-mpf(reach), mpf(reach)), f"sqrt(w) - {centre}"
        fit = Fit(name, variable, target, lambda t, f=target: 1 / f(t), (terms, 0), interval)
        grid = Grid(fit, interval, terms)
        coefficients = grid.representable(grid.minimax(), PRECISIONS["F64"])
        error = float(mp.log(max(map(abs, grid.errors(coefficients))), 2))
        yield from tuple_lines(name, f"t = {variable}; relative error 2^{error:.1f}", coefficients)


def factorial_lines() -> Iterator[str]:
    yield "# log(k!) - (k log(k) - k), for the k at which Stirling's series falls short"
    yield "FACTORIAL_EXCESS = ("
    yield from (f"    {float(mp.log(mp.factorial(k) / k**k) + k)!r}," for k in range(16))
    yield ")"


def split_lines(name: str, meaning: str, value: mpf, roundings: str) -> Iterator[str]:
    """A constant as a sum of floats, each rounded to nearest ("n") or down ("d")."""
    yield f"# {meaning}"
    yield f"{name} = {{"
    for type_name, bits in PRECISIONS.items():
        parts: list[mpf] = []
        for rounding in roundings:
            parts.append(rounded(value - mp.fsum(parts), bits, rounding))
        yield f"    Type.{type_name}: {tuple(map(float, parts))!r},"
    yield "}"


def huge_angle_lines() -> Iterator[str]:
    with mp.workprec(WORKING_BITS + TWO_OVER_PI_BITS):
        digits = f"{int(mp.floor(mp.ldexp(2 / mp.pi, TWO_OVER_PI_BITS))):x}"
    yield "# 2/pi, rounded down, in units of 2^-TWO_OVER_PI_BITS"
    yield f"TWO_OVER_PI_BITS = {TWO_OVER_PI_BITS}"
    yield "TWO_OVER_PI = int("
    yield "\n".join(f'    "{digits[i : i + 80]}"' for i in range(0, len(digits), 80)) + ","
    yield "    16,"
    yield ")"


def sections() -> Iterator[Iterator[str]]:
    yield split_lines("LN2", "log(2)", +mp.ln2, "nn")
    yield split_lines("LOG2_E", "log2(e)", 1 / mp.ln2, "nn")
    yield split_lines("LOG10_E", "log10(e)", 1 / mp.ln10, "nn")
    yield split_lines("TWO_THIRDS_LOG2_E", "2 log2(e) / 3", 2 / mp.ln2 / 3, "nn")
    yield split_lines("HALF_PI", "pi/2", mp.pi / 2, "nn")
    positive = "in positive parts, so that"
    yield split_lines("LOG10_2", f"log10(2) {positive} infinity survives", mp.log10(2), "dn")
    yield split_lines("QUADRANT", f"pi/2 {positive} -0.0 survives", mp.pi / 2, "ddd")
    yield huge_angle_lines()
    yield iter(
        [
            f"ERF_LIMIT = {{Type.F64: {ERF_LIMITS[0]}, Type.F32: {ERF_LIMITS[1]}}}",
            f"ERFC_LIMIT = {{Type.F64: {ERFC_LIMITS[0]}, Type.F32: {ERFC_LIMITS[1]}}}",
            f"ERFC_CENTRE = {float(ERFC_CENTRE)}",
        ]
    )
    yield from map(polynomial_lines, fits())
    yield normal_lines()
    yield normal_tail_lines()
    yield factorial_lines()


HEADER = '''"""Constants of the routines, written by tools/coefficients.py: edit that instead.

A split constant is the sum of its parts. A polynomial P lists its lowest term first.
"""

from hawk.ir.types import Type'''


def module_text() -> str:
    with mp.workprec(WORKING_BITS):
        return "\n\n".join([HEADER, *("\n".join(lines) for lines in sections())]) + "\n"


def write(file: str, text: Callable[[], str], description: str) -> None:
    """The command of a script that writes one module of the routines."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--print", action="store_true", help="print the module, writing nothing")
    if parser.parse_args().print:
        print(text(), end="")
    else:
        (ROUTINES / file).write_text(text(), encoding="utf-8")


if __name__ == "__main__":
    write("coefficients.py", module_text, __doc__)
