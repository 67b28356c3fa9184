"""Runs a graph's commands as one CUDA graph, or where Python must take part, as a few.

A segment is a run of commands that the device can take whole. The host plays what lies between
segments: eager work, and the conditionals around that, or all of them on an older driver.
"""

import warnings
from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np

from hawk.arrays import address
from hawk.backend import Cache, ControlBlock
from hawk.backend.commands import Command, Foreign, If, Launch, While
from hawk.codegen import Enter, Jump, Pass, linear
from hawk.ir import Array
from hawk_cuda.codegen.block import Control
from hawk_cuda.graphs import foreign
from hawk_cuda.graphs.builder import GraphBuilder, executable_of, needs_begin, walk_commands
from hawk_cuda.runtime import driver
from hawk_cuda.runtime.arena import Arena
from hawk_cuda.runtime.arrays import sources_of
from hawk_cuda.runtime.driver import DriverError
from hawk_cuda.runtime.gpu import Gpu
from hawk_cuda.runtime.resources import Owned
from hawk_cuda.runtime.waiting import Coroutine, StreamRun

# The host drives conditionals that have more levels than this inside them.
_DEEPEST = 8
# A full queue would block the caller where no signal reaches it. This counts commands.
_MOST_QUEUED = 256


class _Segment(NamedTuple):
    """An executable graph of `length` steps, which hold so many `commands` at any depth.

    If it `ignores_faults`, it begins with foreign work that would not stop after a fault.
    """

    executable: Owned
    length: int
    commands: int
    ignores_faults: bool


