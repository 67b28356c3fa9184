"""Every call of the CUDA driver.

Handles are plain integers here: the bindings' own neither compare nor test as one would think.
All but the first few functions need a current context.
"""

import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from hawk.ir.types import Array
from hawk_cuda.runtime import bindings
from hawk_cuda.runtime.bindings import DriverError, api, call

#: The default stream, which waits for all the streams that are not marked otherwise.
LEGACY_STREAM = 1
#: Versions are 1000 major + 10 minor. Conditional nodes came in 12.3, and work from 12.4.
OLDEST, WITH_CONDITIONALS = 12000, 12040

Kind = Literal["memory", "module", "graph", "exec", "stream", "event"]


class Kernel(NamedTuple):
    """A function, its grid, and its arguments, each a 64-bit word."""

    function: int
    blocks: int
    threads: int
    arguments: Sequence[int]


def problem() -> str | None:
    """Why no GPU can be used, and the remedy."""
    try:
        api()
    except ImportError as error:
        return f"the CUDA bindings do not load ({error}); {bindings.EXTRAS}"
    try:
        call("cuInit", 0)
    except DriverError as error:
        return str(error)
    if version() < OLDEST:
        return f"the driver has CUDA {_dotted(version())}, and 12.0 is needed; update it"
    return None if count() else bindings.REMEDIES["NO_DEVICE"]


def version() -> int:
    return int(call("cuDriverGetVersion"))


def _dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def versions() -> dict[str, str]:
    loops = "on the GPU" if version() >= WITH_CONDITIONALS else "driven from the host"
    return {
        "driver": f"CUDA {_dotted(version())}, graph loops {loops}",
        "bindings": bindings.release(),
    }


def count() -> int:
    return int(call("cuDeviceGetCount"))


