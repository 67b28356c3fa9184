"""Arrays on a GPU: taken with no copy, ordered against their owners, given back and freed.

The rig runs queued work as late as it may, so a missing wait gives wrong numbers here.
"""

import contextlib
import ctypes
import gc
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from rig import arrays
from rig.arrays import DeviceArray, DLPackArray, Stream, Version2Array, to_device

import eagle
import hawk
from hawk import Index, Matrix, Mutable, Param, Scalar, Table, Terminated, Vector
from hawk.backend import ArrayLibrary, discovery
from hawk.math import sample_index, step_index
from hawk.system import Plugin
from hawk_cuda.runtime import dlpack, gpu

KINDS = [DeviceArray, Version2Array, DLPackArray]
X = np.linspace(-3, 5, 37)


@hawk.kernel
def scale(x: Scalar, a: Param, y: Mutable[Scalar]):
    y = a * x


@hawk.kernel
def halve(x: Mutable[Scalar], small: Terminated):
    x *= 0.5
    small = abs(x) < 1


@hawk.kernel
def turn(m: Matrix[2, 2], v: Vector[2], shift: Param[Vector[2]]):
    return m @ v + shift


@hawk.kernel
def tally(i: Index, counts: Mutable[Table[Index]]):
    counts[i] += 1


def same(on_device, expected):
    got = on_device if isinstance(on_device, np.ndarray) else on_device.get()
    facts = [(one.dtype, one.shape, one.tobytes()) for one in (got, np.asarray(expected))]
    return facts[0] == facts[1]


class Exporting:
    """An array of some library, with changes to its interface."""

    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | changes


@pytest.mark.parametrize("kind", KINDS)
def test_arrays_are_used_where_they_lie(driver, kind):
    x, y = to_device(X, kind=kind), to_device(0 * X, kind=kind)
    y.get()
    driver.counts.clear()
    assert scale(x, 3.0, y) is y
    assert driver.counts == {"HtoD": 1, "kernel": 1}  # the launch's own words, and nothing else
    assert same(y, 3 * X)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "view", [np.s_[::2], np.s_[::-1], np.s_[5:6], np.s_[30:3:-3], np.s_[4:4]], ids=str
)
def test_any_strides_work_and_nothing_between_them_is_touched(driver, kind, view):
    x, y, expected = to_device(X, kind=kind), to_device(X + 1, kind=kind), X + 1
    scale(x[view], 2.0, y[view])
    expected[view] = 2 * X[view]
    assert same(y, expected)


def test_planes_may_be_transposed_shared_or_lists_and_a_param_may_lie_on_the_gpu(driver):
    m, v = np.random.default_rng(0).normal(size=(9, 2, 2)), np.array([1.5, -2])
    moved, expected = to_device(m).transpose(1, 2, 0), turn(np.moveaxis(m, 0, -1), v, (1, 2))
    for shared in (v, to_device(v), [1.5, -2], [[1.5] * 9, [-2] * 9]):
        assert same(turn(moved, shared, to_device([1.0, 2.0])), expected)


@pytest.mark.parametrize("dtype", ["f4", "f2", "i8", "i1", "u2", "?", ">f8"])
def test_a_call_converts_as_on_the_host(driver, dtype):
    x = np.arange(5).astype(dtype)
    assert same(scale(to_device(x), 0.1), scale(x, 0.1))


def test_an_input_that_partly_overlaps_its_output_is_copied_first(driver):
    x = to_device(X)
    scale(x[:-1], 2.0, x[1:])
    assert same(x[1:], 2 * X[:-1])


class Versioned:
    """Speaks DLPack 1, by way of NumPy's capsules."""

    def __init__(self, array, read_only):
        interface = array.__cuda_array_interface__ | {"data": (array.ptr, read_only)}
        self.layout = np.asarray(SimpleNamespace(__array_interface__=interface, array=array))

    def __dlpack_device__(self):
        return dlpack.CUDA, 0

    def __dlpack__(self, *, stream, max_version=None):
        capsule = self.layout.__dlpack__(max_version=max_version)
        header = dlpack._contents(capsule, b"dltensor_versioned")
        ctypes.c_int32.from_address(header + 40).value = dlpack.CUDA
        return capsule


