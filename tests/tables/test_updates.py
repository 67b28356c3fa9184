"""A store that depends on a read of its item is one step, or faults where samples meet."""

import numpy as np
import pytest

import eagle
import hawk
from hawk import Bool, Index, Mutable, Param, Scalar, Table, Vector
from hawk.diff import jvp, vjp
from hawk.math import sample_index
from hawk.passes.sharing import protect_updates

N = 1000
MET = "another sample uses the same item"


def bumped(count):
    return count + 1


def plainly(t: Mutable[Table[Scalar]], i: Index):
    t[i] = t[i] + 1


def by_a_name(t: Mutable[Table[Scalar]], i: Index):
    old = t[i]
    new = 1 + old
    t[i] = new


def by_a_helper(t: Mutable[Table[Scalar]], i: Index):
    t[i] = bumped(t[i])


def by_a_condition(t: Mutable[Table[Scalar]], i: Index):
    if t[i] >= 0:
        t[i] = t[i] + 1


def by_a_loop(t: Mutable[Table[Scalar]], i: Index):
    value = t[i]
    for _ in range(i + 4):
        value += 1
    t[i] = value - (i + 3)


def in_a_loop(t: Mutable[Table[Scalar]], i: Index):
    for _ in range(i + 2):
        t[i] = abs(t[i]) + 1
    t[i] = t[i] - (i + 1)


def by_a_product(t: Mutable[Table[Scalar]], i: Index):
    t[i] = 0.5 * (2 * t[i] + 2)


@pytest.mark.parametrize(
    "count", [plainly, by_a_name, by_a_helper, by_a_condition, by_a_loop, in_a_loop, by_a_product]
)
def test_a_histogram_counts_every_sample(backend, count):
    bins = np.where(np.arange(N) % 10, 0, np.arange(N) % 3)
    found = backend.run(hawk.kernel(count), np.zeros(3), bins)
    assert found.tolist() == np.bincount(bins).tolist()


def test_many_threads_lose_no_update():
    @hawk.kernel
    def count(t: Mutable[Table[Index]], seen: Mutable[Index]):
        seen = t[0]
        t[0] = seen + 1

    found = count(np.zeros(1, np.int64), samples=300_000)
    assert found["t"].tolist() == [300_000]
    assert np.array_equal(np.sort(found["seen"]), np.arange(300_000))


def greatest(t: Mutable[Table[Scalar]], x: Scalar):
    t[0] = max(t[0], x)


def greatest_if(t: Mutable[Table[Scalar]], x: Scalar):
    if x > t[0]:
        t[0] = x


@pytest.mark.parametrize("keep", [greatest, greatest_if])
@pytest.mark.parametrize("x", [np.arange(7.0, -1, -1), np.random.default_rng(0).random(300)])
def test_a_running_maximum_is_the_maximum(backend, keep, x):
    assert backend.run(hawk.kernel(keep), np.zeros(1), x).tolist() == [x.max()]


def test_a_product_takes_every_factor(backend):
    @hawk.kernel
    def scale(t: Mutable[Table[Scalar]], x: Scalar):
        t[0] *= x

    assert backend.run(scale, np.ones(1), np.full(200, 2.0)).tolist() == [2.0**200]


def test_a_list_gets_every_item_once(backend):
    @hawk.kernel
    def append(size: Mutable[Table[Index]], items: Mutable[Table[Index]], x: Index):
        if x % 3 == 0:
            place = size[0]
            items[place] = x
            size[0] = place + 1

    found = backend.run(append, np.zeros(1, np.int64), np.full(100, -1), np.arange(300))
    assert found["size"].tolist() == [100]
    assert sorted(found["items"]) == list(range(0, 300, 3))


def test_one_sample_claims_each_place(backend):
    @hawk.kernel
    def visit(seen: Mutable[Table[Bool]], count: Mutable[Table[Index]], place: Index):
        if not seen[place]:
            seen[place] = True
            count[0] += 1

    found = backend.run(visit, np.zeros(8, bool), np.zeros(1, np.int64), np.arange(200) % 5)
    assert found["count"].tolist() == [5]


def test_a_hash_set_keeps_every_key(backend):
    @hawk.kernel
    def insert(keys: Mutable[Table[Index]], key: Index):
        place = key % 7
        for _ in range(len(keys)):
            if keys[place] == -1:
                keys[place] = key
                break
            if keys[place] == key:
                break
            place = (place + 1) % len(keys)

    keys = np.arange(120) % 40
    found = backend.run(insert, np.full(64, -1), keys)
    assert sorted(found[found >= 0]) == list(range(40))


def test_relaxing_edges_finds_the_shortest_paths(backend):
    @hawk.kernel
    def relax(
        far: Mutable[Table[Scalar]], changed: Mutable[Table[Index]], a: Index, b: Index, w: Scalar
    ):
        if far[a] + w < far[b]:
            far[b] = far[a] + w
            changed[0] = 1

    random = np.random.default_rng(1)
    (a, b), w = random.integers(12, size=(2, 150)), random.integers(1, 50, 150) * 1.0
    far, right = np.r_[0, np.full(11, np.inf)], np.r_[0, np.full(11, np.inf)]
    for _ in range(12):
        np.minimum.at(right, b, right[a] + w)
    while backend.run(relax, far, np.zeros(1, np.int64), a, b, w)["changed"][0]:
        pass
    assert far.tolist() == right.tolist()


