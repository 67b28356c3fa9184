"""Which methods a generator of random numbers has in a kernel."""

from hawk.frontend.refusal import Refusal

#: The methods of `hawk.math.draws.Generator` that a kernel may call.
DRAWS = (
    *("random", "uniform", "normal", "standard_normal", "lognormal", "exponential"),
    *("standard_exponential", "integers", "poisson"),
)
_OTHER_DRAWS = {
    **dict.fromkeys(("rand", "random_sample"), "use random(size)"),
    **dict.fromkeys(("randn", "gauss"), "use normal(loc, scale, size)"),
    "randint": "use integers(low, high)",
    "choice": "index by integers(len(a)), or by np.searchsorted(np.cumsum(p)[:-1], random())",
    "binomial": "count random() < p in a loop",
    "multivariate_normal": "write mean + cholesky(cov) @ standard_normal(len(mean))",
}


def method_of(generator: object, name: str) -> object:
    """Gives an attribute of a random generator, which must be one of its draws."""
    if name not in DRAWS:
        remedy = _OTHER_DRAWS.get(name) or f"it has {', '.join(DRAWS)}"
        raise Refusal(f"in a kernel, a generator has no {name!r}; {remedy}")
    return getattr(generator, name)