@pytest.mark.parametrize(
    "frozen", [lambda x: Exporting(x, data=(x.ptr, True)), lambda x: Versioned(x, True)]
)
def test_a_read_only_array_is_read_but_never_written(driver, frozen):
    x, y = to_device(X), to_device(X)
    scale(frozen(x), 2.0, Versioned(y, False))
    with pytest.raises(ValueError, match="'y' is written, but is read-only"):
        scale(y, 2.0, frozen(x))
    assert same(x, X) and same(y, 2 * X)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mask": object()}, "'x' cannot be read on its GPU .*mask"),
        ({"strides": (4,)}, "'x' is not aligned"),
        ({"typestr": "<c8"}, "'x' holds complex numbers"),
        ({"data": (X.ctypes.data, False)}, "'x' cannot be read on its GPU"),
    ],
)
def test_an_array_that_a_gpu_cannot_read_is_refused(driver, changes, message):
    with pytest.raises(ValueError, match=message):
        scale(Exporting(to_device(X), **changes), 2.0)


def test_the_arrays_choose_the_device_and_an_empty_one_has_no_say(driver):
    y = scale(to_device(X, device=1), 2.0)
    assert y.__dlpack_device__() == (dlpack.CUDA, 1) and same(y, 2 * X)
    assert list(driver.primary) == [1]

    size = hawk.kernel("def size(t: Table[Scalar], y: Mutable[Scalar]): y = len(t)")
    nothing = to_device(np.zeros(0), device=1)
    clear = eagle.Graph().add(eagle.deploy(size).bind(nothing, y))
    clear.add(eagle.nodes.fill(nothing, 1)).launch()
    assert same(y, np.zeros(37))


@pytest.mark.parametrize("kind", [DeviceArray, DLPackArray])
@pytest.mark.parametrize("way", ["bound", "graph", "call", "simulate"])
def test_each_launch_is_behind_the_owners_stream_and_ends_before_their_next_work(driver, kind, way):
    streams = Stream(), Stream()
    x, y = (to_device(X, stream=stream, kind=kind) for stream in streams)
    bound = eagle.deploy(scale).bind(x, 2.0, y)
    launch = {
        "bound": bound.launch,
        "graph": eagle.Graph().add(bound).launch,
        "call": lambda: scale(x, 2.0, y),
        "simulate": lambda: eagle.simulate(scale, x, 2.0, y, max_steps=1, inplace=True),
    }[way]
    for i in range(3):
        x.set(X + i)
        y.set(-X)
        launch()
        x.set(0 * X)
        assert same(y, 2 * (X + i))


@pytest.mark.parametrize("changes", [{"version": 2}, {"stream": None}, {"stream": 0}], ids=str)
def test_an_array_that_names_no_stream_may_be_busy_on_the_default_one(driver, changes):
    """Numba says None of an array whose kernel is still running there."""
    x = Exporting(to_device(X).exporting(Version2Array), **changes)
    assert same(scale(x, 2.0), 2 * X)


def test_the_per_thread_default_stream_is_followed(driver):
    assert same(scale(to_device(X, stream=2), 2.0), 2 * X)


def test_cupys_current_stream_is_followed_whoever_owns_the_array(cp):
    x, ours = cp.asarray(X), scale(to_device(X), 1.0)
    bound = eagle.deploy(scale).bind(ours, 2.0, x)
    with cp.cuda.Stream(non_blocking=True) as stream:
        arrays.from_dlpack(ours, stream).set(X + 1)
        assert same(bound.launch(), 2 * (X + 1))


def test_cupy_gets_its_own_arrays_back(cp):
    with cp.cuda.Device(1):
        x, m = cp.asarray(X), cp.zeros((2, 2, 4))
        counts = cp.asarray([0, 5])
    result = eagle.simulate(halve, x, max_steps=9)
    answers = [scale(x, 2.0), turn(m, 1, 0), result.x, result.finished, result.sample_steps]
    answers.append(eagle.simulate(tally, 1, counts, samples=3, max_steps=2).counts)
    assert [(type(answer), answer.device) for answer in answers] == [(cp.ndarray, 1)] * 6
    assert same(answers[0], 2 * X) and same(answers[-1], [0, 11]) and same(x, X)