@hawk.kernel
def swap(t: Mutable[Table[Scalar]], i: Index, j: Index):
    t[i], t[j] = t[j], t[i]


@hawk.kernel
def turn(t: Mutable[Table[Vector[2]]], i: Index):
    x, y = t[i]
    t[i] = (-y, x)


@hawk.kernel
def best(value: Mutable[Table[Scalar]], who: Mutable[Table[Index]], i: Index, x: Scalar):
    if x > value[i]:
        value[i], who[i] = x, sample_index()


@hawk.kernel
def average(count: Mutable[Table[Scalar]], mean: Mutable[Table[Scalar]], i: Index, x: Scalar):
    count[i] = count[i] + 1
    mean[i] = mean[i] + (x - mean[i]) / count[i]


def test_updates_of_several_items_run_where_samples_keep_apart(backend):
    own, x = np.arange(40)[::-1], np.arange(1.0, 41)
    swapped = backend.run(swap, np.arange(80.0), 2 * own, 2 * own + 1)
    assert swapped.tolist() == (np.arange(80) ^ 1).tolist()
    assert backend.run(turn, np.c_[x, 2 * x], own).tolist() == np.c_[-2 * x, x].tolist()
    assert backend.run(best, np.zeros(40), own * 0, own, x)["who"].tolist() == own.tolist()
    assert backend.run(average, np.ones(40), 3 * x, own, x[::-1])["mean"].tolist() == [*2 * x]


def test_updates_of_several_items_fault_where_samples_meet(backend):
    same, x = np.zeros(40, np.int64), np.arange(40.0, 0, -1)
    for kernel, *args in [
        (swap, np.arange(41.0), same, np.arange(1, 41)),
        (turn, np.ones((1, 2)), same),
        (best, np.zeros(1), np.zeros(1, np.int64), same, x[::-1]),
        (average, np.zeros(1), np.zeros(1), same, x),
    ]:
        with pytest.raises(ValueError, match=rf"test_updates.py:\d+: in sample .*{MET}"):
            backend.run(kernel, *args)


def test_the_claims_of_one_launch_do_not_outlast_it(backend):
    t, i = backend.array(np.arange(4.0)), backend.array(np.array([0, 2]))
    graph = eagle.Graph()
    for j in ([1, 3], [3, 1]):
        graph.add(backend.deploy(swap).bind(t, i, backend.array(np.array(j))))
    graph.launch(3)
    assert backend.get(t).tolist() == [2, 3, 0, 1]


def test_an_update_keeps_its_rounding(backend):
    def fused(t: Mutable[Table[Scalar]], i: Index, a: Scalar):
        t[i] = a * a + t[i]

    a = np.full(3, 1 + 2.0**-30)
    for contract, right in [(True, 2.0**-29 + 2.0**-60), (False, 2.0**-29)]:
        kernel = hawk.kernel(fused, contract=contract)
        assert backend.run(kernel, np.full(3, -1.0), [2, 0, 1], a).tolist() == [right] * 3


def test_a_simulation_adds_to_a_table_either_way(backend):
    found = backend.simulate(hawk.kernel(plainly), np.zeros(2), np.arange(50) % 2, max_steps=3)
    assert found.t.tolist() == [75, 75]


def test_a_sum_that_is_written_out_has_the_derivatives_of_a_sum(backend):
    @hawk.kernel
    def deposit(t: Mutable[Table[Scalar]], i: Index, x: Scalar):
        t[i] = t[i] + x * x

    i, x = np.arange(50) % 2, np.arange(50.0)
    tangent = backend.run(jvp(deposit, "x"), np.zeros(2), i, x, dot_x=1.0)
    assert tangent.tolist() == [2 * x[::2].sum(), 2 * x[1::2].sum()]
    slopes = backend.run(vjp(deposit, "x"), np.zeros(2), i, x, bar_t=np.array([1.0, 10.0]))
    assert slopes["bar_x"].tolist() == (2 * x * np.where(i, 10, 1)).tolist()


def test_the_derivative_of_another_update_is_right_or_faults(backend):
    @hawk.kernel
    def scale(t: Mutable[Table[Scalar]], i: Index, x: Scalar, c: Param):
        t[i] = t[i] * x + c

    t, x = np.array([2.0, 3.0]), np.array([5.0, 7.0])
    assert backend.run(jvp(scale, "x"), t, [1, 0], x, 1.0, dot_x=1.0).tolist() == [2, 3]
    slopes = backend.run(vjp(scale, "x"), t, [1, 0], x, 1.0, bar_t=np.ones(2))
    assert slopes["bar_x"].tolist() == [3, 2]
    with pytest.raises(ValueError, match=MET):
        backend.run(jvp(scale, "x"), t, [0, 0], x, 1.0, dot_x=1.0)
    with pytest.raises(ValueError, match=MET):
        backend.run(vjp(scale, "x"), t, [0, 0], x, 1.0, bar_t=np.ones(2))


