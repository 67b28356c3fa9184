"""Gets the CUDA graph of foreign work: of a callable that we capture, or one that a library has."""

import contextlib
import warnings
from typing import NamedTuple

from hawk.backend.commands import Foreign
from hawk.errors import BackendError, BadType, BadValue
from hawk.running import discovery
from hawk_cuda.graphs.nodes import CudaGraph
from hawk_cuda.runtime import arrays, driver
from hawk_cuda.runtime.driver import DriverError, call
from hawk_cuda.runtime.gpu import Gpu

_WHO = "eagle.Graph.build: node"
_EAGER = "pass eager=True to eagle.graph.opaque, which then calls it at each launch"
_REMEDY = f"If it waits, or needs the host or the default stream, {_EAGER}"
# The kinds of node that a conditional's body may hold.
_WORK, _STRUCTURE = {"KERNEL", "MEMSET", "MEMCPY"}, {"EMPTY", "GRAPH"}
_UNFIT = {
    "CONDITIONAL": "a conditional node; use eagle.skippable or eagle.repeat_while around it",
    **dict.fromkeys(("MEM_ALLOC", "MEM_FREE"), "an allocation; make its arrays before the capture"),
}


class Captured(NamedTuple):
    """A graph, what it holds, and what keeps its code and its memory alive."""

    graph: CudaGraph
    kinds: set[str]
    keepers: object

    @property
    def fits_a_body(self) -> bool:
        """Whether a conditional node may hold it. Before CUDA 12.8, a body with no work hangs."""
        return self.kinds <= _WORK | _STRUCTURE and bool(self.kinds & _WORK)


def captured(gpu: Gpu, work: Foreign) -> Captured:
    """The graph of some work, if that can be part of ours."""
    handle, keepers = _record(gpu, work) if work.graph is None else (_handle(work), work.graph)
    kinds = CudaGraph(handle).node_kinds()
    if unfit := kinds & _UNFIT.keys():
        what = _UNFIT[min(unfit)]
        raise BadValue(f"{_WHO} {work.name!r} cannot be part of a graph, as it holds {what}")
    if not kinds and work.graph is None:
        warnings.warn(
            f"{_WHO} {work.name!r} sent no work to the GPU while it was captured, so a launch "
            f"does nothing for it; if it works on the host, {_EAGER}",
            RuntimeWarning,
            stacklevel=2,
        )
    return Captured(CudaGraph(handle), kinds, keepers)


def stream_of(work: Foreign) -> int:
    """The handle of the stream to which some work goes."""
    handle = arrays.stream_handle(work.stream)
    if handle is None:
        raise BadType(
            f"{_WHO} {work.name!r} has {work.stream!r} for its stream; pass a CUDA stream of "
            "CuPy, Warp or torch, or its handle"
        )
    return handle


def _handle(work: Foreign) -> int:
    """The handle of a graph that a library has captured."""
    if isinstance(work.graph, driver.api().CUgraph):
        return int(work.graph)
    for library in discovery.libraries("cuda"):
        if (graph := library.graph(work.graph)) is not None:
            return graph
    raise BadType(
        f"{_WHO} {work.name!r} is a {type(work.graph).__name__}, which no plugin knows as a "
        "captured graph; pass one of CuPy's or a CUgraph, or install the plugin for its library"
    )


def _record(gpu: Gpu, work: Foreign) -> tuple[int, object]:
    """Captures a callable. Gives its graph, and what keeps that and its memory alive.

    The graph is one of its own: a failed capture of a conditional's body may end the process.
    """
    with gpu.recording() as stream:
        try:
            # In the relaxed mode, so that a library may allocate and compile on the way.
            call("cuStreamBeginCapture", stream.handle, driver.relaxed_mode())
            with gpu.current(), contextlib.ExitStack() as contexts:  # it may change the device
                keepers = [
                    contexts.enter_context(library.recording(stream.handle, gpu.number))
                    for library in discovery.libraries("cuda")
                ]
                work.call()
        except BaseException as error:
            with contextlib.suppress(DriverError):
                call("cuGraphDestroy", int(call("cuStreamEndCapture", stream.handle)))
            error.add_note(f"It was being captured. {_REMEDY}.")
            raise
        try:
            graph = gpu.resources.own("cuGraphDestroy", call("cuStreamEndCapture", stream.handle))
        except DriverError as error:
            raise BackendError(
                f"{_WHO} {work.name!r} cannot be captured ({error.status}). {_REMEDY}"
            ) from None
    # A library may keep memory for each stream, as cuBLAS does, which two nodes must not share.
    return graph.handle, (graph, keepers, stream)
