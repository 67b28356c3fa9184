"""Passes on the innermost loops over scratch, which keep arrays' items out of memory.

Most kernels have no such loop, and load none of these modules.
"""

from hawk.ir import Loop, Program, ops_named, walk


def thin_loops(program: Program) -> Program:
    """Gives the program with a few iterations in place of each loop whose others are in vain."""
    if not any(ops_named(program.body, "scratch_store")):
        return program
    from hawk.passes.loops.thinning import thinned

    return thinned(program)


def fuse_loops(program: Program) -> Program:
    """Gives the program with each counted innermost loop joined to those before it, if it may."""
    if sum(isinstance(statement, Loop) for statement in walk(program.body)) < 2:
        return program
    from hawk.passes.loops.fusion import fused

    return fused(program)


def forward_stores(program: Program) -> Program:
    """Gives the program without the loads and stores of innermost loops that registers can do."""
    if not any(ops_named(program.body, "scratch_store")):
        return program
    from hawk.passes.loops.forwarding import forwarded

    return forwarded(program)
