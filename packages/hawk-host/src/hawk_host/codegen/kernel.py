"""Writes a program's entry function, which runs one tile of samples.

    i64 @kernel(ptr dispatch, ptr rows, ptr state, i64 first, i64 count)

`rows` points to each row that is read, and then to each that is written. The runtime sees to it
that a tile's rows are contiguous, and fills their last vector with copies of the last sample, so
the code knows neither strides nor tails. A table or a series counts as a row that is read, which
holds its layout. The entry returns how many samples it has stored.

A kernel that refills its lanes may get a second, masked entry. To swap a sample costs about a
dozen cheap iterations, so samples that make fewer had better wait for each other. That entry
gives up at the first group that goes on for longer, and the refilling one takes the rest of the
tile. So a wrong guess costs little.
"""

from dataclasses import replace
from typing import NamedTuple

from hawk.codegen import Analysis, cost, layout
from hawk.ir import Const, Loop, Op, Region, Row, Type, Var, ops_named
from hawk_host.codegen.abi import LINE, Dispatch
from hawk_host.codegen.emitter import Emitter
from hawk_host.codegen.flow import write_statements
from hawk_host.codegen.module import Module
from hawk_host.codegen.processor import Processor
from hawk_host.codegen.refill import Refill
from hawk_host.codegen.vectors import Shape

_HEADER = "i64 @kernel(ptr %dispatch, ptr %rows, ptr %state, i64 %first, i64 %count)"
# A kernel that costs less than this waits on memory, and fetches this many bytes ahead.
_MEMORY_BOUND, _AHEAD = 100, 512
# What it costs to swap a sample, in the simple instructions of one that fill as much time.
_SWAP = 500


class KernelText(NamedTuple):
    """A module, the rows that its entry reads, and the bytes of state that a thread needs."""

    text: str
    reads: list[Row]
    state_size: int


def write_kernel(analysis: Analysis, shape: Shape, tile: int, processor: Processor) -> KernelText:
    """Writes the module of a program's entry."""
    module = Module(processor)
    emitter = Emitter(shape, module, analysis)
    emitter.reserve_scratch()
    reads, outputs = _write_prologue(emitter)
    if analysis.refilled:
        Refill(emitter, analysis.refilled, tile, outputs).write()
    else:
        _write_groups(emitter, outputs[:-1])
    return KernelText(module.text(emitter.out.text(_HEADER)), reads, module.state_size)


def masked_iterations(analysis: Analysis) -> int:
    """The iteration at which a masked entry gives up, or 0 if there is to be no such entry."""
    # Its scratch would need room beside the arrays of the samples that wait in the other's lanes.
    if not analysis.refilled or analysis.changes_tables or analysis.lives:
        return 0
    return _SWAP // max(cost(analysis.refilled.body.statements), 16)


def write_masked(analysis: Analysis, shape: Shape, processor: Processor) -> str:
    """Writes the module of the masked entry, which takes the same rows as the refilling one."""
    program, loop, module = analysis.program, analysis.refilled, Module(processor)
    assert loop is not None
    cap, is_less = Const(Type.I64, masked_iterations(analysis)), Var(Type.BOOL)
    short = loop._replace(limit=(limit := Var(Type.I64)))
    statements = list(program.body.statements)
    place = next(i for i, statement in enumerate(statements) if statement is loop)
    statements[place : place + 1] = [
        Op("lt", (loop.limit, cap), (is_less,)),
        Op("select", (is_less, loop.limit, cap), (limit,)),
        short,
    ]
    body = Region(tuple(statements), program.body.yields)
    emitter = Emitter(shape, module, Analysis(replace(program, body=body), refills=False))
    emitter.analysis.used.add(short.results[0])
    _write_groups(emitter, _write_prologue(emitter)[1][:-1], (short, cap))
    # The state is the refilling entry's, whose lanes hold samples of earlier tiles.
    assert module.state_size == LINE
    return module.text(emitter.out.text(_HEADER))


