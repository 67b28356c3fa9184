"""Tables of three axes and more give NumPy's results, on every backend and with any strides."""

import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import eagle
import hawk
from eagle.diff import reverse
from hawk import Index, Matrix, Mutable, Scalar, Table, Terminated, Vector
from hawk.diff import jvp, vjp
from hawk.math import atomic_max, interp, interp2, searchsorted

SHAPE, N = (3, 4, 5), 37
RNG = np.random.default_rng(0)
# Whole numbers keep sums exact, whatever their order.
CUBE = RNG.integers(-9, 9, SHAPE) * 1.0
FIELD = RNG.integers(-9, 9, (2, *SHAPE, 3)) * 1.0
PLACES = tuple(RNG.integers(size, size=N) for size in SHAPE)
X = RNG.integers(1, 5, N) * 1.0
LAYOUTS = {
    "plain": np.array,
    "transposed": lambda a: np.array(a, order="F"),
    "backwards": lambda a: np.flip(np.flip(a).copy()),
    "spaced": lambda a: np.repeat(a[..., None], 3, -1)[..., 1],
}
layouts = pytest.mark.parametrize("lay", LAYOUTS.values(), ids=LAYOUTS)


@hawk.kernel
def look(i: Index, j: Index, k: Index, cube: Table[Scalar, 3], field: Table[Vector[3], 4]):
    slab = cube[i]
    sizes = cube.shape[2] + 10 * len(slab) + 100 * field.ndim + 1000 * field.size
    return cube[i, j, k], slab[j][k], field[1, i, j, k], field[0, i][j, k, 2], sizes


@layouts
def test_items_rows_and_lengths(backend, lay):
    item, by_row, vector, part, sizes = backend.run(look, *PLACES, lay(CUBE), lay(FIELD))
    assert_array_equal([item, by_row], [CUBE[PLACES]] * 2)
    assert_array_equal(vector.T, FIELD[1][PLACES])
    assert_array_equal(part, FIELD[0][PLACES][:, 2])
    assert_array_equal(sizes, 5 + 40 + 500 + 1000 * FIELD.size)


@hawk.kernel
def fold(i: Index, cube: Table[Scalar, 3]):
    total = 0.0
    for row in cube[i, :, :]:
        total += max(row)
    return cube.sum(), np.min(cube[i]), cube[i, 1].mean(), cube.max(), total


@layouts
def test_reductions_and_loops(backend, lay):
    whole, least, mean, most, total = backend.run(fold, [0, 1, 2], lay(CUBE))
    assert_array_equal([whole, most], [[CUBE.sum()] * 3, [CUBE.max()] * 3])
    assert_array_equal([least, mean], [CUBE.min((1, 2)), CUBE[:, 1].mean(1)])
    assert_array_equal(total, CUBE.max(2).sum(1))


@hawk.kernel
def deposit(
    i: Index,
    j: Index,
    k: Index,
    x: Scalar,
    sums: Mutable[Table[Scalar, 3]],
    peaks: Mutable[Table[Scalar, 3]],
    marks: Mutable[Table[Vector[3], 4]],
):
    sums[i, j, k] += x
    atomic_max(peaks, (i, j, k), x)
    marks[1, i][j, k] = hawk.math.vec(i, j, k)


@layouts
def test_writes_and_atomics(backend, lay):
    sums, peaks, marks = wanted = CUBE.copy(), CUBE.copy(), FIELD.copy()
    found = [lay(array) for array in wanted]
    np.add.at(sums, PLACES, X)
    np.maximum.at(peaks, PLACES, X)
    marks[1][PLACES] = np.transpose(PLACES)
    backend.run(deposit, *PLACES, X, *found)
    for pair in zip(found, wanted, strict=True):
        assert_array_equal(*pair)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("index", [-1, 5])
def test_each_axis_has_its_bounds(backend, axis, index):
    places = np.array(PLACES)
    places[axis, 20] = index
    with pytest.raises(IndexError, match=f"outside axis {axis} of 'cube'") as fault:
        backend.run(look, *places, CUBE, FIELD)
    assert fault.value.sample == 20


def test_an_empty_axis(backend):
    @hawk.kernel
    def total(x: Scalar, cube: Table[Scalar, 3]):
        return x + cube.sum() + cube.shape[2]

    assert_array_equal(backend.run(total, X, np.zeros((2, 0, 3))), X + 3)


def test_each_row_is_searched_in_its_own_order(backend):
    @hawk.kernel
    def search(i: Index, j: Index, x: Scalar, points: Table[Scalar, 3], cube: Table[Scalar, 3]):
        surface = interp2(0.0, 1.0, (0, 1, 2, 3), (0, 1, 2, 3, 4), cube[i])
        return searchsorted(points[i, j], x), interp(x, points[i, j], cube[i, j]), surface

    points, (i, j, _) = np.cumsum(np.abs(CUBE) + 1, 2) - 9, PLACES
    points[2, 3] = 0, 5, 1, 6, 2
    j = np.where(i == 2, j % 3, j)
    place, line, surface = backend.run(search, i, j, X, points, CUBE)
    assert_array_equal(place, [*map(np.searchsorted, points[i, j], X)])
    assert_allclose(line, [*map(np.interp, X, points[i, j], CUBE[i, j])], atol=1e-14)
    assert_array_equal(surface, CUBE[i, 0, 1])
    with pytest.raises(hawk.Fault) as fault:
        backend.run(search, [0, 2], [3, 3], 1.0, points, CUBE)
    assert fault.value.sample == 1


