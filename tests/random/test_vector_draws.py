"""Draws of whole vectors, choices and orders, against their exact laws."""

import itertools

import numpy as np
import pytest
from laws import UNLIKELY, N, drawing, fit_anywhere, slow_but
from scipy import stats

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar, Vector
from hawk.math import rng


def fit_outcomes(rows, chances):
    """The p-value of how often each column occurs. `chances` has all that may."""
    outcomes, counts = np.unique(np.atleast_2d(rows), axis=1, return_counts=True)
    found = dict(zip(map(tuple, outcomes.T.tolist()), counts, strict=True))
    assert found.keys() <= chances.keys()
    expected = np.array([*chances.values()]) * counts.sum()
    return stats.chisquare([found.get(key, 0) for key in chances], expected).pvalue


def evenly(outcomes):
    outcomes = [*outcomes]
    return dict.fromkeys(outcomes, 1 / len(outcomes))


MULTINOMIAL = "g.multinomial(n, p)", "n: Index, p: Vector[4]"


def test_multinomial_has_the_joint_law_and_the_last_outcome_takes_what_is_left():
    law = stats.multinomial(3, [0.1, 0.2, 0.3, 0.4])
    chances = {c: law.pmf(c) for c in itertools.product(range(4), repeat=4) if sum(c) == 3}
    for last in 0.4, 0:
        counts = drawing(*MULTINOMIAL)(1, 3, [0.1, 0.2, 0.3, last], samples=30_000)
        assert fit_outcomes(counts, chances) > UNLIKELY


def test_multinomial_is_exact_for_huge_counts_and_for_chances_that_are_tiny_or_zero():
    kernel = drawing(*MULTINOMIAL)
    counts = kernel(2, 10**18, [1, 5e-18, 0, 1e-16], samples=N)
    assert (counts.sum(axis=0) == 10**18).all() and not counts[2].any()
    for row, mean in (1, 5), (3, 100):
        assert fit_anywhere(counts[row], stats.poisson(mean)) > UNLIKELY
    assert not kernel(3, 10**18, [0.7, 0.2, 0.1, 0], samples=1000)[3].any()


@pytest.mark.slow
def test_dirichlet_has_beta_margins_at_any_weights():
    kernel = drawing("g.dirichlet(a)", "a: Vector[3]")
    for alpha in [1, 2, 5], [0.3, 0.5, 20], [1e5, 2e5, 3]:
        shares = kernel(4, np.array(alpha, float), samples=N)
        assert np.abs(shares.sum(axis=0) - 1).max() < 1e-15
        for share, a in zip(shares, alpha, strict=True):
            assert fit_anywhere(share, stats.beta(a, sum(alpha) - a)) > UNLIKELY
    share, edges = kernel(5, [1e-3, 1e-3, 2e-3], samples=N)[0], 10.0 ** np.arange(-300, 0, 10)
    assert fit_anywhere(share, stats.beta(1e-3, 3e-3), edges) > UNLIKELY
    for tiny in 1e-30, 5e-324, np.float32(1e-44):
        corners = kernel(6, np.array([tiny, 0 * tiny, 3 * tiny]), samples=20_000)
        assert fit_outcomes(corners, {(1, 0, 0): 0.25, (0, 0, 1): 0.75}) > UNLIKELY


NORMAL = "g.multivariate_normal([1, 2, 3], c)", "c: Matrix[3, 3]"
COV = np.array([[4, 1, -1], [1, 2, 0.5], [-1, 0.5, 1]])


def assert_normal(values, mean, factor):
    """The values are `mean + factor @ z`, for independent standard normal `z`."""
    gaps, units = values - np.reshape(mean, (-1, 1)), np.abs(factor).sum(axis=1, keepdims=True)
    units[units == 0] = 1
    z = np.linalg.pinv(factor / units) @ (gaps / units)
    rounding = np.finfo(values.dtype).eps
    assert np.abs((factor @ z - gaps) / units).max() < 100 * rounding**0.75
    assert np.abs(np.cov(z) - np.eye(len(z))).max() < 7 / z.shape[1] ** 0.5
    assert fit_anywhere(z.sum(axis=0), stats.norm(0, len(z) ** 0.5)) > UNLIKELY


