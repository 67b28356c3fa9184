"""A graph's commands as one CUDA graph, or where Python must take part, as a few.

A stretch is a run of commands that the device can take whole. The host plays what lies between
stretches: eager work, and the conditionals around that, or all of them on an older driver.
"""

import warnings
from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np

from hawk.backend import Cache, ControlBlock
from hawk.backend.commands import Command, Enter, Foreign, If, Jump, Launch, Pass, While, linear
from hawk.backend.device import address
from hawk.ir.types import Array
from hawk_cuda.codegen.block import Control
from hawk_cuda.graphs import foreign
from hawk_cuda.graphs.builder import GraphBuilder, everything, executable_of, needs_begin
from hawk_cuda.runtime import driver
from hawk_cuda.runtime.arena import Arena
from hawk_cuda.runtime.arrays import sources_of
from hawk_cuda.runtime.bindings import DriverError
from hawk_cuda.runtime.gpu import Gpu
from hawk_cuda.runtime.resources import Owned
from hawk_cuda.runtime.waiting import Running, Script

# The host drives conditionals that have more levels than this inside them.
_DEEPEST = 8
# A full queue would block the caller where no signal reaches it. This counts commands.
_MOST_QUEUED = 256


class _Stretch(NamedTuple):
    """`is_blind` says that it begins with foreign work which would not stop after a fault."""

    executable: Owned
    length: int
    commands: int
    is_blind: bool


