"""Writes a program's entry, `void @kernel(i64 block)`. Any grid of whole warps may run it."""

from hawk.backend import ControlBlock
from hawk.codegen import llvm
from hawk.codegen.analysis import Analysis
from hawk.ir import Loop, walk
from hawk.ir.nodes import ops_named
from hawk_cuda.codegen.block import Control, Header
from hawk_cuda.codegen.emitter import Emitter
from hawk_cuda.codegen.refill import WARP, Refill
from hawk_cuda.codegen.writer import METADATA


def write_kernel(analysis: Analysis) -> str:
    emitter = Emitter(analysis.program)
    out = emitter.out
    is_stopped = _is_stopped(emitter)
    count = out.let(f"call i64 @llvm.smax(i64 {out.word(emitter.word(Header.COUNT_AT), 0)}, i64 0)")
    count = out.let(f"call i64 @llvm.smin(i64 {count}, i64 {emitter.word(Header.SAMPLES)})")
    thread = out.let(f"mul i64 {out.register('ctaid.x')}, {out.register('ntid.x')}")
    thread = out.let(f"add i64 {thread}, {out.register('tid.x')}")
    # Whole warps go on or leave together. With one test, the loads above wait together too.
    is_spare = out.let(f"icmp sge i64 {out.let(f'and i64 {thread}, {-WARP}')}, {count}")
    out.leave(out.let(f"or i1 {is_stopped}, {is_spare}"))

    emitter.statements(analysis.shared)
    if analysis.refilled:
        Refill(emitter, analysis, count).write()
    else:
        _stride(emitter, analysis, thread, count)
    tables = (
        llvm.constants(name, table.values(type), "addrspace(1) ")
        for (table, type), name in emitter.constants.items()
    )
    entry = out.text("ptx_kernel void @kernel(i64 %block)")
    return "\n".join([entry, *tables, _pool(emitter), METADATA, ""])


def _pool(emitter: Emitter) -> str:
    """As a variable that the host might change, or the compilers would fold it away again."""
    items = ", ".join(f"double {bits}" for bits in emitter.pool)
    text = f"@pool = addrspace(4) global [{len(emitter.pool)} x double] [{items}], align 8"
    return text if emitter.pool else ""


def _is_stopped(emitter: Emitter) -> str:
    """After a cancellation or a fault, the rest of a graph does nothing.

    A kernel that may fault must not stop at its own. The `begin` before it stops it instead.
    """
    out = emitter.out
    news = out.word(emitter.control, Control.CANCEL)
    if not any(ops_named(emitter.program.body, "report")):
        fault = out.word(emitter.control, Control.FAULT)
        news = out.let(f"or i64 {news}, {out.let(f'xor i64 {fault}, {ControlBlock.NO_FAULT}')}")
    return out.let(f"icmp ne i64 {news}, 0")


def _stride(emitter: Emitter, analysis: Analysis, thread: str, count: str) -> None:
    """Neighbouring threads take neighbouring samples, so that their accesses coalesce."""
    out, following = emitter.out, emitter.out.variable("i64", thread)
    has_loops = any(isinstance(statement, Loop) for statement in walk(emitter.program.body))
    top = out.label()
    emitter.index = index = out.get(following)
    with out.when(out.let(f"icmp slt i64 {index}, {count}")):
        if has_loops:
            emitter.poll()
        emitter.statements(analysis.rest)
        emitter.store_results()
        if has_loops:
            with out.when(out.let(f"icmp eq i64 {out.let(f'and i64 {index}, {WARP - 1}')}, 0")):
                emitter.count_done(WARP)
        threads = out.let(f"mul i64 {out.register('nctaid.x')}, {out.register('ntid.x')}")
        out.set(following, out.let(f"add i64 {index}, {threads}"))
        out.go(top)
