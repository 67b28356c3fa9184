"""The elementary functions, written in the kernel language for the compiler to inline.

No routine runs as Python. They are compiled without contraction, so every fma is written out.
They choose with `where`, and combine conditions with `&` and `|`, where a branch would cost more.
"""

from collections.abc import Callable
from importlib import import_module

# A routine is in the module of its own name, unless it shares one of these.
_MODULES = {
    "division": ("floordiv", "fmod", "mod"),
    "error_function": ("erf", "erfc"),
    "exponential": ("exp", "exp2", "expm1"),
    "hyperbolic": ("cosh", "sinh", "tanh"),
    "inverse_hyperbolic": ("arccosh", "arcsinh", "arctanh"),
    "inverse_trigonometric": ("arccos", "arcsin", "arctan", "arctan2"),
    "logarithm": ("log", "log10", "log1p", "log2"),
    "philox": ("philox_high", "philox_low"),
    "roots": ("cbrt", "hypot"),
    "trigonometric": ("cos", "sin", "tan"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}


def routine(name: str) -> Callable[..., object]:
    """The function that the operation `name` expands into. Only its module is imported."""
    module = import_module(f"{__name__}.{_HOMES.get(name, name)}")
    function: Callable[..., object] = getattr(module, name)
    return function