@hawk.kernel
def place(t: Mutable[Table[Vector[40]]], i: Index, x: Scalar):
    t[i] = np.ones(40) * -1
    t[i] = np.ones(40) * x


def test_a_stored_vector_is_one_samples(backend):
    n = 400_000 if backend.target == "host" else 300
    hawk.set_num_threads(4)
    t, i, x = (
        backend.array(a) for a in (np.zeros((50, 40)), np.arange(n) % 50, np.arange(n) * 1.0)
    )
    bound = backend.deploy(place).bind(t, i, x)
    for _ in range(5):
        eagle.nodes.fill(t, 0.5).launch()
        found = backend.get(bound.launch())
        assert (found == found[:, :1]).all() and (found[:, 0] % 50).tolist() == [*range(50)]


def take_stock(t: Mutable[Table[Scalar]], i: Index):
    if t[i] > 0:
        t[i] -= 1


def fill_up(t: Mutable[Table[Scalar]], i: Index):
    while t[i] < 150:
        t[i] += 1


def relax_to_one(t: Mutable[Table[Scalar]], i: Index):
    t[i] += 0.5 * (1 - t[i])


def wrap_round(t: Mutable[Table[Scalar]], i: Index):
    t[i] += 1
    if t[i] >= 107:
        t[i] = 0


@pytest.mark.parametrize("function", [take_stock, fill_up, relax_to_one, wrap_round])
def test_an_addition_that_depends_on_its_item_is_one_step_too(backend, function):
    right = np.full(1, 100.0)
    for _ in range(300):
        function(right, 0)
    assert backend.run(hawk.kernel(function), np.full(1, 100.0), np.zeros(300, int)) == right


def store_then_count(n: Mutable[Table[Index]], out: Mutable[Table[Index, 2]], c: Index):
    out[c, n[c]] = sample_index()
    n[c] += 1


def count_then_store(n: Mutable[Table[Index]], out: Mutable[Table[Index, 2]], c: Index):
    n[c] += 1
    out[c, n[c] - 1] = -1
    out[c, n[c] - 1] = sample_index()


def spelt_out(n: Mutable[Table[Index]], out: Mutable[Table[Index, 2]], c: Index):
    out[c, n[c]] = sample_index()
    n[c] = n[c] + 1


@pytest.mark.parametrize("append", [store_then_count, count_then_store, spelt_out])
def test_lists_of_cells_lose_no_item(backend, append):
    n, out = np.zeros(3, np.int64), np.full((3, 100), -1)
    backend.run(hawk.kernel(append), n, out, np.arange(300) % 3)
    assert np.sort(out).T.ravel().tolist() == [*range(300)]


def test_a_store_to_a_place_that_was_searched_for_faults_where_samples_meet(backend):
    @hawk.kernel
    def probe(t: Mutable[Table[Index]], key: Index):
        place = key % len(t)
        while t[place] != 0:
            place = (place + 1) % len(t)
        t[place] = key

    assert backend.run(probe, np.zeros(4, np.int64), [5, 7]).tolist() == [0, 5, 0, 7]
    with pytest.raises(ValueError, match=MET):
        backend.run(probe, np.zeros(4, np.int64), [5, 9])


def test_so_does_an_addition_to_the_least_item(backend):
    @hawk.kernel
    def balance(t: Mutable[Table[Scalar]], w: Scalar):
        best = 0
        for k in range(len(t)):
            if t[k] < t[best]:
                best = k
        t[best] += w

    assert backend.run(balance, np.array([3.0, 1.0]), [5.0]).tolist() == [3, 6]
    with pytest.raises(ValueError, match=MET):
        backend.run(balance, np.zeros(2), np.ones(40))


def test_sums_of_vectors_and_stores_of_one_value_may_meet(backend):
    @hawk.kernel
    def deposit(t: Mutable[Table[Vector[2]]], u: Mutable[Table[Vector[2]]], i: Index, x: Vector[2]):
        t[i] = t[i] + 2.0 * x
        u[i] = (1.0, 2.0)
        return u[i][0]

    t, u = np.zeros((2, 1, 2))
    assert backend.run(deposit, t, u, np.zeros(200, int), [1.0, 3.0]).tolist() == [1] * 200
    assert (t.tolist(), u.tolist()) == ([[400, 1200]], [[1, 2]])


@pytest.mark.parametrize(
    ("index", "is_own"),
    [
        ("2 * k + 1, 0", True),
        ("k // n, k % n", True),
        ("k // n, k % 7", False),
        ("n * k, 0", False),
    ],
)
def test_an_index_that_is_the_samples_own_costs_nothing(index, is_own):
    kernel = hawk.kernel(f"""
def scale(t: Mutable[Table[Scalar, 2]], n: Param[Index]):
    k = sample_index()
    t[{index}] *= 2
""")
    assert (protect_updates(kernel.program) is kernel.program) == is_own
