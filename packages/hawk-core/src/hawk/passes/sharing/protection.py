"""Gives each table that samples may collide in the cheapest protection that is right."""

from hawk.ir import Program
from hawk.passes.sharing.accumulations import accumulated, forwarded, unfolded
from hawk.passes.sharing.claims import with_claims
from hawk.passes.sharing.items import accesses, contended_tables
from hawk.passes.sharing.retries import with_retries
from hawk.passes.sharing.stores import torn_tables, with_whole_stores, written_only
from hawk.passes.sharing.updates import Updates
from hawk.passes.simplify import simplify

_COLLISION = (
    "another sample uses the same item of {table!r}, while one of them updates it together with "
    "other items; give each sample its own items, or change each item on its own, as with += or "
    "the atomic functions of hawk.math"
)


def protected(program: Program) -> Program:
    """Gives the program with its updates indivisible or claimed. Its precision must be fixed."""
    tables = contended_tables(program)
    program = unfolded(program, tables)
    names = {op.name for op in accesses(program.body, tables)}
    if "write" not in names and not names >= {"peek", "atomic_add"}:
        return program
    unread = written_only(program, tables)
    if unread != tables:
        program = forwarded(program, tables)
        torn = torn_tables(accumulated(program, tables, is_exact=False), tables - unread)
        program = accumulated(program, tables)
        # A claim is an effect, which may stand in the way of another table's retry.
        while unprotected := torn & tables or (updates := Updates(program, tables)).unprotected:
            program = with_claims(program, dict.fromkeys(unprotected, "own"), _COLLISION)
            tables -= unprotected
        program = simplify(with_retries(program, updates.sections))
    return with_whole_stores(program, unread & tables)
