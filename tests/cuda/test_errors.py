"""What cannot run on a GPU is refused with a remedy, and never runs on the CPU instead."""

import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from rig.arrays import Stream, to_device

import eagle
import hawk
from eagle import Graph, SkipGuard
from eagle.graph import opaque
from hawk import Mutable, Scalar
from hawk.backend import Arguments, Cache, ControlBlock, discovery
from hawk.backend.commands import Launch
from hawk.backend.driving import drive
from hawk.ir import Program, Role, Row, Scratch, Slot, Type
from hawk.ir.builder import Builder
from hawk_cuda.runtime import gpu

X = np.arange(4.0)


@hawk.kernel
def double(x: Scalar, y: Mutable[Scalar]):
    y = 2 * x


PLAN = eagle.deploy(double)

BARE = """
import ctypes, sys
from types import SimpleNamespace
if sys.argv[1] == "bindings":
    sys.modules["cuda.bindings"] = None
elif sys.argv[1] == "driver":  # even where there is one
    import cuda.bindings.driver
    def absent(flags):
        raise RuntimeError("Failed to dlopen libcuda.so.1")
    try:
        ctypes.CDLL("libcuda.so.1")
        cuda.bindings.driver.cuInit = absent
    except OSError:
        pass
else:
    import rig
    rig.install(11080, hide_symbols=True)
import numpy as np, eagle, hawk

double = hawk.kernel("def double(x: Scalar, y: Mutable[Scalar]): y = 2 * x")
plan, y = eagle.deploy(double, targets=("cuda",)), np.zeros(2)
interface = {"version": 3, "shape": (2,), "typestr": "<f8", "data": (4096, False)}
far = SimpleNamespace(__cuda_array_interface__=interface)
for call in (
    lambda: plan.run(np.ones(2), y),
    lambda: eagle.simulate(plan, 1, y, max_steps=1, inplace=True),
    lambda: double(far),
    lambda: eagle.nodes.fill(far, 1),
):
    try:
        call()
    except hawk.HawkError as error:
        print(isinstance(error, RuntimeError), error)
print(y, double([1]))
"""


@pytest.mark.parametrize(
    ("missing", "remedy"),
    [
        ("bindings", 'pip install ".[cuda13]"'),
        ("driver", "no NVIDIA driver (libcuda) of CUDA 12.0 or later; install one"),
        ("update", "the driver has CUDA 11.8, and 12.0 is needed; update it"),
    ],
)
@pytest.mark.pretended
def test_without_bindings_or_a_fit_driver_it_compiles_but_does_not_run(run_script, missing, remedy):
    path = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    *errors, last = run_script(BARE, missing, PYTHONPATH=path).splitlines()
    assert len(errors) == 4 and last == "[0. 0.] [2.]"
    for error in errors:
        assert error.startswith("True the backend 'cuda' is unavailable") and remedy in error


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("devices", 0, "no GPU is visible; check nvidia-smi"),
        ("capability", (7, 0), "compute capability 7.0, and 7.5 is needed; use a newer GPU"),
        ("has_jit", False, "lacks libnvidia-ptxjitcompiler; install"),
    ],
)
def test_a_machine_that_cannot_run_kernels_says_why(driver, field, value, message):
    setattr(driver, field, value)
    y = np.zeros(4)
    with pytest.raises(RuntimeError, match=message):
        eagle.deploy(double, targets=("cuda",)).run(X, y)
    assert not y.any()


def test_arrays_of_a_call_must_be_on_one_device(driver):
    first, second = to_device(X), to_device(X, device=1)
    with pytest.raises(ValueError, match="'x' is on cuda:0 and 'y' is on cuda:1; move them"):
        double(first, second)
    for plan in (PLAN, eagle.deploy(double, targets=("cuda",))):
        with pytest.raises(ValueError, match="'x' is on cpu and 'y' is on cuda; move them"):
            plan.run(X, first)
    with pytest.raises(ValueError, match=r"'x' is on cuda, which the targets \(host\) cannot use"):
        eagle.deploy(double, targets=("host",)).run(first)
    with pytest.raises(ValueError, match=r"'x' is in main memory, and bind keeps.* to cuda:0"):
        eagle.deploy(double, targets=("cuda",)).bind(X, X.copy())
    assert driver.counts["kernel"] == 0


