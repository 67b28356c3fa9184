"""Claims: a sample faults where it shares an item with another, unless both use it in one way.

A claimed table gets a side table of one word for each number, which tells who has used that in this
launch, and how. The launch's step is in the word, so nothing is cleared between launches.
"""

from collections.abc import Mapping
from functools import partial

from hawk.ir import NO_LIMIT, TRUE, Element, Op, Program, Value, ops_named
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.operations import USES, Claim
from hawk.ir.terms import Term
from hawk.passes.sharing.items import item_of
from hawk.passes.side_tables import CLAIMS, claim_tables, side_table_name

# A word holds the sample in its lowest bits, then the use, and then the step and a set bit.
_USE_AT, _STEP_AT, _STEP_BITS = 34, 36, 26
_MANY = (1 << _USE_AT) - 1


def use_of(op: Op, store: str) -> str:
    """Tells how an access uses its item. `store` is the use of one that replaces it."""
    if op.name in ("read", "peek"):
        return "read"
    return store if op.name in ("write", "atomic_exchange") else "atomic"


def with_claims(program: Program, stores: Mapping[str, str], message: str) -> Program:
    """Puts a claim before each access to the tables in `stores`, which has the use of a store.

    `message` is that of the fault, with a field for the `table`.
    """

    def claim(builder: Builder, op: Op, operands: list[Value]) -> None:
        if isinstance(op.attribute, Element) and op.attribute.slot in stores:
            (table, component), indices = item_of(op._replace(operands=tuple(operands)))
            strings = table, str(component), use_of(op, stores[table]), message.format(table=table)
            builder.effect("claim", *indices, attribute=strings)

    return rewrite(program, claim) if stores else program


def with_claims_expanded(program: Program) -> Program:
    """Gives the program with a side table for each claimed table, and no `claim`."""
    tables = {Claim.of(op).table for op in ops_named(program.body, "claim")}
    return rewrite(program, _expand, claim_tables(program, tables))


def _expand(builder: Builder, op: Op, indices: list[Value]) -> list[Value] | None:
    """Writes a claim as a loop that swaps the sample into the item's word, and a check."""
    if op.name != "claim":
        return None
    claim = Claim.of(op)
    element = Element(side_table_name(CLAIMS, claim.table), int(claim.component))
    access = partial(builder.term, attribute=element)
    use, own = USES.index(claim.use), USES.index("own")
    me = builder.term("sample") & _MANY
    now = builder.term("step") & (1 << _STEP_BITS) - 1 | 1 << _STEP_BITS
    mine = now.shl(_STEP_AT) | me

    def attempt(_: Value, word: Value, _is_free: Value) -> list[Value]:
        seen = Term(builder, word)
        is_new, is_mine = seen.shr(_STEP_AT).ne(now), (seen & _MANY).eq(me)
        is_alike = (seen.shr(_USE_AT) & len(USES) - 1).eq(use)
        is_free = is_new | is_mine | (is_alike if use != own else is_new)
        wanted = is_mine.select(is_alike.select(seen, mine | own << _USE_AT), seen | _MANY)
        wanted = is_new.select(mine | use << _USE_AT, wanted)
        is_due = is_free & wanted.ne(seen)
        swap = partial(access, "atomic_cas", *indices, word, wanted.value)
        (found,) = builder.when(is_due.value, lambda: [swap().value])
        return [(is_due & seen.ne(Term(builder, found))).value, found, is_free.value]

    *_, is_free = builder.repeat(NO_LIMIT, [access("peek", *indices).value, TRUE], attempt)
    builder.check(is_free, claim.message)
    return []
