"""The distributions against SciPy and mpmath, NumPy's signatures, and bad parameters."""

import random  # noqa: F401 (the text of a kernel sees the names here)

import mpmath
import numpy as np
import pytest
from laws import QUANTILES, UNLIKELY, N, fit
from scipy import stats

import eagle
import hawk
from hawk import Index, Int32, Mutable, Param, Scalar, UInt32, Vector
from hawk.frontend.evaluate.streams import PossibleStreams
from hawk.ir import Type
from hawk.math import distributions, draws, rng, step_index
from hawk.math.intrinsics import bitcast, convert

STREAMS = PossibleStreams(0)


def drawing(call, parameters=""):
    return hawk.kernel(f"def f(seed: Param[Index], {parameters}):\n g = rng(seed)\n return {call}")


LAWS = {
    "g.random()": stats.uniform(),
    "g.uniform(-2, 5)": stats.uniform(-2, 7),
    "g.standard_normal()": stats.norm(),
    "g.normal(3, 0.5)": stats.norm(3, 0.5),
    "g.lognormal(1, 0.5)": stats.lognorm(0.5, scale=np.e),
    "g.standard_exponential()": stats.expon(),
    "g.exponential(4)": stats.expon(scale=4),
}
CONTINUOUS = drawing(", ".join(LAWS))


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_continuous_distributions_fit_with_their_tails(precision):
    columns = eagle.deploy(CONTINUOUS, scalar_type=precision).run(1, samples=N)
    for (call, law), values in zip(LAWS.items(), columns, strict=True):
        assert values.dtype == precision
        assert stats.kstest(values[:50_000], law.cdf).pvalue > UNLIKELY, call
        assert fit(values, law, law.ppf(QUANTILES)) > UNLIKELY, call


def test_the_normal_quantile_is_accurate_in_all_three_ranges():
    @hawk.kernel
    def quantile(bits: Index):
        return convert(distributions.normal(bitcast(bits, Type.U64)), Type.FLOAT)

    tails = np.unique((2.0 ** np.linspace(0, 51, 400)).astype(np.uint64)) - 1
    middle = np.random.default_rng(0).integers(2**52, size=100, dtype=np.uint64)
    places = np.concatenate([tails, middle])
    found = quantile((places << 12).view(np.int64))
    with mpmath.workprec(150):
        exact = [
            mpmath.sqrt(2) * mpmath.erfinv(mpmath.mpf(2 * int(k) + 1) / 2**52 - 1) for k in places
        ]
        errors = [abs(x - y) / np.spacing(abs(x)) for x, y in zip(found, exact, strict=True)]
    assert max(errors) < 5
    assert found[0] == pytest.approx(-8.21, abs=0.005)
    assert np.array_equal(quantile((~(places << 12)).view(np.int64)), -found)


def test_the_ends_of_the_bits_give_neither_end_of_a_uniform():
    class Rigged(draws.Generator):
        def bits(self):
            return bitcast(self.seed, Type.U64)

    @hawk.kernel
    def ends(bits: Index):
        g = Rigged(bits, 0, STREAMS)
        return g.random(), g.uniform(), g.uniform(1, 2), g.standard_exponential(), g.poisson(9.9)

    for precision in ("float64", "float32"):
        u, v, wide, wait, count = eagle.deploy(ends, scalar_type=precision).run([0, -1])
        assert 0 < u[0] == v[0] == 2.0**-53 and 0.9999999 < u[1] == v[1] < 1
        assert np.all((wide >= 1) & (wide < 2)) and np.all((wait > 0) & (wait < 37))
        assert count[0] == 0 and 40 < count[1] < 60


POISSON = drawing("g.poisson(mean)", "mean: Scalar")


@pytest.mark.parametrize("mean", [0.01, 1, 6.5, 9.999, 10, 10.5, 17, 300.25, 1e6])
def test_poisson_fits_on_both_sides_of_its_switch(mean):
    law = stats.poisson(mean)
    edges = np.unique(law.ppf(QUANTILES[:-1]))
    assert fit(POISSON(2, mean, samples=N), law, edges[law.sf(edges) * N > 5]) > UNLIKELY


@pytest.mark.parametrize("mean", [1e10, 1e15, 9e18])
def test_poisson_of_a_huge_mean_is_normal_and_has_odd_counts(mean):
    gaps = POISSON(3, mean, samples=N) - int(mean)
    assert fit(gaps / mean**0.5, stats.norm(), stats.norm.ppf(QUANTILES)) > UNLIKELY
    assert stats.chisquare(np.bincount(gaps % 16)).pvalue > UNLIKELY