@pytest.mark.parametrize("other", ["the host", "cuda:1"])
@pytest.mark.parametrize("part", ["kernel", "opaque", "guard", "limit", "copy"])
def test_arrays_of_a_graph_must_be_on_one_device(driver, other, part):
    x = to_device(X)
    stray, cell = (a if other == "the host" else to_device(a, 1) for a in (X + 1, np.ones(1, int)))
    node = {
        "kernel": lambda: PLAN.bind(stray, stray),
        "opaque": lambda: opaque(int, {"x": stray}),
        "guard": lambda: eagle.skippable(PLAN.bind(x, x), SkipGuard.nonzero(cell)),
        "limit": lambda: PLAN.bind(x, x).limit(cell),
        "copy": lambda: eagle.nodes.copy(x, stray),
    }[part]()
    message = f"'x' of node 'near' is on cuda:0 and .* of node 'far' is on {other}; move all"
    with pytest.raises(ValueError, match=message):
        Graph().add(PLAN.bind(x, x), "near").add(node, "far").build()


@pytest.mark.parametrize("whose", ["opaque", "array"])
def test_a_stream_must_be_on_the_arrays_device(driver, violations, whose):
    x, stray = to_device(X), Stream(1)
    interface = x.__cuda_array_interface__ | {"stream": stray.ptr}
    odd = SimpleNamespace(__cuda_array_interface__=interface)
    node = opaque(int, {"x": x}, stream=stray.ptr) if whose == "opaque" else PLAN.bind(odd, odd)
    with pytest.raises(ValueError, match=f"on cuda:0, but the stream {stray.ptr:#x} .* make that"):
        node.launch()
    assert len(violations()) == 1  # the driver's refusal is how we learn of it
    assert np.array_equal(double(x).get(), 2 * X)


def test_even_an_empty_array_is_on_a_gpu_or_not(driver):
    for x, out in [(to_device(X[:0]), np.zeros(1)), (X[:0], to_device([0.0]))]:
        with pytest.raises(ValueError, match="move all the arrays of a graph to one device"):
            eagle.nodes.reduce(x, out).launch()


@pytest.mark.parametrize("way", ["ours", "cupy", "numpy", "simulate", "graph"])
def test_exhausted_memory_is_a_memory_error_and_passes(cp, driver, way):
    big = np.ones(8000)
    theirs, plain, total = cp.asarray(big), to_device(big), cp.zeros(1)
    call = {
        "ours": lambda: double(plain),
        "cupy": lambda: double(theirs),
        "numpy": lambda: eagle.deploy(double, targets=("cuda",)).run(big),
        "simulate": lambda: eagle.simulate(double, plain, max_steps=1),
        "graph": eagle.nodes.reduce(plain, total).launch,
    }[way]
    driver.memory = driver.used(0) + 6000
    with pytest.raises(MemoryError, match=r"fewer samples at a time|free arrays") as raised:
        call()
    assert isinstance(raised.value, hawk.HawkError)
    driver.memory = 1 << 30
    call()


def with_scratch(*sizes, together):
    """A program whose samples each put `x` in some arrays of their own, and read it back."""
    slots = Slot("x", Role.MUTABLE, Type.F64), Slot("place", Role.INPUT, Type.I64)
    out = Builder()
    x, place = (out.op("load", type=type, attribute=Row(name, 0)) for name, _, type, *_ in slots)
    arrays = [Scratch(f"own{i}", size) for i, size in enumerate(sizes)]
    for group in [arrays] if together else [[array] for array in arrays]:
        for array in group:
            out.effect("scratch_store", place, x, attribute=array)
        for array in group:
            x = out.op("scratch_load", out.op("sample"), type=Type.F64, attribute=array)
    return Program("hoard", slots, out.block.region([x]), (Row("x", 0),))


