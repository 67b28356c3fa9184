"""`opaque` and `child`: nodes for work that the graph cannot look into."""

from collections.abc import Callable, Mapping

from eagle.graph.leaves import OpaqueLeaf
from eagle.graph.node import Node
from eagle.graph.steps import Launchable, checked_callable, checked_name, name_of
from hawk.arrays import in_place
from hawk.backend.commands import Foreign
from hawk.errors import BadType
from hawk.ir import Array


def opaque(
    function: Callable[[], object],
    reads: Mapping[str, object] | None = None,
    writes: Mapping[str, object] | None = None,
    *,
    name: str | None = None,
    stream: object = None,
    eager: bool = False,
) -> Node:
    """Makes a node that calls a Python function.

    The declarations are all that the graph knows of it. With none at all it is a barrier. On a GPU
    it is called once, at `build`, and the work that it sends there is replayed.

    Args:
        function: It takes no arguments.
        reads: The arrays that it reads, by name.
        writes: The arrays that it writes, by name.
        name: The node's name. By default, the function's.
        stream: A GPU stream of its own, to which it sends its work. It is then called at each
            launch, and the streams keep the order.
        eager: Whether to call it at each launch, after the earlier work has ended.

    Returns:
        The node.

    Examples:
        >>> import numpy as np
        >>> x = np.arange(3.0)
        >>> opaque(lambda: x.fill(1), writes={"x": x}, name="reset").launch()
        <eagle.graph.Node 'reset'>
        >>> x
        array([1., 1., 1.])
    """
    name = checked_name("eagle.graph.opaque", name)
    who = f"eagle.graph.opaque: node {name or name_of(function)!r}"
    work = Foreign(checked_callable(who, function), name_of(function), eager=eager, stream=stream)
    if not isinstance(eager, bool):
        raise BadType(f"{who}: eager is {eager!r}; give True or False")
    return _node(who, work, reads, writes, name)


def child(
    graph: object,
    reads: Mapping[str, object] | None = None,
    writes: Mapping[str, object] | None = None,
    *,
    name: str | None = None,
) -> Node:
    """Makes a node that replays a graph which another library has captured on a GPU.

    With no declarations at all it is a barrier.

    Args:
        graph: A captured graph of CuPy, Warp or torch.
        reads: The arrays that it reads, by name.
        writes: The arrays that it writes, by name.
        name: The node's name. By default, "child".

    Returns:
        The node.

    Examples:
        This needs a GPU, and `x` is a CuPy array:

        >>> with cupy.cuda.Stream(non_blocking=True) as stream:  # doctest: +SKIP
        ...     stream.begin_capture()
        ...     x *= 2
        ...     double = child(stream.end_capture(), reads={"x": x}, writes={"x": x})
    """
    name = checked_name("eagle.graph.child", name)
    who = f"eagle.graph.child: node {name or 'child'!r}"
    if graph is None or isinstance(graph, Launchable):
        raise BadType(f"{who}: {graph!r} is no captured graph; pass one of CuPy, Warp or torch")
    return _node(who, Foreign(tuple, "child", graph=graph), reads, writes, name)


def _node(who: str, work: Foreign, reads: object, writes: object, name: str | None) -> Node:
    declared = _declared(who, "reads", reads), _declared(who, "writes", writes)
    return Node(OpaqueLeaf(work, *declared, name))


def _declared(who: str, side: str, planes: object) -> dict[str, Array] | None:
    """Reads the argument `reads` or `writes`, which `side` names."""
    if planes is None:
        return None
    if not isinstance(planes, Mapping) or not all(isinstance(key, str) for key in planes):
        raise BadType(f"{who}: {side} must name each array, as in {side}={{'x': x}}")
    return {name: in_place(f"{who}: {side}[{name!r}]", array) for name, array in planes.items()}
