"""Bad input is refused by name, with a remedy, before anything is written."""

import datetime
import decimal

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import hawk
from hawk import Bool, Index, Int32, Mutable, Param, Scalar, Terminated, UInt32, Vector

N = 4


@hawk.kernel
def everything(
    witness: Mutable[Scalar],
    speed: Scalar,
    v: Vector[3],
    a: Param,
    g: Param[Vector[3]],
    i: Index,
    j: Int32,
    u: UInt32,
    b: Bool,
    y: Mutable[Scalar],
    w: Mutable[Vector[3]],
    k: Mutable[Index],
    done: Terminated,
):
    witness = 1
    y, w, k = speed * a, v + g, i + j + u
    done = b


def good():
    numbers = dict.fromkeys(["speed", "v", "a", "g", "i", "j", "u", "b"], 1)
    return {"witness": np.zeros(N), **numbers}


class Copies:
    """Hands out a view of a new copy each time, so that writes would be lost."""

    def __array__(self, dtype=None, copy=None):
        return np.zeros(2 * N)[:N]


class Raises:
    def __array__(self, dtype=None, copy=None):
        raise KeyError("not today")


class Lost:
    def __dlpack_device__(self):
        raise KeyError("nowhere")


class OnAGPU:
    def __dlpack_device__(self):
        return 10, 0  # AMD's, for which there is no backend


class HasDeviceInterface:
    __sycl_usm_array_interface__ = None


def read_only(array):
    array.flags.writeable = False
    return array


SHARED = np.zeros((3, N))
VALUE_ERRORS = [
    ({"speed": np.zeros(N + 1)}, "'speed' has 5 samples, but 'witness' has 4; give"),
    ({"speed": np.zeros(1)}, "'speed' has 1 samples"),
    ({"speed": np.zeros((N, 1))}, r"'speed' has the shape \(4, 1\).*; pass .* \(n,\)"),
    ({"v": np.zeros((N, 3))}, r"'v' .*pass np.moveaxis\(v, 0, -1\)"),
    ({"v": np.zeros(N)}, r"'v' .*Vector\[3\]; pass .* \(3, n\)"),
    ({"a": np.zeros(N)}, "'a' .*Param; pass one number .* declare it Scalar"),
    ({"g": (1, 2)}, r"'g' .*; pass one value of shape \(3,\)"),
    ({"i": 2**63}, "'i' holds a value outside .*; mend"),
    ({"i": [2**70] * N}, "'i' holds a value outside"),
    ({"i": np.full(N, 2**63, np.uint64)}, "'i' holds a value outside"),
    ({"j": np.full(N, 2**31)}, "'j' holds a value outside"),
    ({"u": -1}, "'u' holds a value outside 0 to 4294967295"),
    ({"b": 2}, "'b' holds a value outside 0 to 1"),
    ({"a": 10**400}, "'a' holds a number too large"),
    ({"y": read_only(np.zeros(N))}, "'y' is written, but is read-only; pass a copy"),
    ({"done": read_only(np.zeros(N, bool))}, "'done' is written, but is read-only"),
    ({"y": np.broadcast_to(0.0, N)}, "'y' is written, but overlaps itself; pass"),
    ({"y": as_strided(np.zeros(N), (N,), (4,))}, "'y' .* overlaps itself"),
    ({"w": as_strided(np.zeros(9), (3, N), (16, 8))}, "'w' .* overlaps itself"),
    ({"y": SHARED[1], "w": SHARED}, "outputs 'y' and 'w' share memory; give"),
    ({"y": SHARED[0], "k": SHARED[0].view(np.int64)}, "'y' and 'k' share memory"),
    ({"y": np.zeros(N, "f4")}, "mixed precision: 'witness' is float64 and 'y' is float32"),
    ({"samples": N + 1}, "'witness' has 4 samples, but samples= has 5"),
    ({"samples": -1}, "samples is -1; give 0 or more"),
    ({"first_sample": -1}, "first_sample is -1; give"),
    ({"first_sample": 2**63 - 2}, "first_sample .* must fit an int64"),
    ({"speed": OnAGPU()}, "'speed' is a OnAGPU on a device .*; copy it"),
    ({"speed": HasDeviceInterface()}, "'speed' .* on a device"),
    ({"speed": Lost()}, "'speed' is a Lost"),
]
TYPE_ERRORS = [
    ({"sped": 1}, "no parameter 'sped'; did you mean 'speed'"),
    ({"sample": N}, "did you mean 'samples'"),
    ({"zzz": 1}, "no parameter 'zzz'; it takes witness, speed"),
    ({"scalar_type": "float32"}, r"use the plan from eagle.deploy\(kernel, scalar_type="),
    ({"speed": np.zeros(N, complex)}, "'speed' holds complex numbers.*; pass real"),
    ({"a": 1j}, "'a' is 1j"),
    ({"speed": ["1"] * N}, "'speed' holds text"),
    ({"a": "1.5"}, "'a' is '1.5'"),
    ({"a": b"1"}, "'a' is b'1'"),
    ({"speed": None}, "'speed' is None"),
    ({"y": None}, "'y' is None"),
    ({"speed": [1, None, 2, 3]}, "'speed' holds object data"),
    ({"speed": {1, 2}}, "'speed' is {1, 2}"),
    ({"speed": iter([1])}, "'speed' is <list_iterator"),
    ({"speed": np.ndarray}, "'speed' "),
    ({"a": decimal.Decimal(1)}, "'a' is Decimal"),
    ({"a": datetime.timedelta(1)}, "'a' is datetime"),
    ({"i": np.zeros(N, "m8[s]")}, "'i' holds durations"),
    ({"speed": np.zeros(N, [("x", "f8")])}, "'speed' holds .* data"),
    ({"v": [[1, 2], [3], [4]]}, "'v' cannot be read .*; pass an array"),
    ({"speed": Raises()}, "'speed' cannot be read .*not today"),
    ({"speed": np.ma.zeros(N)}, "'speed' is a masked array.*; pass a.filled"),
    ({"i": np.zeros(N)}, "'i' holds floats, but is declared Index; convert"),
    ({"k": 0.5}, "'k' holds floats"),
    ({"b": 1.0}, "'b' holds floats"),
    ({"y": [0.0] * N}, r"'y' is written in place.*; pass an array of float64 .* \(4,\)"),
    ({"y": np.array(0.0)}, "'y' is written in place"),
    ({"w": np.zeros(3)}, r"'w' is written in place.* \(3, 4\)"),
    ({"y": Copies()}, "'y' is written in place, which this Copies cannot be"),
    ({"y": np.zeros(N, object)}, "'y' is written in place"),
    ({"y": np.zeros(N, int)}, "'y' .* holds int64; pass an array of float64"),
    ({"y": np.zeros(N, ">f8")}, "'y' .* holds >f8; pass an array of float64"),
    ({"k": np.zeros(N, "i4")}, "'k' .* holds int32; pass an array of int64"),
    ({"done": np.zeros(N, "u1")}, "'done' .* holds uint8; pass an array of bool"),
    ({"samples": 4.0}, "samples is 4.0; give an integer, such as 4"),
    ({"samples": True}, "samples is True"),
    ({"first_sample": "0"}, "first_sample is '0'"),
]


