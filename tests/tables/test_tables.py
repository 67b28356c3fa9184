"""Tables, series and scatter: the interpreter gives plain Python's results, and the host its bits.

Floats that are added atomically are multiples of a quarter here, so their order cannot show.
"""

import inspect
import pickle
import signal
import threading
import time

import numpy as np
import pytest

import eagle
import hawk
from hawk import (
    Bool,
    Index,
    Int32,
    Matrix,
    Mutable,
    Param,
    Scalar,
    Series,
    Table,
    Terminated,
    UInt32,
    Vector,
)
from hawk.definition import Signature
from hawk.math import (
    atomic_add,
    atomic_cas,
    atomic_exchange,
    atomic_max,
    atomic_min,
    sample_index,
    step_index,
    vec,
)

#: The host's vectors, and its threads.
HOSTS = [("", 2), ("1x1", 1), ("2x3", 5), ("16x4", 3)]
ROWS, COLUMNS = 7, 5
GRID = np.arange(35.0).reshape(ROWS, COLUMNS) ** 2


@pytest.fixture
def plans(monkeypatch):
    """Gives a kernel's plan for the interpreter, and then for each host."""

    def each(kernel, hosts=HOSTS):
        yield eagle.deploy(kernel, targets=("numpy",))
        for vectors, threads in hosts:
            monkeypatch.setenv("HAWK_HOST_VECTORS", vectors)
            hawk.set_num_threads(threads)
            yield eagle.deploy(kernel, targets=("host",))

    yield each
    hawk.set_num_threads(None)


def reads(i: Index, j: Int32, t: Table[Scalar], g: Table[Int32, 2], u: Table[UInt32], k: UInt32):
    row = g[i]
    beyond = t[i + 4] if i + 4 < len(t) else 0.0
    return t[k], g[i, j] - row[0], u[2] + u[i], beyond, GRID[i][j], len(row) * g.shape[0]


def items(i: Index, j: Index, v: Table[Vector[3]], m: Table[Matrix[2, 3], 2], b: Table[Bool]):
    return v[i], m[i, j], m[i][j][1], m[i, j, :, 2], v[i, j - 3], m[i, j, i % 2, -j % 3], b[i]


def walks(i: Index, t: Table[Scalar], g: Table[Index, 2], s: Series[Vector[2]]):
    total, count = 0.0, 0
    for k, (x, v) in enumerate(zip(t, reversed(s), strict=True), 1):
        if k > i:
            break
        total += k * x - v[1]
    for row, _ in zip(g, g[0], strict=False):
        if row[0] > i:
            continue
        for x in row:
            count += x
    return total, count


def chase(i: Index, following: Table[Index], s: Series[Int32]):
    total, seen = s[i] + 0, 0
    while seen < 40 and following[i] != s[i]:
        i2 = following[(i + seen) % len(following)]
        total += s[i2]
        seen += 1 + i2
    return total + s[seen % len(s)], seen


def sort(s: Mutable[Series[Scalar]], flags: Mutable[Series[Bool]]):
    for k in range(1, len(s)):
        while k > 0 and s[k] < s[k - 1]:
            s[k - 1], s[k] = s[k], s[k - 1]
            flags[k] = not flags[k]
            k -= 1


def series_items(i: Index, j: Index, s: Mutable[Series[Matrix[2, 2]]], u: Mutable[Series[UInt32]]):
    before = s[i, 0, 1]
    s[i] *= 2
    s[j][1] = vec(before, 1)
    s[j, i % 2][j % 2] -= 3
    s[0, :, 0] = 9
    u[i] ^= u[j]
    return s[i, 0, 1] - before


def counts(
    i: Index,
    x: Scalar,
    n: Mutable[Table[Index]],
    w: Mutable[Table[Scalar, 2]],
    u: Mutable[Table[UInt32]],
    seen: Mutable[Table[Bool]],
):
    n[0] += 1
    if x > 1:
        n[i] -= 2
        seen[i] = True
    else:
        w[i, i % COLUMNS] -= x
    for k in range(3):
        u[k] += i


