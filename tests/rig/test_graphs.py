"""The rules of graphs, conditional nodes and capture."""

import ctypes
import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda.bindings import driver as cu

from rig.arrays import Stream, to_device
from rig.calls import checked, current, retain
from rig.specimens import (
    add_conditional,
    add_kernel,
    append_digit,
    launch,
    load,
    ptx,
    with_node_parameters,
)

Mode = cu.CUstreamCaptureMode
GLOBAL, RELAXED = Mode.CU_STREAM_CAPTURE_MODE_GLOBAL, Mode.CU_STREAM_CAPTURE_MODE_RELAXED
HOST_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)


@pytest.fixture
def graph(driver):
    return checked(cu.cuGraphCreate(0))


@pytest.fixture
def digits(driver):
    return to_device(np.zeros(1, "i8"))


def instantiate(graph):
    return checked(cu.cuGraphInstantiate(graph, 0))


def replay(executable, digits) -> int:
    digits.set(0)
    checked(cu.cuGraphLaunch(executable, 0))
    return digits.get().item()


def condition(graph, default=None):
    flags = default is not None
    return checked(cu.cuGraphConditionalHandleCreate(graph, retain(0), default or 0, flags))


def set_if_below():
    body = """
      %x = load i64, ptr %p
      %below = icmp slt i64 %x, %limit
      %value = zext i1 %below to i32
      call void @cudaGraphSetConditional(i64 %handle, i32 %value)
    """
    prelude = "declare void @cudaGraphSetConditional(i64, i32)"
    return load(ptx("i64 %handle, ptr %p, i64 %limit", body, prelude))


def captured(work, mode=GLOBAL, blocking=False):
    stream = Stream(blocking=blocking)
    checked(cu.cuStreamBeginCapture(stream.ptr, mode))
    try:
        work(stream.ptr)
    finally:
        ended = cu.cuStreamEndCapture(stream.ptr)
        stream.synchronize()  # However it ended, the stream is usable.
    return checked(ended)


@pytest.mark.pretended
def test_only_edges_order_nodes(driver, graph, digits):
    append = append_digit()
    root = add_kernel(graph, [], append, digits, 1)
    sides = [add_kernel(graph, [root], append, digits, digit) for digit in (2, 3)]
    add_kernel(graph, [checked(cu.cuGraphAddEmptyNode(graph, sides, 2))], append, digits, 4)
    executable = instantiate(graph)
    assert {replay(executable, digits) for _ in range(20)} == {1234, 1324}
    driver.drop_edge = lambda before, after: before.kind.name == "EMPTY"
    assert any(replay(executable, digits) % 10 != 4 for _ in range(5))


def test_launches_of_one_exec_queue_and_an_update_reaches_only_later_ones(graph, digits):
    append, stream = append_digit(), Stream()
    node, executable = add_kernel(graph, [], append, digits, 1), instantiate(graph)
    digits.get()
    checked(cu.cuGraphLaunch(executable, stream.ptr))
    update = functools.partial(cu.cuGraphExecKernelNodeSetParams, executable, node)
    with_node_parameters(update, append, digits, 2)
    checked(cu.cuGraphLaunch(executable, 0))
    assert digits.get() == 12


@pytest.mark.pretended
def test_an_update_needs_a_live_node_outside_any_body(violation, graph, digits):
    append, (_, body) = append_digit(), add_conditional(graph, [], condition(graph, 1), "IF")
    inner = add_kernel(body, [], append, digits, 1)
    update = functools.partial(cu.cuGraphExecKernelNodeSetParams, instantiate(graph), inner)
    with violation("INVALID_VALUE", "top-level"):
        with_node_parameters(update, append, digits, 2)
    checked(cu.cuGraphDestroy(graph))
    with violation("INVALID_VALUE", "no live node"):
        with_node_parameters(update, append, digits, 2)


