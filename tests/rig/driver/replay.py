"""Entry points: instantiating graphs and launching them, in any order that their edges allow."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator

from rig.driver import ordering, schedule
from rig.driver.entries import Handle, Words, entry, require
from rig.driver.graphs import UNIQUE, KernelPointer, find, kernel_action
from rig.driver.model import Driver
from rig.driver.modules import reserve_local
from rig.driver.objects import Exec, Graph, Kind, Node, Progress
from rig.ptx.errors import Fault

_NOT_IN_BODIES = {Kind.HOST, Kind.MEM_ALLOC, Kind.MEM_FREE}


@entry(11040)
def cuGraphInstantiateWithFlags(driver, out: Words, graph: Handle, flags: ctypes.c_uint64):
    context, graph = driver.context(), find(driver, Graph, graph)
    require(flags == 0, "flags are not modelled", "NOT_SUPPORTED")
    require(not graph.parent, "the graph belongs to a node")
    if any(node.kind in UNIQUE for node in graph.walk()):
        is_first = all(other.source is not graph for other in driver.execs)
        require(is_first, "this graph may have only one exec at a time", "NOT_SUPPORTED")
    for node in graph.walk():
        reserve_local(driver, node.action)
        if node.condition:
            require(all(body.nodes for body in node.bodies), "an empty body hangs before 12.8")
            for inner in (inner for body in node.bodies for inner in body.walk()):
                require(inner.kind not in _NOT_IN_BODIES, f"a body holds {inner.kind.name}")
    conditions = [condition for inner in graph.graphs() for condition in inner.conditions]
    require(all(one.is_used for one in conditions), "a conditional handle has no node")
    nodes = {inner: tuple(inner.nodes) for inner in graph.graphs()}
    out[0] = driver.register(Exec(context, graph, nodes, conditions))


@entry(10000, releases=True)
def cuGraphExecDestroy(driver, handle: Handle):
    del driver.handles[find(driver, Exec, handle).handle]


@entry(12000)
def cuGraphExecKernelNodeSetParams(driver, handle: Handle, node: Handle, given: KernelPointer):
    executable, node = find(driver, Exec, handle), find(driver, Node, node)
    reachable = executable.nodes if driver.updates_reach_bodies else [executable.source]
    require(any(node in executable.nodes[graph] for graph in reachable), "no top-level node")
    require(node.kind is Kind.KERNEL, "the node is no kernel")
    action = kernel_action(driver, given[0])
    require(action.context is node.action.context, "the function's context cannot change")
    executable.updates[node] = action


@entry(10000)
def cuGraphLaunch(driver, handle: Handle, stream: Handle):
    executable, stream = find(driver, Exec, handle), ordering.find_stream(driver, stream)
    require(executable.context is stream.context, "the exec is another context's")
    ordering.refuse_if_capturing(stream)
    ordering.enqueue(driver, stream, _Replay(driver, executable).run(), also=executable.last)
    executable.last = stream.last


class _Replay:
    """One launch. Later updates of the exec do not reach it."""

    def __init__(self, driver: Driver, executable: Exec) -> None:
        self._driver, self._exec, self._updates = driver, executable, dict(executable.updates)
        # A default applies here and only here, so an outer loop does not re-arm an inner one.
        self._conditions = {one.handle: one.default for one in executable.conditions}

    def run(self) -> Progress:
        self._driver.counts["graph"] += 1
        yield from self._graph(self._exec.source)

    def _graph(self, graph: Graph) -> Progress:
        for node in self._shuffled(self._exec.nodes[graph]):
            if node.is_loop:
                while self._holds(node):
                    yield from self._graph(node.bodies[0])
            elif node.condition:
                for body in node.bodies[:1] if self._holds(node) else node.bodies[1:]:
                    yield from self._graph(body)
            elif node.kind is Kind.GRAPH:
                yield from self._graph(node.bodies[0])
            yield from schedule.perform(self._updates.get(node, node.action), self._conditions)

    def _holds(self, node: Node) -> bool:
        value = self._conditions[node.condition.handle]
        if value is None:
            raise Fault("LAUNCH_FAILED", "a conditional node reads a handle that nothing has set")
        return value != 0

    def _shuffled(self, nodes: tuple[Node, ...]) -> Iterator[Node]:
        followers, waiting, random = defaultdict(list), {}, self._driver.random
        for node in nodes:
            after = [before for before in node.after if not self._driver.drop_edge(before, node)]
            waiting[node] = len(after)
            for before in after:
                followers[before].append(node)
        ready = [node for node in nodes if not waiting[node]]
        while ready:
            # A forgotten edge runs from an older node to a newer, so the newest is favoured.
            newest = max(ready, key=lambda node: node.handle)
            node = newest if random.random() < 0.5 else ready[random.integers(len(ready))]
            ready.remove(node)
            yield node
            for follower in followers[node]:
                waiting[follower] -= 1
                if not waiting[follower]:
                    ready.append(follower)
