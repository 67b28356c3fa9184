"""Searches and interpolations never use points that are out of order."""

import numpy as np
import pytest

import eagle
import hawk
from hawk import Index, Mutable, Scalar, Series, Table, Vector
from hawk.errors import CompileError
from hawk.math import interp, interp2, searchsorted

NAN = np.nan
DISORDERED = [[1, 3, 2, 4], [4, 2, 3, 1], [1, NAN, 3, 4], [NAN, 1, 2, 3], [1, 2, 3, 2.5]]


@hawk.kernel
def in_table(x: Scalar, xp: Table[Scalar], fp: Table[Scalar]):
    return interp(x, xp, fp)


@hawk.kernel
def in_vector(x: Scalar, xp: Vector[4], fp: Vector[4]):
    return interp(x, xp, fp)


@hawk.kernel
def in_series(x: Scalar, xp: Series[Scalar], fp: Series[Scalar]):
    return interp(x, xp, fp)


@hawk.kernel
def in_row(x: Scalar, row: Index, xp: Table[Scalar, 2], fp: Table[Scalar]):
    return interp(x, xp[row], fp)


@hawk.kernel
def in_own_table(x: Scalar, xp: Mutable[Table[Scalar]], fp: Table[Scalar]):
    return interp(x, xp, fp)


def each_way(backend, x, xp, fp):
    """Yields a function for each way in which a kernel can hold the points."""
    xp, fp = np.array(xp, float), np.array(fp, float)
    planes = [np.repeat(array[:, None], len(x), 1) for array in (xp, fp)]

    def constant(x: Scalar):
        return interp(x, xp, fp)

    def nested(x: Scalar):
        return in_table(x, xp, fp)

    yield lambda: backend.run(in_table, x, xp, fp)
    yield lambda: backend.run(in_own_table, x, xp, fp)
    yield lambda: backend.run(in_vector, x, *planes)
    yield lambda: backend.run(in_series, x, *planes)
    yield lambda: backend.run(in_row, x, 1, np.array([[2, 1, 3, 0], xp]), fp)
    yield lambda: backend.run(hawk.kernel(constant), x)
    yield lambda: backend.run(hawk.kernel(nested), x)


@pytest.mark.parametrize("way", [1, -1])
def test_points_may_rise_or_fall(backend, way):
    xp, fp, x = [0, 1, 2, 3], [5, 10, 20, 30], np.array([-1, 0, 0.5, 1, 1.5, 2.75, 3, 9, NAN])
    for run in each_way(backend, x, xp[::way], fp[::way]):
        np.testing.assert_array_equal(run(), [5, 5, 7.5, 10, 15, 27.5, 30, 30, NAN])


@pytest.mark.parametrize("way", [1, -1])
def test_ties_make_a_step(backend, way):
    for run in each_way(backend, [0.5, 1.5], [0, 1, 1, 2][::way], [0, 10, 20, 30][::way]):
        assert run().tolist() == [5, 25]


def test_trailing_nans_are_in_order(backend):
    for run in each_way(backend, [0.5, 1.5], [0, 1, 2, NAN], [0, 10, 20, NAN]):
        assert run().tolist() == [5, 15]
    for run in each_way(backend, [0.5, 1.5], [2, 1, 0, NAN], [20, 10, 0, NAN]):
        assert run().tolist() == [5, 15]


@pytest.mark.parametrize("xp", DISORDERED)
def test_points_in_no_order_are_refused(backend, xp):
    for run in each_way(backend, [1.5], xp, [1, 2, 3, 4]):
        with pytest.raises(hawk.HawkError, match=r"test_points.py:\d+: .*sort"):
            run()


def test_constants_are_refused_at_decoration():
    def constant(x: Scalar):
        return interp(x, [1, 3, 2], [1, 2, 3])

    with pytest.raises(CompileError, match="rise or to fall"):
        hawk.kernel(constant)


def test_latitudes_may_run_from_north_to_south(backend):
    @hawk.kernel
    def height(y: Scalar, x: Scalar, ys: Table[Scalar], xs: Table[Scalar], z: Table[Scalar, 2]):
        return interp2(y, x, ys, xs, z)

    ys, xs = np.array([90.0, 0, -90]), np.array([0.0, 180])
    z, y, x = ys[:, None] + 2 * xs, [45.0, -22.5, 100], [90.0, 45, 0]
    assert backend.run(height, y, x, ys, xs, z).tolist() == [225, 67.5, 90]
    assert backend.run(height, y, x, ys, xs[::-1], z[:, ::-1]).tolist() == [225, 67.5, 90]
    with pytest.raises(ValueError, match="interp2 needs its points to rise or to fall"):
        backend.run(height, y, x, ys[[1, 0, 2]], xs, z)


@hawk.kernel
def search(points: Table[Scalar], x: Scalar, place: Mutable[Index]):
    place = searchsorted(points, x)


def test_a_search_needs_rising_points(backend):
    points, x = np.array([1, 2, 2, 3, NAN, NAN]), np.array([0, 2, 2.5, 4, NAN])
    assert backend.run(search, points, x).tolist() == np.searchsorted(points, x).tolist()
    for points in [*DISORDERED, [3, 2, 1]]:
        with pytest.raises(ValueError, match="searchsorted needs its points to rise"):
            backend.run(search, points, x)


def test_each_launch_looks_at_the_table_as_it_is_then(backend):
    points, source = backend.array(np.zeros(3)), backend.array(np.array([1.0, 2, 3]))
    place = backend.array(np.zeros(1, np.int64))
    bound = backend.deploy(search).bind(points, backend.array(np.array([2.5])), place)
    graph = eagle.Graph().add(eagle.nodes.scan(source, points)).add(bound)
    for launch in (graph.launch, graph.launch, bound.launch):
        launch()
        assert backend.get(place).tolist() == [1]
    eagle.nodes.copy(backend.array(np.array([1.0, -2, 3])), source).launch()
    for launch in (graph.launch, bound.launch):
        with pytest.raises(ValueError, match="needs its points to rise"):
            launch()
    eagle.nodes.fill(source, 1.0).launch()
    graph.launch()
    assert backend.get(place).tolist() == [2]


def test_repeated_calls_look_again():
    for _ in range(3):
        assert search([1.0, 2, 3], [2.5]).tolist() == [2]
        points = np.array([1.0, 2, 3])
        assert search(points, np.array([2.5])).tolist() == [2]
    with pytest.raises(ValueError, match="needs its points to rise"):
        search(points[::-1].copy(), np.array([2.5]))


def test_the_slopes_of_falling_points(backend):
    xp, fp = np.array([3.0, 2, 1]), np.array([50.0, 20, 10])
    slopes = backend.run(hawk.diff.vjp(in_table), [1.25, 2.5], xp, fp, bar_return=1.0)
    assert slopes["bar_x"].tolist() == [10, 30]
    assert slopes["bar_fp"].tolist() == [0.5, 0.75, 0.75]