def hoard(way, *sizes, together=True):
    backend = discovery.usable(discovery.named("cuda"))
    arrays = {"x": backend.view(to_device(X)), "place": backend.view(to_device(np.arange(4)))}
    executable = backend.compile(with_scratch(*sizes, together=together), Cache())
    control = ControlBlock()
    arguments = Arguments(arrays, 4, 0, control, backend.default_device())
    if way == "launch":
        drive(executable.bind(arguments), (0, 4), control)
    else:
        launch = Launch(executable, arguments, np.zeros(1, np.int64))
        drive(backend.replay([launch], control, Cache(), arguments.device), (1,), control)
    return arrays["x"].get()


@pytest.mark.parametrize("way", ["launch", "graph"])
def test_scratch_that_no_thread_can_hold_is_refused(driver, way):
    with pytest.raises(RuntimeError, match=r"hoard: a sample needs 640,000 bytes.* on the host"):
        hoard(way, 40_000, 40_000)


def test_arrays_that_never_live_together_share_their_room(driver):
    driver.memory = 20_000_000  # for one array in each of the GPU's threads
    assert np.array_equal(hoard("launch", *[1000] * 70, together=False), X)


@pytest.mark.parametrize("way", ["launch", "graph"])
def test_scratch_takes_room_for_the_whole_gpu_and_the_error_says_so(driver, way):
    driver.memory = 10_000_000  # four samples need 32,000 bytes, but the GPU holds 2,048 threads
    with pytest.raises(MemoryError, match=r"free arrays.* scratch.* however few the samples"):
        hoard(way, 1000)
    driver.memory = 20_000_000
    assert np.array_equal(hoard(way, 1000), X)


def test_memory_whose_freeing_was_put_off_is_freed_before_it_runs_out(driver):
    x, sums = to_device(np.ones(1000)), []
    driver.memory = driver.used(0) + 20_000
    eager = opaque(lambda: sums.append(double(x).get().sum()), {"x": x}, eager=True)
    eager.launch(times=5)
    assert sums == [2000] * 5


ENTRIES = "MemAlloc StreamCreate EventCreate ModuleLoadDataEx GraphCreate GraphAddKernelNode"
ENTRIES += " GraphInstantiateWithFlags MemcpyHtoDAsync GraphLaunch"


@pytest.mark.parametrize("entry", ENTRIES.split())
def test_a_call_of_the_driver_that_fails_once_leaks_nothing_and_harms_no_retry(driver, entry):
    x = to_device(X)
    driver.fail_next(f"cu{entry}", "UNKNOWN")
    with pytest.raises(RuntimeError, match="failed with UNKNOWN: run 'eagle doctor --check'"):
        Graph().add(eagle.deploy(double).bind(x, x)).launch()
    Graph().add(eagle.deploy(double).bind(x, x)).launch()
    assert np.array_equal(x.get(), 2 * X)
    gpu._opened[0].resources.trim()
    assert driver.live() == {"allocations": 1}


def test_a_failure_on_the_device_ends_the_wait_and_says_to_restart(driver, violations, monkeypatch):
    x = to_device(X)
    bound = PLAN.bind(x, x)
    bound.launch()
    driver.addresses.remove(driver.addresses.find(x.ptr))
    with pytest.raises(ValueError, match="'x' has been moved"):
        bound.launch()
    # As if another thread had freed it just after that check.
    monkeypatch.setattr("hawk.arrays.loans.Loan.has_moved", lambda loan: False)
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"ILLEGAL_ADDRESS: was an array freed.*restart"):
            bound.launch()
    assert len(violations()) == 1