def vectors(i: Index, j: Index, v: Vector[3], t: Mutable[Table[Vector[3]]]):
    t[i] += v
    t[j, i % 3] -= v[0]
    t[0][-1] += 1
    t[1, :2] += v[1:]


def extremes(
    i: Index,
    v: Vector[2],
    low: Mutable[Table[Vector[2]]],
    high: Mutable[Table[Int32, 2]],
    none: Mutable[Table[Bool]],
):
    atomic_min(low, i, v - i)
    atomic_max(high, (i, i % 2), 3 * i - 9)
    atomic_min(none, i, i > 2)


def refilled(i: Index, x: Scalar, t: Mutable[Table[Index]], s: Mutable[Series[Index]]):
    t[0] += 1
    s[0] += 1
    k = 0
    while k < i * i:
        t[1 + k % 4] += k
        if s[k % ROWS] % 3 == 0:
            for m in range(k % 3):
                t[5] -= m
        s[k % ROWS] += k
        k += 1
    t[6] += k
    s[6] -= s[1]
    return k


def refilled_behind_a_branch(i: Index, x: Scalar, t: Mutable[Table[Int32]], s: Series[Index]):
    if x < 1:
        t[0] += 1
        return s[0]
    t[1] += 1
    total = s[1]
    for k in range(5 * i):
        t[2 + k % 3] += 1
        total += s[k % ROWS]
    t[6] -= 1
    return total + s[i]


def shared_loop(t: Mutable[Table[Index]], w: Table[Index], p: Param[Index], i: Index):
    """Every sample does the same, which must not be done once for all."""
    for x in w:
        t[x] += 1
    if p >= 0:
        t[p] += 5


def retried(i: Index, t: Mutable[Table[Index]]):
    while True:
        old = t[i]
        if atomic_cas(t, i, old, (3 * old + 1) % 1009) == old:
            break


PLAIN = [reads, items, walks, chase, sort, series_items, counts, vectors, extremes, refilled]
PLAIN += [refilled_behind_a_branch, shared_loop, retried]


def awkward(array, rng):
    """The same values, with the axes in any order in memory, some reversed and some with gaps."""
    order = rng.permutation(array.ndim)
    steps = rng.choice([1, 1, -1, 2, -3], array.ndim)
    room = np.zeros(np.multiply(array.shape, abs(steps))[order], array.dtype)
    view = room.transpose(np.argsort(order))[(*(slice(None, None, step) for step in steps), ...)]
    view[...] = array
    return view


def arguments_for(kernel, n, precision):
    rng, given = np.random.default_rng(n), {}
    for name, role, type, shape, axes in Signature.of(kernel).slots:
        shape = (*(ROWS, COLUMNS)[:axes], *shape, *[n] * (not role.is_shared))
        values = rng.integers(COLUMNS if name == "j" else ROWS, size=shape)
        dtype = precision if type.is_float else type.dtype
        values = values / 4 if type.is_float else values % 2 if dtype == "?" else values
        given[name] = np.asarray(values).astype(dtype)
    return given


