"""Builds CUDA graphs of commands. A dependency is an edge, so what has none may overlap."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from hawk.arrays.memory import overlap
from hawk.backend import Cache
from hawk.backend.commands import Command, Foreign, If, Launch, While
from hawk.backend.device import address
from hawk.ir.types import Array
from hawk_cuda.codegen.block import Control, Header
from hawk_cuda.graphs.foreign import Captured
from hawk_cuda.runtime import driver
from hawk_cuda.runtime.arena import Arena
from hawk_cuda.runtime.executable import CudaExecutable, Module, native
from hawk_cuda.runtime.gpu import Gpu
from hawk_cuda.runtime.resources import Owned


def everything(commands: Sequence[Command]) -> Iterator[Command]:
    """The commands at any depth, in their order, each before those inside it."""
    pending = list(reversed(commands))
    while pending:
        yield (command := pending.pop())
        pending += reversed(command.body) if isinstance(command, If | While) else ()


def executable_of(launch: Launch) -> CudaExecutable:
    assert isinstance(launch.executable, CudaExecutable)
    return launch.executable


def needs_begin(launch: Launch) -> bool:
    """Whether a kernel of one thread must prepare it. Most launches do without."""
    executable, limit = executable_of(launch), launch.limit
    if executable.refills or executable.may_fault or executable.counts_steps:
        return True
    # The threads can read a limit for themselves, unless it changes under them.
    written = (
        launch.arguments.arrays[s.name] for s in executable.program.slots if s.role.is_written
    )
    return limit is not None and (
        limit.dtype != np.int64 or any(overlap(limit, a) for a in written)
    )


class GraphBuilder:
    """By `id`, `captures` has the graph of each foreign command, and `fenced` some of them.

    Foreign work does not stop after a fault as ours does, so those go inside a conditional node.
    """

    def __init__(
        self,
        gpu: Gpu,
        arena: Arena,
        captures: Mapping[int, Captured],
        fenced: Collection[int],
        cache: Cache,
    ) -> None:
        self.gpu, self.arena, self.cache = gpu, arena, cache
        self.captures, self.fenced = captures, fenced
        #: The launches by the addresses of their blocks, which is how a fault names one.
        self.launches: dict[int, Launch] = {}

    @cached_property
    def _begin(self) -> Module:
        return native("begin", self.cache.folder)

    @cached_property
    def _decide(self) -> Module:
        return native("decide", self.cache.folder)

    def instantiate(self, commands: Sequence[Command], first: int) -> Owned:
        """Of a run of siblings that begins at the index `first`. Those before it will have run."""
        graph = self.gpu.holdings.own("graph", driver.new_graph())
        self._add_all(graph.handle, commands, first)
        # The conditions belong to the graph, and no document says that they outlive it.
        return self.gpu.holdings.own("exec", driver.instantiate(graph.handle), graph)

    def _add_all(self, graph: int, commands: Sequence[Command], first: int = 0) -> list[int]:
        """Gives the nodes that no other waits for."""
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

    def _alone(self, graph: int, after: Sequence[int], module: Module, *words: int) -> list[int]:
        kernel = driver.Kernel(module.on(self.gpu).function, 1, 1, words)
        return [driver.add_kernel(graph, after, kernel)]

    def _launch(self, graph: int, after: list[int], launch: Launch) -> int:
        executable, limit = executable_of(launch), launch.limit
        mirror: Array = self.arena.add_block(executable, launch.arguments)
        block = self.arena.address(mirror)
        self.launches[block] = launch
        if needs_begin(launch):
            cell = (0, 0) if limit is None else (address(limit), np.iinfo(limit.dtype).max)
            after = self._alone(
                graph, after, self._begin, block, self.arena.counter(launch.launches), *cell
            )
        elif limit is not None:
            mirror[Header.COUNT_AT] = address(limit)
        samples = launch.arguments.samples
        kernel = executable.kernel(self.gpu, block, samples, is_limited=limit is not None)
        return driver.add_kernel(graph, after, kernel)

    def _foreign(self, graph: int, after: list[int], work: Foreign) -> int:
        capture = self.captures[id(work)]
        if not capture.kinds:
            return driver.add_empty(graph, after)
        if id(work) not in self.fenced:
            return driver.add_child(graph, after, capture.graph)
        # Any guard that holds will do, and while there is no fault, that word is not zero.
        guard = self.arena.control + 8 * Control.FAULT
        node, body, _ = self._decided(graph, after, guard, 8)
        driver.add_child(body, [], capture.graph)
        return node

    def _conditional(self, graph: int, after: list[int], command: If | While) -> int:
        guard = address(command.guard), command.guard.itemsize
        if isinstance(command, If):
            node, body, _ = self._decided(graph, after, *guard)
            self._add_all(body, command.body)
        else:
            tally = self.arena.counter(command.tally)
            node, body, words = self._decided(graph, after, *guard, tally, command.limit)
            self._alone(body, self._add_all(body, command.body), self._decide, *words, False)
        return node

    def _decided(
        self, graph: int, after: list[int], guard: int, size: int, tally: int = 0, limit: int = 0
    ) -> tuple[int, int, list[int]]:
        """A conditional node behind its `decide`, its body, and the words by which to decide."""
        context = self.gpu.context
        condition = driver.new_condition(graph, context)
        words = [condition, self.arena.control, guard, size, tally, limit]
        after = self._alone(graph, after, self._decide, *words, True)
        return *driver.add_conditional(graph, after, condition, context, repeats=bool(tally)), words
