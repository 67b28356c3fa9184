"""Which methods a generator of random numbers has in a kernel."""

from types import FunctionType, MethodType

from hawk.frontend.refusal import Refusal
from hawk.library.written import on_arrays

#: The methods in each module of `hawk.math.draws`. A kernel loads only those that it calls.
_MODULES = {
    "basic": (
        *("random", "uniform", "normal", "standard_normal", "lognormal", "exponential"),
        *("standard_exponential", "integers", "poisson"),
    ),
    "gamma_family": (
        *("gamma", "standard_gamma", "beta", "chisquare", "noncentral_chisquare", "standard_t"),
    ),
    "quantiles": ("weibull", "laplace", "triangular", "geometric"),
    "counts": ("binomial", "negative_binomial"),
    "multivariate": ("multinomial", "dirichlet"),
    "correlated": ("multivariate_normal",),
    "choices": ("choice", "permutation", "shuffle"),
}
DRAWS = {name: module for module, names in _MODULES.items() for name in names}
_OTHER_DRAWS = {
    **dict.fromkeys(("rand", "random_sample"), "use random(size)"),
    **dict.fromkeys(("randn", "gauss"), "use normal(loc, scale, size)"),
    "randint": "use integers(low, high)",
}


def function_of(name: str) -> FunctionType:
    """Loads the function that is one of the `DRAWS`."""
    return on_arrays(f"draws.{DRAWS[name]}", name)


def method_of(generator: object, name: str) -> MethodType:
    """Gives an attribute of a random generator, which must be one of its draws."""
    if name not in DRAWS:
        remedy = _OTHER_DRAWS.get(name) or f"it has {', '.join(DRAWS)}"
        raise Refusal(f"in a kernel, a generator has no {name!r}; {remedy}")
    return MethodType(function_of(name), generator)