@pytest.mark.parametrize(
    ("builtin", "bad", "message"),
    [
        pytest.param(builtin, bad, message, id=message)
        for builtin, cases in [(ValueError, VALUE_ERRORS), (TypeError, TYPE_ERRORS)]
        for bad, message in cases
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(builtin, bad, message):
    arguments = {**good(), **bad}
    with pytest.raises(hawk.HawkError, match=f"^everything: .*{message}") as caught:
        everything(**arguments)
    assert isinstance(caught.value, builtin)
    assert not arguments["witness"].any()


def test_the_good_arguments_are_good():
    assert everything(**good())["witness"].all()


def test_one_array_for_two_outputs():
    arguments = good()
    with pytest.raises(hawk.HawkError, match="'witness' and 'y' share memory"):
        everything(**arguments, y=arguments["witness"])


def test_a_single_output_of_a_double_kernel_says_who_chose_the_precision():
    with pytest.raises(hawk.HawkError, match="computes in float64 because 'speed' is float64"):
        everything(**{**good(), "witness": np.zeros(N, "f4"), "speed": np.zeros(N)})


@pytest.mark.parametrize(
    ("args", "named", "message"),
    [
        ((), {}, r"missing the argument 'x' \(Scalar\); pass it as x="),
        (([1], [1]), {}, r"takes 1 arguments by position \(x\), but got 2"),
        (([1],), {"x": [1]}, "'x' both by position and by name"),
        ((1.0,), {}, "no argument has an axis of samples; pass an array, or samples="),
    ],
)
def test_a_call_that_does_not_fit_the_signature(args, named, message):
    with pytest.raises(hawk.HawkError, match=message) as caught:
        hawk.kernel("def same(x: Scalar): return x")(*args, **named)
    assert isinstance(caught.value, TypeError)


@pytest.mark.parametrize(
    "source", ["def big(w: Mutable[Vector[200]]): w += 1", "def big(): return vec(*[1.0] * 200)"]
)
def test_more_samples_than_memory(source):
    big = hawk.kernel(source)
    with pytest.raises(hawk.HawkError, match=r"out of memory .*; run fewer samples") as caught:
        big(samples=2**42)  # 7 petabytes, more than a process can address
    assert isinstance(caught.value, MemoryError)
    with pytest.raises(hawk.HawkError, match="too many for one launch"):
        big(samples=2**70)


def test_masked_rows_in_a_list_are_refused_too():
    total = hawk.kernel("def total(v: Vector[2]): return v[0] + v[1]")
    row = np.ma.array([1.0, 2.0], mask=[False, True])
    with pytest.raises(hawk.HawkError, match="'v' is a masked array"):
        total([row, row])
