"""The gamma family, the formulas and the counts against SciPy, at usual and extreme parameters."""

import functools
import subprocess
import sys

import mpmath
import numpy as np
import pytest
from laws import QUANTILES, UNLIKELY, N, drawing, fit, fit_anywhere, slow_but
from scipy import stats

import eagle
import hawk
from hawk import Index, Param, Scalar  # noqa: F401 (the text of a kernel sees the names here)
from hawk.math.draws import binomials

FLOATS = "a: Scalar, b: Scalar"
LAWS = {
    "g.gamma(a, b)": (
        lambda a, b: stats.gamma(a, scale=b),
        [(0.01, 1), (0.5, 2), (0.999, 1), (1, 1), (1.7, 1e-200), (30, 1), (1e5, 1e200)],
    ),
    "g.standard_gamma(a)": (lambda a, b: stats.gamma(a), [(0.2, 0), (4, 0)]),
    "g.beta(a, b)": (stats.beta, [(0.5, 0.5), (2, 5), (1, 1), (0.02, 3), (1e6, 3), (1e5, 2e5)]),
    "g.chisquare(a)": (lambda a, b: stats.chi2(a), [(0.03, 0), (1, 0), (2, 0), (1e5, 0)]),
    "g.noncentral_chisquare(a, b)": (
        stats.ncx2,
        [(0.05, 0.5), (1, 19), (3, 21), (3, 0), (2, 1e6), (1e5, 3)],
    ),
    "g.standard_t(a)": (lambda a, b: stats.t(a), [(0.2, 0), (1, 0), (4.5, 0), (1e15, 0)]),
    "g.weibull(a)": (lambda a, b: stats.weibull_min(a), [(0.02, 0), (1.5, 0), (1e9, 0)]),
    "g.laplace(a, b)": (stats.laplace, [(3, 0.5), (0, 1e-300), (-1e300, 1e300)]),
    "g.triangular(0, a, b)": (
        lambda a, b: stats.triang(a / b, scale=b),
        [(1, 4), (0, 1), (2, 2), (1e-300, 3e-300), (1e300, 3e300)],
    ),
    "g.geometric(a)": (lambda a, b: stats.geom(a), [(0.999, 0), (0.3, 0), (1e-15, 0)]),
    "g.negative_binomial(a, b)": (
        stats.nbinom,
        [(0.01, 0.01), (1, 0.5), (2.5, 0.1), (1e6, 0.999999), (3, 1e-9), (1e8, 0.5)],
    ),
    "g.binomial(a, b)": (
        stats.binom,
        [
            *((1, 0.5), (10, 0.3), (59, 0.5), (60, 0.5), (61, 0.51), (1000, 0.0299), (1000, 0.03)),
            *((1000, 0.97), (400, 0.2), (1e6, 0.7), (1e9, 1e-8), (1e9, 4e-8), (1e9, 1 - 1e-8)),
        ],
    ),
}


@pytest.mark.parametrize("call", slow_but(("g.gamma(a, b)", "g.binomial(a, b)"), LAWS))
def test_a_distribution_fits_with_its_tails(call):
    law, cases = LAWS[call]
    for seed, case in enumerate(cases):
        values = drawing(call, FLOATS)(seed, *case, samples=N)
        assert fit_anywhere(values, law(*case)) > UNLIKELY, case


def test_tiny_shapes_fit_as_far_as_floats_reach():
    edges = 10.0 ** np.arange(-300, 0, 10)
    for a in 1e-3, 1e-4:
        values = drawing("g.gamma(a, b)", FLOATS)(1, a, 1, samples=N)
        assert fit_anywhere(values, stats.gamma(a), edges) > UNLIKELY
    beta = drawing("g.beta(a, b)", FLOATS)
    edges = [*edges, 0.5, 1 - 1e-10]
    assert fit_anywhere(beta(2, 1e-3, 1e-3, samples=N), stats.beta(1e-3, 1e-3), edges) > UNLIKELY
    for a in 1e-20, 1e-300, 5e-324:
        values = beta(3, a, 3 * a, samples=N)
        assert set(values) == {0, 1}
        assert stats.binomtest(int(values.sum()), N, 0.25).pvalue > UNLIKELY


