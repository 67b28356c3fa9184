"""One launch on the host: the calling thread and the team share its sweep."""

import ctypes

from hawk_host.runtime import team
from hawk_host.runtime.sweep import CHUNKS_PER_THREAD, SLICE, Member, Memory, Sweep

# So few samples may well be done before a second worker would be awake.
_FEW_SAMPLES = 512


class HostTask:
    def __init__(self, member: Member) -> None:
        self.executable, self.runtime = member.executable, member.executable.runtime
        self.sweep, self.memory = Sweep([member]), Memory()
        self.record, self.job = self.sweep.record, self.sweep.jobs[0]
        # Nobody sees the results of a launch that raises.
        self.record.stops_at_fault = member.executable.only_makes_results
        self.crew: list[team.Worker] = []
        #: How many chunks the calling thread takes at a time, while it has any to take.
        self.share = 0
        #: The workers that are called only if the first is not soon done.
        self.reserve = range(0)

    def start(self, step: int, count: int) -> None:
        record, job = self.record, self.job
        record.samples, self.reserve = count, range(0)
        if not count:
            return
        job.brief_entry = self.executable.brief.entry()
        share = SLICE / self.sweep.plan()
        self.memory.provide([self.sweep])
        job.step, record.cursor, record.ticks = step, 0, 0

        # Lanes drain at the end of each slice, so slices of few chunks would leave them idle.
        enough = min(CHUNKS_PER_THREAD, count / record.chunk) if job.refills else 1
        self.share = int(share) if share >= enough else 0
        tickets = range(bool(self.share), record.threads)
        if not self.share and count <= _FEW_SAMPLES and len(tickets) > 1:
            tickets, self.reserve = tickets[:1], tickets[1:]
        self._call(tickets, spins=len(tickets) < self.sweep.team_size)

    def _call(self, tickets: range, *, spins: bool) -> None:
        for ticket in tickets:
            team.borrow(self.runtime, self.crew, spins=spins)
            self.crew[-1].assign("work", self.record, ticket)

    def wait(self, seconds: float) -> bool:
        record = self.record
        if self.share:
            if not self.runtime.work(ctypes.addressof(record), 0, self.share):
                return False
            self.share = 0
        if self.reserve:
            tickets, self.reserve = self.reserve, range(0)
            if self.crew and not self.crew[0].wait(0) and record.cursor < record.samples:
                self.crew[0].seat.spins = 0
                self._call(tickets, spins=False)
        while self.crew:
            if not self.crew[-1].wait(seconds):
                return False
            team.give_back(self.crew)
        self.executable.brief.note(record.samples, record.ticks)
        return True