def in_plain_python(function, kernel, given, n):
    state, slots = {name: array.copy() for name, array in given.items()}, Signature.of(kernel).slots
    returned = [
        function(*(state[s.name][(...,) if s.role.is_shared else (..., k)][()] for s in slots))
        for k in range(n)
    ]
    rows = [r if isinstance(r, tuple) else (r,) for r in returned if r is not None]
    return state, [np.stack(column, axis=-1) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize("function", PLAIN, ids=lambda function: function.__name__)
@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_a_kernel_does_what_its_function_does(function, precision, plans):
    # Pickling goes through the IR's text.
    kernel = pickle.loads(pickle.dumps(hawk.kernel(function, contract=False)))
    cases = [(n, arguments_for(kernel, n, precision)) for n in (1, 3, 65, 1100)]
    wanted = [in_plain_python(function, kernel, given, n) for n, given in cases]
    rng = np.random.default_rng(0)
    for plan in plans(kernel, HOSTS if precision is np.float64 else HOSTS[:1]):
        for (n, given), (state, results) in zip(cases, wanted, strict=True):
            arrays = {name: awkward(array, rng) for name, array in given.items()}
            found = plan.run(**arrays)
            for name, array in state.items():
                assert arrays[name].tobytes() == array.tobytes(), (name, n)
            found = found if isinstance(found, tuple) else (found,)
            for a, b in zip(found, results, strict=bool(results)):
                assert np.array_equal(a, b), n


@hawk.kernel
def race(
    i: Index,
    count: Mutable[Table[Index]],
    owner: Mutable[Table[Int32]],
    last: Mutable[Table[Index]],
    stored: Mutable[Table[Scalar]],
):
    me = sample_index()
    stored[i] = me
    return atomic_add(count, i, 1), atomic_cas(owner, i, -1, me), atomic_exchange(last, i, me)


def test_what_depends_on_order_is_right_for_some_order(plans):
    for plan, n in zip(plans(race), [3001, *[300_001] * len(HOSTS)], strict=True):
        i = np.random.default_rng(0).integers(3, size=n)
        count, owner, last = np.zeros(3, int), np.full(3, -1, np.int32), np.full(3, -1)
        stored = np.zeros(3)
        tickets, owners, earlier = plan.run(i, count, owner, last, stored)
        for item in range(3):
            mine = np.flatnonzero(i == item)
            assert np.array_equal(np.sort(tickets[mine]), np.arange(count[item]))
            assert np.array_equal(owners[mine], np.where(mine == owner[item], -1, owner[item]))
            assert np.array_equal(np.sort([*earlier[mine], last[item]]), [-1, *mine])
            assert stored[item] in mine and owner[item] in mine and count[item] == len(mine)


@hawk.kernel
def guarded(i: Index, t: Mutable[Table[Index]], s: Mutable[Series[Index]], done: Terminated):
    for k in range(i):
        t[k] += 1
    s[i] = 1
    done = i == 3


def test_a_finished_sample_changes_nothing_and_cannot_fault(plans):
    rng = np.random.default_rng(1)
    for plan in plans(guarded):
        for n in (0, 1, 70, 5003):
            done = rng.random(n) < 0.4
            i, live = np.where(done, 2**40, rng.integers(6, size=n)), ~done
            t, s, k = np.zeros(6, int), np.zeros((6, n), int), np.arange(6)[:, None]
            plan.run(i, t, s, done)
            assert np.array_equal(t, (live & (k < i)).sum(1)) and np.array_equal(s, k == i)
            assert np.array_equal(done, ~live | (i == 3))


@hawk.kernel
def lookup(i: Index, t: Table[Scalar]):
    return t[i]


def test_an_index_outside_a_table_names_the_kernel_the_line_and_the_lowest_sample(plans):
    for plan in plans(lookup):
        with pytest.raises(IndexError, match=r"py:\d+: in sample 2 of 'lookup'.*'t'.*\n.*t\[i\]"):
            plan.run([0, 2, 3], [1, 2, 3])
        for bad in (-1, 3, -(2**63), 2**61, 2**63 - 1):
            i = np.zeros(200_000, int)
            i[[199_999, 70_001, 150_000]] = bad
            with pytest.raises(hawk.Fault) as caught:
                plan.run(i, [1, 2, 3], first_sample=5)
            assert caught.value.sample == 70_006
        with pytest.raises(IndexError, match="sample 0"):
            plan.run([0], [])
        assert plan.run(np.zeros(0, int), []).shape == (0,)


def stumble(i: Index, j: Index, x: Mutable[Scalar], t: Mutable[Table[Index, 2]], s: Series[Index]):
    x = 1.0
    for k in range(i):
        t[0, k] += 1
    t[1, 0] += s[j]
    t[1, 1] += 1


def test_a_sample_keeps_its_changes_before_a_fault_and_makes_none_after(plans):
    first, n = inspect.getsourcelines(stumble)[1], 500
    for plan in plans(hawk.kernel(stumble)):
        for i_bad, j_bad, line, text in ((300, 9, 4, "outside 's'"), (9, 300, 3, "axis 1 of 't'")):
            i, j, x, room = np.full(n, 2), np.zeros(n, int), np.zeros(n), np.zeros((4, 5), int)
            i[i_bad], j[j_bad] = 2**62, -1
            with pytest.raises(IndexError, match=f":{first + line}: in sample 9 .*{text}"):
                plan.run(i, j, x, room[1:3, 1:4], [1])
            assert room[1:3, 1:4].tolist() == [[n, n, 1], [n - 2, n - 2, 0]]
            assert room.sum() == 4 * n - 3 and np.flatnonzero(x == 0).tolist() == [9, 300]


@pytest.mark.parametrize("length", [1, 2, 19])
def test_builtins_fold_a_whole_table_as_in_python(length, plans):
    def folds(
        i: Index, s: Series[Scalar], g: Table[Int32, 2], m: Table[Matrix[2, 3]], b: Table[Bool]
    ):
        row, extra = g[i, :], 0.0
        for k in range(i):
            if k != 1:
                extra += max(g[k]) + sum(reversed(s), 0.5)
        floats = sum(s), min(s), max(s), extra, sum(row, 0.25), sum(m), m[0, :, i % 3]
        return *floats, sum(row), min(row), sum(b), any(b), all(b), any(row), all(s)

    rng, n = np.random.default_rng(length), 37
    i, s = rng.integers(ROWS, size=n), rng.normal(size=(length, n))
    s[0, 3], s[-1, 4], s[-1, 5] = np.nan, np.nan, 0
    g = rng.integers(-2, 3, (length, ROWS), np.int32).T
    m, b = rng.normal(size=(length, 2, 3)), rng.random(length) < 0.7
    wanted = zip(*(folds(i[k], s[:, k], g, m, b) for k in range(n)), strict=True)
    wanted = [np.moveaxis(column, 0, -1) for column in map(np.array, wanted)]
    for plan in plans(hawk.kernel(folds)):
        for found, column in zip(plan.run(i, s, g, m, b), wanted, strict=True):
            np.testing.assert_array_equal(found, column, strict=True)


def test_an_empty_table_has_a_sum_but_no_extreme(plans):
    @hawk.kernel
    def folds(asks: Bool, t: Table[Scalar]):
        return sum(t, 2), any(t), all(t), max(t) if asks else 0.0

    for plan in plans(folds):
        assert [x[0] for x in plan.run([False], [])] == [2, False, True, 0]
        with pytest.raises(ValueError, match=r"sample 1 .* max needs a table that is not empty"):
            plan.run([False, True], [])


def test_an_empty_table_has_no_items_to_go_over(plans):
    @hawk.kernel
    def empty(i: Index, t: Table[Vector[2], 2], s: Series[Scalar], out: Mutable[Table[Index]]):
        total = 0.0
        for x in s:
            total += x
        if i < len(out):
            out[i] += 1
        return total + (t[0, i][1] if i < t.shape[1] else len(t))

    for plan in plans(empty, HOSTS[:2]):
        found = plan.run([0, 1, 2], np.zeros((4, 0, 2)), np.zeros((0, 3)), np.zeros(0, int))
        assert found.tolist() == [4] * 3


@hawk.kernel
def move(force: Series[Scalar], x: Mutable[Scalar], path: Mutable[Series[Scalar]], end: Terminated):
    x += force[step_index()]
    path[step_index()] = x
    end = x > 20


@hawk.kernel
def note(path: Series[Scalar], visits: Mutable[Table[Index]], end: Terminated):
    visits[int(path[step_index()])] += 1


@pytest.mark.parametrize("inplace", [False, True])
def test_simulate_steps_a_list_with_series_and_scatter(inplace, plans):
    force = np.random.default_rng(2).integers(3, size=(25, 1003)).astype(float)
    sums = force.cumsum(0)
    is_made, before = sums - force <= 20, np.bincount(sums[sums <= 20].astype(int))
    for pair in plans([move, note]):
        path, visits = np.full(force.shape, -1.0), np.ones(21, int)
        result = eagle.simulate(
            pair, force=force, path=path, visits=visits, max_steps=25, inplace=inplace
        )
        assert np.array_equal(result.path, np.where(is_made, sums, -1))
        assert np.array_equal(result.visits, before + 1)
        assert np.array_equal(result.sample_steps, is_made.sum(0))
        assert np.array_equal(path, result.path) == inplace == (visits.max() > 1)


def test_simulate_spreads_one_series_over_the_samples_and_faults_past_its_end():
    result = eagle.simulate(move, [1, 2, 3], [0.0, 19.0], np.zeros(3), max_steps=3)
    assert result.path.T.tolist() == [[1, 3, 6], [20, 22, 0]]
    with pytest.raises(IndexError, match=r"sample 1 of 'move'.*'force'"):
        eagle.simulate(move, [1, 2, 3], [19.0, 0.0], np.zeros(9), max_steps=4)


def test_simulate_refuses_to_read_what_other_samples_write():
    @hawk.kernel
    def looks(visits: Table[Index], x: Mutable[Scalar]):
        x = visits[0]

    @hawk.kernel
    def through_a_helper(visits: Mutable[Table[Index]], x: Mutable[Scalar]):
        visits[0] += 1
        x = looks(visits)

    for model in (through_a_helper, [note, looks], [looks, note], hawk.kernel(retried)):
        with pytest.raises(TypeError, match=r"both writes and reads the table.*Graph"):
            eagle.simulate(model, max_steps=1)

    @hawk.kernel
    def ticket(count: Mutable[Table[Index]], mine: Mutable[Index]):
        mine = atomic_add(count, 0, len(count))

    result = eagle.simulate(ticket, [0], samples=50, max_steps=1)
    assert sorted(result.mine) == list(range(50)) and result.count == 50


def test_a_kernel_takes_tables_rows_series_and_constants_from_its_caller(plans):
    @hawk.kernel
    def add(i: Index, t: Mutable[Table[Scalar]], amount: Scalar = 1.0):
        t[i] += amount * len(t)

    @hawk.kernel
    def corner(t: Table[Vector[2], 2], i: Index):
        return t[i, t.shape[1] - 1]

    cube = np.arange(24.0).reshape(3, 4, 2)

    @hawk.kernel
    def outer(i: Index, s: Mutable[Series[Scalar]], g: Mutable[Table[Scalar, 2]]):
        before = lookup(i, s)
        s[i] += 10
        add(i, g[1], lookup(i, (1, 2, 4)))
        return lookup(i, s) - before, corner(cube, i)

    for plan in plans(outer, HOSTS[:1]):
        g = np.zeros((2, 3))
        change, corners = plan.run([0, 2, 2], np.ones((3, 3)), g)
        assert change.tolist() == [10] * 3 and g.tolist() == [[0, 0, 0], [3, 0, 24]]
        assert np.array_equal(corners.T, cube[[0, 2, 2], -1])
        with pytest.raises(IndexError, match="sample 1"):
            plan.run([0, 3], np.ones((4, 2)), np.zeros((2, 4)))


@hawk.kernel
def permute(i: Index, source: Table[Scalar], x: Mutable[Scalar]):
    x = source[i]


@hawk.kernel
def spread(i: Index, x: Scalar, t: Mutable[Table[Scalar]]):
    t[i] = x


def test_a_table_that_overlaps_an_output_is_copied_by_a_call_and_refused_by_bind():
    n = 5000
    i = np.arange(n)[::-1]
    for kernel in (permute, spread):
        x = np.arange(float(n))
        kernel(i, x, x)
        assert np.array_equal(x, i)
        with pytest.raises(ValueError, match="overlaps the output"):
            eagle.deploy(kernel).bind(i, x, x)
    both = np.zeros((3, 4), int)
    with pytest.raises(ValueError, match="share memory"):
        guarded(0, both[0], both)


def test_a_bound_table_is_read_at_each_launch_and_rebinds_to_any_length():
    t, x = np.array([1.0, 2.0]), np.zeros(2)
    bound = eagle.deploy(permute).bind(np.array([1, 0]), t, x)
    t *= 10
    assert bound.launch().tolist() == [20, 10]
    assert bound.rebind(source=np.arange(9.0)[::-2]).launch().tolist() == [6, 8]
    with pytest.raises(IndexError, match="sample 0"):
        bound.rebind(source=np.zeros(1)).launch()
    assert bound.rebind(source=[3, 4]).launch().tolist() == [4, 3]


@pytest.mark.parametrize(
    ("table", "error", "text"),
    [
        ([0.0], TypeError, "written in place"),
        (0.0, ValueError, r"pass an array of shape \(m,\)"),
        (np.zeros((1, 1)), ValueError, r"pass an array of shape \(m,\)"),
        (np.zeros(1, int), TypeError, "holds int64"),
        (np.broadcast_to(0.0, 3), ValueError, "overlaps itself"),
        (np.frombuffer(bytes(8)), ValueError, "read-only"),
        (np.zeros(9, np.uint8)[1:].view(float), ValueError, "not aligned"),
    ],
)
def test_a_table_that_cannot_be_changed_in_place_is_refused(table, error, text):
    with pytest.raises(error, match=text):
        spread([0], 1.0, table)


@pytest.mark.parametrize("uneven", [False, True], ids=["masked", "refilled"])
def test_nothing_after_a_loop_that_ctrl_c_cut_short_reaches_a_table(uneven):
    @hawk.kernel
    def endless(goal: Index, common: Param[Index], t: Mutable[Table[Index]]):
        for _ in range(goal if uneven else common):
            t[0] += 1
        t[1] += 1

    t, main = np.zeros(2, int), threading.get_ident()

    def interrupt():
        while not t[0]:
            time.sleep(0.001)
        signal.pthread_kill(main, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        endless(np.full(100, 2**62), 2**62, t)
    assert t[1] == 0
    assert endless(np.full(100, 3), 3, np.zeros(2, int)).tolist() == [300, 100]


@pytest.mark.parametrize("order", "CF")
def test_nothing_after_a_loop_that_ctrl_c_cut_short_reaches_a_series(order):
    @hawk.kernel
    def endless(goal: Param[Index], own: Index, s: Mutable[Series[Index]]):
        for _ in range(goal):
            s[0] += 1
        s[1] = 1
        s[own] = 1

    s, main = np.zeros((3, 100), int, order), threading.get_ident()

    def interrupt():
        while not s[0].any():
            time.sleep(0.001)
        signal.pthread_kill(main, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        endless(2**62, 2, s)
    assert not s[1:].any()
    assert endless(3, 2, np.zeros_like(s)).T.tolist() == [[3, 1, 1]] * 100


def test_any_nonzero_byte_of_a_bool_table_is_true(plans):
    @hawk.kernel
    def swap(expected: Bool, new: Bool, t: Mutable[Table[Bool]]):
        return t[sample_index()] + 0, atomic_cas(t, sample_index(), expected, new) + 0

    byte, expected, new = (a.ravel() for a in np.meshgrid([0, 1, 2, 255], *[[False, True]] * 2))
    for plan in plans(swap, HOSTS[:1]):
        t = byte.astype(np.uint8)
        assert np.array_equal(plan.run(expected, new, t.view(bool)), [byte != 0] * 2)
        assert np.array_equal(t != 0, np.where((byte != 0) == expected, new, byte != 0))
