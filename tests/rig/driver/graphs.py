"""Entry points: building graphs."""

from ctypes import POINTER

from rig.driver import structures
from rig.driver.copies import Span, copying, filling
from rig.driver.entries import Address, Handle, Ints, Size, Unsigned, Words, entry, require
from rig.driver.memory import HOST
from rig.driver.model import Driver
from rig.driver.modules import CONDITIONALS_SINCE, launching
from rig.driver.objects import Action, Condition, Context, Function, Graph, Kind, Node

#: A graph with one of these cannot be cloned or be a child, and has one exec at a time.
UNIQUE = {Kind.CONDITIONAL, Kind.MEM_ALLOC, Kind.MEM_FREE}

_IF, _WHILE, _ELSE_SINCE = 0, 1, 12080

KernelPointer = POINTER(structures.KernelParameters)
MemsetPointer = POINTER(structures.MemsetParameters)
MemcpyPointer = POINTER(structures.MemcpyParameters)
NodePointer = POINTER(structures.NodeParameters)

_kept = []  # The caller is handed pointers into these arrays of bodies.


def find(driver: Driver, kind: type, handle: int):
    """Graph calls report a bad handle as a bad value."""
    return driver.find(kind, handle, "INVALID_VALUE")


def _owners(graph: Graph) -> list[Node]:
    return [graph.parent[1], *_owners(graph.parent[0])] if graph.parent else []


def _add(driver: Driver, handle: int, after: Words, count: int, node: Node) -> int:
    graph = find(driver, Graph, handle)
    node.after = tuple(find(driver, Node, one) for one in after[:count])
    require(len(set(node.after)) == count, "a dependency is repeated")
    require(set(node.after) <= set(graph.nodes), "a dependency lies in another graph")

    added = [node, *(inner for body in node.bodies for inner in body.walk())]
    for owner in _owners(graph):
        for one in added:
            if owner.kind is Kind.GRAPH:
                require(one.kind not in UNIQUE, f"a child holds {one.kind.name}", "NOT_SUPPORTED")
            else:
                is_local = one.action.context in (None, owner.action.context)
                require(is_local, "a body holds another context's work")

    graph.nodes.append(node)
    for body in node.bodies:
        body.parent = graph, node
        for inner in body.graphs():
            driver.register(inner)
    for one in added:
        driver.register(one)
    return node.handle


@entry(10000)
def cuGraphCreate(driver, out: Words, flags: Unsigned):
    require(flags == 0, "the flags must be 0")
    out[0] = driver.register(Graph())


@entry(10000, releases=True)
def cuGraphDestroy(driver, handle: Handle):
    graph = find(driver, Graph, handle)
    require(not graph.parent, "the graph belongs to a node")
    for inner in graph.graphs():
        for thing in inner, *inner.nodes, *inner.conditions:
            driver.handles.pop(thing.handle, None)


@entry(10000)
def cuGraphAddEmptyNode(driver, out: Words, graph: Handle, after: Words, count: Size):
    out[0] = _add(driver, graph, after, count, Node(Action(Kind.EMPTY), ()))


def kernel_action(driver: Driver, given: structures.KernelParameters) -> Action:
    require(not given.extra, "`extra` is not modelled", "NOT_SUPPORTED")
    return launching(driver, driver.find(Function, given.function), tuple(given.sizes), given.table)


@entry(12000)
def cuGraphAddKernelNode(
    driver, out: Words, graph: Handle, after: Words, count: Size, given: KernelPointer
):
    driver.context()
    out[0] = _add(driver, graph, after, count, Node(kernel_action(driver, given[0]), ()))


@entry(10000)
def cuGraphAddMemsetNode(
    driver, out: Words, graph: Handle, after: Words, count: Size, given: MemsetPointer, at: Handle
):
    context, given = driver.find(Context, at, "INVALID_CONTEXT"), given[0]
    require(given.width and given.height, "the memset is empty")
    require(given.height == 1, "only one row is modelled", "NOT_SUPPORTED")
    action = filling(driver, context, given.address, given.value, given.size, given.width)
    out[0] = _add(driver, graph, after, count, Node(action, ()))


