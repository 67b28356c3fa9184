"""Lane refill: a lane whose sample leaves the main loop takes the next one, so none idles.

    tile -> what precedes the loop -> waiting -> lanes -> finished -> what follows it -> rows

Both ends run as whole vectors, over queues. In between, the loop runs in registers with no mask
until some lane is done. The lanes then go to memory, where scalar code swaps samples.

A call returns when the tile's samples have all been taken, and leaves the last of them in their
lanes for the next call. With an empty tile it drains: idle lanes shadow a live one, so that they
need no mask either but to change a table, and it returns when any sample finishes. The last few
run in one vector, so that a straggler waits on nothing but its own latency.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hawk.codegen import free_variables, llvm
from hawk.ir import NO_LIMIT, Loop, Op, Region, Statement, Type, Value
from hawk_host.codegen.carrying import CarriedArrays
from hawk_host.codegen.emitter import Emitter
from hawk_host.codegen.flow import write_statements
from hawk_host.codegen.vectors import Parts
from hawk_host.codegen.writer import Carried

# No loop makes this many iterations, and a tick plus this does not overflow.
_NEVER = 1 << 62


class _Column(NamedTuple):
    """One value of each entry of a queue, or of each lane."""

    base: str
    type: Type


class _Counters(NamedTuple):
    """The scalars that steer the lanes, as LLVM values."""

    spent: str  # a bit for each lane that must be emptied and refilled
    occupied: str  # a bit for each lane that holds a sample
    taken: str  # how many samples have left the waiting queue
    stored: str  # how many are in the finished queue
    tick: str  # how many iterations the loop has made, over all samples
    deadline: str  # the first tick at which a lane may reach its limit


class Refill:
    """Writes the body of an entry whose `loop` is refilled.

    `outputs` point to the rows that it writes. One more follows, for the indices of their samples.
    """

    def __init__(self, emitter: Emitter, loop: Loop, tile: int, outputs: list[str]) -> None:
        self.emitter, self.loop, self.outputs = emitter, loop, outputs[:-1]
        self.out, self.vectors, analysis = emitter.out, emitter.vectors, emitter.analysis
        self.count = emitter.shape.lanes

        earlier, later = analysis.around(loop)
        self.before = earlier + [s for s in later if _is_load(s)]
        self.after = Region((*(s for s in later if not _is_load(s)),), analysis.program.body.yields)
        self.is_limited = analysis.split_limit(loop.limit)[1] != NO_LIMIT

        def varying(values: Iterable[Value], but: Iterable[Value] = ()) -> list[Value]:
            excluded = set(but)
            return [v for v in dict.fromkeys(values) if emitter.varies(v) and v not in excluded]

        self.captured = varying(free_variables(loop.body), but=loop.arguments)
        needed = varying(free_variables(self.after))
        invariant = varying([*self.captured, *needed], but=loop.results)
        self.waiting = self._columns(varying([loop.limit, *loop.initial, *invariant]), tile)
        self.lanes = self._columns([*loop.arguments[1:], *invariant], self.count)
        self.finished = self._columns(needed, tile + 2 * self.count)
        self.finished_index = _Column(outputs[-1], Type.I64)
        # Per lane: its sample, and the ticks at which that entered the loop and must leave it.
        self.index, self.start, self.end = (self._column(Type.I64, self.count) for _ in range(3))
        self.arrays = CarriedArrays(emitter, tile, tile + 2 * self.count)

    def _column(self, type: Type, length: int) -> _Column:
        offset = self.emitter.module.reserve(object(), 8 * length)
        return _Column(self.out.at("%state", offset), type)

    def _columns(self, values: list[Value], length: int) -> dict[Value, _Column]:
        return {value: self._column(value.type, length) for value in values}

    def _get(self, column: _Column, index: str) -> str:
        element = self.vectors.element(column.type)
        return self.out.load(element, self.out.at(column.base, index, element))

    def _put(self, column: _Column, index: str, value: str) -> None:
        element = self.vectors.element(column.type)
        self.out.store(element, value, self.out.at(column.base, index, element))

    def _initial(self, value: Value, entry: str) -> str:
        """What a value from before the loop is for an entry of the waiting queue."""
        if value in self.waiting:
            return self._get(self.waiting[value], entry)
        scalar, element = self.emitter.scalar(value), self.vectors.element(value.type)
        return self.vectors.widened(scalar, llvm.spelling(value.type), element)

    def _merged(self, blocks: Sequence[str], skipped: _Counters, taken: _Counters) -> _Counters:
        """The counters after a `when`."""
        pairs = zip(skipped, taken, strict=True)
        return _Counters(*(a if a == b else self.out.merge("i64", blocks, a, b) for a, b in pairs))

    def write(self) -> None:
        out, shape = self.out, self.emitter.shape
        # `occupied`, `tick` and `deadline` start as zeros, and last from call to call.
        lasting = [out.at("%state", i, "i64") for i in range(3)]
        self._prologue()
        everyone = Type.I64.wrap((1 << self.count) - 1)
        top, swap, swapped, short, drain, run, cancelled, finish = (out.name() for _ in range(8))
        occupied, tick, deadline = (out.load("i64", address) for address in lasting)
        first = _Counters(out.op("xor", occupied, everyone), occupied, "0", "0", tick, deadline)
        entry = out.jump(top)

        out.enter(top)
        counters = Carried(out, "i64", first, entry)
        now = _Counters(*counters.parts)
        out.branch(out.op("icmp ne", now.spent, 0), swap, swapped)
        out.enter(swap)
        counters.close(self._swap(now), out.jump(top))

        out.enter(swapped)
        out.branch(out.op("icmp eq", now.occupied, everyone), run, short, likely=True)
        out.enter(short)
        has_news = out.op("icmp ne", out.op("or", "%count", now.stored), 0)
        out.branch(out.op("or", has_news, out.op("icmp eq", now.occupied, 0), "i1"), finish, drain)
        out.enter(drain)
        live = self._compact(now.occupied)
        packed, compacted = out.op("add", out.op("shl", 1, live), -1), out.block

        def run_lanes(parts: int, occupied: str) -> None:
            later, go_on = self._run(parts, now._replace(occupied=occupied)), out.name()
            out.branch(self.emitter.goes_on(), go_on, cancelled, likely=True)
            out.enter(go_on)
            counters.close(later, out.jump(top))

        if shape.parts > 1:
            narrow = out.name()
            out.branch(out.op("icmp ule", live, shape.width), narrow, run)
            out.enter(narrow)
            run_lanes(1, packed)
        else:
            out.jump(run)
        out.enter(run)
        run_lanes(shape.parts, out.merge("i64", (swapped, compacted), now.occupied, packed))
        out.enter(cancelled)
        out.do("ret i64 0")

        out.enter(finish)
        for value, address in zip((now.occupied, now.tick, now.deadline), lasting, strict=True):
            out.store("i64", value, address)
        self._epilogue(now.stored)
        out.do(f"ret i64 {out.select(self.emitter.goes_on(), now.stored, 0)}")

    def _prologue(self) -> None:
        """Runs what precedes the loop for the whole tile, into the waiting queue."""
        emitter = self.emitter.fork(1)
        with emitter.over_tile() as mask:
            self.arrays.use_queue(emitter, self.arrays.waiting, emitter.offset)
            write_statements(emitter, self.before, mask)
            for value, column in self.waiting.items():
                emitter.vectors.store(value.type, emitter.parts(value), column.base, emitter.offset)

    def _epilogue(self, stored: str) -> None:
        """Runs what follows the loop for the finished queue, into the rows."""
        emitter = self.emitter.fork(1)
        vectors = emitter.vectors
        with self.out.counting(stored, emitter.shape.lanes) as offset:
            mask = vectors.op("lt", Type.I64, vectors.count_from(offset), vectors.splat(stored))
            # Past the end lies garbage, which a series must not take for a sample.
            indices = vectors.load(Type.I64, self.finished_index.base, offset)
            last = self._get(self.finished_index, self.out.op("add", stored, -1))
            emitter.take_samples(vectors.select(mask, indices, vectors.splat(last)))
            for value, column in self.finished.items():
                emitter.bind(value, vectors.load(value.type, column.base, offset))
            self.arrays.use_queue(emitter, self.arrays.finished, offset)
            write_statements(emitter, self.after.statements, mask)
            for value, row in zip(self.after.yields, self.outputs, strict=True):
                vectors.store(value.type, emitter.parts(value), row, offset, "plane")

    def _swap(self, now: _Counters) -> _Counters:
        """Empties the first lane that is spent, and gives it the next sample if one is waiting."""
        out, loop = self.out, self.loop
        lane = out.let(f"call i64 @llvm.cttz(i64 {now.spent}, i1 true)")
        bit = out.op("shl", 1, lane)
        held = out.op("and", now.occupied, bit)
        others, spent = out.op("xor", now.occupied, held), out.op("xor", now.spent, bit)

        # An empty lane is copied too, and then not counted: that saves a branch.
        sources: dict[Value, Value] = dict(zip(loop.results, loop.arguments, strict=True))
        for value, column in self.finished.items():
            if value is loop.results[0]:
                item = out.op("sub", now.tick, self._get(self.start, lane))
            else:
                item = self._get(self.lanes[sources.get(value, value)], lane)
            self._put(column, now.stored, item)
        self._put(self.finished_index, now.stored, self._get(self.index, lane))
        self.arrays.give(lane, now.stored)
        stored = out.op("add", now.stored, out.op("lshr", held, lane))
        emptied = now._replace(spent=spent, occupied=others, stored=stored)

        with out.when(out.op("icmp slt", now.taken, "%count"), likely=True) as blocks:
            firsts: dict[Value, Value] = dict(zip(loop.arguments[1:], loop.initial, strict=True))
            for value, column in self.lanes.items():
                self._put(column, lane, self._initial(firsts.get(value, value), now.taken))
            self._put(self.index, lane, out.op("add", "%first", now.taken))
            self._put(self.start, lane, now.tick)
            self.arrays.take(lane, now.taken)
            limit = self._initial(loop.limit, now.taken)
            spent = out.select(out.op("icmp sgt", limit, 0), spent, now.spent)
            occupied, taken = out.op("or", others, bit), out.op("add", now.taken, 1)
            filled = emptied._replace(spent=spent, occupied=occupied, taken=taken)
            if self.is_limited:
                end = out.op("add", now.tick, out.call("umin", limit, _NEVER))
                self._put(self.end, lane, end)
                filled = filled._replace(deadline=out.call("smin", now.deadline, end))
        return self._merged(blocks, emptied, filled)

    def _compact(self, occupied: str) -> str:
        """Moves the live lanes to the front, copies the last to the rest, and counts them."""
        out = self.out
        live, body, after = out.call("ctpop", occupied), out.name(), out.name()
        before = out.jump(body)
        out.enter(body)
        carried = Carried(out, "i64", ["0", occupied, "0"], before)
        lane, left, previous = carried.parts
        lowest = out.let(f"call i64 @llvm.cttz(i64 {left}, i1 false)")
        source = out.select(out.op("icmp ult", lane, live), lowest, previous)
        for column in (*self.lanes.values(), self.index, self.start, self.end):
            self._put(column, lane, self._get(column, source))
        self.arrays.move(source, lane)
        following, rest = out.op("add", lane, 1), out.op("and", left, out.op("add", left, -1))
        last = out.branch(out.op("icmp ult", following, self.count), body, after)
        carried.close([following, rest, lane], last)
        out.enter(after)
        return live

    def _run(self, parts: int, now: _Counters) -> _Counters:
        """Runs the loop in so many vectors until a lane is done, or until the deadline."""
        out, loop, emitter = self.out, self.loop, self.emitter.fork(parts)
        vectors = emitter.vectors
        (iteration, *arguments), (again, *following) = loop.arguments, loop.body.yields

        def lanes(column: _Column) -> Parts:
            return vectors.load(column.type, column.base, 0)

        firsts = {argument: lanes(self.lanes[argument]) for argument in arguments}
        mask = vectors.from_bits(now.occupied) if emitter.analysis.changes_tables else None
        # Samples that end together are replaced in order, so their lanes stay a run.
        emitter.take_samples(lanes(self.index))
        body, after = out.name(), out.name()
        before = out.jump(body)
        out.enter(body)
        clock = Carried(out, "i64", [now.tick], before)
        carried = [Carried(out, vectors.type(a.type), firsts[a], before) for a in arguments]
        for argument, value in zip(arguments, carried, strict=True):
            emitter.bind(argument, value.parts)
        # These are read at each iteration: an operand in memory costs less than a register.
        for invariant in self.captured:
            emitter.bind(invariant, lanes(self.lanes[invariant]))
        emitter.index = lanes(self.index)
        self.arrays.use_lanes(emitter)
        ticks = vectors.splat(clock.parts[0])
        emitter.bind(iteration, vectors.op("sub", Type.I64, ticks, lanes(self.start)))
        write_statements(emitter, loop.body.statements, mask)

        nexts = [emitter.parts(value) for value in following]
        tick = out.op("add", clock.parts[0], 1)
        tests = [vectors.all(emitter.parts(again)), emitter.goes_on()]
        if self.is_limited:
            tests.append(out.op("icmp slt", tick, now.deadline))
        last = out.loop_back(tests, body, after)
        clock.close([tick], last)
        out.enter(after)
        for argument, value, later in zip(arguments, carried, nexts, strict=True):
            value.close(later, last)
            vectors.store(argument.type, later, self.lanes[argument].base, 0)
        spent = vectors.bits(vectors.op("not", Type.BOOL, emitter.parts(again)))
        now = now._replace(spent=spent, tick=tick)
        if not self.is_limited:
            return now

        with out.when(out.op("icmp sge", tick, now.deadline), likely=False) as blocks:
            ends = lanes(self.end)
            over = vectors.op("le", Type.I64, ends, vectors.splat(tick))
            spent = out.op("or", spent, vectors.bits(over))
            nearest = vectors.least(vectors.select(over, vectors.constant(NO_LIMIT), ends))
        return self._merged(blocks, now, now._replace(spent=spent, deadline=nearest))


def _is_load(statement: Statement) -> bool:
    return isinstance(statement, Op) and statement.name == "load"
