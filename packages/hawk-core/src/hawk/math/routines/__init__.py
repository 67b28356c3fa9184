"""The elementary and special functions, in the kernel language for the compiler to inline.

No routine runs as Python. They are compiled without contraction, so every fma is written out.
They choose with `where`, and combine conditions with `&` and `|`, where a branch would cost more.
"""

from collections.abc import Callable
from importlib import import_module

# A routine is in the module of its own name, unless it shares one of these.
_MODULES = {
    "bessel": ("i0", "i0e", "i1", "i1e", "j0", "j1"),
    "division": ("floordiv", "fmod", "mod"),
    "error_function": ("erf", "erfc"),
    "exponential": ("exp", "exp2", "expm1"),
    "gamma_function": ("betaln", "digamma", "gamma", "lgamma"),
    "half_turns": ("sinc",),
    "hurwitz": ("zeta", "zeta_gap"),
    "hyperbolic": ("cosh", "sinh", "tanh"),
    "incomplete_beta": ("beta_density", "betainc"),
    "incomplete_gamma": (
        "gamma_density",
        "gamma_score",
        "gammainc",
        "gammainc_by_shape",
        "gammaincc",
    ),
    "inverse_hyperbolic": ("arccosh", "arcsinh", "arctanh"),
    "inverse_trigonometric": ("arccos", "arcsin", "arctan", "arctan2"),
    "logarithm": ("log", "log10", "log1p", "log2"),
    "logistic": ("expit", "logaddexp", "logit", "xlogy"),
    "normal": ("erfc_ratio", "erfcx", "erfinv", "log_ndtr", "ndtr", "ndtri"),
    "philox": ("philox_high", "philox_low"),
    "representation": ("gcd", "ldexp", "nextafter"),
    "roots": ("cbrt", "hypot"),
    "trigonometric": ("cos", "sin", "tan"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}


def routine(name: str) -> Callable[..., object]:
    """The function that the operation `name` expands into. Only its module is imported."""
    module = import_module(f"{__name__}.{_HOMES.get(name, name)}")
    function: Callable[..., object] = getattr(module, name)
    return function