def _write_prologue(emitter: Emitter) -> tuple[list[Row], list[str]]:
    """Writes what all samples share. Gives the rows that are read, and pointers to the others."""
    program, out = emitter.analysis.program, emitter.out
    loaded = (op.attribute for op in ops_named(program.body, "load", "load_at"))
    reads = list(dict.fromkeys(row for row in loaded if isinstance(row, Row)))
    indexed = [slot for slot in program.slots if slot.axes]
    reads += [Row(slot.name, 0) for slot in indexed]

    for name, type in (("control", "ptr"), ("first_sample", "i64"), ("step", "i64")):
        address = out.at("%dispatch", getattr(Dispatch, name).offset)
        out.do(f"%{name} = load {type}, ptr {address}, align 8")
    # One more row follows the last: where a refilling kernel says which samples it has stored.
    count = len(reads) + len(program.stores) + 1
    rows = [out.load("ptr", out.at("%rows", i, "ptr"), align=8) for i in range(count)]
    emitter.rows = dict(zip(reads, rows, strict=False))
    for slot in indexed:
        base = emitter.rows.pop(Row(slot.name, 0))
        words = [out.load("i64", out.at(base, i, "i64")) for i in range(layout.word_count(slot))]
        emitter.layouts[slot.name] = layout.Layout.of(slot, words)
    write_statements(emitter, emitter.analysis.shared, None)
    return reads, rows[len(reads) :]


def _write_groups(
    emitter: Emitter, outputs: list[str], capped: tuple[Loop, Const] | None = None
) -> None:
    """Takes one group of lanes after another through the whole program.

    With `capped`, it gives up at a group in which that loop makes that many iterations.
    """
    out, vectors, analysis = emitter.out, emitter.vectors, emitter.analysis
    program, rest = analysis.program, analysis.rest
    is_light = cost(program.body.statements) < _MEMORY_BOUND or capped is not None
    streamed = _streamable(emitter, outputs) if is_light else []
    streams = _may_stream(emitter, streamed) if streamed else "false"

    def leave_unless(test: str) -> None:
        whole, partial = out.name(), out.name()
        out.branch(test, whole, partial, likely=True)
        out.enter(partial)
        out.do(f"ret i64 {emitter.offset}")
        out.enter(whole)

    def store_results(past_caches: list[str]) -> None:
        for value, row in zip(program.body.yields, outputs, strict=True):
            parts, is_past = emitter.parts(value), row in past_caches
            vectors.store(value.type, parts, row, emitter.offset, "stream" if is_past else "plane")
        if is_light:
            pairs = zip(program.stores, outputs, strict=True)
            _prefetch(emitter, {row: base for row, base in pairs if base not in past_caches})

    with emitter.over_tile() as mask:
        if capped:
            loop, cap = capped
            before, rest = analysis.around(loop)
            write_statements(emitter, [*before, loop], mask)
            made = emitter.parts(loop.results[0])
            leave_unless(vectors.all(vectors.op("lt", Type.I64, made, vectors.constant(cap))))
        write_statements(emitter, rest, mask)
        if analysis.has_loops:
            leave_unless(emitter.goes_on())
        if streamed:
            with out.when(streams):
                store_results(streamed)
            with out.when(out.op("xor", streams, "true", "i1")):
                store_results([])
        else:
            store_results([])
    if streamed:
        with out.when(streams):
            out.do("call void @llvm.x86.sse.sfence()")
    out.do("ret i64 %count")


def _prefetch(emitter: Emitter, outputs: dict[Row, str]) -> None:
    """Prefetches each row. That reaches the next tile, which the processor would not foresee."""
    out, slots = emitter.out, emitter.analysis.slots
    for row, base in (emitter.rows | outputs).items():
        if row.slot not in emitter.analysis.params:
            here = out.at(base, emitter.offset, f"i{slots[row.slot].type.bits}")
            ahead, writes = out.let(f"getelementptr i8, ptr {here}, i64 {_AHEAD}"), row in outputs
            out.do(f"call void @llvm.prefetch(ptr {ahead}, i32 {int(writes)}, i32 3, i32 1)")


def _streamable(emitter: Emitter, outputs: list[str]) -> list[str]:
    """The rows that could go past the caches, which saves reading each line before its write."""
    program, shape = emitter.analysis.program, emitter.shape
    if not emitter.module.processor.is_x86 or emitter.analysis.has_loops:
        return []
    return [
        base
        for row, value, base in zip(program.stores, program.body.yields, outputs, strict=True)
        if row not in emitter.rows and shape.lanes * value.type.bits % (8 * LINE) == 0
    ]


def _may_stream(emitter: Emitter, rows: list[str]) -> str:
    """Whether the launch asks for such stores, and the rows begin on cache lines as those need."""
    out = emitter.out
    bits = out.op("xor", out.load("i64", out.at("%dispatch", Dispatch.streams.offset), 8), 1)
    for row in rows:
        bits = out.op("or", bits, out.let(f"ptrtoint ptr {row} to i64"))
    return out.op("icmp eq", out.op("and", bits, LINE - 1), 0)
