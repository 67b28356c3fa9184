"""Makes a sample's updates of a shared table right where samples meet, or a fault.

A store that depends on a read of its item becomes the first of these that fits:

1. `accumulations`: an atomic addition, where it only adds to the item.
2. `retries`: a loop that computes the new value and swaps it in, until no other sample interferes.
3. `claims`: the code as it stands, with a fault if another sample uses the same item. That is for
   updates of several items together, which no backend can make in one step.

`items` has the words that they share, `dependences` what depends on which read, and `updates` the
choice between the last two. `stores` keeps a vector whole that samples store without reading it.
"""

from hawk.ir.nodes import Program
from hawk.passes.sharing.accumulations import accumulated, forwarded, unfolded
from hawk.passes.sharing.claims import with_claims
from hawk.passes.sharing.items import accesses, contended_tables
from hawk.passes.sharing.retries import with_retries
from hawk.passes.sharing.stores import torn_tables, with_whole_stores, written_only
from hawk.passes.sharing.updates import Updates
from hawk.passes.simplify import simplify

_MET = (
    "another sample uses the same item of {table!r}, while one of them updates it together with "
    "other items; give each sample its own items, or change each item on its own, as with += or "
    "the atomic functions of hawk.math"
)


def protect_updates(program: Program) -> Program:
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
            program = with_claims(program, dict.fromkeys(unprotected, "own"), _MET)
            tables -= unprotected
        program = simplify(with_retries(program, updates.spans))
    return with_whole_stores(program, unread & tables)
