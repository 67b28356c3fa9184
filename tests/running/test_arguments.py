"""What a call accepts, and what it makes of it."""

import array
import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hawk
from hawk import Bool, Index, Int32, Mutable, Param, Scalar, Terminated, UInt32, Vector, errors
from hawk.math import sample_index, step_index


@hawk.kernel
def scale(x: Scalar, a: Param, y: Mutable[Scalar]):
    y = a * x


@hawk.kernel
def shift(v: Vector[3], w: Mutable[Vector[3]]):
    w += v


@hawk.kernel
def numbered():
    return sample_index(), step_index()


class SpeaksDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **named):
        return self.array.__dlpack__(**named)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class HasInterface:
    def __init__(self, array):
        self.array, self.__array_interface__ = array, array.__array_interface__


@pytest.mark.parametrize(
    "x",
    [
        np.arange(4),
        np.arange(4, dtype=np.uint8),
        np.arange(4, dtype=">f8"),
        np.arange(4, dtype=">i4"),
        np.arange(4, dtype=np.float16),
        np.arange(4, dtype=np.longdouble),
        np.arange(4).astype(object),
        [0, 1, 2, 3],
        (False, True, 2.0, Fraction(3)),
        range(4),
        array.array("d", range(4)),
        SpeaksDLPack(np.arange(4.0)),
        HasInterface(np.arange(4.0)),
    ],
    ids=lambda x: str(getattr(x, "dtype", type(x).__name__)),
)
def test_inputs_are_converted_and_never_read_as_bits(x):
    assert_array_equal(scale(x, 2), [0.0, 2.0, 4.0, 6.0], strict=True)


def test_integers_reach_their_limits_unchanged():
    @hawk.kernel
    def same(i: Index, j: Int32, u: UInt32, b: Bool, p: Param[Index]):
        return i, j, u, b, p

    given = [-(2**63), 2**63 - 1], [-(2**31), 2**31 - 1], [0, 2**32 - 1], [0, 1], 2**53 + 1
    results = same(*given)
    assert [result.tolist() for result in results] == [*given[:4], [2**53 + 1] * 2]
    assert [result.dtype for result in results] == ["int64", "int32", "uint32", "bool", "int64"]
    assert [result.size for result in same([], [], [], [], 0)] == [0] * 5


def test_a_huge_python_integer_is_a_float():
    assert scale([2**70], 2**70).tolist() == [2.0**140]


def test_outputs_are_written_in_place_or_start_at_zero():
    w = np.ones((3, 2))
    assert shift(1.0, w) is w
    assert_array_equal(w, np.full((3, 2), 2.0))
    assert_array_equal(shift(w), w)
    assert_array_equal(shift(w, w=5), w + 5)


@pytest.mark.parametrize("wrap", [SpeaksDLPack, HasInterface, memoryview])
def test_another_librarys_array_is_written_in_place(wrap):
    y = np.zeros(2)
    scale([1, 2], 3, wrap(y))
    assert y.tolist() == [3, 6]


def test_memory_maps_are_read_and_written(tmp_path):
    y = np.memmap(tmp_path / "y", np.float64, "w+", shape=(2,))
    scale([1, 2], 3, y)
    y.flush()
    assert scale(np.memmap(tmp_path / "y", np.float64, "r"), 2).tolist() == [6, 12]


def test_a_call_gives_the_return_value_else_the_mutable_else_a_dict():
    @hawk.kernel
    def returns(y: Mutable[Scalar]):
        y += 1
        return 2 * y

    @hawk.kernel
    def two(p: Mutable[Scalar], q: Mutable[Index]):
        p, q = 1.5, 2

    y = np.zeros(1)
    assert (returns(y).tolist(), y.tolist()) == ([2], [1])
    assert {name: a.tolist() for name, a in two(samples=1).items()} == {"p": [1.5], "q": [2]}


def test_samples_are_the_last_axis():
    v = np.arange(9.0).reshape(3, 3)
    first = hawk.kernel("def first(v: Vector[3]): return v[0]")
    assert first(v).tolist() == [0, 1, 2]
    assert first(np.moveaxis(v[:2], 0, -1)).tolist() == [0, 3]


def test_a_number_or_a_vector_is_shared():
    assert scale(2.0, 3, samples=2).tolist() == [6, 6]
    assert scale(np.array(2.0), np.float32(3), np.zeros(2)).tolist() == [6, 6]
    assert shift(np.arange(3.0), samples=3).tolist() == [[0] * 3, [1] * 3, [2] * 3]
    assert shift((0, 1, 2), samples=0).shape == (3, 0)


def test_a_shard_knows_its_place_and_a_call_is_step_zero():
    for _ in range(2):
        index, step = numbered(samples=np.uint8(2), first_sample=2**40)
        assert (index.tolist(), step.tolist()) == ([2**40, 2**40 + 1], [0, 0])