def test_multivariate_normal_is_the_mean_plus_choleskys_factor_times_normal_draws():
    z = drawing("g.standard_normal(3)")(7, samples=100)
    expected = [[1], [2], [3]] + np.linalg.cholesky(COV) @ z
    constant = drawing(f"g.multivariate_normal([1, 2, 3], {COV.tolist()})")
    for found in drawing(*NORMAL)(7, COV, samples=100), constant(7, samples=100):
        np.testing.assert_allclose(found, expected, atol=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_a_singular_or_badly_scaled_covariance_is_valid(precision):
    random = np.random.default_rng(0)
    factors = [[[1], [0.1], [-0.7]], [[0, 0], [1, 2], [3, 1]], [[1, 0], [1, 1e-2], [0.3, 1]]]
    for factor in map(np.array, [*factors, [[1e8, 0, 0], [1, 1, 0], [0, 0.1, 0.1]]]):
        values = drawing(*NORMAL)(8, precision(factor @ factor.T), samples=50_000)
        assert_normal(values, [1, 2, 3], factor)
    # Without pivoting, some of these would be taken for invalid.
    wide = random.normal(size=(3, 2, 20_000))
    covs = precision(np.einsum("ikn,jkn->ijn", wide, wide))
    assert np.isfinite(drawing(*NORMAL)(9, covs)).all()
    assert (drawing(*NORMAL)(9, np.zeros((3, 3), precision), samples=2).T == [1, 2, 3]).all()


@pytest.mark.slow
def test_a_large_covariance_may_be_a_constant_or_a_table():
    factor = np.random.default_rng(1).normal(size=(70, 40))
    cov = factor @ factor.T

    @hawk.kernel
    def constant(seed: Param[Index]):
        return rng(seed).multivariate_normal(np.arange(70), cov, 2)[1]

    assert_normal(constant(1, samples=20_000), np.arange(70), factor)
    call = "g.multivariate_normal(np.arange(70), c, 2)[1]"
    found = drawing(call, "c: Table[Scalar, 2]")(1, cov, samples=20)
    np.testing.assert_allclose(found, constant(1, samples=20), atol=1e-9)


def test_an_invalid_covariance_is_a_fault_and_one_with_nan_gives_nan():
    kernel = drawing(*NORMAL)
    crossed, lopsided = np.ones((3, 3)) - np.eye(3), COV + 1e-6 * np.tri(3, k=-1)
    for bad in np.diag([1, 1, -1e-9]), np.eye(3) + 1.001 * crossed, crossed, lopsided:
        with pytest.raises(ValueError, match="positive semidefinite") as caught:
            kernel(1, np.stack([COV, bad], axis=-1))
        assert caught.value.sample == 1
    assert np.isnan(kernel(1, np.diag([1, np.nan, 1]), samples=2)).all()


def test_a_variance_may_be_too_large_to_double():
    @hawk.kernel
    def f(x: hawk.Scalar):
        return rng(1).multivariate_normal([0], [[x]])[0] / np.sqrt(x)

    run = eagle.deploy(f, targets=("numpy",)).run
    np.testing.assert_allclose(run([1.7e308]), run([1.0]), rtol=1e-15)


def test_constant_chances_in_float32_need_add_up_only_in_that_precision():
    chances = np.float32([0.1, 0.3, 0.6, 0])

    @hawk.kernel
    def f():
        return rng(1).choice(4, p=chances), rng(1).choice(4, 3, False, chances).sum()

    one, total = eagle.deploy(f, targets=("numpy",)).run(samples=100)
    assert set(one) == {0, 1, 2} and (total == 3).all()


def test_distinct_choices_keep_to_chances_that_are_subnormal():
    @hawk.kernel
    def f():
        return rng(1).choice(4, 3, False, [5e-324, 5e-324, 0, 1])

    found = eagle.deploy(f, targets=("numpy",)).run(samples=100)
    assert {*map(tuple, found.T)} == {(3, 0, 1), (3, 1, 0)}


def test_unsigned_trials_beyond_int64_are_a_fault():
    trials = np.uint64([1, 2, 2**63 + 1])

    @hawk.kernel
    def f():
        return rng(1).binomial(trials, 0.5)

    with pytest.raises(ValueError, match="whole number"):
        eagle.deploy(f, targets=("numpy",)).run(samples=1)


P = np.array([0.1, 0, 0.2, 0.3, 0.4])
GIVEN = "v: Vector[5], t: Table[Scalar], n: Index, k: Param[Index]"
ARGUMENTS = {"v": P, "t": P, "n": 5, "k": 3}
BY_CHANCE = {(i,): P[i] for i in (0, 2, 3, 4)}
IN_TURN = {(i, j): P[i] * P[j] / (1 - P[i]) for i, j in itertools.permutations((0, 2, 3, 4), 2)}
ORDERS = evenly(itertools.permutations(range(4)))
CHOICES = {
    "g.choice(5, p=v)": BY_CHANCE,
    "g.choice(n, 3, replace=False)": evenly(itertools.permutations(range(5), 3)),
    "g.permutation(4)": ORDERS,
    "g.choice(n, 2)": evenly(itertools.product(range(5), repeat=2)),
    "g.choice(v)": evenly(zip(P)),
    "g.choice(t, p=t)": {(p,): p for p in P[P > 0]},
    "g.choice(5, 2, p=t)": {i + j: P[i] * P[j] for i in BY_CHANCE for j in BY_CHANCE},
    "g.choice(5, 2, False, v)": IN_TURN,
    "g.choice(np.arange(5), (1, 2), False, t)[0]": IN_TURN,
    "g.choice(4, 4, replace=False)": ORDERS,
    "g.choice(t, k, replace=False)[[1, 2]]": evenly(itertools.permutations(P, 2)),
    "g.choice(10**18, 2, replace=False) % 3": evenly(itertools.product(range(3), repeat=2)),
    "g.permutation(k + 1)[[0, 1, 3]]": evenly(itertools.permutations(range(4), 3)),
    "g.permutation(v)[3:]": evenly(itertools.permutations(P, 2)),
    "g.permutation(t)[[0, 4]]": evenly(itertools.permutations(P, 2)),
    "g.permutation([[0, 1, 2], [3, 4, 5]], 1).ravel()": evenly(
        (*order, *np.add(order, 3)) for order in itertools.permutations(range(3))
    ),
}


@pytest.mark.parametrize("call", slow_but([*CHOICES][:3], CHOICES))
def test_each_outcome_of_a_choice_has_its_chance(call):
    found = drawing(call, GIVEN)(1, **ARGUMENTS, samples=20_000)
    assert fit_outcomes(found, CHOICES[call]) > UNLIKELY


@pytest.mark.slow
def test_a_scan_and_a_bisection_of_many_chances_choose_alike():
    p = np.random.default_rng(0).uniform(size=500) * (np.arange(500) % 7 != 2)
    p /= p.sum()

    @hawk.kernel
    def constant(seed: Param[Index]):
        return rng(seed).choice(500, p=p)

    found = constant(1, samples=N)
    assert fit_outcomes(found, {(i,): p[i] for i in np.flatnonzero(p)}) > UNLIKELY
    for call in "g.choice(500, p=t)", "g.choice(500, 300, p=t)[0]":
        assert np.array_equal(drawing(call, "t: Table[Scalar]")(1, p, samples=999), found[:999])
    single = eagle.deploy(constant, scalar_type="float32").run(1, samples=N)
    assert np.array_equal(single, found)


@pytest.mark.slow
def test_shuffle_changes_an_array_or_its_part_in_place_and_a_choice_is_a_copy():
    @hawk.kernel
    def shuffled(seed: Param[Index], x: Scalar):
        g, m = rng(seed), np.arange(8).reshape(4, 2) * x
        same, long, row = m, np.arange(300), g.choice(m)
        g.shuffle(m)
        g.shuffle(long[100:])
        first = same[:, 0].copy()
        m += 100
        return first, m[:, 1] - m[:, 0], long, row

    first, gaps, long, row = shuffled(1, 0.5, samples=5000)
    assert fit_outcomes(first, ORDERS) > UNLIKELY and (gaps == 0.5).all() and row.max() == 3.5
    assert (np.arange(300) == np.sort(long, axis=0).T).all() and (range(100) == long[:100].T).all()
    assert fit_outcomes(long[100], evenly(zip(range(100, 300)))) > UNLIKELY


@pytest.mark.slow
def test_a_vector_of_draws_can_be_carried_by_a_loop_and_by_steps():
    @hawk.kernel
    def wander(seed: Param[Index], counts: Mutable[Vector[80]]):
        g, new = rng(seed), counts
        for _ in range(20):
            old, new = new, 1.0 * g.multinomial(1000, g.dirichlet(g.permutation(new) + 1))
        counts = (old + new) / 2 + (old == new).all()

    result = eagle.simulate(wander, 1, np.full(80, 12.5), samples=40, max_steps=3)
    assert (result.counts.sum(axis=0) == 1000).all() and (result.counts % 1).any()


SHAPES = [
    "g.gamma(v + 1, [[1], [2]])",
    "g.binomial([[10], [100]], v, size=(2, 2, 5))",
    "g.multinomial([10, 20], v, size=(3, 2))",
    "g.multinomial(9, [[0.1, 0.9], [0.5, 0.5]])",
    "g.dirichlet(v + 1, (2, 1))",
    "g.multivariate_normal(v[:2], [[2, 1], [1, 1]], (2, 3), 'raise', method='cholesky')",
    "g.choice(np.arange(24).reshape(2, 3, 4), (5, 1), axis=1)",
    "g.choice(np.eye(3), axis=-1)",
    "g.choice([True, False], size=2)",
    "g.permutation(np.arange(6, dtype=np.int32).reshape(3, 2))",
]


@pytest.mark.slow
@pytest.mark.parametrize("call", SHAPES)
def test_a_call_has_the_shape_the_type_and_the_means_of_numpys(call):
    found = drawing(call, "v: Vector[5]")(6, P, samples=1000)
    code, names = compile(call, "", "eval"), {"g": rng(6), "v": P, "np": np}
    expected = np.stack([eval(code, names) for _ in range(1000)], axis=-1)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert (abs(found.mean(-1) - expected.mean(-1)) <= 6 * expected.std(-1) / 1000**0.5).all()


@pytest.mark.slow
def test_every_backend_has_the_same_bits(backend):
    calls = (
        "g.multinomial(200 * n, v), g.dirichlet(t)[1], g.choice(t, 3, p=v), g.choice(n, 2, False), "
        "g.choice(5, 2, False, t), g.permutation(v), "
        "g.multivariate_normal(v[:2], [[v[0], 0.1], [0.1, n]])"
    )
    kernel, arguments = drawing(calls, GIVEN), {**ARGUMENTS, "samples": 37}
    np.testing.assert_equal(backend.run(kernel, 1, **arguments), kernel(1, **arguments))


FAULTS = [
    ("g.choice(2, p=[x, 0.5])", 0.6, "add up to 1"),
    ("g.choice(20, p=np.ones(20)) if x > 1 else 0", 2, "add up to 1"),
    ("g.choice(2, p=[x, 1 - x])", -0.5, "negative or NaN"),
    ("g.choice(2, 2, False, [x, 1 - x])", 1, "more items than have a chance"),
    ("g.choice(int(4 * x), 2, False)", 0.25, "more items than there are"),
    ("g.choice(int(4 * x))", 0, "at least one item"),
    ("g.choice(int(4 * x), p=[0.5, 0.5])", 1, "a chance for each item"),
    ("g.multinomial(5, [x, 0.5, 0])", 0.6, "add up to over 1"),
    ("g.multinomial(5, [x, 0.5])", np.nan, "from 0 to 1"),
    ("g.multinomial(2 * x, [0.5, 0.5])", -1, "whole number"),
    ("g.dirichlet([x, 1])", -1, "at least 0"),
    ("g.dirichlet([x, 0])", 0, "not all 0"),
]


@pytest.mark.parametrize("case", slow_but(FAULTS[:2], FAULTS), ids=lambda case: case[0])
def test_a_bad_parameter_is_a_fault_of_its_sample_and_line(case):
    call, bad, words = case
    plan = eagle.deploy(drawing(call, "x: Scalar"), targets=("numpy",))
    with pytest.raises(ValueError, match=rf":3: .*{words}") as caught:
        plan.run(0, [0.5, 0.5, bad, 0.5, bad])
    assert caught.value.sample == 2


REFUSED = {
    "g.shuffle(v)": "x = random.permutation(x)",
    "g.shuffle([1, 2])": "x = np.array(x)",
    "g.shuffle(t)": "read-only",
    "g.permutation(n)": "the same for all samples",
    "g.choice(2.5)": "an array or an integer",
    "g.choice(3, 4, replace=False)": "more items than there are",
    "g.choice(3, replace=n > 1)": "replace must be a constant",
    "g.choice(v, p=[0.5, 0.5])": "a chance for each item",
    "g.binomial(2.5, 0.5)": "whole number",
    "g.binomial(2**63, 0.5)": "whole number",
    "g.binomial(2**64 + 3, 0.5)": "whole number",
    "g.multinomial(10**20, [0.5, 0.5])": "whole number",
    "g.multinomial(3, 0.5)": "a chance for each outcome",
    "g.dirichlet(np.eye(2))": "one vector",
    "g.multivariate_normal(v, np.eye(2))": "as many rows",
    "g.multivariate_normal([0, 0], [[1, 2], [2, 1]])": "positive semidefinite",
}


@pytest.mark.parametrize("call", REFUSED)
def test_a_bad_call_is_refused_at_its_line(call):
    with pytest.raises(hawk.HawkError) as caught:
        drawing(call, GIVEN)
    first, *rest = str(caught.value).splitlines()
    assert ":3: " in first and REFUSED[call] in first
    assert rest == [f"    return {call}"]
