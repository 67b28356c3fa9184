"""A graph's commands as instructions for `native/replay.ll`, and the runs of them.

The calling thread plays while the work has a small bound. Past that a worker leads, and the caller
waits in slices. Either way Python runs again only for foreign work.
"""

import ctypes
from collections.abc import Callable, Sequence

import numpy as np

from hawk import get_num_threads
from hawk.backend import Cache, ControlBlock
from hawk.backend.commands import Command, Enter, Foreign, Jump, Launch, Pass, linear
from hawk_host.codegen.abi import Code, Instruction, Player, Status
from hawk_host.graphs.fusion import fused
from hawk_host.graphs.tiling import Group, grouped
from hawk_host.runtime import team
from hawk_host.runtime.native import runtime
from hawk_host.runtime.sweep import SLICE, Memory, Sweep

# Plain integers, which compare faster than an enum's members.
_OVER, _SPENT = int(Status.OVER), int(Status.SPENT)
# Some tens of microseconds, in the units of `sweep.py`.
_AT_ONCE = 400_000


class HostReplay:
    def __init__(self, commands: Sequence[Command], control: ControlBlock, cache: Cache) -> None:
        self.runtime, self.control = runtime(cache), control
        self.play = self.runtime.player(cache)
        self.steps = linear(commands)
        self.sweeps: list[Sweep] = []
        self.calls: dict[int, Callable[[], object]] = {}
        self.last_launches: dict[int, Launch] = {}
        self.instructions = self._assemble(cache)
        addresses = self.runtime.addresses
        self.player = Player(
            instructions=ctypes.addressof(self.instructions),
            control=ctypes.addressof(control),
            work=addresses["work"],
            assign=addresses["assign"],
            await_=addresses["await"],
        )
        self.address = ctypes.addressof(self.player)
        self.memory = Memory()
        self.crew: list[team.Worker] = []
        self.leader: list[team.Worker] = []  # one at most
        self.times, self.is_running = 0, False
        # The work of these depends on a param, so they are planned at each run.
        self.unsteady = [
            s for s in self.sweeps if any(m.executable.bound.varies for m in s.members)
        ]
        self._plan(self.sweeps)
        is_short = sum(sweep.record.cost for sweep in self.sweeps) <= _AT_ONCE
        is_plain = all(isinstance(step, Launch | Jump) for step in self.steps) and not any(
            member.executable.may_fault for sweep in self.sweeps for member in sweep.members
        )
        is_steady = not self.unsteady and not self.team_size
        self.at_once = (
            self.runtime.at_once(self.player) if is_short and is_plain and is_steady else None
        )

    def _assemble(self, cache: Cache) -> ctypes.Array[Instruction]:
        runs = grouped(self.steps)
        places = {start: place for place, start in enumerate([*runs, len(self.steps)])}
        instructions: list[Instruction] = []
        for start, group in runs.items():
            match self.steps[start]:
                case Foreign(call):
                    self.calls[len(instructions)] = call
                    instructions.append(Instruction(Code.FOREIGN))
                case Jump(target, None):
                    instructions.append(Instruction(Code.JUMP, target=places[target]))
                case Jump(target, np.ndarray() as guard):
                    test = Instruction(Code.TEST, guard.ctypes.data, guard.itemsize, places[target])
                    instructions.append(test)
                case Enter(loop):
                    instructions.append(Instruction(Code.ENTER, loop.tally.ctypes.data))
                case Pass(target, loop):
                    tally = loop.tally.ctypes.data
                    instructions.append(Instruction(Code.PASS, tally, loop.limit, places[target]))
                case _ if group:
                    sweep = self._sweep(group, cache)
                    self.last_launches[len(instructions)] = group.launches[-1]
                    instructions.append(Instruction(Code.SWEEP, ctypes.addressof(sweep.record)))
        return (Instruction * (len(instructions) + 1))(*instructions, Instruction(Code.END))

    def _sweep(self, group: Group, cache: Cache) -> Sweep:
        tiled = Sweep(group.members)
        for job, launch in zip(tiled.jobs, group.launches, strict=True):
            job.launches = launch.launches.ctypes.data
        if (limit := group.launches[0].limit) is not None:
            tiled.limit(limit)
        whole = fused(group.members, cache)
        sweep = Sweep([whole]) if whole else tiled
        sweep.count_launches_of(tiled.jobs)
        self.sweeps.append(sweep)
        return sweep

    def _plan(self, sweeps: Sequence[Sweep]) -> None:
        self.team_size = -1  # if this is interrupted, the next start plans all again
        for sweep in sweeps:
            sweep.plan()
        self.memory.provide(self.sweeps)
        self.helpers = max((sweep.record.threads for sweep in self.sweeps), default=1) - 1
        self.seats = (ctypes.c_void_p * self.helpers)()
        self.player.crew, self.player.crew_size = ctypes.addressof(self.seats), self.helpers
        #: The size of the team that the plan is for, if that matters.
        self.team_size = get_num_threads() if any(sweep.is_large for sweep in self.sweeps) else 0

    def start(self, times: int) -> None:
        if self.team_size and self.team_size != get_num_threads():
            self._plan(self.sweeps)
        elif self.unsteady:
            self._plan(self.unsteady)
        self.times, self.is_running = times, True

    def culprit(self) -> Launch | None:
        return self.last_launches.get(self.player.next)

    def wait(self, seconds: float) -> bool:
        while self.is_running:
            if not self.leader:
                if self.helpers:
                    self._borrow_crew()
                status = self.play(self.address, self.times, SLICE)
                self.times = 0
                if status == _SPENT:
                    team.borrow(self.runtime, self.leader)
                    self.leader[0].assign("play", self.player)
            if self.leader:
                if not self.leader[0].wait(seconds):
                    return False
                status = self.player.status
                team.give_back(self.leader)
            while self.crew:
                team.give_back(self.crew)
            if status == _OVER or self.control.cancel:
                self.is_running = False
            else:
                self.player.next += 1
                self.calls[self.player.next - 1]()
        return True

    def _borrow_crew(self) -> None:
        while len(self.crew) < self.helpers:
            team.borrow(self.runtime, self.crew, spins=True)
        self.seats[:] = [worker.address for worker in self.crew]
