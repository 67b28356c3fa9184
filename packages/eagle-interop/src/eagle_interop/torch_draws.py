"""Tells whether a captured graph of torch draws random numbers.

Only `replay()` moves such a graph on to new ones, and torch does not say that it draws. But just
then a replay first fills in each generator's seed. So it is replayed with all its nodes disabled.
"""

from typing import Any

from cuda.bindings import driver
from torch.utils._python_dispatch import TorchDispatchMode

_Kind = driver.CUgraphNodeType
_SWITCHABLE = {getattr(_Kind, f"CU_GRAPH_NODE_TYPE_{x}") for x in ("KERNEL", "MEMCPY", "MEMSET")}
_IDLE = {getattr(_Kind, f"CU_GRAPH_NODE_TYPE_{x}") for x in ("EMPTY", "EVENT_RECORD", "WAIT_EVENT")}


class _Draws(Exception):
    """Ends the replay before it moves the generator on."""


class _Watch(TorchDispatchMode):
    def __torch_dispatch__(self, *call: object, **named: object) -> None:
        raise _Draws


def may_draw(graph: Any) -> bool:
    """Whether it draws, or has a node that could not be kept from running in order to tell."""
    handle = graph.raw_cuda_graph()
    count = _checked(driver.cuGraphGetNodes(handle))[1]
    nodes = _checked(driver.cuGraphGetNodes(handle, count))[0] if count else []
    kinds = [_checked(driver.cuGraphNodeGetType(node))[0] for node in nodes]
    if not _SWITCHABLE.union(_IDLE).issuperset(kinds):
        return True
    graph.instantiate()
    switched = [node for node, kind in zip(nodes, kinds, strict=True) if kind in _SWITCHABLE]
    try:
        for node in switched:
            _checked(driver.cuGraphNodeSetEnabled(graph.raw_cuda_graph_exec(), node, 0))
        with _Watch():
            graph.replay()
    except _Draws:
        return True
    finally:
        graph.instantiate()
    return False


def _checked(returned: tuple[Any, ...]) -> list[Any]:
    status, *values = returned
    if int(status):
        raise RuntimeError(f"the driver cannot look into it: {status.name}")
    return values