def test_memset_and_memcpy_nodes(graph):
    array, fill, copy = (
        to_device(np.zeros(4, "i4")),
        cu.CUDA_MEMSET_NODE_PARAMS(),
        cu.CUDA_MEMCPY3D(),
    )
    fill.dst, fill.value, fill.elementSize, fill.width, fill.height = array.ptr, 7, 4, 1, 1
    copy.srcMemoryType = copy.dstMemoryType = cu.CUmemorytype.CU_MEMORYTYPE_DEVICE
    copy.srcDevice, copy.dstDevice, copy.dstXInBytes = array.ptr, array.ptr, 8
    copy.WidthInBytes, copy.Height, copy.Depth = 4, 1, 1
    filled = checked(cu.cuGraphAddMemsetNode(graph, [], 0, fill, retain(0)))
    checked(cu.cuGraphAddMemcpyNode(graph, [filled], 1, copy, retain(0)))
    checked(cu.cuGraphLaunch(instantiate(graph), 0))
    assert array.get().tolist() == [7, 0, 7, 0]


def test_a_default_applies_once_in_a_launch(graph, digits):
    append, setter, outer = append_digit(), set_if_below(), condition(graph, 1)
    _, body = add_conditional(graph, [], outer, "WHILE")
    inner = condition(body, 1)
    loop, inner_body = add_conditional(body, [], inner, "WHILE")
    add_kernel(
        inner_body, [add_kernel(inner_body, [], append, digits, 1)], setter, inner, digits, 0
    )
    add_kernel(body, [add_kernel(body, [loop], append, digits, 2)], setter, outer, digits, 1000)
    executable = instantiate(graph)
    assert [replay(executable, digits) for _ in range(2)] == [1222, 1222]


@pytest.mark.parametrize(("limit", "expected"), [(0, 0), (1, 5)])
def test_a_setter_decides_an_if(graph, digits, limit, expected):
    handle = condition(graph)
    setter = add_kernel(graph, [], set_if_below(), handle, digits, limit)
    add_kernel(add_conditional(graph, [setter], handle, "IF")[1], [], append_digit(), digits, 5)
    assert replay(instantiate(graph), digits) == expected


def test_a_handle_must_be_set_before_it_is_read(violation, graph, digits):
    add_kernel(add_conditional(graph, [], condition(graph), "IF")[1], [], append_digit(), digits, 5)
    with violation("LAUNCH_FAILED", "nothing has set"):
        replay(instantiate(graph), digits)


def test_a_handle_is_set_only_within_its_graph(violation, graph, digits):
    with violation("LAUNCH_FAILED", "no handle of the running graph"):
        launch(set_if_below(), condition(graph), digits, 0)
        digits.get()


def test_what_a_conditional_graph_may_not_do(violation, graph):
    handle, other = condition(graph, 1), checked(cu.cuGraphCreate(0))
    with violation("INVALID_VALUE", "has no node"):
        instantiate(graph)
    with violation("INVALID_VALUE", "another graph's handle"):
        add_conditional(other, [], handle, "IF")
    node, body = add_conditional(graph, [], handle, "IF")
    with violation("INVALID_VALUE", "lies in another graph"):
        checked(cu.cuGraphAddEmptyNode(body, [node], 1))
    checked(cu.cuGraphAddEmptyNode(body, [], 0))
    with violation("NOT_SUPPORTED", "child holds CONDITIONAL"):
        checked(cu.cuGraphAddChildGraphNode(other, [], 0, graph))
    first = instantiate(graph)
    with violation("NOT_SUPPORTED", "one exec"):
        instantiate(graph)
    checked(cu.cuGraphExecDestroy(first))
    instantiate(graph)


@pytest.mark.pretended
def test_an_empty_body_is_refused_for_the_sake_of_older_drivers(violation, graph):
    add_conditional(graph, [], condition(graph, 1), "IF")
    with violation("INVALID_VALUE", "empty body"):
        instantiate(graph)


def test_what_a_child_or_a_body_may_not_hold(violation, graph):
    function = cu.CUhostFn(ctypes.cast(HOST_FUNCTION, ctypes.c_void_p).value)
    hosting = captured(lambda stream: checked(cu.cuLaunchHostFunc(stream, function, 0)))
    allocating = captured(lambda s: checked(cu.cuMemFreeAsync(cu.cuMemAllocAsync(8, s)[1], s)))
    nodes, _ = checked(cu.cuGraphGetNodes(allocating, checked(cu.cuGraphGetNodes(allocating))[1]))
    kinds = [checked(cu.cuGraphNodeGetType(node)).name.rpartition("TYPE_")[2] for node in nodes]
    assert kinds == ["MEM_ALLOC", "MEM_FREE"]
    with violation("NOT_SUPPORTED", "child holds MEM_ALLOC"):
        checked(cu.cuGraphAddChildGraphNode(graph, [], 0, allocating))
    checked(cu.cuGraphAddChildGraphNode(graph, [], 0, hosting))
    _, body = add_conditional(graph, [], condition(graph, 1), "IF")
    checked(cu.cuGraphAddChildGraphNode(body, [], 0, hosting))
    with violation("INVALID_VALUE", "body holds HOST"):
        instantiate(graph)


