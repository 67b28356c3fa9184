"""Writes a program's entry function, which runs one tile of samples.

    i64 @kernel(ptr job, ptr rows, ptr state, i64 first, i64 count)

`rows` points to each row that is read, and then to each that is written. The runtime sees to it
that a tile's rows are contiguous, and fills their last vector with copies of the last sample, so
the code knows neither strides nor tails. A table or a series counts as a row that is read, which
holds its layout. It returns how many samples it has stored.
"""

from contextlib import nullcontext
from typing import NamedTuple

from hawk.codegen.analysis import Analysis, cost
from hawk.codegen.layout import Layout, word_count
from hawk.ir.nodes import Const, Loop, Row, ops_named, walk
from hawk.ir.types import Type
from hawk_host.codegen.abi import Job
from hawk_host.codegen.brief import cut_short, most_turns
from hawk_host.codegen.emitter import Context, Emitter
from hawk_host.codegen.module import LINE, Module
from hawk_host.codegen.processor import Processor
from hawk_host.codegen.refill import Refill
from hawk_host.codegen.vectors import Shape
from hawk_host.codegen.writer import Writer

_HEADER = "i64 @kernel(ptr %job, ptr %rows, ptr %state, i64 %first, i64 %count)"
# A kernel that costs less than this waits on memory, and fetches this many bytes ahead.
_MEMORY_BOUND, _AHEAD = 100, 512


class KernelText(NamedTuple):
    """A module, the rows that its entry reads, and the bytes of state that a thread needs."""

    text: str
    reads: list[Row]
    state_size: int


def write_kernel(analysis: Analysis, shape: Shape, tile: int, processor: Processor) -> KernelText:
    emitter, reads, outputs = _begin(analysis, shape, processor)
    if analysis.refilled:
        Refill(emitter, analysis.refilled, tile, outputs[:-1], outputs[-1]).write()
    else:
        _straight(emitter, outputs[:-1])
    module = emitter.module
    return KernelText(module.text(emitter.out.text(_HEADER)), reads, module.state_size)


def write_brief(analysis: Analysis, shape: Shape, processor: Processor) -> str:
    """The entry of `brief.py`, which takes the rows of the refilling one."""
    masked, loop = cut_short(analysis)
    emitter, _, outputs = _begin(masked, shape, processor)
    _straight(emitter, outputs[:-1], (loop, most_turns(analysis)))
    # The state is the refilling entry's, whose lanes hold samples of earlier tiles.
    assert emitter.module.state_size == LINE
    return emitter.module.text(emitter.out.text(_HEADER))


def _begin(
    analysis: Analysis, shape: Shape, processor: Processor
) -> tuple[Emitter, list[Row], list[str]]:
    """Write what all samples share. Gives the rows that are read, and pointers to the others."""
    program, out = analysis.program, Writer()
    loaded = (op.attribute for op in ops_named(program.body, "load"))
    reads = list(dict.fromkeys(row for row in loaded if isinstance(row, Row)))
    indexed = [slot for slot in program.slots if slot.axes]
    reads += [Row(slot.name, 0) for slot in indexed]

    job = _field(out, "control", "ptr"), "%state", _field(out, "first_sample"), _field(out, "step")
    emitter = Emitter(out, shape, Module(processor), analysis, Context(*job))
    # One more row follows the last: where a refilling kernel says which samples it has stored.
    count = len(reads) + len(program.stores) + 1
    rows = [out.load("ptr", out.at("%rows", i, "ptr"), align=8) for i in range(count)]
    emitter.rows = dict(zip(reads, rows, strict=False))
    for slot in indexed:
        base = emitter.rows.pop(Row(slot.name, 0))
        words = [out.load("i64", out.at(base, i, "i64")) for i in range(word_count(slot))]
        emitter.layouts[slot.name] = Layout.of(slot, words)
    emitter.statements(analysis.shared, None)
    return emitter, reads, rows[len(reads) :]


