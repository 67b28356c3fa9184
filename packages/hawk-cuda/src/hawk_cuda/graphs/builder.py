"""Builds CUDA graphs of commands. A dependency is an edge, so what has none may overlap."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from hawk.arrays import address, overlap
from hawk.backend import Cache, ControlBlock
from hawk.backend.commands import Command, Foreign, If, Launch, While
from hawk.codegen import llvm
from hawk_cuda.codegen.block import Control, Header
from hawk_cuda.graphs.foreign import Captured
from hawk_cuda.graphs.nodes import CudaGraph
from hawk_cuda.runtime.arena import Arena
from hawk_cuda.runtime.driver import Kernel, call
from hawk_cuda.runtime.executable import CudaExecutable, Module
from hawk_cuda.runtime.gpu import Gpu
from hawk_cuda.runtime.resources import Owned

#: The graph of each foreign command, by the command's `id`.
Captures = Mapping[int, Captured]


@lru_cache(maxsize=16)
def native(name: str, folder: Path) -> Module:
    """The kernel of a `.ll` file beside this one. A graph that uses it must keep it alive."""
    constants = {f"control_{word.name}": 8 * word for word in Control}
    constants |= {f"block_{word.name}": 8 * word for word in Header}
    text = Path(__file__).with_name(f"{name}.ll").read_text("utf-8")
    text = llvm.filled(text, constants | {"NO_FAULT": ControlBlock.NO_FAULT})
    return Module(text, name, Cache(folder))


def walk_commands(commands: Sequence[Command]) -> Iterator[Command]:
    """The commands at any depth, in their order, each before those inside it."""
    pending = list(reversed(commands))
    while pending:
        yield (command := pending.pop())
        if isinstance(command, If | While):
            pending += reversed(command.body)


def executable_of(launch: Launch) -> CudaExecutable:
    assert isinstance(launch.executable, CudaExecutable)
    return launch.executable


def needs_begin(launch: Launch) -> bool:
    """Whether a kernel of one thread must prepare it. Most launches do without."""
    executable, limit = executable_of(launch), launch.limit
    if executable.refills or executable.may_fault or executable.counts_steps:
        return True
    # The threads can read a limit for themselves, unless it changes under them.
    if limit is None:
        return False
    arrays, slots = launch.arguments.arrays, executable.program.slots
    written = (arrays[slot.name] for slot in slots if slot.role.is_written)
    return limit.dtype != np.int64 or any(overlap(limit, array) for array in written)


class GraphBuilder:
    """Builds the graphs of one replay, whose launches all have their blocks in one arena.

    Foreign work does not stop after a fault as ours does. So the commands whose `id` is among
    `guarded` go inside a conditional node.
    """

    def __init__(
        self, gpu: Gpu, arena: Arena, captures: Captures, guarded: set[int], cache: Cache
    ) -> None:
        self.gpu, self.arena, self.cache = gpu, arena, cache
        self.captures, self.guarded = captures, guarded
        #: The launches by the addresses of their blocks, which is how a fault names one.
        self.launches: dict[int, Launch] = {}
        self._modules: dict[str, Module] = {}

    def instantiate(self, commands: Sequence[Command], first: int) -> Owned:
        """An executable graph of siblings from the index `first` on. Those before will have run."""
        graph = self.gpu.resources.own("cuGraphDestroy", call("cuGraphCreate", 0))
        self._add_all(CudaGraph(graph.handle), commands, first)
        executable = call("cuGraphInstantiate", graph.handle, 0)
        # The conditions belong to the graph, and no document says that they outlive it.
        return self.gpu.resources.own("cuGraphExecDestroy", executable, graph)

    def _add_all(self, graph: CudaGraph, commands: Sequence[Command], first: int = 0) -> list[int]:
        """Adds some siblings, and gives the nodes that no other waits for."""
        nodes: dict[int, int] = {}
        for index, command in enumerate(commands, first):
            after = [nodes[earlier] for earlier in command.after if earlier >= first]
            if isinstance(command, Launch):
                nodes[index] = self._launch(graph, after, command)
            elif isinstance(command, Foreign):
                nodes[index] = self._foreign(graph, after, command)
            else:
                nodes[index] = self._conditional(graph, after, command)
        awaited = {earlier for command in commands for earlier in command.after}
        return [node for index, node in nodes.items() if index not in awaited]

    def _one_thread(self, graph: CudaGraph, after: list[int], name: str, *words: int) -> int:
        """Adds one of the kernels that do the bookkeeping, by the name of its `.ll` file."""
        if name not in self._modules:
            self._modules[name] = native(name, self.cache.folder)
        function = self._modules[name].on(self.gpu).function
        return graph.add_kernel(after, Kernel(function, 1, 1, words))

    def _launch(self, graph: CudaGraph, after: list[int], launch: Launch) -> int:
        executable, limit = executable_of(launch), launch.limit
        mirror = self.arena.add_block(executable.block_layout, launch.arguments)
        block = self.arena.address(mirror)
        self.launches[block] = launch
        if needs_begin(launch):
            cell = (0, 0) if limit is None else (address(limit), np.iinfo(limit.dtype).max)
            counter = self.arena.counter(launch.launches)
            after = [self._one_thread(graph, after, "begin", block, counter, *cell)]
        elif limit is not None:
            mirror[Header.COUNT_AT] = address(limit)
        kernel = executable.kernel(self.gpu, block, launch.arguments.samples, limit is not None)
        return graph.add_kernel(after, kernel)

    def _foreign(self, graph: CudaGraph, after: list[int], work: Foreign) -> int:
        capture = self.captures[id(work)]
        if not capture.kinds:
            return graph.add_empty(after)
        if id(work) not in self.guarded:
            return graph.add_child(after, capture.graph)
        # Any guard that holds will do, and while there is no fault, that word is not zero.
        guard = self.arena.control + 8 * Control.FAULT
        node, body, _ = self._decided(graph, after, [guard, 8])
        body.add_child([], capture.graph)
        return node

    def _conditional(self, graph: CudaGraph, after: list[int], command: If | While) -> int:
        guard = [address(command.guard), command.guard.itemsize]
        if isinstance(command, If):
            node, body, _ = self._decided(graph, after, guard)
            self._add_all(body, command.body)
        else:
            tally = self.arena.counter(command.tally)
            node, body, words = self._decided(graph, after, guard, tally, command.limit)
            self._one_thread(body, self._add_all(body, command.body), "decide", *words, False)
        return node

    def _decided(
        self, graph: CudaGraph, after: list[int], guard: list[int], tally: int = 0, limit: int = 0
    ) -> tuple[int, CudaGraph, list[int]]:
        """Adds a conditional node behind its `decide`, given the guard's address and size.

        Gives the node, its body, and the words by which to decide again.
        """
        context = self.gpu.context
        # It has no default, which a launch would apply once only: a kernel sets it before each use.
        condition = int(call("cuGraphConditionalHandleCreate", graph.handle, context, 0, 0))
        words = [condition, self.arena.control, *guard, tally, limit]
        after = [self._one_thread(graph, after, "decide", *words, True)]
        return *graph.add_conditional(after, condition, context, repeats=bool(tally)), words