def test_samples_that_change_several_items_must_not_meet(backend):
    @hawk.kernel
    def swap(i: Index, cube: Mutable[Table[Scalar, 3]]):
        cube[i, 0, 1], cube[i, 2, 3] = cube[i, 2, 3], cube[i, 0, 1]

    cube, wanted = CUBE.copy(), CUBE.copy()
    wanted[:, [0, 2], [1, 3]] = CUBE[:, [2, 0], [3, 1]]
    backend.run(swap, [0, 1, 2], cube)
    assert_array_equal(cube, wanted)
    with pytest.raises(hawk.Fault):
        backend.run(swap, [0, 1, 0], cube)


@hawk.kernel
def weigh(i: Index, j: Index, k: Index, x: Scalar, cube: Table[Scalar, 3]):
    return x * cube[i, j, k] ** 2


def scattered(values):
    cube = np.zeros(SHAPE)
    np.add.at(cube, PLACES, values)
    return cube


@layouts
def test_both_modes_of_derivative(backend, lay):
    slope, way, bar = 2 * X * CUBE[PLACES], lay(FIELD[0, ..., 0]), lay(np.zeros(SHAPE))
    given = {**dict(zip("ijk", PLACES, strict=True)), "x": X, "cube": lay(CUBE)}
    dot = backend.run(jvp(weigh, "cube"), **given, dot_cube=way)
    assert_array_equal(dot, slope * way[PLACES])
    backend.run(vjp(weigh, "cube"), **given, bar_return=X, bar_cube=bar)
    assert_array_equal(bar, scattered(slope * X))


@layouts
def test_a_simulation_reverses(backend, lay):
    @hawk.kernel
    def step(
        i: Index,
        j: Index,
        k: Index,
        cube: Table[Scalar, 3],
        x: Mutable[Scalar],
        seen: Mutable[Table[Scalar, 3]],
        done: Terminated,
    ):
        x += cube[i, j, k] + cube[2, 1, 0]
        seen[i, j, k] += x

    result = backend.simulate(
        step, *PLACES, lay(CUBE), X, np.zeros(SHAPE), max_steps=2, record=True
    )
    assert_array_equal(result.seen, scattered(2 * X + 3 * (CUBE[PLACES] + CUBE[2, 1, 0])))
    found, each = reverse(result.record, {"x": X, "seen": CUBE}), 2 * X + 3 * CUBE[PLACES]
    wanted = scattered(each)
    wanted[2, 1, 0] += each.sum()
    assert_array_equal(found["cube"], wanted)
    assert_array_equal(found["x"], X + 2 * CUBE[PLACES])


def test_a_graph_orders_and_reverses_its_nodes(backend):
    @hawk.kernel
    def spread(i: Index, j: Index, k: Index, x: Scalar, cube: Mutable[Table[Scalar, 3]]):
        cube[i, j, k] += x

    @hawk.kernel
    def collect(i: Index, j: Index, k: Index, cube: Table[Scalar, 3], y: Mutable[Scalar]):
        y = cube[i, j, k] ** 2

    *places, x, cube, y = map(backend.array, (*PLACES, X, np.zeros(SHAPE), np.zeros(N)))
    graph = eagle.Graph().add(backend.deploy(spread).bind(*places, x, cube), name="spread")
    graph.add(backend.deploy(collect).bind(*places, cube, y), name="collect")
    graph.build(record=True).launch()
    sums = scattered(X)[PLACES]
    assert_array_equal(backend.get(y), sums**2)
    found = reverse(graph.record, {"collect.y": backend.array(np.ones(N))})
    assert_array_equal(backend.get(found["spread.x"]), scattered(2 * sums)[PLACES])


def test_a_stored_kernel_keeps_its_axes(tmp_path):
    hawk.artifact.build([look], tmp_path / "built")
    for kernel in hawk.load(tmp_path / "built", "look"), pickle.loads(pickle.dumps(look)):
        assert_array_equal(kernel(*PLACES, CUBE, FIELD)[2].T, FIELD[1][PLACES])


def test_the_most_axes(backend):
    index = ", ".join(["i", *"0" * 30, "1"])
    kernel = hawk.kernel(
        "def most(i: Index, t: Table[Matrix[2, 2], 32], u: Mutable[Table[Scalar, 32]]):\n"
        f"    u[{index}] += t[{index}][1, 0]\n"
        f"    return t.ndim + t[{index}].sum()"
    )
    lengths = (3, *[1] * 30, 2)
    t, u = np.arange(24.0).reshape(*lengths, 2, 2), np.zeros(lengths)
    assert backend.run(kernel, [0, 2], t, u).tolist() == [34 + 22, 34 + 86]
    assert u.ravel().tolist() == [0, 6, 0, 0, 0, 22]
    bar = np.zeros(t.shape)
    backend.run(vjp(kernel, "t"), [0, 2], t, u, bar_return=1, bar_u=np.ones(lengths), bar_t=bar)
    assert bar.ravel().tolist() == [0] * 4 + [1, 1, 2, 1] + [0] * 12 + [1, 1, 2, 1]


def test_a_wrong_shape_is_told_what_fits():
    assert repr(Mutable[Table[Matrix[2, 3], 4]]) == "Mutable[Table[Matrix[2, 3], 4]]"
    with pytest.raises(ValueError, match=re.escape("shape (m1, m2, m3)")):
        look(*PLACES, CUBE[0], FIELD)
    field = np.moveaxis(FIELD, -1, 0)
    with pytest.raises(ValueError, match=re.escape("np.moveaxis(field, range(-4, 0), range(4))")):
        look(*PLACES, CUBE, field)
    assert_array_equal(np.moveaxis(field, range(-4, 0), range(4)), FIELD)
