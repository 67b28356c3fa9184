"""Lane refill: a thread whose sample leaves the main loop takes the next, so a warp never waits.

Written as two nested loops, the warp would meet again only when its slowest thread left the inner
one. So it makes a burst of a few iterations and then votes. The threads that are done store their
samples and load new ones, and the next burst begins. State stays in registers throughout.

A warp claims 32 samples at a time, so that the atomic cursor is no bottleneck.
"""

import enum
import math

from hawk.codegen import cost, free_variables, llvm
from hawk.ir import Loop, Region, Type
from hawk_cuda.codegen.block import Header
from hawk_cuda.codegen.emitter import Emitter, loop_depth, poll_period

WARP = 32
# The overhead of a refill and of an iteration, in instructions, and the short lifetime, in
# iterations, to which bursts are fitted. For a longer one both idling and refills matter less.
_REFILL_COST, _ITERATION_COST, _LIFETIME = 120, 10, 16
_SHUFFLE = "call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 {}, i32 {}, i32 31)"


class _State(enum.IntEnum):
    """Where a thread stands."""

    EMPTY = 0  # it wants a sample
    DONE = 1  # its sample has left the loop
    RUNNING = 2
    RETIRED = 3  # there are no more samples


class Refill:
    """Writes the body of a kernel whose `loop` is refilled, for `count` samples."""

    def __init__(self, emitter: Emitter, loop: Loop, count: str) -> None:
        self.emitter, self.loop, self.count = emitter, loop, count
        self.out = out = emitter.out
        analysis = emitter.analysis
        self.before, self.after = analysis.around(loop)
        self.limit = analysis.split_limit(self.loop.limit)[1]

        made = {result for statement in self.before for result in statement.results}
        body = free_variables(self.loop.body)
        later = free_variables(Region(tuple(self.after), analysis.program.body.yields))
        #: What the code before the loop hands to it, and to the code after it.
        self.kept = [v for v in dict.fromkeys([self.limit, *body, *later]) if v in made]
        self.kept_variables, self.carried = map(emitter.variables, (self.kept, loop.arguments))
        self.state, self.index = out.variable("i32", _State.EMPTY), out.variable("i64")
        # The same in all the threads: the warp's next sample, and its unreported finished ones.
        self.next, self.unreported = out.variable("i64", 0), out.variable("i64", 0)

    def _is(self, state: _State) -> str:
        return self.out.op("icmp eq", self.out.get(self.state), state, "i32")

    def _ballot(self, test: str) -> str:
        """The bits of the warp's threads in which a test holds."""
        return self.out.let(f"call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 {test})")

    def _any(self, threads: str) -> str:
        return self.out.op("icmp ne", threads, 0, "i32")

    def _count(self, threads: str) -> str:
        return self.out.wide(self.out.call("ctpop", threads, type="i32"))

    def _resume(self) -> None:
        """Defines the sample's index, and its values from before the loop, for the code at hand."""
        self.emitter.index = self.out.get(self.index)
        self.emitter.restore(self.kept_variables, self.kept)

    def write(self) -> None:
        out = self.out
        top = out.label()
        self._finish()
        self._take()
        needs_serving = out.op("icmp ult", out.get(self.state), _State.RUNNING, "i32")
        out.go(top, self._any(self._ballot(needs_serving)))
        running = self._ballot(self._is(_State.RUNNING))
        with out.when(self._any(running)):
            self._run(running)
            out.go(top)
        self._report_progress()

    def _finish(self) -> None:
        """Runs what follows the loop in the threads that are done, and stores their samples."""
        out, emitter, is_done = self.out, self.emitter, self._is(_State.DONE)
        done = self._ballot(is_done)
        out.set(self.unreported, out.op("add", out.get(self.unreported), self._count(done)))
        with out.when(is_done):
            self._resume()
            emitter.restore(self.carried, self.loop.results)
            emitter.statements(self.after)
            emitter.store_results()
            out.set(self.state, _State.EMPTY)
        with out.when(out.op("icmp eq", done, 0, "i32")):  # the loop has paused for this
            emitter.poll()
            self._report_progress()

    def _leader(self, threads: str) -> tuple[str, str]:
        """The first of some threads, and whether this is it."""
        first = self.out.let(f"call i32 @llvm.cttz(i32 {threads}, i1 true)")
        lane = self.out.register("laneid")
        return first, self.out.op("icmp eq", lane, first, "i32")

    def _report_progress(self, threads: str = "-1") -> None:
        """Has the first of some threads add the warp's finished samples to the progress."""
        out, unreported = self.out, self.out.get(self.unreported)
        is_news = out.op("icmp ne", unreported, 0)
        with out.when(out.op("and", is_news, self._leader(threads)[1], "i1")):
            self.emitter.count_done(unreported)
        out.set(self.unreported, 0)

    def _claim(self, wanting: str) -> None:
        """Takes the warp's next 32 samples from the launch's cursor."""
        out, (leader, leads), group = self.out, self._leader(wanting), self.out.variable("i64", 0)
        self._report_progress(wanting)
        with out.when(leads):
            cursor = out.pointer("%block", 8 * Header.CURSOR)
            out.set(group, llvm.change(out, "atomic_add", Type.I64, cursor, ["1"]))
        halves = [out.narrow(out.op("lshr", out.get(group), shift)) for shift in (0, 32)]
        low, high = (out.wide(out.let(_SHUFFLE.format(half, leader))) for half in halves)
        number = out.op("or", low, out.op("shl", high, 32))
        out.set(self.next, out.op("mul", number, WARP))
        self.emitter.poll()

    def _take(self) -> None:
        """Gives the empty threads new samples, and runs what precedes the loop."""
        out, emitter, wants = self.out, self.emitter, self._is(_State.EMPTY)
        wanting = self._ballot(wants)
        with out.when(self._any(wanting)):
            used = out.op("and", out.get(self.next), WARP - 1)
            with out.when(out.op("icmp eq", used, 0)):
                self._claim(wanting)
            first = out.get(self.next)
            end = out.op("add", out.op("or", first, WARP - 1), 1)
            wished = out.op("add", first, self._count(wanting))
            out.set(self.next, out.call("smin", wished, end))
            below = out.register("lanemask.lt")
            index = out.op("add", first, self._count(out.op("and", wanting, below, "i32")))
            with out.when(out.op("and", wants, out.op("icmp slt", index, end), "i1")):
                out.set(self.state, _State.RETIRED)
                with out.when(out.op("icmp slt", index, self.count)):
                    emitter.index = index
                    out.set(self.index, index)
                    emitter.statements(self.before)
                    emitter.save(self.kept_variables, self.kept)
                    self._go_on_if(emitter.enter_loop(self.loop, self.carried))

    def _go_on_if(self, test: str) -> None:
        self.out.set(self.state, self.out.select(test, _State.RUNNING, _State.DONE, "i32"))

    def _run(self, running: str) -> None:
        """Makes bursts until some thread is done, or until it is time to poll."""
        out, burst = self.out, self._burst_length()
        bursts = out.variable("i32", max(1, poll_period(self.loop) // burst))
        top = out.label()
        with out.when(self._is(_State.RUNNING)):
            self._resume()
            self._go_on_if(self.emitter.burst(self.loop, self.carried, self.limit, burst))
        all_run = out.op("icmp eq", self._ballot(self._is(_State.RUNNING)), running, "i32")
        out.set(bursts, left := out.op("add", out.get(bursts), -1, "i32"))
        out.go(top, out.op("and", all_run, out.op("icmp ne", left, 0, "i32"), "i1"))

    def _burst_length(self) -> int:
        """The length that costs least: a sample idles for half a burst, and each may refill."""
        if loop_depth(self.loop.body):
            return 1  # an iteration may take any time
        refill = _REFILL_COST + cost([*self.before, *self.after])
        iteration = _ITERATION_COST + cost(self.loop.body.statements)
        return min(max(math.isqrt(2 * _LIFETIME * refill // iteration), 1), _LIFETIME)
