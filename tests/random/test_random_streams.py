"""Which bits a draw gets: the documented counter, on every path and in every way to run."""

import numpy as np
import pytest
from scipy import stats

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar, Series, Table, Terminated, Vector
from hawk.ir import If, Type, ops_named, walk
from hawk.ir.operations import OPERATIONS
from hawk.math import interp, rng, sample_index, step_index, vec
from hawk.math.intrinsics import bitcast
from hawk.math.routines.philox import philox_high, philox_low
from hawk.passes.draws import count_draws

TARGETS = ("host", "numpy")
SEED = 0x0123456789ABCDEF


def philox(counter, key):
    """Philox4x32-10 on Python's integers, from a counter of 128 bits and a key of 64."""
    words = [counter >> shift & 0xFFFFFFFF for shift in (0, 32, 64, 96)]
    keys = [key % 2**32, key // 2**32]
    for _ in range(10):
        high0, low0 = divmod(0xD2511F53 * words[0], 2**32)
        high1, low1 = divmod(0xCD9E8D57 * words[2], 2**32)
        words = [high1 ^ words[1] ^ keys[0], low1, high0 ^ words[3] ^ keys[1], low0]
        keys = [(keys[0] + 0x9E3779B9) % 2**32, (keys[1] + 0xBB67AE85) % 2**32]
    return sum(word << 32 * i for i, word in enumerate(words))


def bits(seed, sample, count=0, *, stream=0, step=0, position=0):
    key = philox(stream + 2**32 * position, int(seed) % 2**64) % 2**64
    block = philox(count // 2 + 2**40 * step + 2**80 * int(sample), key)
    return block >> 64 if count % 2 else block % 2**64


def unit(*args, **named):
    return ((bits(*args, **named) >> 12) + 0.5) / 2**52


def on_both(kernel, *args, **named):
    host, oracle = (eagle.deploy(kernel, targets=(t,)).run(*args, **named) for t in TARGETS)
    np.testing.assert_equal(host, oracle)
    return host


KNOWN = [
    ("00000000 " * 4, "00000000 " * 2, "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
    ("ffffffff " * 4, "ffffffff " * 2, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    (
        "243f6a88 85a308d3 13198a2e 03707344",
        "a4093822 299f31d0",
        "d16cfe09 94fdcceb 5001e420 24126ea1",
    ),
]


HALVES = "philox_low", "philox_high"


@hawk.kernel
def block(low: Index, high: Index, key: Index):
    words = [bitcast(x, Type.U64) for x in (low, high, key)]
    return bitcast(philox_low(*words), Type.I64), bitcast(philox_high(*words), Type.I64)


def number(words):
    return sum(int(word, 16) << 32 * i for i, word in enumerate(words.split()))


@pytest.mark.parametrize(("counter", "key", "output"), KNOWN)
def test_philox_gives_the_known_answers_of_random123(counter, key, output):
    counter, key, output = number(counter), number(key), number(output)
    assert philox(counter, key) == output
    operands = [np.array([x], np.uint64) for x in (counter % 2**64, counter >> 64, key)]
    halves = [OPERATIONS[name].evaluate(operands, Type.U64) for name in HALVES]
    assert halves == [output % 2**64, output >> 64]
    signed = [operand.view(np.int64) for operand in operands]
    assert [half.view(np.uint64) for half in on_both(block, *signed)] == halves


@hawk.kernel
def three(seed: Param[Index], u: Mutable[Vector[3]]):
    u = rng(seed).random(3)


@pytest.mark.parametrize("seed", [0, 1, SEED, -1, -(2**63), 2**63 - 1])
@pytest.mark.parametrize("first", [0, 2**32 - 2, 2**48 - 5])
def test_the_counter_has_its_documented_layout(seed, first):
    expected = [[unit(seed, first + i, count) for i in range(5)] for count in range(3)]
    assert on_both(three, seed, samples=5, first_sample=first).tolist() == expected


def test_samples_beyond_the_counter_are_refused():
    with pytest.raises(hawk.HawkError):
        three(1, samples=5, first_sample=2**48 - 4)


def test_a_seed_is_its_value_whatever_its_type():
    wide = np.uint64(2**63 + 7)

    @hawk.kernel
    def seeds(a: hawk.Int32, b: hawk.UInt32):
        return [rng(seed).random() for seed in (a, b, -1, 2**64 - 1, wide, np.int32(-3))]

    values = (-2, 2**32 - 1, -1, -1, 2**63 + 7, -3)
    expected = [[unit(seed, 0, count)] for count, seed in enumerate(values)]
    assert np.array(on_both(seeds, [-2], [2**32 - 1])).tolist() == expected


def test_draws_depend_on_neither_n_nor_shards_nor_threads():
    whole = three(SEED, samples=1_000_000)
    assert np.array_equal(three(SEED, samples=32)[:, 17], whole[:, 17])
    assert np.array_equal(three(SEED, samples=1001, first_sample=4321), whole[:, 4321:5322])
    for count in (1, 3):
        hawk.set_num_threads(count)
        assert np.array_equal(three(SEED, samples=1_000_000), whole)


def wander(seed: Param[Index], x: Mutable[Scalar], done: Terminated):
    g = rng(seed)
    if x > 0:
        x += g.poisson(15 * x) / 50
    x += g.normal()
    done = abs(x) > 2


@pytest.mark.parametrize("shape", ["1x1", "4x3", "8x1"])
def test_draws_do_not_depend_on_the_shape_of_vectors(shape, monkeypatch):
    monkeypatch.setenv("HAWK_HOST_VECTORS", shape)
    plans = [eagle.deploy(hawk.kernel(wander), targets=(t,)) for t in TARGETS]
    host, oracle = (eagle.simulate(p, 5, 0.0, samples=203, max_steps=12) for p in plans)
    assert np.array_equal(host.x, oracle.x)
    assert np.array_equal(host.sample_steps, oracle.sample_steps)
    assert len(set(host.sample_steps)) > 5


@hawk.kernel
def note(seed: Param[Index], seen: Mutable[Series[Scalar]]):
    seen[step_index()] = rng(seed).random()


@hawk.kernel
def note_too(seed: Param[Index], other: Mutable[Series[Scalar]]):
    other[step_index()] = rng(seed).random()


def steps(count, position=0):
    return [[unit(SEED, i, step=k, position=position) for i in range(3)] for k in range(count)]


@pytest.mark.parametrize("target", TARGETS)
def test_steps_and_the_kernels_of_a_list_have_their_own_draws(target):
    plans = eagle.deploy([note, note_too], targets=(target,))
    zeros = np.zeros((4, 3))
    result = eagle.simulate(list(plans), seed=SEED, seen=zeros, other=zeros, max_steps=4)
    assert result.seen.tolist() == steps(4)
    assert result.other.tolist() == steps(4, position=1)


@pytest.mark.parametrize("target", TARGETS)
def test_launches_and_the_passes_of_a_graph_have_their_own_draws(target):
    seen = np.zeros((8, 3))
    bound = eagle.deploy(note, targets=(target,)).bind(SEED, seen)
    bound.launch()
    loop = eagle.repeat_while(bound, eagle.SkipGuard.nonzero(np.ones(1, np.int64)), 3)
    eagle.Graph().add(loop).build().launch(times=2)
    bound.launch()
    assert seen.tolist() == steps(8)


def test_a_step_beyond_24_bits_reaches_the_upper_half_of_the_counter():
    @hawk.kernel
    def late(u: Mutable[Scalar]):
        if step_index() == 2**24 + 1:
            u = rng(3).random()

    result = eagle.simulate(late, 0.0, samples=1, max_steps=2**24 + 2, progress=False)
    assert result.u[0] == unit(3, 0, step=2**24 + 1)


class Plain:
    """What `rng` means, in plain Python: a stream counts its draws over the whole step."""

    def __init__(self, sample):
        self.sample, self.counts = sample, {}

    def __call__(self, stream, seed):
        count = self.counts[stream] = self.counts.get(stream, -1) + 1
        return unit(seed, self.sample, count, stream=stream)


def mixed(total, u):
    """Depends on every draw and on their order, and is exact: it has no product to contract."""
    return total / 2 + u


def early(g, limit):
    total = 0.0
    for _ in range(limit):
        u = g.random()
        if u < 0.2:
            continue
        total = mixed(total, u)
        if u > 0.9:
            return total + g.random()
        for _ in range(limit):
            if g.random() < 0.4:
                break
            total = mixed(total, g.random())
    return total


class One:
    def __init__(self, plain, stream, seed):
        self.random = lambda: plain(stream, seed)


@pytest.mark.parametrize("turns", [1, 3, 17, None], ids=str)
def test_a_stream_counts_its_draws_along_the_path_of_a_sample(turns):
    @hawk.kernel
    def path(seed: Param[Index], limit: Index):
        g = rng(seed)
        return early(g, turns or limit), g.random()

    limits = np.arange(40) % 7
    for i, found in enumerate(zip(*on_both(path, SEED, limits), strict=True)):
        g = One(Plain(i), 0, SEED)
        assert found == (early(g, turns or limits[i]), g.random())


def noise(seed):
    return rng(seed).random()


@pytest.mark.parametrize("turns", [3, 20, None], ids=str)
def test_streams_are_numbered_by_the_source_however_a_loop_is_compiled(turns):
    @hawk.kernel
    def path(seed: Index, limit: Param[Index]):
        total = 0.0
        for i in range(turns or limit):
            if i > 0:
                total = mixed(total, rng(seed + 1).random())
            total = mixed(total, noise(seed + i // 3))
            total = mixed(total, noise(seed))
        return total

    for sample, found in enumerate(on_both(path, [4, 4, 9], 7)):
        plain, total, seed = Plain(sample), 0.0, [4, 4, 9][sample]
        for i in range(turns or 7):
            total = mixed(total, plain(0, seed + 1)) if i else total
            total = mixed(mixed(total, plain(1, seed + i // 3)), plain(2, seed))
        assert found == total


def test_a_kernel_used_as_a_helper_has_streams_of_its_own():
    @hawk.kernel
    def pair(seed: Param[Index]):
        return vec(rng(seed).random(), rng(seed).random())

    @hawk.kernel
    def outer(seed: Param[Index]):
        return vec(pair(seed), rng(seed).random(), *[pair(seed) for _ in range(2)])

    places = [(0, 0), (1, 0), (2, 0), (3, 0), (4, 0), (3, 1), (4, 1)]
    expected = [[unit(SEED, 0, count, stream=stream)] for stream, count in places]
    assert on_both(outer, SEED, samples=1).tolist() == expected


def test_a_generator_can_be_chosen_by_a_branch_and_replaced_in_a_loop():
    @hawk.kernel
    def choose(limit: Index):
        a, b = rng(1), rng(2)
        g = a if sample_index() % 2 else b
        total = g.random()
        for i in range(limit):
            total = mixed(total, a.random())
            a, b = b, a
            total = mixed(total, g.random())
            if i == 2:
                g = rng(3 + limit)
        return mixed(mixed(total, g.random()), b.random())

    for limit, found in enumerate(on_both(choose, np.arange(8))):
        plain = Plain(limit)
        a, b = (0, 1), (1, 2)
        g = a if limit % 2 else b
        total = plain(*g)
        for i in range(limit):
            total = mixed(mixed(total, plain(*a)), plain(*g))
            a, b, g = b, a, (2, 3 + limit) if i == 2 else g
        assert found == mixed(mixed(total, plain(*g)), plain(*b))


def test_a_generator_made_in_a_loop_uses_both_halves_of_a_block():
    @hawk.kernel
    def looped(seed: Param[Index], total: Mutable[Scalar]):
        for _ in range(100):
            total += rng(seed + 1).random()

    body = count_draws(looped.program).body
    (branch,) = [statement for statement in walk(body) if isinstance(statement, If)]
    assert list(ops_named(branch.otherwise, "philox_high"))


@pytest.mark.parametrize("target", TARGETS)
def test_a_table_a_draw_and_a_stop_share_a_step(target):
    @hawk.kernel
    def age(years: Table[Scalar], risks: Table[Scalar], lived: Mutable[Scalar], dead: Terminated):
        dead = rng(SEED).random() < interp(lived, years, risks)
        lived += 1

    years, risks = [0.0, 8.0, 16.0], [0.0, 0.25, 1.0]
    plan = eagle.deploy(age, targets=(target,))
    result = eagle.simulate(plan, years, risks, 0.0, samples=100, max_steps=99)
    expected = [
        next(k + 1 for k in range(99) if unit(SEED, i, step=k) < np.interp(k, years, risks))
        for i in range(100)
    ]
    assert result.lived.tolist() == result.sample_steps.tolist() == expected


@hawk.kernel
def each_kind(seed: Param[Index]):
    g = rng(seed)
    floats = g.random(), g.uniform(-2, 3), g.normal(1, 2), g.exponential(3), g.lognormal(0.5, 0.25)
    return *floats, g.integers(-7, 1000), g.poisson(3.5), g.poisson(1000.5), g.random()


def test_each_distribution_uses_its_bits_as_documented():
    for i, found in enumerate(zip(*on_both(each_kind, SEED, samples=50), strict=True)):
        u = [unit(SEED, i, count) for count in range(8)]
        z = stats.norm.ppf(u)
        floats = u[0], 5 * u[1] - 2, 1 + 2 * z[2], -3 * np.log(u[3]), np.exp(0.5 + z[4] / 4)
        np.testing.assert_allclose(found[:5], floats, rtol=1e-14, atol=1e-14)
        assert found[5] == -7 + ((bits(SEED, i, 5) << 64 | bits(SEED, i, 6)) * 1007 >> 128)
        assert found[6] == stats.poisson.ppf(u[7], 3.5)
        assert found[8] in [unit(SEED, i, count) for count in range(10, 40, 2)]


# Users' results depend on these values, so they never change.
PINNED = [
    [0.8683980632805038, 0.5160009656179166, 0.8054198224249357],
    [1.527340678221627, -0.5062080377906674, 0.8023354527571381],
    [3.1091837904128914, -0.6461477504421405, 2.364586083128672],
    [2.0857591270549727, 0.6825628828422029, 2.038413125408008],
    [1.1252010365443796, 2.158292796971193, 1.8177394867385597],
    [32, 684, 863],
    [2, 7, 0],
    [1016, 958, 997],
    [0.46599864171211525, 0.16462297636471102, 0.335694507633861],
]


def test_the_draws_of_a_seed_stay_for_good():
    assert [row.tolist() for row in on_both(each_kind, 2026, samples=3)] == PINNED
