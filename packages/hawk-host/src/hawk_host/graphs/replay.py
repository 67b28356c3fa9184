"""Translates a graph's commands to instructions for `replay.ll`, and runs those.

The calling thread plays while the work has a small bound. Past that a worker leads, and the caller
waits in slices. Either way Python runs again only for foreign work.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from hawk import get_num_threads
from hawk.backend import Cache, ControlBlock
from hawk.backend.commands import Command, Foreign, Launch
from hawk.codegen import Enter, Jump, Pass, linear
from hawk_host.codegen.abi import Instruction, Opcode, ReplayState, Status
from hawk_host.graphs.fusion import fused
from hawk_host.graphs.tiling import Group, grouped
from hawk_host.runtime import team
from hawk_host.runtime.native import runtime
from hawk_host.runtime.sweep import SLICE, Memory, Sweep

# Plain integers, which compare faster than an enum's members.
_OVER, _SPENT = int(Status.OVER), int(Status.SPENT)
# Some tens of microseconds, in the units of `runtime/sweep.py`.
_AT_ONCE = 400_000
_PLAY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


class HostReplay:
    """The backend's `Replay`."""

    def __init__(self, commands: Sequence[Command], control: ControlBlock, cache: Cache) -> None:
        self.runtime, self.control = runtime(cache), control
        self.runtime.load(["graphs/replay"], ["play", "play_once"], cache)
        addresses = self.runtime.addresses
        self.play = _PLAY(addresses["play"])
        self.steps = linear(commands)
        self.sweeps: list[Sweep] = []
        self.calls: dict[int, Callable[[], object]] = {}
        self.last_launches: dict[int, Launch] = {}
        self.instructions = self._assemble(cache)
        self.state = ReplayState(
            instructions=ctypes.addressof(self.instructions),
            control=ctypes.addressof(control),
            work=addresses["work"],
            assign=addresses["assign"],
            await_=addresses["await"],
        )
        self.address = ctypes.addressof(self.state)
        self.memory = Memory()
        self.workers: list[team.Worker] = []
        self.leader: list[team.Worker] = []  # one at most
        self.times, self.is_running = 0, False
        #: The sweeps that are planned at each run, since their work depends on a param.
        self.variable = [s for s in self.sweeps if any(k.compiled.work.varies for k in s.kernels)]
        self._plan(self.sweeps)
        is_short = sum(sweep.record.cost for sweep in self.sweeps) <= _AT_ONCE
        is_straight = all(isinstance(step, Launch | Jump) for step in self.steps)
        may_fault = any(one.compiled.may_fault for sweep in self.sweeps for one in sweep.kernels)
        self.at_once: Callable[[], object] | None = None
        if is_short and is_straight and not (may_fault or self.variable or self.team_size):
            play_once = ctypes.PYFUNCTYPE(None)(addresses["play_once"])  # it keeps the GIL
            self.at_once = partial(play_once, ctypes.byref(self.state))

    def _assemble(self, cache: Cache) -> ctypes.Array[Instruction]:
        """The instructions: one for each group of launches, and for each other step."""
        runs = grouped(self.steps)
        places = {start: place for place, start in enumerate([*runs, len(self.steps)])}
        instructions: list[Instruction] = []
        for start, group in runs.items():
            match self.steps[start]:
                case Foreign(call):
                    self.calls[len(instructions)] = call
                    instructions.append(Instruction(Opcode.FOREIGN))
                case Jump(target, None):
                    instructions.append(Instruction(Opcode.JUMP, target=places[target]))
                case Jump(target, np.ndarray() as guard):
                    cell = guard.ctypes.data, guard.itemsize
                    instructions.append(Instruction(Opcode.TEST, *cell, places[target]))
                case Enter(loop):
                    instructions.append(Instruction(Opcode.ENTER, loop.tally.ctypes.data))
                case Pass(target, loop):
                    tally = loop.tally.ctypes.data
                    instructions.append(Instruction(Opcode.PASS, tally, loop.limit, places[target]))
                case _ if group:
                    sweep = self._sweep(group, cache)
                    self.last_launches[len(instructions)] = group.launches[-1]
                    instructions.append(Instruction(Opcode.SWEEP, ctypes.addressof(sweep.record)))
        return (Instruction * (len(instructions) + 1))(*instructions, Instruction(Opcode.END))

    def _sweep(self, group: Group, cache: Cache) -> Sweep:
        """The sweep of a group: of its kernels tile by tile, or of one fused kernel."""
        tiled = Sweep(group.kernels)
        for dispatch, launch in zip(tiled.dispatches, group.launches, strict=True):
            dispatch.launches = launch.launches.ctypes.data
        if (limit := group.launches[0].limit) is not None:
            tiled.limit(limit)
        whole = fused(group.kernels, cache)
        sweep = Sweep([whole]) if whole else tiled
        sweep.count_launches_of(tiled.dispatches)
        self.sweeps.append(sweep)
        return sweep

    def _plan(self, sweeps: Sequence[Sweep]) -> None:
        """Plans some sweeps anew, and sizes the memory and the helpers for all."""
        self.team_size = -1  # if this is interrupted, the next start plans all again
        for sweep in sweeps:
            sweep.plan()
        self.memory.provide(self.sweeps)
        self.helpers = max((sweep.record.threads for sweep in self.sweeps), default=1) - 1
        self.mailboxes = (ctypes.c_void_p * self.helpers)()
        self.state.workers, self.state.worker_count = ctypes.addressof(self.mailboxes), self.helpers
        #: The size of the team that the plan is for, if that matters.
        self.team_size = get_num_threads() if any(sweep.is_large for sweep in self.sweeps) else 0

    def start(self, times: int) -> None:
        if self.team_size and self.team_size != get_num_threads():
            self._plan(self.sweeps)
        elif self.variable:
            self._plan(self.variable)
        self.times, self.is_running = times, True

    def culprit(self) -> Launch | None:
        return self.last_launches.get(self.state.next)

    def wait(self, seconds: float) -> bool:
        while self.is_running:
            if not self.leader:
                if self.helpers:
                    self._borrow_helpers()
                status = self.play(self.address, self.times, SLICE)
                self.times = 0
                if status == _SPENT:
                    team.borrow(self.runtime, self.leader)
                    self.leader[0].assign("play", self.state)
            if self.leader:
                if not self.leader[0].wait(seconds):
                    return False
                status = self.state.status
                team.give_back(self.leader)
            while self.workers:
                team.give_back(self.workers)
            if status == _OVER or self.control.cancel:
                self.is_running = False
            else:
                self.state.next += 1
                self.calls[self.state.next - 1]()
        return True

    def _borrow_helpers(self) -> None:
        while len(self.workers) < self.helpers:
            team.borrow(self.runtime, self.workers, spins=True)
        self.mailboxes[:] = [worker.address for worker in self.workers]