class CudaReplay(StreamRun):
    """The backend's `Replay`."""

    def __init__(
        self, commands: Sequence[Command], control: ControlBlock, cache: Cache, gpu: Gpu
    ) -> None:
        every = list(walk_commands(commands))
        works = [command for command in every if isinstance(command, Foreign)]
        self.launches = [command for command in every if isinstance(command, Launch)]
        self.may_fault = any(executable_of(launch).may_fault for launch in self.launches)
        with gpu.entered():
            self.streams = {id(w): foreign.stream_of(w) for w in works if w.stream is not None}
            plain = (work for work in works if not work.eager and work.stream is None)
            self.captures = {id(work): foreign.captured(gpu, work) for work in plain}
            self.depths = self._depths(every, driver.version() >= driver.WITH_CONDITIONALS)
            try:
                self._prepare(commands, cache, gpu)
            except DriverError as error:
                if not any(self.depths.values()):
                    raise
                self.depths = self._depths(every, has_conditionals=False)
                self._prepare(commands, cache, gpu)
                warnings.warn(
                    f"eagle.Graph.build: the driver refused a conditional node ({error}), so the "
                    "host drives this graph's conditionals, which is slower; update the driver",
                    RuntimeWarning,
                    stacklevel=2,
                )
        arena, sources = self.builder.arena, sources_of(a for c in every for a in _arrays(c))
        streams = set(self.streams.values())
        super().__init__(gpu, arena, control, sources, streams, pulls=bool(arena.counters))

    def _depths(self, every: Sequence[Command], has_conditionals: bool) -> dict[int, int]:
        """By `id`, the commands that a conditional node may hold or be, and how deep each nests."""
        depths = {}
        for command in reversed(every):
            if isinstance(command, Launch):
                depths[id(command)] = 0
            elif isinstance(command, Foreign):
                capture = self.captures.get(id(command))
                if capture and capture.fits_a_body and (has_conditionals or not self.may_fault):
                    depths[id(command)] = int(self.may_fault)  # it is then guarded
            elif has_conditionals:
                depth = 1 + max(depths.get(id(inner), _DEEPEST) for inner in command.body)
                if depth <= _DEEPEST:
                    depths[id(command)] = depth
        return depths

    def _prepare(self, commands: Sequence[Command], cache: Cache, gpu: Gpu) -> None:
        """Allocates the arena, lays the commands out as steps, and builds their segments."""
        every = list(walk_commands(commands))
        counters = [launch.launches for launch in self.launches if needs_begin(launch)]
        counters += [c.tally for c in every if isinstance(c, While) and id(c) in self.depths]
        size = sum(executable_of(launch).block_layout.size for launch in self.launches)
        arena = Arena(gpu, counters, size)
        guarded = {key for key in self.captures if self.depths.get(key)}
        self.builder = GraphBuilder(gpu, arena, self.captures, guarded, cache)
        self.steps = linear(commands, is_whole=lambda command: id(command) in self.depths)
        bodies = [commands, *(c.body for c in every if isinstance(c, If | While))]
        self.segments = self._segments({id(c): i for b in bodies for i, c in enumerate(b)})

    def _ignores_faults(self, command: Command) -> bool:
        return self.may_fault and id(command) not in self.depths

    def _segments(self, indices: dict[int, int]) -> dict[int, _Segment]:
        """The segments by their first steps. `indices` has each command's place among siblings."""
        targets = {step.target for step in self.steps if isinstance(step, Jump | Pass)}
        runs: dict[int, list[Command]] = {}
        run: list[Command] = []
        for i, step in enumerate(self.steps):
            is_native = id(step) in self.depths or id(step) in self.captures
            if isinstance(step, Jump | Enter | Pass) or not is_native:
                run = []
                continue
            if not run or i in targets or self._ignores_faults(step):
                runs[i] = run = []
            run.append(step)
        segments = {}
        for i, run in runs.items():
            executable = self.builder.instantiate(run, indices[id(run[0])])
            commands = len(list(walk_commands(run)))
            segments[i] = _Segment(executable, len(run), commands, self._ignores_faults(run[0]))
        return segments

    def start(self, times: int) -> None:
        self.begin(self._run(times))

    def culprit(self) -> Launch | None:
        return self.builder.launches.get(int(self.arena.words[Control.CULPRIT]))

    def _run(self, times: int) -> Coroutine:
        queued = at = 0
        while times and not self.control.first_fault():
            if at == len(self.steps):
                times, at = times - 1, 0
            elif segment := self.segments.get(at):
                if segment.ignores_faults or queued >= _MOST_QUEUED:
                    yield from self._check_faults()
                    queued = 0
                if not self.control.first_fault():
                    driver.call("cuGraphLaunch", segment.executable.handle, self.stream.handle)
                at, queued = at + segment.length, queued + segment.commands
            else:
                at = yield from self._play(at)
        yield from self.settle()

    def _check_faults(self) -> Coroutine:
        """Waits for the device, and learns of any fault."""
        yield from self.idle()
        if self.may_fault:
            self.arena.pull(self.stream, self.control)

    def _play(self, at: int) -> Generator[None, None, int]:
        """Takes a step on the host. Gives the next."""
        match self.steps[at]:
            case Jump(target, None):
                return target
            case Jump(target, guard) if guard is not None:
                yield from self._check_faults()
                return at + 1 if self._holds(guard) else target
            case Enter(loop):
                yield from self._check_faults()
                if not self.control.first_fault():
                    loop.tally[:] = 0
            case Pass() as step:
                return step.take(at + 1)
            case Foreign() as work:
                yield from self._call(work)
        return at + 1

    def _holds(self, guard: Array) -> bool:
        """Reads a guard on the run's own stream, the one that is waited for after Ctrl-C."""
        value = np.empty(1, guard.dtype)
        driver.download(value, address(guard), self.stream.handle)
        return bool(value[0])

    def _call(self, work: Foreign) -> Coroutine:
        """Calls foreign work on the host, in order with our stream."""
        theirs = self.streams.get(id(work))
        if work.eager:
            yield from self.settle()
        elif self.may_fault:
            yield from self._check_faults()
        if self.control.first_fault():
            return
        if theirs:
            self.stream.order(self.stream.handle, theirs)
        try:
            try:
                with self.gpu.current():  # it may change the device
                    work.call()
            finally:
                if theirs:
                    self.stream.order(theirs, self.stream.handle)
        except Exception:
            # The work before it must end whole, and the caller is about to cancel what runs.
            yield from self.settle()
            raise
        if work.eager:
            self.resume()


def _arrays(command: Command) -> Sequence[Array]:
    """The arrays that a command is known to touch."""
    if isinstance(command, Launch):
        arrays = list(command.arguments.arrays.values())
        return arrays if command.limit is None else [*arrays, command.limit]
    return command.arrays if isinstance(command, Foreign) else [command.guard]