def test_a_parameter_wins_its_name_over_an_option():
    @hawk.kernel
    def greedy(samples: Scalar, first_sample: Param, targets: Param, self: Param = 100):
        return samples + first_sample + targets + self + sample_index()

    assert greedy(samples=[1, 1], first_sample=10, targets=20).tolist() == [131, 132]
    assert greedy([1], 0, 0, self=0).tolist() == [1]


def test_a_mask_skips_samples_and_may_be_omitted():
    @hawk.kernel
    def count(k: Mutable[Index], done: Terminated):
        k += 1
        done = k >= 2

    k, done = np.array([0, 1, 0]), np.array([False, False, True])
    count(k, done)
    assert (k.tolist(), done.tolist()) == ([1, 2, 0], [False, True, True])
    assert count(k).tolist() == [2, 3, 1]


def test_a_mask_that_is_never_assigned_is_an_input():
    guarded = hawk.kernel("def guarded(y: Mutable[Scalar], done: Terminated): y = 1")
    assert guarded(done=[True, False]).tolist() == [0, 1]
    assert guarded(done=np.broadcast_to(True, 2)).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("x", "a", "y", "precision"),
    [
        (np.ones(2, "f4"), 0.1, 0, np.float32),
        (np.ones(2, ">f4"), np.float64(0.1), 0.0, np.float32),
        ([1.0, 1.0], 0.1, np.zeros(2, "f4"), np.float32),
        (np.ones(2, int), 0.1, np.zeros(2, "f4"), np.float32),
        (np.ones(2, "f4"), 0.1, np.zeros(2), np.float64),
        ([1, 1], 0.1, 0, np.float64),
    ],
)
def test_precision_is_single_only_when_all_float_arrays_are(x, a, y, precision):
    assert_array_equal(scale(x, a, y), np.full(2, 0.1, precision), strict=True)


@pytest.mark.parametrize(
    ("read", "written"),
    [
        (np.s_[:-1], np.s_[1:]),
        (np.s_[1:], np.s_[:-1]),
        (np.s_[::-1], np.s_[:]),
        (np.s_[:], np.s_[:]),
        (np.s_[::2], np.s_[1::2]),
        (np.s_[:20_000], np.s_[::2]),
    ],
)
def test_an_input_that_overlaps_an_output_gives_numpys_answer(read, written):
    ours, numpys = np.arange(40_000.0), np.arange(40_000.0)
    scale(ours[read], 2.0, ours[written])
    np.multiply(numpys[read], 2.0, out=numpys[written])
    assert_array_equal(ours, numpys)


def test_a_shared_vector_is_read_before_a_plane_in_the_same_memory_is_written():
    width = 200  # more than any backend's lanes, so the samples cannot all be read at once

    @hawk.kernel
    def ends(v: Vector[width], y: Mutable[Scalar]):
        y = v[0] + v[width - 1]

    y = np.arange(1.0, width + 1)
    assert ends(y, y).tolist() == [1 + width] * width


def test_interleaved_outputs_share_no_memory():
    two = hawk.kernel("def two(p: Mutable[Scalar], q: Mutable[Scalar]): p, q = 1, 2")
    both = np.zeros(6)
    two(both[::2], both[1::2])
    assert both.tolist() == [1, 2] * 3


def test_a_fault_names_the_lowest_sample_of_the_whole_ensemble_and_pickles():
    @hawk.kernel
    def divide(d: Index):
        return 6 // d

    with pytest.raises(ZeroDivisionError, match=r"sample 101 of 'divide'(.|\n)*6 // d") as caught:
        divide([1, 0, 0], first_sample=100)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, hawk.Fault)
    assert (copy.sample, str(copy)) == (101, str(caught.value))
    assert divide([1, 2]).tolist() == [6, 3]


@pytest.mark.parametrize(
    "kind",
    [
        kind
        for kind in vars(errors).values()
        if getattr(kind, "__module__", "") == errors.__name__ and isinstance(kind, type)
        if kind is not errors.Uncallable  # it raises an error, and is none
    ],
)
def test_every_error_is_ours_and_a_builtin_and_pickles(kind):
    builtins = {base for base in kind.__mro__ if base.__module__ == "builtins"}
    assert issubclass(kind, hawk.HawkError)
    assert builtins - {Exception, BaseException, object} or kind is hawk.HawkError
    copy = pickle.loads(pickle.dumps(kind("why")))
    assert (type(copy), str(copy)) == (kind, "why")


def test_a_kernel_pickles_with_its_closure_and_defaults():
    factor = 3.0

    @hawk.kernel
    def local(x: Scalar, b: Param = 1.0, *, c: Param = 0.0):
        return factor * x + b + c

    local([1])
    copy = pickle.loads(pickle.dumps(local))
    assert (copy([1, 2]).tolist(), copy([1], 2, c=10).tolist()) == ([4, 7], [15])
    with pytest.raises(TypeError, match="by position"):
        copy([1], 2, 3)
