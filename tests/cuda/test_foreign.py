"""Other people's work in a graph on a GPU: the three tiers, children, and their captures."""

import ctypes
import gc
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from cuda.bindings import driver as cu
from rig.arrays import DeviceArray, DLPackArray, Stream, to_device
from rig.calls import checked, current, retain

import eagle
import hawk
from eagle import Graph, SkipGuard, repeat_while
from eagle.graph import child, opaque
from hawk import Mutable, Scalar

X = np.arange(6.0)
HOST_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@hawk.kernel
def square(x: Scalar, y: Mutable[Scalar]):
    y = x * x


@hawk.kernel
def shift(u: Scalar, z: Mutable[Scalar]):
    z = u + 1.0


SQUARE, SHIFT = eagle.deploy([square, shift], targets=("cuda",))


@pytest.fixture
def chain(cp):
    """z = 2 x² + 1, once `around` is given a node that doubles y into u."""
    x, y, u, z = cp.asarray(X), cp.zeros(6), cp.zeros(6), cp.zeros(6)
    calls = []

    def double():
        calls.append(1)
        cp.add(y, y, out=u)

    def around(node):
        return Graph().add(SQUARE.bind(x=x, y=y)).add_node(node).add(SHIFT.bind(u=u, z=z))

    def check(graph):
        for offset in (0, 1):
            x.set(X + offset)
            graph.launch()
            assert z.get().tolist() == (2 * (X + offset) ** 2 + 1).tolist()

    planes = {"reads": {"y": y}, "writes": {"u": u}, "name": "double"}
    return SimpleNamespace(**locals())


def captured(cp, work):
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        work()
        return stream.end_capture()


def test_a_plain_opaque_is_called_once_and_replayed_in_the_one_graph(chain, driver):
    graph = chain.around(opaque(chain.double, **chain.planes)).build()
    assert graph.schedule == ("capture",) * 3 and driver.counts["kernel"] == 0
    chain.check(graph)
    assert (len(chain.calls), driver.counts["graph"]) == (1, 2)


@pytest.mark.parametrize(
    "face",
    [
        lambda stream: stream,
        lambda stream: SimpleNamespace(cuda_stream=stream.ptr),
        lambda stream: SimpleNamespace(ptr=stream.ptr),
        lambda stream: cu.CUstream(stream.ptr),
        lambda stream: stream.ptr,
    ],
)
def test_an_opaque_with_a_stream_is_ordered_by_streams_with_no_wait(chain, cp, driver, face):
    stream, finished = cp.cuda.Stream(non_blocking=True), []

    def work():
        finished.append(driver.counts["kernel"] % 3)
        with stream:
            chain.double()
        if len(finished) == 1:
            stream.synchronize()  # which runs only what it was made to wait for

    graph = chain.around(opaque(work, **chain.planes, stream=face(stream))).build()
    assert graph.schedule == ("capture", "eager_stream", "capture") and not chain.calls
    chain.check(graph)
    assert finished == [0, 0]  # the kernel before it had not run yet


def test_an_eager_opaque_sees_finished_work_and_its_own_is_waited_for(chain, cp):
    def work():
        chain.u.set(2 * chain.y.get())

    graph = chain.around(opaque(work, **chain.planes, eager=True)).build()
    assert graph.schedule == ("capture", "eager_host", "capture")
    with cp.cuda.Stream(non_blocking=True):
        chain.check(graph)


def test_a_stage_has_the_slowest_tier_in_it(cp):
    a, b, c = cp.zeros(1), cp.zeros(1), cp.zeros(1)
    streamed, eager = opaque(int, {"b": b}, stream=0), opaque(int, {"c": c}, eager=True)
    graph = Graph().add_group([streamed, SQUARE.bind(a, a)]).add_group([eager, streamed])
    graph.add(eagle.skippable(eager, SkipGuard.nonzero(cp.asarray([1]))))
    assert graph.build().schedule == ("eager_stream", "eager_host", "eager_host")


def test_an_eager_opaque_may_end_its_own_loop(cp):
    field, flag, ticks = cp.zeros(4), cp.asarray([1], np.uint32), []

    def refine():
        ticks.append(1)
        field.set(field.get() + 1), flag.set(len(ticks) < 3)

    loop = repeat_while(opaque(refine, writes={"f": field}, eager=True), SkipGuard.nonzero(flag), 9)
    assert (loop.launch().iterations(), field.get()[0]) == (3, 3)
    assert (loop.launch().iterations(), len(ticks)) == (0, 3)


