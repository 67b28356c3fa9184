"""What to write in place of a function, an attribute or a name that a kernel lacks."""

import builtins

import numpy as np

import hawk.math
from hawk.errors import suggestion
from hawk.frontend.values.objects import is_array
from hawk.frontend.values.tables import TableView
from hawk.library.generator import DRAWS

_GENERATOR = "make a generator inside the kernel, with hawk.math.rng(seed), and use its methods"
_CHOICE = "write 'a if test else b', np.where(test, a, b) or np.select"
_FUNCTIONS = {
    **dict.fromkeys(("map", "filter", "vectorize"), "write a comprehension"),
    "piecewise": _CHOICE,
    **dict.fromkeys(("copy", "deepcopy"), "use the array's own .copy()"),
    **dict.fromkeys(("einsum", "inner", "tensordot", "vdot"), "use @, dot or outer"),
    **dict.fromkeys(("float32", "float16"), "a kernel has one precision, so leave the cast out"),
    **dict.fromkeys(("breakpoint", "set_trace"), "use print, on eagle.deploy(kernel, ('numpy',))"),
    "array_equal": "write all(a == b)",
    "at": "write table[i] += x",
    "digitize": "use np.searchsorted",
    "isin": "write 'x in (a, b)'",
    "nan_to_num": "write np.where(np.isfinite(x), x, 0)",
    "poly1d": "use np.polyval",
    "reduce": "write a for loop",
    "split": "take slices",
}


def for_function(function: object, name: str) -> str:
    """What to write in place of a function that a kernel cannot call."""
    owner = type(getattr(function, "__self__", None))
    modules = [getattr(x, "__module__", None) or "" for x in (function, owner)]
    if any(module == "random" or module.startswith("numpy.random") for module in modules):
        return _GENERATOR  # no sample could share their state
    if name in hawk.math.__all__:
        return f"use hawk.math.{name}"
    if name in _FUNCTIONS:
        return _FUNCTIONS[name]
    if any(module.startswith("scipy.interpolate") for module in modules):
        return "make a CubicSpline or a PPoly of it above the kernel, or tabulate it for np.interp"
    return "use hawk.math or a plain Python helper, or compute the value above the kernel"


def for_name(name: str) -> str:
    """How to define a name that is missing."""
    is_math = name in hawk.math.__all__
    return f"write 'from hawk.math import {name}'" if is_math else "define or import it"


def for_attribute(owner: object, name: str) -> str:
    """What to write in place of an attribute that a run-time value lacks."""
    if isinstance(owner, TableView):
        if name in ("append", "extend"):
            return "its length is fixed, so pass a whole one and assign to its items"
        return f"index it, or loop over it, as in 'for item in {owner.slot.name}'"
    if not is_array(owner):
        return "it is one sample's plain number, so use it as it is, or use hawk.math"
    if name in ("fill", "sort"):
        return "write v[:] = x" if name == "fill" else "write v = np.sort(v)"
    if name == "append":
        return "write v = np.append(v, x)"
    return "write it out by its items" if hasattr(np.ndarray, name) else "index it, as in v[0]"


def for_constant_attribute(owner: object, name: str) -> str:
    """The end of the message for a Python object's missing attribute, from its "; " on."""
    if owner is hawk.math.rng or (owner is hawk.math and name in DRAWS):
        return f"; write hawk.math.rng(seed).{name}(...)"
    if owner is hawk and name in hawk.math.__all__:
        return f"; write hawk.math.{name}"
    if owner is hawk.math and any(hasattr(home, name) for home in (builtins, np)):
        return f"; try {name if hasattr(builtins, name) else f'np.{name}'}"
    return suggestion(name, dir(owner)) or "; give it one above the kernel, or mend the name"