def test_numba_gets_its_own_arrays_back_and_its_own_streams_are_followed(driver, monkeypatch):
    kind = type("DeviceNDArray", (DeviceArray,), {"__module__": "numba.cuda.cudadrv.devicearray"})
    numba = SimpleNamespace(
        gpus=[contextlib.nullcontext()],
        device_array=lambda shape, dtype: to_device(np.zeros(shape, dtype), kind=kind),
    )
    monkeypatch.setitem(sys.modules, "numba.cuda", numba)
    y = scale(to_device(X, stream=Stream(), kind=kind), 2.0)
    assert type(y) is kind and same(y, 2 * X)


def test_a_library_with_a_namespace_takes_results_by_dlpack(driver):
    kind = type("Standard", (DLPackArray,), {"__array_namespace__": lambda self: arrays})
    y = scale(to_device(X, kind=kind), 2.0)
    assert type(y) is DeviceArray and same(y, 2 * X)


def test_a_library_that_would_narrow_a_result_does_not_get_it(driver):
    narrowing = SimpleNamespace(from_dlpack=lambda _: np.zeros(6, "f4"), float64=np.float64)
    kind = type("Narrow", (DLPackArray,), {"__array_namespace__": lambda self: narrowing})
    assert np.array_equal(scale(to_device(X, kind=kind), 2.0).get(), 2 * X)


@pytest.mark.parametrize("take", [arrays.asarray, arrays.from_dlpack])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-2], np.s_[:0]], ids=str)
def test_any_other_library_gets_an_array_that_it_can_take_and_keep(driver, take, view):
    theirs = take(scale(to_device(X), 2.0)[view])
    gc.collect()
    assert same(theirs, (2 * X)[view])


def test_a_plugin_can_tell_all_that_a_library_like_torch_or_warp_needs(driver, cp, monkeypatch):
    """Its arrays name no stream, its stream is non-blocking, and it must see the capture begun."""
    monkeypatch.delitem(sys.modules, "cupy")
    monkeypatch.setitem(sys.modules, "flame", SimpleNamespace())
    kind, own = type("Tensor", (Version2Array,), {"__module__": "flame.core"}), Stream()
    state = SimpleNamespace(stream=own.ptr, is_capturing=False)

    @contextlib.contextmanager
    def recording(stream, device):
        assert driver.captures
        state.stream = stream
        yield
        state.stream = own.ptr
        assert driver.captures

    library = ArrayLibrary(
        "flame",
        "cuda",
        empty=lambda shape, dtype, device: to_device(np.zeros(shape, dtype), device, own, kind),
        stream=lambda device: state.stream,
        is_capturing=lambda device: state.is_capturing,
        recording=recording,
        graph=lambda captured: getattr(captured, "raw", None),
        place=lambda array: array.ptr,
    )
    plugin = Plugin("flame", "flame", "flame", answers={"hawk_array_libraries": [library]})
    discovery.offers()
    monkeypatch.setattr(discovery, "plugins", lambda: [plugin])

    into = eagle.deploy(hawk.kernel("def into(x: Scalar, y: Mutable[Scalar]): y = x"))
    assert same(into.run(to_device(X, stream=own, kind=kind)), X)
    y = scale(to_device(X, stream=own, kind=kind), 2.0)
    assert type(y) is kind and same(y, 2 * X)

    def square():
        with cp.cuda.Stream.from_external(
            SimpleNamespace(__cuda_stream__=lambda: (0, state.stream))
        ):
            cp.square(y, out=y.exporting(cp.ndarray))

    (capturing := cp.cuda.Stream.from_external(own)).begin_capture()
    square()
    kept = capturing.end_capture()
    child = eagle.graph.child(SimpleNamespace(raw=kept.graph), writes={"y": y})
    graph = eagle.Graph().add(eagle.graph.opaque(square, writes={"y": y})).add(child).launch()
    assert same(y, np.square(np.square(2 * X)))
    state.is_capturing = True
    with pytest.raises(RuntimeError, match=r"eagle\.graph\.child"):
        graph.launch()