@pytest.mark.parametrize("options", [{"eager": True}, {"stream": 0}], ids=str)
def test_when_an_opaque_raises_the_work_before_it_is_whole_and_none_follows(chain, driver, options):
    driver.query_budget = 0  # so that a cancellation could overtake that work

    def work():
        chain.double()
        if len(chain.calls) == 1:
            raise KeyError("once")

    graph = chain.around(opaque(work, **chain.planes, **options))
    with pytest.raises(KeyError, match="node 'double' raised KeyError"):
        graph.launch()
    assert np.array_equal(chain.y.get(), X**2) and not chain.z.get().any()
    chain.check(graph)


@pytest.mark.parametrize("options", [{}, {"eager": True}], ids=str)
def test_an_opaque_may_leave_another_device_current(chain, options):
    def work():
        chain.double()
        checked(cu.cuCtxSetCurrent(retain(1)))

    chain.check(chain.around(opaque(work, **chain.planes, **options)))


def test_the_temporaries_of_a_captured_opaque_are_nobody_elses(chain, cp):
    def work():
        cp.add(cp.sqrt(cp.square(chain.y)), chain.y, out=chain.u)

    graph = chain.around(opaque(work, **chain.planes)).build()
    cp.get_default_memory_pool().free_all_blocks()
    gc.collect()
    bystanders = [cp.asarray(X) for _ in range(3)]
    chain.check(graph)
    assert all(np.array_equal(one.get(), X) for one in bystanders)


def test_a_captured_opaque_that_does_nothing_is_warned_of_and_makes_no_empty_body(cp, driver):
    idle = opaque(int, writes={"x": cp.zeros(1)}, name="idle")
    node = eagle.skippable(idle, SkipGuard.nonzero(cp.asarray([1])))
    with pytest.warns(RuntimeWarning, match=r"'idle' sent no work to the GPU.*eager=True"):
        node.launch()
    assert driver.counts["graph"] == 1 and "cuGraphAddNode" not in driver.calls


def swallowing(work):
    def call():
        with pytest.raises(RuntimeError):
            work()

    return call


@pytest.mark.parametrize("how", ["raises", "waits", "hides it", "strays", "launches", "Ctrl-C"])
def test_a_failed_capture_says_what_to_do_and_leaves_all_usable(chain, cp, driver, violations, how):
    def interrupted():
        raise KeyboardInterrupt

    elsewhere = chain.u.exporting(DeviceArray)
    work = {
        "raises": lambda: 1 / 0,
        "waits": chain.y.get,
        "hides it": swallowing(chain.y.get),
        "strays": lambda: elsewhere.set(X),  # on the default stream, as Numba would
        "launches": SQUARE.bind(chain.y, chain.u).launch,
        "Ctrl-C": interrupted,
    }[how]
    graph = chain.around(opaque(lambda: (chain.double(), work()), **chain.planes))
    with pytest.raises(KeyboardInterrupt if how == "Ctrl-C" else hawk.HawkError) as raised:
        graph.build()
    assert raised.match("eager=True") and (how == "Ctrl-C" or raised.match("'double'"))
    assert bool(violations()) == (how in ("waits", "hides it", "strays"))
    assert graph.backend is None and not driver.captures and not driver.graphs
    assert cp.cuda.get_current_stream().ptr == 0
    chain.check(chain.around(opaque(chain.double, **chain.planes)))


def test_another_thread_launches_while_a_node_is_captured(chain, cp):
    other, errors = SQUARE.bind(cp.asarray(X), out := cp.zeros(6)), []

    def launch():
        try:
            other.launch()
        except Exception as error:
            errors.append(error)

    def work():
        thread.start()
        thread.join(0.05)
        chain.double()

    thread = threading.Thread(target=launch)
    graph = chain.around(opaque(work, **chain.planes)).build()
    thread.join()
    chain.check(graph)
    assert not errors and np.array_equal(out.get(), X**2)


@pytest.mark.parametrize("stream", ["main", 1.5, -1, True, SimpleNamespace(ptr=8, shape=(1,))])
def test_what_is_no_stream_is_refused(cp, stream):
    with pytest.raises(TypeError, match=r"'odd' has .* for its stream; pass a CUDA stream"):
        opaque(int, writes={"x": cp.zeros(1)}, stream=stream, name="odd").launch()


@pytest.mark.parametrize("is_raw", [False, True])
def test_a_child_runs_inside_the_one_graph(chain, cp, driver, is_raw):
    theirs = captured(cp, chain.double)
    graph = chain.around(child(cu.CUgraph(theirs.graph) if is_raw else theirs, **chain.planes))
    assert graph.build().schedule == ("capture",) * 3
    chain.check(graph)
    assert (len(chain.calls), driver.counts["graph"]) == (1, 2)


