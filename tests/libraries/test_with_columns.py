"""The columns of pandas and xarray, and memory maps, are read as NumPy's arrays."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from libraries.library_models import SCALE, WAYS, scale
from numpy.testing import assert_array_equal

import eagle
import hawk
from eagle import nodes


@pytest.fixture(params=["pandas", "xarray", "memory map"])
def column(request, tmp_path_factory):
    def mapped(array):
        path = tmp_path_factory.mktemp("maps") / "array.npy"
        np.save(path, array)
        return np.load(path, mmap_mode="r")

    def framed(array):
        if array.ndim == 1:
            return pd.Series(array, index=range(len(array), 0, -1))
        return pd.DataFrame(array, columns=range(array.shape[1], 0, -1)) if array.ndim else array

    return {"pandas": framed, "xarray": xr.DataArray, "memory map": mapped}[request.param]


@pytest.mark.parametrize("way", WAYS)
def test_the_answer_is_numpys(way, column):
    run, arrays = WAYS[way]
    for found, expected in zip(run(*map(column, arrays)), run(*arrays), strict=True):
        assert type(found) is np.ndarray
        assert_array_equal(found, expected, strict=True)


def test_a_column_can_be_bound_with_no_copy(column):
    assert SCALE.bind(column(np.array([1.0, 2.0])), 2.0, np.zeros(2)).launch().tolist() == [2, 4]


def test_what_can_be_written_is_written_in_place(tmp_path):
    path, labelled = tmp_path / "y", xr.DataArray(np.zeros(2))
    mapped = np.memmap(path, float, "w+", shape=2)
    for y in (mapped, labelled):
        SCALE.run([1, 2], 2.0, y)
    mapped.flush()
    assert np.fromfile(path).tolist() == labelled.values.tolist() == [2, 4]


def test_unfit_columns_are_refused_by_name():
    frame = pd.DataFrame(
        {"y": [1.0, 2.0], "name": ["a", "b"], "day": pd.date_range("2000", None, 2)}
    )
    with pytest.raises(hawk.HawkError, match="'y' is written, but is read-only"):
        scale([1, 2], 1.0, frame.y)
    for unfit in (frame["name"], frame.day, pd.Series([True, None], dtype="boolean")):
        with pytest.raises(hawk.HawkError, match=r"'x' holds (object data|dates)"):
            SCALE.run(unfit, 1.0)


ADD = hawk.kernel("def add(a: Scalar, b: Scalar, c: Mutable[Scalar]): c = a + b")
DOT = hawk.kernel("def dot(u: Vector[3], v: Vector[3]): return u @ v")
A = pd.Series([1.0, 2.0, 3.0], index=[*"abc"])


def seeded(a, b):
    record = eagle.simulate(ADD, a, 0, max_steps=1, record=True).record
    return eagle.diff.reverse(record, {"c": b})["a"] + a.to_numpy()


PAIRS = {
    "call": ADD,
    "bind": lambda a, b: eagle.deploy(ADD).bind(a, b, np.zeros(3)).launch(),
    "simulate": lambda a, b: eagle.simulate(ADD, a, b, max_steps=1).c,
    "solve": lambda a, b: eagle.ode.solve(lambda t, y, b: [b], (0, 1), [a], (b,)).y_final[0],
    "rows": lambda a, b: DOT([a, b, b], [1, 1, 0]),
    "seed": seeded,
}


@pytest.mark.parametrize("way", PAIRS)
@pytest.mark.parametrize("kind", [pd.Series, xr.DataArray])
def test_labels_that_differ_are_refused_and_the_remedies_work(way, kind):
    a, run = kind(A), PAIRS[way]
    for other in (A[::-1], A.set_axis([*"abd"])):
        with pytest.raises(ValueError, match=r"different labels.* reindex_like"):
            run(a, kind(other))
    np.testing.assert_allclose(run(a, kind(A[::-1]).reindex_like(a)), [2, 4, 6])
    np.testing.assert_allclose(run(a, A[::-1].to_numpy()), [4, 4, 4])


def test_tables_and_components_in_different_orders_are_refused():
    look = hawk.kernel(
        "def look(x: Scalar, xp: Table[Scalar], fp: Table[Scalar]): return interp(x, xp, fp)"
    )
    for attempt in (lambda: look([1.5], A, A[::-1]), lambda: DOT(A, A[::-1], samples=1)):
        with pytest.raises(ValueError, match="different orders"):
            attempt()
    assert look(A[::-1], A, A).tolist() == [3, 2, 1]  # samples need not follow a table


@pytest.mark.parametrize("dims", [("xyz", "body"), None])
def test_an_xarray_and_its_transpose_are_refused(dims):
    u = xr.DataArray(np.arange(9.0).reshape(3, 3), dims=dims)
    for attempt in (DOT, nodes.copy, nodes.scan):
        with pytest.raises(ValueError, match="have the dimensions"):
            attempt(u, u.T.copy())
    assert DOT(u, u).tolist() == (u.values**2).sum(0).tolist()


def test_samples_along_different_dimensions_are_refused():
    u = xr.DataArray(np.ones((3, 3)), dims=("body", "xyz"))
    scaled = hawk.kernel("def scaled(u: Vector[3], m: Scalar): return m * u")
    for attempt in (lambda: scaled(u, u[:, 0]), lambda: ADD(u[0], u[:, 0])):
        with pytest.raises(ValueError, match="have the dimensions"):
            attempt()
    assert scaled(u.T, u[:, 0]).shape == (3, 3)


def test_a_square_frame_is_refused_and_any_other_is_plain():
    frame = pd.DataFrame(np.arange(12.0).reshape(4, 3), columns=[*"xyz"])
    with pytest.raises(ValueError, match=r"'u' is a square data frame.*to_numpy\(\).T"):
        DOT(frame[:3], [1, 0, 0])
    assert DOT(frame[:3].to_numpy().T, [1, 0, 0]).tolist() == [0, 3, 6]
    assert DOT(frame.T, [1, 0, 0]).tolist() == [0, 3, 6, 9]


@pytest.mark.parametrize("dtype", ["category", "Int64"])
def test_a_gap_in_a_column_of_integers_is_nan(dtype):
    assert_array_equal(ADD(pd.Series([1, None, 3], dtype=dtype), 0), [1, np.nan, 3])


def test_a_bound_xarray_that_is_given_other_values_is_noticed():
    c = xr.DataArray(np.zeros(3))
    bound = eagle.deploy(ADD).bind(np.ones(3), 1, c)
    c.values = np.zeros(3)
    with pytest.raises(ValueError, match="'c' has been moved"):
        bound.launch()


def test_other_axes_that_belong_together_must_agree():
    less = hawk.kernel("def less(a: Series[Scalar], b: Series[Scalar]): return a[0] - b[0]")
    a = xr.DataArray(np.ones((4, 2)), {"time": range(4)}, ("time", "id"))
    dot = hawk.kernel("def dotted(a: Vector[3], b: Vector[3], c: Scalar): return a @ b * c")
    u, v = (pd.Series([1.0, 2, 3], [*labels]) for labels in ("abc", "cbd"))
    square = xr.DataArray(np.eye(3), dims=("id", "xyz"))
    for call in (
        lambda: less(a[1:], a[:-1]),
        lambda: dot(u, v, [1.0]),
        lambda: dot(square, [1, 1, 1], pd.Series([1.0, 2, 3]).rename_axis("id")),
    ):
        with pytest.raises(ValueError, match="by position"):
            call()