def attribute(device: int, name: str) -> int:
    key = getattr(api().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(call("cuDeviceGetAttribute", key, call("cuDeviceGet", device)))


def capability(device: int) -> tuple[int, int]:
    major, minor = (attribute(device, f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
    return major, minor


def describe(device: int) -> str:
    name = call("cuDeviceGetName", 256, call("cuDeviceGet", device)).partition(b"\0")[0]
    return "{}, compute capability {}.{}".format(name.decode(errors="replace"), *capability(device))


def current_device() -> int:
    """The device that this thread's libraries are using, or else the first."""
    return int(call("cuCtxGetDevice")) if int(call("cuCtxGetCurrent")) else 0


def device_of(address: int) -> int:
    key = api().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(call("cuPointerGetAttribute", key, address))


def primary_context(device: int) -> int:
    """The context that CuPy, Warp and torch use too. It is never released."""
    return int(call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", device)))


class Current:
    """Makes a context current for a while.

    Relaxed too, or our mere waiting would spoil a capture that any other thread has begun.
    """

    def __init__(self, context: int) -> None:
        self._context = context

    def __enter__(self) -> None:
        call("cuCtxPushCurrent", self._context)
        try:
            self._mode = call("cuThreadExchangeStreamCaptureMode", _relaxed())
        except BaseException:
            api().cuCtxPopCurrent()
            raise

    def __exit__(self, *exception: object) -> None:
        try:
            api().cuThreadExchangeStreamCaptureMode(self._mode)
        finally:
            api().cuCtxPopCurrent()


@functools.cache
def _relaxed() -> Any:
    return api().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED


def destroy(kind: Kind, handle: int) -> None:
    name = {"memory": "cuMemFree", "module": "cuModuleUnload", "exec": "cuGraphExecDestroy"}
    call(name.get(kind, f"cu{kind.title()}Destroy"), handle)


def allocate(size: int) -> int:
    return int(call("cuMemAlloc", size))


def upload(address: int, source: Array, stream: int) -> None:
    """The source may change once this returns, and the target is ready in the stream's order."""
    call("cuMemcpyHtoDAsync", address, source.ctypes.data, source.nbytes, stream)


def download(target: Array, address: int, stream: int) -> None:
    call("cuMemcpyDtoHAsync", target.ctypes.data, address, target.nbytes, stream)
    synchronize(stream)


def new_stream(*, is_blocking: bool) -> int:
    flags = api().CUstream_flags
    flag = flags.CU_STREAM_DEFAULT if is_blocking else flags.CU_STREAM_NON_BLOCKING
    return int(call("cuStreamCreate", int(flag)))


def new_event() -> int:
    return int(call("cuEventCreate", int(api().CUevent_flags.CU_EVENT_DISABLE_TIMING)))


def order(earlier: int, later: int, event: int) -> None:
    """What goes to one stream from now on waits for what another has so far."""
    call("cuEventRecord", event, earlier)
    call("cuStreamWaitEvent", later, event, 0)


def synchronize(stream: int) -> None:
    call("cuStreamSynchronize", stream)


def is_idle(stream: int) -> bool:
    (status,) = api().cuStreamQuery(stream)
    if int(status) and status != api().CUresult.CUDA_ERROR_NOT_READY:
        raise bindings.error_for("cuStreamQuery", status.name.removeprefix("CUDA_ERROR_"))
    return not int(status)


def is_capturing(stream: int) -> bool:
    """Of the legacy stream, this tells whether any stream that it waits for is."""
    try:
        return bool(int(call("cuStreamIsCapturing", stream)))
    except ValueError:  # the bindings 12.8 read a status that the driver has not written
        call("cuMemGetInfo")  # It is a capture, unless the context has failed.
        return True
    except DriverError as error:
        if error.status != "STREAM_CAPTURE_IMPLICIT":
            raise
        return True


def load(ptx: bytes) -> int:
    option, log = api().CUjit_option, bytearray(4096)
    keys = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    try:
        return int(call("cuModuleLoadDataEx", ptx + b"\0", 2, keys, [log, len(log)]))
    except DriverError as error:
        error.args = (f"{error}\n{log.partition(bytes(1))[0].decode(errors='replace')}".strip(),)
        raise


def function(module: int, name: str) -> int:
    return int(call("cuModuleGetFunction", module, name.encode()))


def local_bytes(function: int) -> int:
    """What each thread of a kernel keeps outside its registers."""
    key = api().CUfunction_attribute.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
    return int(call("cuFuncGetAttribute", key, function))


def resident_blocks(function: int, threads: int) -> int:
    """How many blocks of a kernel one multiprocessor holds at once."""
    return int(call("cuOccupancyMaxActiveBlocksPerMultiprocessor", function, threads, 0))


def _argument_table(kernel: Kernel) -> Array:
    """A pointer to each argument, and then the arguments. The driver copies them during a call."""
    count = len(kernel.arguments)
    table = np.array([*kernel.arguments, *kernel.arguments], np.uint64)
    first = table.ctypes.data + 8 * count
    table[:count] = range(first, first + 8 * count, 8)
    return table


def launch(kernel: Kernel, stream: int) -> None:
    table, grid = _argument_table(kernel), (kernel.blocks, 1, 1, kernel.threads, 1, 1)
    call("cuLaunchKernel", kernel.function, *grid, 0, stream, table.ctypes.data, 0)


def new_graph() -> int:
    return int(call("cuGraphCreate", 0))


def _nodes(handles: Sequence[int]) -> list[Any]:
    return [api().CUgraphNode(handle) for handle in handles]


def add_kernel(graph: int, after: Sequence[int], kernel: Kernel) -> int:
    node, table = api().CUDA_KERNEL_NODE_PARAMS(), _argument_table(kernel)
    node.func, node.kernelParams = kernel.function, table.ctypes.data
    node.gridDimX, node.gridDimY, node.gridDimZ = kernel.blocks, 1, 1
    node.blockDimX, node.blockDimY, node.blockDimZ = kernel.threads, 1, 1
    return int(call("cuGraphAddKernelNode", graph, _nodes(after), len(after), node))


def add_empty(graph: int, after: Sequence[int]) -> int:
    return int(call("cuGraphAddEmptyNode", graph, _nodes(after), len(after)))


def add_child(graph: int, after: Sequence[int], child: int) -> int:
    return int(call("cuGraphAddChildGraphNode", graph, _nodes(after), len(after), child))


def new_condition(graph: int, context: int) -> int:
    """It has no default, which a launch would apply once only: a kernel sets it before each use."""
    return int(call("cuGraphConditionalHandleCreate", graph, context, 0, 0))


def add_conditional(
    graph: int, after: Sequence[int], condition: int, context: int, *, repeats: bool
) -> tuple[int, int]:
    """The node, and the graph that is its body."""
    node = api().CUgraphNodeParams()
    kind = "CU_GRAPH_COND_TYPE_WHILE" if repeats else "CU_GRAPH_COND_TYPE_IF"
    node.type = api().CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL
    node.conditional.handle, node.conditional.size, node.conditional.ctx = condition, 1, context
    node.conditional.type = getattr(api().CUgraphConditionalNodeType, kind)
    edge_data = [None] if bindings.major() >= 13 else []
    added = call("cuGraphAddNode", graph, _nodes(after), *edge_data, len(after), node)
    return int(added), int(node.conditional.phGraph_out[0])


def is_graph(thing: object) -> bool:
    return isinstance(thing, api().CUgraph)


def node_kinds(graph: int) -> set[str]:
    """What a graph and its children hold: "KERNEL", "MEMCPY", "MEM_ALLOC" and so on."""
    status, _, count = api().cuGraphGetNodes(graph)
    kinds = set()
    for node in call("cuGraphGetNodes", graph, count) if count or int(status) else ():
        kind = call("cuGraphNodeGetType", node).name.removeprefix("CU_GRAPH_NODE_TYPE_")
        kinds.add(kind)
        if kind == "GRAPH":
            kinds |= node_kinds(int(call("cuGraphChildGraphNodeGetGraph", node)))
    return kinds


def begin_capture(stream: int) -> None:
    """In the relaxed mode, so that a library may allocate and compile on the way."""
    call("cuStreamBeginCapture", stream, _relaxed())


def end_capture(stream: int) -> int:
    return int(call("cuStreamEndCapture", stream))


def instantiate(graph: int) -> int:
    return int(call("cuGraphInstantiate", graph, 0))


def launch_graph(executable: int, stream: int) -> None:
    call("cuGraphLaunch", executable, stream)
