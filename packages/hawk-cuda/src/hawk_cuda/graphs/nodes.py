"""Adds nodes to a CUDA graph, and lists those that it has."""

from collections.abc import Sequence
from typing import NamedTuple

from hawk_cuda.runtime import driver
from hawk_cuda.runtime.driver import api, call


class CudaGraph(NamedTuple):
    """The handle of a graph. A method that adds a node gives its handle; it runs `after` others."""

    handle: int

    def _add(self, function: str, after: Sequence[int], *rest: object) -> int:
        nodes = [api().CUgraphNode(node) for node in after]
        if function == "cuGraphAddNode" and driver.bindings_major() >= 13:  # it takes edge data
            return int(call(function, self.handle, nodes, None, len(nodes), *rest))
        return int(call(function, self.handle, nodes, len(nodes), *rest))

    def add_kernel(self, after: Sequence[int], kernel: driver.Kernel) -> int:
        node, table = api().CUDA_KERNEL_NODE_PARAMS(), kernel.argument_table()
        node.func, node.kernelParams = kernel.function, table.ctypes.data
        node.gridDimX, node.gridDimY, node.gridDimZ = kernel.blocks, 1, 1
        node.blockDimX, node.blockDimY, node.blockDimZ = kernel.threads, 1, 1
        return self._add("cuGraphAddKernelNode", after, node)

    def add_empty(self, after: Sequence[int]) -> int:
        return self._add("cuGraphAddEmptyNode", after)

    def add_child(self, after: Sequence[int], child: "CudaGraph") -> int:
        return self._add("cuGraphAddChildGraphNode", after, child.handle)

    def add_conditional(
        self, after: Sequence[int], condition: int, context: int, *, repeats: bool
    ) -> tuple[int, "CudaGraph"]:
        """Adds a `while` node if it `repeats`, or else an `if` node. Gives its body too."""
        node = api().CUgraphNodeParams()
        kind = "CU_GRAPH_COND_TYPE_WHILE" if repeats else "CU_GRAPH_COND_TYPE_IF"
        node.type = api().CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL
        node.conditional.handle, node.conditional.size, node.conditional.ctx = condition, 1, context
        node.conditional.type = getattr(api().CUgraphConditionalNodeType, kind)
        added = self._add("cuGraphAddNode", after, node)
        return added, CudaGraph(int(node.conditional.phGraph_out[0]))

    def node_kinds(self) -> set[str]:
        """What it and its children hold: "KERNEL", "MEMCPY", "MEM_ALLOC" and so on."""
        status, _, count = api().cuGraphGetNodes(self.handle)
        kinds: set[str] = set()
        if not count and not int(status):
            return kinds
        for node in call("cuGraphGetNodes", self.handle, count):
            kind = call("cuGraphNodeGetType", node).name.removeprefix("CU_GRAPH_NODE_TYPE_")
            kinds.add(kind)
            if kind == "GRAPH":
                kinds |= CudaGraph(int(call("cuGraphChildGraphNodeGetGraph", node))).node_kinds()
        return kinds