@entry(10000)
def cuGraphAddMemcpyNode(
    driver, out: Words, graph: Handle, after: Words, count: Size, given: MemcpyPointer, at: Handle
):
    context, given = driver.find(Context, at, "INVALID_CONTEXT"), given[0]
    require(given.width and all(given.height_depth), "the copy is empty")
    require(list(given.height_depth) == [1, 1], "only one row is modelled", "NOT_SUPPORTED")

    def span(side) -> Span:
        require(side.memory_type and not any(side.y_z_level), "the copy's side is not one row")
        is_host = side.memory_type == HOST
        return Span(driver, (side.host if is_host else side.device) + side.x, given.width, is_host)

    action = copying(driver, context, span(given.target), span(given.source))
    out[0] = _add(driver, graph, after, count, Node(action, ()))


def _clone(graph: Graph) -> Graph:
    clone, twins = Graph(), {}
    for node in graph.nodes:
        twin = Node(node.action, tuple(map(twins.get, node.after)), tuple(map(_clone, node.bodies)))
        for body in twin.bodies:
            body.parent = clone, twin
        twins[node] = twin
        clone.nodes.append(twin)
    return clone


@entry(10000)
def cuGraphAddChildGraphNode(
    driver, out: Words, graph: Handle, after: Words, count: Size, child: Handle
):
    child = find(driver, Graph, child)
    for node in child.walk():
        require(node.kind not in UNIQUE, f"a child holds {node.kind.name}", "NOT_SUPPORTED")
    out[0] = _add(driver, graph, after, count, Node(Action(Kind.GRAPH), (), (_clone(child),)))


@entry(CONDITIONALS_SINCE)
def cuGraphConditionalHandleCreate(
    driver, out: Words, graph: Handle, context: Handle, default: Unsigned, flags: Unsigned
):
    graph, context = find(driver, Graph, graph), find(driver, Context, context)
    require(flags <= 1, "unknown flags")
    graph.conditions.append(Condition(context, graph, default if flags else None))
    out[0] = driver.register(graph.conditions[-1])


def _add_conditional(driver: Driver, graph: int, after: Words, count: int, given) -> int:
    require(driver.version >= CONDITIONALS_SINCE, "the driver has no conditional nodes")
    condition = find(driver, Condition, given.handle)
    require(find(driver, Graph, graph) in condition.graph.graphs(), "another graph's handle")
    require(not condition.is_used, "the handle has a node already")
    require(given.context == condition.context.handle, "the handle is another context's")
    require(given.type in (_IF, _WHILE), "only IF and WHILE are modelled", "NOT_SUPPORTED")
    most = 2 if given.type == _IF and driver.version >= _ELSE_SINCE else 1
    require(1 <= given.size <= most, f"this node cannot have {given.size} bodies")

    bodies = tuple(Graph() for _ in range(given.size))
    action = Action(Kind.CONDITIONAL, condition.context)
    node = Node(action, (), bodies, condition, is_loop=given.type == _WHILE)
    _add(driver, graph, after, count, node)
    condition.is_used = True
    _kept.append((Handle * len(bodies))(*(body.handle for body in bodies)))
    given.bodies = _kept[-1]
    return node.handle


@entry(12020)
def cuGraphAddNode(
    driver, out: Words, graph: Handle, after: Words, count: Size, given: NodePointer
):
    kind, of = given[0].kind, given[0].of
    if kind == Kind.KERNEL:
        cuGraphAddKernelNode(driver, out, graph, after, count, [of.kernel])
    elif kind == Kind.EMPTY:
        cuGraphAddEmptyNode(driver, out, graph, after, count)
    else:
        require(kind == Kind.CONDITIONAL, "this kind is not modelled here", "NOT_SUPPORTED")
        out[0] = _add_conditional(driver, graph, after, count, of.conditional)


@entry(12030, "cuGraphAddNode")
def _with_edge_data(
    driver, out: Words, graph: Handle, after: Words, edges: Address, count: Size, given: NodePointer
):
    cuGraphAddNode(driver, out, graph, after, count, given)


@entry(10000)
def cuGraphGetNodes(driver, graph: Handle, out: Words, count: Words):
    handles = [node.handle for node in find(driver, Graph, graph).nodes]
    if out:
        for place in range(count[0]):
            out[place] = handles[place] if place < len(handles) else 0
    count[0] = min(count[0], len(handles)) if out else len(handles)


@entry(10000)
def cuGraphNodeGetType(driver, node: Handle, out: Ints):
    out[0] = find(driver, Node, node).kind


@entry(10000)
def cuGraphChildGraphNodeGetGraph(driver, node: Handle, out: Words):
    node = find(driver, Node, node)
    require(node.kind is Kind.GRAPH, "the node holds no child graph")
    out[0] = node.bodies[0].handle
