"""Lane refill: a lane whose sample leaves the main loop takes the next one, so none idles.

    tile -> what precedes the loop -> waiting -> lanes -> finished -> what follows it -> rows

Both ends run as whole vectors, over queues. In between, the loop runs in registers with no mask
until some lane is done. The lanes then go to memory, where scalar code swaps samples.

A call returns when the tile's samples have all been taken, and leaves the last of them in their
lanes for the next call. With an empty tile it drains: idle lanes shadow a live one, so that they
need no mask either but to change a table, and it returns when any sample finishes. The last few
run in one vector, so that a straggler waits on nothing but its own latency.
"""

from collections.abc import Iterable
from typing import NamedTuple

from hawk.codegen.analysis import region_of
from hawk.codegen.llvm import spelling
from hawk.ir.nodes import NO_LIMIT, Const, Loop, Op, Statement, Value, free_variables
from hawk.ir.types import Type
from hawk_host.codegen.emitter import Emitter
from hawk_host.codegen.loops import Carried
from hawk_host.codegen.vectors import Parts, Shape

# No loop makes this many turns, and a turn's number plus this does not overflow.
_NEVER = 1 << 62


class _Column(NamedTuple):
    """One value of each entry of a queue, or of each lane."""

    base: str
    type: Type


class Refill:
    def __init__(
        self, emitter: Emitter, loop: Loop, tile: int, outputs: list[str], indices: str
    ) -> None:
        self.emitter, self.loop, self.outputs = emitter, loop, outputs
        self.out, self.vectors, analysis = emitter.out, emitter.vectors, emitter.analysis
        self.count = emitter.shape.lanes

        split = next(i for i, statement in enumerate(analysis.rest) if statement is loop)
        later = analysis.rest[split + 1 :]
        self.before = analysis.rest[:split] + [s for s in later if _is_load(s)]
        self.after = region_of((s for s in later if not _is_load(s)), analysis.program.body.yields)
        self.is_limited = analysis.gates(loop.limit)[1] != NO_LIMIT

        def own(values: Iterable[Value], but: Iterable[Value] = ()) -> list[Value]:
            excluded = set(but)
            return [v for v in dict.fromkeys(values) if emitter.varies(v) and v not in excluded]

        self.captured = own(free_variables(loop.body), but=loop.arguments)
        needed = own(free_variables(self.after))
        self.constant = own([*self.captured, *needed], but=loop.results)
        self.waiting = self._columns(own([loop.limit, *loop.initial, *self.constant]), tile)
        self.lanes = self._columns([*loop.arguments[1:], *self.constant], self.count)
        self.finished = self._columns(needed, tile + 2 * self.count)
        self.finished_index = _Column(indices, Type.I64)
        # Per lane: its sample, and the ticks at which that entered the loop and must leave it.
        self.index, self.start, self.end = (self._column(Type.I64, self.count) for _ in range(3))
        # The first words of the state, which start as zeros and last from call to call.
        self.occupied, self.tick, self.deadline = (
            self.out.at("%state", i, "i64") for i in range(3)
        )

    def _column(self, type: Type, length: int) -> _Column:
        offset = self.emitter.module.reserve(object(), 8 * length)
        return _Column(self.out.at("%state", offset), type)

    def _columns(self, values: list[Value], length: int) -> dict[Value, _Column]:
        return {value: self._column(value.type, length) for value in values}

    def _get(self, column: _Column, index: object) -> str:
        element = self.vectors.element(column.type)
        return self.out.load(element, self.out.at(column.base, index, element))

    def _put(self, column: _Column, index: object, value: str) -> None:
        element = self.vectors.element(column.type)
        self.out.store(element, value, self.out.at(column.base, index, element))

    def _initial(self, value: Value, entry: object) -> str:
        if value in self.waiting:
            return self._get(self.waiting[value], entry)
        scalar = self.emitter.scalar(value)
        return self.vectors.resized(scalar, spelling(value.type), self.vectors.element(value.type))

    def write(self) -> None:
        out = self.out
        self._prologue()
        everyone = Type.I64.wrap((1 << self.count) - 1)
        serve, served, shadow, run, finish = (out.name() for _ in range(5))
        occupied, tick, deadline = (
            out.load("i64", a) for a in (self.occupied, self.tick, self.deadline)
        )
        empty = out.let(f"xor i64 {occupied}, {everyone}")
        entry = out.jump(serve)

        out.enter(serve)
        names = "due", "occupied", "taken", "stored", "tick", "deadline"
        firsts = empty, occupied, "0", "0", tick, deadline
        phis = {name: out.phi("i64", (v, entry)) for name, v in zip(names, firsts, strict=True)}
        now = {name: phi.name for name, phi in phis.items()}

        def go_serve(changes: dict[str, str]) -> None:
            block = out.jump(serve)
            for name, phi in phis.items():
                phi.add(changes.get(name, now[name]), block)

        swap = out.name()
        out.branch(out.let(f"icmp ne i64 {now['due']}, 0"), swap, served)
        out.enter(swap)
        go_serve(self._swap(now))

        out.enter(served)
        short = out.name()
        out.branch(out.let(f"icmp eq i64 {now['occupied']}, {everyone}"), run, short, likely=True)
        out.enter(short)
        has_news = out.let(f"icmp ne i64 {out.let('or i64 %count, ' + now['stored'])}, 0")
        is_empty = out.let(f"icmp eq i64 {now['occupied']}, 0")
        out.branch(out.let(f"or i1 {has_news}, {is_empty}"), finish, shadow)
        out.enter(shadow)
        shape, cancelled = self.emitter.shape, out.name()
        live = self._compact(now["occupied"])
        packed = out.let(f"add i64 {out.let(f'shl i64 1, {live}')}, -1")
        starts = [(now["occupied"], served), (packed, out.block)]

        def run_lanes(shape: Shape, occupied: str) -> None:
            changes, go_on = self._run(shape, now["tick"], now["deadline"], occupied), out.name()
            out.branch(self.emitter.goes_on(), go_on, cancelled, likely=True)
            out.enter(go_on)
            go_serve(changes | {"occupied": occupied})

        if shape.parts > 1:
            narrow = out.name()
            out.branch(out.let(f"icmp ule i64 {live}, {shape.width}"), narrow, run)
            out.enter(narrow)
            run_lanes(shape._replace(parts=1), packed)
        else:
            out.jump(run)
        out.enter(run)
        run_lanes(shape, out.phi("i64", *starts).name)
        out.enter(cancelled)
        out.do("ret i64 0")

        out.enter(finish)
        for name in ("occupied", "tick", "deadline"):
            out.store("i64", now[name], getattr(self, name))
        self._epilogue(now["stored"])
        whole = self.emitter.goes_on()
        out.do("ret i64 " + out.let(f"select i1 {whole}, i64 {now['stored']}, i64 0"))

    def _prologue(self) -> None:
        emitter = self.emitter.fork(self.emitter.shape._replace(parts=1))
        with emitter.over_tile() as mask:
            emitter.statements(self.before, mask)
            for value, column in self.waiting.items():
                emitter.vectors.store(value.type, emitter.parts(value), column.base, emitter.offset)

    def _epilogue(self, stored: str) -> None:
        emitter = self.emitter.fork(self.emitter.shape._replace(parts=1))
        vectors = emitter.vectors
        with self.out.counting(stored, emitter.shape.lanes) as offset:
            mask = vectors.op(
                "lt", Type.I64, vectors.count_from(offset), vectors.splat(stored, Type.I64)
            )
            # Past the end lies garbage, which a series must not take for a sample.
            indices = vectors.load(Type.I64, self.finished_index.base, offset)
            zeros = vectors.constant(Const(Type.I64, 0))
            emitter.index = vectors.op("select", Type.I64, mask, indices, zeros)
            for value, column in self.finished.items():
                emitter.bind(value, vectors.load(value.type, column.base, offset))
            emitter.statements(self.after.statements, mask)
            for value, row in zip(self.after.yields, self.outputs, strict=True):
                vectors.store(value.type, emitter.parts(value), row, offset, plane=True)

    def _swap(self, now: dict[str, str]) -> dict[str, str]:
        """Empty the first lane that is due, and give it the next sample if one is waiting."""
        out, loop = self.out, self.loop
        lane = out.let(f"call i64 @llvm.cttz(i64 {now['due']}, i1 true)")
        bit = out.let(f"shl i64 1, {lane}")
        held = out.let(f"and i64 {now['occupied']}, {bit}")
        others = out.let(f"xor i64 {now['occupied']}, {held}")
        due = out.let(f"xor i64 {now['due']}, {bit}")

        # An empty lane is copied too, and then not counted: that saves a branch.
        sources: dict[Value, Value] = dict(zip(loop.results, loop.arguments, strict=True))
        for value, column in self.finished.items():
            if value is loop.results[0]:
                item = out.let(f"sub i64 {now['tick']}, {self._get(self.start, lane)}")
            else:
                item = self._get(self.lanes[sources.get(value, value)], lane)
            self._put(column, now["stored"], item)
        self._put(self.finished_index, now["stored"], self._get(self.index, lane))
        stored = out.let(f"add i64 {now['stored']}, {out.let(f'lshr i64 {held}, {lane}')}")

        with out.when(out.let(f"icmp slt i64 {now['taken']}, %count"), likely=True) as ways:
            entry = now["taken"]
            firsts: dict[Value, Value] = dict(zip(loop.arguments[1:], loop.initial, strict=True))
            for value, column in self.lanes.items():
                self._put(column, lane, self._initial(firsts.get(value, value), entry))
            self._put(self.index, lane, out.let(f"add i64 %first, {entry}"))
            self._put(self.start, lane, now["tick"])
            limit = self._initial(loop.limit, entry)
            makes_turns = out.let(f"icmp sgt i64 {limit}, 0")
            filled = {
                "due": out.let(f"select i1 {makes_turns}, i64 {due}, i64 {now['due']}"),
                "occupied": out.let(f"or i64 {others}, {bit}"),
                "taken": out.let(f"add i64 {entry}, 1"),
            }
            if self.is_limited:
                turns = out.let(f"call i64 @llvm.umin(i64 {limit}, i64 {_NEVER})")
                end = out.let(f"add i64 {now['tick']}, {turns}")
                self._put(self.end, lane, end)
                filled["deadline"] = out.let(
                    f"call i64 @llvm.smin(i64 {now['deadline']}, i64 {end})"
                )
        emptied = now | {"due": due, "occupied": others}
        return {"stored": stored} | {
            name: out.phi("i64", (emptied[name], ways[0]), (value, ways[1])).name
            for name, value in filled.items()
        }

    def _compact(self, occupied: str) -> str:
        """Move the live lanes to the front, and copy the last of them to the rest. Counts them."""
        out = self.out
        live = out.let(f"call i64 @llvm.ctpop(i64 {occupied})")
        body, after = out.name(), out.name()
        before = out.jump(body)
        out.enter(body)
        lane, left, last = (out.phi("i64", (first, before)) for first in ("0", occupied, "0"))
        lowest = out.let(f"call i64 @llvm.cttz(i64 {left}, i1 false)")
        source = out.let(
            f"select i1 {out.let(f'icmp ult i64 {lane}, {live}')}, i64 {lowest}, i64 {last}"
        )
        for column in (*self.lanes.values(), self.index, self.start, self.end):
            self._put(column, lane, self._get(column, source))
        following = out.let(f"add i64 {lane}, 1")
        rest = out.let(f"and i64 {left}, {out.let(f'add i64 {left}, -1')}")
        block = out.branch(out.let(f"icmp ult i64 {following}, {self.count}"), body, after)
        for phi, value in ((lane, following), (left, rest), (last, lane.name)):
            phi.add(value, block)
        out.enter(after)
        return live

    def _run(self, shape: Shape, first_tick: str, deadline: str, occupied: str) -> dict[str, str]:
        """Go round until a lane is done, or until the first tick at which one may time out."""
        out, loop, emitter = self.out, self.loop, self.emitter.fork(shape)
        vectors = emitter.vectors
        (turn, *arguments), (again, *following) = loop.arguments, loop.body.yields

        def lanes(column: _Column) -> Parts:
            return vectors.load(column.type, column.base, 0)

        firsts = [lanes(self.lanes[argument]) for argument in arguments]
        mask = vectors.from_bits(occupied) if emitter.analysis.changes_tables else None
        body, after = out.name(), out.name()
        before = out.jump(body)
        out.enter(body)
        clock = out.phi("i64", (first_tick, before))
        carried = [
            Carried(out, vectors.type(a.type), f, before)
            for a, f in zip(arguments, firsts, strict=True)
        ]
        for argument, value in zip(arguments, carried, strict=True):
            emitter.bind(argument, value.parts)
        # These are read at each turn: an operand in memory costs less than a register.
        for constant in self.captured:
            emitter.bind(constant, lanes(self.lanes[constant]))
        emitter.index = lanes(self.index)
        emitter.bind(
            turn,
            vectors.op("sub", Type.I64, vectors.splat(clock.name, Type.I64), lanes(self.start)),
        )
        emitter.statements(loop.body.statements, mask)

        nexts = [emitter.parts(value) for value in following]
        tick = out.let(f"add i64 {clock}, 1")
        tests = [vectors.all(emitter.parts(again)), emitter.goes_on()]
        if self.is_limited:
            tests.append(out.let(f"icmp slt i64 {tick}, {deadline}"))
        last = out.loop_back(tests, body, after)
        clock.add(tick, last)
        out.enter(after)
        for argument, value, later in zip(arguments, carried, nexts, strict=True):
            value.close(later, last)
            vectors.store(argument.type, value.last, self.lanes[argument].base, 0)
        due = vectors.bits(vectors.op("not", Type.BOOL, emitter.parts(again)))
        if not self.is_limited:
            return {"tick": tick, "due": due}

        with out.when(out.let(f"icmp sge i64 {tick}, {deadline}"), likely=False) as ways:
            ends = lanes(self.end)
            over = vectors.op("le", Type.I64, ends, vectors.splat(tick, Type.I64))
            more = out.let(f"or i64 {due}, {vectors.bits(over)}")
            nearest = vectors.least(
                vectors.op("select", Type.I64, over, vectors.constant(NO_LIMIT), ends)
            )
        return {
            "tick": tick,
            "due": out.phi("i64", (due, ways[0]), (more, ways[1])).name,
            "deadline": out.phi("i64", (deadline, ways[0]), (nearest, ways[1])).name,
        }


def _is_load(statement: Statement) -> bool:
    return isinstance(statement, Op) and statement.name == "load"