def test_a_forked_capture_becomes_a_child_that_outlives_it(driver, graph, digits):
    append, side, event = append_digit(), Stream(), checked(cu.cuEventCreate(0))

    def work(stream):
        for digit, (here, there) in enumerate([(stream, side.ptr), (side.ptr, stream)], 1):
            launch(append, digits, digit, stream=here)
            checked(cu.cuEventRecord(event, here))
            checked(cu.cuStreamWaitEvent(there, event, 0))
        launch(append, digits, 3, stream=stream)

    child = captured(work)
    assert digits.get() == 0
    node = checked(cu.cuGraphAddChildGraphNode(graph, [], 0, child))
    checked(cu.cuGraphDestroy(child))
    assert checked(cu.cuGraphGetNodes(checked(cu.cuGraphChildGraphNodeGetGraph(node))))[1] == 3
    assert replay(instantiate(graph), digits) == 123


def test_a_fork_must_be_joined(violation, digits):
    append, side, event = append_digit(), Stream(), checked(cu.cuEventCreate(0))

    def work(stream):
        checked(cu.cuEventRecord(event, stream))
        checked(cu.cuStreamWaitEvent(side.ptr, event, 0))
        launch(append, digits, 1, stream=side.ptr)

    with violation("STREAM_CAPTURE_UNJOINED"):
        captured(work)


@pytest.mark.parametrize(
    ("call", "status"),
    [
        (lambda stream: cu.cuMemAlloc(8), "STREAM_CAPTURE_UNSUPPORTED"),
        (lambda stream: cu.cuCtxSynchronize(), "STREAM_CAPTURE_UNSUPPORTED"),
        (cu.cuStreamSynchronize, "STREAM_CAPTURE_UNSUPPORTED"),
        (cu.cuStreamQuery, "STREAM_CAPTURE_UNSUPPORTED"),
        (lambda stream: cu.cuEventRecord(cu.cuEventCreate(0)[1], 0), "STREAM_CAPTURE_IMPLICIT"),
    ],
)
def test_an_illegal_call_invalidates_the_capture(driver, violation, call, status):
    stream = Stream(blocking=True)
    checked(cu.cuStreamBeginCapture(stream.ptr, GLOBAL))
    with violation(status):
        checked(call(stream.ptr))
    assert checked(cu.cuStreamIsCapturing(stream.ptr)).name.endswith("INVALIDATED")
    assert cu.cuStreamEndCapture(stream.ptr)[0].name.endswith("INVALIDATED")
    stream.synchronize()
    assert not driver.graphs


def test_a_relaxed_capture_or_thread_may_allocate(driver):
    def allocate(stream):
        previous = checked(cu.cuThreadExchangeStreamCaptureMode(RELAXED))
        checked(cu.cuMemAlloc(8))
        checked(cu.cuThreadExchangeStreamCaptureMode(previous))

    captured(allocate)
    captured(lambda stream: checked(cu.cuMemAlloc(8)), RELAXED)
    assert len(driver.allocations) == len(driver.graphs) == 2


@pytest.mark.parametrize(("blocking", "expected"), [(True, 906), (False, 0)])
def test_the_legacy_stream_tells_of_a_blocking_capture_and_spares_it(driver, blocking, expected):
    seen = []
    captured(lambda stream: seen.append(int(cu.cuStreamIsCapturing(1)[0])), blocking=blocking)
    assert seen == [expected]


def test_where_a_capture_may_begin_and_end(violation):
    stream, context = Stream(), retain(0)

    def end():
        with current(context):
            return cu.cuStreamEndCapture(stream.ptr)

    with violation("STREAM_CAPTURE_UNSUPPORTED", "legacy"):
        checked(cu.cuStreamBeginCapture(0, GLOBAL))
    checked(cu.cuStreamBeginCapture(stream.ptr, GLOBAL))
    with violation("STREAM_CAPTURE_WRONG_THREAD"), ThreadPoolExecutor() as pool:
        checked(pool.submit(end).result())
    end()