@pytest.mark.parametrize("has_host_node", [False, True])
@pytest.mark.pretended
def test_a_child_repeats_in_a_loop_even_if_no_body_could_hold_it(cp, driver, has_host_node):
    x, ticks = cp.asarray([1.0]), []
    tick = HOST_FUNCTION(ticks.append)

    def work():
        cp.add(x, x, out=x)
        if has_host_node:
            with current(retain(0)):
                address = ctypes.cast(tick, ctypes.c_void_p).value
                checked(cu.cuLaunchHostFunc(cp.cuda.get_current_stream().ptr, address, 0))

    node = child(captured(cp, work), writes={"x": x})
    gc.collect()
    repeat_while(node, SkipGuard.nonzero(cp.asarray([1])), 3).launch()
    assert x.get()[0] == 8
    assert (len(ticks), driver.counts["graph"]) == ((3, 3) if has_host_node else (0, 1))


def test_a_child_that_allocates_or_that_nobody_knows_is_refused(cp):
    def allocate():
        with current(retain(0)):
            checked(cu.cuMemAllocAsync(64, cp.cuda.get_current_stream().ptr))

    planes = {"writes": {"x": cp.zeros(1)}, "name": "theirs"}
    with pytest.raises(ValueError, match=r"'theirs' .* an allocation; make its arrays before"):
        child(captured(cp, allocate), **planes).launch()
    with pytest.raises(TypeError, match="'theirs' is a int, which no plugin knows"):
        child(12345, **planes).launch()


def test_on_the_cpu_a_child_is_refused_at_build_and_the_tiers_are_one():
    y = np.zeros(2)
    graph = Graph().add(child(object(), writes={"y": y}, name="theirs"))
    with pytest.raises(
        ValueError, match=r"build: 'theirs' is a captured graph.*eagle.graph.opaque"
    ):
        graph.build()
    tiers = Graph().add(opaque(int, {"y": y}, stream=object())).add(opaque(int, eager=True))
    assert tiers.launch().schedule == ("work_share", "work_share")


@pytest.mark.parametrize("whose", ["current", "blocking"])
@pytest.mark.parametrize("way", ["graph", "build", "bound", "bind", "call", "simulate", "node"])
def test_a_launch_inside_a_capture_is_refused_and_spoils_nothing(chain, cp, whose, way):
    graph = chain.around(opaque(chain.double, **chain.planes)).build()
    bound, unbuilt = SQUARE.bind(chain.x, chain.y), Graph().add(SQUARE.bind(chain.x, chain.y))
    launch = {
        "graph": graph.launch,
        "build": unbuilt.build,
        "bound": bound.launch,
        "bind": lambda: SQUARE.bind(chain.x, chain.y),
        "call": lambda: SQUARE.run(X),
        "simulate": lambda: eagle.simulate(square, chain.x, max_steps=1),
        "node": eagle.nodes.fill(chain.y, 1).launch,
    }[way]
    chain.z.get()
    stream = cp.cuda.Stream(non_blocking=whose == "current")
    with stream if whose == "current" else cp.cuda.Device():
        stream.begin_capture("GLOBAL")
        with pytest.raises(RuntimeError, match=r"inside a stream capture.*eagle\.graph\.child"):
            launch()
        stream.end_capture()
    assert not chain.y.get().any()
    launch()
    chain.check(graph)


@pytest.mark.parametrize("how", [DeviceArray, DLPackArray, "stream="])
def test_a_capture_is_also_seen_on_the_streams_that_we_are_given(cp, how):
    stream = cp.cuda.Stream(non_blocking=True)
    x = cp.asarray(X) if how == "stream=" else to_device(X, stream=stream, kind=how)
    graph = Graph().add(SQUARE.bind(x, x))
    graph.add(opaque(int, stream=stream if how == "stream=" else 0)).build()
    stream.begin_capture("GLOBAL")
    with pytest.raises(RuntimeError, match=r"eagle\.graph\.child"):
        graph.launch()
    stream.end_capture()
    graph.launch()
    assert np.array_equal(x.get(), X**2)


def test_an_unrelated_capture_in_another_thread_is_not_spoiled(driver):
    """In torch's default mode, any thread that so much as waits would spoil it."""
    x, stream, mode = to_device(X), Stream(), cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
    results = []
    with current(retain(0)):
        checked(cu.cuStreamBeginCapture(stream.ptr, mode))
        thread = threading.Thread(target=lambda: results.append(square(x).get()))
        thread.start(), thread.join()
        checked(cu.cuStreamEndCapture(stream.ptr))
    assert np.array_equal(results[0], X**2)