def test_a_cupy_that_cannot_start_hinders_nobody(cp, monkeypatch):
    def refuse(device):
        raise RuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setattr(cp.cuda, "get_current_stream", refuse)
    assert same(scale(to_device(X), 2.0), 2 * X)


def test_numpy_arrays_are_copied_there_and_back_when_the_gpu_is_named(driver):
    on_gpu = eagle.deploy([scale, halve, tally], targets=("cuda",))
    y, expected, counts = np.ones(80), np.ones(80), np.array([5, 5])
    assert on_gpu[0].run(X[::-1], 2.0, out := y[:74:2]) is out
    expected[:74:2] = 2 * X[::-1]
    assert same(y, expected)
    assert type(fresh := on_gpu[0].run([1, 2], 2.0)) is np.ndarray and same(fresh, [2.0, 4.0])
    on_gpu[2].run([0, 1, 1], counts)
    assert same(counts, [6, 7])

    x, host = X.copy(), eagle.simulate(halve, X, max_steps=2)
    result = eagle.simulate(on_gpu[1], x, max_steps=2)
    assert type(result.x) is type(result.finished) is np.ndarray and same(x, X)
    assert same(result.x, host.x) and same(result.sample_steps, host.sample_steps)
    assert eagle.simulate(on_gpu[1], x, max_steps=2, inplace=True).x is x and same(x, host.x)
    assert same(eagle.simulate(on_gpu[2], [1], counts, max_steps=3).counts, [6, 10])
    assert same(counts, [6, 7]) and driver.counts["kernel"] == 6


def test_a_bound_kernel_with_no_array_gives_the_results_of_each_launch(driver):
    @hawk.kernel
    def clock():
        return 10 * step_index() + sample_index()

    bound = eagle.deploy(clock, targets=("cuda",)).bind(samples=2)
    assert [bound.launch().tolist() for _ in range(3)] == [[0, 1], [10, 11], [20, 21]]


def test_bind_keeps_the_arrays_alive_and_rebinds(driver):
    bound = eagle.deploy(scale).bind(to_device(X, kind=DLPackArray), 2.0, to_device(X))
    gc.collect()
    assert same(bound.launch(), 2 * X)
    assert same(bound.rebind(a=3.0, x=to_device(X + 1)).launch(), 3 * (X + 1))


@pytest.fixture
def no_collector():
    """Memory must go with its last reference, not at some later collection."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("kind", [DeviceArray, DLPackArray])
def test_memory_modules_and_graphs_go_with_their_owners(driver, no_collector, kind):
    def work(kernel):
        x, flag = to_device(np.ones(600), kind=kind), to_device([1], kind=kind)
        plan = eagle.deploy(kernel)
        loop = eagle.repeat_while(plan.bind(x), eagle.SkipGuard.nonzero(flag), 2)
        total = eagle.nodes.reduce(x, to_device([0.0]))
        graph = eagle.Graph().add(loop).add(total).launch()
        return graph, plan.run(1.0, to_device(np.zeros(600, bool))), loop.launch()

    def live():
        gpu._opened[0].resources.trim()
        return driver.live()

    work(halve)  # The small kernels of eagle's own stay loaded.
    baseline, owners = live(), work(halve)
    assert set(baseline) == {"modules"}
    assert set(live()) == {"allocations", "modules", "graphs", "execs"}
    assert live()["modules"] == baseline["modules"] + 1
    del owners
    assert live() == baseline


def test_repeated_calls_allocate_nothing_and_make_no_stream(driver):
    x = to_device(X)
    scale(x, 1.0, x)
    driver.calls.clear()
    scale(x, 1.0, x)
    assert not {"cuMemAlloc", "cuMemFree", "cuStreamCreate", "cuModuleLoadDataEx"} & {*driver.calls}


def test_nothing_is_freed_during_a_capture_and_all_of_it_afterwards(cp, driver):
    x = to_device(X)
    y, before = scale(x, 2.0), driver.live()["allocations"]
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture("GLOBAL")
        del y
        stream.end_capture()
    assert driver.live()["allocations"] == before
    scale(x, 2.0, x)
    assert driver.live()["allocations"] == before - 1
