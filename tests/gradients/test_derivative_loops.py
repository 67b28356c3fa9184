"""Long and uneven loops reverse from checkpoints, with the bits of a tape, in O(k log k)."""

import math

import numpy as np
import pytest
from gradients.derivative_checks import check
from numpy.testing import assert_allclose, assert_array_equal

import eagle
import hawk
from hawk import Index, Mutable, Scalar, Series
from hawk.diff import jvp, vjp
from hawk.interpreter.machine import Machine
from hawk.ir import ops_named, walk

AROUND = [0, 1, 2, 63, 64, 65, 127, 129, 4095, 4096, 4097, 4161, 8193]
BEYOND = [262_143, 262_144, 262_145, 524_289, 790_529, 1_048_577]


@hawk.kernel(contract=False)
def counted(start: Scalar, a: Scalar, k: Index):
    x = start
    for _ in range(k):
        x = x - a * (x * x)
    return x


@hawk.kernel(contract=False)
def broken_off(start: Scalar, a: Scalar, k: Index):
    x = start
    i = 0
    while True:
        i += 1
        if i > k:
            break
        x = x - a * (x * x)
    return x


def taped(x, a, k):
    """The gradient towards `a` by a plain tape. It adds in the order that a reverse does."""
    tape, bar, bar_a = [], 1.0, 0.0
    for _ in range(k):
        tape.append(x)
        x = x - a * (x * x)
    for x in reversed(tape):
        bar_a += -bar * (x * x)
        half = -bar * a * x
        bar = bar + half + half
    return bar_a


@pytest.fixture(scope="module")
def tapes():
    return {k: taped(0.7, 1e-6, k) for k in AROUND + BEYOND}


@pytest.mark.parametrize("shape", ["1x1", "4x2", "8x4"])
@pytest.mark.parametrize("kernel", [counted, broken_off], ids=lambda kernel: kernel.__name__)
def test_the_host_has_the_bits_of_a_tape_around_every_boundary(kernel, shape, tapes, monkeypatch):
    monkeypatch.setenv("HAWK_HOST_VECTORS", shape)
    k = np.random.default_rng(len(shape)).permutation(AROUND * 3 + BEYOND)
    found = eagle.deploy(vjp(kernel, "a"), targets=("host",)).run(0.7, 1e-6, k, 1.0)
    assert_array_equal(found, [tapes[turns] for turns in k])


def test_so_has_the_interpreter(tapes):
    found = eagle.deploy(vjp(counted, "a"), targets=("numpy",)).run(0.7, 1e-6, AROUND[:11], 1.0)
    assert_array_equal(found, [tapes[turns] for turns in AROUND[:11]])


@pytest.mark.parametrize("width", [1, 9, 33, 129])
def test_a_state_of_any_width_reverses_for_any_number_of_iterations(width):
    """The wider the state, the shorter the strides."""
    kernel = hawk.kernel(f"""
        def f(start: Vector[{width}], k: Index):
            v = start
            for _ in range(k):
                v = np.hstack([v[1:], v[0] - 1e-3 * v[0] * v[-1]])
            return v.sum()
    """)
    k, v = [*range(70), 255, 256, 257, 1025, 4097, 32_769, 70_000], np.linspace(0.2, 0.9, width)
    found = vjp(kernel)(v, k, np.ones(len(k))).sum(0)
    assert_allclose(found, jvp(kernel)(v, k, np.ones(width)), rtol=1e-11)


