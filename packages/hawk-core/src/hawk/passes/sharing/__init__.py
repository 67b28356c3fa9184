"""Makes a sample's updates of a shared table right where samples collide, or else a fault.

A store that depends on a read of its item becomes the first of these that fits:

1. `accumulations`: an atomic addition, where it only adds to the item.
2. `retries`: a loop that computes the new value and swaps it in, until no other sample interferes.
3. `claims`: the code as it stands, with a fault if another sample uses the same item. That is for
   updates of several items together, which no backend can make in one step.

`protection` tries them in that order, and `updates` chooses between the last two. `stores` keeps a
vector whole that samples store without reading it. Most kernels write no table, and load none of
these modules.
"""

from hawk.ir import Program, Role, ops_named


def protect_updates(program: Program) -> Program:
    """Gives the program with its updates indivisible or claimed. Its precision must be fixed."""
    if program.keeps_samples_apart or not program.slots_of(Role.MUTABLE_TABLE):
        return program
    from hawk.passes.sharing.protection import protected

    return protected(program)


def expand_claims(program: Program) -> Program:
    """Turns each `claim` into a compare-and-swap of its word, and a check."""
    if not any(ops_named(program.body, "claim")):
        return program
    from hawk.passes.sharing.claims import with_claims_expanded

    return with_claims_expanded(program)
