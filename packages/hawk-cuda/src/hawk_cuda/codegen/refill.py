"""A thread whose sample leaves the main loop takes the next one, so that a warp never waits.

Written as two nested loops, the warp would meet again only when its slowest thread left the inner
one. So it makes a burst of a few turns and then votes. The threads that are done store their
samples and load new ones, and the next burst begins. State stays in registers throughout.

A warp claims 32 samples at a time, so that the atomic cursor is no bottleneck.
"""

import enum
import math

from hawk.codegen import llvm
from hawk.codegen.analysis import Analysis, cost, region_of
from hawk.ir import Loop, Type, walk
from hawk.ir.nodes import free_variables
from hawk_cuda.codegen.block import Header
from hawk_cuda.codegen.emitter import Emitter, poll_period
from hawk_cuda.codegen.writer import Variable

WARP = 32
# The instructions of this file's own in a refill and in a turn, and the short lifetime, in turns,
# to which bursts are fitted. For a longer one both idling and refills matter less.
_REFILL_COST, _TURN_COST, _LIFETIME = 120, 10, 16
_SHUFFLE = "call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 {}, i32 {}, i32 31)"


class _State(enum.IntEnum):
    EMPTY = 0  # it wants a sample
    DONE = 1  # its sample has left the loop
    RUNNING = 2
    RETIRED = 3  # there are no more samples


