"""A Jacobian evaluates its function once, and spends nothing on entries that are always zero."""

import numpy as np
import pytest
from gradients.helper_functions import (
    SCALARS,
    VECTORS,
    arrow,
    by_differences,
    line,
    picked,
    point,
    ring,
    softmax,
    until_small,
)

import hawk
from hawk import Vector
from hawk.autodiff.sparsity import column_colours, sparsity
from hawk.diff import grad, jacobian
from hawk.ir import Const, Loop, Op, ops_named, walk


def kernel_of(function, size):
    @hawk.kernel
    def k(x: Vector[size]):
        return function(x.copy())

    return k


def runs(region, name):
    """How often a region makes an operation on floats. Its loops must have constant lengths."""
    total = 0
    for statement in region.statements:
        if isinstance(statement, Loop):
            assert isinstance(statement.limit, Const)
            total += statement.limit.value * runs(statement.body, name)
        elif isinstance(statement, Op):
            total += statement.name == name and statement.results[0].type.is_float
        else:
            total += runs(statement.then, name) + runs(statement.otherwise, name)
    return total


def pattern_of(function, size):
    count = np.size(function(point(size)))
    return sparsity(kernel_of(function, size).program, {"x": size}, {"return": count})


@pytest.mark.parametrize("size", [6, 40, 200])
def test_all_directions_share_one_evaluation(size):
    assert runs(kernel_of(jacobian(softmax), size).program.body, "exp") == size


@pytest.mark.parametrize("size", [6, 40, 200])
def test_the_work_for_a_banded_jacobian_grows_as_its_band_does(size):
    products = [
        runs(kernel_of(f, size).program.body, "mul") for f in (jacobian(ring), jacobian(line))
    ]
    assert max(products) <= 40 * size


def test_an_entry_that_is_always_zero_is_a_constant():
    program = kernel_of(jacobian(lambda v: np.sin(v) * 2), 5).program
    zeros = [value == Const(value.type, 0) for value in program.body.yields]
    assert np.array_equal(np.reshape(zeros, (5, 5)), ~np.eye(5, dtype=bool))
    assert len([*ops_named(program.body, "cos")]) == 5


@pytest.mark.parametrize("derivative", [grad(SCALARS[0]), jacobian(softmax), jacobian(line)])
def test_the_code_does_not_grow_with_the_array(derivative):
    small, large = (kernel_of(derivative, size).program for size in (100, 250))
    assert len([*walk(small.body)]) == len([*walk(large.body)])


@pytest.mark.parametrize("size", [5, 20, 70])
@pytest.mark.parametrize("function", [f for f in VECTORS if f is not picked] + [*SCALARS[:3]])
def test_the_sparsity_is_exact_through_loops_slices_and_branches(function, size):
    seen = sum(by_differences(function, point(size, seed)) != 0 for seed in range(4)) > 0
    pattern = pattern_of(function, size).reshape(seen.shape)
    # Far from the diagonal, a recurrence's slopes are too small for differences.
    is_running = function.__name__ in ("running", "horner")
    expected = np.tri(size, dtype=bool)[-1 if seen.ndim == 1 else ...] if is_running else seen
    assert np.array_equal(pattern, expected) and (pattern >= seen).all()


@pytest.mark.parametrize("function", [picked, until_small])
def test_what_follows_the_data_may_be_any_item(function):
    assert pattern_of(function, 70).all()


@pytest.mark.slow
def test_a_run_that_is_too_long_to_follow_has_no_sparsity_and_still_its_jacobian():
    def steps(x):
        for _ in range(2000):
            x = x + 1e-4 * np.sin(x)
        return x

    x = point(70)
    assert pattern_of(steps, 70) is None
    expected = (steps(x + 1e-6) - steps(x - 1e-6)) / 2e-6
    np.testing.assert_allclose(jacobian(steps)(x), np.diag(expected), rtol=1e-7)


@pytest.mark.parametrize(("function", "most"), [(line, 3), (ring, 7), (arrow, 2), (softmax, 70)])
def test_columns_of_one_colour_share_no_row(function, most):
    pattern = pattern_of(function, 70)
    colours = column_colours(pattern)
    assert colours.max() < most
    assert all(len({*colours[row]}) == row.sum() for row in pattern)