@pytest.mark.parametrize("bound", [17, 64, 65, 4096, 4097, 524_288, 524_289])
def test_a_constant_limit_needs_fewer_checkpoints_and_still_has_enough(bound):
    kernel = hawk.kernel(
        f"""
        def f(start: Scalar, a: Scalar, k: Index):
            x = start
            for i in range({bound}):
                x = x - a * (x * x)
                if i + 1 == k:
                    break
            return x
        """,
        contract=False,
    )
    k = [1, bound // 2, bound - 1, bound]
    assert_array_equal(vjp(kernel, "a")(0.7, 1e-6, k, 1.0), vjp(counted, "a")(0.7, 1e-6, k, 1.0))


def test_all_four_compositions_through_long_nested_loops():
    text = """
        def f(start: Scalar, a: Scalar, k: Index):
            x = start
            for i in range(k):
                for j in range(i % 70):
                    x += 1e-4 * a * (1 - x * x)
            return x
    """
    check(text, target="host", k=np.array([0, 3, 64, 67, 140]))


def test_a_series_that_a_long_loop_reads_back():
    text = """
        def f(x: Scalar, k: Index, s: Mutable[Series[Scalar]]):
            for i in range(k):
                s[i % 4] += 1e-3 * x * sin(s[(i + 3) % 4])
    """
    check(text, order=1, target="host", k=np.array([0, 7, 16, 17, 1025]))


def test_a_sample_that_skips_an_endless_reverse_holds_up_no_other():
    slope = vjp(counted, "a")

    @hawk.kernel
    def descend(a: Mutable[Scalar], rounds: Index, k: Index):
        for _ in range(rounds):
            a -= slope(2.0, a, k, 1.0)

    assert_array_equal(descend(np.zeros(2), [0, 1], [2**60, 2]), [0, 8])


def operations(kernel, monkeypatch, *args):
    count, op = [0], Machine.op

    def counting(*args):
        count[0] += 1
        return op(*args)

    with monkeypatch.context() as patch:
        patch.setattr(Machine, "op", counting)
        eagle.deploy(kernel, targets=("numpy",)).run(*args)
    return count[0]


def test_k_iterations_cost_k_log_k(monkeypatch):
    """A loop that reads a series back has the shortest strides, so the most levels."""

    @hawk.kernel
    def halving(x: Scalar, a: Scalar, k: Index, s: Mutable[Series[Scalar]]):
        for _ in range(k):
            s[0] = s[0] * x + a

    for kernel, rest in (counted, [1.0]), (halving, [np.ones((1, 1)), np.ones((1, 1))]):
        gradient = vjp(kernel, "a")
        few, many = (operations(gradient, monkeypatch, [0.7], 0.1, k, *rest) for k in (32, 512))
        assert 4 * few < many < few * (512 * math.log(512)) / (32 * math.log(32))


def test_the_size_of_a_gradient_is_linear_in_the_kernels():
    def size(count):
        lines = "\n".join(f"        x = sin(x) if x > {i} else x * y" for i in range(count))
        text = f"def f(x: Mutable[Scalar], y: Scalar, k: Index):\n    for _ in range(k):\n{lines}"
        return len([*walk(vjp(hawk.kernel(text)).program.body)])

    assert size(80) < 4 * size(20)


@pytest.mark.parametrize(
    ("body", "has_checkpoints"),
    [
        ("total += sin(x * i)", False),
        ("total = total - x * i if i % 2 else total", False),
        ("a[i] = a[i] * x + i", False),
        ("total += x * total", True),
        ("total = x - total", True),
        ("total += x; a[i] = total", True),
        ("a[i] = a[i - 1] * x", True),
        ("a[i // 2] = a[i // 2] * x", True),
    ],
)
def test_only_a_loop_whose_iterations_depend_on_each_other_is_reversed_from_checkpoints(
    body, has_checkpoints
):
    kernel = hawk.kernel(f"""
def k(x: Scalar):
    total, a = 0.5, np.full(70, x)
    for i in range(70):
        {body}
    return total * x + a @ a
""")
    reverse = vjp(kernel)
    assert any(ops_named(reverse.program.body, "quotient")) == has_checkpoints
    x = np.array([0.3, -0.9])
    np.testing.assert_allclose(reverse(x, 1.0), jvp(kernel)(x, 1.0), rtol=1e-12)