@pytest.mark.parametrize(
    ("call", "a", "b", "mean", "variance"),
    [
        ("g.gamma(a, b)", 1e15, 1, 1e15, 1e15),
        ("g.gamma(a, b)", 1e22, 1, 1e22, 1e22),
        ("g.beta(a, b)", 1e15, 1e15, 0.5, 1 / 8e15),
        ("g.binomial(a, b)", 1e18, 0.25, 10**18 // 4, 1e18 * 3 / 16),
        ("g.binomial(a, b)", 9e18, 0.5, 9 * 10**18 // 2, 9e18 / 4),
    ],
)
def test_huge_parameters_give_a_normal_law(call, a, b, mean, variance):
    gaps = drawing(call, FLOATS)(4, a, b, samples=N) - mean
    assert fit(gaps / variance**0.5, stats.norm(), stats.norm.ppf(QUANTILES)) > UNLIKELY
    if gaps.dtype.kind == "i":
        assert stats.chisquare(np.bincount(gaps % 16)).pvalue > UNLIKELY


@pytest.mark.slow
def test_huge_parameters_give_the_limits_of_the_other_laws():
    edges = stats.norm.ppf(QUANTILES)
    gaps = drawing("g.noncentral_chisquare(a, b)", FLOATS)(5, 2, 1e20, samples=N) - 1e20
    assert fit(gaps / 2e10, stats.norm(), edges) > UNLIKELY
    values = drawing("g.standard_t(a)", FLOATS)(5, np.inf, 0, samples=N)
    assert fit(values, stats.norm(), edges) > UNLIKELY
    counts = drawing("g.binomial(n, p)", "n: Index, p: Scalar")
    for mean in 5, 50:
        values = counts(6, 2**63 - 1, mean / 2**63, samples=N)
        assert fit_anywhere(values, stats.poisson(mean)) > UNLIKELY


ENDS = {
    "g.gamma(a, b)": [(0, 1, 0), (-0.0, 1, 0), (2, 0, 0), (np.inf, 1, np.inf), (np.nan, 1, np.nan)],
    "g.binomial(a, b)": [(0, 0.3, 0), (1e18, 0, 0), (1e18, 1, 10**18), (7, 5e-324, 0)],
    "g.beta(a, b)": [(1e308, 1e308, 0.5), (np.nan, 1, np.nan), (0.5, np.nan, np.nan)],
    "g.geometric(a)": [(1, 0, 1), (1e-300, 0, 2**63 - 1)],
    "g.negative_binomial(a, b)": [(3, 1, 0), (1e-300, 0.5, 0)],
    "g.noncentral_chisquare(a, b)": [(1, np.nan, np.nan), (1, np.inf, np.inf)],
    "g.standard_t(a)": [(np.nan, 0, np.nan)],
    "g.weibull(a)": [(0, 0, 0), (np.inf, 0, 1), (np.nan, 0, np.nan)],
    "g.laplace(a, b)": [(3, 0, 3)],
    "g.triangular(0, a, b)": [(np.nan, 1, np.nan)],
}


@pytest.mark.parametrize("call", slow_but([*ENDS][:3], ENDS))
def test_the_ends_of_a_parameters_range_give_their_one_value(call):
    for a, b, value in ENDS[call]:
        np.testing.assert_array_equal(drawing(call, FLOATS)(7, a, b, samples=1000), value)


@hawk.kernel
def ratios(n: Scalar, p: Scalar, mode: Scalar, gap: Scalar):
    mean = (n + 1) * p
    near = binomials._near_ratio(gap, mode + 0.5 - mean, 1 / (mean * (1 - p)), p)
    return *near, binomials._ratio(gap, mode + 1, n - mode + 1, p)


def test_the_binomials_quick_test_bounds_the_true_probability_and_its_slow_one_equals_it():
    random = np.random.default_rng(0)
    mean, p = 30 * 10 ** random.uniform(0, 3, 300), 0.5 * 10 ** random.uniform(-1.5, 0, 300)
    n = np.ceil(mean / p)
    mode, reach = np.floor((n + 1) * p), np.floor((n + 1) * p * (1 - p) / 2 - 1)
    gap = np.clip(np.round(random.normal(0, 3, 300) * mean**0.5), -reach, reach)
    near, error, slow = ratios(n, p, mode, gap)

    def log_chance(n, p, k):
        p = mpmath.mpf(p)
        return mpmath.log(mpmath.binomial(n, k)) + k * mpmath.log(p / (1 - p))

    with mpmath.workprec(100):
        rows = zip(n, p, mode, gap, strict=True)
        exact = np.array(
            [log_chance(*r[:2], r[2] + r[3]) - log_chance(*r[:3]) for r in rows], float
        )
    assert np.abs(slow - exact).max() < 1e-11
    assert (abs(near - exact) <= error).all() and np.median(error) < 0.05


EVERY = (
    "g.gamma(a, b), g.standard_gamma([1e-50, 1e10 + 1, b]), g.beta(a, b), g.chisquare(a), "
    "g.noncentral_chisquare(a, 4 * b), g.standard_t(b), g.binomial(1000, min(a, 1) / 2), "
    "g.negative_binomial(b, 0.25), g.geometric(1 / (1 + a)), g.weibull(b), g.laplace(a, b), "
    "g.triangular(-b, 0, a)"
)
A, B = np.resize([2.0**-10, 0.25, 1, 3, 63, 2.0**20 - 1], 40), np.resize([0.5, 1, 2, 7, 40], 40)


@functools.cache
def interpreted():
    return eagle.deploy(drawing(EVERY, FLOATS), targets=("numpy",)).run(8, A, B)


@pytest.mark.slow
def test_every_backend_has_the_same_bits(backend):
    np.testing.assert_equal(backend.run(drawing(EVERY, FLOATS), 8, A, B), interpreted())


@pytest.mark.slow
def test_float32_rounds_the_same_draws_and_contraction_changes_none():
    text = f"def f(seed: Param[Index], {FLOATS}):\n g = rng(seed)\n return {EVERY}"
    plan = eagle.deploy(hawk.kernel(text, contract=False), targets=("numpy",))
    np.testing.assert_equal(plan.run(8, A, B), interpreted())
    for single, double in zip(
        plan.run(8, np.float32(A), np.float32(B)), interpreted(), strict=True
    ):
        np.testing.assert_equal(single, np.float32(double) if double.dtype == float else double)


@pytest.mark.slow
@pytest.mark.parametrize("call", ["normal(v[i], a)", "poisson(v[i])"])
def test_many_draws_are_a_loop_with_the_bits_of_one_after_another(call):
    v = "(1e10 + np.arange(70) / 7)"
    many = drawing("g." + call.replace("v[i]", v), "a: Scalar")
    assert len(hawk.ir.to_text(many.program).splitlines()) < 1000
    single = drawing(f"[g.{call.replace('v', v)} for i in range(3)]", "a: Scalar")
    for a in np.linspace(1, 2, 5), np.linspace(1, 2, 5, dtype=np.float32):
        found = [eagle.deploy(k, targets=("numpy",)).run(9, a) for k in (many, single)]
        np.testing.assert_equal(found[0][:3], found[1])


def test_a_size_may_be_shared_and_a_parameter_a_table():
    parameters = "t: Table[Scalar], n: Param[Index]"
    open_ = drawing("g.normal(t, 2, (n, len(t)))[-1, [0, 1]], g.exponential(t)[-1]", parameters)
    fixed = drawing("g.normal([1, 5, 9], 2, (4, 3))[-1, :2], g.exponential([1, 5, 9])[-1]")
    np.testing.assert_equal(open_(1, [1.0, 5.0, 9.0], 4, samples=9), fixed(1, samples=9))
    with pytest.raises(ValueError, match="cannot hold parameters"):
        drawing("g.normal(t, 1, n).sum()", parameters)(1, [1.0, 2.0], 3, samples=1)


FAULTS = [
    ("g.gamma(x)", -1, "shape of gamma is negative"),
    ("g.binomial(4 * x, 0.5)", 0.1, "whole number"),
    ("g.gamma(1, x)", -1, "scale of gamma is negative"),
    ("g.standard_gamma(x)", -np.inf, "shape of gamma is negative"),
    ("g.beta(x, 1)", 0, "a of beta is not positive"),
    ("g.beta(1, x)", -1, "b of beta is not positive"),
    ("g.chisquare(x)", 0, "df of chisquare"),
    ("g.noncentral_chisquare(x, 1)", 0, "df of noncentral"),
    ("g.noncentral_chisquare(1, x)", -1, "nonc of noncentral"),
    ("g.standard_t(x)", 0, "df of standard_t"),
    ("g.weibull(x)", -1, "a of weibull"),
    ("g.laplace(0, x)", -1, "scale of laplace"),
    ("g.triangular(0, x, 1)", 2, "mode <= right"),
    ("g.triangular(0, 0, x)", 0, "left < right"),
    ("g.geometric(x)", 0, "0 < p <= 1"),
    ("g.binomial(4 * x, 0.5)", 1e19, "whole number"),
    ("g.binomial(int(x), 0.5)", -1, "whole number"),
    ("g.binomial(100, x)", np.nan, "0 <= p <= 1"),
    ("g.binomial(100, x)", 1.5, "0 <= p <= 1"),
    ("g.negative_binomial(x, 0.5)", np.nan, "n > 0"),
    ("g.negative_binomial(1, x)", 1e-18, "could pass 9e18"),
]


@pytest.mark.parametrize("case", slow_but(FAULTS[:2], FAULTS), ids=lambda case: case[0])
def test_a_bad_parameter_is_a_fault_of_its_sample_and_line(case):
    call, bad, words = case
    plan = eagle.deploy(drawing(call, "x: Scalar"), targets=("numpy",))
    with pytest.raises(ValueError, match=rf":3: .*{words}") as caught:
        plan.run(0, [0.5, 0.5, bad, 0.5, bad])
    assert caught.value.sample == 2


@pytest.mark.slow
def test_a_kernel_loads_only_the_distributions_that_it_draws_from():
    code = (
        "import sys, hawk; hawk.kernel('def f(): return rng(1).normal()');"
        "print(*sorted(name for name in sys.modules if name.startswith('hawk.math.draws.')))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert loaded.split() == ["hawk.math.draws.basic"]