class CudaReplay(Running):
    def __init__(
        self, commands: Sequence[Command], control: ControlBlock, cache: Cache, gpu: Gpu
    ) -> None:
        every = list(everything(commands))
        works = [command for command in every if isinstance(command, Foreign)]
        self.launches = [command for command in every if isinstance(command, Launch)]
        self.may_fault = any(executable_of(launch).may_fault for launch in self.launches)
        with gpu.entered():
            self.streams = {id(w): foreign.stream_of(w) for w in works if w.stream is not None}
            plain = (work for work in works if not work.eager and work.stream is None)
            self.captures = {id(work): foreign.captured(gpu, work) for work in plain}
            self.heights = self._heights(every, driver.version() >= driver.WITH_CONDITIONALS)
            try:
                self._prepare(commands, every, cache, gpu)
            except DriverError as error:
                if not any(self.heights.values()):
                    raise
                self.heights = self._heights(every, has_conditionals=False)
                self._prepare(commands, every, cache, gpu)
                warnings.warn(
                    f"eagle.Graph.build: the driver refused a conditional node ({error}), so the "
                    "host drives this graph's conditionals, which is slower; update the driver",
                    RuntimeWarning,
                    stacklevel=2,
                )
        arena, sources = self.builder.arena, sources_of(a for c in every for a in _arrays(c))
        streams = set(self.streams.values())
        super().__init__(gpu, arena, control, sources, streams, pulls=arena.has_counters)

    def _heights(self, every: Sequence[Command], has_conditionals: bool) -> dict[int, int]:
        """By `id`, how deep each command nests that a conditional node may hold, or may be."""
        heights = {}
        for command in reversed(every):
            if isinstance(command, Launch):
                heights[id(command)] = 0
            elif isinstance(command, Foreign):
                capture = self.captures.get(id(command))
                if capture and capture.fits_a_body and (has_conditionals or not self.may_fault):
                    heights[id(command)] = int(self.may_fault)  # it then needs a fence
            elif has_conditionals:
                height = 1 + max(heights.get(id(inner), _DEEPEST) for inner in command.body)
                heights |= {id(command): height} if height <= _DEEPEST else {}
        return heights

    def _prepare(
        self, commands: Sequence[Command], every: Sequence[Command], cache: Cache, gpu: Gpu
    ) -> None:
        counters = [launch.launches for launch in self.launches if needs_begin(launch)]
        counters += [c.tally for c in every if isinstance(c, While) and id(c) in self.heights]
        arena = Arena(gpu, counters, sum(executable_of(one).block_size for one in self.launches))
        fenced = {key for key in self.captures if self.heights.get(key)}
        self.builder = GraphBuilder(gpu, arena, self.captures, fenced, cache)
        self.steps = linear(commands, is_whole=lambda command: id(command) in self.heights)
        bodies = [commands, *(c.body for c in every if isinstance(c, If | While))]
        self.stretches = self._stretches({id(c): i for b in bodies for i, c in enumerate(b)})

    def _is_blind(self, command: Command) -> bool:
        return self.may_fault and id(command) not in self.heights

    def _stretches(self, indices: dict[int, int]) -> dict[int, _Stretch]:
        """By their first steps. `indices` has each command's place among its siblings."""
        targets = {step.target for step in self.steps if isinstance(step, Jump | Pass)}
        runs: dict[int, list[Command]] = {}
        run: list[Command] = []
        for i, step in enumerate(self.steps):
            is_native = id(step) in self.heights or id(step) in self.captures
            if isinstance(step, Jump | Enter | Pass) or not is_native:
                run = []
                continue
            if not run or i in targets or self._is_blind(step):
                runs[i] = run = []
            run.append(step)
        return {
            i: _Stretch(
                self.builder.instantiate(run, indices[id(run[0])]),
                len(run),
                len(list(everything(run))),
                self._is_blind(run[0]),
            )
            for i, run in runs.items()
        }

    def start(self, times: int) -> None:
        self.begin(self._run(times))

    def culprit(self) -> Launch | None:
        return self.builder.launches.get(int(self.arena.words[Control.CULPRIT]))

    def _run(self, times: int) -> Script:
        queued = at = 0
        while times and not self.control.first_fault():
            if at == len(self.steps):
                times, at = times - 1, 0
            elif stretch := self.stretches.get(at):
                if stretch.is_blind or queued >= _MOST_QUEUED:
                    yield from self._look()
                    queued = 0
                if not self.control.first_fault():
                    driver.launch_graph(stretch.executable.handle, self.stream.handle)
                at, queued = at + stretch.length, queued + stretch.commands
            else:
                at = yield from self._play(at)
        yield from self.settle()

    def _look(self) -> Script:
        """Wait for the device, and learn of any fault."""
        yield from self.idle()
        if self.may_fault:
            self.arena.pull(self.stream, self.control)

    def _play(self, at: int) -> Generator[None, None, int]:
        """Take a step on the host. Gives the next."""
        match self.steps[at]:
            case Jump(target, None):
                return target
            case Jump(target, guard) if guard is not None:
                yield from self._look()
                return at + 1 if self._holds(guard) else target
            case Enter(loop):
                yield from self._look()
                if not self.control.first_fault():
                    loop.tally[:] = 0
            case Pass(target, loop) if loop.tally[0] >= loop.limit:
                loop.tally[1] = 1
                return target
            case Pass(_, loop):
                loop.tally[0] += 1
            case Foreign() as work:
                yield from self._call(work)
        return at + 1

    def _holds(self, guard: Array) -> bool:
        """Read a guard on the run's own stream, the one that is waited for after Ctrl-C."""
        value = np.empty(1, guard.dtype)
        driver.download(value, address(guard), self.stream.handle)
        return bool(value[0])

    def _call(self, work: Foreign) -> Script:
        theirs = self.streams.get(id(work))
        if work.eager:
            yield from self.settle()
        elif self.may_fault:
            yield from self._look()
        if self.control.first_fault():
            return
        if theirs:
            self.stream.precede(theirs)
        try:
            try:
                with self.gpu.current():  # it may change the device
                    work.call()
            finally:
                if theirs:
                    self.stream.follow(theirs)
        except Exception:
            # The work before it must end whole, and the caller is about to cancel what runs.
            yield from self.settle()
            raise
        if work.eager:
            self.resume()


def _arrays(command: Command) -> Sequence[Array]:
    if isinstance(command, Launch):
        limits = [] if command.limit is None else [command.limit]
        return [*command.arguments.arrays.values(), *limits]
    return command.arrays if isinstance(command, Foreign) else [command.guard]