def _field(out: Writer, name: str, type: str = "i64") -> str:
    return out.load(type, out.at("%job", getattr(Job, name).offset), align=8)


def _prefetch(emitter: Emitter, outputs: dict[Row, str]) -> None:
    """In a tiled sweep this reaches into the next tile, which the processor would not foresee."""
    out, slots = emitter.out, emitter.analysis.slots
    for row, base in (emitter.rows | outputs).items():
        if row.slot not in emitter.analysis.params:
            here = out.at(base, emitter.offset, f"i{slots[row.slot].type.bits}")
            ahead = out.let(f"getelementptr i8, ptr {here}, i64 {_AHEAD}")
            out.do(
                f"call void @llvm.prefetch(ptr {ahead}, i32 {int(row in outputs)}, i32 3, i32 1)"
            )


def _straight(emitter: Emitter, outputs: list[str], brief: tuple[Loop, int] | None = None) -> None:
    """With `brief`, it gives up at a group in which that loop makes that many turns."""
    out, vectors, program = emitter.out, emitter.vectors, emitter.analysis.program
    is_light = cost(program.body) < _MEMORY_BOUND or brief is not None
    streamed = _streamed(emitter, outputs) if is_light else []
    streams = _may_stream(emitter, streamed) if streamed else "false"

    def leave_unless(test: str) -> None:
        whole, partial = out.name(), out.name()
        out.branch(test, whole, partial, likely=True)
        out.enter(partial)
        out.do(f"ret i64 {emitter.offset}")
        out.enter(whole)

    def finish(past_caches: list[str]) -> None:
        for value, row in zip(program.body.yields, outputs, strict=True):
            parts, is_past = emitter.parts(value), row in past_caches
            vectors.store(value.type, parts, row, emitter.offset, plane=True, streams=is_past)
        if is_light:
            pairs = zip(program.stores, outputs, strict=True)
            _prefetch(emitter, {row: base for row, base in pairs if base not in past_caches})

    with emitter.over_tile() as mask:
        rest = emitter.analysis.rest
        if brief:
            loop, turns = brief
            split = next((i + 1 for i, statement in enumerate(rest) if statement is loop), 0)
            emitter.statements(rest[:split], mask)
            made, most = emitter.parts(loop.results[0]), vectors.constant(Const(Type.I64, turns))
            leave_unless(vectors.all(vectors.op("lt", Type.I64, made, most)))
            rest = rest[split:]
        emitter.statements(rest, mask)
        if any(isinstance(statement, Loop) for statement in walk(program.body)):
            leave_unless(emitter.goes_on())
        if streamed:
            with out.when(streams):
                finish(streamed)
        with out.when(out.let(f"xor i1 {streams}, true")) if streamed else nullcontext():
            finish([])
    if streamed:
        with out.when(streams):
            out.do("call void @llvm.x86.sse.sfence()")
    out.do("ret i64 %count")


def _streamed(emitter: Emitter, outputs: list[str]) -> list[str]:
    """The rows that could go past the caches, which saves reading each line before its write."""
    program, shape = emitter.analysis.program, emitter.shape
    if not emitter.module.processor.is_x86 or any(isinstance(s, Loop) for s in walk(program.body)):
        return []
    return [
        base
        for row, value, base in zip(program.stores, program.body.yields, outputs, strict=True)
        if row not in emitter.rows and shape.lanes * value.type.bits % (8 * LINE) == 0
    ]


def _may_stream(emitter: Emitter, rows: list[str]) -> str:
    """Such stores need whole lines."""
    out = emitter.out
    bits = out.let(f"xor i64 {_field(out, 'streams')}, 1")
    for row in rows:
        bits = out.let(f"or i64 {bits}, {out.let(f'ptrtoint ptr {row} to i64')}")
    return out.let(f"icmp eq i64 {out.let(f'and i64 {bits}, {LINE - 1}')}, 0")
