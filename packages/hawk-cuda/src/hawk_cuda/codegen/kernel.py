"""Writes a program's entry, `void @kernel(i64 block)`. Any grid of whole warps may run it."""

from hawk.backend import ControlBlock
from hawk.codegen import Analysis, llvm
from hawk_cuda.codegen.block import Control, Header
from hawk_cuda.codegen.emitter import Emitter
from hawk_cuda.codegen.refill import WARP, Refill


def write_kernel(analysis: Analysis) -> str:
    """Writes the module of a program's entry."""
    emitter = Emitter(analysis)
    out = emitter.out
    is_stopped = _is_stopped(emitter)
    count = out.call("smax", out.word(emitter.word(Header.COUNT_AT), 0), 0)
    count = out.call("smin", count, emitter.word(Header.SAMPLES))
    thread = out.op("mul", out.wide(out.register("ctaid.x")), out.wide(out.register("ntid.x")))
    thread = out.op("add", thread, out.wide(out.register("tid.x")))
    # Whole warps go on or leave together. With one test, the loads above wait together too.
    is_spare = out.op("icmp sge", out.op("and", thread, -WARP), count)
    out.leave(out.op("or", is_stopped, is_spare, "i1"))

    emitter.statements(analysis.shared)
    if analysis.refilled:
        Refill(emitter, analysis.refilled, count).write()
    else:
        _grid_stride_loop(emitter, thread, count)
    lines = [out.text("ptx_kernel void @kernel(i64 %block)")]
    for (table, type), name in emitter.constants.items():
        lines.append(llvm.constants(name, table.values(type), "addrspace(1) "))
    if pool := [f"double {bits}" for bits in emitter.pool]:
        # As a variable that the host might change, or the compilers would fold it away again.
        array = f"[{len(pool)} x double] [{', '.join(pool)}]"
        lines.append(f"@pool = addrspace(4) global {array}, align 8")
    return "\n".join([*lines, out.METADATA])


def _is_stopped(emitter: Emitter) -> str:
    """Whether a cancellation or an earlier fault has stopped the run.

    A kernel that may fault must not stop at its own. The `begin` before it stops it instead.
    """
    out = emitter.out
    news = out.word(emitter.control, Control.CANCEL)
    if not emitter.analysis.may_fault:
        fault = out.word(emitter.control, Control.FAULT)
        news = out.op("or", news, out.op("xor", fault, ControlBlock.NO_FAULT))
    return out.op("icmp ne", news, 0)


def _grid_stride_loop(emitter: Emitter, thread: str, count: str) -> None:
    """Runs a sample in each thread, and then the one a grid further on, so that loads coalesce."""
    out, analysis = emitter.out, emitter.analysis
    following, top = out.variable("i64", thread), out.label()
    emitter.index = index = out.get(following)
    with out.when(out.op("icmp slt", index, count)):
        if analysis.has_loops:
            emitter.poll()
        emitter.statements(analysis.rest)
        emitter.store_results()
        if analysis.has_loops:
            with out.when(out.op("icmp eq", out.op("and", index, WARP - 1), 0)):
                emitter.count_done(WARP)
        blocks, threads = out.wide(out.register("nctaid.x")), out.wide(out.register("ntid.x"))
        out.set(following, out.op("add", index, out.op("mul", blocks, threads)))
        out.go(top)