def test_poisson_is_the_same_in_either_precision_and_on_the_interpreter():
    means = np.resize([0, 2.0**-100, 0.5, 9.75, 10, 12, 40, 2.0**50], 2000)
    found = POISSON(4, means)
    assert not found[::8].any() and not found[1::8].any()
    assert np.array_equal(POISSON(4, means.astype(np.float32)), found)
    assert np.array_equal(eagle.deploy(POISSON, targets=("numpy",)).run(4, means), found)


BETWEEN = drawing("g.integers(low, high, endpoint=True)", "low: Index, high: Index")


@pytest.mark.parametrize(
    ("low", "high"),
    [(0, 1), (-3, 3), (0, 3 * 2**61 - 1), (-(2**63), 2**62 - 1), (-(2**63), 2**63 - 1)],
)
def test_integers_are_even_in_their_high_and_low_digits(low, high):
    values, count = BETWEEN(5, low, high, samples=N), high - low + 1
    assert low <= values.min() and values.max() <= high
    offsets, bins = values.view(np.uint64) - np.uint64(low % 2**64), min(count, 48)
    for digits in (offsets // np.uint64(-(-count // bins)), offsets % np.uint64(bins)):
        assert stats.chisquare(np.bincount(digits.astype(int), minlength=bins)).pvalue > UNLIKELY


def test_integers_reach_the_ends_of_their_types():
    ends = np.array([-(2**63), 2**63 - 1, 0])
    assert np.array_equal(BETWEEN(0, ends, ends), ends)

    @hawk.kernel
    def bounds(zero: UInt32, least: Int32, low: Index):
        g = rng(0)
        narrow = g.integers(2**32 - 1, 2**32, dtype="uint32"), g.integers(1, dtype=np.int32)
        wide = g.integers(low, 2**63, size=2)[1]
        return g.integers(-1, zero), g.integers(-(2**31) - 1, least), wide, *narrow

    found = bounds([0], [-(2**31)], [2**63 - 1])
    assert [x.item() for x in found] == [-1, -(2**31) - 1, 2**63 - 1, 2**32 - 1, 0]
    assert [x.dtype for x in found[2:]] == [np.int64, np.uint32, np.int32]


def test_neighbours_are_uncorrelated():
    @hawk.kernel
    def neighbours(seed: Param[Index], x: Mutable[Vector[8]]):
        g = rng(seed)
        if step_index() == 0:
            x[:6] = (
                g.random(),
                g.random(),
                g.normal(),
                g.exponential(),
                g.poisson(20),
                g.integers(9),
            )
            x[6] = rng(seed).random()
        else:
            x[7] = g.random()

    runs = [eagle.simulate(neighbours, s, np.zeros(8), samples=N + 1, max_steps=2) for s in (0, 1)]
    rows = np.vstack([runs[0].x[:, :-1], runs[0].x[:, 1:], runs[1].x[:, :-1]])
    for measure in (rows, (rows - rows.mean(axis=1, keepdims=True)) ** 2):
        assert np.abs(np.corrcoef(measure) - np.eye(24)).max() < 4.5 / N**0.5
    assert len(np.unique(rows[[0, 1, 6, 7, 16, 17], :50_000])) == 300_000


def scaled(seed: Param[Index], a: Scalar):
    g = rng(seed)
    floats = g.uniform(a, 7.7), g.normal(a, 0.3), g.lognormal(a, 0.3), g.exponential(a)
    return *floats, g.poisson(a * 30), g.standard_normal(), g.standard_exponential(), g.random()


def test_a_draw_depends_on_neither_contraction_nor_backend_and_float32_rounds_it():
    a = np.linspace(0.125, 1.125, 513)
    plans = [eagle.deploy(hawk.kernel(scaled), targets=(t,)) for t in ("host", "numpy")]
    double, single = plans[0].run(1, a), plans[0].run(1, a.astype(np.float32))
    np.testing.assert_equal(hawk.kernel(scaled, contract=False)(1, a), double)
    np.testing.assert_equal(plans[1].run(1, a), double)
    np.testing.assert_equal(plans[1].run(1, a.astype(np.float32)), single)
    np.testing.assert_equal(np.float32(double[4:]), np.float32(single[4:]))


@pytest.mark.parametrize(
    "call",
    [
        "g.random((2, 3))",
        "g.random(size=[2], dtype=np.float64)",
        "g.normal(size=())",
        "g.normal(scale=v, loc=[[0], [100]])",
        "g.normal(np.arange(3), 1, (2, 3))",
        "g.uniform(high=v)",
        "g.exponential(scale=(1, 2), size=2)",
        "g.lognormal(mean=v, sigma=0.1)",
        "g.integers([1, 5, 9], 20, size=(1, 3))",
        "g.integers(low=3, size=np.int64(2), dtype=np.dtype('int32'), endpoint=True)",
        "g.poisson(lam=v)",
        "g.standard_normal(2, float)",
    ],
)
def test_a_call_has_the_shape_and_type_of_numpys_and_a_draw_for_each_item(call):
    v = np.array([1.0, 2.0, 30.0])
    found = drawing(call, "v: Vector[3]")(6, v, samples=2000)
    g = rng(6)
    expected = np.stack([eval(call, {"g": g, "v": v, "np": np}) for _ in range(2000)], axis=-1)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    rows = found.reshape(-1, 2000)
    assert stats.ks_2samp(rows, expected.reshape(-1, 2000), axis=1).pvalue.min() > UNLIKELY
    assert np.abs(np.corrcoef(rows) - np.eye(len(rows))).max() < 0.1


@pytest.mark.parametrize("target", ["host", "numpy"])
@pytest.mark.parametrize(
    ("call", "good", "bad", "words"),
    [
        ("g.normal(0, x)", 0, -1, "scale of normal is negative"),
        ("g.lognormal(0, x)", np.nan, -1, "sigma of lognormal is negative"),
        ("g.exponential([1, x])", 1, -np.inf, "scale of exponential is negative"),
        ("g.uniform(1, x)", 1, 0, "low <= high"),
        ("g.uniform(1, x)", 2, np.inf, "finite"),
        ("g.poisson(x)", 50, np.nan, "mean from 0"),
        ("g.poisson(x)", 0, np.inf, "mean from 0"),
        ("g.integers(int(x))", 1, 0, "low < high"),
        ("g.integers(0, int(x))", 1, -(2.0**63), "low < high"),
        ("g.integers(int(x), dtype=np.int32)", 2**31, 2**31 + 1, "exceed int32"),
    ],
)
def test_a_bad_parameter_is_a_fault_of_its_sample_and_line(call, good, bad, words, target):
    plan = eagle.deploy(drawing(call, "x: Scalar"), targets=(target,))
    with pytest.raises(ValueError, match=rf":3: .*{words}") as caught:
        plan.run(0, [good, good, bad, good, bad])
    assert caught.value.sample == 2


OUTSIDE = np.random.default_rng(0)
REFUSED = {
    "g.normal(0, -1)": "scale of normal is negative",
    "g.uniform(2, 1)": "low <= high",
    "g.poisson(-1)": "mean from 0",
    "g.integers(3, 3)": "low < high",
    "g.integers(x)": "must be integers",
    "g.integers(3, dtype=np.uint8)": "has the dtypes",
    "g.random(dtype=int)": "leave dtype out",
    "g.random(n)": "size must be the same for all samples",
    "g.random(0)": "no empty draw",
    "g.random(-1)": "negative",
    "g.normal([1, 2], size=())": "cannot hold parameters",
    "g.normal([1, 2], [1, 2, 3])": "shape mismatch",
    "g.normal(mean=1)": "normal(loc=0.0, scale=1.0, size=None) cannot be called like this",
    "g.zipf(2)": "has no 'zipf'; it has random, uniform",
    "g.seed": "has no 'seed'",
    "g + 1": "a generator",
    "rng(x).random()": "a seed is an integer",
    "rng().random()": "'seed'",
    "rng(2**64).random()": "does not fit",
    "np.random.normal()": "hawk.math.rng(seed)",
    "np.random.default_rng(1)": "hawk.math.rng(seed)",
    "OUTSIDE.normal()": "hawk.math.rng(seed)",
    "random.random()": "hawk.math.rng(seed)",
}


@pytest.mark.parametrize("call", REFUSED)
def test_a_bad_call_is_refused_at_its_line(call):
    with pytest.raises(hawk.HawkError) as caught:
        drawing(call, "x: Scalar, n: Index")
    first, *rest = str(caught.value).splitlines()
    assert ":3: " in first and REFUSED[call] in first
    assert rest == [f"    return {call}"]