class Refill:
    def __init__(self, emitter: Emitter, analysis: Analysis, count: str) -> None:
        assert analysis.refilled
        self.emitter, self.loop, self.count = emitter, analysis.refilled, count
        self.out = out = emitter.out
        split = next(i for i, statement in enumerate(analysis.rest) if statement is self.loop)
        self.before, self.after = analysis.rest[:split], analysis.rest[split + 1 :]
        self.limit = analysis.gates(self.loop.limit)[1]

        made = {result for statement in self.before for result in statement.results}
        body = free_variables(self.loop.body)
        later = free_variables(region_of(self.after, analysis.program.body.yields))
        #: What the code before the loop hands to it, and to the code after it.
        self.kept = [v for v in dict.fromkeys([self.limit, *body, *later]) if v in made]
        self.keepers, self.carried = map(emitter.variables, (self.kept, self.loop.arguments))
        self.state, self.index = out.variable("i32", int(_State.EMPTY)), out.variable("i64")
        # The same in all the threads: the warp's next sample, and its finished ones not yet told.
        self.next, self.untold = out.variable("i64", 0), out.variable("i64", 0)

    def _is(self, state: _State) -> str:
        return self.out.let(f"icmp eq i32 {self.out.get(self.state)}, {int(state)}")

    def _ballot(self, test: str) -> str:
        return self.out.let(f"call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 {test})")

    def _any(self, threads: str) -> str:
        return self.out.let(f"icmp ne i32 {threads}, 0")

    def _tally(self, threads: str) -> str:
        return self.out.let(
            f"zext i32 {self.out.let(f'call i32 @llvm.ctpop(i32 {threads})')} to i64"
        )

    def _resume(self) -> None:
        self.emitter.index = self.out.get(self.index)
        self.emitter.restore(self.keepers, self.kept)

    def write(self) -> None:
        out = self.out
        top = out.label()
        self._finish()
        self._take()
        out.go(top, self._any(self._ballot(out.let(f"icmp ult i32 {out.get(self.state)}, 2"))))
        running = self._ballot(self._is(_State.RUNNING))
        with out.when(self._any(running)):
            self._run(running)
            out.go(top)
        self._tell()

    def _finish(self) -> None:
        out, emitter, is_done = self.out, self.emitter, self._is(_State.DONE)
        done = self._ballot(is_done)
        out.set(self.untold, out.let(f"add i64 {out.get(self.untold)}, {self._tally(done)}"))
        with out.when(is_done):
            self._resume()
            emitter.restore(self.carried, self.loop.results)
            emitter.statements(self.after)
            emitter.store_results()
            out.set(self.state, int(_State.EMPTY))
        with out.when(out.let(f"icmp eq i32 {done}, 0")):  # the loop has paused for this
            emitter.poll()
            self._tell()

    def _leads(self, threads: str) -> tuple[str, str]:
        """The first of some threads, and whether this is it."""
        first = self.out.let(f"call i32 @llvm.cttz(i32 {threads}, i1 true)")
        lane = self.out.let("call i32 @llvm.nvvm.read.ptx.sreg.laneid()")
        return first, self.out.let(f"icmp eq i32 {lane}, {first}")

    def _tell(self, threads: str = "-1") -> None:
        out, untold = self.out, self.out.get(self.untold)
        is_news = out.let(f"icmp ne i64 {untold}, 0")
        with out.when(out.let(f"and i1 {is_news}, {self._leads(threads)[1]}")):
            self.emitter.count_done(untold)
        out.set(self.untold, 0)

    def _claim(self, wanting: str) -> None:
        out, (leader, leads), group = self.out, self._leads(wanting), self.out.variable("i64", 0)
        self._tell(wanting)
        with out.when(leads):
            cursor = out.pointer("%block", 8 * Header.CURSOR)
            claimed = llvm.change(out, "atomic_add", Type.I64, cursor, ["1"])
            out.set(group, claimed)
        halves = [
            out.let(f"trunc i64 {out.let(f'lshr i64 {out.get(group)}, {shift}')} to i32")
            for shift in (0, 32)
        ]
        low, high = (
            out.let(f"zext i32 {out.let(_SHUFFLE.format(half, leader))} to i64") for half in halves
        )
        number = out.let(f"or i64 {low}, {out.let(f'shl i64 {high}, 32')}")
        out.set(self.next, out.let(f"mul i64 {number}, {WARP}"))
        self.emitter.poll()

    def _take(self) -> None:
        out, emitter, wants = self.out, self.emitter, self._is(_State.EMPTY)
        wanting = self._ballot(wants)
        with out.when(self._any(wanting)):
            used = out.let(f"and i64 {out.get(self.next)}, {WARP - 1}")
            with out.when(out.let(f"icmp eq i64 {used}, 0")):
                self._claim(wanting)
            first = out.get(self.next)
            end = out.let(f"add i64 {out.let(f'or i64 {first}, {WARP - 1}')}, 1")
            wished = out.let(f"add i64 {first}, {self._tally(wanting)}")
            out.set(self.next, out.let(f"call i64 @llvm.smin(i64 {wished}, i64 {end})"))
            below = out.let("call i32 @llvm.nvvm.read.ptx.sreg.lanemask.lt()")
            index = out.let(
                f"add i64 {first}, {self._tally(out.let(f'and i32 {wanting}, {below}'))}"
            )
            with out.when(out.let(f"and i1 {wants}, {out.let(f'icmp slt i64 {index}, {end}')}")):
                out.set(self.state, int(_State.RETIRED))
                with out.when(out.let(f"icmp slt i64 {index}, {self.count}")):
                    emitter.index = index
                    out.set(self.index, index)
                    emitter.statements(self.before)
                    emitter.save(self.keepers, self.kept)
                    self._go_on_if(emitter.begin(self.loop, self.carried))

    def _go_on_if(self, test: str) -> None:
        states = f"i32 {int(_State.RUNNING)}, i32 {int(_State.DONE)}"
        self.out.set(self.state, self.out.let(f"select i1 {test}, {states}"))

    def _run(self, running: str) -> None:
        """Make bursts until some thread is done, or until it is time to poll."""
        out, burst = self.out, self._burst_length()
        bursts = out.variable("i32", max(1, poll_period(self.loop) // burst))
        top = out.label()
        with out.when(self._is(_State.RUNNING)):
            self._resume()
            self._go_on_if(self.emitter.burst(self.loop, self.carried, self.limit, burst))
        all_run = out.let(f"icmp eq i32 {self._ballot(self._is(_State.RUNNING))}, {running}")
        out.go(top, out.let(f"and i1 {all_run}, {self._count_down(bursts)}"))

    def _count_down(self, counter: Variable) -> str:
        """Whether any is left."""
        self.out.set(counter, left := self.out.let(f"add i32 {self.out.get(counter)}, -1"))
        return self.out.let(f"icmp ne i32 {left}, 0")

    def _burst_length(self) -> int:
        """A sample idles for half a burst, and a burst may end in a refill: least in their sum."""
        if any(isinstance(statement, Loop) for statement in walk(self.loop.body)):
            return 1  # a turn may take any time
        refill = _REFILL_COST + cost(region_of([*self.before, *self.after]))
        best = math.isqrt(2 * _LIFETIME * refill // (_TURN_COST + cost(self.loop.body)))
        return min(max(best, 1), _LIFETIME)
